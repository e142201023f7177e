"""The study's tables, ours beside the paper's. None is a cell with no value."""

from collections.abc import Iterator, Sequence

import numpy as np

from learning.engines.engine import Setting, Weights
from learning.engines.panel import PANEL
from overheard.errors import RunError
from overheard.pages.page import Table
from overheard.reproduce.engines import published
from overheard.reproduce.engines.claims import listed
from overheard.reproduce.engines.grading import OTHER_SCORINGS, Grading, grade, item_name
from overheard.reproduce.engines.measure import Answers, weight_correlations

_WEIGHT_COLUMNS = tuple(f"w_{name}" for name in Weights._fields)


def optima(answers: Answers) -> Table:
    header = ("item", *_WEIGHT_COLUMNS, *Setting._fields, *(f"paper_{name}" for name in Setting._fields))
    rows = [
        (
            item.number,
            *item.task.weights,
            int(item.best.power_dbm),
            *item.best[1:],
            *published.OPTIMA[item.number],
        )
        for item in answers.items
    ]
    return Table(header, rows)


def correlations(answers: Answers) -> Table:
    ours = weight_correlations(answers.items)
    rows = [
        (parameter, weight, float(f"{ours[row, column]:.3g}"), published.CORRELATIONS[row][column])
        for row, parameter in enumerate(Setting._fields)
        for column, weight in enumerate(_WEIGHT_COLUMNS)
    ]
    return Table(("parameter", "weight", "correlation", "paper"), rows)


def families(grading: Grading) -> Table:
    """In the paper's direction, low for good. It does not say where its zero is, so ours is midway."""
    rows: list[Sequence[object]] = []
    stated = zip(grading.families(), published.MEANS, published.SDS, published.T_TESTS, strict=True)
    for dimension, (ours, (ga_mean, gps_mean), (ga_sd, gps_sd), (t, df, p_value)) in enumerate(
        stated, start=1
    ):
        pairs = {
            "GA mean": (-ours.ga_lead / 2, ga_mean),
            "GPS mean": (ours.ga_lead / 2, gps_mean),
            "GPS less GA": (ours.ga_lead, gps_mean - ga_mean),
            "GA SD": (ours.ga_sd, ga_sd),
            "GPS SD": (ours.gps_sd, gps_sd),
            "t": (ours.t, t),
            "df": (ours.df, df),
        }
        rows += [
            (dimension, name, round(value, 2), round(paper, 2)) for name, (value, paper) in pairs.items()
        ]
        rows.append((dimension, "p", float(f"{ours.p_value:.2g}"), p_value))
        without_dif = grading.families("2d")[dimension - 1].ga_lead
        rows.append((dimension, "GPS less GA, without DIF", round(without_dif, 2), None))
    return Table(("dimension", "statistic", "value", "paper"), rows)


def models(grading: Grading) -> Table:
    rows = [
        (
            model,
            round(fit.deviance, 1),
            fit.n_parameters,
            round(fit.aic, 1),
            round(fit.bic, 1),
            *(ranking.index(model) + 1 for ranking in (grading.ranked("aic"), grading.ranked("bic"))),
            published.MODELS_BY_FIT.index(model) + 1,
        )
        for model, fit in grading.comparison.fits.items()
    ]
    return Table(
        ("model", "deviance", "n_parameters", "aic", "bic", "aic_rank", "bic_rank", "paper_rank"), rows
    )


def ratio_tests(grading: Grading) -> Table:
    rows = [
        (test.simpler, test.fuller, round(test.chi_squared, 1), test.df, float(f"{test.p_value:.2g}"))
        for test in grading.comparison.tests
    ]
    return Table(("simpler", "fuller", "chi_squared", "df", "p_value"), rows)


def scorings(answers: Answers, grading: Grading) -> Table:
    header = ["scoring", "dropped", "best_aic", "best_bic", "reliability_1", "reliability_2", "correlation"]
    header += ["ga_lead_1", "ga_lead_2"]
    rows = [_findings(grading)]
    for scoring in OTHER_SCORINGS:
        try:
            rows.append(_findings(grade(answers, scoring)))
        except RunError as error:
            rows.append((str(error), *[None] * (len(header) - 1)))
    return Table(header, rows)


def _findings(grading: Grading) -> Sequence[object]:
    fit, comparison = grading.fit, grading.comparison
    numbers = (*fit.wle_reliability, fit.correlation, *(each.ga_lead for each in grading.families()))
    rounded = (None if number is None else round(number, 2) for number in numbers)
    return str(grading.scoring), listed(grading.dropped), comparison.best_aic, comparison.best_bic, *rounded


def panel(answers: Answers, grading: Grading) -> Table:
    columns = zip(
        PANEL, answers.probes, grading.scores, grading.fit.persons.wle.round(2).tolist(), strict=True
    )
    rows = [
        (each.number, each.family, each.options, round(np.mean(probes)), round(float(scores.mean()), 2), *wle)
        for each, probes, scores, wle in columns
    ]
    return Table(("engine", "family", "options", "mean_probes", "mean_score", "ability_1", "ability_2"), rows)


def scores(answers: Answers, grading: Grading) -> Table:
    """The items that were kept, as `overheard irt` reads them."""
    kept = [column for column, number in enumerate(answers.numbers) if number not in grading.dropped]
    rows = [
        (each.number, each.family, *row[kept].tolist())
        for each, row in zip(PANEL, grading.scores, strict=True)
    ]
    return Table(("id", "group", *(item_name(answers.numbers[column]) for column in kept)), rows)


def responses(answers: Answers, grading: Grading) -> Table:
    header = ("engine", "family", "item", *Setting._fields, "probes", "absolute", "normalised", "score")
    return Table(header, list(_response_rows(answers, grading)))


def _response_rows(answers: Answers, grading: Grading) -> Iterator[Sequence[object]]:
    matrices = [matrix.tolist() for matrix in (answers.absolute, answers.normalised, grading.scores)]
    for variant, *by_item in zip(PANEL, answers.settings, answers.probes, *matrices, strict=True):
        for number, setting, *rest in zip(answers.numbers, *by_item, strict=True):
            yield variant.number, variant.family, number, *setting, *rest
