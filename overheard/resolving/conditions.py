"""The conditions in `effects.RULES` that take more than a line."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from overheard.errors import InputError
from overheard.inputs.names import EXEC, is_plugin
from overheard.scenario.model import Scenario
from overheard.scenario.requests import Request, requests
from overheard.wiring.agents import agent_class, agent_options
from overheard.wiring.engines import engine_class
from overheard.wiring.traffic import load
from sim_backend.network import Link


def meant_by(scenario: Scenario, request: Request) -> list[tuple[Scenario, str]]:
    """For each agent that gets a key of `[agent]` or `[agents]`: its scenario, and the key of its name."""
    option = request.parts[-1]
    sus = [
        su
        for su in range(scenario.su.count)
        if scenario.agent_key(su, option) == request.key
        or (option == "checkpoint" and scenario.for_su(su).agent.checkpoint == request.value)
    ]
    return [
        (scenario.for_su(su), scenario.agent_key(su, "name")) for su in sus[: None if scenario.agents else 1]
    ]


def has_own_agent(scenario: Scenario) -> bool:
    return any(is_plugin(scenario.for_su(su).agent.name) for su in range(scenario.su.count))


def agent_takes(name: str, option: str) -> bool:
    """An agent that cannot be loaded here may be on another host, or is refused when the run starts."""
    with suppress(InputError):
        return option in agent_class(name).Options.model_fields
    return True


def deep_agent_uses(scenario: Scenario, request: Request) -> bool:
    """Of an option that DQN and DDPG use only with another. A user's agent answers for its own options."""
    name, option = scenario.agent.name.lower(), request.parts[-1]
    if name not in ("dqn", "ddpg"):
        return True
    with suppress(InputError):
        options = agent_options(scenario, agent_class(name)).model_dump()
        is_default = options[option] == agent_class(name).Options.model_fields[option].default
        return is_default or (
            options["discount"] > 0 if option == "target_rate" else scenario.mac.feedback == "cqi"
        )
    return True


def engine_searches(scenario: Scenario, _request: Request) -> bool:
    with suppress(InputError):
        return scenario.engine.name.startswith(EXEC) or not engine_class(scenario.engine.name).follows_link
    return True


def has_engine(scenario: Scenario) -> bool:
    return scenario.engine.name.lower() != "fixed"


def is_the_load(scenario: Scenario, request: Request) -> bool:
    """A record gives the mean of a trace or a period as its rate."""
    with suppress(InputError):
        return scenario.pu.follows_arrival_rate or (
            request.slot is None and request.value == min(load(scenario), 1)
        )
    return False


def outlasts_slot_0(scenario: Scenario, request: Request) -> bool:
    at_once = (
        each for change in scenario.changes if change.slot == 0 for each in requests(change, ("changes",))
    )
    return request.slot is not None or all(each.parts[1:] != request.parts for each in at_once)


def caps_the_engine(scenario: Scenario, request: Request) -> bool:
    on_radios = scenario.backend.has_radios
    return request.key == "su.power_dbm" and on_radios and scenario.engine.max_power_dbm is None


def _role(scenario: Scenario, node: str) -> tuple[str, int]:
    return scenario.role_nodes().get(node, ("", 0))


def reaches_the_detector(scenario: Scenario, request: Request) -> bool:
    """Energy sensing follows the levels under either channel model."""
    if request.parts[0] == "interferers" and request.value != ():
        reaches = any(_role(scenario, node)[0] == "su-tx" for node in request.table.at or ["su-tx"])
    else:
        roles = [_role(scenario, node)[0] for node in request.parts[1:-1]]
        reaches = roles in (["pu-tx", "su-tx"], ["su-tx"])
    return reaches and scenario.sensing.enabled


def is_heard_on_slot(scenario: Scenario, request: Request) -> bool:
    """A survey of all the links, as `calibrate` writes, is taken whole."""
    (source, source_index), (sink, sink_index) = (_role(scenario, node) for node in request.parts[1:3])
    is_own = source[:2] == sink[:2] and source_index == sink_index
    heard = {("pu-tx", "su-rx"), ("su-tx", "pu-rx"), ("pu-rx", "su-tx")}
    heard |= {("pu-tx", "su-tx")} if scenario.sensing.enabled else set()
    heard |= {("su-tx", "su-rx")} if scenario.su.sharing == "contend" else set()
    heard |= {("su-tx", "pu-tx")} if scenario.pu.mac == "jammer" or scenario.pu.is_own_class else set()
    names = scenario.role_nodes()
    is_survey = sum(map(len, scenario.links.values())) >= len(names) * (len(names) - 1) - 1
    return is_own or (source, sink) in heard or is_survey


def sets_some_link(scenario: Scenario, request: Request) -> bool:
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


def fadings(scenario: Scenario, request: Request) -> Iterator[str]:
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
