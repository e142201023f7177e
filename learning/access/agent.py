"""What an agent is: `act` gives the probability of sending, and `learn` hears how the slot went."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from learning.access.model import AccessModel
from mac.observation import Decision, FeedbackSystem, Observation, Outcome

State = dict[str, NDArray[Any]]


class AgentOptions(BaseModel):
    """The keys of the scenario's `[agent]` table that an agent takes."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Context:
    rng: np.random.Generator
    system: FeedbackSystem
    sensing: bool
    options: Any  # an instance of the agent's `Options`
    model: AccessModel | None = None  # only for a baseline whose `is_told_the_model` is set


class Agent:
    """Subclass this and write `act`. With several PUs, each gets an instance of its own."""

    Options: ClassVar[type[AgentOptions]] = AgentOptions
    is_told_the_model: ClassVar[bool] = False
    needs_iq: ClassVar[bool] = False  # whether `seen.iq` is to hold the sensed samples
    _recorder: Callable[[str, float], None] | None = None

    def __init__(self, context: Context) -> None:
        self.context = context

    def act(self, seen: Observation) -> float | Decision:
        """The probability of sending in this slot, from 0 to 1, or a `Decision` that also says how."""
        raise NotImplementedError(f"{type(self).__name__} has no act(self, seen) method")

    def learn(self, outcome: Outcome) -> None:
        """Called after each `act`, once the slot's feedback is in."""

    def log(self, name: str, value: float) -> None:
        """Records a number for this slot, as `agent_NAME` in exports, summaries, sweeps and reports."""
        if self._recorder is not None:
            self._recorder(name, value)

    def state(self) -> State:
        """What a checkpoint keeps: named arrays of numbers."""
        return {}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `state` gave. Raise ValueError if it does not fit."""


def send_metrics(agent: Agent, recorder: Callable[[str, float], None]) -> None:
    """From now on, what the agent logs goes to `recorder`."""
    agent._recorder = recorder
