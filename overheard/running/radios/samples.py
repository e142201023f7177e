"""Brings what a radio hears to the record. The emulator has the samples itself, but a recorder has not."""

import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

from overheard.record import iq
from overheard.running import notes
from overheard.scenario.model import Scenario
from radio.frontend import Samples

_FIRST_SLOT = struct.Struct("<q")
_SAMPLE = np.dtype("<c8")


class SampleSender:
    """Sends all samples of a node in `record.iq`, and now and then a snapshot of the SU receiver's."""

    def __init__(
        self, scenario: Scenario, node: str, slot_samples: int, note: Callable[[bytes], None]
    ) -> None:
        self._sends_all, self._takes_snapshots = node in scenario.record.iq, node == iq.SNAPSHOT_NODE
        self._slot_samples, self._note = slot_samples, note
        self._slots = iq.snapshot_slots(slot_samples)
        self._wanted_samples = min(self._slots * slot_samples, iq.MAX_SNAPSHOT_SAMPLES)
        self._first_slot, self._sent_one = 0, False
        self._snapshot = bytearray()

    def hear(self, position: int, samples: Samples) -> None:
        """`position` counts from the start of slot 0."""
        if self._sends_all:
            notes.send(self._note, notes.SAMPLES, samples.tobytes())
        if not self._takes_snapshots:
            return
        if not self._snapshot:
            # A node that joined late, or has slipped, starts with the next whole slot.
            self._first_slot = max(self._first_slot, -(-position // self._slot_samples))
            samples = samples[self._first_slot * self._slot_samples - position :]
        self._snapshot += samples.tobytes()
        if len(self._snapshot) >= self._wanted_samples * _SAMPLE.itemsize:
            self._send_snapshot()

    def close(self) -> None:
        """A run too short for one whole snapshot sends what it has."""
        if self._snapshot and not self._sent_one:
            self._send_snapshot()

    def _send_snapshot(self) -> None:
        del self._snapshot[self._wanted_samples * _SAMPLE.itemsize :]
        self._note(notes.SNAPSHOT + _FIRST_SLOT.pack(self._first_slot) + self._snapshot)
        self._first_slot += iq.SNAPSHOT_ONE_IN * self._slots
        self._snapshot, self._sent_one = bytearray(), True


class SampleStore:
    """The recorder's end."""

    def __init__(self, scenario: Scenario, run_dir: Path, frequency_hz: float) -> None:
        self._recorded, self._run_dir = scenario.record.iq, run_dir
        self._recordings = iq.Recordings(run_dir, frequency_hz)
        self.close = self._recordings.close

    def store(self, node: str, note: bytes) -> None:
        kind, body = note[:1], memoryview(note)[1:]
        if kind == notes.SAMPLES and node in self._recorded:
            self._recordings.add(node, _samples(body))
        elif kind == notes.SNAPSHOT and len(body) > _FIRST_SLOT.size:
            (first_slot,) = _FIRST_SLOT.unpack_from(body)
            iq.save_snapshot(self._run_dir, _samples(body[_FIRST_SLOT.size :]), max(first_slot, 0))


def _samples(data: memoryview) -> Samples:
    return np.frombuffer(data, _SAMPLE, len(data) // _SAMPLE.itemsize)
