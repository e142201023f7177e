"""The SU's energy detector, set up for the PU's lead-in."""

from statistics import NormalDist

import numpy as np

from mac.slot_plan import SlotPlan
from radio.energy import EnergyDetector, energy_about_mean
from radio.frontend import Samples
from radio.units import NOISE_FLOOR_DBFS, SAMPLES_PER_SYMBOL, db_to_power, power_to_db

# A PU that senses takes this much power, noise included, for the SU. Noise alone never reaches it.
SU_HEARD_DB = 6.0

_KEPT_WINDOWS = 4096
_NEVER = 1e-12
_QUARTILE_SPAN = 2 * NormalDist().inv_cdf(0.75)
_NOISE_POWER = db_to_power(NOISE_FLOOR_DBFS)
_LEAST_POWER = 1e-6  # in noise powers; a window of zeros has no decibels


def energy_db(window: Samples, noise_power: float = _NOISE_POWER) -> float:
    """The window's mean power over the noise."""
    return power_to_db(max(energy_about_mean(window) / (len(window) - 1) / noise_power, _LEAST_POWER))


class LeadInSensor:
    noise_power = _NOISE_POWER

    def __init__(self, plan: SlotPlan, p_false_alarm: float) -> None:
        self._detector = EnergyDetector(plan.window_samples, _NOISE_POWER, p_false_alarm)
        self._energy_per_esn0 = energy_about_mean(plan.chirp.middle) / SAMPLES_PER_SYMBOL
        self.is_busy = self._detector.busy

    def p_busy(self, esn0: float, noise_rise: float) -> float:
        return self._detector.p_busy(esn0 * self._energy_per_esn0, noise_rise)

    def energy_db_at(self, share_above: float, esn0: float, noise_rise: float) -> float:
        """What `energy_db` exceeds in this share of windows."""
        return power_to_db(self._detector.power_at(share_above, esn0 * self._energy_per_esn0, noise_rise))

    def esn0_for(self, p_detect: float) -> float:
        """The lead-in's Es/N0, as a ratio, at which it is detected this often."""
        return self._detector.energy_to_noise_for(p_detect) / self._energy_per_esn0


class MeasuringSensor:
    """For a radio, whose noise is neither white nor of a known level: the threshold follows quiet samples.

    The cube root of a window's energy is close to normal (Wilson and Hilferty). Its centre and spread are
    taken from quartiles, which is ours, so that a few bursts among the quiet windows hardly move them.
    """

    def __init__(self, window_samples: int, p_false_alarm: float) -> None:
        self.noise_power, self.threshold = _NOISE_POWER, 0.0  # as mean powers of a sample
        self._window_samples = window_samples
        self._sigmas = -NormalDist().inv_cdf(min(max(p_false_alarm, _NEVER), 1 - _NEVER))
        self._roots = np.zeros(0)

    def hear_quiet(self, samples: Samples) -> None:
        count = len(samples) // self._window_samples
        if count:
            powers = samples[: count * self._window_samples].reshape(count, -1).var(axis=1)
            self._roots = np.append(self._roots, np.cbrt(powers))[-_KEPT_WINDOWS:]
            low, middle, high = np.quantile(self._roots, (0.25, 0.5, 0.75)).tolist()
            self.noise_power = middle**3 or _NOISE_POWER
            self.threshold = (middle + self._sigmas * (high - low) / _QUARTILE_SPAN) ** 3

    def is_busy(self, window: Samples) -> bool:
        return energy_about_mean(window) > self.threshold * len(window)


Sensor = LeadInSensor | MeasuringSensor
