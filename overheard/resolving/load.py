"""From a TOML file and overrides to a checked scenario."""

import functools
import os
import sys
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from overheard.errors import InputError
from overheard.files import read_toml
from overheard.resolving.consistency import check_consistency
from overheard.resolving.effects import Displaced, Unused, unused_keys
from overheard.resolving.implied import completed, lay_over, with_choices, without_implied
from overheard.scenario.keys import flatten, may_be_left_out
from overheard.scenario.model import Scenario
from overheard.scenario.model import validate_tables as validate_tables
from overheard.scenario.nesting import Tables, assign, nested
from overheard.scenario.paths import anchor_paths, with_kept_inputs
from overheard.scenario.trace import read_trace

ScenarioSource = Scenario | Mapping[str, Any] | str | os.PathLike[str] | None
RECORDED_SCENARIO = "scenario.toml"


@dataclass(frozen=True)
class Layers:
    """A source's tables, and the overrides that lie over them."""

    tables: Tables
    overrides: dict[str, Any]  # by dotted key; None leaves a key out
    is_recorded: bool  # the source was accepted once, perhaps by a release that refused less

    def merged(self) -> Tables:
        return lay_over(self.tables, self.overrides)

    def scenario(self, tables: Tables | None = None) -> Scenario:
        """With every key kept, whether it has an effect or not."""
        is_new_trace = "pu.trace" in self.overrides and "run.slots" not in self.overrides
        scenario = completed(tables or self.merged(), cut_to_trace=is_new_trace)
        check_consistency(scenario)
        if scenario.pu.traffic == "trace" and scenario.pu.trace is not None:
            _say_if_cut_short(scenario.pu.trace, scenario.pu.trace_bin_s)
        return scenario

    def unused(self) -> dict[str, Unused]:
        """The keys that have no effect."""
        return unused_keys(completed(self.merged(), cut_to_trace=True, keeps_rate=True), self._may_load)

    def _may_load(self, *keys: str) -> bool:
        """Opening a record runs none of its code. A plug-in is asked only about what an override brings."""
        return not self.is_recorded or any(self.overrides.get(key) is not None for key in keys)

    def refused(self, unused: Mapping[str, Unused]) -> list[str]:
        """Those that were asked for: by an override, or by a file in which they had no effect either."""
        if not unused:
            return []
        try:
            before: Collection[str] = unused_keys(with_choices(self.tables), lambda *_: not self.is_recorded)
        except InputError:  # only the overrides make it a scenario
            before = unused

        def is_refused(key: str) -> bool:
            if any(f"{key}.".startswith(f"{given}.") for given in self.overrides):
                return True
            return not self.is_recorded if key in before else unused[key].displaced is Displaced.REFUSED

        return list(filter(is_refused, unused))


def load_scenario(
    source: ScenarioSource = None, overrides: Mapping[str, Any] | None = None, *, used: Collection[str] = ()
) -> Scenario:
    """`source` is a TOML file, its tables, a scenario or a run directory.

    `overrides` maps dotted keys to values. A path in a file counts from the file's folder, and one in an
    override from the working directory. A key that has no effect is refused, unless it is in `used`: those
    to which the caller gives one.
    """
    layers = layers_of(source, overrides)
    unused = {key: why for key, why in layers.unused().items() if key not in used}
    refused, tables = layers.refused(unused), layers.merged()
    for key in unused.keys() - refused:
        if unused[key].displaced is Displaced.DROPPED:
            assign(tables, key, None)
    scenario = layers.scenario(tables)
    for key in refused:
        raise InputError(unused[key].refusal)
    return scenario


def layers_of(source: ScenarioSource = None, overrides: Mapping[str, Any] | None = None) -> Layers:
    is_recorded = True
    if isinstance(source, Scenario):
        tables = source.as_tables()
    elif source is None or isinstance(source, Mapping):
        tables, is_recorded = nested(source or {}), False
    elif (path := Path(source)).is_dir():
        tables = recorded_tables(path)
    else:
        is_recorded = path.name == RECORDED_SCENARIO and path.with_name("run.json").exists()
        tables = anchor_paths(nested(read_toml(path, "scenario")), path.parent, is_recorded)
    given = {
        key: None if str(value).lower() == "none" and may_be_left_out(Scenario, key) else value
        for key, value in flatten(nested(overrides or {}, keeps_none=True)).items()
    }
    given = flatten(anchor_paths(nested(given, keeps_none=True), Path.cwd()))
    tables = anchor_paths(tables, Path.cwd(), is_recorded)
    return Layers(without_implied(tables) if is_recorded else tables, given, is_recorded)


def recorded_tables(run_dir: Path) -> dict[str, Any]:
    return with_kept_inputs(read_toml(run_dir / RECORDED_SCENARIO, "scenario"), run_dir)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, such as pu.arrival_rate=0.4, not {assignment!r}")
        overrides[key.strip()] = parse_value(text)
    return overrides


def parse_value(text: str) -> Any:
    """As TOML, or else as a bare string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()


@functools.cache
def _say_if_cut_short(path: str, bin_s: float | None) -> None:
    if (file := read_trace(path, bin_s)).cut_short:
        print(
            f"note: {path} ends inside a packet; its {file.trace.packets} whole ones are used",
            file=sys.stderr,
        )
