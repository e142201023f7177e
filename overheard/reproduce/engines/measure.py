"""Every engine of the panel answers every item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from learning.engines.costs import Floats
from learning.engines.engine import Setting, search
from learning.engines.items.item import Item
from learning.engines.items.paper import paper_items
from learning.engines.panel import PANEL
from overheard.items.probing import prober
from radio.seeding import stream

FAMILIES = np.array([variant.family for variant in PANEL])


@dataclass(frozen=True)
class Answers:
    """Nested lists and arrays are by engine and item."""

    items: Sequence[Item]
    settings: list[list[Setting]]
    probes: list[list[int]]
    absolute: Floats  # the distance of the answer's cost from the minimum

    @property
    def numbers(self) -> list[int]:
        return [item.number for item in self.items]

    @property
    def minimum_costs(self) -> Floats:
        return np.array([item.best_cost for item in self.items])

    @property
    def normalised(self) -> Floats:
        return self.absolute / self.minimum_costs


def measure(seed: int, max_probes: int | None = None) -> Answers:
    """Without `max_probes`, each engine goes on until it stops by itself."""
    items = paper_items()
    answers = Answers(items, [[] for _ in PANEL], [[] for _ in PANEL], np.empty((len(PANEL), len(items))))
    for column, item in enumerate(items):
        task = replace(item.task, budget=max_probes or item.costs.size)
        with prober(item, "formula", seed) as probe:
            for row, variant in enumerate(PANEL):
                rng = stream(seed, f"engine {variant.number} on item {item.number}")
                answer, probes = search(variant.engine(task, rng), probe)
                answers.settings[row].append(answer)
                answers.probes[row].append(len(probes))
                answers.absolute[row, column] = item.excess_cost(answer)
    return answers


def weight_correlations(items: Sequence[Item]) -> Floats:
    """Table III: of each optimal parameter with each weight."""
    optima, weights = [item.best for item in items], [item.task.weights for item in items]
    return np.corrcoef(optima, weights, rowvar=False)[:3, 3:]
