"""Lets an agent learn on another thread, so that training never holds up a slot on the wall clock."""

import atexit
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from learning.access.agent import Agent, State
from mac.observation import OBSERVATIONS, Arq, Cqi, Decision, Observation, Outcome, Sensed, observation_of

MAX_BACKLOG_SLOTS = 256
_PATIENCE_S = 30.0
_IDLE_S = 0.5
# To the agent, slots that were dropped look like one whose feedback was missed.
_GAP = Outcome(observation_of(Arq.MISSED, Cqi.UNKNOWN, Sensed.OFF), 0.0, False, False, Arq.MISSED)


class Background(Agent):
    """`act` looks up the policy that was last published, and `learn` only queues the outcome.

    The policy is what `agent.act` answers to each possible observation after its latest `learn`. So the agent
    must learn from outcomes alone, and not from the calls to its `act`. If it falls `max_backlog_slots`
    behind, its backlog is dropped. What it raises comes out of the next `learn`.
    """

    def __init__(self, agent: Agent, max_backlog_slots: int = MAX_BACKLOG_SLOTS) -> None:
        super().__init__(agent.context)
        self.agent = agent
        self.dropped_slots = 0
        self._max_backlog_slots = max_backlog_slots
        self._backlog: deque[Outcome] = deque()
        self._changed = threading.Condition()  # guards all below, and is never held while the agent learns
        self._has_gap = self._has_worker = self._is_learning = False
        self._failure: BaseException | None = None
        self._publish()

    def act(self, seen: Observation) -> float | Decision:
        return self._policy[seen.state]

    def learn(self, outcome: Outcome) -> None:
        with self._changed:
            if self._failure is not None:
                raise self._failure
            if len(self._backlog) == self._max_backlog_slots:
                # All at once, so that what the agent does get are long stretches of consecutive slots.
                self.dropped_slots += len(self._backlog)
                self._backlog.clear()
                self._has_gap = True
            self._backlog.append(outcome)
            self._changed.notify_all()
            if not self._has_worker:
                self._has_worker = True
                threading.Thread(target=self._work, name="background training", daemon=True).start()

    def state(self) -> State:
        with self._caught_up():
            return self.agent.state()

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        with self._caught_up():
            self.agent.restore(state)
            self._publish()

    @contextmanager
    def _caught_up(self) -> Iterator[None]:
        with self._changed:
            while self._failure is None and (self._backlog or self._is_learning):
                if not self._changed.wait(_PATIENCE_S):
                    raise TimeoutError(f"the agent's learn() has not returned in {_PATIENCE_S:.0f} s")
            yield

    def _publish(self) -> None:
        self._policy = [self.agent.act(seen) for seen in OBSERVATIONS]

    def _work(self) -> None:
        # Python aborts if it exits while a daemon thread is inside torch.
        join = threading.current_thread().join
        atexit.register(join, _PATIENCE_S)
        try:
            while outcomes := self._take():
                for outcome in outcomes:
                    self.agent.learn(outcome)
                self._publish()
        except BaseException as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()
        atexit.unregister(join)

    def _take(self) -> list[Outcome]:
        """Nothing once the slots have stopped coming, so that the thread ends with no need to be closed."""
        with self._changed:
            self._is_learning = False
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self._backlog, _IDLE_S):
                self._has_worker = False
                return []
            outcomes = [_GAP] * self._has_gap + [self._backlog.popleft()]
            self._is_learning, self._has_gap = True, False
            return outcomes
