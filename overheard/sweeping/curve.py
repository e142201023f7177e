"""A run's learning curve, in few enough numbers to keep for every run."""

import numpy as np
from numpy.typing import NDArray

from overheard.record.block import Array, Block
from overheard.record.summary import Summary
from overheard.scenario.model import Scenario

CURVE_KEYS = ("su_deliveries_by_stretch", "su_bytes_by_stretch", "invalid_slots_by_stretch")

_STRETCHES = 20


def stretch_edges(slots: int) -> NDArray[np.int64]:
    count = min(_STRETCHES, slots)
    return np.arange(count + 1) * slots // count


def delivery_counts(block: Block) -> Array:
    """For each slot: whether an SU delivered, the bytes delivered, and whether the slot is invalid.

    As in the summary, an invalid slot delivers nothing.
    """
    invalid = block.invalid
    return np.array([block.su_delivered & ~invalid, block.su_bytes * ~invalid, invalid])


def stretch_rates(summary: Summary) -> dict[str, Array]:
    """Throughput and goodput in each stretch. Goodput is NaN for a run that was stored without its bytes."""
    deliveries, su_bytes, invalid = CURVE_KEYS
    slots = np.diff(stretch_edges(summary["slots"])) - summary.get(invalid, 0)
    slots = np.where(slots, slots, np.nan)
    return {
        "su_throughput": summary[deliveries] / slots,
        "su_goodput_bps": summary.get(su_bytes, np.nan) / slots * 8 / summary["slot_s"],
    }


class Curve:
    def __init__(self, scenario: Scenario) -> None:
        self._edges = stretch_edges(scenario.run.slots)
        self._counts = np.zeros((len(self._edges) - 1, len(CURVE_KEYS)), np.int64)

    def add(self, block: Block) -> None:
        so_far = np.pad(delivery_counts(block).T.cumsum(axis=0), ((1, 0), (0, 0)))
        self._counts += np.diff(so_far[np.searchsorted(block.slot, self._edges)], axis=0)

    def summary(self) -> Summary:
        return dict(zip(CURVE_KEYS, self._counts.T.tolist(), strict=True))
