"""Psychometric results as tables of text, for the terminal and for the report."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from psychometrics.comparison import Comparison
from psychometrics.dimensionality import Split
from psychometrics.equating import Equating
from psychometrics.inference import MODERATE_DIF, SIGNIFICANCE, TTest
from psychometrics.results import Fit
from psychometrics.scoring import Scores


class Listing(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def as_text(result: Fit | Comparison | Scores | Split | Equating) -> str:
    match result:
        case Fit():
            lead, listings = fit_lead(result), fit_listings(result)
        case Comparison():
            lead, listings = comparison_lead(result), comparison_listings(result)
        case Scores():
            lead, listings = "Abilities are in logits.", [person_listing(result.columns())]
        case Split():
            lead, listings = _split_lead(result), [_by_item("Loading", result.loadings)]
        case Equating():
            shifts = ", ".join(map(_with_error, result.shift, result.shift_se))
            drifted = ", ".join(result.drifted) or "none"
            lead = f"Shift to the reference scale: {shifts}. Drifted anchors: {drifted}."
            listings = [_by_item("Displacement", result.displacement)]
    warnings = [f"Warning: {note.message}." for note in getattr(result, "warnings", ())]
    return "\n\n".join([*warnings, lead, *map(_aligned, listings)])


def fit_lead(fit: Fit) -> str:
    check = fit.convergence
    correlation = "" if fit.correlation is None else f" Latent correlation {fit.correlation:.3f}."
    return (
        f"Model {fit.model}: {fit.n_persons} persons, {len(fit.steps)} items, "
        f"{fit.n_parameters} parameters.\n"
        f"Deviance {fit.deviance:.2f}, AIC {fit.aic:.2f}, BIC {fit.bic:.2f}.{correlation}\n"
        f"Converged in {check.iterations} iterations: largest gradient {check.max_gradient:.0e}, "
        f"integration error {check.integration_error:.0e} in deviance."
    ) + (f"\n{dif_lead(fit)}" if fit.dif_tests else "")


def dif_lead(fit: Fit) -> str:
    return (
        f"Items with DIF (at least {MODERATE_DIF} logits, and Holm p under {SIGNIFICANCE}): "
        f"{', '.join(fit.dif_items) or 'none'}."
    )


def fit_listings(fit: Fit) -> list[Listing]:
    listings = [_dimension_listing(fit), _item_listing(fit)]
    if fit.dif_tests:
        rows = [
            [
                test.item,
                test.group,
                _with_error(test.dif, test.se),
                _p(test.p_value),
                _p(test.p_holm),
                test.effect or "",
            ]
            for test in fit.dif_tests
        ]
        title = f"DIF: how much harder each item is than for {next(iter(fit.group_means))}"
        listings.append(Listing(title, ["Item", "Group", "DIF (SE)", "p", "Holm p", "Effect"], rows))
    if fit.group_comparison:
        rows = [
            [
                *map(_cell, (row.dimension, row.group, row.n, row.mean, row.sd)),
                _t_test(row.satterthwaite),
                _t_test(row.pooled),
                _cell(row.cohens_d),
            ]
            for row in fit.group_comparison
        ]
        header = ["Dimension", "Group", "N", "Mean", "SD", "Satterthwaite", "Pooled", "Cohen's d"]
        listings.append(Listing("Groups: WLE abilities, tested against the first group", header, rows))
    return listings


def comparison_lead(comparison: Comparison) -> str:
    return f"Best by AIC: {comparison.best_aic}. Best by BIC: {comparison.best_bic}."


def comparison_listings(comparison: Comparison) -> list[Listing]:
    models = [
        list(map(_cell, (model, fit.n_parameters, fit.deviance, fit.aic, fit.bic)))
        for model, fit in comparison.fits.items()
    ]
    tests = [
        [test.simpler, test.fuller, _cell(test.chi_squared), str(test.df), _p(test.p_value)]
        for test in comparison.tests
    ]
    return [
        Listing("Models", ["Model", "Parameters", "Deviance", "AIC", "BIC"], models),
        Listing("Likelihood-ratio tests", ["Simpler", "Fuller", "Chi-squared", "df", "p"], tests),
    ]


def person_listing(columns: dict[str, list]) -> Listing:
    return Listing(
        "Persons", list(columns), [list(map(_cell, row)) for row in zip(*columns.values(), strict=True)]
    )


def _dimension_listing(fit: Fit) -> Listing:
    later = list(fit.group_means)[1:]
    rows = [
        [
            *map(_cell, (index + 1, len(items), math.sqrt(fit.covariance[index, index]))),
            _cell(fit.wle_reliability[index], 3),
            _cell(fit.eap_reliability[index], 3),
            *(
                _with_error(fit.group_means[group][index], fit.group_means_se[group][index])
                for group in later
            ),
        ]
        for index, items in enumerate(fit.dimensions)
    ]
    header = ["Dimension", "Items", "SD", "Separation reliability", "EAP reliability"]
    return Listing("Dimensions", [*header, *(f"Mean of {group} (SE)" for group in later)], rows)


def _item_listing(fit: Fit) -> Listing:
    most = max(map(len, fit.steps.values()))
    rows = [
        [
            item,
            str(dimension),
            *map(_with_error, fit.steps[item], fit.steps_se[item]),
            *[""] * (most - len(fit.steps[item])),
            _cell(fit.infit[item]),
            _cell(fit.outfit[item]),
        ]
        for dimension, items in enumerate(fit.dimensions, 1)
        for item in items
    ]
    steps = [f"Step {step + 1} (SE)" for step in range(most)]
    return Listing("Items", ["Item", "Dimension", *steps, "Infit", "Outfit"], rows)


def _split_lead(split: Split) -> str:
    verdict = "support" if split.supported else "do not support"
    return (
        f"The data {verdict} a second dimension. The best split lowers the deviance by "
        f"{split.deviance_gain:.1f}, with a correlation of {split.correlation:.2f}:\n"
        f"--second-dimension {','.join(split.second_dimension)}"
    )


def _by_item(name: str, values: dict[str, float]) -> Listing:
    return Listing(
        f"{name} by item", ["Item", name], [[item, _cell(value)] for item, value in values.items()]
    )


def _cell(value: object, decimals: int = 2) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:z.{decimals}f}" if isinstance(value, float) else str(value)


def _with_error(value: float, error: float | None) -> str:
    return _cell(value) if error is None else f"{_cell(value)} ({_cell(error)})"


def _p(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else _cell(value, 3)


def _t_test(test: TTest | None) -> str:
    return "" if test is None else f"t({test.df:.1f}) {test.t:.2f}, p {_p(test.p_value)}"


def _aligned(listing: Listing) -> str:
    rows = [listing.header, *listing.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    ]
    return "\n".join([listing.title, *lines])
