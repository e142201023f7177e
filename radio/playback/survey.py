"""Finds the offsets at which a recording holds bursts. The spectrum suggests each, and a header proves it."""

import itertools
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from radio.frontend import Samples
from radio.modem.layout import ROLL_OFF, TRAINING_SYMBOLS
from radio.modem.receiver import Receiver
from radio.playback import levels
from radio.playback.spectrum import likely_offsets
from radio.recording.reader import Recording
from radio.tuner import remove_dc, tune
from radio.units import SAMPLE_RATE_HZ, SYMBOL_RATE_HZ

SIGNAL_WIDTH_HZ = (1 + ROLL_OFF) * SYMBOL_RATE_HZ
_REACH_HZ = 140e3  # the receiver searches 160 kHz each way
_CHUNK_S = 8e-3
_OVERLAP_S = 2 * TRAINING_SYMBOLS / SYMBOL_RATE_HZ
_LEAST_ESN0_DB = -3.0  # a header that passes its check below this does so by chance
_SKIM_CHUNKS = 64
# These bound the time spent on other people's signals: an offset that failed thrice lately is passed over,
# unless its signal has grown.
_FAILURES_A_CHUNK = 6
_FAILURES, _FAILURE_CHUNKS, _STRONGER_DB = 3, 24, 1.5


@dataclass
class Survey:
    """What one stretch of a recording holds."""

    span: range
    is_offset_given: bool
    offsets_hz: list[float] = field(default_factory=list)  # a receiver tuned to each reaches every burst
    esn0_db: float = -math.inf  # of the best burst that was tried
    first_burst: int = 0
    peak: float = 0.0


class _Trial(NamedTuple):
    offset_hz: float
    contrast_db: float  # 0 if the spectrum did not suggest it, and infinite if it is never to be passed over


def survey(recording: Recording, span: range, offset_hz: float | None = None) -> Survey:
    """Looks at `offset_hz` alone, if that is given."""
    assert recording.sample_rate_hz and recording.datatype
    rate_hz, found, receiver = recording.sample_rate_hz, Survey(span, offset_hz is not None), Receiver()
    starts, chunk = span[:: round(_CHUNK_S * rate_hz)], 0
    is_narrow = rate_hz < 2 * SIGNAL_WIDTH_HZ
    failures: deque[list[_Trial]] = deque(maxlen=_FAILURE_CHUNKS)
    while chunk < len(starts):
        part = range(starts[chunk], min(starts[chunk] + round((_CHUNK_S + _OVERLAP_S) * rate_hz), span.stop))
        samples = recording.read(part.start, part.stop)
        peak = levels.peak(samples)
        found.peak = max(found.peak, peak)
        levels.scaled(samples, levels.receiver_gain(peak, recording.datatype))
        if offset_hz is None:
            trials = [
                _Trial(0.0, math.inf if is_narrow else 0.0),
                *map(_Trial._make, likely_offsets(next(remove_dc([samples], rate_hz)), rate_hz)),
                *(_Trial(band_hz, 0.0) for band_hz in recording.annotated_offsets_hz(part)),
            ]
        else:
            trials = [_Trial(offset_hz, math.inf)]
        failures.append([])
        for trial in trials:
            if len(failures[-1]) == _FAILURES_A_CHUNK:
                break
            if is_reached(trial.offset_hz, found.offsets_hz, rate_hz) or _keeps_failing(trial, failures):
                continue
            if not _try(receiver, samples, part.start, rate_hz, trial.offset_hz, found):
                failures[-1].append(trial)
        if found.offsets_hz and offset_hz is not None:
            return replace(found, offsets_hz=[offset_hz])
        # Where only one signal fits, any other shows as a loss, and decoding then takes a second look.
        chunk += _SKIM_CHUNKS if is_narrow and found.offsets_hz else 1
    return found


def distance_hz(one_hz: float, other_hz: float, rate_hz: float) -> float:
    """Sampling wraps the spectrum round."""
    return abs(math.remainder(one_hz - other_hz, rate_hz))


def _try(
    receiver: Receiver, samples: Samples, start: int, rate_hz: float, trial_hz: float, found: Survey
) -> bool:
    """Adds the bursts near `trial_hz` to `found`. Returns whether they need a new offset."""
    known = len(found.offsets_hz)
    receiver.reset()
    for burst in receiver.flush(np.concatenate(list(tune([samples], rate_hz, trial_hz, SAMPLE_RATE_HZ)))):
        if burst.snr_db is None or burst.cfo_hz is None or burst.snr_db < _LEAST_ESN0_DB:
            continue
        if not found.offsets_hz:
            found.first_burst = start + round(burst.start * rate_hz / SAMPLE_RATE_HZ)
        found.esn0_db = max(found.esn0_db, burst.snr_db)
        burst_hz = math.remainder(trial_hz + burst.cfo_hz, rate_hz)
        if not is_reached(burst_hz, found.offsets_hz, rate_hz):
            found.offsets_hz.append(0.0 if abs(burst_hz) <= _REACH_HZ else round(burst_hz, -3))
    return len(found.offsets_hz) > known


def is_reached(offset_hz: float, tunings_hz: list[float], rate_hz: float) -> bool:
    return any(distance_hz(offset_hz, tuning_hz, rate_hz) <= _REACH_HZ for tuning_hz in tunings_hz)


def _keeps_failing(trial: _Trial, failures: Iterable[list[_Trial]]) -> bool:
    alike = (
        abs(failure.offset_hz - trial.offset_hz) <= _REACH_HZ
        and trial.contrast_db < failure.contrast_db + _STRONGER_DB
        and failure.contrast_db < math.inf
        for failure in itertools.chain.from_iterable(failures)
    )
    return sum(alike) >= _FAILURES
