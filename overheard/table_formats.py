"""Splits a file into rows of cells: delimited text, JSON lines or a workbook."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from overheard.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_CELLS = 100_000_000
ROWS_INSPECTED = 100
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_OTHER_FORMATS = {
    ".sav": "an SPSS file",
    ".dta": "a Stata file",
    ".sas7bdat": "a SAS file",
    ".rds": "an R data file",
    ".rda": "an R data file",
    ".rdata": "an R data file",
    ".parquet": "a Parquet file",
    ".feather": "a Feather file",
    ".mat": "a MATLAB file",
    ".npy": "a NumPy file",
    ".gz": "compressed",
    ".zip": "compressed",
}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')

Rows = Iterable[tuple[int, list[str]]]  # each with the number that an editor shows


def read_rows(path: Path, expected: set[str], sheet: str | None) -> Rows:
    suffix = path.suffix.casefold()
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{path} is {_OTHER_FORMATS[suffix]}, which is not read; save the table as CSV")
    if suffix in WORKBOOK_SUFFIXES:
        return enumerate(_workbook_rows(path, expected, sheet), 1)
    text = path.read_text(encoding="utf-8-sig")
    return _json_rows(path, text) if _JSON_START.match(text) else enumerate(_delimited_rows(text), 1)


def names_any(row: list[str], expected: set[str]) -> bool:
    return any(cell.strip().casefold() in expected for cell in row)


def _delimited_rows(text: str) -> Iterator[list[str]]:
    lines = [line.strip("\n ") for line in islice(io.StringIO(text[: 2**20]), ROWS_INSPECTED) if line.strip()]
    delimiter = _delimiter(lines)
    source = map(str.strip, io.StringIO(text)) if delimiter == " " else io.StringIO(text)
    rows = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    top = list(islice(rows, ROWS_INSPECTED))
    # With other delimiters, a cell too many could be a decimal comma; R quotes its row names.
    if delimiter in " \t" or (lines and lines[-1].startswith('"')):
        _name_the_corner([row for row in top if any(row)])
    return chain(top, rows)


def _delimiter(lines: list[str]) -> str:
    def split(delimiter: str) -> list[list[str]]:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == " "))

    def lines_split_alike(delimiter: str) -> int:
        return max(Counter(len(row) for row in split(delimiter) if len(row) > 1).values(), default=0)

    # On a tie the comma comes last, as it may be a decimal mark.
    delimiter = max("\t;|,", key=lines_split_alike)
    if 2 * lines_split_alike(delimiter) >= len(lines):
        return delimiter
    if 2 * lines_split_alike(" ") >= len(lines):
        # One column of dates has spaces too, but no header with as many.
        rows = split(" ")
        has_header = lines[0].startswith('"') or any(
            len(row) >= max(len(rows[-1]) - 1, 2) and not any(map(NUMBER.fullmatch, row)) for row in rows
        )
        if any(map(NUMBER.fullmatch, rows[-1])) and (has_header or all(map(NUMBER.fullmatch, rows[-1][1:]))):
            return " "
    return max("\t;|,", key=lambda mark: sum(line.count(mark) for line in lines))


def _name_the_corner(rows: list[list[str]]) -> None:
    """R's write.table gives its column of row names no cell in the header."""
    start = next((index for index, row in enumerate(rows) if len(row) == len(rows[-1])), 0)
    body = rows[start:]
    if (
        start
        and len(rows[start - 1]) == len(rows[-1]) - 1
        and all(rows[start - 1])
        and any(map(NUMBER.fullmatch, body[0]))
        and any(row[-1] for row in body)
        and len({row[0] for row in body}) == len(body)
    ):
        rows[start - 1].insert(0, "")


def _json_rows(path: Path, text: str) -> Rows:
    """An object a row, in lines or in one array. The members of an inner object or list are columns too."""
    is_array = text.lstrip().startswith("[")
    records = {}
    for number, line in enumerate([text] if is_array else text.split("\n"), 1):
        try:
            if is_array:
                records = dict(enumerate(map(_flatten, json.loads(line)), 1))
            elif line.strip():
                records[number] = _flatten(json.loads(line))
        except (ValueError, RecursionError) as error:
            where = "" if is_array else f", line {number}"
            raise InputError(
                f"{path}{where}: {getattr(error, 'msg', error)}. JSON must hold an object for each row, as "
                "JSON lines or in one array (in pandas, orient='records')"
            ) from None
    names = list(dict.fromkeys(chain.from_iterable(records.values())))
    if len(names) * len(records) > MAX_CELLS:
        raise InputError(f"{path} makes a table of more than the limit of {MAX_CELLS:,} cells")
    rows = ((number, [record.get(name, "") for name in names]) for number, record in records.items())
    return chain([(0, names)], rows)


def _flatten(record: object) -> dict[str, str]:
    if not isinstance(record, dict):
        raise ValueError("a row is not an object")
    cells: list[tuple[str, object]] = []
    for name, value in record.items():
        if isinstance(value, list):
            value = {f"{name}{place}": member for place, member in enumerate(value, 1)}
        cells += value.items() if isinstance(value, dict) else [(name, value)]
    flat = {name: "" if value is None else str(value) for name, value in cells}
    if len(flat) < len(cells):
        raise ValueError(f"{Counter(name for name, _ in cells).most_common(1)[0][0]!r} stands twice in a row")
    return flat


def _workbook_rows(path: Path, expected: set[str], sheet: str | None) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            if sheet is not None and sheet not in workbook.sheet_names:
                raise InputError(f"{path} has no sheet {sheet!r}; it has {', '.join(workbook.sheet_names)}")
            sheets = {
                name: [
                    [
                        str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
                        for cell in row
                    ]
                    for row in workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                        skip_empty_area=False
                    )
                ]
                for name in (workbook.sheet_names if sheet is None else [sheet])
            }
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from None

    def likeness(name: str) -> tuple[bool, bool]:
        top = sheets[name][:ROWS_INSPECTED]
        has_numbers = sum(any(map(NUMBER.fullmatch, row)) for row in top) > 1
        return has_numbers, any(names_any(row, expected) for row in top)

    best = max(map(likeness, sheets))
    candidates = [name for name in sheets if likeness(name) == best and sheets[name]]
    if len(candidates) > 1:
        raise InputError(f"{path} has tables on several sheets ({', '.join(candidates)}); choose one sheet")
    return sheets[candidates[0]] if candidates else []
