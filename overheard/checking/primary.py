"""The checks of a user's own PU."""

import numpy as np

from mac.protocols import PrimaryUser
from overheard.checking.findings import Finding, Report
from overheard.errors import InputError, RunError
from overheard.record.block import Block
from overheard.running.simulation import Simulation, all_agents
from overheard.scenario.model import Scenario
from overheard.wiring.primaries import own_class

SLOTS = 600

_RARE_SHARE = 0.1
_SEEN = "An observation has slot, queue, arq, cqi and heard_su; arq is MISSED before the first slot."
_INIT = "Start __init__(self, context) with `super().__init__(context)`; a context has rng and options."


def check_primary(scenario: Scenario) -> Report:
    """Tries the class that `pu.mac` names against an SU that often collides, with feedback that gets lost."""
    report, kind = Report(scenario.pu.mac), own_class(scenario)
    if kind.sends is PrimaryUser.sends:
        fix = "Write `def sends(self, seen)`, which returns True or False."
        report.findings.append(Finding(f"{kind.__name__} has no method sends.", fix))
        return report
    try:
        first, second = (_trial(scenario) for _ in range(2))
    except (InputError, RunError) as error:
        problem = str(error)
        is_of_init = isinstance(error, InputError) or "'context'" in problem
        report.findings.append(Finding(f"{problem[0].upper()}{problem[1:]}.", _INIT if is_of_init else _SEEN))
        return report
    if not np.array_equal(first.pu_sent, second.pu_sent):
        fix = "Draw from context.rng, and make lists and arrays in __init__, not in the class's body."
        report.findings.append(Finding("Two runs with the same seed differed.", fix))
    elif not first.pu_sent.any():
        report.notes.append(f"It sent nothing in {SLOTS} slots.")
    else:
        report.notes.append(f"It sent in {first.pu_sent.sum()} of {SLOTS} slots.")
    return report


def _trial(scenario: Scenario) -> Block:
    harsh = {"ack_loss": _RARE_SHARE, "p_stay_good": 1 - _RARE_SHARE}
    trial = Scenario.model_validate(
        {
            "run": {"backend": "slot", "slots": SLOTS},
            "pu": scenario.pu,
            "channel": harsh,
            "agent": {"name": "fixed", "access": [0.3] * 3},
            "guard": {"enabled": False},
            "emulator": scenario.emulator,
        }
    )
    simulation, agents = Simulation(trial), all_agents(trial)
    with simulation.watched():
        simulation.advance(agents, min(SLOTS, scenario.run.slots) if scenario.pu.trace else SLOTS)
    return simulation.take_block()
