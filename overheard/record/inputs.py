"""The files that a run rested on, so that it is repeated and resumed with those very files or not at all."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from overheard.errors import InputError
from overheard.inputs.ledger import (
    FOLDER,
    Input,
    Ledger,
    change_in,
    copy_of,
    first_addition,
    rested_on,
    sha256_of,
)
from overheard.inputs.watch import Watch, plugin_file
from overheard.record.checkpoint import FOLDER as CHECKPOINT_FOLDER
from overheard.scenario.keys import flatten
from overheard.scenario.model import Scenario

PLUGIN_KEYS = ("agent.name", "engine.name")


def named_paths(tables: Mapping[str, Any]) -> dict[str, str]:
    """By scenario key. The path of an agent or engine is without its class.

    A bench file is left out: a repeat must obey its present caps, not those of the time.
    """
    keys = flatten(tables)
    paths = {key: keys.get(key) for key in ("pu.trace", "agent.checkpoint")}
    paths |= {key: plugin_file(str(keys.get(key, ""))) for key in PLUGIN_KEYS}
    return {key: str(path) for key, path in paths.items() if path}


def files_at(path: Path) -> list[Path]:
    """The file, or a run directory's checkpoints."""
    return sorted((path / CHECKPOINT_FOLDER).glob("*.npz")) if path.is_dir() else [path]


def watch_of(scenario: Scenario) -> Watch:
    options = [value for value in (scenario.agent.model_extra or {}).values() if isinstance(value, str)]
    return Watch(dict(zip(PLUGIN_KEYS, (scenario.agent.name, scenario.engine.name), strict=True)), options)


def keep_inputs(scenario: Scenario, watch: Watch, run_dir: Path) -> None:
    """Those that the scenario names, and all that `watch` has seen or will see."""
    ledger = Ledger(run_dir)
    for key, path in named_paths(scenario.as_tables()).items():
        for file in files_at(Path(path)) if key not in PLUGIN_KEYS else ():
            ledger.keep(Input(key, "named", str(file), sha256_of(file)))
    watch.tell(ledger.keep)


def with_kept_inputs(tables: dict[str, Any], run_dir: Path) -> dict[str, Any]:
    """Names a file's copy if the original has changed or gone."""
    for key, path in named_paths(tables).items():
        # Overheard 0.1 kept each under its key.
        for copy in (copy_of(path, run_dir), run_dir / FOLDER / key / Path(path).name):
            if copy.is_dir() or (copy.is_file() and sha256_of(copy) != sha256_of(path)):
                section, name = key.split(".")
                tables[section][name] = tables[section][name].replace(path, str(copy.resolve()), 1)
                break
    return tables


def refuse_changed_inputs(run_dir: Path, scenario: Scenario) -> None:
    """Before a run goes on. What a plug-in has itself overwritten is left for the replay to judge."""
    if change := _first_change(run_dir, scenario, rested_on(Ledger(run_dir).read())):
        raise InputError(f"{run_dir} cannot go on, as {change}")


class Repeat:
    """Holds a scenario that comes from a run directory to that run's files, but for those of `overrides`."""

    def __init__(self, source: object, overrides: Mapping[str, Any]) -> None:
        is_run = isinstance(source, str | os.PathLike) and Path(source).is_dir()
        self._run_dir = Path(os.fspath(source) if is_run else "")  # type: ignore[call-overload]
        keys = {key.lower() for key in flatten(overrides)}
        self._inputs = (
            [each for each in Ledger(self._run_dir).read() if each.key not in keys] if is_run else []
        )
        # Any other key may have the plug-in read other files.
        self._is_same = bool(self._inputs) and keys <= {"run.backend", "run.slots", "run.warmup_slots"}

    def check(self, scenario: Scenario) -> None:
        self._refuse(_first_change(self._run_dir, scenario, rested_on(self._inputs, with_overwritten=True)))

    def check_start(self, read: Sequence[Input]) -> None:
        """`read` is what the plug-ins have used so far in the repeat."""
        self._refuse(first_addition(self._inputs, read) if self._is_same else "")

    def _refuse(self, change: str) -> None:
        if change:
            raise InputError(
                f"{self._run_dir} cannot be repeated, as {change}. "
                "To run with today's files, name the agent or engine again"
            )


def _first_change(run_dir: Path, scenario: Scenario, inputs: Sequence[Input]) -> str:
    """Only a named file is ever taken from its copy, as a plug-in may know another by its full path."""
    in_use = named_paths(scenario.as_tables())
    named = {each.key: each.path for each in inputs if each.kind == "named"}
    for file in inputs:
        if file.kind == "named" and file.key not in in_use:
            continue
        copy = run_dir / file.copy
        is_kept = bool(file.copy) and sha256_of(copy) == file.sha256
        from_copies = file.key in in_use and Path(in_use[file.key]).is_relative_to(
            (run_dir / FOLDER).resolve()
        )
        change = change_in(file)
        if not from_copies or not Path(file.path).is_absolute():
            pass
        elif is_kept and (
            file.kind == "named" or not (Path(file.path).exists() or Path(named[file.key]).exists())
        ):
            change = ""  # its copy is in use, or the whole folder has moved
        elif not is_kept and file.sha256 and not change:
            change = (
                f"{named[file.key]} has changed or gone, and there is no copy of {file} to go with its copy"
            )
        if change:
            return change + (f"; put back the copy in {copy}" if is_kept else "")
    return ""
