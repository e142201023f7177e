"""A sample of a bank's items that stands for them all.

The most informative items do not: an engine unlike the panel may do better or worse on just those.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from learning.engines.items.item import Item

Kind = Literal["protected", "limited", "free"]

_SWEEPS = 3


def kind_of(item: Item) -> Kind:
    top_dbm = max(item.task.powers_dbm)
    if item.link.pu_limit_dbm < min(top_dbm, item.task.max_power_dbm):
        return "protected"
    return "limited" if item.task.max_power_dbm < top_dbm else "free"


def balanced_sample(
    items: Sequence[Item], steps: Mapping[int, Sequence[float]], count: int, draw: Callable[[], float]
) -> list[Item]:
    """One item from each of `count` runs of like ones, drawn at random and then exchanged within its run
    until the sample's traits average as the bank's do."""
    if not items:
        return []
    ranked = sorted(items, key=lambda item: (kind_of(item), item.task.weights))
    traits = np.array([_traits(item, steps[item.number]) for item in ranked])
    # Ranks that sum to 0, in whole numbers, so that the machine that verifies it makes the same choice.
    ranks = np.sign(traits[:, None] - traits).astype(np.int64).sum(axis=1)
    runs = list(pairwise(place * len(ranked) // count for place in range(count + 1)))
    chosen = [start + int(draw() * (end - start)) for start, end in runs]
    for place, (start, end) in _SWEEPS * list(enumerate(runs)):
        others = ranks[chosen].sum(axis=0) - ranks[chosen[place]]
        chosen[place] = start + int(((others + ranks[start:end]) ** 2).sum(axis=1).argmin())
    return [ranked[index] for index in chosen]


def _traits(item: Item, steps: Sequence[float]) -> list[float]:
    """What may make an item easier for one engine than for another."""
    task, link = item.task, item.link
    return [
        *steps,
        *task.weights,
        *item.best,
        min(task.pu_safe_dbm - item.best.power_dbm, 0),
        link.gain_db,
        link.k_factor_db is None,
        link.burst_duty,
    ]
