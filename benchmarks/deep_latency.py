"""How long act() and learn() together hold up a slot on the wall clock, with and without background training.

The slow learners take five slots for each step: one waits, as on a GPU, and one computes in pure Python and
so competes for the interpreter's lock. The target is a tenth of a 100 ms slot on real radios.
"""

import time

import numpy as np

from learning.access.agent import Agent
from learning.access.deep.background import Background
from mac.observation import Observation, Outcome
from overheard.resolving.load import load_scenario
from overheard.running.simulation import Simulation
from overheard.wiring.agents import make_agents

PAUSE_S = 0.005  # between slots
SLOW_STEP_S = 5 * PAUSE_S
SLOTS = 500
TARGET_MS = 10.0


class Waiting(Agent):
    def act(self, seen: Observation) -> float:
        return 0.5

    def learn(self, outcome: Outcome) -> None:
        time.sleep(SLOW_STEP_S)


class Computing(Waiting):
    def learn(self, outcome: Outcome) -> None:
        done = time.perf_counter() + SLOW_STEP_S
        while time.perf_counter() < done:
            pass


def make(name: str, training: str) -> Agent:
    if name in ("dqn", "ddpg"):
        return make_agents(load_scenario(None, {"agent.name": name, "agent.training": training}))[0]
    [slow] = make_agents(load_scenario(None, {}), kind=Waiting if name == "waiting" else Computing)
    return Background(slow, max_backlog_slots=16) if training == "background" else slow


def latencies_ms(agent: Agent) -> np.ndarray:
    """Each counts from when the slot was due, so it includes waking up and any wait for the lock."""
    channel, latencies = Simulation(load_scenario(None, {"run.backend": "slot"})).channel, []
    for _ in range(SLOTS):
        [seen] = channel.open_slot()
        due = time.perf_counter() + PAUSE_S
        time.sleep(PAUSE_S)
        [outcome] = channel.close_slot([agent.act(seen)])
        agent.learn(outcome)
        latencies.append(time.perf_counter() - due)
    agent.state()  # waits until its backlog is done
    return 1e3 * np.array(latencies)


def main() -> None:
    print(f"learner    training     median ms  99% ms  worst ms  (target in the background: {TARGET_MS:.0f})")
    for name in ("dqn", "ddpg", "waiting", "computing"):
        for training in ("synchronous", "background"):
            median, high, worst = np.percentile(latencies_ms(make(name, training)), [50, 99, 100])
            verdict = "" if training == "synchronous" else "met" if worst <= TARGET_MS else "MISSED"
            print(f"{name:10} {training:12} {median:9.2f} {high:7.2f} {worst:9.2f}  {verdict}", flush=True)


if __name__ == "__main__":
    main()
