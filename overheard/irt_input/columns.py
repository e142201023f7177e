"""Tables whose columns may already be numbers, and what the user says that their columns are."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from overheard.errors import InputError
from overheard.tables import MISSING_WORDS, Table


@dataclass(frozen=True)
class Roles:
    """Column names as the user gave them."""

    id: str | None = None
    group: str | None = None
    count: str | None = None
    item: str | None = None
    score: str | None = None
    ignored: list[str] = field(default_factory=list)
    items: list[str] | None = None  # these alone
    also_items: list[str] = field(default_factory=list)  # whatever their names suggest

    def open_columns(self, table: Table) -> list[str]:
        """Those of which the user has said nothing."""
        said = [self.id, self.group, self.count, self.item, self.score, *self.ignored, *self.also_items]
        taken = {table.find(name) for name in (*said, *(self.items or ())) if name}
        return [name for name in table.columns if name not in taken]


@dataclass(frozen=True)
class ArrayTable(Table):
    """A column in `arrays` has no cells in `columns`."""

    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)

    def texts(self, name: str) -> list[str]:
        name = self.column(name)
        return labels(self.arrays[name]) if name in self.arrays else super().texts(name)

    def numbers(self, name: str) -> NDArray[np.float64]:
        name = self.column(name)
        return np.asarray(self.arrays[name], np.float64) if name in self.arrays else super().numbers(name)

    def bare(self) -> Table:
        return Table(self.source, self.columns, self.row_numbers).bare()


def from_columns(frame: Any, source: str = "the table") -> Table:
    """From a data frame or a mapping. An index with names, or of text, becomes columns."""
    index = getattr(frame, "index", None) if hasattr(frame, "columns") else None
    keys = list(frame.keys() if hasattr(frame, "keys") else frame.columns)
    columns = {str(key).strip(): np.atleast_1d(frame[key]) for key in keys}
    shapes = {column.shape for column in columns.values()}
    if len(columns) < len(keys) or len(shapes) != 1 or len(min(shapes)) != 1:
        raise InputError("the table needs columns of one length, each with a name of its own")
    if index is not None and index.nlevels > 1:
        levels = {str(name or ""): index.get_level_values(level) for level, name in enumerate(index.names)}
        columns = {name: np.asarray(values) for name, values in levels.items()} | columns
    elif index is not None and (index.name or index.dtype.kind == "O"):
        columns.setdefault("", np.asarray(index))
    arrays = {name: column for name, column in columns.items() if column.dtype.kind in "biuf"}
    texts = {name: [] if name in arrays else labels(column) for name, column in columns.items()}
    return ArrayTable(source, texts, list(range(1, min(shapes)[0] + 1)), arrays=arrays)


def labels(values: Any) -> list[str]:
    """As text, with no ".0" on a whole number, and "" for whatever marks a missing value but "NA"."""
    texts = list(map(str, values.tolist() if hasattr(values, "tolist") else values))
    clean = {text: unicodedata.normalize("NFKC", text).strip() for text in set(texts)}
    for text, label in clean.items():
        if label == "None" or (
            label.casefold() in MISSING_WORDS and label not in ("NA", "Na", "na", "none", "NONE")
        ):
            clean[text] = ""
        elif label.endswith(".0") and label[:-2].isdigit():
            clean[text] = label[:-2]
    return list(map(clean.__getitem__, texts))
