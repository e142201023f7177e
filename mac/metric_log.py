"""Gathers what an SU's agents log, until whoever drives the SU takes it."""

import re
from numbers import Real

import numpy as np

from mac.logs import METRIC_NAME_BYTES, METRIC_ROW

MAX_METRICS = 32
_NAME = re.compile(rf"[A-Za-z][A-Za-z0-9_]{{0,{METRIC_NAME_BYTES - 1}}}")


class MetricLog:
    """A slot keeps the last value that it was given for each name."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._values: dict[tuple[int, str], float] = {}

    def add(self, slot: int, name: str, value: float) -> None:
        if name not in self._names:
            if not (isinstance(name, str) and _NAME.fullmatch(name)):
                raise ValueError(
                    f"a metric's name is up to {METRIC_NAME_BYTES} letters, digits and _, not {name!r:.60}"
                )
            if len(self._names) == MAX_METRICS:
                raise ValueError(f"{name} is over the limit of {MAX_METRICS} metrics")
            self._names.add(name)
        if not (isinstance(value, float | Real | np.bool_) or getattr(value, "shape", None) == ()):
            raise ValueError(f"the metric {name} must be one number, not {value!r:.60}")
        self._values[slot, name] = float(value)

    def take_rows(self) -> bytes:
        values, self._values = self._values, {}
        return np.array([(*key, value) for key, value in values.items()], METRIC_ROW).tobytes()
