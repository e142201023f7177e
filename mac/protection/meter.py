"""Measures the PU's waiting from its ARQ feedback, which shows departures but no arrivals."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mac.observation import Cqi
from mac.protection.forecast import Likelihoods

MAX_QUEUE = 255
# So small that its square vanishes beside 1.
_TILT = 1e-30
_TILTS = 1 + 1j * _TILT * np.arange(MAX_QUEUE + 1)

_AUDITED_SLOTS = 1 << 15
_AUDIT_PACE = 2
_AUDITING_SLOTS = 4 * _AUDITED_SLOTS


@dataclass(slots=True)
class _History:
    weights: NDArray[np.complex128]  # by the last slot's channel (good, bad), and by queue length
    added_packet_slots: float
    sequels: dict[tuple[Cqi, Likelihoods], "_History"] = field(default_factory=dict)


class _QueueSmoother:
    """The expected sum of the PU's queue length over all slots so far, given all the feedback so far.

    The forward pass of a hidden Markov model of channel and queue, with Bernoulli arrivals. A weight's
    tiny imaginary part carries the sum along its paths, so that later feedback corrects earlier slots. Steps
    from an empty queue recur, and are kept until the next `set_model`.
    """

    def __init__(self, arrival_rate: float, p_enter_fade: float, p_stay_faded: float) -> None:
        self._history = _History(np.zeros((2, MAX_QUEUE + 1), complex), 0.0)
        self._history.weights[0, 0] = 1
        self.set_model(arrival_rate, p_enter_fade, p_stay_faded)

    def set_model(self, arrival_rate: float, p_enter_fade: float, p_stay_faded: float) -> None:
        self._arrival_rate = arrival_rate
        self._channel = np.array(
            [[1 - p_enter_fade, 1 - p_stay_faded], [p_enter_fade, p_stay_faded]], complex
        )
        self._after_empty = np.zeros_like(self._history.weights)
        self._after_empty[0, :2] = 1 - arrival_rate, arrival_rate
        self._sequels_of_empty: dict[tuple[Cqi, Likelihoods], _History] = {}
        self._history = _History(self._history.weights, 0.0)

    def add_slot(self, cqi: Cqi, likelihoods: Likelihoods) -> float:
        """What the slot adds to the sum."""
        sequels = self._history.sequels
        history = sequels.get((cqi, likelihoods))
        if history is None:
            history = sequels[cqi, likelihoods] = self._step(cqi, *likelihoods)
        self._history = history
        return history.added_packet_slots

    def _step(self, cqi: Cqi, if_silent: float, if_served: float, if_failed: float) -> _History:
        good, bad = weights = self._channel @ self._history.weights
        weights *= _TILTS
        if cqi is Cqi.BAD and if_silent:
            bad += good
            good[:] = 0
        else:
            bad *= 0 if cqi is Cqi.GOOD else if_silent
            served = good[1:] * if_served
            good[0] *= if_silent
            good[1:] *= if_failed
            good[:-1] += served
        total = complex(weights.sum())
        if total.real < 1e-200:
            # The model ruled this silence out, as it does the first fade.
            return _History(self._after_empty, 0.0, self._sequels_of_empty)
        added = total.imag / total.real / _TILT
        if not (if_served or if_failed) and total == good[0]:
            return _History(self._after_empty, added, self._sequels_of_empty)
        weights *= 1 / total
        arrived = weights[:, :-1] * self._arrival_rate
        weights[:, :-1] -= arrived
        weights[:, 1:] += arrived
        return _History(weights, added)


class WaitingMeter:
    """`packet_slots` is the sum of the PU's queue length over the slots so far, as far as feedback tells.

    Unannounced fades are learned slowly, and the first slots are measured with a poor model of them. So those
    slots are kept, and `audit` measures them again and again, a few at a time so that no slot runs late.
    """

    def __init__(self) -> None:
        self.packet_slots = 0.0
        self._model = (0.5, 0.0, 0.0)
        self._smoother, self._auditor = _QueueSmoother(*self._model), _QueueSmoother(*self._model)
        self._first_slots: list[tuple[Cqi, Likelihoods, float]] = []
        self._audited = self._audits = 0

    def set_model(self, arrival_rate: float, p_enter_fade: float, p_stay_faded: float) -> None:
        self._model = arrival_rate, p_enter_fade, p_stay_faded
        self._smoother.set_model(*self._model)
        self._auditor.set_model(*self._model)

    def add_slot(self, cqi: Cqi, likelihoods: Likelihoods) -> None:
        added = self._smoother.add_slot(cqi, likelihoods)
        self.packet_slots += added
        if len(self._first_slots) < _AUDITED_SLOTS:
            self._first_slots.append((cqi, likelihoods, added))

    def audit(self) -> None:
        self._audits += 1
        for _ in range(_AUDIT_PACE if self._audits <= _AUDITING_SLOTS else 0):
            if self._audited == len(self._first_slots):
                self._auditor, self._audited = _QueueSmoother(*self._model), 0
            cqi, likelihoods, added_before = self._first_slots[self._audited]
            added = self._auditor.add_slot(cqi, likelihoods)
            self._first_slots[self._audited] = cqi, likelihoods, added
            self.packet_slots += added - added_before
            self._audited += 1
