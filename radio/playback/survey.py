"""Finds the offsets at which a recording holds bursts. The spectrum suggests each, and a header proves it."""

import math
from collections import deque
from dataclasses import dataclass, field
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
_LONGEST_STRIDE = 64
# These bound the time spent on other people's signals.
_TRIALS_A_CHUNK = 6
_FAILURES, _FAILURE_CHUNKS, _STRONGER_DB = 3, 24, 1.5


@dataclass
class Survey:
    """What one stretch of a recording holds."""

    span: range
    offsets_hz: list[float] = field(default_factory=list)  # a receiver tuned to each reaches every burst
    esn0_db: float = -math.inf  # of the best burst that was tried
    first_burst: int = 0
    peak: float = 0.0


class _Failure(NamedTuple):
    chunk: int
    offset_hz: float
    contrast_db: float


def survey(recording: Recording, span: range, offset_hz: float | None = None) -> Survey:
    """Looks at `offset_hz` alone, if that is given."""
    assert recording.sample_rate_hz and recording.datatype
    rate_hz, found, receiver = recording.sample_rate_hz, Survey(span), Receiver()
    starts, chunk = span[:: round(_CHUNK_S * rate_hz)], 0
    bands = np.array(recording.bands, float).reshape(-1, 3)
    bands = bands[np.abs(bands[:, 2]) < rate_hz / 2]
    failures: deque[_Failure] = deque()
    while chunk < len(starts) and not (found.offsets_hz and offset_hz is not None):
        start = starts[chunk]
        samples = recording.read(start, min(start + round((_CHUNK_S + _OVERLAP_S) * rate_hz), span.stop))
        peak = levels.peak(samples)
        found.peak = max(found.peak, peak)
        levels.scaled(samples, levels.receiver_gain(peak, recording.datatype))
        while failures and failures[0].chunk < chunk - _FAILURE_CHUNKS:
            failures.popleft()

        if offset_hz is None:
            annotated = np.unique(bands[(bands[:, 0] < start + len(samples)) & (bands[:, 1] > start), 2])
            trials = [] if found.offsets_hz else [(0.0, math.inf)]
            trials += likely_offsets(next(remove_dc([samples], rate_hz)), rate_hz)
            trials += [(float(band_hz), 0.0 if found.offsets_hz else math.inf) for band_hz in annotated]
        else:
            trials = [(offset_hz, math.inf)]
        trials_left = _TRIALS_A_CHUNK
        for trial_hz, contrast_db in trials:
            is_bounded = contrast_db < math.inf
            if _is_reached(trial_hz, found.offsets_hz, rate_hz) or (
                is_bounded and (not trials_left or _keeps_failing(trial_hz, contrast_db, failures))
            ):
                continue
            trials_left -= is_bounded
            if not _try(receiver, samples, start, rate_hz, trial_hz, found) and is_bounded:
                failures.append(_Failure(chunk, trial_hz, contrast_db))

        # Where only one signal fits, the receiver that is tuned to it reports any other as a loss.
        is_settled = found.offsets_hz and rate_hz < 2 * SIGNAL_WIDTH_HZ
        chunk += min(chunk + 1, _LONGEST_STRIDE) if is_settled else 1
    if offset_hz is not None and found.offsets_hz:
        found.offsets_hz = [offset_hz]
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
        if not _is_reached(burst_hz, found.offsets_hz, rate_hz):
            found.offsets_hz.append(0.0 if abs(burst_hz) <= _REACH_HZ else round(burst_hz, -3))
    return len(found.offsets_hz) > known


def _is_reached(offset_hz: float, tunings_hz: list[float], rate_hz: float) -> bool:
    return any(distance_hz(offset_hz, tuning_hz, rate_hz) <= _REACH_HZ for tuning_hz in tunings_hz)


def _keeps_failing(offset_hz: float, contrast_db: float, failures: deque[_Failure]) -> bool:
    alike = (
        abs(failure.offset_hz - offset_hz) <= _REACH_HZ and contrast_db < failure.contrast_db + _STRONGER_DB
        for failure in failures
    )
    return sum(alike) >= _FAILURES
