"""The outage probability of a Rician link.

It is `scipy.stats.ncx2.cdf(2 (K + 1) x, 2, 2 K)`, here integrated on a grid. The `field` bank's answer keys
rest on this grid: scipy's value moves their costs by up to 2e-5, and no stored certificate would verify.
"""

import functools

import numpy as np
from numpy.typing import ArrayLike

from learning.engines.costs import Floats

RAYLEIGH_K_DB = -30.0

_EDGES_DB = np.arange(-70.0, 15.0, 0.02)
_BESSEL_LIMIT = 500.0  # past this np.i0 nears overflow, and its asymptote is within 0.03%


def outage_probability(gain_db: ArrayLike, k_factor_db: float) -> Floats:
    """The probability that the link's power is below `gain_db`, relative to its mean."""
    return np.interp(np.asarray(gain_db, float), _EDGES_DB, _cumulative(k_factor_db))


@functools.lru_cache(maxsize=256)
def _cumulative(k_factor_db: float) -> Floats:
    """Integrates Rice's density of power, (K + 1) exp(-K - (K + 1) x) I0(2 sqrt(K (K + 1) x))."""
    k_factor, power = 10 ** (k_factor_db / 10), 10 ** ((_EDGES_DB[1:] + _EDGES_DB[:-1]) / 20)
    argument = 2 * np.sqrt(k_factor * (k_factor + 1) * power)
    held = np.minimum(argument, _BESSEL_LIMIT)
    log_bessel = np.log(np.i0(held)) + argument - held - np.log(argument / held) / 2
    log_density = log_bessel - (k_factor + 1) * power + np.log(power)
    cumulative = np.cumsum(np.exp(log_density - log_density.max()))
    return np.concatenate(([0.0], cumulative / cumulative[-1]))
