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
    # A guard counts only its own PU's slots.
    return [Guard(system) if cap_slots is None else DelayGuard(system, cap_slots / pus) for _ in range(pus)]
