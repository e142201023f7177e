"""The parameters of a model, and its likelihood over all groups.

A parameter vector holds the steps (dimension by dimension), the covariance's Cholesky factor, and then
for each later group the shifts of its steps: one a dimension, or with DIF one an item. A group's mean is
minus its average shift, and DIF is what remains.
"""

import numpy as np

from psychometrics.arrays import Floats
from psychometrics.errors import PsychometricsError
from psychometrics.likelihood import Evaluation, evaluate, log_likelihood
from psychometrics.patterns import Sample
from psychometrics.posterior import Integral
from psychometrics.screening import PRIOR_SD, Design

MAX_PARAMETERS = 4000
SMALLEST_SD = 1e-5  # stands for zero, where the derivatives are 0/0


class Model:
    def __init__(self, design: Design) -> None:
        self.design = design
        dimensions = range(design.dimension_count)
        self.members = [np.flatnonzero(design.dimension == index) for index in dimensions]
        order = np.concatenate(self.members)
        position, self.rank_of_step = np.nonzero(
            np.arange(design.top_score.max()) < design.top_score[order, None]
        )
        self.item_of_step = order[position]
        self.step_count = len(position)
        self.triangle = np.nonzero(np.tri(len(dimensions)))
        self.shared_count = self.step_count + len(self.triangle[0])

        membership = np.eye(len(dimensions))[design.dimension]
        self.shift_count = len(design.items) if design.has_dif else len(dimensions)
        self.size = self.shared_count + self.shift_count * (len(design.groups) - 1)
        if self.size > MAX_PARAMETERS:
            raise PsychometricsError(
                f"{len(design.items)} items and {len(design.groups)} groups make {self.size} parameters; "
                f"the limit is {MAX_PARAMETERS}"
            )
        self.item_shifts = np.eye(self.shift_count) if design.has_dif else membership
        self.mean_of_shifts = -(membership / membership.sum(axis=0)).T @ self.item_shifts
        self.dif_of_shifts = self.item_shifts + membership @ self.mean_of_shifts

        self.persons = [
            np.flatnonzero(design.group_of_person == index) for index in range(len(design.groups))
        ]
        self.samples = [
            Sample(
                [design.scores[rows].take(items, axis=1) for items in self.members],
                design.persons_in_row[rows],
            )
            for rows in self.persons
        ]
        at_least = design.counts[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
        self.reached = at_least[:, self.item_of_step, self.rank_of_step + 1].astype(np.float64)
        self.prior_contrasts = self._prior_contrasts() / PRIOR_SD
        self.prior_precision = self.prior_contrasts.T @ self.prior_contrasts

    def shifts(self, group: int) -> slice:
        start = self.shared_count + (group - 1) * self.shift_count
        return slice(start, start + self.shift_count)

    def by_item(self, step_values: Floats) -> Floats:
        """Item x step, +inf where an item has fewer."""
        table = np.full((len(self.design.items), self.design.top_score.max()), np.inf)
        table[self.item_of_step, self.rank_of_step] = step_values[: self.step_count]
        return table

    def cholesky(self, point: Floats) -> Floats:
        factor = np.zeros((len(self.members),) * 2)
        factor[self.triangle] = point[self.step_count : self.shared_count]
        diagonal = factor.diagonal()
        np.fill_diagonal(factor, np.copysign(np.maximum(np.abs(diagonal), SMALLEST_SD), diagonal))
        return factor

    def centred_steps(self, point: Floats, group: int) -> list[Floats]:
        """Each dimension's steps as this group meets them, measured from the group's mean."""
        steps = self.by_item(point)
        if group:
            steps += (self.item_shifts @ point[self.shifts(group)])[:, None]
        return [steps[items] for items in self.members]

    def integrals(self, point: Floats, level: int) -> list[Integral]:
        """One for each group."""
        cholesky = self.cholesky(point)
        return [
            Integral(sample, self.centred_steps(point, group), cholesky, level)
            for group, sample in enumerate(self.samples)
        ]

    def log_likelihood(self, point: Floats, level: int) -> float:
        return sum(map(log_likelihood, self.integrals(point, level), self.reached))

    def log_prior(self, point: Floats) -> float:
        contrasts = self.prior_contrasts @ point
        return -0.5 * float(contrasts @ contrasts)

    def objective(self, point: Floats, curvature: bool, *, level: int) -> Evaluation:
        """The log likelihood, plus the log prior of whatever the data cannot bound."""
        value, gradient = self.log_prior(point), -self.prior_precision @ point
        information = self.prior_precision.copy() if curvature else None
        shared, steps = slice(self.shared_count), slice(self.step_count)
        step_shifts = self.item_shifts[self.item_of_step]
        for group, integral in enumerate(self.integrals(point, level)):
            part = evaluate(integral, self.reached[group], curvature=curvature)
            value += part.log_likelihood
            gradient[shared] += part.gradient
            own = self.shifts(group)
            if group:
                gradient[own] += part.gradient[steps] @ step_shifts
            if information is not None and part.information is not None:
                information[shared, shared] += part.information
                if group:
                    between = part.information[:, steps] @ step_shifts
                    information[shared, own] += between
                    information[own, shared] += between.T
                    information[own, own] += step_shifts.T @ between[steps]
        return Evaluation(value, gradient, information)

    def describe(self, index: int) -> str:
        if index < self.step_count:
            return f"step {self.rank_of_step[index] + 1} of {self.design.items[self.item_of_step[index]]}"
        if index < self.shared_count:
            return "the variance of ability" if len(self.members) == 1 else "the covariance of the abilities"
        group, shift = divmod(index - self.shared_count, self.shift_count)
        what = f"the DIF of {self.design.items[shift]}" if self.design.has_dif else "the mean"
        return f"{what} in group {self.design.groups[group + 1]}"

    def _prior_contrasts(self) -> Floats:
        """The differences that would run to infinity. None of them moves with the origin of the scale."""
        design, contrasts = self.design, []
        used = np.any(design.counts, axis=0)
        for item, score in np.argwhere(~used & (np.arange(used.shape[1]) <= design.top_score[:, None])):
            # An empty category between used ones parts its own two steps; at an end, the outer two.
            seen = np.flatnonzero(used[item])
            rank = score if score < seen[0] else score - 2 if score > seen[-1] else score - 1
            step = np.flatnonzero(self.item_of_step == item)[rank]
            contrasts.append(np.zeros(self.size))
            contrasts[-1][step : step + 2] = 1, -1
        answered = np.any(design.counts, axis=2)
        for item in np.flatnonzero(design.unbounded_dif.any(axis=0)):
            flagged = design.unbounded_dif[:, item]
            # If the first group never met the item, the first group that did stands in for it.
            held = flagged | (np.arange(len(flagged)) == answered[:, item].argmax())
            for group in (np.flatnonzero(held[1:]) + 1).tolist():
                contrasts.append(np.zeros(self.size))
                contrasts[-1][self.shifts(group)] = self.dif_of_shifts[item]
        return np.array(contrasts).reshape(-1, self.size)
