"""Where each node of a `zmq` run believed the slots to lie, so that a resumed run goes on from that belief.

A node's file gains a row whenever its synchronisation at the end of a slot differs from the slot before.
"""

import os
from pathlib import Path

import numpy as np

# The slot, and then `mac.sync.emulator.Snapshot`.
_ROW = np.dtype(("<i8", 4))


def sync_file(node: str) -> str:
    return f"sync/{node}.bin"


class SyncLog:
    """Rows gather here until the node sends them to the recorder."""

    def __init__(self) -> None:
        self._rows: list[tuple[int, ...]] = []
        self._last: tuple[int, ...] = ()

    def add(self, slot: int, sync: tuple[int, ...]) -> None:
        if sync != self._last:
            self._last = sync
            self._rows.append((slot, *sync))

    def take_rows(self) -> bytes:
        rows, self._rows = self._rows, []
        return np.array(rows, _ROW.base).tobytes()


def sync_before(run_dir: Path, node: str, slot: int) -> list[int] | None:
    """As the slot before ended. None if it was not logged."""
    rows = _rows_before(run_dir / sync_file(node), slot)
    return rows[-1, 1:].tolist() if len(rows) else None


def rewind_sync(run_dir: Path, node: str, slot: int) -> None:
    if (path := run_dir / sync_file(node)).exists():
        os.truncate(path, _rows_before(path, slot).nbytes)


def _rows_before(path: Path, slot: int) -> np.ndarray:
    rows = (
        np.fromfile(path, _ROW, path.stat().st_size // _ROW.itemsize) if path.exists() else np.empty(0, _ROW)
    )
    return rows[: np.searchsorted(rows[:, 0], slot)]
