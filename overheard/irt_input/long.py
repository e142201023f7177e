"""Pivots a table with a row for each response into one with a row for each person."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from overheard.errors import InputError
from overheard.irt_input import names
from overheard.irt_input.columns import ArrayTable, Roles, labels
from overheard.table_formats import MAX_CELLS
from overheard.tables import Table
from psychometrics.errors import listing
from psychometrics.non_items import TELLING_REPEATS
from psychometrics.notes import Note

_OPTIONS = "--id-column, --item-column and --score-column (id_column=, item_column=, score_column=)"
_MOST_COLUMNS_CROSSED = 6


class LongColumns(NamedTuple):
    person: str | None  # None if there is only one
    item: str
    score: str


def long_columns(table: Table, roles: Roles) -> LongColumns | None:
    """None if the table is wide."""
    columns = roles.open_columns(table)

    def repeats(name: str) -> bool:
        return 3 * len(set(table.texts(name))) <= 2 * len(table.row_numbers)

    def candidates(given: str | None, kind: frozenset[str]) -> list[str]:
        return [table.column(given)] if given else names.named(kind, columns)

    items, scores = candidates(roles.item, names.ITEM), candidates(roles.score, names.SCORE)
    is_long = bool(items or roles.score)
    if scores and not items:
        items = list(filter(repeats, names.named(names.LOOSE_ITEM, columns)))
    persons = candidates(roles.id, names.PERSON) or [name for name in columns if not name]
    repeating = list(filter(repeats, persons)) if items else []
    # Three columns of numbers named such as model, task and answer may just be items.
    if not is_long and not (
        repeating and any(name.casefold().endswith("id") or table.is_text(name) for name in repeating + items)
    ):
        _refuse_if_crossed(table, roles)
        return None
    if not (scores or repeating or roles.item) and repeats(items[0]):
        return None  # a remark, or an item of that name
    persons = repeating or list(filter(None, persons))
    scores = [name for name in scores if not table.is_text(name)] or scores
    if not items or not scores:
        raise InputError(
            f"{table.source} has a column {(items + scores)[0]!r}, but which holds the "
            f"{'scores' if items else 'items'} is not clear. If it has a row for each response, name its "
            f"columns with {_OPTIONS}. If it has a row for each item, transpose it. Otherwise use --ignore "
            "or --as-item"
        )
    for role, found in (("id", persons), ("item", items), ("score", scores)):
        # An item's number and its name say the same.
        if len(found) > 1 and (role == "score" or not _equivalent(table, found)):
            raise InputError(
                f"{table.source} has a row for each response, and {listing(map(repr, found))} could "
                f"each hold the {role}; choose with --{role}-column ({role}_column=)"
            )
    return LongColumns(persons[0] if persons else None, items[0], scores[0])


def _equivalent(table: Table, columns: list[str]) -> bool:
    texts = list(map(table.texts, columns))
    return len(set(zip(*texts, strict=True))) == min(len(set(column)) for column in texts)


def _refuse_if_crossed(table: Table, roles: Roles) -> None:
    """Two columns that never repeat a pair of values, though chance would, are persons and items."""
    columns, size = roles.open_columns(table), len(table.row_numbers)
    if len(columns) > _MOST_COLUMNS_CROSSED or roles.items or roles.count:
        return
    if len(columns) < 3 - bool(roles.id) or names.named(names.COUNT, columns):
        return
    texts = {name: table.texts(name) for name in (*filter(None, [roles.id]), *columns)}
    kinds = {name: len(set(column)) for name, column in texts.items()}
    for first, second in combinations([name for name in texts if 2 * kinds[name] <= size], 2):
        crowded = size <= kinds[first] * kinds[second] <= size * (size - 1) / 2 / TELLING_REPEATS
        if crowded and len(set(zip(texts[first], texts[second], strict=True))) == size:
            raise InputError(
                f"{table.source} has one row for each pair of {first!r} and {second!r}. If that is a row for "
                f"each response, name its columns with {_OPTIONS}; if not, name its items with --items"
            )


@dataclass(frozen=True)
class _Cells(Mapping[str, np.ndarray]):
    """Each item's scores by person, made on demand: the full table may be far larger than its source."""

    rows_of_item: dict[str, np.ndarray]
    person_of_row: np.ndarray
    scores: np.ndarray
    person_count: int

    def __getitem__(self, item: str) -> np.ndarray:
        rows, column = self.rows_of_item[item], np.full(self.person_count, np.nan)
        column[self.person_of_row[rows]] = self.scores[rows]
        return column

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows_of_item)

    def __len__(self) -> int:
        return len(self.rows_of_item)


@dataclass(frozen=True)
class _Pivoted(ArrayTable):
    score_column: str = ""
    source_rows: np.ndarray = field(default_factory=lambda: np.empty(0))

    def place(self, index: int, name: str) -> str:
        assert isinstance(self.arrays, _Cells)
        rows = self.arrays.rows_of_item.get(name, np.empty(0, int))
        for row in rows[self.arrays.person_of_row[rows] == index]:
            return f"{self.source}, row {self.source_rows[row]}, column {self.score_column!r} (item {name})"
        return super().place(index, name)

    def bare(self) -> Table:
        return self


def pivot(table: Table, found: LongColumns, roles: Roles) -> tuple[Table, Roles, Note]:
    """The wide table, the roles of its columns, and a note that says what was done."""
    import pandas as pd

    person_of_row, persons = pd.factorize(_keys(table, found.person, ("", "NA")))
    item_of_row, items = pd.factorize(_keys(table, found.item, ("",)))
    if len(persons) * len(items) > MAX_CELLS:
        raise InputError(
            f"{table.source} has {len(persons):,} persons and {len(items):,} items; the limit is "
            f"{MAX_CELLS:,} pairs"
        )
    pairs = person_of_row * len(items) + item_of_row
    if (repeated := pd.Index(pairs).duplicated()).any():
        raise _repeated(table, found, *np.flatnonzero(pairs == pairs[repeated.argmax()])[:2].tolist())
    spelling: dict[str, str] = {}
    for item in items:
        if (alike := spelling.setdefault(item.casefold(), item)) != item:
            raise InputError(
                f"{table.source}: items {alike!r} and {item!r} differ only in case; spell them alike"
            )

    first_rows = np.unique(person_of_row, return_index=True)[1]
    id_column = found.person or "id"
    columns = {id_column: list(persons)}
    counts = names.named(names.COUNT, roles.open_columns(table))
    if counts and not roles.count:
        raise InputError(
            f"{table.source}: use --count-column {counts[0]} if that column counts persons, or else --ignore "
            f"{counts[0]} (count_column=, ignore=)"
        )
    for name in filter(None, (roles.group or table.find("group"), roles.count)):
        columns[table.column(name)] = _by_person(table, name, person_of_row, first_rows)
    rows_of_item = pd.Series(item_of_row).groupby(item_of_row).indices
    order = sorted(range(len(items)), key=lambda index: int(items[index]) if items[index].isdecimal() else -1)
    if clashing := [name for name in columns if name.casefold() in spelling]:
        raise InputError(f"{table.source}: {clashing[0]!r} names both an item and a column; rename one")
    cells = _Cells(
        {items[index]: np.asarray(rows_of_item[index]) for index in order},
        person_of_row,
        table.numbers(found.score),
        len(persons),
    )
    source_rows = np.array(table.row_numbers)
    wide = _Pivoted(
        table.source,
        columns | {item: [] for item in cells},
        source_rows[first_rows].tolist(),
        arrays=cells,
        score_column=found.score,
        source_rows=source_rows,
    )
    unused = [name for name in table.columns if name and name not in (*found, *columns)]
    message = f"read as a row for each response: {listing(filter(None, found))}"
    note = Note("long_table", unused, message + (f"; not used: {listing(unused)}" if unused else ""))
    ignored = [name for name in roles.ignored if wide.find(name) or not table.find(name)]
    return wide, replace(roles, id=id_column, item=None, score=None, ignored=ignored), note


def _keys(table: Table, name: str | None, absent: tuple[str, ...]) -> np.ndarray:
    if name is None:
        return np.full(len(table.row_numbers), "1", object)
    keys = labels(table.texts(name))
    if rows := [keys.index(mark) for mark in absent if mark in keys]:
        raise InputError(f"{table.place(min(rows), name)}: each response needs its person and its item")
    return np.array(keys, object)


def _by_person(table: Table, name: str, person_of_row: np.ndarray, first_rows: np.ndarray) -> list[str]:
    """A column that describes persons. It need be filled in only once for each."""
    values = np.array(labels(table.texts(name)), object)
    filled = np.flatnonzero(values != "")
    own = values[first_rows]
    own[person_of_row[filled[::-1]]] = values[filled[::-1]]
    for row in filled[values[filled] != own[person_of_row[filled]]][:1]:
        raise InputError(
            f"{table.place(row, name)}: {values[row]!r}, but the same person has {own[person_of_row[row]]!r} "
            "in an earlier row. If these are two persons, give each an id of their own"
        )
    return own.tolist()


def _repeated(table: Table, found: LongColumns, first: int, second: int) -> InputError:
    texts = {name: table.texts(name) for name in table.columns}
    where = f"{table.source}, rows {table.row_numbers[first]} and {table.row_numbers[second]}"
    item = texts[found.item][first]
    if found.person is None:
        return InputError(
            f"{where}: item {item} stands twice; name the persons' column with --id-column (id_column=)"
        )
    differing = [
        name for name, cells in texts.items() if name and name not in found and cells[first] != cells[second]
    ]
    return InputError(
        f"{where}: person {texts[found.person][first]} answers item {item} twice"
        + (f" (the rows differ in {listing(differing)})" if differing else "")
        + ". Keep one response for each pair, or give each occasion an id of its own"
    )
