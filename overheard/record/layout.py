"""Reads logs of any release with today's columns, and rewrites them so before they grow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mac.logs import COLUMNS
from overheard.record.block import Array, NodeRoles, row_dtype
from overheard.record.writer import RecordWriter, log_file
from radio.atomic import replacing

_ROWS_AT_ONCE = 1 << 16


class Log(NamedTuple):
    path: Path
    columns: dict[str, str]  # as stored
    todays_columns: dict[str, str]

    @property
    def dtype(self) -> np.dtype[np.void]:
        return row_dtype(self.columns)

    @property
    def slots(self) -> int:
        return self.path.stat().st_size // self.dtype.itemsize

    def rows(self, start: int, stop: int) -> Array:
        """A column that the run's release did not log is 0."""
        dtype, todays = self.dtype, row_dtype(self.todays_columns)
        stored = np.fromfile(self.path, dtype, stop - start, offset=start * dtype.itemsize)
        if dtype == todays:
            return stored
        rows = np.zeros(len(stored), todays)
        rows[list(self.columns)] = stored
        return rows


def logs_of(run_dir: Path, manifest: Mapping[str, Any], nodes: NodeRoles) -> dict[str, Log]:
    logs = {}
    for name, (role, _) in nodes.items():
        path, stored = run_dir / log_file(name), manifest["columns"][role]
        if manifest.get("migrating") and _rewritten(path).exists():
            path = _rewritten(path)
        own = {column: code for column, code in stored.items() if column not in COLUMNS[role]}
        logs[name] = Log(path, stored, COLUMNS[role] | own)
    return logs


def migrate_logs(writer: RecordWriter, manifest: Mapping[str, Any], nodes: NodeRoles) -> None:
    """One change of the manifest switches every log to its rewritten file, so a kill leaves a whole run."""
    if not manifest.get("migrating"):
        logs = logs_of(writer.path, manifest, nodes)
        if all(log.dtype == row_dtype(log.todays_columns) for log in logs.values()):
            return
        for log in logs.values():
            with replacing(_rewritten(log.path)) as draft, draft.open("wb") as file:
                for start in range(0, log.slots, _ROWS_AT_ONCE):
                    file.write(log.rows(start, min(start + _ROWS_AT_ONCE, log.slots)).tobytes())
        writer.update(
            migrating=True, columns={nodes[name][0]: log.todays_columns for name, log in logs.items()}
        )
    for path in (writer.path / log_file(name) for name in nodes):
        if _rewritten(path).exists():
            _rewritten(path).replace(path)
    writer.update(migrating=None)


def _rewritten(log: Path) -> Path:
    return log.with_suffix(".migrated")
