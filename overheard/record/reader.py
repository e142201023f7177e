"""Reads a run directory, whether the run has finished, was killed or is still going."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from overheard.errors import InputError
from overheard.record.block import Block
from overheard.record.layout import Log, logs_of
from overheard.record.metrics import metrics_file, read_metrics, rewind_metrics
from overheard.record.summary import Summary, Tally
from overheard.record.sync import rewind_sync
from overheard.record.writer import FORMAT_VERSION, MANIFEST
from overheard.resolving.load import recorded_tables, validate_tables

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_SLOTS = 1 << 15


class Run:
    """A run directory."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if not (self.path / MANIFEST).is_file():
            for page in ("report.html", "certificate.html"):
                if (self.path / page).is_file():
                    raise InputError(
                        f"{self.path} is not a run directory; its results are in {self.path / page}"
                    )
            raise InputError(f"{self.path} is not a run directory: it has no {MANIFEST}")
        try:
            manifest = self.manifest
            if manifest["format_version"] > FORMAT_VERSION:
                raise ValueError(f"it has format {manifest['format_version']}, from a newer Overheard")
            self.scenario = validate_tables(recorded_tables(self.path))
            self.slot_s: float = manifest["slot_s"]
            self._nodes = self.scenario.role_nodes()
            self.block(0, 0)
        except KeyError as error:
            raise InputError(f"cannot open the run {self.path}: its {MANIFEST} lacks {error}") from None
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"cannot open the run {self.path}: {error}") from None

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def manifest(self) -> dict[str, Any]:
        return json.loads((self.path / MANIFEST).read_text(encoding="utf-8"))

    @property
    def slots(self) -> int:
        """The slots that every node has logged."""
        return min(log.slots for log in self._logs().values())

    @property
    def first_slot(self) -> int:
        """Where the run was last resumed."""
        return self.manifest.get("resumed_at_slot", 0)

    def rewind(self, slots: int) -> None:
        """Before a run goes on: every node's next row will be of the same slot."""
        for name, log in self._logs().items():
            os.truncate(log.path, slots * log.dtype.itemsize)
            rewind_sync(self.path, name, slots)
            rewind_metrics(self.path, name, slots)

    def block(self, start: int, stop: int) -> Block:
        rows = {name: log.rows(start, stop) for name, log in self._logs().items()}
        sus = [name for name, (role, _) in self._nodes.items() if role == "su-tx"]
        return Block.of(self._nodes, rows, (read_metrics(self.path, name, start, stop) for name in sus))

    def metric_names(self) -> list[str]:
        """The columns of the metrics that the agents logged."""
        has_any = any((self.path / metrics_file(name)).exists() for name in self._nodes)
        return sorted({name for block in self.blocks() for name in block.metrics()}) if has_any else []

    def _tables(self) -> Iterator[dict[str, np.ndarray]]:
        has_energy = self.scenario.sensing.enabled and "energy_db" in self.manifest["columns"]["su-tx"]
        further = ["pu_dropped"] * self.scenario.pu.may_drop + ["su_energy_db"] * has_energy
        further += self.metric_names()
        return (block.table(further) for block in self.blocks())

    def _logs(self) -> dict[str, Log]:
        return logs_of(self.path, self.manifest, self._nodes)

    def blocks(self, start: int = 0) -> Iterator[Block]:
        """At least one, which may be empty."""
        slots = self.slots
        for first in range(start, max(slots, start + 1), _BLOCK_SLOTS):
            yield self.block(first, min(first + _BLOCK_SLOTS, slots))

    def summary(self) -> Summary:
        """What `overheard run --json` prints."""
        manifest, tally = self.manifest, Tally(self.scenario, self.slot_s)
        for block in self.blocks():
            tally.add(block)
        about = self.scenario.agent_summary() | {
            "backend": self.scenario.run.backend,
            "seed": manifest["seed"],
        }
        ending = {"status": manifest["status"], "run_dir": str(self.path)}
        return tally.summary(manifest.get("elapsed_s"), self.first_slot) | about | ending

    def table(self) -> "pd.DataFrame":
        """What `overheard export` prints."""
        import pandas as pd

        return pd.concat(map(pd.DataFrame, self._tables()), ignore_index=True)

    def export(self, file: TextIO) -> None:
        for number, table in enumerate(self._tables()):
            if number == 0:
                file.write(",".join(table) + "\n")
            # Every cell is a number or one of our own words, so none needs quoting.
            cells = [_as_text(column) for column in table.values()]
            file.writelines(",".join(row) + "\n" for row in zip(*cells, strict=True))


def _as_text(column: np.ndarray) -> list[str]:
    values, places = np.unique(column, return_inverse=True)
    texts = ["" if value != value else str(value) for value in values.tolist()]  # NaN is an empty cell
    return np.array(texts, object)[places].tolist()
