"""Abilities of new candidates against frozen items. One candidate is enough."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psychometrics.abilities import Measurement, Persons
from psychometrics.arrays import Floats, Integers
from psychometrics.bank import ItemBank
from psychometrics.curves import Curves
from psychometrics.errors import PsychometricsError, listing
from psychometrics.estimation import person_notes
from psychometrics.notes import Note
from psychometrics.patterns import PATTERNS_PER_BLOCK, Sample
from psychometrics.posterior import Integral
from psychometrics.responses import Responses
from psychometrics.results import nullable
from psychometrics.screening import check_top_scores, reading_notes

MAX_LEVEL = 8
EDGE_MASS = 1e-8


@dataclass(frozen=True)
class Candidate:
    """Lists have an entry a dimension. None stands for what no response bears on."""

    id: str
    answered: list[int]
    extreme: list[bool]
    wle: list[float | None]
    wle_se: list[float | None]
    eap: list[float]
    eap_se: list[float]
    infit: float | None
    outfit: float | None
    fit_z: float | None  # about standard normal under the model; large and negative if erratic
    fit_p: float | None  # the chance of a pattern at least this erratic


@dataclass(frozen=True)
class Scores:
    persons: Persons
    fit_z: Floats
    notes: list[Note]

    def candidates(self) -> list[Candidate]:
        persons = self.persons
        numbers = (persons.wle, persons.wle_se, persons.eap, persons.eap_se, persons.infit, persons.outfit)
        fit_p = np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in self.fit_z])
        columns = [
            persons.answered.tolist(),
            persons.extreme.tolist(),
            *map(nullable, (*numbers, self.fit_z, fit_p)),
        ]
        return [Candidate(*row) for row in zip(persons.ids, *columns, strict=True)]

    def columns(self) -> dict[str, list]:
        return self.persons.columns() | {"fit_z": self.fit_z.tolist()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "persons": [vars(candidate) for candidate in self.candidates()],
            "notes": [vars(note) for note in self.notes],
        }


def score(bank: ItemBank, responses: Responses) -> Scores:
    """Items are matched by name. The bank's items that are not in `responses` count as not given."""
    passed_over = [item for item in responses.items if item in bank.set_aside]
    columns = [index for index, item in enumerate(responses.items) if item not in passed_over]
    given = replace(
        responses, scores=responses.scores[:, columns], items=[responses.items[index] for index in columns]
    )
    if not given.items:
        raise PsychometricsError(f"no response is to an item of the bank, which has {listing(bank.steps)}")
    check_top_scores(given, np.isfinite(bank.step_table(given.items)).sum(axis=1))

    position = {item: index for index, item in enumerate(bank.steps)}
    scores = bank.scores_of(given)
    members = [np.array([position[item] for item in items]) for items in bank.dimensions]
    labels = np.array(given.groups if given.groups and "" not in bank.means else [""] * len(scores))
    measurement, fit_z = Measurement(given.ids, given.counts, members), np.empty(len(scores))
    for group in dict.fromkeys(labels.tolist()):
        rows = np.flatnonzero(labels == group)
        steps, mean, cholesky = bank.for_group(group).centred()
        sample = Sample([scores[rows].take(items, axis=1) for items in members], given.counts[rows])
        measurement.add(rows, _wide_enough(sample, steps, cholesky), mean)
        wle = measurement.persons().wle[rows] - mean
        for start in range(0, len(rows), PATTERNS_PER_BLOCK):
            span = slice(start, start + PATTERNS_PER_BLOCK)
            fit_z[rows[span]] = _person_fit([part[span] for part in sample.scores], steps, wle[span])
    persons = measurement.persons()
    notes = [*reading_notes(responses), *person_notes(persons)]
    if passed_over:
        message = f"the calibration set {listing(passed_over)} aside: not scored"
        notes.append(Note("set_aside", passed_over, message))
    return Scores(persons, fit_z, notes)


def _wide_enough(sample: Sample, steps: list[Floats], cholesky: Floats) -> Integral:
    """A candidate may lie far outside the population that the bank was calibrated on."""
    for level in range(MAX_LEVEL + 1):
        integral = Integral(sample, steps, cholesky, level)
        if not any(posterior.edge_mass() > EDGE_MASS for _, posterior in integral):
            return integral
    raise PsychometricsError("a candidate lies too far outside the bank's population; widen its covariance")


def _person_fit(scores: list[Integers], steps: list[Floats], abilities: Floats) -> Floats:
    """The standardised log likelihood of a pattern, corrected for the estimated ability (Snijders's lz*).

    In a Rasch model the correction is a regression on the raw score, which is sufficient for ability.
    """
    surprise, variance = np.zeros(len(abilities)), np.zeros(len(abilities))
    for part, table, ability in zip(scores, steps, abilities.T, strict=True):
        curves = Curves(table, np.nan_to_num(ability))
        answered, chosen = part.T >= 0, np.maximum(part.T, 0)[None]
        ease = np.vstack([np.zeros(len(table)), -np.where(np.isfinite(table), table, 0).cumsum(axis=1).T])
        ease = ease[:, :, None] - (curves.probability * ease[:, :, None]).sum(axis=0)
        mass = curves.probability * answered
        information = np.maximum((curves.information * answered).sum(axis=0), 1e-300)
        ease -= (mass * ease * curves.residual).sum(axis=(0, 1)) / information * curves.residual
        surprise += (np.take_along_axis(ease, chosen, axis=0)[0] * answered).sum(axis=0)
        variance += (mass * ease**2).sum(axis=(0, 1))
    return surprise / np.sqrt(np.where(variance > 1e-12, variance, np.nan))
