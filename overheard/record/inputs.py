"""The files that a run rested on, so that it is repeated and resumed with those very files or not at all."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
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
# Any other key may have a plug-in read other files.
_READ_NO_FILES = {"run.backend", "run.slots", "run.warmup_slots"}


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
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        self._run_dir = path if path is not None and path.is_dir() else None
        self._overridden = {key.lower() for key in flatten(overrides)}
        self._recorded = Ledger(self._run_dir).read() if self._run_dir else []

    def check(self, scenario: Scenario) -> None:
        if self._run_dir is not None:
            inputs = rested_on(self._still_named(self._recorded), with_overwritten=True)
            self._refuse(_first_change(self._run_dir, scenario, inputs))

    def check_start(self, read: Sequence[Input]) -> None:
        """`read` is what the plug-ins have used so far in the repeat."""
        if self._run_dir is None or not read:
            return
        if not self._recorded:
            self._refuse(_first_newer(self._run_dir, self._still_named(read)))
        elif self._overridden <= _READ_NO_FILES:
            self._refuse(first_addition(self._recorded, read))

    def _still_named(self, inputs: Sequence[Input]) -> list[Input]:
        return [each for each in inputs if each.key not in self._overridden]

    def _refuse(self, change: str) -> None:
        if change:
            raise InputError(
                f"{self._run_dir} cannot be repeated, as {change}. "
                "To run with today's files, name the agent or engine again"
            )


def _first_change(run_dir: Path, scenario: Scenario, inputs: Sequence[Input]) -> str:
    """Only a named file is ever taken from its copy, as a plug-in may know another by its full path."""
    in_use, copies = named_paths(scenario.as_tables()), (run_dir / FOLDER).resolve()
    originals = {each.key: Path(each.path) for each in inputs if each.kind == "named"}
    for file in inputs:
        if file.kind == "named" and file.key not in in_use:
            continue
        path, copy, change = Path(file.path), run_dir / file.copy, change_in(file)
        is_kept = bool(file.copy) and sha256_of(copy) == file.sha256
        if path.is_absolute() and Path(in_use.get(file.key, "")).is_relative_to(copies):
            original = originals.get(file.key, path)
            has_moved = not (path.exists() or original.exists())
            if is_kept and (file.kind == "named" or has_moved):
                continue
            if not is_kept and file.sha256 and not change:
                change = f"{original} has changed, and its copy would not find {file}"
        if change:
            return change + (f"; put back the copy in {copy}" if is_kept else "")
    return ""


def _first_newer(run_dir: Path, read: Sequence[Input]) -> str:
    """A run of Overheard 0.1 lists no files, so their times are all that there is to go by."""
    manifest = run_dir / "run.json"
    if not manifest.exists():
        return ""
    began_s = datetime.fromisoformat(json.loads(manifest.read_bytes())["created"]).timestamp() + 1
    newer = [each for each in rested_on(read) if each.sha256 and Path(each.path).stat().st_mtime > began_s]
    # If even a file that is known to be the same is newer, they have all been copied or checked out.
    if any(each.kind == "named" for each in newer):
        return ""
    return next((f"{each} was saved after the run began" for each in newer if each.kind != "mentioned"), "")
