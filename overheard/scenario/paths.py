"""The files that a scenario names: where they count from, and their copies in a run directory."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from overheard.inputs.ledger import FOLDER, sha256_of
from overheard.inputs.names import absolute, anchored, is_plugin, source_of
from overheard.scenario.keys import flatten, matching
from overheard.scenario.model import INPUT_KEYS, PATH_KEYS, PLUGIN_KEYS, Scenario
from overheard.scenario.nesting import Tables, assign


def plugin_names(tables: Mapping[str, Any]) -> dict[str, str]:
    """By scenario key, built-in names too."""
    return matching(flatten(tables), PLUGIN_KEYS)


def naming_tables(scenario: Scenario) -> Tables:
    """Those in which plug-ins, their options and input files are named."""
    return scenario.model_dump(include={"pu", "agent", "agents", "engine"})


def plugins_of(scenario: Scenario) -> dict[str, str]:
    """The names of the user's plug-ins, by scenario key."""
    return {key: name for key, name in plugin_names(naming_tables(scenario)).items() if is_plugin(name)}


def named_paths(tables: Mapping[str, Any]) -> dict[str, str]:
    """By scenario key. The path of a plug-in is that of its file.

    A bench file is left out: a repeat must obey its present caps, not those of the time.
    """
    sources = {key: source_of(name) for key, name in plugin_names(tables).items()}
    files = {key: str(source.file) for key, source in sources.items() if source and source.file}
    return {key: path for key, path in matching(flatten(tables), INPUT_KEYS).items() if path} | files


def with_kept_inputs(tables: Tables, run_dir: Path) -> Tables:
    """Names a file's copy if the original has changed or gone."""
    values, copies = flatten(tables), (run_dir / FOLDER).resolve()
    for key, path in named_paths(tables).items():
        # Overheard 0.1 kept each under its key.
        for kept in (
            f"{copies}{values[key]}",
            values[key].replace(path, str(copies / key / Path(path).name)),
        ):
            copy = Path(named_paths({key: kept}).get(key, path))
            is_copy = copy.is_relative_to(copies) and copy != Path(path)
            if is_copy and (copy.is_dir() or (copy.is_file() and sha256_of(copy) != sha256_of(path))):
                assign(tables, key, kept)
                break
    return tables


def anchor_paths(tables: Tables, folder: Path, is_recorded: bool = False) -> Tables:
    """Makes each path absolute. A module that a record names without a folder was an installed one."""
    plugins = plugin_names(tables)
    for key, value in matching(flatten(tables), PATH_KEYS).items():
        if key in plugins:
            assign(tables, key, anchored(value, folder, searches=not is_recorded))
        elif key != "hardware.bench" or value.lower().endswith(".toml") or os.sep in value:
            assign(tables, key, absolute(value, folder))
    return tables
