"""Every combination of a sweep's values, each checked before any run starts."""

import hashlib
import importlib.metadata
import itertools
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from overheard.errors import InputError
from overheard.inputs.names import label
from overheard.resolving.effects import Unused
from overheard.resolving.implied import default_slots, with_choices
from overheard.resolving.load import Layers, ScenarioSource, layers_of
from overheard.running.backends.registry import backend_of
from overheard.running.simulation import checked_agents
from overheard.scenario.keys import flatten
from overheard.scenario.model import Scenario, validate_tables
from overheard.scenario.nesting import choice_keys
from overheard.scenario.requests import requests
from overheard.sweeping.inputs import Inputs, named_values
from overheard.sweeping.vary import MAX_COMBINATIONS, Vary, described, labelled
from overheard.wiring.stalls import StallError

MAX_RUNS = 100_000

_NAMED_TABLE = re.compile(r"agent|engine|agents\.[^.]+")
_RANGE = re.compile(r"[\d.]{1,20}((:|-|\.\.)[\d.]{1,20}){1,2}")


@dataclass(frozen=True)
class Point:
    """One combination of values."""

    values: dict[str, Any]
    scenario: Scenario
    identity: dict[str, Any]  # all that decides its results but the seed, with files known by their content
    id: str

    def with_seed(self, seed: int) -> Scenario:
        scenario = self.scenario.replacing("run", seed=seed)
        # A preset draws its crystals from the seed, and they widen the slot that a trace is binned by.
        if scenario.channel.preset != "ideal" and scenario.run.slots == default_slots(self.scenario):
            return scenario.replacing("run", slots=default_slots(scenario))
        return scenario


@dataclass(frozen=True)
class Plan:
    vary: Vary
    points: list[Point]
    seeds: range
    inputs: Inputs


def make_plan(source: ScenarioSource, overrides: Mapping[str, Any], vary: Vary, seed_count: int) -> Plan:
    _check_size(vary, seed_count)
    for key in vary.keys() & {"seed", "run.seed"}:
        raise InputError(f"{key} is not varied by --vary; --seeds N runs N seeds, from --seed on")
    for table in filter(_NAMED_TABLE.fullmatch, vary):
        if f"{table}.name" in vary:
            raise InputError(f"{table} and {table}.name are one key; vary only one of them")
    inputs, version = Inputs(), importlib.metadata.version("overheard")
    points: dict[str, Point] = {}
    refusals: dict[str, str] = {}
    used: set[str] = set()
    labels = labelled(vary)
    for combination in itertools.product(*(zip(vary[key], labels[key], strict=True) for key in vary)):
        chosen = {key: value for key, (value, _) in zip(vary, combination, strict=True)}
        values = {key: value for key, (_, value) in zip(vary, combination, strict=True)}
        try:
            layers = _layers(source, flatten(overrides) | dotted(chosen))
            scenario, unused = _try_starting(layers, inputs)
        except InputError as error:
            where = f"at {described(values)}: " if values else ""
            raise InputError(f"{where}{error}{_hint(str(error), overrides, values)}") from None
        refusals = {key: unused[key].refusal for key in layers.refused(unused)} | refusals
        used |= {request.key for request in requests(with_choices(layers.merged()))} - unused.keys()
        identity = {"Overheard's version": version} | _identity(scenario, inputs)
        if "pu.arrival_rate" in values and not scenario.pu.follows_arrival_rate:
            identity["pu.arrival_rate"] = values["pu.arrival_rate"]  # carried for other points
        point_id = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
        if point_id in points:
            raise InputError(
                f"{described(points[point_id].values)} and {described(values)} are the same scenario; "
                "leave one out"
            )
        points[point_id] = Point(values, scenario, identity, point_id)
    # A sweep that mixes agents, engines, back ends or features may carry a key that only some of them use.
    for key in sorted(refusals.keys() - used):
        raise InputError(refusals[key])
    seeds = range(scenario.run.seed, scenario.run.seed + seed_count)
    validate_tables({"run": {"seed": seeds[-1]}})
    return Plan(labels, list(points.values()), seeds, inputs)


def _hint(error: str, overrides: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    """For what people try before they have read how values are written."""
    for table, first in (("agent", "belief"), ("engine", "model")):
        if f"unknown key {table}." in error and values.keys() & {table, f"{table}.name"}:
            example = f'{table}={first},{{name="NAME",OPTION=VALUE}}'
            return f". To give one {table} an option, write --vary '{example}'"
    if any(isinstance(value, str) and _RANGE.fullmatch(value) for value in values.values()):
        return ". --vary takes no range; list each value, as in 0.1,0.2,0.3"
    for table in ("agent", "engine"):
        if "," in (names := str(overrides.get(f"{table}.name", ""))):
            return f". To compare several, write --vary {table}={names}"
    return ""


def _check_size(vary: Vary, seed_count: int) -> None:
    if not isinstance(seed_count, Integral):
        raise InputError(f"seeds is how many to run, from seed on, not {seed_count!r}")
    if seed_count < 1:
        raise InputError(f"--seeds must be at least 1, not {seed_count}")
    combinations = math.prod(map(len, vary.values()))
    if combinations > MAX_COMBINATIONS:
        raise InputError(f"the values have more combinations than the limit of {MAX_COMBINATIONS:,}")
    if combinations * seed_count > MAX_RUNS:
        raise InputError(f"the sweep has {combinations * seed_count:,} runs; the limit is {MAX_RUNS:,}")


def dotted(values: Mapping[str, Any]) -> dict[str, Any]:
    """The scenario keys that one value of each varied key sets."""
    keys: dict[str, Any] = {}
    # A count that is varied wins over the length of a list of agents.
    for key, value in sorted(values.items(), key=lambda item: item[0] != "agent"):
        is_choice = _NAMED_TABLE.fullmatch(key) and value is not None
        keys |= choice_keys(key, value) if is_choice else flatten({key: value})
    return keys


def _layers(source: ScenarioSource, given: Mapping[str, Any]) -> Layers:
    """A sweep's own defaults: back end slot, and seeds that do not all meet a trace at the same place."""
    layers = layers_of(source, given)
    scenario, defaults = with_choices(layers.merged()), {}
    if "backend" not in scenario.run.model_fields_set:
        defaults["run.backend"] = "slot"
    if scenario.pu.traffic == "trace" and "trace_start" not in scenario.pu.model_fields_set:
        defaults["pu.trace_start"] = "seed"
    return replace(layers, overrides=layers.overrides | defaults)


def _try_starting(layers: Layers, inputs: Inputs) -> tuple[Scenario, dict[str, Unused]]:
    scenario = layers.scenario()
    if scenario.record.iq:
        raise InputError("a sweep keeps no samples, so record.iq would be lost; use overheard run")
    unused = {}
    # A plug-in that hangs fails its own runs, and not the sweep.
    with inputs.starting(scenario), suppress(StallError):
        checked_agents(scenario)
        backend_of(scenario).plan()
        unused = layers.unused()
    return scenario, unused


def _identity(scenario: Scenario, inputs: Inputs) -> dict[str, Any]:
    identity = flatten(scenario.as_tables())
    del identity["run.seed"]
    for key, value in named_values(scenario).items():
        identity[key] = f"{Path(label(value)).name} with content {inputs.digest(key, value)}"
    return identity
