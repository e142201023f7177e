"""Nodes on the ZMQ emulator."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from overheard.errors import InputError, RunError
from overheard.record.reader import Run
from overheard.running.rendezvous import default_address, near_miss
from overheard.running.station import Station
from overheard.scenario.model import Scenario
from overheard.wiring import network
from radio.frontend import FrontEndError
from sim_backend.zmq_link.frontend import ZmqFrontEnd
from sim_backend.zmq_link.turns import take_turns


def run_nodes(
    scenario: Scenario,
    names: Sequence[str],
    address: str | None,
    on_wait: Callable[[str], None],
    resumed: Run | None = None,
) -> None:
    stations = [Station(scenario, *scenario.role_nodes()[name]) for name in names]
    if resumed is not None:
        for station in stations:
            station.catch_up(resumed)
    plays = [partial(run_on_emulator, station, scenario, address, on_wait) for station in stations]
    if len(plays) == 1:
        plays[0]()
    else:
        take_turns(plays, address or default_address(scenario))


def run_on_emulator(
    station: Station,
    scenario: Scenario,
    address: str | None,
    on_wait: Callable[[str], None],
    stop: threading.Event | None = None,
) -> None:
    front_end = _join(scenario, station.name, address, on_wait)
    try:
        station.run(front_end, front_end.note, stop)
        front_end.close()
    except FrontEndError as error:
        front_end.close()
        raise RunError(str(error)) from None
    except BaseException as error:
        front_end.abort("it was interrupted" if isinstance(error, KeyboardInterrupt) else str(error))
        raise


def _join(scenario: Scenario, name: str, address: str | None, on_wait: Callable[[str], None]) -> ZmqFrontEnd:
    def say_why(message: str) -> None:
        differences = "" if address else near_miss(scenario)
        on_wait(message + (f"; an emulator runs another scenario: {differences}" if differences else ""))

    try:
        return ZmqFrontEnd(
            address or default_address(scenario),
            name,
            fingerprint=scenario.terms(),
            block_samples=network.nodes(scenario)[name].block_samples,
            join_s=scenario.emulator.join_s,
            on_wait=say_why,
        )
    except ValueError as error:
        raise InputError(str(error)) from None
    except FrontEndError as error:
        raise RunError(str(error)) from None
