"""What a back end does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager

from overheard.errors import InputError
from overheard.record.iq import annotate_saved_iq
from overheard.record.reader import Run
from overheard.record.writer import RecordWriter
from overheard.running.handover import Send
from overheard.running.live import kept, viewed
from overheard.running.replay import replay
from overheard.running.simulation import Agents
from overheard.running.supervisor import Hub, supervise
from overheard.scenario.model import Scenario
from overheard.wiring import roles
from overheard.wiring.agents import Answerable, watching
from overheard.wiring.network import slot_plan

OnWait = Callable[[str], None]


class Backend(ABC):
    """One for each run. Call `open`, then `catch_up` if the run has begun, then `play`."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario

    @abstractmethod
    def plan(self) -> None:
        """Refuses what it cannot realise. It needs no device on this host."""

    def open(self) -> None:
        """Also refuses a run whose nodes cannot all start on this host. Nothing transmits yet."""
        self.plan()

    def unrealisable(self) -> str | None:
        """Why it cannot give the scenario's links, fading or interferers exactly. None if it can."""
        return None

    def describe(self, writer: RecordWriter, aloud: bool) -> None:  # noqa: B027 (most have nothing to add)
        """Adds to a new record what the scenario does not say."""

    @abstractmethod
    def catch_up(self, run: Run, agents: Agents, is_ours: bool) -> int:
        """The slot from which `run` can go on. `is_ours` says that this release began it."""

    @abstractmethod
    def play(self, agents: Agents, writer: RecordWriter, progress: bool, live: bool) -> None:
        """Runs the slots that the record lacks."""

    @abstractmethod
    def live_link(self) -> AbstractContextManager[Send]:
        """A running testbed whose SU sends one burst at a time, as its caller asks. No record is kept.

        Each burst goes out in the next slot that the scenario's agent and guard choose. On virtual time the
        testbed stands still between bursts, so the same calls give the same results. On the wall clock it
        streams on, and the SU is silent.
        """


class ProcessBackend(Backend):
    """Its nodes are processes, which make their own agents and report to a hub."""

    @abstractmethod
    def hub(self, address: str, on_wait: OnWait, first_slot: int = 0) -> Hub:
        """The process that all nodes connect to."""

    @abstractmethod
    def host(self, names: Sequence[str], address: str | None, on_wait: OnWait, resumed: Run | None) -> None:
        """Plays these nodes in this process."""

    def hosted_nodes(self) -> Iterable[str]:
        """The names that `host` takes."""
        return self.scenario.role_nodes()

    def catch_up(self, run: Run, agents: Agents, is_ours: bool) -> int:
        if any(own[0].needs_iq for own in agents):
            raise InputError(
                f"{run.path} cannot go on, as its agent needs the sensed IQ, which is not recorded"
            )
        # The last slot is run again, as the CQI that ended it was never logged.
        slots, scenario = max(run.slots - 1, 0), self.scenario
        if is_ours:
            return slots
        # Each transmitter's own process replays too, but only once the record has been changed.
        for pu in range(scenario.pu.count):
            replay(run, slots, roles.pu_transmitter(scenario, pu), [])
        for su, own_agents in enumerate(agents):
            role = roles.su_transmitter(scenario, slot_plan(scenario), su)
            with watching(scenario, lambda: slots):
                replay(run, slots, role, list(map(Answerable, own_agents)))
        return slots

    def play(self, agents: Agents, writer: RecordWriter, progress: bool, live: bool) -> None:
        views = viewed(writer.path, progress, live)
        with kept(writer.path, progress):
            supervise(
                type(self), self.hosted_nodes(), writer, views, progress, self.scenario.backend.has_radios
            )
        annotate_saved_iq(self.scenario, writer.path)
