"""Decodes the bursts that a survey found, and gives positions, offsets and levels in the file's own terms."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from radio.modem.demodulator import WORKING_ESN0_DB
from radio.modem.layout import TAIL_SAMPLES
from radio.modem.receiver import Loss, Reception, receive_all
from radio.playback import levels
from radio.playback.merging import length_samples, merged
from radio.playback.survey import Survey, is_reached, survey
from radio.recording.reader import BLOCK_SAMPLES, Recording
from radio.tuner import tune
from radio.units import SAMPLE_RATE_HZ, power_to_db

Notify = Callable[[str], None]
_MIRROR_MARGIN_DB = 2.0  # further under its order's threshold, a frame is lost either way round
_FREE_RETRIES, _THEN_ONE_IN = 32, 16
_ONSET_S, _LOOK_S = 100e-6, 1e-3  # a second look starts this long before a loss, and lasts this long
_ROUNDING_DB = 120.0  # in pure silence, the resampler's rounding leaves echoes of a burst below this


def decode(recording: Recording, found: Survey, notify: Notify) -> Iterator[Reception]:
    """The frames and losses of the survey's stretch, in order of start.

    A burst without a header gets a second look, as it may lie at an offset that the survey missed.
    """
    assert recording.sample_rate_hz and recording.datatype
    rate_hz, gain = recording.sample_rate_hz, levels.receiver_gain(found.peak, recording.datatype)

    def receive(start: int, offsets_hz: list[float]) -> Iterator[Reception]:
        span = range(start, found.span.stop)
        streams = {
            hz: _Tuning(recording, rate_hz, hz, found.peak, gain).follow(span, notify) for hz in offsets_hz
        }
        return merged(streams, rate_hz) if len(streams) > 1 else streams[offsets_hz[0]]

    offsets_hz, reported_until, retries = found.offsets_hz, found.span.start, _retries()
    receptions = receive(found.span.start, offsets_hz)
    while reception := next(receptions, None):
        if not reception.order and not found.is_offset_given and next(retries):
            start = max(reception.start - round(_ONSET_S * rate_hz), reported_until)
            nearby = survey(recording, range(start, min(start + round(_LOOK_S * rate_hz), found.span.stop)))
            if missed := [hz for hz in nearby.offsets_hz if not is_reached(hz, offsets_hz, rate_hz)]:
                offsets_hz, retries = offsets_hz + missed, _retries()
                receptions = receive(start, offsets_hz)
                continue
        reported_until = reception.start + round(_ONSET_S * rate_hz)
        yield reception


def _retries() -> Iterator[bool]:
    """Whether each further loss gets a second look. When many looks have failed, few do."""
    return (count < _FREE_RETRIES or count % _THEN_ONE_IN == 0 for count in itertools.count())


@dataclass(frozen=True)
class _Tuning:
    recording: Recording
    rate_hz: float
    offset_hz: float
    peak: float
    gain: float

    def follow(self, span: range, notify: Notify) -> Iterator[Reception]:
        """Preamble and header are real, so only a lost payload can show that the spectrum is inverted."""
        is_inverted, retries = False, _retries()
        receptions = self._receive(span, is_inverted)
        while reception := next(receptions, None):
            if reception.loss in (None, Loss.NO_PREAMBLE):
                yield reception
                continue
            end = min(reception.start + length_samples(reception, self.rate_hz), span.stop)
            if (
                _may_be_inverted(reception)
                and next(retries)
                and (frame := self._frame_between(reception.start, end, span, not is_inverted))
            ):
                where = f" at {self.offset_hz / 1e3:+.0f} kHz" if self.offset_hz else ""
                notify(f"the spectrum{where} is inverted (as when I and Q are swapped), and was turned back")
                yield frame
                is_inverted, retries = not is_inverted, _retries()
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
            if not found.loss or found.level_dbfs - gain_db > 2 * power_to_db(self.peak) - _ROUNDING_DB
        )


def _may_be_inverted(lost: Reception) -> bool:
    if lost.order is None or lost.snr_db is None:
        return False
    return lost.order > 2 and lost.snr_db > WORKING_ESN0_DB[lost.order] - _MIRROR_MARGIN_DB
