"""When a key has no effect, on every back end: one table of rules. A key that no rule names always has one.

What a particular bench cannot realise depends on its file, and is found by `bench.realism`.
"""

from collections.abc import Callable
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from overheard.inputs.names import is_plugin, label
from overheard.resolving import conditions as when
from overheard.scenario.keys import shown
from overheard.scenario.model import Scenario
from overheard.scenario.requests import Request, requests
from overheard.wiring.network import nodes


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
    loads: bool = False  # it asks the class of the key's agent or engine

    def covers(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.keys.split())


class Unused(NamedTuple):
    refusal: str
    displaced: Displaced


def unused_keys(scenario: Scenario, may_load: Callable[..., bool] = lambda *_: True) -> dict[str, Unused]:
    """`may_load(key, name_key)` says whether a user's class may be loaded to be asked about a key."""
    unused = {}
    for request in requests(scenario):
        name, views = ".".join(request.parts), [(scenario, "engine.name")]
        if request.parts[0] in ("agent", "agents"):
            name, views = f"agent.{request.parts[-1]}", when.meant_by(scenario, request)
        if not views and request.parts[0] == "agent":
            reason = "[agents] gives each SU its own; change or remove those"
            unused[request.key] = Unused(_refusal(request, reason), Displaced.DROPPED)
        for rule in (rule for rule in RULES if views and rule.covers(name)):
            if not any(_has_effect(rule, view, request, may_load(request.key, key)) for view, key in views):
                reason = rule.reason.format(s=views[0][0], **_labels(views[0][0]))
                unused[request.key] = Unused(_refusal(request, reason), rule.displaced)
                break
    return unused


def _has_effect(rule: Rule, scenario: Scenario, request: Request, may_load: bool) -> object:
    owner = scenario.engine if request.parts[0] == "engine" else scenario.agent
    return (rule.loads and not may_load and is_plugin(owner.name)) or rule.has_effect(scenario, request)


def _labels(scenario: Scenario) -> dict[str, str]:
    return {"agent": label(scenario.agent.name), "engine": label(scenario.engine.name)}


def _refusal(request: Request, reason: str) -> str:
    value = "" if isinstance(request.value, tuple) else f" = {shown(request.value)}"
    return f"{request.key}{value} has no effect, as {reason}"


_LEVELS = "link.* links.* nodes.* interferers* channel.preset pu.path_loss_db *power_dbm"
_REFUSED = Displaced.REFUSED

RULES = (
    # Back ends
    Rule(
        "flowgraphs",
        lambda s, _: s.backend.has_broker,
        "flowgraphs need back end zmq, and not {s.run.backend}",
        _REFUSED,
    ),
    Rule(
        "record.iq",
        lambda s, _: s.backend.has_samples,
        "back end slot has no samples; use back end zmq",
        _REFUSED,
    ),
    Rule(
        "hardware.*",
        lambda s, _: s.backend.has_radios,
        "a bench is for back end hardware, not {s.run.backend}; give --bench and no other --backend",
    ),
    Rule(
        "emulator.join_s",
        lambda s, _: s.backend.has_samples,
        "back end slot has no processes to wait for; use back end zmq or hardware",
    ),
    Rule(
        "nodes.*.block_samples",
        lambda s, _: s.backend.has_broker,
        "only back end zmq moves samples in messages; use it",
    ),
    Rule(
        "channel.model",
        lambda s, _: not s.backend.has_samples,
        "on back end {s.run.backend} the modem decides what is lost; use back end slot",
    ),
    Rule(
        _LEVELS,
        lambda s, r: (
            s.backend.has_samples or s.channel.model == "physical" or when.reaches_the_detector(s, r)
        ),
        "under channel.model = collision no level or flaw decides a loss; set channel.model = physical",
        _REFUSED,
    ),
    Rule(
        "links.*",
        lambda s, r: s.backend.has_samples or when.is_heard_on_slot(s, r),
        "on back end slot nothing is received over that link in this scenario; use back end zmq",
        _REFUSED,
    ),
    # The kind of PU
    Rule(
        "pu.traffic pu.period_s pu.trace* pu.retry_limit pu.buffer_packets pu.deadline_slots",
        lambda s, _: s.pu.has_traffic,
        "pu.mac = {s.pu.mac} has no queue; use arq or aloha",
    ),
    Rule(
        "pu.arrival_rate",
        lambda s, _: s.pu.has_traffic or s.pu.mac == "markov",
        "pu.mac = {s.pu.mac} has no load to set; use arq, aloha or markov",
    ),
    Rule("pu.access", lambda s, _: s.pu.mac == "aloha", "pu.mac = {s.pu.mac}; set pu.mac = aloha"),
    Rule("pu.schedule", lambda s, _: s.pu.mac == "schedule", "pu.mac = {s.pu.mac}; set pu.mac = schedule"),
    Rule("pu.jam_slots", lambda s, _: s.pu.mac == "jammer", "pu.mac = {s.pu.mac}; set pu.mac = jammer"),
    Rule(
        "guard.max_pu_loss",
        lambda s, _: s.pu.may_drop,
        "this PU never drops a packet; set pu.retry_limit, or use another pu.mac",
    ),
    # Traffic
    Rule(
        "pu.arrival_rate",
        when.is_the_load,
        "pu.trace or pu.period_s gives the arrivals; leave that key out",
    ),
    Rule(
        "pu.burst_slots",
        lambda s, _: s.pu.traffic == "bursty" or s.pu.mac == "markov",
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
        lambda s, _: when.agent_takes(s.agent.name, "access"),
        "agent {agent} does not take it; use agent fixed",
        loads=True,
    ),
    Rule(
        "agent.preset agent.reward_weight",
        lambda s, r: when.agent_takes(s.agent.name, r.parts[-1]),
        "agent {agent} does not take it; use agent q-learning, dqn or ddpg",
        loads=True,
    ),
    Rule(
        "agent.target_rate",
        when.deep_agent_uses,
        "with no discount the target networks are never read; raise agent.discount",
    ),
    Rule(
        "agent.min_cqi_access",
        when.deep_agent_uses,
        "the SU hears ARQ; set mac.feedback = cqi",
    ),
    Rule(
        "engine.max_power_dbm",
        lambda s, r: when.has_engine(s) or when.has_own_agent(s) or s.su.power_dbm <= r.value,
        "engine fixed sends at su.power_dbm = {s.su.power_dbm:g}; lower that, or use another engine",
        _REFUSED,
    ),
    Rule(
        "engine.weights engine.max_* engine.budget",
        lambda s, r: when.has_engine(s) or (r.key == "engine.max_power_dbm" and when.has_own_agent(s)),
        "engine fixed sends as the keys of [su] say; use another engine, such as model",
    ),
    Rule(
        "engine.budget",
        when.engine_searches,
        "engine {engine} follows the link and makes no searches; use one that does, such as gps",
        loads=True,
    ),
    Rule(
        "su.power_dbm su.modulation_order su.frame_bytes",
        lambda s, r: not when.has_engine(s) or when.caps_the_engine(s, r),
        "engine {engine} chooses the SU's setting; use engine fixed, or set engine.max_power_dbm",
    ),
    # Links, nodes and interferers
    Rule(
        "link*.doppler_hz",
        lambda s, r: any(fading != "none" for fading in when.fadings(s, r)),
        "that link does not fade; set its fading to rayleigh or rician",
    ),
    Rule(
        "link*.k_factor_db",
        lambda s, r: "rician" in when.fadings(s, r),
        "that link is not Rician; set its fading to rician",
    ),
    Rule(
        "link.* pu.path_loss_db sensing.p_detect",
        when.sets_some_link,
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
        when.outlasts_slot_0,
        "a change at slot 0 replaces it; set it there, or move that change",
    ),
    Rule(
        "slot",
        lambda s, r: r.value < s.run.slots,
        "the run ends after {s.run.slots} slots; raise run.slots",
        Displaced.KEPT,
    ),
)
