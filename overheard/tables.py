"""Reads a table as people save it, and writes CSV that a spreadsheet shows as text.

table = read_table("trace.csv", expect=["arrivals"])
arrivals = table.numbers("arrivals")       # NaN where a cell is empty or NA
table.place(3, "arrivals")                 # "trace.csv, row 5, column 'arrivals'"
"""

import contextlib
import csv
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice, tee
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from overheard.errors import InputError
from overheard.table_formats import NUMBER, ROWS_INSPECTED, Rows, names_any, read_rows
from radio.atomic import replacing

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".", "-", "\u2013"})
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """Cells as text, by column name. A first column with no name, as R and pandas write, is named ""."""

    source: str
    columns: dict[str, list[str]]
    row_numbers: list[int]  # as a spreadsheet shows them; blank lines leave gaps
    header_row: int = 0

    def find(self, name: str) -> str | None:
        """The column of this name in any case, as the file spells it."""
        if name in self.columns:
            return name
        return next((column for column in self.columns if column.casefold() == name.casefold()), None)

    def column(self, name: str) -> str:
        """As `find`, but it must be there."""
        column = self.find(name)
        if column is None:
            raise InputError(f"{self.source} has no column {name!r}; it has {', '.join(self.columns)}")
        return column

    def place(self, index: int, name: str) -> str:
        return f"{self.source}, row {self.row_numbers[index]}, column {self.find(name) or name!r}"

    def bare(self) -> "Table":
        """A copy that can name cells, but does not keep them alive."""
        return replace(self, columns={name: [] for name in self.columns})

    def texts(self, name: str) -> list[str]:
        return [cell.strip() for cell in self.columns[self.column(name)]]

    def is_text(self, name: str) -> bool:
        """Whether a column has words and no number, as names and remarks do."""
        has_words = False
        for cell in self.columns[self.column(name)]:
            text = cell.strip().casefold()
            if NUMBER.fullmatch(text) or text in ("true", "false"):
                return False
            has_words = has_words or text not in MISSING_WORDS
        return has_words

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as numbers, NaN where missing. Any other cell is refused by row and column."""
        cells = self.columns[self.column(name)]
        with contextlib.suppress(ValueError):  # most columns hold plain numbers, which need no closer look
            plain = np.fromiter(map(float, cells), np.float64, len(cells))
            if np.isfinite(plain).all() and "_" not in "".join(cells):
                return plain
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = parse_number(cell)
            except ValueError as error:
                raise InputError(f"{self.place(cells.index(cell), name)}: {error}") from None
        return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))


def parse_number(cell: str) -> float:
    """NaN for a missing value. A decimal comma is accepted unless it could mark thousands."""
    text = cell.strip().casefold().replace("\u2212", "-")
    if text in MISSING_WORDS:
        return math.nan
    if text in ("true", "false"):
        return float(text == "true")
    if _THOUSANDS_OR_DECIMAL.fullmatch(text):
        raise ValueError(f"the comma in {cell!r} could mark decimals or thousands; write it without")
    if not NUMBER.fullmatch(text):
        raise ValueError(f"{cell[:40]!r} is not a number")
    return float(text.replace(",", "."))


def read_table(path: str | Path, *, expect: Sequence[str] = (), sheet: str | None = None) -> Table:
    """Read one table, passing over a title, blank rows and empty columns.

    `expect` holds column names that the header is likely to have; a one-column table needs it.
    """
    path = Path(path)
    expected = {name.casefold() for name in expect}
    try:
        return _tabulate(str(path), read_rows(path, expected, sheet), expected)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or as .xlsx") from None
    except csv.Error as error:
        raise InputError(f"{path} is not a well-formed table: {error}") from None


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which no text can start a formula. None and NaN become empty cells."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def save_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, header, rows)


def _inert(cell: object) -> object:
    if isinstance(cell, str):
        cell = cell.replace("\r", "\n")  # the writer leaves a bare carriage return unquoted
        is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(cell)
        return "'" + cell if is_formula else cell
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def _header_index(rows: list[list[str]], expected: set[str]) -> int:
    """A title is narrower than the table, or is followed by a fuller row of names."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if rows[-1][0].strip():  # the empty corner above a column of row names counts as a name
        for row, cells in zip(rows, filled, strict=True):
            if not row[0].strip() and row[1].strip():
                cells.append("")
    wide = [index for index, cells in enumerate(filled) if 2 * len(cells) > max(map(len, filled))]
    for index, row in enumerate(rows):
        if names_any(row, expected) and (index in wide or len(filled[index]) >= len(filled[-1])):
            return index
    for index in wide:
        following = filled[index + 1] if index + 1 < len(rows) else []
        if len(following) <= len(filled[index]) or any(map(NUMBER.fullmatch, following)):
            return index
    return wide[0]


def _tabulate(source: str, rows: Rows, expected: set[str]) -> Table:
    numbered, ahead = tee(rows)
    top = list(islice(((number, row) for number, row in ahead if "".join(row).strip()), ROWS_INSPECTED))
    del ahead  # or it would keep every row
    if not top:
        raise InputError(f"{source} is empty")
    start = _header_index([row for _, row in top], expected)
    header_number, header = top[start][0], [cell.strip() for cell in top[start][1]]
    while not header[-1]:
        header.pop()
    width = len(header)
    cells: list[str] = []
    row_numbers = []
    for number, row in dropwhile(lambda pair: pair[0] <= header_number, numbered):
        if not "".join(row).strip():
            if width > 1 or row != [""]:
                continue
        elif len(row) != width:
            if len(row) < width or any(map(str.strip, row[width:])):
                raise InputError(
                    f"{source}, row {number}: {len(row)} cells, but the header in row {header_number} "
                    f"has {width}"
                )
            del row[width:]
        cells += row
        row_numbers.append(number)
    if not row_numbers:
        raise InputError(f"{source} has no rows below its header")

    columns: dict[str, list[str]] = {}
    seen = set()
    for position, name in enumerate(header):
        column = cells[position::width]
        if not name and not any(map(str.strip, column)):
            continue
        if not name and columns:
            raise InputError(f"{source}, row {header_number}: column {position + 1} has values but no name")
        if name.casefold() in seen:
            hint = "; the first row must hold column names" if NUMBER.fullmatch(name) else ""
            raise InputError(f"{source}, row {header_number}: two columns are named {name!r}{hint}")
        seen.add(name.casefold())
        columns[name] = column
    return Table(source, columns, row_numbers, header_number)
