import threading

import numpy as np
import pytest

from learning.access.agent import Agent
from learning.access.deep.background import Background
from mac.observation import Arq, Cqi, Outcome, Sensed, observation_of
from overheard.resolving.load import load_scenario
from overheard.running.simulation import all_agents

SEEN = observation_of(Arq.NONE, Cqi.UNKNOWN, Sensed.OFF)
DEADLINE_S = 60


def outcome(access):
    return Outcome(SEEN, access, True, True, Arq.NONE)


class Held(Agent):
    """Answers with the last access that it learned of, and cannot learn until it is released."""

    def __init__(self):
        super().__init__(None)
        self.entered, self.released = threading.Event(), threading.Event()
        self.learned, self.access = [], 0.5

    def act(self, seen):
        return self.access

    def learn(self, outcome):
        self.access = outcome.access
        self.entered.set()
        assert self.released.wait(DEADLINE_S)
        self.learned.append("gap" if outcome.arq is Arq.MISSED else outcome.access)

    def state(self):
        return {"access": np.array(self.access)}

    def restore(self, state):
        self.access = float(state["access"])


def stuck_in_its_first_step(max_backlog_slots):
    held = Held()
    agent = Background(held, max_backlog_slots)
    agent.learn(outcome(0.0))
    assert held.entered.wait(DEADLINE_S)
    return held, agent


def test_slots_go_on_under_the_old_policy_while_the_learner_is_stuck():
    held, agent = stuck_in_its_first_step(3)
    for access in (0.1, 0.2, 0.3):
        assert agent.act(SEEN) == 0.5
        agent.learn(outcome(access))
    assert held.learned == []
    held.released.set()
    assert agent.state() == {"access": 0.3}
    assert (held.learned, agent.act(SEEN), agent.dropped_slots) == ([0.0, 0.1, 0.2, 0.3], 0.3, 0)


def test_a_full_backlog_is_dropped_and_the_learner_is_told_of_the_gap():
    held, agent = stuck_in_its_first_step(3)
    for tenths in range(1, 9):
        agent.learn(outcome(tenths / 10))
    held.released.set()
    agent.state()
    assert (held.learned, agent.dropped_slots) == ([0.0, "gap", 0.7, 0.8], 6)


def test_the_thread_ends_when_slots_stop_and_learning_resumes_when_they_return():
    before = set(threading.enumerate())
    held, agent = stuck_in_its_first_step(3)
    [worker] = set(threading.enumerate()) - before
    held.released.set()
    worker.join(DEADLINE_S)
    assert not worker.is_alive()
    agent.learn(outcome(0.9))
    assert agent.state() == {"access": 0.9}


def test_a_restored_policy_is_published_at_once():
    agent = Background(Held())
    agent.restore({"access": np.array(0.25)})
    assert agent.act(SEEN) == 0.25


def test_the_learners_failure_reaches_the_caller():
    class Broken(Held):
        def learn(self, outcome):
            raise ZeroDivisionError("in training")

    agent = Background(Broken())
    agent.learn(outcome(0.0))
    agent.state()
    with pytest.raises(ZeroDivisionError, match="in training"):
        agent.learn(outcome(0.0))


@pytest.mark.parametrize("name", ["dqn", "ddpg"])
def test_the_option_moves_the_same_steps_to_another_thread(name, monkeypatch):
    states, threads = [], []
    for training in ("synchronous", "background"):
        [[agent]] = all_agents(load_scenario(None, {"agent.name": name, "agent.training": training}))
        used, train = set(), agent.algorithm.train
        with monkeypatch.context() as patch:

            def watched(self, batch, used=used, train=train):
                used.add(threading.current_thread() is threading.main_thread())
                train(self, batch)

            patch.setattr(agent.algorithm, "train", watched)
            for _ in range(50):
                agent.act(SEEN)
                agent.learn(outcome(1.0))
            states.append(agent.state())
        threads.append(used)
    assert threads == [{True}, {False}]
    np.testing.assert_equal(*states)
