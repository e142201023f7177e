"""Finds which items form a second dimension."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psychometrics.arrays import Flags, Floats, Integers
from psychometrics.curves import Curves
from psychometrics.errors import PsychometricsError
from psychometrics.estimation import fit
from psychometrics.notes import Note
from psychometrics.responses import Responses
from psychometrics.results import Fit

SEARCH_PERSONS = 2000
DOUBTFUL_ITEMS = 8


@dataclass(frozen=True)
class Split:
    second_dimension: list[str]  # the smaller set of items
    loadings: dict[str, float]  # on the residuals' first principal component; positive leans to the second
    eigenvalue: float
    correlation: float | None
    deviance_gain: float
    supported: bool  # whether the gain pays for the extra parameters and for having searched
    warnings: list[
        Note
    ]  # of the 2D fit if it is supported and the 1D fit reverses nothing; else of the 1D fit

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"warnings": [vars(note) for note in self.warnings]}


def find_second_dimension(responses: Responses, max_score: int | Mapping[str, int] | None = None) -> Split:
    """Split items by the 1D residuals' first component, then move doubtful ones while deviance falls."""
    single = fit(responses, max_score=max_score)
    items = np.array(list(single.steps))
    if len(items) < 4:
        raise PsychometricsError("two dimensions need at least four items whose scores vary")
    # Evenly spaced persons; a counted row may hold several of them.
    persons = np.unique(np.linspace(0, responses.counts.sum() - 1, SEARCH_PERSONS).round())
    rows, counts = np.unique(responses.counts.cumsum().searchsorted(persons, "right"), return_counts=True)
    eigenvalue, loadings = _first_contrast(single, rows, counts)
    sample = replace(responses.take(rows), counts=counts, groups=None)
    # Declared, so that the sample's scores are not screened for codes again.
    top_scores = max_score or {item: len(steps) for item, steps in single.steps.items()}

    def deviance(second: Flags) -> float:
        try:
            return fit(sample, "2d", items[second].tolist(), top_scores).deviance
        except PsychometricsError:
            return np.inf  # this split cannot be fitted, so it is no candidate

    ordered = np.sort(loadings)
    threshold = float(np.clip(0, ordered[1], ordered[-3]))
    second = loadings > threshold
    best = deviance(second)
    # Go on in order of doubt until several items in a row have stayed put.
    stayed = 0
    for index in np.argsort(np.abs(loadings - threshold)):
        moved = second ^ (np.arange(len(items)) == index)
        trial = deviance(moved)
        second, best, stayed = (moved, trial, 0) if trial < best - 0.01 else (second, best, stayed + 1)
        if stayed == DOUBTFUL_ITEMS:
            break
    if second.sum() > len(items) / 2 or (second.sum() == len(items) / 2 and second[0]):
        second, loadings = ~second, -loadings
    double = fit(responses, "2d", items[second].tolist(), max_score)
    gain = single.deviance - double.deviance
    # BIC, with every one of the 2^(items - 1) splits equally likely beforehand.
    supported = single.bic - double.bic > 2 * (len(items) - 1) * np.log(2)
    by_item = dict(zip(items.tolist(), loadings.tolist(), strict=True))
    reverses = any(note.kind == "reversed_item" for note in single.warnings)
    warnings = (double if supported and not reverses else single).warnings
    return Split(
        items[second].tolist(), by_item, eigenvalue, double.correlation, gain, bool(supported), warnings
    )


def _first_contrast(single: Fit, rows: Integers, counts: Integers) -> tuple[float, Floats]:
    items = list(single.steps)
    scores = single.bank.scores_of(single.responses)[rows].T
    curves = Curves(single.bank.step_table(items), np.nan_to_num(single.persons.wle[rows, 0]))
    # Not standardised person by person: one wild response would then make a component of its own.
    residuals = np.take_along_axis(curves.residual, np.maximum(scores, 0)[None], axis=0)[0] * (scores >= 0)
    residuals *= np.sqrt(counts)
    residuals /= np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-12)
    values, vectors = np.linalg.eigh(residuals @ residuals.T)
    return float(values[-1]), vectors[:, -1] * np.sqrt(values[-1])
