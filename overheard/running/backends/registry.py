"""Finds a scenario's back end."""

from overheard.errors import InputError
from overheard.running.backends.base import Backend, ProcessBackend
from overheard.running.backends.emulated import Emulated
from overheard.running.backends.radios import Radios
from overheard.running.backends.slot import Slot
from overheard.scenario.backends import BackendName
from overheard.scenario.model import Scenario

_KINDS: dict[BackendName, type[Backend]] = {"slot": Slot, "zmq": Emulated, "hardware": Radios}


def backend_of(scenario: Scenario) -> Backend:
    return _KINDS[scenario.run.backend](scenario)


def process_backend_of(scenario: Scenario) -> ProcessBackend:
    """For processes that are started by hand."""
    if not isinstance(backend := backend_of(scenario), ProcessBackend):
        raise InputError(f"back end {scenario.run.backend} runs in one process; use overheard run")
    return backend
