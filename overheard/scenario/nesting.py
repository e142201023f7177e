"""Dotted keys, opened into the tables of a scenario file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from learning.access.agent import Agent
from learning.engines.engine import Engine
from mac.frames import MAX_PAIRS
from mac.logs import node_name
from overheard.errors import InputError
from overheard.inputs.names import name_of
from overheard.scenario.keys import flatten

MAX_NESTING = 12

Tables = dict[str, Any]
# A name as on the command line, a class, or a table of `name` and options.
Choice = str | type | Mapping[str, Any]


def nested(value: Any, depth: int = 0, keeps_none: bool = False) -> Any:
    """A copy with keys in lower case, with dotted keys opened into tables, and with classes named."""
    if depth > MAX_NESTING:
        raise InputError(f"the scenario nests deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, list | tuple):
        return [nested(item, depth + 1) for item in value]
    if isinstance(value, type):
        return name_of(value)
    if not isinstance(value, Mapping):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    tables: Tables = {}
    assigned = set()
    for key, item in value.items():
        name = str(key).lower()
        for leaf_key, leaf in flatten({name: nested(item, depth + 1 + name.count("."), keeps_none)}).items():
            if leaf_key in assigned:
                raise InputError(f"{leaf_key} is set twice")
            assigned.add(leaf_key)
            assign(tables, leaf_key, leaf, keeps_none)
    return tables


def with_plugins(
    overrides: Mapping[str, Any] | None, agent: Choice | Sequence[Choice] | None, engine: Choice | None
) -> dict[str, Any]:
    """The arguments win over `overrides`, which may yet ask for more SUs than a list of agents has."""
    keys, chosen = flatten(overrides or {}), choice_keys("agent", agent) | choice_keys("engine", engine)
    return keys | {key: value for key, value in chosen.items() if key != "su.count" or key not in keys}


def choice_keys(table: str, choice: Any) -> dict[str, Any]:
    """The keys that a `Choice` sets. A list of agents has one for each SU."""
    if table == "agent" and isinstance(choice, list | tuple):
        if not 1 <= len(choice) <= MAX_PAIRS:
            raise InputError(
                f"a list of agents has one for each SU, from 1 to {MAX_PAIRS}, not {len(choice)}"
            )
        own = (choice_keys(f"agents.{node_name('su-tx', su)}", each) for su, each in enumerate(choice))
        return {"su.count": len(choice)} | {key: value for keys in own for key, value in keys.items()}
    if isinstance(choice, Agent | Engine):
        raise InputError(f"give the class itself, {type(choice).__name__}, and not an instance of it")
    if isinstance(choice, Mapping):
        return flatten(choice, f"{table}.")
    return {} if choice is None else {f"{table}.name": choice}


def assign(tables: Any, key: str, value: Any, keeps_none: bool = False) -> None:
    """None leaves the key out. A number in the key picks one of a list of tables."""
    *parents, last = key.split(".")
    for depth, parent in enumerate(parents, start=1):
        tables = tables[int(parent)] if isinstance(tables, list) else tables.setdefault(parent, {})
        places = map(str, range(len(tables))) if isinstance(tables, list) and depth < len(parents) else ()
        if not isinstance(tables, dict) and [*parents, last][depth] not in places:
            raise InputError(f"cannot set {key}: {'.'.join(parents[:depth])} is not a table of keys")
    if value is None and not keeps_none:
        tables.pop(last, None)
    else:
        tables[last] = value
