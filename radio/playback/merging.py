"""Joins the reports of receivers at several offsets, so that each burst is reported once."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from radio.modem.layout import burst_samples
from radio.modem.reception import Loss, Reception
from radio.playback.survey import SIGNAL_WIDTH_HZ, distance_hz
from radio.units import SAMPLE_RATE_HZ

_SAME_START_S = 64e-6  # the receiver places a burst without a preamble this well
_SPILL_HZ = (SIGNAL_WIDTH_HZ + SAMPLE_RATE_HZ) / 2
_SAME_CARRIER_HZ = SIGNAL_WIDTH_HZ / 8
_IMAGE_DB = 15.0  # a radio's IQ imbalance leaves an image at least this far under its burst
_HARMONIC_DB = 6.0  # the hardest clipping leaves a third harmonic 9.5 dB under it


def length_samples(reception: Reception, rate_hz: float) -> int:
    """A burst's length at this rate. Where no header gave it, that of the shortest BPSK burst stands in."""
    count = burst_samples(reception.order or 2, reception.payload_bytes or 1)
    return round(count * rate_hz / SAMPLE_RATE_HZ)


@dataclass
class _Report:
    reception: Reception
    tuning_hz: float
    end: int
    is_repeat: bool = False

    @property
    def rank(self) -> tuple[bool, float, bool, float]:
        found = self.reception
        snr_db = -math.inf if found.snr_db is None else found.snr_db
        return found.loss is None, snr_db, found.cfo_hz is not None, found.level_dbfs

    def explains(self, other: "_Report", rate_hz: float) -> bool:
        """Whether `other` is this burst again, its image, or the part that spills into another receiver."""
        mine, theirs, slack = self.reception, other.reception, _SAME_START_S * rate_hz
        if self.tuning_hz == other.tuning_hz or not mine.start - slack <= theirs.start <= self.end:
            return False
        margin_db = _HARMONIC_DB if theirs.loss is Loss.CLIPPING else _IMAGE_DB
        is_faint = theirs.level_dbfs < mine.level_dbfs - margin_db
        if not theirs.order or mine.cfo_hz is None or theirs.cfo_hz is None:
            return is_faint or distance_hz(self.tuning_hz, other.tuning_hz, rate_hz) < _SPILL_HZ
        return (
            theirs.start <= mine.start + slack
            and (theirs.order, theirs.payload_bytes) == (mine.order, mine.payload_bytes)
            and theirs.payload in (None, mine.payload)
            and (is_faint or distance_hz(mine.cfo_hz, theirs.cfo_hz, rate_hz) < _SAME_CARRIER_HZ)
        )


def merged(streams: Mapping[float, Iterable[Reception]], rate_hz: float) -> Iterator[Reception]:
    """The best account of each burst, in order of start. `streams` are keyed by their receivers' offsets."""

    def reports(tuning_hz: float) -> Iterator[_Report]:
        for found in streams[tuning_hz]:
            yield _Report(found, tuning_hz, found.start + length_samples(found, rate_hz))

    recent: deque[_Report] = deque()
    for new in heapq.merge(*map(reports, streams), key=lambda report: report.reception.start):
        while recent and recent[0].end < new.reception.start:
            if not (old := recent.popleft()).is_repeat:
                yield old.reception
        for old in recent:
            better, worse = (old, new) if old.rank >= new.rank else (new, old)
            worse.is_repeat |= better.explains(worse, rate_hz)
        recent.append(new)
    yield from (old.reception for old in recent if not old.is_repeat)
