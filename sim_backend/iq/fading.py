"""The gain of each path of a link over time.

Clarke's model as a sum of sinusoids: waves of equal size and random phase arrive from all around, each
shifted by the Doppler frequency times the cosine of its angle. The gain's autocorrelation is then
J0(2 pi doppler t). The number of waves, one in each equal sector, and the knots' spacing are ours.
"""

import cmath
import math

import numpy as np

from radio.frontend import Samples
from radio.seeding import stream
from radio.units import SAMPLE_RATE_HZ, db_to_power
from sim_backend.iq import kernels
from sim_backend.iq.addressing import phase_step, power_of_two_below, through_knots
from sim_backend.network import Link

_WAVES = 64
_TURN_BETWEEN_KNOTS_RAD = 0.1  # a straight line then stays within -58 dB of the fastest wave
_MAX_SPACING = 1 << 16


class Path:
    """One path, with `steady_share` of its power in a fixed gain and the rest scattered."""

    def __init__(
        self,
        delay_samples: float,
        gain: complex,
        steady_share: float,
        doppler_hz: float,
        seed: int,
        name: str,
    ) -> None:
        self.delay_samples = delay_samples
        self.steady = gain * math.sqrt(steady_share)
        self.fades = steady_share < 1
        if not self.fades:
            return
        rng = stream(seed, name)
        fastest_rad = 2 * math.pi * doppler_hz / SAMPLE_RATE_HZ
        self._spacing = power_of_two_below(1 / max(fastest_rad / _TURN_BETWEEN_KNOTS_RAD, 1 / _MAX_SPACING))
        angles_rad = math.pi * (np.arange(_WAVES) + rng.random(_WAVES)) / _WAVES
        self._steps = np.array([phase_step(hz) for hz in doppler_hz * self._spacing * np.cos(angles_rad)])
        self._phases = rng.integers(-(2**63), 2**63, _WAVES)
        self._wave_amplitude = abs(gain) * math.sqrt((1 - steady_share) / _WAVES)

    def gains(self, start: int, count: int) -> Samples:
        return through_knots(self._knots, self._spacing, start, count)

    def _knots(self, first: int, count: int) -> Samples:
        knots = np.empty(count, np.complex64)
        knots.fill(self.steady)
        kernels.add_sinusoids(knots, first, self._steps, self._phases, self._wave_amplitude)
        return knots


class LinkFading:
    """The paths of one link, the direct one first, addressed by the sink's sample index."""

    def __init__(self, link: Link, seed: int, source: str, sink: str, *, gain: float = 1.0) -> None:
        k_factor = db_to_power(link.k_factor_db)
        steady_share = {"none": 1.0, "rayleigh": 0.0, "rician": k_factor / (k_factor + 1)}[link.fading]
        # The Doppler frequency of a Rayleigh fade whose gain changes as fast as the direct path's.
        self.rate_hz = link.doppler_hz * math.sqrt(1 - steady_share)
        echo_share = float(link.fading == "none")
        shapes = [(0.0, complex(gain), steady_share)] + [
            (echo.delay_samples, cmath.rect(gain * echo.amplitude, math.radians(echo.phase_deg)), echo_share)
            for echo in link.echoes
        ]
        self.paths = [
            Path(
                link.delay_samples + late,
                mean,
                share,
                link.doppler_hz,
                seed,
                f"path {source} {sink} {number}",
            )
            for number, (late, mean, share) in enumerate(shapes)
        ]

    def amplitudes_at(self, sample_index: int) -> list[float]:
        """The size of each path's gain, path loss left out."""
        return [abs(path.gains(sample_index, 1).item() if path.fades else path.steady) for path in self.paths]
