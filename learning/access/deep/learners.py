"""Independent learners that take their slots in step, and the agent that is one of them alone."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from learning.access.agent import Agent, Context, State
from learning.access.baselines import STATE_OF, forced_access
from learning.access.deep.background import Background
from learning.access.deep.network import Parameters, one_thread
from learning.access.deep.options import DeepOptions
from learning.access.deep.replay import ROWS, Batch, Replay
from learning.access.reward import PricedReward, make_reward
from mac.observation import OBSERVATIONS, Arq, Decision, Observation, Outcome

Draws = NDArray[np.float64]  # [learner, draw], uniform on [0, 1)

_FORCED = [forced_access(seen) or 0.0 for seen in OBSERVATIONS]
_SLOTS_DRAWN_AT_ONCE = 64
_EXPLORATION_DRAWS = 2


class Learners:
    """An algorithm's networks, with a leading axis of learners. Each slot brings each one gradient step.

    The options may differ only in `reward_weight`. A subclass makes its networks, lists them in `kept`, and
    writes `train` and `choose`.
    """

    kept: dict[str, Parameters]  # what a checkpoint holds, by name

    def __init__(self, options: Sequence[DeepOptions], seeds: Sequence[int]) -> None:
        self.rngs = [np.random.default_rng(seed) for seed in seeds]
        self.steps = 0
        self.rewards = [make_reward(each.reward_weight) for each in options]
        self.replay = Replay(options[0], self.rewards)
        self.one_hot_states = torch.eye(ROWS, dtype=torch.float32).repeat(len(seeds), 1, 1)
        self._options = options
        self._least_access = [options[0].min_cqi_access * (seen.arq is Arq.HIDDEN) for seen in OBSERVATIONS]
        self._policy: list[list[float]] | None = None
        self._draws = np.empty((len(seeds), _SLOTS_DRAWN_AT_ONCE, options[0].batch_size + _EXPLORATION_DRAWS))
        self._draws_used = _SLOTS_DRAWN_AT_ONCE

    def train(self, batch: Batch) -> None:
        """One gradient step, which `steps` already counts. It may use the forward pass of `choose`."""
        raise NotImplementedError

    def choose(self, draws: Draws) -> NDArray[Any]:
        """The next slot's access probabilities, [learner, state], with exploration. Called once a slot."""
        raise NotImplementedError

    def act(self, observations: Sequence[Observation]) -> list[float]:
        """One observation for each learner. Asking again before `learn` gives the same answer."""
        least = self._least_access
        return [
            _FORCED[seen.state]
            if (state := STATE_OF[seen.state]) is None
            else max(policy[state], least[seen.state])
            for seen, policy in zip(observations, self._chosen_policy(), strict=True)
        ]

    def learn(self, outcomes: Sequence[Outcome]) -> None:
        self._chosen_policy()
        self.replay.add(outcomes)
        self.steps += 1
        with one_thread():
            self.train(self.replay.sample(self._next_draws()[:, _EXPLORATION_DRAWS:]))
        self._draws_used += 1
        self._policy = None

    def state(self, learner: int) -> State:
        state = {name: view.numpy().copy() for name, view in self._views(learner).items()}
        state |= {"steps": np.array(self.steps), "replay": self.replay.transitions(learner)}
        state |= {"hindsight": np.array(self._options[learner].hindsight)}
        if isinstance(reward := self.rewards[learner], PricedReward):
            state["collision_price"] = np.array(reward.collision_price)
        return state

    def restore(self, learner: int, state: Mapping[str, NDArray[Any]]) -> None:
        """The learners share `steps`, so restore all of them from states of the same age."""
        own = self.state(learner)
        if state.keys() != own.keys() or any(
            state[key].shape != own[key].shape for key in own.keys() - {"replay"}
        ):
            raise ValueError("it was trained with another agent.preset, agent.hidden or agent.reward_weight")
        if not all(array.dtype.kind in "bif" and np.isfinite(array).all() for array in state.values()):
            raise ValueError("it holds values that are not finite numbers")
        if state["hindsight"] != own["hindsight"]:
            raise ValueError("it was trained with another agent.preset or agent.hindsight")
        if any((state[key] < 0).any() for key in own if key == "steps" or "mean_square" in key):
            raise ValueError("its optimiser's state is negative where it cannot be")
        self.replay.restore(learner, state["replay"])
        for name, view in self._views(learner).items():
            view.numpy()[:] = state[name]
        if isinstance(reward := self.rewards[learner], PricedReward):
            reward.collision_price = float(state["collision_price"])
        self.steps, self._policy = int(state["steps"]), None

    def _chosen_policy(self) -> list[list[float]]:
        if self._policy is None:
            with one_thread():
                self._policy = self.choose(self._next_draws()[:, :_EXPLORATION_DRAWS]).tolist()
        return self._policy

    def _views(self, learner: int) -> dict[str, torch.Tensor]:
        return {
            f"{name}.{part}": view
            for name, parameters in self.kept.items()
            for part, view in parameters.of_learner(learner).items()
        }

    def _next_draws(self) -> Draws:
        """This slot's draws, each learner's from its own generator."""
        if self._draws_used == _SLOTS_DRAWN_AT_ONCE:
            for rng, draws in zip(self.rngs, self._draws, strict=True):
                rng.random(out=draws)
            self._draws_used = 0
        return self._draws[:, self._draws_used]


class _Alone(Agent):
    def __init__(self, context: Context, learners: Learners) -> None:
        super().__init__(context)
        self._learners = learners

    def act(self, seen: Observation) -> float:
        return self._learners.act([seen])[0]

    def learn(self, outcome: Outcome) -> None:
        self._learners.learn([outcome])

    def state(self) -> State:
        return self._learners.state(0)

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self._learners.restore(0, state)


class DeepAgent(Agent):
    """One learner of `algorithm`."""

    algorithm: ClassVar[type[Learners]]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._seed = int(context.rng.integers(1 << 63))
        with one_thread():
            alone = _Alone(context, self.algorithm([context.options], [self._seed]))
        self._agent = Background(alone) if context.options.training == "background" else alone

    @classmethod
    def together(cls, agents: Sequence["DeepAgent"]) -> Learners:
        """Learners that will do just what these agents, which have not yet acted, would each do alone."""
        options, seeds = [agent.context.options for agent in agents], [agent._seed for agent in agents]
        with one_thread():
            learners = cls.algorithm(options, seeds)
        for learner, agent in enumerate(agents):
            learners.restore(learner, agent.state())
        return learners

    def act(self, seen: Observation) -> float | Decision:
        return self._agent.act(seen)

    def learn(self, outcome: Outcome) -> None:
        self._agent.learn(outcome)

    def state(self) -> State:
        return self._agent.state()

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self._agent.restore(state)
