"""Finds an agent by its name or its file, checks its options and makes its instances."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from learning.access.agent import Agent, AgentOptions, Context
from mac.logs import node_name
from mac.observation import Decision, Observation, Outcome
from overheard.errors import InputError, RunError
from overheard.inputs.names import EXEC, label
from overheard.scenario.keys import keys_of
from overheard.scenario.model import Scenario
from overheard.scenario.paths import plugins_of
from overheard.wiring.blame import AgentError, call_agent
from overheard.wiring.checkpoint import checkpoint_bytes, restore_checkpoint
from overheard.wiring.plugins import checked_options, describe, plugin_class
from overheard.wiring.stalls import StallError, watched
from radio.seeding import stream

BUILT_IN = {
    "belief": "learning.access.belief:Belief",
    "q-learning": "learning.access.q_learning:QLearning",
    "dqn": "learning.access.dqn:Dqn",
    "ddpg": "learning.access.ddpg:Ddpg",
    "fixed": "learning.access.baselines:Fixed",
    "silent": "learning.access.baselines:Silent",
    "nack-backoff": "learning.access.baselines:NackBackoff",
    "greedy": "learning.access.greedy:Greedy",
}
_SHARED_OPTIONS = {"access", "reward_weight", "preset"}


def make_agents(scenario: Scenario, su_index: int = 0, kind: type[Agent] | None = None) -> list[Agent]:
    """One SU's agents, one for each PU. `kind` stands in for the class that the scenario names."""
    name, settings, agents = node_name("su-tx", su_index), scenario.for_su(su_index).agent, []
    with watching(scenario):
        with _refusing(f"loading {label(settings.name)}"):
            kind = kind or call_agent(
                partial(agent_class, settings.name), scenario.agent_key(su_index, "name")
            )
        options = agent_options(scenario, kind, su_index)
        for pu in range(scenario.pu.count):
            rng = stream(scenario.run.seed, f"agent {name} {pu}")
            model = scenario.access_model() if kind.is_told_the_model else None
            context = Context(rng, scenario.mac.feedback, scenario.sensing.enabled, options, model)
            with _refusing(f"{kind.__name__}(context)"):
                agents.append(call_agent(kind, context))
        # Among agents of several kinds, one that keeps nothing has no part in a run's checkpoints.
        is_left_out = bool(scenario.agents) and kind.restore is Agent.restore
        if settings.checkpoint is not None and not (is_left_out and Path(settings.checkpoint).is_dir()):
            with _refusing(f"{kind.__name__}.restore(state)"):
                call_agent(partial(restore_checkpoint, Path(settings.checkpoint), name), agents)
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


def agent_class(name: str, key: str = "agent.name") -> type[Agent]:
    return plugin_class(name, Agent, key, BUILT_IN)


def agent_options(scenario: Scenario, kind: type[Agent], su_index: int = 0) -> AgentOptions:
    """An agent ignores those of `_SHARED_OPTIONS` that it does not take, so that sweeps can mix agents."""
    settings, node = scenario.for_su(su_index).agent, node_name("su-tx", su_index)
    shared = settings.model_dump(
        include=_SHARED_OPTIONS & kind.Options.model_fields.keys(), exclude_none=True
    )
    table = f"agents.{node}" if node in scenario.agents else "agent"
    others = [*keys_of(type(settings), f"{table}."), *keys_of(Scenario)]
    given = shared | (settings.model_extra or {})
    return checked_options(kind.Options, given, settings.name, f"{table}.name", others)


def watching(
    scenario: Scenario,
    slot: Callable[[], int] | None = None,
    on_stall: Callable[[StallError], None] | None = None,
) -> AbstractContextManager[None]:
    """Within it, a failure names its culprit and slot, and an agent or engine that hangs ends the run."""
    is_users = any(not name.startswith(EXEC) for name in plugins_of(scenario).values())
    return watched(scenario.emulator.stall_s, slot, is_users, on_stall)


class Answerable(Agent):
    """An agent for code that calls it directly, so that its failures and stalls are known for its own."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def act(self, seen: Observation) -> float | Decision:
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
