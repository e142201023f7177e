"""Refuses keys that are each valid and together impossible."""

from collections.abc import Iterator

from mac.logs import node_name
from mac.slot_plan import MIN_DATA_SAMPLES, longest_frame_bytes
from overheard.errors import InputError
from overheard.scenario.keys import nearest
from overheard.scenario.model import Scenario
from overheard.wiring.engines import refuse_unknown_options
from overheard.wiring.primaries import pu_faults
from overheard.wiring.traffic import batch_key, has_unannounced_fades, slotted_trace
from radio.modem.layout import burst_samples
from radio.units import SAMPLE_RATE_HZ, samples_in

MAX_ARRIVALS_PER_SLOT = 65_535


def check_consistency(scenario: Scenario) -> None:
    for check in (pu_faults, _run_faults, _traffic_faults, _timing_faults, _model_faults, _name_faults):
        for fault in check(scenario):
            raise InputError(fault)
    refuse_unknown_options(scenario)


def _run_faults(scenario: Scenario) -> Iterator[str]:
    run = scenario.run
    if run.warmup_slots >= run.slots:
        yield f"run.warmup_slots = {run.warmup_slots} leaves none of the {run.slots} slots to count"


def _traffic_faults(scenario: Scenario) -> Iterator[str]:
    pu, guard = scenario.pu, scenario.guard
    if pu.traffic == "trace":
        slotted = slotted_trace(scenario)
        if slotted.slots < scenario.run.slots and not pu.trace_loop:
            yield (
                f"run.slots = {scenario.run.slots}, but pu.trace has arrivals for only {slotted.slots} "
                "slots; set pu.trace_loop = true to play it again"
            )
        if (most := slotted.most_in_a_slot()) > MAX_ARRIVALS_PER_SLOT:
            yield f"pu.trace brings {most:,} packets in one slot, and the limit is {MAX_ARRIVALS_PER_SLOT:,}"
    if not guard.enabled or guard.max_pu_delay_slots is None:
        return
    if batches := batch_key(scenario):
        yield (
            f"guard.max_pu_delay_slots cannot be held, as {batches} can bring several packets in one "
            "slot, and ARQ does not show how long those have waited; leave the cap out"
        )
    if not pu.is_bernoulli and has_unannounced_fades(scenario):
        yield (
            f"guard.max_pu_delay_slots cannot be held for pu.traffic = {pu.traffic} on a fading channel, as "
            "to ARQ alone a fade sounds like an empty queue; use mac.feedback = hybrid, or leave the cap out"
        )


def _timing_faults(scenario: Scenario) -> Iterator[str]:
    data_s, su = scenario.mac.data_s, scenario.su
    data_samples = samples_in(data_s)
    if data_samples < MIN_DATA_SAMPLES:
        least_s = MIN_DATA_SAMPLES / SAMPLE_RATE_HZ
        yield f"mac.data_s = {data_s} cannot hold a PU frame; the least is {least_s}"
    needed = burst_samples(su.modulation_order, su.frame_bytes)
    if needed > data_samples:
        longest = longest_frame_bytes(su.modulation_order, data_samples)
        yield (
            f"su.frame_bytes = {su.frame_bytes} at su.modulation_order = {su.modulation_order} does not "
            f"fit in mac.data_s = {data_s}; "
            + (f"lower it to {longest} or " if longest else "")
            + f"raise mac.data_s to {needed / SAMPLE_RATE_HZ}"
        )


def _model_faults(scenario: Scenario) -> Iterator[str]:
    sensing, channel, guard = scenario.sensing, scenario.channel, scenario.guard
    if sensing.p_detect < sensing.p_false_alarm:
        yield (
            f"sensing.p_detect = {sensing.p_detect} is below sensing.p_false_alarm = "
            f"{sensing.p_false_alarm}, which no energy detector can give"
        )
    if channel.p_stay_good == channel.p_stay_bad == 1:
        yield "channel.p_stay_good and channel.p_stay_bad are both 1, so the channel has no steady state"
    if guard.enabled and guard.max_pu_delay_slots is not None and scenario.mac.feedback == "cqi":
        yield (
            "guard.max_pu_delay_slots cannot be verified with mac.feedback = cqi, as the SU hears no ARQ; "
            "use hybrid, or leave the cap out"
        )


def _name_faults(scenario: Scenario) -> Iterator[str]:
    names = scenario.node_names()
    for flowgraph in scenario.flowgraphs:
        if names.count(flowgraph.name) > 1:
            yield f"flowgraphs.name = {flowgraph.name} is already the name of a node"
    sus = [node_name("su-tx", su) for su in range(scenario.su.count)]
    for name in scenario.agents.keys() - sus:
        yield f"agents.{name} names no SU's transmitter; with su.count = {len(sus)} they are {', '.join(sus)}"
    used = [("nodes", name) for name in scenario.nodes] + [("record.iq", name) for name in scenario.record.iq]
    for part in scenario.timeline():
        for source, sinks in part.links.items():
            used += [("links", name) for name in (source, *sinks)]
            if source in sinks:
                yield f"links.{source}.{source} is not valid: a node does not hear itself"
        used += [("interferers.at", name) for interferer in part.interferers or () for name in interferer.at]
    for key, name in used:
        if name not in names:
            yield f"{key} names the unknown node {name}; the nearest is {nearest(name, names)}"
