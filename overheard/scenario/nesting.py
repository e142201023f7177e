"""Dotted keys, opened into the tables of a scenario file."""

import os
from collections.abc import Mapping
from typing import Any

from overheard.errors import InputError
from overheard.scenario.keys import flatten

MAX_NESTING = 12

Tables = dict[str, Any]


def nested(value: Any, depth: int = 0, keeps_none: bool = False) -> Any:
    """A copy with keys in lower case, and with dotted keys opened into tables."""
    if depth > MAX_NESTING:
        raise InputError(f"the scenario nests deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, list | tuple):
        return [nested(item, depth + 1) for item in value]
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
