"""What the values of samples show: their scale, clipping, and a wrong datatype."""

import math

import numpy as np

from radio.frontend import Samples
from radio.recording.datatypes import Datatype

_PEAK_POINTS, _PEAK_OUTLIERS = 4096, 8
_RECEIVER_PEAKS = (2.0**-12, 2.0)  # between these the receiver takes samples as they are
_RECEIVER_STEP = 2.0**-11  # its watch for energy ignores stray steps up to this size
_LARGEST_SAMPLE = 1e6  # after the gain; the receiver's own limit
_CLIPPED_SHARE = 0.005
_LARGEST_COUNT = 1e12  # no converter counts so far
_RANDOM_RMS = 0.5  # random integers have 0.58 of full scale


def peak(samples: Samples) -> float:
    """About the largest magnitude, leaving out a few glitches."""
    points = np.abs(samples[:: max(len(samples) // _PEAK_POINTS, 1)])
    points = np.sort(points[np.isfinite(points)])
    return float(points[-_PEAK_OUTLIERS]) if len(points) >= _PEAK_OUTLIERS else 0.0


def receiver_gain(peak: float, datatype: Datatype) -> float:
    """The power of two that suits samples to the receiver, which is made for 12 bits at full scale 1."""
    if datatype.step > _RECEIVER_STEP:
        return _RECEIVER_STEP / datatype.step
    if peak == 0 or _RECEIVER_PEAKS[0] <= peak <= _RECEIVER_PEAKS[1]:
        return 1.0
    return 2.0 ** min(-math.ceil(math.log2(peak)), 126)


def scaled(samples: Samples, gain: float) -> Samples:
    """Scales in place. NaNs and glitches become zeros, as a filter would spread them."""
    parts = samples.view(np.float32)
    if gain != 1:
        with np.errstate(over="ignore", invalid="ignore"):
            parts *= gain
    if len(parts) and not -_LARGEST_SAMPLE < parts.min() <= parts.max() < _LARGEST_SAMPLE:
        samples[~(np.abs(parts) < _LARGEST_SAMPLE).reshape(-1, 2).all(axis=1)] = 0
    return samples


def is_clipped(samples: Samples) -> bool:
    """Whether over 0.5% of the samples have I or Q on a rail.

    A rail is an extreme value at full scale, or at any scale one on which samples pile up: unclipped, they
    grow rarer outwards.
    """
    least, rails = _CLIPPED_SHARE * len(samples), []
    for plane in (samples.real, -samples.real, samples.imag, -samples.imag):
        if top := np.fmax.reduce(plane, initial=-np.inf):  # zeros are a gap in the samples
            rails.append((plane, top, int(np.count_nonzero(plane == top))))
    if sum(count for _, _, count in rails) <= least:
        return False
    at_full_scale = at_extremes = repeats = inner_repeats = 0
    for plane, top, count in rails:
        if len(below := plane[plane < top]):
            at_full_scale += count * (0.99 < top <= 1)
            at_extremes += count
            repeats += count - 1
            inner_repeats += int(np.count_nonzero(below == below.max())) - 1
    piled_up = repeats > 3 * inner_repeats + 5  # our own margin over chance repeats in 8 bits
    return bool((at_extremes if piled_up else at_full_scale) > least)


def oddity(samples: Samples, datatype: Datatype) -> str | None:
    """What makes these look like the bytes of another datatype, if anything does."""
    if not len(samples):
        return None
    if datatype.step:
        is_random = max(samples.real.std(), samples.imag.std()) > _RANDOM_RMS
        return "the samples fill their whole range" if is_random else None
    share = 1 - np.mean((np.abs(samples.real) < _LARGEST_COUNT) & (np.abs(samples.imag) < _LARGEST_COUNT))
    return f"{share:.0%} of the samples are NaN or beyond 1e12" if share > 0.01 else None
