"""The files that a run rested on, so that it is repeated and resumed with those very files or not at all."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from overheard.errors import InputError
from overheard.inputs.ledger import FOLDER, Input, Ledger, change_in, first_addition, rested_on, sha256_of
from overheard.inputs.pickled import SUFFIX
from overheard.inputs.sources import is_users
from overheard.inputs.watch import Watch
from overheard.scenario.keys import flatten, matching
from overheard.scenario.model import INPUT_KEYS, Scenario
from overheard.scenario.paths import named_paths, naming_tables, plugins_of
from overheard.wiring.checkpoint import FOLDER as CHECKPOINT_FOLDER

# Any other key may have a plug-in read other files.
_READ_NO_FILES = {"run.backend", "run.slots", "run.warmup_slots"}


def files_at(path: Path) -> list[Path]:
    """The file, or a run directory's checkpoints."""
    return sorted((path / CHECKPOINT_FOLDER).glob("*.npz")) if path.is_dir() else [path]


def watch_of(scenario: Scenario) -> Watch:
    tables = (scenario.agent, *scenario.agents.values(), scenario.engine, scenario.pu)
    options = [value for table in tables for value in (table.model_extra or {}).values()]
    return Watch(plugins_of(scenario), [value for value in options if isinstance(value, str)])


def keep_inputs(scenario: Scenario, watch: Watch, run_dir: Path) -> None:
    """Those that the scenario names, and all that `watch` has seen or will see."""
    ledger = Ledger(run_dir)
    for key, path in matching(flatten(naming_tables(scenario)), INPUT_KEYS).items():
        for file in files_at(Path(path)):
            ledger.keep(Input(key, "named", str(file), sha256_of(file)))
    watch.tell(ledger.keep)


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
            # A pickled class knows its files by their own places, unless a module of the user's finds them.
            is_beside = original.suffix != SUFFIX or any(each.kind == "code" and each.copy for each in inputs)
            has_moved = is_beside and not (path.exists() or original.exists())
            if is_kept and (file.kind == "named" or has_moved):
                continue
            if is_beside and not is_kept and file.sha256 and not change and is_users(path):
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
