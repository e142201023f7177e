"""The power at which each back end loses 10% of the SU's frames: `python benchmarks/physical_mode.py`."""

import numpy as np

from mac.slot_plan import Setting
from mac.tuning import Burst
from overheard import load_scenario
from overheard.running.backends.registry import backend_of
from overheard.wiring.network import slot_plan
from radio.error_tables import threshold_db
from radio.modem.layout import ORDERS
from radio.units import esn0_db

LONE_SU = {"agent.access": [1, 1, 1], "guard.enabled": False, "pu.arrival_rate": 0, "mac.data_s": 0.05}
FRAMES_PER_POINT = 150
STEPS_DB = np.arange(-1.0, 2.6, 0.25)
TARGET_DB = 0.5
CHANNELS = [
    {"channel.preset": "ideal"},
    {"channel.preset": "pluto"},
    {"link.echoes": [{"delay_samples": 2, "amplitude": 0.3}]},
]


def thresholds_db(backend: str, keys: dict[str, object], cases: list[tuple[int, int]]) -> np.ndarray:
    scenario = load_scenario(LONE_SU | {"run.backend": backend, "run.slots": 10**6} | keys)
    plan, found = slot_plan(scenario), []
    with backend_of(scenario).live_link() as send:
        for order, frame_bytes in cases:
            levels_db, errors = threshold_db(order, frame_bytes) + STEPS_DB, []
            for level_db in levels_db:
                setting = Setting(level_db - esn0_db(-scenario.link.path_loss_db), order, frame_bytes)
                fit = min(plan.frames_that_fit(setting), FRAMES_PER_POINT)
                bursts = -(-FRAMES_PER_POINT // fit)
                errors.append(
                    1 - sum(send(Burst(setting, fit)).frames_received for _ in range(bursts)) / (bursts * fit)
                )
            found.append(np.interp(-0.1, -np.minimum.accumulate(errors), levels_db))
    return np.array(found)


if __name__ == "__main__":
    cases = [(order, frame_bytes) for order in ORDERS for frame_bytes in (37, 400, 1500)]
    for keys in CHANNELS:
        slot, zmq = (thresholds_db(backend, keys, cases) for backend in ("slot", "zmq"))
        print(f"{keys}\norder  bytes   slot    zmq  (Es/N0 of the direct path, dB)")
        for (order, frame_bytes), modelled, measured in zip(cases, slot, zmq, strict=True):
            print(f"{order:5} {frame_bytes:6} {modelled:6.2f} {measured:6.2f}")
        print(f"largest difference: {np.abs(slot - zmq).max():.2f} dB (target {TARGET_DB})\n")
