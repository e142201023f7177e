"""Back end `slot`: all the nodes in one loop, in this process."""

from collections.abc import Iterator
from contextlib import contextmanager

from mac.tuning import Burst, Transmission
from overheard.errors import RunError
from overheard.record.reader import Run
from overheard.record.writer import RecordWriter
from overheard.running.backends.base import Backend
from overheard.running.handover import OUT_OF_SLOTS, Handover, Send
from overheard.running.live import shown
from overheard.running.replay import check_repeats
from overheard.running.simulation import Agents, Simulation, all_agents, record_simulation
from overheard.wiring.blame import blaming

# What a slot's outcome is. Readings such as the SNR count only through the decisions that they lead to.
_OUTCOMES = {
    "pu_tx": ["queue", "arrivals", "sent", "acked", "heard_arq"],
    "pu_rx": ["arq", "cqi", "delivered"],
    "su_tx": ["state", "access", "sent", "power_dbm", "modulation_order", "frame_bytes"],
    "su_rx": ["frames"],
}


class Slot(Backend):
    def plan(self) -> None:
        self._simulation = Simulation(self.scenario)
        self._resumed: Run | None = None

    def catch_up(self, run: Run, agents: Agents, is_ours: bool) -> int:
        simulation, self._resumed = self._simulation, run
        with simulation.watched():
            for logged in run.blocks():
                simulation.advance(agents, len(logged))
                again = simulation.take_block()
                for role, columns in _OUTCOMES.items():
                    check_repeats(run, getattr(again, role), getattr(logged, role), columns)
        return run.slots

    def play(self, agents: Agents, writer: RecordWriter, progress: bool, live: bool) -> None:
        if self._resumed is not None:
            self._resumed.rewind(self._simulation.channel.slot)
        with shown(writer.path, progress, live):
            record_simulation(self._simulation, agents, writer)

    @contextmanager
    def live_link(self) -> Iterator[Send]:
        scenario = self.scenario
        handover = Handover()
        simulation, agents = Simulation(scenario, handover), all_agents(scenario)

        def send(burst: Burst) -> Transmission:
            handover.bursts.put(burst)
            while handover.transmissions.empty():
                if simulation.channel.slot >= scenario.run.slots:
                    raise RunError(OUT_OF_SLOTS)
                with blaming():
                    simulation.advance(agents, 1)
            simulation.take_rows()
            return handover.transmissions.get()

        yield send
