"""Each person's ability and fit, for given items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from psychometrics.arrays import Flags, Floats, Integers, moments
from psychometrics.curves import Curves
from psychometrics.patterns import Block, Sample
from psychometrics.posterior import Integral, log_kernel

STENCIL = np.arange(-3, 4)
SMALLEST_VARIANCE = 1e-40


@dataclass(frozen=True)
class Persons:
    """A row a person, in the order given. Abilities have a column a dimension.

    Where a person answered nothing in a dimension, the WLE is NaN and the EAP rests on the population.
    """

    ids: list[str]
    counts: Integers  # the persons that a row stands for
    answered: Integers
    extreme: Flags  # the lowest or highest possible score
    wle: Floats
    wle_se: Floats
    eap: Floats
    eap_se: Floats
    infit: Floats
    outfit: Floats

    def eap_reliability(self) -> list[float]:
        counts = self.counts * self.answered.any(axis=1)
        variance = moments(self.eap.T, counts)[1]
        return (variance / (variance + moments(self.eap_se.T**2, counts)[0])).tolist()

    def columns(self) -> dict[str, list]:
        """Flat columns, ready for a data frame or a CSV file."""
        table: dict[str, list] = {"id": self.ids}
        if self.counts.max() > 1:
            table["count"] = self.counts.tolist()
        for name in ("answered", "extreme", "wle", "wle_se", "eap", "eap_se"):
            values = getattr(self, name).T.tolist()
            for dimension, column in enumerate(values, 1):
                table[name if len(values) == 1 else f"{name}_{dimension}"] = column
        return table | {"infit": self.infit.tolist(), "outfit": self.outfit.tolist()}


class Measurement:
    """Collects abilities and mean squares, group by group.

    Mean squares are averaged over each person's posterior, as in TAM's `msq.itemfit`.
    """

    def __init__(self, ids: list[str], counts: Integers, members: Sequence[Integers]) -> None:
        """`members` holds the items of each dimension."""
        shape = (len(ids), len(members))
        self.ids, self.counts, self.members = ids, counts, members
        self.answered, self.extreme = np.zeros(shape, np.intp), np.zeros(shape, bool)
        self.estimates = np.zeros((4, *shape))
        # Sums of squared residuals, of their standardised values, of variances, and of responses.
        self.person_sums = np.zeros((4, len(ids)))
        self.item_sums = np.zeros((4, sum(map(len, members))))

    def add(self, rows: Integers, integral: Integral, mean: Floats) -> None:
        """Measure a group whose integral is centred on `mean`."""
        sample = integral.sample
        warm = [_WarmEstimator(curves.steps) for curves in integral.curves]
        tables = [_residual_tables(curves) for curves in integral.curves]
        for block, posterior in integral:
            persons, pattern = rows[block.persons], block.pattern_of_person
            for dimension, marginal in enumerate(posterior.marginals):
                answered, raw = block.answered[dimension], block.raw_scores[dimension]
                curves = integral.curves[dimension]
                eap = curves.abilities @ marginal
                eap_se = np.sqrt(np.maximum(curves.abilities**2 @ marginal - eap**2, 0))
                if sample.complete:
                    scores, places = block.distinct_scores[dimension]
                    wle, wle_se = np.take(
                        warm[dimension].estimate(answered[: len(scores)], scores), places, 1
                    )
                else:
                    wle, wle_se = warm[dimension].estimate(answered, raw)
                estimates = np.array([wle + mean[dimension], wle_se, eap + mean[dimension], eap_se])
                self.estimates[:, persons, dimension] = estimates[:, pattern]
                possible = answered @ np.isfinite(curves.steps).sum(axis=1, dtype=np.float64)
                self.extreme[persons, dimension] = ((possible > 0) & ((raw == 0) | (raw == possible)))[
                    pattern
                ]
                self.answered[persons, dimension] = answered.sum(axis=1)[pattern]
                self._add_residuals(sample, block, dimension, persons, marginal, tables[dimension])

    def _add_residuals(
        self,
        sample: Sample,
        block: Block,
        dimension: int,
        persons: Integers,
        marginal: Floats,
        tables: list[Floats],
    ) -> None:
        answered, items, pattern = block.answered[dimension], self.members[dimension], block.pattern_of_person
        scores = sample.scores[dimension][block.persons].astype(np.intp)
        cells = (scores + 1) * len(items) + np.arange(len(items)) + pattern[:, None] * len(tables[0])
        for index in (0, 1):
            values = (marginal.T @ tables[index].T).take(cells)
            self.person_sums[index, persons] += values.sum(axis=1)
            self.item_sums[index, items] += sample.persons_in_row[block.persons] @ values
        for index, by_pattern in ((2, (marginal.T @ tables[2].T) * answered), (3, answered)):
            self.person_sums[index, persons] += by_pattern.sum(axis=1)[pattern]
            self.item_sums[index, items] += block.counts @ by_pattern

    def persons(self) -> Persons:
        wle, wle_se, eap, eap_se = self.estimates
        infit, outfit = mean_squares(self.person_sums)
        return Persons(
            self.ids, self.counts, self.answered, self.extreme, wle, wle_se, eap, eap_se, infit, outfit
        )


def mean_squares(sums: Floats) -> tuple[Floats, Floats]:
    """Infit and outfit, NaN where there is no response."""
    with np.errstate(invalid="ignore"):
        return sums[0] / sums[2], sums[1] / sums[3]


def _residual_tables(curves: Curves) -> list[Floats]:
    """Squared and standardised residuals by (score + 1, item), with zeros for 'missing'; and variances."""
    squared = np.concatenate([np.zeros((1, *curves.information.shape)), curves.residual**2])
    standardised = squared / np.maximum(curves.information, SMALLEST_VARIANCE)
    node_count = len(curves.abilities)
    return [squared.reshape(-1, node_count), standardised.reshape(-1, node_count), curves.information]


class _WarmEstimator:
    """Warm's weighted likelihood estimate: the maximum of likelihood times the root of information.

    A table finds the highest peak, where iteration could stop at a lower one; a polynomial refines it.
    """

    def __init__(self, steps: Floats) -> None:
        finite = steps[np.isfinite(steps)]
        self.spacing = 0.5 / max(steps.shape[1], 2)
        margin = np.log(2 * len(steps) + 1) + 1.5  # an extreme score lies within ln(2 items + 1) of a step
        self.curves = Curves(steps, np.arange(finite.min() - margin, finite.max() + margin, self.spacing))

    def estimate(self, answered: Floats, raw_scores: Floats) -> tuple[Floats, Floats]:
        log_information = np.log(np.maximum(self.curves.information.T @ answered.T, 1e-300))
        height = log_kernel(self.curves, answered, raw_scores)
        height += 0.5 * log_information
        centre = np.clip(height.argmax(axis=0), STENCIL[-1], len(height) - 1 - STENCIL[-1])
        around = (centre + STENCIL[:, None], np.arange(len(centre)))
        slope = _derivative(_interpolator() @ height[around])
        bend = _derivative(slope)
        offset = np.zeros(len(centre))
        for _ in range(4):
            offset = np.clip(offset - _value(slope, offset) / np.minimum(_value(bend, offset), -1e-12), -1, 1)
        error = np.exp(-0.5 * _value(_interpolator() @ log_information[around], offset))
        estimate = self.curves.abilities[centre] + self.spacing * offset
        silent = ~answered.any(axis=1)
        estimate[silent] = error[silent] = np.nan
        return estimate, error


@cache
def _interpolator() -> Floats:
    return np.linalg.inv(np.vander(STENCIL.astype(np.float64), increasing=True))


def _derivative(coefficients: Floats) -> Floats:
    return coefficients[1:] * np.arange(1, len(coefficients))[:, None]


def _value(coefficients: Floats, offset: Floats) -> Floats:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * offset + coefficient
    return total
