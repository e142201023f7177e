"""When a key has no effect, on every back end: one table of rules. A key that no rule names always has one.

What a particular bench cannot realise depends on its file, and is found by `bench.realism`.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from overheard.errors import InputError
from overheard.scenario.keys import shown
from overheard.scenario.model import Scenario
from overheard.wiring.network import nodes
from overheard.wiring.traffic import load
from sim_backend.network import Link, Settings


class Request(NamedTuple):
    """A key that is away from its default."""

    key: str  # as in changes.2.links.su-tx.su-rx.fading
    parts: tuple[str, ...]  # without the change or a place in a list: links, su-tx, su-rx, fading
    value: Any
    table: Any  # the one that holds it
    slot: int | None  # from which it holds, if it is in a change


class Displaced(Enum):
    """What becomes of a file's or a record's key when an override takes its effect away."""

    DROPPED = auto()  # it belongs to the choice that was overridden
    KEPT = auto()
    REFUSED = auto()  # the run would pass for one in a world that it leaves out


class Rule(NamedTuple):
    keys: str  # patterns, parted by spaces
    has_effect: Callable[[Scenario, Request], object]
    reason: str  # why it has none, and what would give it one; `s` is the scenario
    displaced: Displaced = Displaced.DROPPED

    def covers(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.keys.split())


class Unused(NamedTuple):
    refusal: str
    displaced: Displaced


def unused_keys(scenario: Scenario) -> dict[str, Unused]:
    unused = {}
    for request in requests(scenario):
        for rule in RULES:
            if rule.covers(".".join(request.parts)) and not rule.has_effect(scenario, request):
                named = (
                    request.key
                    if isinstance(request.value, tuple)
                    else f"{request.key} = {shown(request.value)}"
                )
                refusal = f"{named} has no effect, as {rule.reason.format(s=scenario)}"
                unused[request.key] = Unused(refusal, rule.displaced)
                break
    return unused


def requests(table: Any, path: tuple[str | int, ...] = (), slot: int | None = None) -> Iterator[Request]:
    """Records store every default, so a default is no request. A link's own path loss has no default."""
    fields = {} if isinstance(table, Mapping) else type(table).model_fields
    for name, value in table.items() if isinstance(table, Mapping) else table:
        here = (*path, name)
        if fields and name not in fields:  # an agent's own option, which its class checks
            continue
        if isinstance(value, Settings | Mapping):
            yield from requests(value, here, slot)
        elif name in ("changes", "interferers") and value:
            for place, item in enumerate(value):
                yield from requests(item, (*here, place), getattr(item, "slot", slot))
        elif value != fields[name].default or (
            name == "path_loss_db" and path[0] in ("links", "changes") and name in table.model_fields_set
        ):
            parts = tuple(part for part in here[slot is not None :] if isinstance(part, str))
            yield Request(".".join(map(str, here)), parts, value, table, slot)


def agent_takes(name: str, option: str) -> bool:
    """An agent that cannot be loaded here may be on another host, or is refused when the run starts."""
    from overheard.wiring.agents import agent_class

    with suppress(InputError):
        return option in agent_class(name).Options.model_fields
    return True


def _engine_searches(scenario: Scenario, _request: Request) -> bool:
    from overheard.wiring.engines import engine_class

    with suppress(InputError):
        return scenario.engine.name.startswith("exec:") or not engine_class(scenario.engine.name).follows_link
    return True


def _has_engine(scenario: Scenario) -> bool:
    return scenario.engine.name.lower() != "fixed"


def _is_the_load(scenario: Scenario, request: Request) -> bool:
    """A record gives the mean of a trace or a period as its rate."""
    with suppress(InputError):
        return scenario.pu.follows_arrival_rate or (
            request.slot is None and request.value == min(load(scenario), 1)
        )
    return False


def _outlasts_slot_0(scenario: Scenario, request: Request) -> bool:
    at_once = (
        each for change in scenario.changes if change.slot == 0 for each in requests(change, ("changes",))
    )
    return request.slot is not None or all(each.parts[1:] != request.parts for each in at_once)


def _caps_the_engine(scenario: Scenario, request: Request) -> bool:
    on_radios = scenario.run.backend == "hardware"
    return request.key == "su.power_dbm" and on_radios and scenario.engine.max_power_dbm is None


def _role(scenario: Scenario, node: str) -> tuple[str, int]:
    return scenario.role_nodes().get(node, ("", 0))


def _reaches_the_detector(scenario: Scenario, request: Request) -> bool:
    """Energy sensing follows the levels under either channel model."""
    if request.parts[0] == "interferers" and request.value != ():
        reaches = any(_role(scenario, node)[0] == "su-tx" for node in request.table.at or ["su-tx"])
    else:
        roles = [_role(scenario, node)[0] for node in request.parts[1:-1]]
        reaches = roles in (["pu-tx", "su-tx"], ["su-tx"])
    return reaches and scenario.sensing.enabled


def _is_heard_on_slot(scenario: Scenario, request: Request) -> bool:
    """A survey of all the links, as `calibrate` writes, is taken whole."""
    (source, source_index), (sink, sink_index) = (_role(scenario, node) for node in request.parts[1:3])
    is_own = source[:2] == sink[:2] and source_index == sink_index
    heard = {("pu-tx", "su-rx"), ("su-tx", "pu-rx"), ("pu-rx", "su-tx")}
    heard |= {("pu-tx", "su-tx")} if scenario.sensing.enabled else set()
    heard |= {("su-tx", "su-rx")} if scenario.su.sharing == "contend" else set()
    names = scenario.role_nodes()
    is_survey = sum(map(len, scenario.links.values())) >= len(names) * (len(names) - 1) - 1
    return is_own or (source, sink) in heard or is_survey


def _sets_some_link(scenario: Scenario, request: Request) -> bool:
    """Whether `links` leaves any of those that the key stands for."""
    user, field = ("su" if request.parts[0] == "link" else "pu"), request.parts[-1]
    pairs = {(f"{user}-tx", f"{user}-rx"), (f"{user}-rx", f"{user}-tx")}
    if field == "p_detect":
        pairs, field = {("pu-tx", "su-tx")}, "path_loss_db"
    elif field == "path_loss_db":
        pairs.add(("pu-tx", "su-rx") if user == "su" else ("su-tx", "pu-rx"))
    return any(
        field not in scenario.links.get(source, {}).get(sink, Link()).model_fields_set
        for (source, (source_role, _)), (sink, (sink_role, _)) in itertools.permutations(
            scenario.role_nodes().items(), 2
        )
        if (source_role, sink_role) in pairs
    )


def _fadings(scenario: Scenario, request: Request) -> Iterator[str]:
    """Those that the key's link has at any time. `link` lies under the links within each SU pair."""

    def is_sus(pair: tuple[str, ...]) -> bool:
        roles = [_role(scenario, node) for node in pair]
        return all(role.startswith("su") and index == roles[0][1] for role, index in roles)

    own = request.parts[1:-1]
    for part in scenario.timeline():
        if is_sus(own):
            yield part.link.fading
        for source, sinks in part.links.items():
            for sink, link in sinks.items():
                if (source, sink) == own or (not own and is_sus((source, sink))):
                    yield link.fading


_LEVELS = "link.* links.* nodes.* interferers* channel.preset pu.path_loss_db *power_dbm"
_REFUSED = Displaced.REFUSED

RULES = (
    # Back ends
    Rule(
        "flowgraphs",
        lambda s, _: s.run.backend == "zmq",
        "flowgraphs need back end zmq, and not {s.run.backend}",
        _REFUSED,
    ),
    Rule(
        "record.iq",
        lambda s, _: s.run.backend != "slot",
        "back end slot has no samples; use back end zmq",
        _REFUSED,
    ),
    Rule(
        "hardware.*",
        lambda s, _: s.run.backend == "hardware",
        "a bench is for back end hardware, not {s.run.backend}; give --bench and no other --backend",
    ),
    Rule(
        "emulator.join_s",
        lambda s, _: s.run.backend != "slot",
        "back end slot has no processes to wait for; use back end zmq or hardware",
    ),
    Rule(
        "nodes.*.block_samples",
        lambda s, _: s.run.backend == "zmq",
        "only back end zmq moves samples in messages; use it",
    ),
    Rule(
        "channel.model",
        lambda s, _: s.run.backend == "slot",
        "on back end {s.run.backend} the modem decides what is lost; use back end slot",
    ),
    Rule(
        _LEVELS,
        lambda s, r: s.run.backend != "slot" or s.channel.model == "physical" or _reaches_the_detector(s, r),
        "under channel.model = collision no level or flaw decides a loss; set channel.model = physical",
        _REFUSED,
    ),
    Rule(
        "links.*",
        lambda s, r: s.run.backend != "slot" or _is_heard_on_slot(s, r),
        "on back end slot nothing is received over that link in this scenario; use back end zmq",
        _REFUSED,
    ),
    # Traffic
    Rule(
        "pu.arrival_rate",
        _is_the_load,
        "pu.trace or pu.period_s gives the arrivals; leave that key out",
    ),
    Rule(
        "pu.burst_slots",
        lambda s, _: s.pu.traffic == "bursty",
        "pu.traffic = {s.pu.traffic}; set pu.traffic = bursty",
    ),
    Rule(
        "pu.period_s",
        lambda s, _: s.pu.traffic == "periodic",
        "pu.traffic = {s.pu.traffic}; set pu.traffic = periodic",
    ),
    Rule(
        "pu.trace*",
        lambda s, _: s.pu.traffic == "trace",
        "pu.traffic = {s.pu.traffic}; set pu.traffic = trace, with a file as pu.trace",
    ),
    # Features that are off
    Rule(
        "sensing.p_*",
        lambda s, _: s.sensing.enabled,
        "the SU does not sense; set sensing.enabled = true",
    ),
    Rule(
        "channel.p_stay_bad",
        lambda s, _: s.channel.p_stay_good < 1,
        "the channel never turns bad; set channel.p_stay_good below 1",
    ),
    Rule("su.sharing", lambda s, _: s.su.count > 1, "there is one SU; raise su.count"),
    # Agents and engines
    Rule(
        "agent.access",
        lambda s, _: agent_takes(s.agent.name, "access"),
        "agent {s.agent.name} does not take it; use agent fixed",
    ),
    Rule(
        "agent.preset agent.reward_weight",
        lambda s, r: agent_takes(s.agent.name, r.parts[-1]),
        "agent {s.agent.name} does not take it; use agent q-learning, dqn or ddpg",
    ),
    Rule(
        "engine.max_power_dbm",
        lambda s, r: _has_engine(s) or s.su.power_dbm <= r.value,
        "engine fixed sends at su.power_dbm = {s.su.power_dbm:g}; lower that, or use another engine",
        _REFUSED,
    ),
    Rule(
        "engine.weights engine.max_* engine.budget",
        lambda s, _: _has_engine(s),
        "engine fixed sends as the keys of [su] say; use another engine, such as model",
    ),
    Rule(
        "engine.budget",
        _engine_searches,
        "engine {s.engine.name} follows the link and makes no searches; use one that does, such as gps",
    ),
    Rule(
        "su.power_dbm su.modulation_order su.frame_bytes",
        lambda s, r: not _has_engine(s) or _caps_the_engine(s, r),
        "engine {s.engine.name} chooses the SU's setting; use engine fixed, or set engine.max_power_dbm",
    ),
    # Links, nodes and interferers
    Rule(
        "link*.doppler_hz",
        lambda s, r: any(fading != "none" for fading in _fadings(s, r)),
        "that link does not fade; set its fading to rayleigh or rician",
    ),
    Rule(
        "link*.k_factor_db",
        lambda s, r: "rician" in _fadings(s, r),
        "that link is not Rician; set its fading to rician",
    ),
    Rule(
        "link.* pu.path_loss_db sensing.p_detect",
        _sets_some_link,
        "[links] sets each link that would follow it; change or remove those",
    ),
    Rule(
        "nodes.*.phase_noise_bandwidth_hz",
        lambda s, r: nodes(s).get(r.parts[1], r.table).phase_noise_deg,
        "that node has no phase noise; set its phase_noise_deg",
    ),
    Rule(
        "interferers.offset_hz",
        lambda _, r: r.table.kind == "tone",
        "a bursty interferer is white noise; set its kind to tone",
    ),
    Rule(
        "interferers.duty interferers.mean_burst_s",
        lambda _, r: r.table.kind == "bursty",
        "a tone is always on; set its kind to bursty",
    ),
    Rule(
        "interferers.mean_burst_s",
        lambda _, r: r.table.duty < 1,
        "at a duty of 1 the interferer never pauses; lower its duty",
    ),
    # Changes
    Rule(
        "pu.arrival_rate link.* links.*",
        _outlasts_slot_0,
        "a change at slot 0 replaces it; set it there, or move that change",
    ),
    Rule(
        "slot",
        lambda s, r: r.value < s.run.slots,
        "the run ends after {s.run.slots} slots; raise run.slots",
        Displaced.KEPT,
    ),
)
