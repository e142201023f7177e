"""All that can be found wrong with a run on radios before anything transmits."""

from hw_configs.radios import radio_faults
from overheard.errors import InputError
from overheard.scenario.model import Scenario
from overheard.wiring import network
from overheard.wiring.radios import realism
from overheard.wiring.radios.rig import Rig, rig_of
from overheard.wiring.radios.transmitting import require_arming, require_drivers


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
