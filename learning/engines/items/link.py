"""The link that an item hides, and the share of frames that it truly loses at each setting."""

import functools
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from learning.engines import costs
from learning.engines.costs import FRAME_BYTES, POWERS_DBM, Floats
from learning.engines.fades import outage_probability
from radio.error_tables import threshold_db
from radio.modem.layout import ORDERS
from radio.units import MAX_POWER_DBM, NOISE_DBM, SAMPLE_RATE_HZ

MAX_SHIFT_DB = 3.0

# These broadcast to a value for each setting, indexed by power, order and length.
GRID_POWERS_DBM, GRID_ORDERS, GRID_FRAME_BYTES = np.ix_(POWERS_DBM, ORDERS, FRAME_BYTES)

_PROBITS = np.linspace(5, -5, 41)
_ERROR_RATES = np.array([NormalDist().cdf(probit) for probit in _PROBITS])
_FADE_NODES = 8


@dataclass(frozen=True)
class HiddenLink:
    path_loss_db: float = 100.0
    shifts_db: tuple[float, ...] = (0.0,) * len(ORDERS)  # how much more SNR each order needs
    snr_bias_db: float = 0.0
    k_factor_db: float | None = None  # of Rician fading; None for a steady link
    doppler_hz: float = 10.0
    noise_rise_db: float = 0.0  # from a steady interferer
    burst_duty: float = 0.0  # of an interferer that destroys any frame that it touches
    burst_s: float = 0.001
    pu_limit_dbm: float = MAX_POWER_DBM  # above this the SU exceeds the PU's protection level

    @property
    def gain_db(self) -> float:
        """The mean Es/N0 less the SU's power."""
        return -self.path_loss_db - NOISE_DBM - self.noise_rise_db

    def shift_db(self, order: int) -> float:
        return self.shifts_db[ORDERS.index(order)]


def paper_error_rates(link: HiddenLink) -> Floats:
    """By the paper's formula, for an uncoded link."""
    bit_error_rate = costs.psk_bit_error_rate(GRID_ORDERS, GRID_POWERS_DBM + link.gain_db)
    return costs.uncoded_error_rate(bit_error_rate, GRID_FRAME_BYTES)


def modem_error_rates(link: HiddenLink, offset_db: float = 0.0) -> Floats:
    """From the modem's measured tables, averaged over fades and bursts."""
    esn0_db = np.subtract.outer(POWERS_DBM, link.shifts_db) + link.gain_db + offset_db
    if link.k_factor_db is None:
        lost = np.empty((*esn0_db.shape, len(FRAME_BYTES)))
        for order, length in np.ndindex(lost.shape[1:]):
            levels_db = _waterfalls_db()[order, length]
            lost[:, order, length] = np.interp(esn0_db[:, order], levels_db, _ERROR_RATES, 1.0, 0.0)
    else:
        # A frame is lost if the link is below the level that this frame needs, which the waterfall spreads.
        levels_db, shares = _required_esn0_db()
        lost = outage_probability(levels_db - esn0_db[..., None, None], link.k_factor_db) @ shares
    return 1 - (1 - lost) * _burst_free_probability(link)


def _burst_free_probability(link: HiddenLink) -> Floats:
    """A frame must start in a gap that outlasts it. Gaps are exponential."""
    bursts_per_s = link.burst_duty / (1 - link.burst_duty) / link.burst_s
    return (1 - link.burst_duty) * np.exp(-bursts_per_s * _frame_s())


@functools.cache
def _frame_s() -> Floats:
    return costs.frame_samples(GRID_ORDERS, GRID_FRAME_BYTES) / SAMPLE_RATE_HZ


@functools.cache
def _waterfalls_db() -> Floats:
    """The Es/N0 at each of _ERROR_RATES, by order and length."""
    return np.array(
        [
            [[threshold_db(order, length, rate) for rate in _ERROR_RATES] for length in FRAME_BYTES]
            for order in ORDERS
        ]
    )


@functools.cache
def _required_esn0_db() -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes along each waterfall, and their weights."""
    probits, weights = np.polynomial.hermite_e.hermegauss(_FADE_NODES)
    levels_db = np.apply_along_axis(lambda row: np.interp(probits, -_PROBITS, row), 2, _waterfalls_db())
    return levels_db, weights / weights.sum()
