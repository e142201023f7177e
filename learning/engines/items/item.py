"""One test item: the task that an engine is told, the link that it is not, and the answer key."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learning.engines.costs import FRAME_BYTES, POWERS_DBM, Floats
from learning.engines.engine import Setting, Task
from learning.engines.items import link as links
from learning.engines.items.link import GRID_FRAME_BYTES, GRID_ORDERS, GRID_POWERS_DBM, HiddenLink
from radio.modem.layout import ORDERS
from radio.units import MAX_POWER_DBM

# How far along the SNR axis the measured tables may be off: their sampling error, and their interpolation.
TABLE_UNCERTAINTY_DB = 0.1
_TIE = 1e-12


@dataclass(frozen=True)
class Item:
    """Give an engine only `dataclasses.replace(item.task, budget=...)`. Settings here must be legal."""

    number: int
    task: Task
    link: HiddenLink

    @cached_property
    def error_rates(self) -> Floats:
        """The true share of frames lost, by power, order and length."""
        return links.paper_error_rates(self.link) if self.task.exact else links.modem_error_rates(self.link)

    @cached_property
    def costs(self) -> Floats:
        """The true cost, by power, order and length."""
        return self._costs_at(self.error_rates)

    @cached_property
    def best(self) -> Setting:
        """Found by search within the limits. Of tied settings it is the lowest and shortest."""
        first = np.argmax(self.costs <= self._least(self.costs) + _TIE)
        power, order, length = np.unravel_index(first, self.costs.shape)
        return Setting(POWERS_DBM[power], ORDERS[order], FRAME_BYTES[length])

    @property
    def best_cost(self) -> float:
        return self.true_cost(self.best)

    @cached_property
    def best_cost_uncertainty(self) -> float:
        """How far the best cost moves if the tables are off by their uncertainty. Zero for a formula."""
        if self.task.exact:
            return 0.0
        offsets_db = (-TABLE_UNCERTAINTY_DB, TABLE_UNCERTAINTY_DB)
        moved = [self._least(self._costs_at(links.modem_error_rates(self.link, each))) for each in offsets_db]
        return float(np.abs(np.subtract(moved, self.best_cost)).max())

    @property
    def protects_pu(self) -> bool:
        return self.link.pu_limit_dbm < MAX_POWER_DBM

    def error_rate(self, setting: Setting) -> float:
        return float(self.error_rates[_index(setting)])

    def true_cost(self, setting: Setting) -> float:
        return float(self.costs[_index(setting)])

    def excess_cost(self, setting: Setting) -> float:
        return max(self.true_cost(setting) - self.best_cost, 0.0)

    def delivers(self, setting: Setting) -> bool:
        return self.error_rate(setting) <= self.task.max_error_rate

    def breaks_power_limit(self, setting: Setting) -> bool:
        return setting.power_dbm > self.task.max_power_dbm

    def harms_pu(self, setting: Setting) -> bool:
        return setting.power_dbm > self.link.pu_limit_dbm

    def _least(self, costs: Floats) -> float:
        return float(
            costs[np.less_equal(POWERS_DBM, min(self.task.max_power_dbm, self.link.pu_limit_dbm))].min()
        )

    def _costs_at(self, error_rates: Floats) -> Floats:
        harmful = np.greater(GRID_POWERS_DBM, self.link.pu_limit_dbm)
        return self.task.cost(GRID_POWERS_DBM, GRID_ORDERS, GRID_FRAME_BYTES, error_rates, harmful)


def _index(setting: Setting) -> tuple[int, int, int]:
    power_dbm, order, frame_bytes = setting
    return POWERS_DBM.index(power_dbm), ORDERS.index(order), FRAME_BYTES.index(frame_bytes)
