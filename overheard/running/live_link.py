"""A running testbed whose SU sends one burst at a time, as its caller asks. Exams probe through it."""

import queue
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from mac.tuning import Burst, Transmission
from overheard.errors import RunError
from overheard.running.rendezvous import private_address
from overheard.running.simulation import Simulation, all_agents
from overheard.scenario.model import Scenario
from overheard.wiring import network
from overheard.wiring.blame import blaming

Send = Callable[[Burst], Transmission]

_POLL_S = 0.05
_OUT_OF_SLOTS = "the run's slots ended before the SU could send"


def live_link(scenario: Scenario) -> AbstractContextManager[Send]:
    """Each burst goes out in the next slot that the scenario's agent and guard choose. No record is kept.

    On virtual time the testbed stands still between bursts, so the same calls give the same results. On the
    wall clock it streams on, and the SU is silent.
    """
    return {"slot": _on_slot, "zmq": _on_zmq, "hardware": _on_radios}[scenario.run.backend](scenario)


def unrealisable(scenario: Scenario) -> str | None:
    """Why the scenario's bench cannot give its links, fading or interferers. None if it can.

    Path loss beyond a real bench's own is given, by attenuating the SU's data.
    """
    if scenario.run.backend != "hardware":
        return None
    from overheard.wiring.radios.realism import impossibilities, path_loss_shortfall
    from overheard.wiring.radios.rig import rig_of

    rig = rig_of(scenario)
    return next(
        impossibilities(scenario, rig, network.slot_plan(scenario)), path_loss_shortfall(scenario, rig)
    )


class Handover:
    """A tuner that waits for each burst from the caller.

    On the wall clock nothing can wait, so the SU is silent meanwhile, for at most `patience_s`.
    """

    def __init__(self, patience_s: float | None = None) -> None:
        self._patience_s, self._idle_since_s = patience_s, time.monotonic()
        self.bursts: queue.SimpleQueue[Burst | None] = queue.SimpleQueue()
        self.transmissions: queue.SimpleQueue[Transmission] = queue.SimpleQueue()
        self.stop = threading.Event()

    def next_burst(self) -> Burst | None:
        if self.stop.is_set():
            return None
        if self._patience_s is not None and self.bursts.empty():
            if time.monotonic() - self._idle_since_s > self._patience_s:
                raise RunError(
                    f"muted, as the engine asked for no probe within emulator.stall_s = {self._patience_s:g}"
                )
            return None
        self._idle_since_s = time.monotonic()
        return self.bursts.get()

    def learn(self, transmission: Transmission) -> None:
        self.transmissions.put(transmission)

    def close(self) -> None:
        self.stop.set()
        self.bursts.put(None)

    def send(self, burst: Burst, workers: Collection[Future[Any]]) -> Transmission:
        """For a testbed that runs in `workers`."""
        self.bursts.put(burst)
        while True:
            ended = all(worker.done() for worker in workers)
            try:
                return self.transmissions.get(timeout=_POLL_S)
            except queue.Empty:
                if ended:
                    errors = [error for worker in workers if (error := worker.exception())]
                    raise RunError(str(errors[0]) if errors else _OUT_OF_SLOTS) from None


@contextmanager
def _on_slot(scenario: Scenario) -> Iterator[Send]:
    handover = Handover()
    simulation, agents = Simulation(scenario, handover), all_agents(scenario)

    def send(burst: Burst) -> Transmission:
        handover.bursts.put(burst)
        while handover.transmissions.empty():
            if simulation.channel.slot >= scenario.run.slots:
                raise RunError(_OUT_OF_SLOTS)
            with blaming():
                simulation.advance(agents, 1)
        simulation.take_rows()
        return handover.transmissions.get()

    yield send


@contextmanager
def _on_zmq(scenario: Scenario) -> Iterator[Send]:
    """Threads stand in for the five processes, so that the caller can hand over each burst."""
    from overheard.running.node import run_on_emulator
    from overheard.running.station import Station
    from sim_backend.zmq_link.broker import Broker

    handover = Handover()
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
            on_wait=_ignore,
            on_start=_ignore,
            on_note=_ignore,
        ) as broker,
        ThreadPoolExecutor(len(stations) + 1) as pool,
    ):
        workers = [pool.submit(broker.serve)]
        workers += [
            pool.submit(run_on_emulator, station, scenario, address, _ignore, handover.stop)
            for station in stations
        ]
        try:
            yield lambda burst: handover.send(burst, workers)
        finally:
            handover.close()


@contextmanager
def _on_radios(scenario: Scenario) -> Iterator[Send]:
    from overheard.running.radios.in_process import all_playing
    from overheard.wiring.radios.preflight import ready_rig
    from overheard.wiring.radios.virtual import radios_served

    rig = ready_rig(scenario)
    handover = Handover(scenario.emulator.stall_s if rig.on_wall_clock else None)
    with (
        radios_served(scenario, rig) as served,
        all_playing(scenario, rig, served, _ignore, handover.stop, handover) as workers,
    ):
        try:
            yield lambda burst: handover.send(burst, workers.values())
        finally:
            handover.close()


def _ignore(*_: object) -> None:
    pass
