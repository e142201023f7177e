"""A bench as one scenario uses it: each radio with its roles, and the timing that they share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from hw_configs.bench import FORMAT_VERSION, Bench, BenchError, RadioSettings
from hw_configs.catalogue import profiles
from hw_configs.safety import check_bench
from mac.frames import MAX_PAIRS
from mac.logs import ROLES, node_name
from overheard.errors import InputError
from overheard.files import read_toml
from overheard.scenario.keys import explain, nearest
from overheard.scenario.model import Scenario
from radio.streaming.stream import MAX_TURNAROUND_S, MIN_TURNAROUND_BLOCKS
from radio.units import samples_in
from sim_backend.virtual.settings import VirtualSettings

Model = TypeVar("Model", bound=BaseModel)

# One block to fill and one to queue, and two for the host to be late by.
_VIRTUAL_SPARE_BLOCKS = 4
_UNMEASURED_TURNAROUND_S = 0.06
_MAX_CRYSTAL_PPM = 200
_NODE_NAMES = [node_name(role, index) for index in range(MAX_PAIRS) for role in ROLES]


@dataclass(frozen=True)
class Rig:
    path: Path
    bench: Bench
    virtual: VirtualSettings | None
    roles: dict[str, tuple[str, ...]]  # the nodes on each radio that the scenario uses
    on_wall_clock: bool

    @property
    def block_samples(self) -> int:
        return samples_in(self.bench.block_s)

    @property
    def turnaround_s(self) -> float:
        bench, virtual = self.bench, self.virtual
        if bench.turnaround_s is not None:
            return bench.turnaround_s
        if virtual is None:
            return max(_UNMEASURED_TURNAROUND_S, MIN_TURNAROUND_BLOCKS * bench.block_s)
        return min(
            virtual.latency_s + virtual.jitter_s + _VIRTUAL_SPARE_BLOCKS * bench.block_s, MAX_TURNAROUND_S
        )

    @property
    def shares_radios(self) -> bool:
        return any(len(nodes) > 1 for nodes in self.roles.values())

    @property
    def has_scenario_links(self) -> bool:
        """Whether what lies between two nodes is whatever the scenario says."""
        return self.virtual is not None and not self.shares_radios

    def radio_of(self, node: str) -> str:
        return next(name for name, nodes in self.roles.items() if node in nodes)


def rig_of(scenario: Scenario) -> Rig:
    path = bench_path(scenario.hardware.bench)
    with blaming_the_bench(path):
        bench = read_bench(path)
        virtual = None if bench.virtual is None else _validated(VirtualSettings, bench.virtual, "virtual.")
        if virtual is not None and not bench.radios:
            bench = bench.model_copy(update={"radios": dict.fromkeys(scenario.role_nodes(), RadioSettings())})
        check_bench(bench)
        rig = Rig(path, bench, virtual, _roles(bench, scenario), virtual is None or scenario.hardware.paced)
        for fault in _rig_faults(rig):
            raise BenchError(fault)
    return rig


def bench_path(name: str | None) -> Path:
    known = profiles()
    if name is None:
        raise InputError(f"radios need --bench: a file, or one of {', '.join(known)}")
    if name.lower() in known:
        return known[name.lower()]
    if not (path := Path(name).expanduser()).exists():
        raise InputError(
            f"the bench {name} is neither a file nor a profile; the nearest is {nearest(name, known)}"
        )
    return path


def read_bench(path: Path) -> Bench:
    """Checks each key by itself, and no more."""
    tables = read_toml(path, "bench")
    # First, as a newer format's keys would be taken for misspellings.
    if isinstance(version := tables.get("format_version"), int) and version > FORMAT_VERSION:
        raise BenchError(f"it has format_version {version}, from a newer Overheard")
    return _validated(Bench, tables)


@contextmanager
def blaming_the_bench(path: Path) -> Iterator[None]:
    try:
        yield
    except BenchError as error:
        raise InputError(f"the bench {path}: {error}") from None


def _validated(model: type[Model], tables: dict[str, object], prefix: str = "") -> Model:
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        raise BenchError(explain(error, model, prefix)) from None


def _roles(bench: Bench, scenario: Scenario) -> dict[str, tuple[str, ...]]:
    radio_of: dict[str, str] = {}
    for name, radio in bench.radios.items():
        for node in radio.roles or (name.lower(),):
            if node not in _NODE_NAMES:
                raise BenchError(
                    f"radios.{name} has the unknown role {node}; list its roles, "
                    f'as in roles = ["{nearest(node, _NODE_NAMES)}"]'
                )
            if radio_of.setdefault(node, name) != name:
                raise BenchError(f"both radios.{radio_of[node]} and radios.{name} have the role {node}")
    roles: dict[str, tuple[str, ...]] = {}
    for node in scenario.role_nodes():
        if node not in radio_of:
            raise BenchError(f"no radio has the role {node}")
        roles[radio_of[node]] = (*roles.get(radio_of[node], ()), node)
    return roles


def _rig_faults(rig: Rig) -> Iterator[str]:
    least_s = MIN_TURNAROUND_BLOCKS * rig.bench.block_s
    if rig.turnaround_s < least_s and not math.isclose(rig.turnaround_s, least_s):
        yield f"turnaround_s must be at least {least_s:g}, which is {MIN_TURNAROUND_BLOCKS} times block_s"
    if (virtual := rig.virtual) is not None:
        for name in (*virtual.crystal_ppm, *virtual.start_s, *(fault.radio for fault in virtual.faults)):
            if name not in rig.bench.radios:
                likeliest = nearest(name, rig.bench.radios)
                yield f"[virtual] names the unknown radio {name}; the nearest is {likeliest}"
        if any(abs(ppm) > _MAX_CRYSTAL_PPM for ppm in virtual.crystal_ppm.values()):
            yield f"virtual.crystal_ppm must be within {_MAX_CRYSTAL_PPM} of 0"
        if any(start_s < 0 for start_s in virtual.start_s.values()):
            yield "virtual.start_s must be 0 or more"
