"""Marginal maximum likelihood for every model, with its own checks of convergence and integration."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from psychometrics.abilities import Measurement, Persons, mean_squares
from psychometrics.arrays import Floats
from psychometrics.errors import PsychometricsError, listing
from psychometrics.inference import DifTest, dif_tests
from psychometrics.model import Model
from psychometrics.newton import Summit, maximise
from psychometrics.notes import Note
from psychometrics.responses import Responses
from psychometrics.results import Convergence, Fit
from psychometrics.screening import screen
from psychometrics.start import starting_point
from psychometrics.stray_items import stray_items

INTEGRATION_TOLERANCE = 1e-3  # deviance
MAX_LEVEL = 5
LARGEST_SD = 50.0
LARGEST_ERROR = 200.0  # logits; a standard error beyond this means that the data say nothing
BOUNDARY_SD = 2e-3


def fit(
    responses: Responses,
    model: str = "1d",
    second_dimension: Sequence[str] = (),
    max_score: int | Mapping[str, int] | None = None,
) -> Fit:
    """A converged fit, or a PsychometricsError that says why there is none."""
    started = time.perf_counter()
    design = screen(responses, model, second_dimension, max_score)
    problem = Model(design)
    summit, level, convergence = _solve(problem)
    point, cholesky = summit.point, problem.cholesky(summit.point)

    later_groups = range(1, len(design.groups))
    means = np.zeros((len(design.groups), design.dimension_count))
    means_se = np.zeros_like(means)
    for group in later_groups:
        means[group], means_se[group] = _combine(summit, problem.shifts(group), problem.mean_of_shifts)
    measurement = Measurement(responses.ids, responses.counts, problem.members)
    for rows, integral, mean in zip(problem.persons, problem.integrals(point, level), means, strict=True):
        measurement.add(rows, integral, mean)
    persons = measurement.persons()
    infit, outfit = mean_squares(measurement.item_sums)
    warnings = stray_items(design, infit, max(persons.eap_reliability()))

    def by_item(step_values: Floats) -> dict[str, list[float]]:
        rows = zip(design.items, problem.by_item(step_values).tolist(), design.top_score, strict=True)
        return {name: values[:top] for name, values, top in rows}

    unseen = np.count_nonzero(~design.counts.any(axis=2)) if design.has_dif else 0
    return Fit(
        model=design.model,
        responses=responses,
        deviance=-2 * (summit.evaluation.log_likelihood - problem.log_prior(point)),
        n_parameters=problem.size - int(unseen),
        dimensions=[[design.items[index] for index in items] for items in problem.members],
        steps=by_item(point),
        steps_se=by_item(np.sqrt(summit.inverse_information.diagonal())),
        covariance=cholesky @ cholesky.T,
        group_means=dict(zip(design.groups, means.tolist(), strict=True)) if later_groups else {},
        group_means_se=dict(zip(design.groups, means_se.tolist(), strict=True)) if later_groups else {},
        dif_tests=_dif_tests(problem, summit),
        infit=dict(zip(design.items, infit.tolist(), strict=True)),
        outfit=dict(zip(design.items, outfit.tolist(), strict=True)),
        persons=persons,
        convergence=convergence,
        notes=[*warnings, *design.notes, *_boundary_notes(cholesky), *person_notes(persons)],
        fit_s=time.perf_counter() - started,
    )


def person_notes(persons: Persons) -> list[Note]:
    notes = []
    noun = "pattern" if persons.counts.max() > 1 else "person"
    silent = persons.answered == 0
    for kind, flagged, message in (
        (
            "person_without_responses",
            silent.all(axis=1),
            "no responses from {}: left out, with no WLE and the population's mean as EAP",
        ),
        (
            "dimension_without_responses",
            silent.any(axis=1) & ~silent.all(axis=1),
            "responses in only one dimension from {}: no WLE in the other",
        ),
        (
            "extreme_score",
            persons.extreme.any(axis=1),
            "a perfect or zero score for {}: kept and flagged, as WLE and EAP are finite there",
        ),
    ):
        if ids := [persons.ids[index] for index in np.flatnonzero(flagged)]:
            notes.append(Note(kind, ids, message.format(f"{noun}{'s' * (len(ids) > 1)} {listing(ids)}")))
    return notes


def _solve(problem: Model) -> tuple[Summit, int, Convergence]:
    """Climb, then repeat the integral on a finer and wider grid; go on there if the two differ."""
    point, iterations = starting_point(problem), 0
    for level in range(MAX_LEVEL + 1):
        summit = maximise(partial(problem.objective, level=level), point, partial(_check_spread, problem))
        point, iterations = summit.point, iterations + summit.iterations
        finer = problem.log_likelihood(point, level + 1) + problem.log_prior(point)
        error = 2 * abs(finer - summit.evaluation.log_likelihood)
        if error < INTEGRATION_TOLERANCE and (summit.converged or level > 0):
            break
    else:
        raise PsychometricsError(f"the integral over ability does not settle: deviance moves by {error:.2g}")

    variances = summit.inverse_information.diagonal()
    if variances.max() > LARGEST_ERROR**2:
        raise PsychometricsError(
            f"the responses do not determine {problem.describe(int(variances.argmax()))}. Groups and "
            "dimensions need items and persons in common, and persons need several responses that are "
            "not perfectly ordered"
        )
    if not summit.converged:
        raise PsychometricsError(
            f"no maximum was found in {iterations} iterations: "
            f"{problem.describe(int(np.abs(summit.remaining_step).argmax()))} is still moving"
        )
    gradient, step = np.abs(summit.evaluation.gradient).max(), np.abs(summit.remaining_step).max()
    return summit, level, Convergence(summit.converged, iterations, float(gradient), float(step), error)


def _check_spread(problem: Model, point: Floats) -> None:
    if np.abs(problem.cholesky(point)).max() > LARGEST_SD:
        raise PsychometricsError(
            f"the standard deviation of ability grows past {LARGEST_SD:g} logits: the responses are almost "
            "perfectly ordered (a Guttman pattern), so they rank the persons but give no finite scale"
        )


def _combine(summit: Summit, span: slice, combinations: Floats) -> tuple[Floats, Floats]:
    """Linear combinations of some parameters, and their standard errors."""
    variances = ((combinations @ summit.inverse_information[span, span]) * combinations).sum(axis=1)
    return combinations @ summit.point[span], np.sqrt(variances)


def _dif_tests(problem: Model, summit: Summit) -> list[DifTest]:
    design, tests = problem.design, []
    answered = np.any(design.counts, axis=2)
    for group in range(1, len(design.groups) if design.has_dif else 0):
        dif, errors = _combine(summit, problem.shifts(group), problem.dif_of_shifts)
        tests += dif_tests(design.items, design.groups[group], dif, errors, answered[0] & answered[group])
    return tests


def _boundary_notes(cholesky: Floats) -> list[Note]:
    sds = np.linalg.norm(cholesky, axis=1)
    if sds.min() < BOUNDARY_SD:
        message = f"the variance of dimension {sds.argmin() + 1} is 0: persons differ no more than by chance"
        return [Note("zero_variance", [], message)]
    if np.abs(cholesky.diagonal()).min() < BOUNDARY_SD:
        sign = "-" * int(cholesky[0, 0] * cholesky[1, 0] < 0)
        message = f"the correlation is at its bound of {sign}1: the two dimensions are one"
        return [Note("perfect_correlation", [], message)]
    return []
