"""An energy detector with a constant false-alarm rate."""

import math
from statistics import NormalDist

import numpy as np
import scipy

from radio.frontend import Samples

# Probabilities of exactly 0 or 1 would need an infinite threshold or signal.
_NEVER = 1e-12
_normal_quantile = NormalDist().inv_cdf


def energy_about_mean(samples: Samples) -> float:
    """Energy with the mean taken out, so that a receiver's DC offset does not count as a signal."""
    centred = samples - samples.mean()
    return float(np.vdot(centred, centred).real)


class EnergyDetector:
    """Compares the energy of a window with a threshold.

    In complex Gaussian noise of power s, twice the energy over s is chi-square with 2(N - 1) degrees of
    freedom. A signal of energy E makes it noncentral with parameter 2E/s. That is Urkowitz's
    detector, less the one complex degree of freedom that the mean takes.
    """

    def __init__(self, window_samples: int, noise_power: float, p_false_alarm: float) -> None:
        self._freedom = 2 * (window_samples - 1)
        self._quantile = float(
            scipy.special.chdtri(self._freedom, min(max(p_false_alarm, _NEVER), 1 - _NEVER))
        )
        self.threshold = self._quantile * noise_power / 2

    def busy(self, window: Samples) -> bool:
        return energy_about_mean(window) > self.threshold

    def p_busy(self, energy_to_noise: float, noise_rise: float = 1.0) -> float:
        """For a signal whose energy is `energy_to_noise` noise powers, with the noise up by `noise_rise`."""
        quantile, noncentrality = self._quantile / noise_rise, 2 * energy_to_noise / noise_rise
        if noncentrality > 100 * quantile:
            return 1.0
        return 1.0 - float(scipy.special.chndtr(quantile, self._freedom, noncentrality))

    def power_at(self, share_above: float, energy_to_noise: float, noise_rise: float = 1.0) -> float:
        """The window's mean power, in noise powers, that this share of windows exceed.

        Patnaik's central chi-square of the same mean and variance, by Wilson and Hilferty's cube root.
        """
        noncentrality = 2 * energy_to_noise / noise_rise
        mean = self._freedom + noncentrality
        spread = 2 * (mean + noncentrality) / (9 * mean * mean)
        root = 1 - spread - _normal_quantile(max(share_above, _NEVER)) * math.sqrt(spread)
        return noise_rise * mean * root**3 / self._freedom

    def energy_to_noise_for(self, p_detect: float) -> float:
        target = min(p_detect, 1 - _NEVER)
        if target <= self.p_busy(0.0):
            return 0.0
        return float(
            scipy.optimize.brentq(lambda energy: self.p_busy(energy) - target, 0.0, 100 * self._quantile)
        )
