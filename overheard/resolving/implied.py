"""Defaults that follow from other keys, and so must follow again when an override changes those."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from overheard.errors import InputError
from overheard.resolving.conditions import agent_takes
from overheard.scenario.keys import flatten
from overheard.scenario.model import MAX_SLOTS, MacSettings, RunSettings, Scenario, validate_tables
from overheard.scenario.nesting import Tables, assign
from overheard.wiring.traffic import load, slotted_trace

ENGINE_DATA_S = 0.02

# A key that only one choice uses selects that choice.
_SELECTS = {
    "hardware.bench": ("run.backend", "hardware"),
    "agent.access": ("agent.name", "fixed"),
    "pu.trace": ("pu.traffic", "trace"),
    "pu.period_s": ("pu.traffic", "periodic"),
    "pu.schedule": ("pu.mac", "schedule"),
    "pu.access": ("pu.mac", "aloha"),
}
_DEFAULT_SLOTS = RunSettings().slots


def lay_over(tables: Tables, overrides: Mapping[str, Any]) -> Tables:
    """An override's choice wins over the tables', even if it only selects it."""
    tables, below = copy.deepcopy(tables), flatten(tables)
    for key, (choice, selected) in _SELECTS.items():
        if overrides.get(key) is None or choice in overrides:
            continue
        if key == "agent.access" and choice in below:
            if agent_takes(str(below[choice]), "access"):
                continue
            del tables["agent"]  # its options and checkpoint are another agent's
        assign(tables, choice, selected)
    if "pu.trace" in below and overrides.get("pu.trace", below["pu.trace"]) != below["pu.trace"]:
        assign(tables, "pu.trace_bin_s", None)  # it described the other file
    for key, value in overrides.items():
        assign(tables, key, value)
    return tables


def with_choices(tables: Tables) -> Scenario:
    """With the implied defaults that need no other file."""
    tables, given = copy.deepcopy(tables), flatten(tables)
    for key, (choice, selected) in _SELECTS.items():
        if key in given and choice not in given:
            given[choice] = selected
            assign(tables, choice, selected)
    if "mac.data_s" not in given and _data_s(given) != MacSettings().data_s:
        assign(tables, "mac.data_s", _data_s(given))
    return validate_tables(tables)


def completed(tables: Tables, cut_to_trace: bool = False, keeps_rate: bool = False) -> Scenario:
    """With the length of a trace, and with the mean of a trace or a period as `pu.arrival_rate`."""
    scenario = with_choices(tables)
    if scenario.pu.traffic == "trace":
        slots, length = scenario.run.slots, default_slots(scenario)
        if "slots" not in scenario.run.model_fields_set:
            if (slots := length) > MAX_SLOTS:
                raise InputError(
                    f"{scenario.pu.trace} lasts {slots:,} slots, and the limit is {MAX_SLOTS:,}; "
                    "look for a stray time stamp, or set run.slots"
                )
        elif cut_to_trace and not scenario.pu.trace_loop:
            slots = min(slots, length)
        scenario = scenario.replacing("run", slots=slots)
    if scenario.pu.follows_arrival_rate or keeps_rate:
        return scenario
    return scenario.replacing("pu", arrival_rate=min(load(scenario), 1.0))


def default_slots(scenario: Scenario) -> int:
    if scenario.pu.traffic != "trace":
        return _DEFAULT_SLOTS
    return max(slotted_trace(scenario).slots, _DEFAULT_SLOTS if scenario.pu.trace_loop else 1)


def without_implied(recorded: Tables) -> Tables:
    """A record has every key. Those that are what they would be if left out were not asked for."""
    given, scenario = flatten(recorded), validate_tables(recorded)
    implied: dict[str, Any] = dict(selection for key, selection in _SELECTS.items() if key in given)
    implied |= {"mac.data_s": _data_s(given), "pu.trace_start": "beginning"}
    with suppress(InputError):  # a trace that is gone may be about to be replaced
        implied["run.slots"] = default_slots(scenario)
    if not scenario.pu.follows_arrival_rate:
        implied["pu.arrival_rate"] = scenario.pu.arrival_rate
    for key, value in implied.items():
        if given.get(key) == value:
            assign(recorded, key, None)
    return recorded


def _data_s(given: Mapping[str, Any]) -> float:
    return (
        MacSettings().data_s if str(given.get("engine.name", "fixed")).lower() == "fixed" else ENGINE_DATA_S
    )
