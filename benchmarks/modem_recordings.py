"""`modem rx` on recordings at other rates and off centre: its speed and memory, and what tuning costs.

python benchmarks/modem_recordings.py speed [SECONDS]
python benchmarks/modem_recordings.py sensitivity [FRAMES]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from overheard import modem

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from recordings import bursts, noisy, on_air, sigmf_pair

RNG = np.random.default_rng(0)
SHORT_S = 0.05
# Rate, datatype, offset, order, payload bytes. Frames lie back to back; order 0 leaves noise alone.
SPEED_CASES = (
    (2e6, "cf32_le", 0, 4, 1500),
    (2.4e6, "cu8", 250e3, 4, 100),
    (10e6, "ci8", 0, 4, 1500),
    (10e6, "ci8", 2.5e6, 4, 1500),
    (10e6, "ci8", 2.5e6, 256, 100),
    (10e6, "ci8", 0, 0, 100),
    (61.44e6, "ci16_le", -20e6, 16, 1500),
)
TUNINGS = ((2e6, 0), (1.4e6, 0), (1.92e6, 0), (2.048e6, 250e3), (2.4e6, -400e3), (10e6, 3e6))
# A child's peak memory starts at its parent's, so a small parent stands between.
LAUNCHER = """
import os, subprocess, sys
usage = os.wait4(subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL).pid, 0)[2]
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
"""


def write(folder: Path, seconds: float, case: tuple[float, str, float, int, int]) -> tuple[Path, int]:
    """A recording that repeats about 50 ms, and the number of its frames."""
    rate_hz, datatype, offset_hz, order, frame_bytes = case
    frames = round(SHORT_S * 2e6 / modem.burst_samples(order or 4, frame_bytes))
    _, samples = bursts(RNG, order or 4, frame_bytes, frames, gap=0)
    samples = 0.2 * noisy(RNG, on_air(samples, rate_hz, offset_hz) * bool(order), rate_hz, 28)
    path, repeats = sigmf_pair(folder, samples, datatype, rate_hz), round(seconds * rate_hz / len(samples))
    piece = path.with_suffix(".sigmf-data").read_bytes()
    with path.with_suffix(".sigmf-data").open("wb") as data:
        data.writelines(piece for _ in range(repeats))
    return path, frames * repeats * bool(order)


def speed(long_s: float = 10.0) -> None:
    print(
        " MS/s type    offset kHz order bytes length s  frames  API CPU s  x real time    command s  peak MB"
    )
    for case in SPEED_CASES:
        for seconds in (SHORT_S, long_s * min(10e6 / case[0], 1)):
            with tempfile.TemporaryDirectory() as folder:
                path, frames = write(Path(folder), seconds, case)
                began = time.process_time()
                good = sum(found.loss is None for found in modem.rx(path, notify=lambda _: None))
                api_s = time.process_time() - began
                command = [sys.executable, "-m", "overheard", "modem", "rx", str(path), "--json"]
                done = subprocess.run(
                    [sys.executable, "-c", LAUNCHER, *command], capture_output=True, check=True
                )
            command_s, peak_mb = map(float, done.stderr.split())
            assert good == frames == sum(frame["crc_ok"] for frame in json.loads(done.stdout)["frames"])
            print(
                f"{case[0] / 1e6:5g} {case[1]:7} {case[2] / 1e3:10.0f} {case[3]:5} {case[4]:5} {seconds:8.2f}"
                f" {frames:7} {api_s:10.3f} {seconds / api_s:12.1f} {command_s:12.2f} {peak_mb:8.0f}",
                flush=True,
            )


def sensitivity(frames: float = 1000) -> None:
    """Frames lost where about 10% are, and the Es/N0 of the rest. Off centre there is a DC spike."""
    print(" MS/s offset kHz   256-QAM at 20.9 dB: lost, Es/N0   BPSK at 1.4 dB: lost, Es/N0")
    for rate_hz, offset_hz in TUNINGS:
        line = f"{rate_hz / 1e6:5g} {offset_hz / 1e3:10.0f}"
        for order, esn0_db in ((256, 20.9), (2, 1.4)):
            _, samples = bursts(RNG, order, 100, int(frames))
            samples = 0.1 * noisy(RNG, on_air(samples, rate_hz, offset_hz), rate_hz, esn0_db)
            with tempfile.TemporaryDirectory() as folder:
                path = sigmf_pair(Path(folder), samples + 0.3 * bool(offset_hz), rate_hz=rate_hz)
                good = [found.snr_db for found in modem.rx(path, notify=lambda _: None) if not found.loss]
            line += f" {1 - len(good) / frames:25.1%} {np.mean(good):6.2f}"
        print(line, flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["speed"], ["sensitivity"]):
        sys.exit(__doc__)
    modem.compile_kernels()
    {"speed": speed, "sensitivity": sensitivity}[sys.argv[1]](*map(float, sys.argv[2:]))
