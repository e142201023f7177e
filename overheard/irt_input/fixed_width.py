"""Responses as strings with a character for each item, as Winsteps and ConQuest take them."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from overheard.errors import InputError
from overheard.irt_input import names
from overheard.irt_input.columns import ArrayTable, Roles
from overheard.table_formats import MAX_CELLS, MAX_FILE_BYTES
from overheard.tables import Table
from psychometrics.notes import Note

_STRING = re.compile(r"[0-9.*\- ]*")
_LINE = re.compile(r"[\w.*\-\s]*")
_HEAD_CHARACTERS = 2**16


def read_fixed_width(path: Path) -> tuple[Table, Note] | None:
    """None if the file is of another kind, or cannot be read: `read_table` then says why."""
    with contextlib.suppress(OSError, UnicodeDecodeError):
        if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            with path.open(encoding="utf-8-sig") as file:
                head = file.read(_HEAD_CHARACTERS)
                if _looks_fixed(path, [line for line in head.split("\n") if line.strip()][:50]):
                    return _split(str(path), (head + file.read()).split("\n"))
    return None


def _looks_fixed(path: Path, lines: list[str]) -> bool:
    """No header and no delimiter, and on most lines a run of digits that is not the first line's id alone."""
    if any(line.strip().upper().startswith("&INST") for line in lines):
        raise InputError(
            f"{path} is a Winsteps control file; put its fixed-width data lines in a file of their own"
        )
    if not lines or not all(map(_LINE.fullmatch, lines[:2])):
        return False
    # A header of names such as item001 has no such run, and neither has a row of scores parted by spaces.
    packed = [
        any(len(field) > 2 and _STRING.fullmatch(field) for field in line.split()[1:])
        or bool(re.fullmatch(r"\w*[0-9.*\-]{4,}(\s+\S+)?", line.strip()))
        for line in lines
    ]
    is_header = len(lines[0].split()) > 1 and all(field[0].isalpha() for field in lines[0].split())
    return not is_header and 2 * sum(packed) > len(lines)


def _split(source: str, text_lines: list[str]) -> tuple[Table, Note]:
    numbered = {number: line.rstrip() for number, line in enumerate(text_lines, 1) if line.strip()}
    lines, width = list(numbered.values()), max(map(len, numbered.values()))
    if width * len(lines) > MAX_CELLS:
        raise InputError(f"{source} makes a table of more than the limit of {MAX_CELLS:,} cells")
    fields = _fields(lines, width)
    ids = [field for field in fields if _holds_ids(field)]
    strings = [field for field in fields if field not in ids]
    # Without an id beside it, a string could begin with one, unless it is all right and wrong.
    marks = set("".join(strings[0])) if len(strings) == 1 else {"?"}
    if len(ids) > 1 or not marks <= set("0123456789.*- " if ids else "01.*- "):
        raise InputError(
            f"{source} is fixed-width text, but which characters are responses is not clear. Each line "
            "needs an id of its own, a space, and a digit for each item, with '.' or a space for no answer; "
            "or save it as CSV with a header"
        )
    lengths = np.array([len(text.rstrip()) for text in strings[0]])
    if len(lines) > 20 and 20 * np.count_nonzero(lengths == lengths.max()) <= len(lines) and " " not in marks:
        row = list(numbered)[lengths.argmax()]
        raise InputError(f"{source}, row {row}: this fixed-width line is longer than the others")
    return _with_items(Table(source, {"id": ids[0]} if ids else {}, list(numbered)), strings[0], "each line")


def _fields(lines: list[str], width: int) -> list[list[str]]:
    """Parted where every line has a space; or at each line's one space, if only the ids differ in length."""
    parts = [line.split() for line in lines]
    if {len(own) for own in parts} == {2} and len({len(own[1]) for own in parts}) == 1:
        return [list(field) for field in zip(*parts, strict=True)]
    used = (_characters(lines, width) > ord(" ")).any(axis=0)
    spans = np.flatnonzero(np.diff(used, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [[line[start:stop] for line in lines] for start, stop in spans]


def _holds_ids(field: list[str]) -> bool:
    """They all differ, and have letters, or count up, or use nearly all ten digits."""
    marks = set("".join(field))
    if len(set(field)) < len(field):
        return False
    is_numbering = all(cell.strip().isdecimal() for cell in field) and (
        len(marks) >= 9 or int(field[-1]) - int(field[0]) == len(field) - 1 > 0
    )
    return is_numbering or any(map(str.isalpha, marks))


def unpack(table: Table, roles: Roles) -> tuple[Table, Note] | None:
    """Splits a column such as `pattern`, whose cells are strings of one length, into items."""
    columns = roles.open_columns(table)
    for name in names.named(names.PACKED, columns) or (columns[-1:] if len(table.columns) == 2 else []):
        cells = table.texts(name)
        lengths = np.array(list(map(len, cells)))
        is_long = lengths.max() > 3 or all(cell.isdecimal() and len(cell) == 3 for cell in cells)  # not 1.0
        if not is_long or not all(map(_STRING.fullmatch, cells)) or _holds_ids(cells):
            continue
        rest = replace(table, columns={own: kept for own, kept in table.columns.items() if own != name})
        others = [own for own in table.columns if own not in (name, "") and not table.is_text(own)]
        labelling = {*names.named(names.PERSON, others), *names.covariates(others)}
        if sum(own in columns and own not in labelling for own in others) > 1:
            return rest, Note("text_column", [name], f"column {name!r} holds strings of digits: not an item")
        if lengths.min() == lengths.max():
            return _with_items(rest, cells, f"column {name!r}")
        if names.named(names.PACKED, [name]):
            raise InputError(
                f"{table.place(int(lengths.argmin()), name)}: this string of responses is shorter than "
                "others; if it has lost leading zeros, save the column as text"
            )
    return None


def _with_items(table: Table, strings: list[str], where: str) -> tuple[Table, Note]:
    digits = _characters(strings, max(map(len, strings))).T.astype(np.float32) - ord("0")
    digits[digits < 0] = np.nan  # every mark of no answer comes before "0"
    items = {f"item{number}": column for number, column in enumerate(digits, 1)}
    arrays = {**getattr(table, "arrays", {}), **items}
    wide = ArrayTable(
        table.source, table.columns | {item: [] for item in items}, table.row_numbers, arrays=arrays
    )
    return wide, Note(
        "fixed_width", list(items), f"read the string of digits in {where} as item1 to item{len(items)}"
    )


def _characters(lines: list[str], width: int) -> np.ndarray:
    text = "".join(line.ljust(width) for line in lines)
    return np.frombuffer(text.encode("ascii", "replace"), np.uint8).reshape(-1, width)
