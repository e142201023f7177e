"""Feeds each parser seeded mutations of valid input: `python benchmarks/fuzz.py`.

A parser may accept an input or refuse it with its own error. Anything else is a crash, shown with its seed.
"""

import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Callable

import numpy as np

from learning.engines.engine import Task, Weights
from mac import frames
from mac.observation import Arq, Cqi
from overheard.wiring.candidates import protocol
from radio.modem import layout
from radio.modem.receiver import Receiver
from radio.modem.transmitter import modulate
from radio.modem.warmup import compile_kernels
from sim_backend.zmq_link import wire
from sim_backend.zmq_link.wire import Kind, Transfer

TASK = Task(Weights(0.5, 0.3, 0.2))
SETTING = {"power_dbm": TASK.powers_dbm[0], "modulation_order": 4, "frame_bytes": TASK.frame_bytes[0]}
SAMPLES = np.ones(4, np.complex64)
RECEIVER = Receiver(keep_symbols=True)
FRAMES = [
    frames.encode(frames.Packet(1, 700)) + b"payload",
    frames.encode(frames.SuData(2)) + b"payload",
    frames.encode(frames.Feedback(0, 5, Arq.NACK, Cqi.BAD)),
    frames.encode(frames.Report(3, 9, 2, 11.5)),
]
MESSAGES = [
    wire.pack_hello("su-tx", "run.seed=1\nrun.slots=20"),
    wire.pack_samples(40, SAMPLES),
    wire.pack_transfer(Kind.RECEIVE, Transfer(90, 10, 50, [(60, SAMPLES), (70, SAMPLES)], [b"Lrow"])),
    wire.pack_transfer(Kind.ABORT, Transfer(0, 0, 0, reason="why")),
]
LINES = [
    protocol.encode(protocol.GREETING) + protocol.encode(reply)
    for reply in ({"probe": SETTING}, {"answer": list(SETTING.values())}, {"error": "why"})
]
AWKWARD = [
    *(b"\0" * 8, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xef\xbb\xbf", b"\r\n", b"\\ud800"),
    *(b"NaN", b"1e999", b"null", b"true", b"[]", b"{}", b'""', b"9" * 400, b"9" * 5000, b"[" * 2000),
]


def mutated(draw: random.Random, valid: list[bytes]) -> bytes:
    data = bytearray(draw.choice(valid))
    for _ in range(draw.randint(1, 3)):
        place = draw.randint(0, len(data))
        piece = draw.choice([draw.randbytes(1), draw.choice(AWKWARD), draw.choice(valid)[place:], b""])
        replaced = draw.choice([0, 1, len(piece), len(piece), len(data)])
        data[place : place + replaced] = piece
    return bytes(data)


def frame_parser(draw: random.Random) -> bool:
    frame = frames.decode(mutated(draw, FRAMES))
    if frame is not None:
        assert repr(frames.decode(frames.encode(frame))) == repr(frame), "it changes when sent again"
    return frame is not None


def wire_parser(draw: random.Random) -> bool:
    message = mutated(draw, MESSAGES)
    try:
        kind = wire.kind_of(message)
        if kind is Kind.HELLO:
            wire.what_differs("run.seed=1", wire.unpack_hello(message)[1])
        elif kind is Kind.SAMPLES:
            wire.unpack_samples(message)
        else:
            transfer = wire.unpack_transfer(message)
            assert message.startswith(wire.pack_transfer(kind, transfer._replace(reason=""))), "misread"
    except wire.WireError:
        return False
    return True


def engine_parser(draw: random.Random) -> bool:
    data, lines, taken = mutated(draw, LINES), protocol.Lines(), 0
    cut = draw.randint(0, len(data))
    try:
        for piece in (data[:cut], data[cut:]):
            lines.feed(piece)
            while (line := lines.take()) is not None:
                if taken:
                    setting = protocol.read_reply(protocol.decode(line), TASK).setting
                    assert setting.power_dbm in TASK.powers_dbm and setting.frame_bytes in TASK.frame_bytes
                else:
                    protocol.check_greeting(protocol.decode(line))
                taken += 1
    except protocol.Fault as fault:
        assert fault.detail.isprintable(), "the refusal cannot be shown"
        return False
    return taken > 1


def modem_receiver(draw: random.Random) -> bool:
    payload = draw.randbytes(draw.choice([1, 7, draw.randint(1, layout.MAX_PAYLOAD_BYTES)]))
    stream = np.pad(modulate(payload, draw.choice(layout.ORDERS)), 300)
    for _ in range(draw.randint(1, 3)):
        place = draw.randrange(len(stream))
        span = stream[place : place + draw.choice([1, 10, 200, len(stream)])]
        with np.errstate(all="ignore"):
            piece = draw.choice(
                [
                    span * draw.choice([0, -1, 1j, 1e-30, 1e5, 1e30, np.nan, np.inf]),
                    span + draw.choice([1, 1e5]),
                    span * np.exp(1j * draw.uniform(-3, 3) * np.arange(len(span))),
                    np.frombuffer(draw.randbytes(span.nbytes), np.complex64),
                    np.tile(span, 2),
                    span[:1],
                ]
            )
            stream = np.concatenate([stream[:place], piece, stream[place + len(span) :]], dtype=np.complex64)
    cut = draw.randint(0, len(stream))
    RECEIVER.reset()
    receptions = RECEIVER.push(stream[:cut]) + RECEIVER.push(stream[cut:]) + RECEIVER.flush()
    decoded = {each.payload for each in receptions} - {None}
    assert decoded <= {payload}, "it gave a payload that was never sent"
    return bool(decoded)


def fuzz(parser: Callable[[random.Random], bool], first_seed: int, cpu_s: float) -> bool:
    outcomes, seed, until = Counter(), first_seed, time.process_time() + cpu_s
    while time.process_time() < until:
        try:
            outcomes["accepted" if parser(random.Random(seed)) else "refused"] += 1
        except Exception as error:
            outcomes["crashed"] += 1
            if outcomes["crashed"] <= 3:
                print(f"  seed {seed}: {error!r:.200}")
        seed += 1
    counts = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in ("accepted", "refused", "crashed"))
    print(f"{parser.__name__:<16}{outcomes.total():>9,} inputs: {counts} (target 0)", flush=True)
    return not outcomes["crashed"]


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seconds", type=float, default=28, help="of CPU, in all")
    arguments.add_argument("--seed", type=int, default=0, help="of the first input")
    options = arguments.parse_args()
    compile_kernels()
    shares = {frame_parser: 0.1, wire_parser: 0.2, engine_parser: 0.2, modem_receiver: 0.5}
    passed = [fuzz(parser, options.seed, share * options.seconds) for parser, share in shares.items()]
    sys.exit(0 if all(passed) else 1)
