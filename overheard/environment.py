"""The secondary user's seat on the `slot` back end, as a Gymnasium environment."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from learning.access.reward import ACCESS_LEVELS, DeliveryReward, PaperReward
from mac.observation import OBSERVATIONS, Arq, Cqi, Sensed
from overheard.errors import InputError
from overheard.record.summary import Tally
from overheard.resolving.load import ScenarioSource, load_scenario
from overheard.running.simulation import Simulation

ENVIRONMENT_ID = "overheard/Access-v0"

Features = NDArray[np.float32]

_SLOTS_PER_TALLY = 4096
_FEATURES = np.array(
    [
        np.concatenate(
            [np.eye(len(Arq))[seen.arq], np.eye(len(Cqi))[seen.cqi], np.eye(len(Sensed))[seen.sensed]]
        )
        for seen in OBSERVATIONS
    ],
    np.float32,
)


class AccessEnv(gymnasium.Env[Features, Any]):
    """A step is a slot, and an episode is a run of `run.slots` slots.

    An observation is `Arq`, `Cqi` and `Sensed`, each one-hot. An action sets the probability of sending: 0 to
    10 in tenths, or with `continuous` an array of one number, from -1 (never) to 1 (always). An episode's
    return is the number of slots in which the SU delivered; see `DeliveryReward`.
    """

    def __init__(
        self,
        scenario: ScenarioSource = None,
        overrides: Mapping[str, Any] | None = None,
        *,
        continuous: bool = False,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            # Stable-Baselines3 asks for pictures first, and takes this type of error for a no.
            raise TypeError(f"the environment draws nothing, so render_mode cannot be {render_mode!r}")
        self.scenario = load_scenario(
            scenario, {**(overrides or {}), "run.backend": "slot"}, used=["agent.reward_weight"]
        )
        for key in {"agent.name", "agent.access", "agent.checkpoint"} & set(overrides or {}):
            raise InputError(f"{key} has no effect, as your actions take the agent's place; leave it out")
        if self.scenario.su.count > 1:
            raise InputError(f"the environment seats one SU, but su.count = {self.scenario.su.count}")
        self._continuous = continuous
        self._simulation: Simulation | None = None
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, _FEATURES.shape[1:], np.float32)
        if continuous:
            self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,), np.float32)
        else:
            self.action_space = gymnasium.spaces.Discrete(len(ACCESS_LEVELS))
        self._first_seed = self.scenario.run.seed if "seed" in self.scenario.run.model_fields_set else None
        tables = self.scenario.as_tables()
        if self._first_seed is None:
            del tables["run"]["seed"]
        self.spec = dataclasses.replace(
            gymnasium.spec(ENVIRONMENT_ID), kwargs={"scenario": tables, "continuous": continuous}
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        """The episode is the run with this seed. Without one, the first has `run.seed` if that was set.

        Otherwise it is random, so that the copies in a vector environment do not all meet the same arrivals.
        """
        if seed is None and self._np_random is None:
            seed = self._first_seed
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(1 << 62))
        scenario = self.scenario.model_copy(
            update={"run": self.scenario.run.model_copy(update={"seed": seed})}
        )
        self._simulation = Simulation(scenario)
        self._tally = Tally(scenario, self._simulation.plan.slot_s)
        weight = scenario.for_su(0).agent.reward_weight
        self._reward = DeliveryReward() if weight is None else PaperReward(weight)
        [seen] = self._simulation.channel.open_slot()
        return _FEATURES[seen.state].copy(), {"seed": seed}

    def step(self, action: Any) -> tuple[Features, float, bool, bool, dict[str, Any]]:
        """`info` has `sent` and `delivered`, and in an episode's last step the run's `summary`."""
        simulation = self._simulation
        if simulation is None:
            raise gymnasium.error.ResetNeeded("call reset() before the first step of each episode")
        channel = simulation.channel
        [outcome] = channel.close_slot([self._access(action)])
        info: dict[str, Any] = {"sent": outcome.sent, "delivered": bool(outcome.delivered)}
        truncated = channel.slot == self.scenario.run.slots
        if isinstance(self._reward, DeliveryReward):
            reward = self._reward.earned(outcome, is_last=truncated)
        else:
            reward = 0.0 if (lesson := self._reward.lesson(outcome)) is None else lesson.earned
        if truncated or channel.slot % _SLOTS_PER_TALLY == 0:
            self._tally.add(simulation.take_block())
        if truncated:
            info["summary"] = self._tally.summary()
            self._simulation = None
        [seen] = channel.open_slot()
        return _FEATURES[seen.state].copy(), reward, False, truncated, info

    def _access(self, action: Any) -> float:
        number = np.asarray(action).item() if np.size(action) == 1 else None
        if self._continuous:
            if isinstance(number, int | float) and -1 <= number <= 1:
                return (number + 1) / 2
        elif isinstance(number, int) and 0 <= number < len(ACCESS_LEVELS):
            return ACCESS_LEVELS[number]
        raise InputError(f"the action {action!r} is not in {self.action_space}")


gymnasium.register(ENVIRONMENT_ID, entry_point=f"{__name__}:AccessEnv")
