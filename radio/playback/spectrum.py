"""Finds offsets at which the spectrum, for a moment, has the width of the modem's signal."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from radio.frontend import Samples
from radio.units import SYMBOL_RATE_HZ

_BIN_HZ = SYMBOL_RATE_HZ / 16
_TOP_HZ = 0.4 * SYMBOL_RATE_HZ  # the signal is nearly flat this far from its centre,
_FOOT_HZ = (0.6 * SYMBOL_RATE_HZ, 0.85 * SYMBOL_RATE_HZ)  # and nearly gone here
_FLOOR = 0.03  # of the mean power nearby
_APART_HZ = 0.12 * SYMBOL_RATE_HZ
_SLICE_S = 128e-6  # under the shortest burst
_SLICES_POOLED = 8  # for bursts that are long and weak
# Noise reaches this in about one 8 ms in ten, and a 100-byte burst at its threshold nearly always.
_LEAST_CONTRAST_DB = 4.0


def likely_offsets(samples: Samples, rate_hz: float) -> list[tuple[float, float]]:
    """Each offset in Hz with the signal's height over its sides in dB, highest first."""
    bins = 1 << round(math.log2(rate_hz / _BIN_HZ))
    transforms = max(round(_SLICE_S * rate_hz / bins), 1)
    slices = len(samples) // (bins * transforms)
    if not slices:
        return []
    window, frequencies_hz, template, surroundings = _tables(bins, rate_hz)
    pieces = samples[: slices * transforms * bins].reshape(slices, transforms, bins)
    spectra = np.fft.fft(pieces * window, norm="ortho")  # with no norm, numpy works in double precision
    parts = spectra.view(np.float32)
    squares = np.einsum("stb,stb->sb", parts, parts)
    powers = squares[:, ::2] + squares[:, 1::2]
    pooled = (
        powers[: slices // _SLICES_POOLED * _SLICES_POOLED].reshape(-1, _SLICES_POOLED, bins).mean(axis=1)
    )
    powers = np.concatenate([powers, pooled])
    # In decibels a tone cannot outweigh a burst. Without a floor, the nulls of a clean burst's skirts would.
    floors = _FLOOR * np.abs(_filtered(powers, surroundings)) + 1e-7 * powers.max() + 1e-30
    levels_db = 10 * np.log10(powers + floors)
    contrasts_db = _filtered(levels_db, template)
    contrasts_db[slices:] *= 2.4  # so that noise reaches about as high as in single slices
    is_peak = contrasts_db >= np.maximum(np.roll(contrasts_db, 1, axis=1), np.roll(contrasts_db, -1, axis=1))
    best_db, found = (contrasts_db * is_peak).max(axis=0), []
    while best_db[top := best_db.argmax()] > _LEAST_CONTRAST_DB:
        found.append((float(frequencies_hz[top]), float(best_db[top])))
        best_db[np.abs(frequencies_hz - frequencies_hz[top]) < _APART_HZ] = 0
    return found


def _filtered(rows: NDArray[np.float32], response: Samples) -> NDArray[np.floating]:
    return np.fft.irfft(np.fft.rfft(rows, norm="ortho") * response, norm="ortho")


@functools.lru_cache(maxsize=4)
def _tables(bins: int, rate_hz: float) -> tuple[NDArray[np.float32], NDArray[np.floating], Samples, Samples]:
    """The window, each bin's frequency, and two filters over bins: top less feet, and the mean nearby."""
    frequencies_hz = np.fft.fftfreq(bins, 1 / rate_hz)

    def mean_between(low_hz: float, high_hz: float) -> Samples:
        inside = (np.abs(frequencies_hz) >= low_hz) & (np.abs(frequencies_hz) <= high_hz)
        return np.fft.rfft(inside / inside.sum()).astype(np.complex64)

    window = np.hanning(bins + 1)[:-1].astype(np.float32)
    return (
        window,
        frequencies_hz,
        mean_between(0, _TOP_HZ) - mean_between(*_FOOT_HZ),
        mean_between(0, _FOOT_HZ[0]),
    )
