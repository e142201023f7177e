"""How much of a scenario's channel a bench gives, what the nodes make in baseband, and what neither can."""

import bisect
from collections.abc import Iterator
from typing import Any

from hw_configs.safety import duty_cycle_cap
from mac.radio_port import Baseband
from mac.slot_plan import SlotPlan
from overheard.scenario.model import Scenario, SensingSettings
from overheard.wiring import network
from overheard.wiring.radios.rig import Rig
from radio.streaming.limits import DUTY_WINDOW_SAMPLES
from radio.units import TX_FULL_SCALE_DBM, samples_in
from sim_backend.iq.dropouts import DropoutStates
from sim_backend.network import Link

_DEFAULT_LOSS_DB = Link().path_loss_db
_LOSS_TOLERANCE_DB = 0.5
_VIRTUAL_ONLY = "only virtual radios, one for each role, can give"


def impossibilities(scenario: Scenario, rig: Rig, plan: SlotPlan) -> Iterator[str]:
    """What the scenario asks for outright and the bench cannot do."""
    if scenario.flowgraphs:
        yield "flowgraphs need back end zmq"
    if not rig.has_scenario_links:
        for part in scenario.timeline():
            if part.link.delay_samples or part.link.echoes or part.link.fading != "none":
                yield f"the SU's link has fading, echoes or a delay, which {_VIRTUAL_ONLY}"
            if part.interferers:
                yield f"the scenario has interferers, which {_VIRTUAL_ONLY}"
            if part.links:
                yield f"the scenario sets links between nodes, which {_VIRTUAL_ONLY}"
        if scenario.nodes or scenario.pu.path_loss_db != _DEFAULT_LOSS_DB:
            yield f"the scenario sets nodes or pu.path_loss_db, which {_VIRTUAL_ONLY}"
        if scenario.channel.preset != "ideal":
            yield f"the scenario sets channel.preset, which {_VIRTUAL_ONLY}"
        if scenario.sensing.p_detect != SensingSettings().p_detect:
            yield f"the scenario sets sensing.p_detect, which {_VIRTUAL_ONLY}"
        if set(_path_losses_db(scenario).values()) != {_DEFAULT_LOSS_DB} and (
            shortfall := path_loss_shortfall(scenario, rig)
        ):
            yield shortfall
    if 0 < samples_in(scenario.mac.turnaround_s) < samples_in(rig.turnaround_s):
        yield (
            f"mac.turnaround_s = {scenario.mac.turnaround_s:g} is less than the bench's own "
            f"{rig.turnaround_s:g}; leave it out"
        )
    cap = duty_cycle_cap(rig.bench)
    for radio, nodes in rig.roles.items():
        slots = DUTY_WINDOW_SAMPLES // plan.slot_samples + 2
        duty = slots * sum(_most_airtime(scenario, plan, node) for node in nodes) / DUTY_WINDOW_SAMPLES
        if cap < min(duty, 1):
            yield (
                f"radio {radio} could send for {duty:.1%} of the time, and the bench's cap is {cap:.1%}; "
                "lower mac.data_s or raise mac.turnaround_s"
            )


def path_loss_shortfall(scenario: Scenario, rig: Rig) -> str | None:
    """Why the SU's link will not have the scenario's path loss."""
    if rig.has_scenario_links:
        return None
    if rig.virtual is None and rig.bench.su_link_loss_db is None:
        return "the loss of the SU's link on this bench is unknown; overheard calibrate measures it"
    least_db = min(_path_losses_db(scenario).values())
    if least_db < _own_loss_db(rig) - _LOSS_TOLERANCE_DB:
        return (
            f"link.path_loss_db = {least_db:g} is less than the bench's own {_own_loss_db(rig):g}; "
            "raise max_power_db or fit less attenuation, and calibrate again"
        )
    return None


def caveats(scenario: Scenario, rig: Rig) -> list[str]:
    """What a reader of the record must know about how the channel was made."""
    said = []
    if forms_collisions_in_baseband(scenario, rig):
        said.append("collisions were formed in baseband, as a PU and an SU share a transmitter")
    if any(network.dropouts(scenario, network.slot_plan(scenario))):
        said.append("the two-state channel and lost frames were made in baseband, at the receiving node")
    if not rig.has_scenario_links:
        if max(_path_losses_db(scenario).values()) > _own_loss_db(rig):
            said.append(
                f"path loss beyond {_own_loss_db(rig):g} dB was made by attenuating the SU's data in baseband"
            )
        if scenario.sensing.enabled:
            said.append("sensing.p_detect is whatever the bench gives; only the false-alarm rate is set")
    if rig.virtual is None and rig.bench.turnaround_s is None:
        said.append(f"the turnaround of {rig.turnaround_s:g} s is a guess; overheard calibrate measures it")
    if shortfall := path_loss_shortfall(scenario, rig):
        said.append(shortfall)
    return said


def forms_collisions_in_baseband(scenario: Scenario, rig: Rig) -> bool:
    roles = scenario.role_nodes()
    return any({"pu-tx", "su-tx"} <= {roles[node][0] for node in nodes} for nodes in rig.roles.values())


def power_scale(rig: Rig, node: str) -> dict[str, Any]:
    """What to add to a scenario's dBm to get what leaves a node's radio, and the unit of the sum.

    Without a calibration that is dB relative to the device's full output.
    """
    radio = rig.bench.radios[rig.radio_of(node)]
    if rig.virtual is not None:
        return {"unit": "dbm", "offset_db": 0.0}
    offset_db = rig.bench.max_power_of(radio) - TX_FULL_SCALE_DBM + (radio.full_scale_dbm or 0.0)
    return {"unit": "db" if radio.full_scale_dbm is None else "dbm", "offset_db": offset_db}


def baseband(scenario: Scenario, rig: Rig, plan: SlotPlan, node: str) -> Baseband:
    """The chains are those of the other back ends, so a seed cuts the same slots on all three."""
    chains = [
        (dropout.source, DropoutStates(dropout, scenario.run.seed))
        for dropout in network.dropouts(scenario, plan)
        if dropout.sink == node
    ]

    def is_cut(source: str, index: int) -> bool:
        cut = False
        for chain_source, chain in chains:
            chain.forget_before(index - plan.slot_samples)
            cut |= chain_source == source and bool(chain.cuts(index, index + 1))
        return cut

    losses_db = _path_losses_db(scenario)
    slots, attenuates = list(losses_db), node.startswith("su-tx") and not rig.has_scenario_links

    def data_loss_db(slot: int) -> float:
        wanted_db = losses_db[slots[bisect.bisect_right(slots, slot) - 1]]
        return max(wanted_db - _own_loss_db(rig), 0.0) if attenuates else 0.0

    return Baseband(is_cut, data_loss_db)


def _own_loss_db(rig: Rig) -> float:
    return _DEFAULT_LOSS_DB if rig.bench.su_link_loss_db is None else rig.bench.su_link_loss_db


def _path_losses_db(scenario: Scenario) -> dict[int, float]:
    """That of the SU's link, from each slot at which it changes."""
    return {0: _DEFAULT_LOSS_DB} | {
        part.slot: part.link.path_loss_db
        for part in scenario.timeline()
        if "path_loss_db" in part.link.model_fields_set
    }


def _most_airtime(scenario: Scenario, plan: SlotPlan, node: str) -> int:
    role, index = scenario.role_nodes()[node]
    bursts = {
        "pu-tx": (plan.lead_in, plan.data, plan.pilot),
        "su-tx": (plan.data,),
        "pu-rx": plan.feedback[:1],
        "su-rx": plan.report[:1],
    }
    return sum(span.samples for span in (*bursts[role], plan.markers[role, index]))
