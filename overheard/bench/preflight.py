"""All that can be found wrong with a run on radios before anything transmits."""

from hw_configs.radios import radio_faults
from overheard.bench import realism
from overheard.bench.radios import require_arming, require_drivers
from overheard.bench.rig import Rig, rig_of
from overheard.errors import InputError
from overheard.scenario.model import Scenario
from overheard.wiring import network


def feasible_rig(scenario: Scenario) -> Rig:
    rig = rig_of(scenario)
    for reason in realism.impossibilities(scenario, rig, network.slot_plan(scenario)):
        raise InputError(f"the bench {rig.path} cannot run this scenario: {reason}")
    return rig


def ready_rig(scenario: Scenario) -> Rig:
    """For a run whose radios are all on this host."""
    rig = feasible_rig(scenario)
    require_arming(rig)
    require_drivers(rig, rig.roles)
    if rig.virtual is None:
        for name, fault in radio_faults(rig.bench, dict.fromkeys(rig.roles), rig.turnaround_s).items():
            raise InputError(f"{name}: {fault}")
    return rig
