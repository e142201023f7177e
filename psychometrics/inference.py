"""Tests of DIF, and of differences between groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from psychometrics.arrays import Flags, Floats, Integers
from psychometrics.screening import group_names

# ETS's classes of 1 and 1.5 delta units, at 2.35 units a logit.
MODERATE_DIF, LARGE_DIF = 0.43, 0.64
SIGNIFICANCE = 0.05  # for all items together


@dataclass(frozen=True)
class DifTest:
    """A Wald test of how much harder an item is for a group than for the first group."""

    item: str
    group: str
    dif: float  # logits
    se: float | None  # None, as are the rest, where one of the two groups never met the item
    p_value: float | None
    p_holm: float | None  # adjusted for testing every item
    effect: str | None  # negligible, uncertain (sizeable, but not significant by `p_holm`), moderate or large

    @property
    def shows_dif(self) -> bool:
        return self.effect in ("moderate", "large")


@dataclass(frozen=True)
class TTest:
    t: float
    df: float
    p_value: float


@dataclass(frozen=True)
class GroupSummary:
    """A group's abilities in one dimension, and for later groups the tests against the first."""

    dimension: int
    group: str
    n: int
    mean: float
    sd: float
    satterthwaite: TTest | None = None
    pooled: TTest | None = None
    cohens_d: float | None = None


def dif_tests(
    items: Sequence[str], group: str, dif: Floats, errors: Floats, testable: Flags
) -> list[DifTest]:
    p_values = {
        index: math.erfc(abs(dif[index] / errors[index]) / math.sqrt(2))
        for index in np.flatnonzero(testable).tolist()
    }
    tests = [
        DifTest(item, group, float(size), None, None, None, None)
        for item, size in zip(items, dif, strict=True)
    ]
    holm = 0.0
    for rank, index in enumerate(sorted(p_values, key=p_values.__getitem__)):
        holm = min(1.0, max(holm, (len(p_values) - rank) * p_values[index]))
        size, error = float(dif[index]), float(errors[index])
        effect = "negligible" if abs(size) < MODERATE_DIF else "uncertain"
        if abs(size) >= MODERATE_DIF and holm < SIGNIFICANCE:
            clearly_large = abs(size) >= LARGE_DIF and abs(size) - 1.645 * error > MODERATE_DIF
            effect = "large" if clearly_large else "moderate"
        tests[index] = DifTest(items[index], group, size, error, p_values[index], holm, effect)
    return tests


def compare_groups(
    abilities: Floats, labels: Sequence[str], counts: Integers | None = None
) -> list[GroupSummary]:
    """Table IV of Dietrich, Wolfe and Vanhoy. A group with fewer than two abilities is left out."""
    names = group_names(labels)
    index_of = {name: index for index, name in enumerate(names)}
    group_of_person = np.array([index_of.get(label, -1) for label in labels])
    summaries = []
    for dimension, column in enumerate(abilities.T, 1):
        known = np.isfinite(column) & (group_of_person >= 0)
        values, groups = column[known], group_of_person[known]
        persons = np.ones(len(values)) if counts is None else counts[known]
        sizes = np.bincount(groups, persons, len(names))
        means = np.bincount(groups, persons * values, len(names)) / np.maximum(sizes, 1)
        squares = np.bincount(groups, persons * (values - means[groups]) ** 2, len(names))
        first = None
        for index in np.flatnonzero(sizes > 1):
            sd = math.sqrt(squares[index] / (sizes[index] - 1))
            summary = GroupSummary(dimension, names[index], int(sizes[index]), float(means[index]), sd)
            summaries.append(summary if first is None else with_tests(summary, first))
            first = first or summary
    return summaries


def with_tests(group: GroupSummary, first: GroupSummary) -> GroupSummary:
    if max(group.sd, first.sd) < 1e-9:
        return group
    from scipy.special import stdtr  # its import takes longer than most fits

    def t_test(variance: float, degrees: float) -> TTest:
        t_value = (group.mean - first.mean) / math.sqrt(variance)
        return TTest(t_value, degrees, float(2 * stdtr(degrees, -abs(t_value))))

    own, other = group.sd**2 / group.n, first.sd**2 / first.n
    degrees = group.n + first.n - 2
    variance = ((group.n - 1) * group.sd**2 + (first.n - 1) * first.sd**2) / degrees
    return replace(
        group,
        satterthwaite=t_test(
            own + other, (own + other) ** 2 / (own**2 / (group.n - 1) + other**2 / (first.n - 1))
        ),
        pooled=t_test(variance * (1 / group.n + 1 / first.n), degrees),
        cohens_d=(group.mean - first.mean) / math.sqrt(variance),
    )
