"""A mean across seeds, with its confidence interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

CONFIDENCE = 0.95

_ROUNDING = 1e-12


class Interval(NamedTuple):
    mean: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def interval(samples: ArrayLike | Sequence[Sequence[float | None]]) -> Interval:
    """Student's 95% interval along the last axis: mean ± t(0.975, n - 1) s / sqrt(n).

    None and NaN are left out. One sample gives a mean with NaN for its bounds, and so do samples that are
    all equal: they show no spread to estimate it from.
    """
    values = np.asarray(samples, float)
    count = (~np.isnan(values)).sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, axis=-1) / count
        variance = np.nansum((values - mean[..., None]) ** 2, axis=-1) / (count - 1)
        # The quantile is slow, and few counts differ.
        counts, places = np.unique(count, return_inverse=True)
        quantile = np.where(counts > 1, stdtrit(counts - 1, (1 + CONFIDENCE) / 2), math.nan)
        half_width = quantile[places].reshape(count.shape) * np.sqrt(variance / count)
        # Rounding in the mean leaves equal samples a variance just above 0.
        half_width = np.where(np.sqrt(variance) > _ROUNDING * abs(mean), half_width, math.nan)
    return Interval(mean, mean - half_width, mean + half_width)


def plus_or_minus(half_width: float, form: str) -> str:
    """In `form`, or with as many more decimals as keep it from reading as 0."""
    text = format(half_width, form)
    return f"± {text if float(text) else np.format_float_positional(half_width, 1, fractional=False)}"
