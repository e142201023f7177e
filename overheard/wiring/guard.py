"""The guards of one SU."""

from mac.protection.delay import DelayGuard
from mac.protection.guard import Guard
from mac.secondary import Protector
from overheard.scenario.model import Scenario


def guards(scenario: Scenario) -> list[Protector]:
    """One for each PU, or none."""
    if not scenario.guard.enabled:
        return []
    system, pus, cap_slots = scenario.mac.feedback, scenario.pu.count, scenario.guard.max_pu_delay_slots
    if cap_slots is None:
        return [Guard(system) for _ in range(pus)]
    # A guard counts only its own PU's slots.
    return [DelayGuard(system, cap_slots / pus, scenario.pu.is_bernoulli) for _ in range(pus)]
