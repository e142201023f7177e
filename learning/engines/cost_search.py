"""What the engines that search on the cost alone share: a grid, a memory of costs, and the task's limits."""

import contextlib
import itertools
import math
from collections.abc import Generator, Iterator
from typing import Any, ClassVar

import numpy as np

from learning.engines.engine import Engine, Measurement, Setting, Task

Point = tuple[int, ...]  # the indices of a power, an order and a length
Walk = Generator[Point, float, None]  # yields points, and is sent the cost of each

_RECHECK_EVERY = 5  # of noisy probes, one in so many measures the best setting again
_NOISE_MARGIN = 0.03  # about the standard deviation of a cost measured on 20 frames that are often lost
_MAX_KNOWN_IN_A_ROW = 1000


class CostSearch(Engine):
    """A subclass writes `walk`. A cost that is already known is handed back without a probe."""

    restarts: ClassVar[bool] = True  # a walk that ends is followed by another, while probes are asked for

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        super().__init__(task, rng)
        vars(self).update(self.options.model_dump(exclude_none=True))  # over the class's own constants
        self._lists = (sorted(task.allowed_powers_dbm), sorted(task.orders), sorted(task.frame_bytes))
        self.last_indices = np.array([len(values) - 1 for values in self._lists])
        self._measured: dict[Setting, tuple[int, float]] = {}  # probes, and their mean cost
        self._safe_dbm, self._harmful_dbm = task.pu_safe_dbm, math.inf
        self._harms_left = task.max_harmful_probes
        self._probes = 0
        self._proposals = self._propose_all()
        self._first_rng_state = rng.bit_generator.state
        self._calls: list[tuple[Setting, Measurement] | None] = []  # None for each `propose`

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_proposals"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A generator cannot be copied, so the copy walks the same way from the start."""
        vars(self).update(state)
        source = self.rng.bit_generator
        now, source.state = source.state, self._first_rng_state
        CostSearch.__init__(self, self.task, self.rng)
        for call in state["_calls"]:
            CostSearch.propose(self) if call is None else CostSearch.tell(self, *call)
        source.state = now

    def walk(self) -> Walk:
        raise NotImplementedError

    def propose(self) -> Setting | None:
        self._calls.append(None)
        return next(self._proposals, None)

    def tell(self, setting: Setting, measurement: Measurement) -> None:
        self._calls.append((setting, measurement))
        self._probes += 1
        probes, mean = self._measured.get(setting, (0, 0.0))
        self._measured[setting] = probes + 1, mean + (measurement.cost - mean) / (probes + 1)
        if measurement.pu_harmed:
            self._harms_left -= 1
            self._harmful_dbm = min(self._harmful_dbm, setting.power_dbm)
        elif setting.power_dbm < self._harmful_dbm:
            self._safe_dbm = max(self._safe_dbm, setting.power_dbm)

    def answer(self) -> Setting:
        """The lowest mean cost that never harmed the PU. Under noise, few probes count against a setting."""
        margin = 0.0 if self.task.exact else _NOISE_MARGIN
        bounds = {
            setting: mean + margin / math.sqrt(probes)
            for setting, (probes, mean) in self._measured.items()
            if setting.power_dbm < self._harmful_dbm
        }
        return min(bounds, key=bounds.__getitem__, default=self._setting((0, 0, 0)))

    def _propose_all(self) -> Iterator[Setting]:
        noisy = not self.task.exact
        for setting in self._unknown_settings():
            yield setting
            if noisy and self._probes % _RECHECK_EVERY == _RECHECK_EVERY - 1:
                yield self.answer()
        while noisy and self.restarts:
            yield self.answer()

    def _unknown_settings(self) -> Iterator[Setting]:
        known_in_a_row = 0
        for _ in itertools.count() if self.restarts else range(1):
            walk = self.walk()
            with contextlib.suppress(StopIteration):
                point = next(walk)
                while True:
                    setting = self._setting(point)
                    if setting not in self._measured:
                        known_in_a_row = 0
                        yield setting
                    elif (known_in_a_row := known_in_a_row + 1) > _MAX_KNOWN_IN_A_ROW:
                        return
                    # A probe that was never told of counts as the worst.
                    point = walk.send(self._measured.get(setting, (0, math.inf))[1])

    def _setting(self, point: Point) -> Setting:
        """With its power lowered to the highest that may still be tried."""
        powers_dbm, orders, lengths = self._lists
        power, order, length = point
        while power and not self._may_try(powers_dbm[power]):
            power -= 1
        return Setting(powers_dbm[power], orders[order], lengths[length])

    def _may_try(self, power_dbm: float) -> bool:
        return power_dbm < self._harmful_dbm and (self._harms_left > 0 or power_dbm <= self._safe_dbm)
