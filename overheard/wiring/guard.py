"""The guards of one SU."""

import math

from mac.observation import Observation, Outcome
from mac.protection.delay import DelayGuard
from mac.protection.guard import Guard
from mac.protection.loss import LossGuard
from mac.secondary import Protector
from overheard.scenario.model import Scenario
from overheard.wiring.primaries import has_queue
from overheard.wiring.traffic import batch_key, has_unannounced_fades


def guards(scenario: Scenario) -> list[Protector]:
    """One for each PU, or none."""
    return [_guard(scenario) for _ in range(scenario.pu.count)] if scenario.guard.enabled else []


def _guard(scenario: Scenario) -> Protector:
    pu, system, cap_slots = scenario.pu, scenario.mac.feedback, scenario.guard.max_pu_delay_slots
    if cap_slots is not None:
        # A guard counts only its own PU's slots.
        return DelayGuard(system, cap_slots / pu.count, pu.is_bernoulli)
    retry_limit = pu.retry_limit if has_queue(scenario) else 0
    spare_stalls = _spare_stalls(scenario)
    guard = Guard(system, math.inf if retry_limit is None else retry_limit, heeds_cqi=pu.mac == "arq")
    if retry_limit is None and spare_stalls is None:
        return guard
    loss_guard = LossGuard(
        scenario.guard.max_pu_loss / scenario.su.count, retry_limit, spare_stalls, pu.mac == "jammer"
    )
    if retry_limit == 0 or spare_stalls is not None:  # collisions cannot make such a queue grow without end
        return loss_guard
    return _Both(guard, loss_guard)


def _spare_stalls(scenario: Scenario) -> int | None:
    """The feedback bounds a queue only if packets come one a slot, and silence shows that none is waiting."""
    pu = scenario.pu
    deadline_rounds = pu.deadline_slots and pu.deadline_slots // pu.count
    room = min((limit for limit in (pu.buffer_packets, deadline_rounds) if limit), default=None)
    if room is None:
        return None
    return 0 if pu.mac != "arq" or has_unannounced_fades(scenario) or batch_key(scenario) else room - 1


class _Both:
    def __init__(self, first: Protector, second: Protector) -> None:
        self._first, self._second = first, second

    def allows(self, seen: Observation) -> bool:
        return self._first.allows(seen) and self._second.allows(seen)

    def learn(self, outcome: Outcome) -> None:
        self._first.learn(outcome)
        self._second.learn(outcome)
