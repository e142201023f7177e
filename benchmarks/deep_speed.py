"""Steps a second of DQN and DDPG against Stable-Baselines3, on one thread and in CPU time.

Both sides run the same slot loop with the paper's networks, batches of 64 and one gradient step a slot.
"""

import time
from typing import Any

import gymnasium
import stable_baselines3
import torch
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise

from learning.access.ddpg import DdpgOptions
from learning.access.deep.replay import STATES
from learning.access.dqn import DqnOptions
from overheard.environment import AccessEnv
from overheard.resolving.load import load_scenario
from overheard.running.cohort import simulate_together

SCENARIO = {"run.backend": "slot", "pu.arrival_rate": 0.4, "guard.enabled": False}
TARGETS = {"dqn": (2, 20), "ddpg": (2, 8)}  # times the peer: one agent, and across seeds
SLOTS = {"dqn": 4000, "ddpg": 2000}
SEED_COUNTS = (1, 10, 32)


def peer(agent: str) -> Any:
    options = (DqnOptions if agent == "dqn" else DdpgOptions)(preset="paper")
    environment = gymnasium.wrappers.TransformObservation(
        AccessEnv(
            None, SCENARIO | {"agent.reward_weight": options.reward_weight}, continuous=agent == "ddpg"
        ),
        lambda features: features[:STATES],
        gymnasium.spaces.Box(0.0, 1.0, (STATES,)),
    )
    shared = {
        "batch_size": options.batch_size,
        "buffer_size": options.replay_size,
        "gamma": options.discount,
        "tau": options.target_rate,
        "learning_starts": 0,
        "train_freq": 1,
        "gradient_steps": 1,
        "seed": 0,
        "device": "cpu",
    }
    layers = {"net_arch": list(options.hidden)}
    if isinstance(options, DqnOptions):
        # Its target network keeps its default of rare updates, which costs it less time than ours.
        layers |= {"activation_fn": torch.nn.Sigmoid}
        return stable_baselines3.DQN("MlpPolicy", environment, policy_kwargs=layers, **shared)
    noise = OrnsteinUhlenbeckActionNoise(torch.zeros(1).numpy(), options.noise_step, dt=1.0)
    return stable_baselines3.DDPG(
        "MlpPolicy", environment, policy_kwargs=layers, action_noise=noise, **shared
    )


def peer_steps_per_s(agent: str) -> float:
    model = peer(agent).learn(100)
    started = time.process_time()
    model.learn(SLOTS[agent])
    return SLOTS[agent] / (time.process_time() - started)


def our_steps_per_s(agent: str, preset: str, seeds: int) -> float:
    """Making the agents and the summaries is counted."""
    keys = SCENARIO | {"agent.name": agent, "agent.preset": preset, "run.slots": SLOTS[agent]}
    scenarios = [load_scenario(None, keys | {"run.seed": seed}) for seed in range(seeds)]
    started = time.process_time()
    simulate_together(scenarios)
    return seeds * SLOTS[agent] / (time.process_time() - started)


def main() -> None:
    torch.set_num_threads(1)
    print(f"Stable-Baselines3 {stable_baselines3.__version__}, torch {torch.__version__}")
    print("agent  preset   seeds   steps/s  peer steps/s  times  target")
    for agent, targets in TARGETS.items():
        theirs = peer_steps_per_s(agent)
        for preset in ("paper", "default"):
            for seeds in SEED_COUNTS:
                ours, target = our_steps_per_s(agent, preset, seeds), targets[seeds > 1]
                print(
                    f"{agent:6} {preset:8} {seeds:5} {ours:9,.0f} {theirs:13,.0f} {ours / theirs:6.1f} "
                    f"{target:7}  {'met' if ours >= target * theirs else 'MISSED'}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
