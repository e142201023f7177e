"""Sends when the odds of a free slot, tracked through all the feedback, outweigh the cost of a collision.

docs/belief.md derives the rule; all constants are ours.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learning.access.agent import Agent, Context, State
from learning.access.reward import was_free
from mac.observation import Arq, Cqi, Observation, Outcome, Sensed
from mac.protection.forecast import Forecast
from mac.protection.guard import MAX_CREDIT, Guard

_AMPLE_CREDIT, _SCARCE_CREDIT = 7 / 8 * MAX_CREDIT, MAX_CREDIT / 8
# Of the usual odds after a silent slot, which are the best on offer. Asking for more would stop it sending,
# and only its collisions measure the fades.
_CHOOSIEST_SHARE = 0.7
_BEST_ODDS_MEMORY_SLOTS = 32
_DELIVERY_MEMORY_SLOTS = 64
# Shares of free slots delivered, below which the SU starts to give way and above which it stops.
_CROWDED_DELIVERY, _CLEAR_DELIVERY = 0.12, 0.8
_LEAST_ACCESS = 0.2
# Checkpoints of format 1 have two more counts of evidence, in these places.
_FORMAT_1_COUNTS, _DROPPED_COUNTS = 18, [15, 16]

_NONE, _BAD, _BUSY = Arq.NONE, Cqi.BAD, Sensed.BUSY


class Belief(Agent):
    """It obeys a guard of its own, so the PU stays stable with the scenario's guard off."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._guard = Guard(context.system)
        self._forecast = Forecast(context.system, self._guard.fades, self._guard.harm)
        self._wanted = False
        self._access = 1.0
        self._free_delivery = 0.5
        self._best_odds = 0.0

    def act(self, seen: Observation) -> float:
        forecast, guard = self._forecast, self._guard
        odds = forecast.odds(seen)
        threshold = self._rationed_threshold(seen, odds) if guard.fades.entered else forecast.threshold
        self._wanted = wanted = odds >= threshold * guard.harm.share
        return self._access if wanted and guard.allows(seen) else 0.0

    def learn(self, outcome: Outcome) -> None:
        self._guard.learn(outcome)
        self._forecast.learn(outcome, self._wanted)
        if outcome.sent and (delivered := outcome.delivered) is not None:
            is_crowded = not delivered or self._free_delivery < _CLEAR_DELIVERY
            if is_crowded and was_free(outcome):
                self._give_way(delivered)

    def _rationed_threshold(self, seen: Observation, odds: float) -> float:
        """Unannounced fades are free however long the queue is, so there credit is what limits collisions.

        As it runs low, the agent keeps it for the best slots.
        """
        if seen.arq is _NONE and seen.sensed is not _BUSY and seen.cqi is not _BAD:
            best_odds = self._best_odds or odds
            self._best_odds = best_odds + (odds - best_odds) / _BEST_ODDS_MEMORY_SLOTS
        threshold, choosiest = self._forecast.threshold, _CHOOSIEST_SHARE * self._best_odds
        scarcity = (_AMPLE_CREDIT - self._guard.credit) / (_AMPLE_CREDIT - _SCARCE_CREDIT)
        if scarcity <= 0 or choosiest <= threshold:
            return threshold
        return choosiest if scarcity >= 1 else threshold * (choosiest / threshold) ** scarcity

    def _give_way(self, delivered: bool) -> None:
        """Losing nearly every slot that the PU left free means that other SUs pick the same ones."""
        self._free_delivery = share = (
            self._free_delivery + (delivered - self._free_delivery) / _DELIVERY_MEMORY_SLOTS
        )
        if share >= _CLEAR_DELIVERY:
            self._access = 1.0
        elif share < _CROWDED_DELIVERY or self._access < 1:
            # Two SUs settle at one half each, and more of them a little above their best share.
            self._access = _LEAST_ACCESS + (1 - 2 * _LEAST_ACCESS) * share

    def state(self) -> State:
        """What it has learned of the PU's habits. The queue and the credit belong to one run."""
        counts = {
            name: np.array([getattr(part, field) for field in part.__slots__], float)
            for name, part in self._learned_counts().items()
        }
        return counts | {"arrival_rate": np.array([self._forecast.arrival_rate])}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        if state["evidence"].shape == (_FORMAT_1_COUNTS,):
            state = {**state, "evidence": np.delete(state["evidence"], _DROPPED_COUNTS)}
        for name, own in self.state().items():
            stored = state[name]
            if stored.shape != own.shape or stored.dtype != own.dtype or not np.isfinite(stored).all():
                raise ValueError(f"its {name} is not {len(own)} finite numbers")
        for name, part in self._learned_counts().items():
            for field, count in zip(part.__slots__, state[name].tolist(), strict=True):
                setattr(part, field, count)
            if not part.is_consistent():
                raise ValueError(f"its {name} holds counts that no run can give")
        arrival_rate = self._forecast.arrival_rate = float(state["arrival_rate"][0].clip(0, 1))
        self._forecast.refit()
        self._forecast.arrival_rate = arrival_rate

    def _learned_counts(self) -> dict[str, Any]:
        return {"evidence": self._forecast.evidence, "fades": self._forecast.fades}
