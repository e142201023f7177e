"""Both users' throughput on `slot` and on `zmq`: `python benchmarks/interference.py [CASE...]`.

The PU always has a packet and the SU always sends, so every slot is a collision. Each run steps through the
signal-to-interference ratios, which are the same at both receivers.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import overheard
from radio.modem.layout import ORDERS

Keys = dict[str, Any]

SLOTS_PER_POINT = 400
TARGET = 0.08
SIRS_DB = range(-10, 11)
ALWAYS = {"agent.name": "fixed", "agent.access": [1, 1, 1], "guard.enabled": False, "pu.arrival_rate": 1}
FADING = {"fading": "rayleigh", "doppler_hz": 30}


def collision(direct_loss_db: float = 100.0) -> Callable[[float], Keys]:
    return lambda sir_db: {
        f"links.{pair}.path_loss_db": direct_loss_db + sir_db for pair in ("su-tx.pu-rx", "pu-tx.su-rx")
    }


def interferer(**fields: Any) -> Callable[[float], Keys]:
    """Heard by every node. The users are out of each other's way."""
    return lambda sir_db: collision()(100) | {"interferers": [fields | {"received_dbm": -83.0 - sir_db}]}


# Each with its fixed keys, its keys for a ratio, and its orders.
CASES: dict[str, tuple[Keys, Callable[[float], Keys], tuple[int, ...]]] = {
    "default": ({}, collision(), ORDERS),
    "short-frames": ({"su.frame_bytes": 12}, collision(), (2, 4, 8)),
    "long-slot": ({"mac.data_s": 0.011, "su.frame_bytes": 700}, collision(), (2, 4, 8)),
    "noisy": ({"pu.path_loss_db": 120, "link.path_loss_db": 120}, collision(120), (2, 4)),
    "pluto": ({"channel.preset": "pluto"}, collision(), (2, 4, 8)),
    "fading": ({"link": FADING, "links.su-tx.pu-rx": FADING}, collision(), (2, 16)),
    "tone-0": ({}, interferer(kind="tone", offset_hz=0), (4, 64)),
    "tone-3k": ({}, interferer(kind="tone", offset_hz=3e3), (2, 16)),
    "tone-250k": ({}, interferer(kind="tone", offset_hz=250e3), (4, 16)),
    "tone-600k": ({}, interferer(kind="tone", offset_hz=-600e3), (4, 64)),
    "bursts": ({}, interferer(kind="bursty", duty=0.2, mean_burst_s=2e-4), (2, 16)),
}


def throughputs(backend: str, keys: Keys, keys_for: Callable[[float], Keys]) -> np.ndarray:
    """The PU's and the SU's, at each ratio."""
    changes = [{"slot": point * SLOTS_PER_POINT} | keys_for(sir_db) for point, sir_db in enumerate(SIRS_DB)]
    with tempfile.TemporaryDirectory() as out:
        slots = SLOTS_PER_POINT * len(changes)
        run = overheard.run(None, ALWAYS | keys | {"changes": changes}, backend=backend, slots=slots, out=out)
        delivered = run.table()[["pu_delivered", "su_delivered"]].to_numpy(float)
    return delivered.reshape(len(changes), SLOTS_PER_POINT, 2).mean(axis=1)


def slots_per_cpu_s(keys: Keys) -> float:
    from overheard.running.simulation import simulate

    scenario = overheard.load_scenario(ALWAYS | {"run.backend": "slot", "run.slots": 50_000} | keys)
    started = time.process_time()
    simulate(scenario)
    return scenario.run.slots / (time.process_time() - started)


if __name__ == "__main__":
    print(f"case         order   largest difference, at the SIR, slot against zmq (target {TARGET})")
    for name in sys.argv[1:] or CASES:
        keys, keys_for, orders = CASES[name]
        for order in orders:
            slot, zmq = (
                throughputs(backend, keys | {"su.modulation_order": order}, keys_for)
                for backend in ("slot", "zmq")
            )
            row = f"{name:13}{order:5}"
            for user, point in enumerate(np.abs(slot - zmq).argmax(axis=0)):
                ours, theirs = slot[point, user], zmq[point, user]
                row += f"   {('PU', 'SU')[user]} {abs(ours - theirs):.3f}"
                row += f" {SIRS_DB[point]:3} dB {ours:.2f} {theirs:.2f}"
            print(row, flush=True)
        print(f"{name:13}  {slots_per_cpu_s(keys | keys_for(4)):,.0f} slots per CPU second on slot, at 4 dB")
