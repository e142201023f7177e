"""A recording made ready for the modem: what its description lacks or has wrong is settled by decoding."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from radio.modem.reception import Reception
from radio.playback import levels
from radio.playback.decoding import Notify, decode
from radio.playback.guessing import USUAL_RATES_HZ, best_reading
from radio.playback.survey import SIGNAL_WIDTH_HZ, Survey, survey
from radio.recording.datatypes import DATATYPES
from radio.recording.formats import open_recording
from radio.recording.reader import BLOCK_SAMPLES, Recording, RecordingError
from radio.units import SAMPLE_RATE_HZ

# Under a wrong datatype of the right width, such as ci8 for cu8, headers can still be read below this.
_DOUBTFUL_ESN0_DB = 15.0
_CLEARLY_BETTER_DB = 3.0
_PROOF_BURSTS = 200
_BANDS_ON_TRUST = 4


class Playback:
    """Iterates over a recording's frames and losses. Options that are given are obeyed.

    `notify` is told, once each, whatever was assumed or corrected. `stated` is the recording as it was
    described, and `recording` as it is read. Raises RecordingError if it cannot be used.
    """

    def __init__(
        self,
        path: Path | str,
        datatype: str | None = None,
        sample_rate_hz: float | None = None,
        offset_hz: float | None = None,
        channel: int | None = None,
        notify: Notify | None = None,
    ) -> None:
        self._offset_hz, self._channel, self._notify = offset_hz, channel, notify
        self._said: set[str] = set()
        self.stated = self.recording = open_recording(path, datatype, sample_rate_hz, channel or 0)
        self._surveys: list[Survey] = []
        self._check_rate()
        if self.stated.datatype:
            self._survey(replace(self.stated, sample_rate_hz=self.stated.sample_rate_hz or SAMPLE_RATE_HZ))
        if other := self._better_reading():
            if (datatype and other.datatype != self.stated.datatype) or (
                sample_rate_hz and other.sample_rate_hz != sample_rate_hz
            ):
                self._note(f"it was read as the options say, but its bursts decode as {_reading(other)}")
            else:
                self._survey(other)
        self._check_proof()
        self._explain()

    def __iter__(self) -> Iterator[Reception]:
        has_header = False
        for found in self._surveys:
            offsets_hz = found.offsets_hz or self._expected_offsets_hz(found.span)
            for reception in decode(self.recording, replace(found, offsets_hz=offsets_hz), self._note):
                has_header |= reception.order is not None
                yield reception
        if not has_header and not self._said:
            self._explain_silence()

    @property
    def _esn0_db(self) -> float:
        return max((found.esn0_db for found in self._surveys), default=-math.inf)

    def _check_rate(self) -> None:
        if (rate_hz := self.stated.sample_rate_hz) and rate_hz < SIGNAL_WIDTH_HZ:
            raise RecordingError(
                f"{self.stated.path}: a sample rate of {rate_hz:.10g} S/s cannot hold the signal, which is"
                f" {SIGNAL_WIDTH_HZ / 1e6:g} MHz wide; if that rate is wrong, give --sample-rate-hz"
            )
        if self._offset_hz is not None and not abs(self._offset_hz) <= (rate_hz or USUAL_RATES_HZ[-1]) / 2:
            raise RecordingError(
                f"an offset of {self._offset_hz:.10g} Hz lies outside {self.stated.path};"
                " it counts from the recording's centre, up to half the sample rate"
            )

    def _survey(self, recording: Recording) -> None:
        """Takes the first channel that holds a burst."""
        numbers = range(recording.channels) if self._channel is None else [self._channel]
        for number in numbers:
            channel = replace(recording, channel=number)
            surveys = [survey(channel, span, self._offset_hz) for span in channel.stretches()]
            has_bursts = any(found.offsets_hz for found in surveys)
            if has_bursts or number == numbers[0]:
                self.recording, self._surveys = channel, surveys
            if has_bursts:
                return

    def _better_reading(self) -> Recording | None:
        stated, tried, esn0_db = self.stated, self.recording, self._esn0_db
        if esn0_db >= _DOUBTFUL_ESN0_DB:
            return None
        others = [datatype for datatype in DATATYPES if datatype != stated.datatype]
        if esn0_db > -math.inf:
            assert tried.datatype and tried.sample_rate_hz
            twins = [datatype for datatype in others if datatype.bits == tried.datatype.bits]
            best = best_reading(tried, twins, [tried.sample_rate_hz])
            return best[0] if best and best[1].esn0_db > esn0_db + _CLEARLY_BETTER_DB else None
        rates_hz = [stated.sample_rate_hz] if stated.sample_rate_hz else USUAL_RATES_HZ
        readings = [
            best_reading(
                tried,
                [stated.datatype] if stated.datatype else [],
                dict.fromkeys([*rates_hz, *USUAL_RATES_HZ]),
            ),
            best_reading(tried, others, rates_hz),
        ]
        best = max(filter(None, readings), key=lambda reading: reading[1].esn0_db, default=None)
        return best and best[0]

    def _check_proof(self) -> None:
        """A header is too short to prove a rate, so one that nothing states needs a whole frame."""
        stated = self.stated
        if stated.datatype and stated.sample_rate_hz:
            return
        bursts = itertools.chain.from_iterable(
            decode(
                self.recording,
                replace(found, span=range(max(found.first_burst, found.span.start), found.span.stop)),
                lambda _: None,
            )
            for found in self._surveys
            if found.offsets_hz
        )
        if any(stated.sample_rate_hz or not burst.loss for burst in itertools.islice(bursts, _PROOF_BURSTS)):
            return
        lacks = [] if stated.datatype else [("datatype", "--datatype, such as cf32_le, ci16_le, ci8 or cu8")]
        lacks += [] if stated.sample_rate_hz else [("sample rate", "--sample-rate-hz, such as 2.4e6")]
        names, options = zip(*lacks, strict=True)
        raise RecordingError(
            f"nothing states the {' or '.join(names)} of {stated.path}, and no frame decodes under the usual"
            f" ones; if it holds raw IQ, give {', and '.join(options)}"
            + (f" (headers are readable as {_reading(self.recording)})" if self._esn0_db > -math.inf else "")
        )

    def _explain(self) -> None:
        stated, read = self.stated, self.recording
        if stated.datatype and stated.datatype != read.datatype:
            self._note(
                f"its datatype says {stated.datatype}, but it decodes as {read.datatype}, and was read so"
            )
        if stated.sample_rate_hz and stated.sample_rate_hz != read.sample_rate_hz:
            self._note(
                f"its sample rate says {_rate(stated)}, but it decodes at {_rate(read)}, and was read so"
            )
        if not (stated.datatype and stated.sample_rate_hz):
            self._note(f"it was read as {_reading(read)}, as its frames decode so")
        if read.channels > 1 and self._channel is None:
            self._note(
                f"channel {read.channel} of 0 to {read.channels - 1} was read; --channel picks another"
            )
        offsets_hz = sorted({offset_hz for found in self._surveys for offset_hz in found.offsets_hz})
        if any(offsets_hz) and self._offset_hz is None:
            self._note(f"bursts were found at an offset of {_offsets(offsets_hz)} from the centre")

    def _explain_silence(self) -> None:
        read = self.recording
        assert read.datatype
        if self._offset_hz is not None:
            elsewhere = {
                offset_hz for span in read.stretches() for offset_hz in survey(read, span).offsets_hz
            }
            if elsewhere:
                self._note(f"no burst lies at the given offset, but some do at {_offsets(sorted(elsewhere))}")
                return
        first = next((block for block in read.blocks() if block.any()), read.read(0, BLOCK_SAMPLES))
        if not first.any():
            self._note("its samples are all zero" if len(first) else "it holds no samples")
        elif oddity := levels.oddity(first, read.datatype):
            self._note(f"{oddity}, so its datatype is likely not {read.datatype}")
        else:
            self._note(f"no header of this modem was found in it, read as {_reading(read)}")

    def _expected_offsets_hz(self, span: range) -> list[float]:
        """Where to listen when the survey read no header."""
        if self._offset_hz is not None:
            return [self._offset_hz]
        return sorted({0.0, *self.recording.annotated_offsets_hz(span)[:_BANDS_ON_TRUST]})

    def _note(self, text: str) -> None:
        if self._notify and text not in self._said:
            self._notify(f"{self.stated.path}: {text}")
        self._said.add(text)


def _rate(recording: Recording) -> str:
    return f"{(recording.sample_rate_hz or 0) / 1e6:.10g} MS/s"


def _reading(recording: Recording) -> str:
    return f"{recording.datatype} at {_rate(recording)}"


def _offsets(offsets_hz: list[float]) -> str:
    return ", ".join(f"{offset_hz / 1e3:+.0f}" for offset_hz in offsets_hz) + " kHz"
