"""Turns a file, a data frame or an array into checked responses."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from overheard.errors import InputError
from overheard.irt_input import fixed_width, long, wide
from overheard.irt_input.columns import Roles, from_columns, labels
from overheard.tables import Table, read_table
from psychometrics.bank import ItemBank
from psychometrics.notes import Note
from psychometrics.responses import Responses, make_responses

Names = str | Sequence[str]


def read(
    data: Any,
    *,
    items: Names | None = None,
    ignore: Names = (),
    as_item: Names = (),
    reverse: Names = (),
    id_column: str | None = None,
    group_column: str | None = None,
    count_column: str | None = None,
    item_column: str | None = None,
    score_column: str | None = None,
    groups: Sequence[object] | None = None,
    counts: Sequence[int] | None = None,
    na_is_group: bool | None = None,
    lowest_score: int = 0,
    missing: Sequence[float] | None = None,
    sheet: str | None = None,
    bank: ItemBank | None = None,
) -> Responses:
    """Responses from a path, a data frame, a mapping of columns, or a person x item array (NaN: missing).

    A table has a row for each person, for each pattern with its count, or for each response.
    `items` names an array's columns, or picks a table's, as `ignore` does by leaving some out. `as_item`
    keeps columns that are named like covariates, and `reverse` turns items round. The columns of ids and of
    groups, by default `id` and `group`, are never items. A `bank` settles which names are items and groups.
    Every function of `irt` that takes `data` also takes these options.
    """
    chosen = None if items is None else name_list(items)
    named = Roles(id_column, group_column, count_column, item_column, score_column, name_list(ignore))
    options: dict[str, Any] = {
        "lowest_score": lowest_score,
        "missing": () if missing is None else np.ravel(missing),
        "reverse": name_list(reverse),
        "groups": None if groups is None else labels(groups),
        "counts": counts,
    }
    if isinstance(data, Responses):
        given = any(option is not None for option in (items, groups, counts, na_is_group))
        if given or named != Roles() or as_item or reverse or lowest_score or missing or sheet:
            raise InputError("these responses are already read; give the reading options to `read`")
        return data
    roles = replace(named, items=chosen, also_items=name_list(as_item))
    notes: list[Note] = []
    if isinstance(data, str | os.PathLike):
        table = _read_file(Path(data), roles, sheet, notes)
    elif hasattr(data, "keys") or hasattr(data, "columns"):
        table = from_columns(data)
        na_is_group = na_is_group is not False  # Python has other ways to say "missing"
    elif named != Roles():
        raise InputError("an array has no named columns; slice it, and give groups= and counts=")
    else:
        return make_responses(_numbers(data), items=chosen, **options)
    if na_is_group is None and bank and list(bank.means) != [""]:
        na_is_group = "NA" in bank.means
    return _from_table(
        table, roles, [*bank.steps, *bank.set_aside] if bank else [], na_is_group, options, notes
    )


def name_list(names: Names) -> list[str]:
    """From a list, or from one string with commas."""
    parts = names.split(",") if isinstance(names, str) else map(str, names)
    return [part.strip() for part in parts if part.strip()]


def _read_file(path: Path, roles: Roles, sheet: str | None, notes: list[Note]) -> Table:
    if fixed := fixed_width.read_fixed_width(path):
        notes.append(fixed[1])
        return fixed[0]
    table = read_table(path, expect=[roles.id or "id", roles.group or "group"], sheet=sheet)
    table, passed_over = wide.without_other_rows(table, roles)
    notes += passed_over
    return table


def _numbers(data: Any) -> np.ndarray:
    try:
        values = np.atleast_2d(data.astype(np.float64).filled(np.nan) if hasattr(data, "filled") else data)
    except ValueError as error:
        raise InputError(f"responses must be a rectangle of numbers: {error}") from None
    if values.dtype.kind in "biuf":
        return values
    # Read as a table, so that a bad cell is named.
    table = from_columns({f"item{number}": column for number, column in enumerate(values.T, 1)}, "the array")
    return np.transpose([table.numbers(name) for name in table.columns])


def _from_table(
    table: Table,
    roles: Roles,
    known_items: list[str],
    na_is_group: bool | None,
    options: dict[str, Any],
    notes: list[Note],
) -> Responses:
    def with_known_items(roles: Roles) -> Roles:
        unspoken = set(roles.open_columns(table))
        known = [name for name in (*known_items, *options["reverse"]) if table.find(name) in unspoken]
        return replace(roles, also_items=[*roles.also_items, *known])

    if found := long.long_columns(table, with_known_items(roles)):
        table, roles, note = long.pivot(table, found, roles)
        notes.append(note)
    elif unpacked := fixed_width.unpack(table, with_known_items(roles)):
        table, note = unpacked
        notes.append(note)
    parts = wide.sort_columns(table, with_known_items(roles), options["missing"], na_is_group)
    for name in ("groups", "counts"):
        if options[name] is None:
            options[name] = getattr(parts, name)
    responses = make_responses(
        parts.values, items=parts.items, ids=parts.ids, place=table.bare().place, **options
    )
    return replace(responses, notes=[*notes, *parts.notes])
