"""The IQ in a run directory: whole SigMF recordings on request, and always a recent snapshot."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from overheard.scenario.model import Scenario
from radio.atomic import replacing
from radio.frontend import Samples

if TYPE_CHECKING:
    from radio.recording import RecordingWriter

SNAPSHOT_NODE = "su-rx"
MAX_SNAPSHOT_SAMPLES = 400_000
SNAPSHOT_ONE_IN = 20
_SNAPSHOT = "iq/snapshot.npz"
_SNAPSHOT_SLOTS = 24


def iq_file(node: str) -> str:
    return f"iq/{node}.sigmf-meta"


def annotate_saved_iq(scenario: Scenario, run_dir: Path) -> None:
    for node in dict.fromkeys(scenario.record.iq):
        from radio.playback.annotation import annotate_frames

        annotate_frames(run_dir / iq_file(node))


class Recordings:
    """One for each node, from its first samples on."""

    def __init__(self, run_dir: Path, frequency_hz: float | None = None) -> None:
        self._run_dir, self._frequency_hz = run_dir, frequency_hz
        self._writers: dict[str, RecordingWriter] = {}

    def add(self, node: str, samples: Samples) -> None:
        if node not in self._writers:
            from radio.recording import RecordingWriter

            path, description = self._run_dir / iq_file(node), f"What reached {node}"
            self._writers[node] = RecordingWriter(path, description, frequency_hz=self._frequency_hz)
        self._writers[node].write(samples)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()


def snapshot_slots(slot_samples: int) -> int:
    return max(min(_SNAPSHOT_SLOTS, MAX_SNAPSHOT_SAMPLES // slot_samples), 1)


class Snapshots:
    """The emulator's: it takes a few slots of samples now and then."""

    def __init__(self, slot_samples: int, first_slot: int) -> None:
        slots = snapshot_slots(slot_samples)
        self.start, self.stop = first_slot * slot_samples, (first_slot + slots) * slot_samples
        self.period = SNAPSHOT_ONE_IN * slots * slot_samples
        self._first_slot, self._period_slots = first_slot, SNAPSHOT_ONE_IN * slots
        self._pieces: list[Samples] = []

    def add(self, samples: Samples, run_dir: Path) -> None:
        self._pieces.append(samples)
        if sum(map(len, self._pieces)) == self.stop - self.start:
            self._save(run_dir)

    def close(self, run_dir: Path) -> None:
        """A run too short for one whole snapshot keeps what it has."""
        if self._pieces and not (run_dir / _SNAPSHOT).exists():
            self._save(run_dir)

    def _save(self, run_dir: Path) -> None:
        save_snapshot(run_dir, np.concatenate(self._pieces), self._first_slot)
        self._pieces, self._first_slot = [], self._first_slot + self._period_slots


def save_snapshot(run_dir: Path, samples: Samples, first_slot: int) -> None:
    """It replaces the last one, whole."""
    path = run_dir / _SNAPSHOT
    path.parent.mkdir(exist_ok=True)
    with replacing(path, durable=False) as draft:
        np.savez(draft, samples=samples, first_slot=first_slot)


def read_snapshot(run_dir: Path) -> tuple[Samples, int] | None:
    """Its samples and its first slot."""
    if not (run_dir / _SNAPSHOT).exists():
        return None
    with np.load(run_dir / _SNAPSHOT, allow_pickle=False) as stored:
        return stored["samples"], int(stored["first_slot"])
