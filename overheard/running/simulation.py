"""A scenario on the `slot` back end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from learning.access.agent import Agent, send_metrics
from mac.logs import node_name
from mac.primary import PuReceiver
from mac.secondary import SuReceiver
from mac.tuning import Tuner
from overheard.errors import InputError
from overheard.record.block import Block
from overheard.record.metrics import metrics_file
from overheard.record.summary import Summary, Tally
from overheard.record.writer import RecordWriter, log_file
from overheard.scenario.model import Scenario
from overheard.wiring import network, roles
from overheard.wiring.agents import checkpoint_of, checkpointing, make_agents, watching
from overheard.wiring.blame import AgentError
from overheard.wiring.checkpoint import checkpoint_file
from overheard.wiring.engines import check_engine
from overheard.wiring.primaries import primary_user
from overheard.wiring.stalls import calls_agents
from sim_backend.slot.channel import SlotChannel

_STRETCH_S = 0.1
_MAX_STRETCH_SLOTS = 1 << 14

# For each SU, its agent for each PU.
Agents = Sequence[Sequence[Agent]]


class Simulation:
    """Give it agents with `advance`, or step its `channel` yourself."""

    def __init__(self, scenario: Scenario, tuner: Tuner | None = None) -> None:
        """`tuner` stands in for the first SU's engine."""
        self.scenario = scenario
        self.plan = network.slot_plan(scenario)
        self.slot_in_hand = 0  # the channel has moved on by the time that agents learn
        self.channel = SlotChannel(
            network.network(scenario, self.plan),
            self.plan,
            [(roles.pu_transmitter(scenario, pu), PuReceiver(pu)) for pu in range(scenario.pu.count)],
            [
                (
                    roles.su_transmitter(scenario, self.plan, su, None if su else tuner),
                    SuReceiver(su, scenario.pu.count),
                )
                for su in range(scenario.su.count)
            ],
            pu_power_dbm=scenario.pu.power_dbm,
            report_power_dbm=scenario.su.report_power_dbm,
            sensor=network.sensor(scenario, self.plan),
            physical=scenario.channel.model == "physical",
        )

    @calls_agents
    def advance(self, agents: Agents, slots: int) -> None:
        for role, own_agents in zip(self.channel.su_transmitters, agents, strict=True):
            for agent in own_agents:
                send_metrics(agent, role.log_metric)
        channel, sus = self.channel, range(len(agents))
        by_owner = list(zip(*agents, strict=True))
        for slot in range(channel.slot, channel.slot + slots):
            self.slot_in_hand = slot
            deciding = by_owner[slot % len(by_owner)]
            observations = channel.open_slot()
            accesses = []
            try:
                for su in sus:
                    accesses.append(deciding[su].act(observations[su]))
            except (Exception, SystemExit) as error:
                raise AgentError(error) from error
            outcomes = channel.close_slot(accesses)
            try:
                for su in sus:
                    deciding[su].learn(outcomes[su])
            except (Exception, SystemExit) as error:
                raise AgentError(error) from error

    def watched(self) -> AbstractContextManager[None]:
        """Advance within this, for a failure to name its slot and for a hang to end."""
        return watching(self.scenario, lambda: self.slot_in_hand)

    def stretches(self) -> Iterator[int]:
        """Counts of slots up to the run's end, each sized to take about a tenth of a second."""
        slots = 1
        while (left := self.scenario.run.slots - self.channel.slot) > 0:
            started = time.perf_counter()
            yield min(slots, left)
            quick = time.perf_counter() - started < _STRETCH_S
            slots = min(2 * slots, _MAX_STRETCH_SLOTS) if quick else max(slots // 2, 1)

    def take_rows(self) -> dict[str, bytes]:
        return {role.name: role.take_rows() for role in self.channel.roles}

    def take_metrics(self) -> dict[str, bytes]:
        return {role.name: role.metrics.take_rows() for role in self.channel.su_transmitters}

    def take_block(self) -> Block:
        return Block.of_bytes(self.scenario.role_nodes(), self.take_rows(), self.take_metrics().values())


def all_agents(scenario: Scenario, kind: type[Agent] | None = None) -> Agents:
    agents = [make_agents(scenario, su, kind) for su in range(scenario.su.count)]
    for name in (type(agent).__name__ for agent, *_ in agents if agent.needs_iq):
        if not scenario.backend.has_samples:
            raise InputError(f"{name} needs IQ samples, which back end slot does not have; use back end zmq")
        if not scenario.sensing.enabled:
            raise InputError(f"{name} needs the sensed IQ; set sensing.enabled = true")
    return agents


def checked_agents(scenario: Scenario) -> Agents:
    """`all_agents`, having tried the engine and the PU too, so that a bad one is refused before any start."""
    agents = all_agents(scenario)
    check_engine(scenario)
    primary_user(scenario, 0)
    return agents


def simulate(scenario: Scenario, agents: Agents | None = None) -> Summary:
    """The summary of a run that leaves no record."""
    simulation, agents = Simulation(scenario), agents or all_agents(scenario)
    tally = Tally(scenario, simulation.plan.slot_s)
    started = time.perf_counter()
    with simulation.watched():
        for slots in simulation.stretches():
            simulation.advance(agents, slots)
            tally.add(simulation.take_block())
    return tally.summary(time.perf_counter() - started)


def record_simulation(simulation: Simulation, agents: Agents, writer: RecordWriter) -> None:
    def save_checkpoints() -> None:
        with simulation.watched():
            for su, own_agents in enumerate(agents):
                if checkpoint := checkpoint_of(own_agents):
                    writer.append(checkpoint_file(node_name("su-tx", su)), checkpoint)

    with writer.running(), checkpointing(save_checkpoints):
        try:
            with simulation.watched():
                writer.start_clock()
                for slots in simulation.stretches():
                    simulation.advance(agents, slots)
                    _write_rows(simulation, writer)
        finally:
            writer.stop_clock()
            _write_rows(simulation, writer)


def _write_rows(simulation: Simulation, writer: RecordWriter) -> None:
    for node, rows in simulation.take_metrics().items():
        if rows:
            writer.append(metrics_file(node), rows)
    for node, rows in simulation.take_rows().items():
        writer.append(log_file(node), rows)
