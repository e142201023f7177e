"""Sits the reference panel, and freezes a bank's cut points, difficulties and pass mark."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from learning.engines.items.item import Item
from overheard import irt
from overheard.errors import InputError, RunError
from overheard.exams.attempts import attempt
from overheard.exams.conditions import Venue, venue_of
from overheard.exams.marking import mark
from overheard.exams.panel import PANEL, Variant
from overheard.exams.progress import counted
from overheard.exams.record import MAX_BUDGET, Attempt, Calibration, PanelMember
from overheard.exams.scoring import TOP_SCORE
from overheard.files import write_whole
from psychometrics.curves import Curves

BUDGET = 15
PASSING_SHARE = 0.75  # of all points, expected at the pass mark
FINEST_CUT = 1e-4
_LEAST_CUT_RATIO = 5


def recalibrate(
    bank: str,
    out: str | os.PathLike[str],
    *,
    backend: str | None = None,
    budget: int = BUDGET,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: bool = False,
    panel: Sequence[Variant] = PANEL,
) -> Calibration:
    """Writes a file for `exam`'s `calibration`."""
    path, venue = irt.writable(out, overwrite), venue_of(bank, backend, overrides)
    if not 1 <= budget <= MAX_BUDGET or not isinstance(seed, int) or seed < 0:
        raise InputError(f"the budget must be from 1 to {MAX_BUDGET}, and the seed a whole number from 0")
    if venue.bank.unkeyed:
        raise InputError(f"the answer keys take no account of {venue.bank.unkeyed[0]}; leave it out")
    items = [item for item in venue.bank.items if item.number not in venue.unrealisable]
    attempts = _sit(panel, items, venue, budget, seed, progress)
    cut_points = _cut_points(items, attempts)
    scores = [[mark(*pair, cut_points).score for pair in zip(items, row, strict=True)] for row in attempts]
    fit = irt.fit(np.array(scores), items=[str(item.number) for item in items], max_score=TOP_SCORE)
    steps = {int(item): (round(first, 3), round(second, 3)) for item, (first, second) in fit.steps.items()}
    calibration = Calibration(
        bank=venue.bank.name,
        bank_sha256=venue.bank.sha256(),
        backend=venue.backend,
        budget=budget,
        seed=seed,
        cut_points=cut_points,
        pass_mark=_pass_mark(list(steps.values())),
        panel_variance=round(float(fit.covariance[0, 0]), 3),
        reliability=round(fit.eap_reliability[0], 3),
        panel=tuple(
            PanelMember(variant.name, round(float(ability), 2))
            for variant, ability in zip(panel, fit.persons.eap[:, 0], strict=True)
        ),
        steps=steps,
    )
    fields = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in calibration.model_dump().items())
    write_whole(path, "{\n" + ",\n".join(fields) + "\n}\n")
    return calibration


def _sit(
    panel: Sequence[Variant], items: list[Item], venue: Venue, budget: int, seed: int, progress: bool
) -> list[list[Attempt]]:
    """A row an engine. Each has a seed of its own, far from those that exams usually take."""
    rows: list[list[Attempt]] = [[] for _ in panel]
    opening = f"{len(panel)} engines take {len(items)} items on {venue.backend}"
    with threadpool_limits(1, "blas"), counted("items", len(items), 0, progress, opening) as advance:
        for item in items:
            for place, (variant, row) in enumerate(zip(panel, rows, strict=True), start=1):
                made = attempt(variant, item, venue.backend, budget, seed + (place << 32), venue.overrides)
                if made.answer is None:
                    raise RunError(f"on item {item.number} the panel's {variant.name} {made.detail}")
                row.append(made)
            advance()
    return rows


def _cut_points(items: list[Item], attempts: list[list[Attempt]]) -> tuple[float, float]:
    """The tertiles of the panel's excess costs, to one digit, and no finer than the answer keys."""
    excess_costs = [
        item.excess_cost(made.answer)
        for row in attempts
        for item, made in zip(items, row, strict=True)
        if made.answer
    ]
    lower, upper = np.quantile(excess_costs, (1 / 3, 2 / 3))
    lower = max(lower, FINEST_CUT, *(item.best_cost_uncertainty for item in items))
    return float(f"{lower:.0e}"), float(f"{max(upper, _LEAST_CUT_RATIO * lower):.0e}")


def _pass_mark(steps: list[tuple[float, float]]) -> float:
    abilities = np.arange(-2000, 2001) / 100
    probability = Curves(np.array(steps), abilities).probability.mean(axis=1)
    expected_score = np.arange(TOP_SCORE + 1) @ probability
    return float(abilities[np.abs(expected_score - PASSING_SHARE * TOP_SCORE).argmin()])
