"""Sorts the columns of a table with a row for each person, or for each pattern, into items and the rest."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from overheard.errors import InputError
from overheard.irt_input import names
from overheard.irt_input.columns import Roles, labels
from overheard.tables import MISSING_WORDS, Table
from psychometrics.errors import listing
from psychometrics.notes import Note
from psychometrics.responses import MAX_PERSONS

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|units?|key|max(imum)?\.?( points| score)?):?")


@dataclass(frozen=True)
class Wide:
    items: list[str]
    values: np.ndarray  # row x item
    ids: list[str] | None
    groups: list[str] | None
    counts: np.ndarray | None
    notes: list[Note]


def without_other_rows(table: Table, roles: Roles) -> tuple[Table, list[Note]]:
    """Passes over a row of units below the header, and a first or last row named such as Total."""
    if type(table) is not Table or len(table.row_numbers) < 3:
        return table, []
    label = table.find(roles.id or "id") or next(iter(table.columns))
    cells = table.columns[label]

    def is_summary(index: int) -> bool:
        # Among names with no digits, Max is a person.
        name = cells[index].strip().casefold()
        return bool(_SUMMARY.fullmatch(name)) and (name not in ("max", "key") or not cells[1].isalpha())

    first = replace(table, columns={name: column[:1] for name, column in table.columns.items()})
    texts = {name: column[0].strip().casefold() for name, column in first.columns.items()}
    numeric = [
        name
        for name in table.columns
        if not replace(table, columns={name: table.columns[name][1:50]}).is_text(name)
    ]
    has_no_number = all(first.is_text(name) or texts[name] in ("", "-", "\u2013") for name in table.columns)
    names_nobody = all(texts[name] in MISSING_WORDS for name in table.columns if name not in numeric)
    is_all_words = len(numeric) > 1 and all(map(first.is_text, numeric))
    is_units = has_no_number and any(texts[name] for name in numeric) and (names_nobody or is_all_words)
    start, stop = int(is_units or is_summary(0)), len(cells) - is_summary(-1)
    if not (dropped := table.row_numbers[:start] + table.row_numbers[stop:]):
        return table, []
    kept = {name: column[start:stop] for name, column in table.columns.items()}
    note = Note(
        "other_row", list(map(str, dropped)), f"row {listing(dropped)} holds units or a summary: passed over"
    )
    return replace(table, columns=kept, row_numbers=table.row_numbers[start:stop]), [note]


def sort_columns(table: Table, roles: Roles, missing: Sequence[float], na_is_group: bool | None) -> Wide:
    unnamed = table.find("") if table.find("Unnamed: 0") is None else "Unnamed: 0"  # R's or pandas' row names
    id_column = table.column(roles.id) if roles.id else table.find("id") or _other_id(table, roles) or unnamed
    group_column = table.column(roles.group) if roles.group else table.find("group")
    count_column = table.column(roles.count) if roles.count else None
    others = {id_column, group_column, count_column, unnamed, "", *map(table.find, ("id", "group"))}
    others |= set(map(table.column, roles.ignored))
    items = [name for name in table.columns if name not in others]
    for name in (*(roles.items or ()), *roles.also_items):
        if table.find(name) not in items:
            raise InputError(f"{table.source} has no item {name!r}; it has {listing(items)}")
    spoken_for = set(table.columns) - set(roles.open_columns(table))
    remarks = [name for name in items if name not in spoken_for and table.is_text(name)]
    unsettled = [name for name in items if name not in spoken_for and name not in remarks]
    notes = []
    if remarks and roles.items is None:
        message = f"no numbers in column {listing(remarks)}: not an item; see --id-column and --group-column"
        notes.append(Note("text_column", remarks, message))
    suspects = [name for name in names.covariates(items) if name in unsettled]
    if count_column is None and (counts := names.named(names.COUNT, suspects)):
        count_column = _counting(
            table, counts[0], [name for name in items if name not in (*remarks, *suspects)], missing
        )
        if count_column:
            notes.append(
                Note("counted", [count_column], f"column {count_column!r} counts the persons in each row")
            )
    if roles.items is None:
        items = [name for name in items if name not in (*remarks, count_column)]
        _refuse_covariates(table, [name for name in suspects if name != count_column])
    else:
        items = list(map(table.column, roles.items))
        if count_column is None:
            _refuse_covariates(table, names.named(names.COUNT, suspects))
    if not items:
        raise InputError(
            f"{table.source} has no column of scores such as 0, 1 and 2; its columns are "
            f"{listing(map(repr, table.columns))}"
        )

    values = np.empty((len(items), len(table.row_numbers)))
    for row, name in zip(values, items, strict=True):
        row[:] = table.numbers(name)
    _check_header(table, values)
    ids = None
    if id_column is not None:
        ids = [
            label or f"row {row}"
            for label, row in zip(table.texts(id_column), table.row_numbers, strict=True)
        ]
    groups = None
    if group_column:
        groups = _groups(table, group_column, items, na_is_group, notes)
    persons = None if count_column is None else _counts(table, count_column)
    return Wide(items, values.T, ids, groups, persons, notes)


def _other_id(table: Table, roles: Roles) -> str | None:
    """Such as `subject_id`, or a `Student` of text. A bare `Subject` of numbers could be an item."""
    for name in names.named(names.PERSON, roles.open_columns(table)):
        if (name.casefold().endswith("id") or table.is_text(name)) and len(
            set(cells := table.texts(name))
        ) == len(cells):
            return name
    return None


def _counting(table: Table, name: str, items: list[str], missing: Sequence[float]) -> str | None:
    """The column, if it can only be counts: it passes every score, and no other cells repeat a row's."""
    if table.find("id") and name.casefold() != "freq":
        return None
    scores = np.array([table.numbers(item) for item in items])
    highest = scores[np.isfinite(scores) & ~np.isin(scores, missing)].max(initial=0)
    rows = set(zip(*(table.texts(own) for own in table.columns if own != name), strict=True))
    return name if len(rows) == len(table.row_numbers) and (table.numbers(name) > highest).any() else None


def _counts(table: Table, name: str) -> np.ndarray:
    counts = table.numbers(name)
    if not (whole := (counts >= 0) & (counts <= MAX_PERSONS) & (counts == np.round(counts))).all():
        raise InputError(
            f"{table.place(int(whole.argmin()), name)}: a count of persons must be a whole number from 0 to "
            f"{MAX_PERSONS:,}; sampling weights are not supported"
        )
    if not counts.any():
        raise InputError(f"{table.source}: every count in column {name!r} is 0")
    return counts


def _refuse_covariates(table: Table, suspects: list[str]) -> None:
    if suspects:
        first, every = suspects[0], ",".join(suspects)
        role = "count" if (names.COUNT | {"weight", "weights", "wt"}) & set(names.words(first)) else "group"
        first, every = (text if re.fullmatch(r"[\w,.]+", text) else repr(text) for text in (first, every))
        raise InputError(
            f"{table.source}: column {listing(map(repr, suspects))} is named like something other than an "
            f"item. Say which it is: --ignore {every}, --{role}-column {first} or "
            f"--as-item {every} (ignore=, {role}_column=, as_item=)"
        )


def _check_header(table: Table, values: np.ndarray) -> None:
    if table.header_row and all(name.isdecimal() for name in table.columns):
        numbers = list(map(int, table.columns))
        if numbers != sorted(numbers) and (values >= max(numbers)).any():
            raise InputError(
                f"{table.source}, row {table.header_row}: these look like scores, but the first row must "
                "hold column names"
            )


def _groups(
    table: Table, name: str, items: list[str], na_is_group: bool | None, notes: list[Note]
) -> list[str]:
    """In a file, NA may be North America or R's missing value."""
    groups = labels(table.texts(name))
    sizes = Counter(filter(None, groups))
    if not (na_names := [group for group in sizes if group.casefold() == "na"]):
        return groups
    if na_is_group is None:
        size = sum(map(sizes.pop, na_names))
        marks_missing = any(na_names[0] in table.columns[item] for item in items)
        na_is_group = not all(map(str.isdecimal, sizes)) and (
            len(sizes) == 1 or (not marks_missing and 2 * size >= min(sizes.values()))
        )
        reading, option = ("a group", "--na-is-missing") if na_is_group else ("no group", "--na-is-group")
        message = f"NA in column {name!r} is read as {reading}; if that is wrong, use {option} (na_is_group=)"
        notes.append(Note("na_group", na_names, message))
    return groups if na_is_group else ["" if group in na_names else group for group in groups]
