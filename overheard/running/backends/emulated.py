"""Back end `zmq`: the nodes exchange IQ samples through the emulator."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from overheard.record.reader import Run
from overheard.running.backends.base import OnWait, ProcessBackend
from overheard.running.handover import Handover, Send, ignore
from overheard.running.rendezvous import private_address
from overheard.running.supervisor import Hub
from overheard.wiring import network


class Emulated(ProcessBackend):
    """What loads the signal kernels is imported where it is used, so that other back ends start quickly."""

    def plan(self) -> None:
        """It realises every scenario that has been loaded."""

    def hub(self, address: str, on_wait: OnWait, first_slot: int = 0) -> Hub:
        from overheard.running.emulator import Emulator

        return Emulator(self.scenario, address, on_wait, first_slot)

    def host(self, names: Sequence[str], address: str | None, on_wait: OnWait, resumed: Run | None) -> None:
        from overheard.running.node import run_nodes

        run_nodes(self.scenario, names, address, on_wait, resumed)

    @contextmanager
    def live_link(self) -> Iterator[Send]:
        """Threads stand in for the five processes, so that the caller can hand over each burst."""
        from overheard.running.node import run_on_emulator
        from overheard.running.station import Station
        from sim_backend.zmq_link.broker import Broker

        scenario, handover = self.scenario, Handover()
        stations = [
            Station(scenario, role, index, handover if name == "su-tx" else None)
            for name, (role, index) in scenario.role_nodes().items()
        ]
        with (
            private_address() as address,
            Broker(
                network.network(scenario, network.slot_plan(scenario)),
                address,
                fingerprint=scenario.terms(),
                join_s=scenario.emulator.join_s,
                stall_s=scenario.emulator.stall_s,
                on_wait=ignore,
                on_start=ignore,
                on_note=ignore,
            ) as broker,
            ThreadPoolExecutor(len(stations) + 1) as pool,
        ):
            workers = [pool.submit(broker.serve)]
            workers += [
                pool.submit(run_on_emulator, station, scenario, address, ignore, handover.stop)
                for station in stations
            ]
            try:
                yield lambda burst: handover.send(burst, workers)
            finally:
                handover.close()
