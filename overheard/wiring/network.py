"""The slot plan and the links that a scenario implies."""

import functools
import itertools
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mac.logs import node_name
from mac.sensing import LeadInSensor
from mac.slot_plan import SlotPlan
from overheard.scenario.model import Scenario
from radio.units import NOISE_DBM, power_to_db, samples_in
from sim_backend.network import MAX_PATH_LOSS_DB, Dropout, Epoch, Link, Network, Node, Settings
from sim_backend.presets import PLUTO_LINK, pluto_node

# Coded BPSK often survives an interferer of its own strength, so a sure collision needs a stronger one.
CROSS_LINK_ADVANTAGE_DB = 6.0
_RADIO_CRYSTAL_PPM = 25.0

Fields = dict[str, Any]
Pair = tuple[str, str]


def slot_plan(scenario: Scenario) -> SlotPlan:
    given = [Link(**_preset_link(scenario))]
    for part in scenario.timeline():
        given += [part.link, *(link for sinks in part.links.values() for link in sinks.values())]
    clocks_ppm = [node.clock_offset_ppm for node in nodes(scenario).values()]
    turnaround_s, on_radios = scenario.mac.turnaround_s, scenario.backend.has_radios
    if on_radios:
        from overheard.wiring.radios.rig import rig_of

        turnaround_s = max(turnaround_s, rig_of(scenario).turnaround_s)
        clocks_ppm += [-_RADIO_CRYSTAL_PPM, _RADIO_CRYSTAL_PPM]
    return SlotPlan(
        samples_in(scenario.mac.data_s),
        turnaround_samples=samples_in(turnaround_s),
        sensing=scenario.sensing.enabled,
        pu_count=scenario.pu.count,
        su_count=scenario.su.count,
        sus_take_turns=scenario.su.sharing == "turns",
        max_delay_samples=max(link.delay_samples for link in given),
        clock_spread_ppm=max(clocks_ppm) - min(clocks_ppm),
        markers=on_radios,
    )


def sensor(scenario: Scenario, plan: SlotPlan) -> LeadInSensor | None:
    return LeadInSensor(plan, scenario.sensing.p_false_alarm) if scenario.sensing.enabled else None


def nodes(scenario: Scenario) -> dict[str, Node]:
    built = {}
    for name in scenario.node_names():
        is_pluto = scenario.channel.preset == "pluto"
        base = pluto_node(scenario.run.seed, name) if is_pluto else Node()
        built[name] = base.model_copy(update=_set_fields(scenario.nodes.get(name, Node())))
    return built


def network(scenario: Scenario, plan: SlotPlan) -> Network:
    return Network(
        scenario.run.seed, nodes(scenario), tuple(_epochs(scenario, plan)), tuple(dropouts(scenario, plan))
    )


@dataclass(frozen=True, slots=True, eq=False)
class _Links(Mapping[Pair, Link]):
    """The links in one slot. Each is made when it is asked for, so an epoch holds none of its own."""

    slot: int
    defaults: dict[str, Fields]  # by kind of link
    kinds: dict[Pair, str]
    overrides: dict[Pair, list[tuple[int, Fields]]]  # each with its first slot

    def __getitem__(self, pair: Pair) -> Link:
        history = self.overrides.get(pair, [])
        count = bisect_right(history, self.slot, key=lambda entry: entry[0])
        return _link(**(self.defaults[self.kinds[pair]] | (history[count - 1][1] if count else {})))

    def __iter__(self) -> Iterator[Pair]:
        return iter(self.kinds)

    def __len__(self) -> int:
        return len(self.kinds)


_link = functools.lru_cache(256)(Link)


def _epochs(scenario: Scenario, plan: SlotPlan) -> Iterator[Epoch]:
    """Each change lies over all before it."""
    preset, sensing_loss_db = _preset_link(scenario), _sensing_path_loss_db(scenario, plan)
    # No echo on the sensing link: it would move the detection probability.
    sensing = preset if sensing_loss_db is None else {"path_loss_db": sensing_loss_db}
    fixed = {"other": preset, "sensing": sensing}
    fixed |= _users_links("pu", preset, {"path_loss_db": scenario.pu.path_loss_db})
    kinds = _kinds_of_link(scenario)
    su_link: Fields = {}
    overrides: dict[Pair, list[tuple[int, Fields]]] = {}
    interferers = scenario.interferers
    for slot, changes in itertools.groupby(scenario.timeline(), key=lambda change: change.slot):
        for change in changes:
            su_link |= _set_fields(change.link)
            for source, sinks in change.links.items():
                for sink, link in sinks.items():
                    history = overrides.setdefault((source, sink), [(0, {})])
                    history.append((slot, history[-1][1] | _set_fields(link)))
            interferers = interferers if change.interferers is None else change.interferers
        links = _Links(slot, fixed | _users_links("su", preset, su_link), kinds, overrides)
        yield Epoch(slot * plan.slot_samples, links, interferers)


def _users_links(user: str, preset: Fields, own: Fields) -> dict[str, Fields]:
    """Within a pair of this user, and from any other transmitter to its receiver."""
    loss_db = _link(**own).path_loss_db
    return {
        user: preset | {"path_loss_db": loss_db} | own,
        f"into {user}": preset | {"path_loss_db": max(loss_db - CROSS_LINK_ADVANTAGE_DB, 0.0)},
    }


def _kinds_of_link(scenario: Scenario) -> dict[Pair, str]:
    roles = scenario.role_nodes()
    kinds = dict.fromkeys(itertools.permutations(scenario.node_names(), 2), "other")
    for source, sink in itertools.permutations(roles, 2):
        (source_role, source_index), (sink_role, sink_index) = roles[source], roles[sink]
        user = sink_role[:2]
        if source_role[:2] == user and source_index == sink_index:
            kinds[source, sink] = user
        elif source_role.endswith("tx") and sink_role.endswith("rx"):
            kinds[source, sink] = f"into {user}"
        elif (source_role, sink_role) == ("pu-tx", "su-tx"):
            kinds[source, sink] = "sensing"
    return kinds


def _sensing_path_loss_db(scenario: Scenario, plan: SlotPlan) -> float | None:
    lead_in_sensor = sensor(scenario, plan)
    if lead_in_sensor is None:
        return None
    received_dbm = NOISE_DBM + power_to_db(lead_in_sensor.esn0_for(scenario.sensing.p_detect))
    return min(scenario.pu.power_dbm - received_dbm, MAX_PATH_LOSS_DB)


def dropouts(scenario: Scenario, plan: SlotPlan) -> Iterator[Dropout]:
    channel, slot_samples = scenario.channel, plan.slot_samples
    round_samples = plan.pu_count * slot_samples
    for pu in range(plan.pu_count):
        tx, rx = node_name("pu-tx", pu), node_name("pu-rx", pu)
        if channel.p_stay_good < 1:
            # The state changes just before the pilot that ends the slot before this PU's.
            edge = (pu - 1) % plan.pu_count * slot_samples + plan.pilot.start - plan.margin
            stay = channel.p_stay_good, channel.p_stay_bad
            yield Dropout("channel", tx, rx, *stay, edge, round_samples, round_samples)
        losses = [
            ("errors", tx, rx, channel.pu_error_rate, plan.data),
            ("ack", rx, tx, channel.ack_loss, plan.feedback[pu]),
        ]
        for su in range(plan.su_count):
            losses.append(("feedback", rx, node_name("su-tx", su), channel.feedback_loss, plan.feedback[pu]))
        for name, source, sink, share, burst in losses:
            if share:
                cut = burst.widened(plan.margin)
                yield Dropout(name, source, sink, 1 - share, share, cut.start, slot_samples, cut.samples)


def _preset_link(scenario: Scenario) -> Fields:
    return dict(PLUTO_LINK) if scenario.channel.preset == "pluto" else {}


def _set_fields(settings: Settings) -> Fields:
    return {name: getattr(settings, name) for name in settings.model_fields_set}
