"""Array types, and moments of counted values."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


def moments(values: Floats, counts: Integers) -> tuple[Floats, Floats]:
    """Mean and variance (divisor N) along the last axis, each value counted `counts` times."""
    shares = counts / counts.sum()
    mean = values @ shares
    return mean, (values - mean[..., None]) ** 2 @ shares
