"""Decodes the bursts that a survey found, and gives positions, offsets and levels in the file's own terms."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from radio.modem.demodulator import WORKING_ESN0_DB
from radio.modem.layout import TAIL_SAMPLES, burst_samples
from radio.modem.receiver import Loss, Reception, receive_all
from radio.playback import levels
from radio.playback.survey import SIGNAL_WIDTH_HZ, Survey, distance_hz
from radio.recording.reader import BLOCK_SAMPLES, Recording
from radio.tuner import tune
from radio.units import SAMPLE_RATE_HZ, power_to_db

Notify = Callable[[str], None]
_MIRROR_MARGIN_DB = 2.0  # further under its order's threshold, a frame is lost either way round
_MIRROR_TRIALS, _THEN_ONE_IN = 32, 16
_MIRROR_NOTE = "the spectrum is inverted (Q is negated, or I and Q are swapped), and was turned back"
_ONSET_SAMPLES = 128  # how well a burst without a preamble is placed


def decode(recording: Recording, survey: Survey, notify: Notify) -> Iterator[Reception]:
    """The frames and losses of the survey's stretch, in order of start."""
    assert recording.sample_rate_hz and recording.datatype
    rate_hz, gain = recording.sample_rate_hz, levels.receiver_gain(survey.peak, recording.datatype)
    tunings = [_Tuning(recording, rate_hz, offset_hz, gain) for offset_hz in survey.offsets_hz]
    if len(tunings) == 1:
        return tunings[0].follow(survey.span, notify)
    streams = [_sighted(tuning.follow(survey.span, notify), tuning.offset_hz, rate_hz) for tuning in tunings]
    return _once_each(heapq.merge(*streams, key=lambda sighting: sighting.reception.start), rate_hz)


def length_samples(reception: Reception, rate_hz: float) -> int:
    """A burst's length at this rate. Where no header gave it, that of the shortest BPSK burst stands in."""
    count = burst_samples(reception.order or 2, reception.payload_bytes or 1)
    return round(count * rate_hz / SAMPLE_RATE_HZ)


@dataclass(frozen=True)
class _Tuning:
    recording: Recording
    rate_hz: float
    offset_hz: float
    gain: float

    def follow(self, span: range, notify: Notify) -> Iterator[Reception]:
        """Preamble and header are real, so only a lost payload can show that the spectrum is inverted."""
        is_inverted, failed_trials = False, 0
        receptions = self._receive(span, is_inverted)
        while reception := next(receptions, None):
            if reception.loss in (None, Loss.NO_PREAMBLE):
                yield reception
                continue
            end = min(reception.start + length_samples(reception, self.rate_hz), span.stop)
            if _may_be_inverted(reception):
                failed_trials += 1
                if (failed_trials <= _MIRROR_TRIALS or failed_trials % _THEN_ONE_IN == 0) and (
                    frame := self._frame_between(reception.start, end, span, not is_inverted)
                ):
                    notify(_MIRROR_NOTE)
                    yield frame
                    is_inverted, failed_trials = not is_inverted, 0
                    receptions = self._receive(range(end - self._tail_samples, span.stop), is_inverted)
                    continue
            loss = Loss.CRC if reception.order else Loss.HEADER
            is_clipped = levels.is_clipped(self.recording.read(reception.start, end))
            yield reception._replace(loss=Loss.CLIPPING if is_clipped else loss)

    @property
    def _tail_samples(self) -> int:
        return round(TAIL_SAMPLES * self.rate_hz / SAMPLE_RATE_HZ)

    def _frame_between(self, start: int, end: int, span: range, is_inverted: bool) -> Reception | None:
        margin = round(BLOCK_SAMPLES / 8 * self.rate_hz / SAMPLE_RATE_HZ)  # enough to measure DC
        around = range(max(start - margin, span.start), min(end + margin, span.stop))
        for found in self._receive(around, is_inverted):
            if found.loss is None and abs(found.start - start) <= self._tail_samples:
                return found
        return None

    def _receive(self, span: range, is_inverted: bool) -> Iterator[Reception]:
        ratio = self.rate_hz / SAMPLE_RATE_HZ
        blocks = self.recording.blocks(span, round(BLOCK_SAMPLES * ratio))
        if (ratio, self.offset_hz, self.gain, span.start, is_inverted) == (1, 0, 1, 0, False):
            return receive_all(blocks)
        scaled = (levels.scaled(block, self.gain) for block in blocks)
        tuned = tune(scaled, self.rate_hz, self.offset_hz, SAMPLE_RATE_HZ)
        sign, gain_db = -1 if is_inverted else 1, 2 * power_to_db(self.gain)
        return (
            found._replace(
                start=span.start + round(found.start * ratio),
                level_dbfs=found.level_dbfs - gain_db,
                cfo_hz=None if found.cfo_hz is None else self.offset_hz + sign * found.cfo_hz,
            )
            for found in receive_all(map(np.conj, tuned) if is_inverted else tuned)
        )


def _may_be_inverted(lost: Reception) -> bool:
    if lost.order is None or lost.snr_db is None:
        return False
    return lost.order > 2 and lost.snr_db > WORKING_ESN0_DB[lost.order] - _MIRROR_MARGIN_DB


@dataclass
class _Sighting:
    """A reception, and the receiver that made it."""

    reception: Reception
    tuning_hz: float
    end: int
    is_echo: bool = False

    @property
    def rank(self) -> tuple[bool, float, bool, float]:
        found = self.reception
        snr_db = -np.inf if found.snr_db is None else found.snr_db
        return found.loss is None, snr_db, found.cfo_hz is not None, found.level_dbfs

    def explains(self, other: "_Sighting", rate_hz: float) -> bool:
        """Whether `other` is the same burst, or the part of it that spills into a neighbouring receiver."""
        if (
            not 0
            < distance_hz(self.tuning_hz, other.tuning_hz, rate_hz)
            < SIGNAL_WIDTH_HZ / 2 + SAMPLE_RATE_HZ / 2
        ):
            return False
        mine, theirs, ratio = self.reception, other.reception, rate_hz / SAMPLE_RATE_HZ
        if mine.cfo_hz is not None and theirs.cfo_hz is not None and theirs.order:
            is_same_carrier = distance_hz(mine.cfo_hz, theirs.cfo_hz, rate_hz) < SIGNAL_WIDTH_HZ / 8
            return is_same_carrier and abs(mine.start - theirs.start) <= TAIL_SAMPLES * ratio
        return mine.start - _ONSET_SAMPLES * ratio <= theirs.start <= self.end


def _sighted(receptions: Iterable[Reception], tuning_hz: float, rate_hz: float) -> Iterator[_Sighting]:
    return (_Sighting(found, tuning_hz, found.start + length_samples(found, rate_hz)) for found in receptions)


def _once_each(sightings: Iterable[_Sighting], rate_hz: float) -> Iterator[Reception]:
    """Receivers whose bands overlap report the same burst. The best account of it is kept."""
    recent: deque[_Sighting] = deque()
    for new in sightings:
        while recent and recent[0].end < new.reception.start:
            if not (old := recent.popleft()).is_echo:
                yield old.reception
        for old in recent:
            better, worse = (old, new) if old.rank >= new.rank else (new, old)
            worse.is_echo |= better.explains(worse, rate_hz)
        recent.append(new)
    yield from (old.reception for old in recent if not old.is_echo)
