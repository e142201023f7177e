"""Finds an agent by its name or its file, checks its options and makes its instances."""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from learning.access.agent import Agent, AgentOptions, Context
from mac.logs import node_name
from mac.observation import Observation, Outcome
from overheard.errors import InputError, RunError
from overheard.record.checkpoint import checkpoint_bytes, restore_checkpoint
from overheard.scenario.keys import explain, keys_of, unknown_key
from overheard.scenario.model import Scenario
from overheard.wiring.blame import AgentError, call_agent
from overheard.wiring.plugins import class_in_file, describe, unknown_plugin
from overheard.wiring.stalls import StallError, watched
from radio.seeding import stream

BUILT_IN = {
    "belief": "belief:Belief",
    "q-learning": "q_learning:QLearning",
    "dqn": "dqn:Dqn",
    "ddpg": "ddpg:Ddpg",
    "fixed": "baselines:Fixed",
    "silent": "baselines:Silent",
    "nack-backoff": "baselines:NackBackoff",
    "greedy": "greedy:Greedy",
}
_SHARED_OPTIONS = {"access", "reward_weight", "preset"}


def make_agents(scenario: Scenario, su_index: int = 0, kind: type[Agent] | None = None) -> list[Agent]:
    """One SU's agents, one for each PU. `kind` stands in for the scenario's `agent.name`."""
    name, agents = node_name("su-tx", su_index), []
    with watching(scenario):
        with _refusing(f"loading {scenario.agent.name}"):
            kind = kind or call_agent(agent_class, scenario.agent.name)
        options = agent_options(scenario, kind)
        for pu in range(scenario.pu.count):
            rng = stream(scenario.run.seed, f"agent {name} {pu}")
            model = scenario.access_model() if kind.is_told_the_model else None
            context = Context(rng, scenario.mac.feedback, scenario.sensing.enabled, options, model)
            with _refusing(f"{kind.__name__}(context)"):
                agents.append(call_agent(kind, context))
        if scenario.agent.checkpoint is not None:
            with _refusing(f"{kind.__name__}.restore(state)"):
                call_agent(partial(restore_checkpoint, Path(scenario.agent.checkpoint), name), agents)
    return agents


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    """An agent that fails before the run is bad input."""
    try:
        yield
    except AgentError as error:
        if isinstance(cause := error.cause, InputError):
            raise cause from cause.__cause__
        raise InputError(f"{what} failed: {describe(cause)}") from cause


def agent_class(name: str) -> type[Agent]:
    if ".py" in name:
        return class_in_file(name, Agent)
    if name.lower() not in BUILT_IN:
        raise unknown_plugin("agent", name, BUILT_IN, "FILE.py:Class")
    module, _, attribute = BUILT_IN[name.lower()].partition(":")
    try:
        return getattr(importlib.import_module(f"learning.access.{module}"), attribute)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise InputError(f"agent {name} needs torch: {sys.executable} -m pip install torch") from None


def agent_options(scenario: Scenario, kind: type[Agent]) -> AgentOptions:
    """An agent ignores those of `_SHARED_OPTIONS` that it does not take, so that sweeps can mix agents."""
    taken = kind.Options.model_fields
    own = scenario.agent.model_extra or {}
    for key in own.keys() - taken.keys():
        valid = [*keys_of(kind.Options, "agent."), *keys_of(Scenario)]
        raise InputError(f"with agent {scenario.agent.name}: {unknown_key(f'agent.{key}', valid)}")
    shared = scenario.agent.model_dump(include=_SHARED_OPTIONS & taken.keys(), exclude_none=True)
    try:
        return kind.Options.model_validate(shared | own)
    except ValidationError as error:
        reason = explain(error, kind.Options, "agent.")
        raise InputError(f"with agent {scenario.agent.name}: {reason}") from None


def watching(
    scenario: Scenario,
    slot: Callable[[], int] | None = None,
    on_stall: Callable[[StallError], None] | None = None,
) -> AbstractContextManager[None]:
    """Within it, a failure names its culprit and slot, and an agent or engine that hangs ends the run."""
    is_users = scenario.agent.name.lower() not in BUILT_IN or ".py" in scenario.engine.name
    return watched(scenario.emulator.stall_s, slot, is_users, on_stall)


class Answerable(Agent):
    """An agent for code that calls it directly, so that its failures and stalls are known for its own."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def act(self, seen: Observation) -> float:
        return call_agent(self._agent.act, seen)

    def learn(self, outcome: Outcome) -> None:
        call_agent(self._agent.learn, outcome)


def checkpoint_of(agents: Sequence[Agent]) -> bytes:
    try:
        return call_agent(checkpoint_bytes, agents)
    except AgentError as error:
        raise RunError(f"the agent's state() gave no checkpoint: {describe(error.cause)}") from error.cause


@contextmanager
def checkpointing(save: Callable[[], None]) -> Iterator[None]:
    """Saves however the block ends. An agent that has failed may fail again, which must not hide why."""
    try:
        yield
    except BaseException:
        with suppress(RunError):
            save()
        raise
    save()
