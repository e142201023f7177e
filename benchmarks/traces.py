"""Checks the reading of a capture against Wireshark's tools, and times it. Needs tshark and editcap.

python benchmarks/traces.py CAPTURE
"""

import gzip
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path

import numpy as np

from overheard import load_scenario
from overheard.scenario.capture import read_capture
from overheard.wiring.network import slot_plan
from overheard.wiring.traffic import arrivals

FORMATS = ("pcap", "nsecpcap", "modpcap", "pcapng")
FIELDS = ("frame.time_epoch", "frame.time_relative", "frame.time", "frame.time_delta")
TIME_COLUMNS = ("r", "e", "a", "ad", "adoy", "u", "ud")
TIMED_PACKETS = 1_000_000


def output_of(*command: object) -> bytes:
    return subprocess.run(list(map(str, command)), capture_output=True, check=False).stdout


def fields(capture: Path, field: str, *options: str) -> bytes:
    return output_of("tshark", "-nr", capture, "-Tfields", "-e", field, *options)


def slots_by_tshark(capture: Path) -> list[int]:
    times = [Decimal(line.decode()) for line in fields(capture, "frame.time_epoch").split()]
    slot_s, first = Decimal(str(slot_plan(load_scenario()).slot_s)), min(times)
    return np.bincount([int((each - first) // slot_s) for each in times]).tolist()


def forms(capture: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each file, with the capture from which tshark is to read the same packets."""
    for form in FORMATS:
        output_of("editcap", "-F", form, capture, folder / form)
        (folder / f"{form}-cut").write_bytes((folder / form).read_bytes()[:-50])
        (folder / f"{form}.gz").write_bytes(gzip.compress((folder / form).read_bytes()))
    output_of("editcap", "-s1", "-Tieee-802-11", "-t0.0123456", folder / "nsecpcap", folder / "radio")
    output_of("mergecap", "-Inone", "-w", folder / "two-interfaces", folder / "pcap", folder / "radio")
    yield from ((path, path) for path in sorted(folder.iterdir()))
    for field in FIELDS:
        (folder / field).write_bytes(fields(capture, field, "-e", "frame.len", "-Eheader=y"))
        yield folder / field, capture
    for style in TIME_COLUMNS:
        options = ["-t", style, "-Eheader=y", "-Eseparator=,", "-Equote=d"]
        (folder / f"column-{style}").write_bytes(fields(capture, "_ws.col.Time", *options))
        yield folder / f"column-{style}", capture


def main(capture: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, original in forms(capture, folder):
            scenario = load_scenario(None, {"pu.trace": path})
            ours = list(islice(arrivals(scenario, 0), scenario.run.slots))
            verdict = "as tshark" if ours == slots_by_tshark(original) else "DIFFERS"
            print(f"{path.name:<22}{sum(ours):>7} packets in {len(ours)} slots, {verdict}")
        whole = (folder / "pcap").read_bytes()
        copies = -(-TIMED_PACKETS // len(read_capture(capture).times_ns))
        output_of("editcap", "-Fpcap", "-s64", capture, folder / "short")
        (folder / "long").write_bytes(whole[:24] + (folder / "short").read_bytes()[24:] * copies)
        output_of("editcap", "-Fpcapng", folder / "long", folder / "long-ng")
        for form, path in (("pcap", folder / "long"), ("pcapng", folder / "long-ng")):
            started = time.process_time()
            packets = len(read_capture(path).times_ns)
            print(f"{form}: {packets / (time.process_time() - started):,.0f} packets a CPU second")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
