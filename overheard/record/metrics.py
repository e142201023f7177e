"""The metrics that agents log: a file for each SU, with a row for each value, in the order of the slots."""

import bisect
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mac.logs import METRIC_ROW

Metrics = NDArray[np.void]

PREFIX = "agent_"
NO_METRICS: Metrics = np.empty(0, METRIC_ROW)


def metrics_file(node: str) -> str:
    return f"metrics/{node}.bin"


def read_metrics(run_dir: Path, node: str, start: int, stop: int) -> Metrics:
    """Those of the slots from `start` to before `stop`."""
    return np.array(between(_mapped(run_dir / metrics_file(node)), start, stop))


def between(metrics: Metrics, start: int, stop: int) -> Metrics:
    slots = metrics["slot"]
    # Not `searchsorted`, which would copy the whole column of a mapped file.
    return metrics[bisect.bisect_left(slots, start) : bisect.bisect_left(slots, stop)]


def rewind_metrics(run_dir: Path, node: str, slot: int) -> None:
    if (path := run_dir / metrics_file(node)).exists():
        os.truncate(path, between(_mapped(path), 0, slot).nbytes)


def by_column(metrics: Metrics, su: int) -> dict[str, Metrics]:
    """The rows of each metric, under its name in exports and summaries."""
    suffix = f"_su{su}" if su else ""
    names = np.unique(metrics["name"])
    return {f"{PREFIX}{name.decode()}{suffix}": metrics[metrics["name"] == name] for name in names}


def _mapped(path: Path) -> Metrics:
    rows = path.stat().st_size // METRIC_ROW.itemsize if path.exists() else 0
    return np.memmap(path, METRIC_ROW, "r", shape=rows) if rows else NO_METRICS
