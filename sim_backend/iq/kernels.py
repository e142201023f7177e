"""The channel's inner loops.

None uses fast-math or calls the C library. So a sample gets the same bits from a vector lane as from a
loop's scalar tail, and it does not matter where a block was cut. Indices are unsigned where that spares
numba's test for negative ones, which would stop vectorisation. They share one file because numba's cache
does not notice a change to a function that is inlined from another.
"""

import math
from typing import Any

import numba
import numpy as np
from numpy import float32, int32, int64, uint64
from numpy.typing import NDArray

from radio.frontend import Samples

Floats = NDArray[np.float32]

INTERPOLATOR_TAPS = 16
INTERPOLATOR_PHASE_BITS = 8
INTERPOLATOR_BLOCK = 64  # samples that share one look-up of the taps
POSITION_BITS = 48  # binary places of a position between two samples

_kernel = numba.njit(cache=True, error_model="numpy", nogil=True)
_helper = numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)

# Taylor series, highest power first, in the square of the argument.
_SINE = tuple(float32((-1) ** term / math.factorial(2 * term + 1)) for term in reversed(range(6)))
_COSINE = tuple(float32((-1) ** term / math.factorial(2 * term)) for term in reversed(range(7)))
_ATANH = tuple(float32(1 / (2 * term + 1)) for term in reversed(range(5)))


@_helper
def _series(coefficients: Any, square: Any) -> Any:
    total = coefficients[0]
    for term in range(1, len(coefficients)):
        total = total * square + coefficients[term]
    return total


@_helper
def _cos_sin(angle_rad: Any) -> Any:
    """Within 1e-6 from -pi to pi, by way of the half angle."""
    half = angle_rad * float32(0.5)
    sine, cosine = half * _series(_SINE, half * half), _series(_COSINE, half * half)
    return (cosine - sine) * (cosine + sine), (sine + sine) * cosine


@_helper
def _phasor(phase: Any) -> Any:
    """Cosine and sine of a phase that counts 2**64 to the turn."""
    return _cos_sin(float32(int32(phase >> uint64(32))) * float32(math.pi / 2**31))


@_helper
def _log(number: Any) -> Any:
    """Splits off a power of two so as to leave 0.71 to 1.41, where atanh's series is short."""
    bits = float32(number).view(int32)
    exponent = int32(bits - 0x3F3504F3) >> 23
    rest = int32(bits - (exponent << 23)).view(float32)
    ratio = (rest - float32(1)) / (rest + float32(1))
    return float32(int32(exponent)) * float32(math.log(2)) + (ratio + ratio) * _series(_ATANH, ratio * ratio)


@_helper
def _hash(counter: Any) -> Any:
    """SplitMix64's output function."""
    counter = (counter ^ (counter >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    counter = (counter ^ (counter >> uint64(27))) * uint64(0x94D049BB133111EB)
    return counter ^ (counter >> uint64(31))


@_kernel
def add_noise(out: Samples, key: int, start: int, rms: float) -> None:
    """Circular Gaussian noise by Box-Muller: 40 bits of each sample's hash for its size, 24 for its phase."""
    parts, scale = out.view(float32), float32(rms)
    for index in range(len(out)):
        bits = _hash(uint64(key) + uint64(start + index) * uint64(0x9E3779B97F4A7C15))
        uniform = float32(int64(bits >> uint64(23)) | 1) * float32(2.0**-41)
        size = scale * np.sqrt(abs(_log(uniform)))
        cosine, sine = _phasor(bits << uint64(40))
        parts[2 * index] += size * cosine
        parts[2 * index + 1] += size * sine


@_kernel
def add_scaled(out: Samples, samples: Samples, place: int, gain: complex) -> None:
    """`samples` begin at `place` of `out`, and may overhang either end."""
    out, samples = out[max(place, 0) : place + len(samples)], samples[max(-place, 0) :]
    factor = np.complex64(gain)
    for index in range(len(out)):
        out[index] += factor * samples[index]


@_kernel
def add_shifted(out: Samples, samples: Samples, gain: complex, start: int, phase_step: int) -> None:
    """Adds `samples` moved in frequency. The phase is an integer that wraps, so it is exact at any index."""
    parts, factor = out.view(float32), np.complex64(gain)
    for index in range(len(out)):
        cosine, sine = _phasor(uint64(start + index) * uint64(phase_step))
        scaled = factor * samples[index]
        parts[2 * index] += scaled.real * cosine - scaled.imag * sine
        parts[2 * index + 1] += scaled.real * sine + scaled.imag * cosine


@_kernel
def add_sinusoids(
    out: Samples, start: int, phase_steps: NDArray[np.int64], phases: NDArray[np.int64], amplitude: float
) -> None:
    parts, scale = out.view(float32), float32(amplitude)
    for sinusoid in range(len(phases)):
        phase, step = uint64(phases[sinusoid]), uint64(phase_steps[sinusoid])
        for index in range(len(out)):
            cosine, sine = _phasor(phase + uint64(start + index) * step)
            parts[2 * index] += scale * cosine
            parts[2 * index + 1] += scale * sine


@_kernel
def draw_lines(out: Samples, knots: Samples, offset: int, spacing: int) -> None:
    """Straight lines through knots `spacing` apart, from `offset` samples after the first."""
    parts, done, per_sample = out.view(float32), 0, float32(1 / spacing)
    for knot in range(len(knots) - 1):
        left, rise = knots[knot], knots[knot + 1] - knots[knot]
        count = min(spacing - offset, len(out) - done)
        for index in range(count):
            share = float32(int32(offset + index)) * per_sample
            parts[uint64(2 * (done + index))] = left.real + share * rise.real
            parts[uint64(2 * (done + index) + 1)] = left.imag + share * rise.imag
        done, offset = done + count, 0


@_kernel
def add_product(out: Samples, samples: Samples, gains: Samples) -> None:
    for index in range(len(out)):
        out[index] += gains[index] * samples[index]


@_helper
def _add_weighted(out: Floats, newer: Floats, older: Floats, weight: Any) -> None:
    for index in range(len(out)):
        out[index] = newer[index] + weight * older[index]


@_kernel
def smooth(values: Samples, pole: float, doublings: int) -> Samples:
    """A one-pole filter cut to 2**doublings taps, as the product of (1 + (pole / z)**(2**k)). Shortens."""
    parts, spare = values.view(float32), np.empty(2 * len(values), float32)
    count, reach, weight = len(parts), 2, float32(pole)
    for _ in range(doublings):
        count -= reach
        _add_weighted(spare[:count], parts[reach:], parts, weight)
        parts, spare, reach, weight = spare, parts, 2 * reach, weight * weight
    return parts[:count].view(np.complex64)


@_kernel
def turn(out: Samples, angles_rad: Samples, sign: float) -> None:
    """Turns each sample by the real part of its angle."""
    parts, angles, direction = out.view(float32), angles_rad.view(float32), float32(sign)
    for index in range(len(out)):
        cosine, sine = _cos_sin(direction * angles[2 * index])
        real, imag = parts[2 * index], parts[2 * index + 1]
        parts[2 * index] = real * cosine - imag * sine
        parts[2 * index + 1] = real * sine + imag * cosine


@_kernel
def interpolate(out: Samples, window: Samples, table: Floats, position: int, drift: int) -> None:
    """Reads `window` between its samples, a whole block at a time.

    The middle of block b lies `position + b * drift` (in POSITION_BITS fixed point) after the same index of
    `window`, counted to the first tap. Within a block the taps follow the drift to first order.
    """
    parts, source = out.view(float32), window.view(float32)
    taps, slopes = np.empty(INTERPOLATOR_TAPS, float32), np.empty(INTERPOLATOR_TAPS, float32)
    fine_bits = POSITION_BITS - INTERPOLATOR_PHASE_BITS
    rows_per_sample = float32(drift / 2**fine_bits / INTERPOLATOR_BLOCK)
    for block in range(len(out) // INTERPOLATOR_BLOCK):
        middle = position + block * drift
        row = (middle >> fine_bits) & ((1 << INTERPOLATOR_PHASE_BITS) - 1)
        share = float32((middle & ((1 << fine_bits) - 1)) / 2**fine_bits)
        for tap in range(INTERPOLATOR_TAPS):
            rise = table[row + 1, tap] - table[row, tap]
            taps[tap], slopes[tap] = table[row, tap] + share * rise, rows_per_sample * rise
        written = 2 * block * INTERPOLATOR_BLOCK
        read = written + 2 * (middle >> POSITION_BITS)
        for part in range(2 * INTERPOLATOR_BLOCK):
            level, slope = float32(0), float32(0)
            for tap in range(INTERPOLATOR_TAPS):
                sample = source[uint64(read + part + 2 * tap)]
                level += taps[tap] * sample
                slope += slopes[tap] * sample
            from_middle = float32(int32((part >> 1) - INTERPOLATOR_BLOCK // 2))
            parts[uint64(written + part)] = level + from_middle * slope


@_kernel
def unbalance(out: Samples, q_from_q: float, q_from_i: float, dc: complex) -> None:
    parts, direct, crossed, offset = out.view(float32), float32(q_from_q), float32(q_from_i), np.complex64(dc)
    for index in range(len(out)):
        real, imag = parts[2 * index], parts[2 * index + 1]
        parts[2 * index] = real + offset.real
        parts[2 * index + 1] = direct * imag + crossed * real + offset.imag


@_kernel
def quantise(out: Samples, bits: int) -> None:
    """Rounds I and Q to the codes of a two's complement converter, and clips at its ends."""
    parts, codes = out.view(float32), float32(1 << (bits - 1))
    step, top = float32(1) / codes, codes - float32(1)
    for index in range(len(parts)):
        parts[index] = min(max(np.rint(parts[index] * codes), -codes), top) * step


@_kernel
def count_beyond(samples: Samples, limit: float) -> int:
    """How many I and Q values are NaN or larger than `limit`."""
    parts, bound, count = samples.view(float32), float32(limit), 0
    for index in range(len(parts)):
        count += not abs(parts[index]) <= bound
    return count
