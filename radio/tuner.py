"""Moves one signal of a stream to 0 Hz and changes the stream's rate, a block at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from radio.frontend import Samples

_DC_PIECE_S = 32e-6
_DC_PIECES = 512
_PHASOR_ROW = 512

# glibc hands freed blocks back to the system until it has seen a larger one freed (see M_MMAP_THRESHOLD in
# mallopt(3)), and faulting them in again nearly doubles the time at 10 MS/s. This one is never touched.
np.empty(30 << 20, np.uint8)


def tune(
    blocks: Iterable[Samples], rate_hz: float, offset_hz: float, new_rate_hz: float
) -> Iterator[Samples]:
    """The band round `offset_hz`, at `new_rate_hz`. New sample n lies at old sample n · rate / new rate.

    Samples must be finite. With no offset and equal rates they pass unchanged.
    """
    if offset_hz:
        # A receiver's DC spike would otherwise become a tone in the band.
        blocks = shift(remove_dc(blocks, rate_hz), -offset_hz / rate_hz)
    return iter(blocks) if rate_hz == new_rate_hz else resample(blocks, rate_hz, new_rate_hz)


def remove_dc(blocks: Iterable[Samples], rate_hz: float) -> Iterator[Samples]:
    """DC is the median of the means of short pieces over 16 ms or more, which bursts barely move."""
    piece = max(round(_DC_PIECE_S * rate_hz), 1)
    means = np.zeros(0, np.complex64)
    for block in blocks:
        fresh = block[: len(block) // piece * piece].reshape(-1, piece).mean(axis=1)
        means = np.concatenate([means, fresh])[-max(_DC_PIECES, len(fresh)) :]
        if len(means):
            middle = len(means) // 2
            block = block - complex(np.sort(means.real)[middle], np.sort(means.imag)[middle])
        yield block


def shift(blocks: Iterable[Samples], cycles_per_sample: float) -> Iterator[Samples]:
    """Multiplies sample n by exp(2πj · n · cycles_per_sample)."""

    def phasors(cycles: np.ndarray) -> Samples:
        return np.exp(2j * np.pi * cycles).astype(np.complex64)

    row, first_cycle = phasors(cycles_per_sample * np.arange(_PHASOR_ROW)), 0.0
    for block in blocks:
        # A product of two short tables is far cheaper than an exponential for each sample.
        column = phasors(first_cycle + cycles_per_sample * np.arange(0, len(block), _PHASOR_ROW))
        shifted = (column[:, None] * row).ravel()[: len(block)]
        shifted *= block
        first_cycle = (first_cycle + cycles_per_sample * len(block)) % 1
        yield shifted


def resample(blocks: Iterable[Samples], rate_hz: float, new_rate_hz: float) -> Iterator[Samples]:
    """At any ratio, with no delay. It is flat over 91% of the lower rate's band, and stops all beyond."""
    resampler = soxr.ResampleStream(rate_hz, new_rate_hz, num_channels=2, dtype="float32", quality="HQ")

    def resampled(block: Samples, last: bool) -> Samples:
        parts = np.ascontiguousarray(block, np.complex64).view(np.float32).reshape(-1, 2)
        return resampler.resample_chunk(parts, last).ravel().view(np.complex64)

    for block in blocks:
        yield resampled(block, last=False)
    yield resampled(np.zeros(0, np.complex64), last=True)
