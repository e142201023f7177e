"""The kinds of link that `model` allows for. Each is a textbook curve, placed on the SNR axis by probes.

None comes from the modem's measured tables. The weights, widths and gaps are ours.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learning.engines import costs
from learning.engines.costs import Floats
from learning.engines.fades import RAYLEIGH_K_DB, outage_probability
from radio.units import SAMPLE_RATE_HZ

STEP_DB = 0.05
REACH_STEPS = 600  # a curve is tabled this far on either side of its threshold
_MARGINS_DB = STEP_DB * np.arange(-REACH_STEPS, REACH_STEPS + 1)

_CODE_RATE, _GAP_TO_CAPACITY_DB = 0.75, 2.2
_SHORT_FRAME_BYTES, _WIDTH_EXPONENT, _MIN_WIDTH_DB = 100, -0.4, 0.17

# A coded waterfall's width for a short frame, in dB, and its prior weight.
_STEADY = ((0.37, 0.45), (1.2, 0.04))
# A Rician factor in dB, and its prior weight.
_FADING = ((18.0, 0.08), (15.0, 0.08), (12.0, 0.08), (9.0, 0.06), (5.0, 0.03), (RAYLEIGH_K_DB, 0.02))
_UNCODED_WEIGHT = 0.08
# Bursts of interference a second, and their prior weight.
_BURSTS = (
    (0.0, 0.6),
    (12.0, 0.1),
    (28.0, 0.13),
    (55.0, 0.11),
    (100.0, 0.05),
    (200.0, 0.01),
    (350.0, 0.005),
    (600.0, 0.005),
)
_BURST_S = 0.0007


class Curves(NamedTuple):
    """A hypothesis is a waterfall with a rate of bursts."""

    arriving: NDArray[np.float32]  # the share of frames, by waterfall, order, length and margin
    thresholds_db: Floats  # where theory puts zero margin, by waterfall and order
    untouched: NDArray[np.float32]  # the share that bursts spare, by hypothesis, order and length
    waterfall: NDArray[np.intp]  # of each hypothesis
    log_prior: Floats  # of each hypothesis


@functools.lru_cache(maxsize=4)
def curves(orders: tuple[int, ...], frame_bytes: tuple[int, ...]) -> Curves:
    order, length = np.array(orders), np.array(frame_bytes)
    bits = np.log2(order)
    coded_db = 10 * np.log10(2 ** (_CODE_RATE * bits) - 1) + _GAP_TO_CAPACITY_DB
    # Uncoded, PSK and QAM share a curve in the distance between their points, and differ in its cost in SNR.
    psk_db = -20 * np.log10(np.sin(math.pi / order))
    qam_db = np.minimum(10 * np.log10(2 * (order - 1) / 3), psk_db)
    uncoded, uncoded_db = _uncoded(order, length)
    waterfalls = [
        *((_coded(width_db, length), coded_db, weight) for width_db, weight in _STEADY),
        *((_fading(k_factor_db), coded_db, weight) for k_factor_db, weight in _FADING),
        *((uncoded, uncoded_db + spacing_db, _UNCODED_WEIGHT) for spacing_db in (psk_db, qam_db)),
    ]
    shape = (len(order), len(length), len(_MARGINS_DB))
    exposure_s = costs.frame_samples(order[:, None], length) / SAMPLE_RATE_HZ + _BURST_S
    untouched = [np.exp(-bursts_per_s * exposure_s) for bursts_per_s, _ in _BURSTS]
    weights = np.outer([weight for *_, weight in waterfalls], [weight for _, weight in _BURSTS])
    return Curves(
        np.array([np.broadcast_to(arriving, shape) for arriving, *_ in waterfalls], np.float32),
        np.array([thresholds_db for _, thresholds_db, _ in waterfalls]),
        np.array(untouched * len(waterfalls), np.float32),
        np.repeat(np.arange(len(waterfalls)), len(_BURSTS)),
        np.log(weights.ravel()),
    )


def _fading(k_factor_db: float) -> Floats:
    return 1 - outage_probability(-_MARGINS_DB, k_factor_db)


def _coded(short_width_db: float, length: NDArray[np.int64]) -> Floats:
    """A normal curve in dB, steeper for a longer block."""
    widths_db = np.maximum(short_width_db * (length / _SHORT_FRAME_BYTES) ** _WIDTH_EXPONENT, _MIN_WIDTH_DB)
    return costs.erfc(-_MARGINS_DB / widths_db[:, None] / math.sqrt(2)) / 2


def _uncoded(order: NDArray[np.int64], length: NDArray[np.int64]) -> tuple[Floats, float]:
    """The share of frames with no bit wrong, and the Es/N0 at which BPSK has zero margin."""
    threshold_db = 8.0
    symbol_errors = costs.psk_bit_error_rate(2, threshold_db + _MARGINS_DB)
    bit_errors = symbol_errors / np.log2(order)[:, None, None]
    return 1 - costs.uncoded_error_rate(bit_errors, length[:, None]), threshold_db
