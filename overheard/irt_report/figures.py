"""The figures of a psychometric report. Draw them inside `figure_style`."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from overheard.pages.page import COLOURS
from psychometrics.arrays import Floats
from psychometrics.curves import Curves
from psychometrics.inference import MODERATE_DIF
from psychometrics.results import Fit

WIDTH_INCHES = 9.5
MOST_LABELS = 70
PANELS_ACROSS = 6
ABOVE: dict[str, Any] = {"fontsize": 8, "loc": "lower right", "bbox_to_anchor": (1, 1)}


def wright_map(fit: Fit) -> Figure:
    figure = Figure(figsize=(WIDTH_INCHES, 3.6 * len(fit.dimensions)))
    rows = figure.subplots(len(fit.dimensions), 2, sharey="row", width_ratios=[1, 4], squeeze=False)
    labels = np.array(fit.responses.groups or [""] * len(fit.persons.ids))
    groups = list(fit.group_means or dict.fromkeys(row.group for row in fit.group_comparison))
    for dimension, (people, items) in enumerate(rows):
        wle = fit.persons.wle[:, dimension]
        known = np.isfinite(wle)
        by_group = 1 < len(groups) <= len(COLOURS) and np.isin(labels[known], groups).all()
        members = [known & (labels == group) for group in groups] if by_group else [known]
        parts, counts = ([values[rows] for rows in members] for values in (wle, fit.persons.counts))
        people.hist(
            parts, bins=24, weights=counts, stacked=True, orientation="horizontal", alpha=0.75, rwidth=0.9
        )
        people.set(xlabel="Persons", ylabel=_axis_name(fit, dimension))
        people.invert_xaxis()
        if by_group and not dimension:
            keys = [Patch(color=_colour(index), alpha=0.75) for index in range(len(groups))]
            people.legend(keys, list(map(_short, groups)), ncols=2, **ABOVE)

        names = sorted(fit.dimensions[dimension], key=lambda item: float(np.mean(fit.steps[item])))
        steps = fit.bank.step_table(names)
        steps[np.isinf(steps)] = np.nan
        places = np.arange(len(names))
        items.vlines(places, np.nanmin(steps, axis=1), np.nanmax(steps, axis=1), color="0.8", zorder=1)
        for rank, column in enumerate(steps.T):
            items.plot(
                places, column, "ov^sD"[rank % 5], color=_colour(rank + 2), ms=4, label=f"Step {rank + 1}"
            )
        items.legend(ncols=min(steps.shape[1], 8), **ABOVE)
        items.grid(axis="y", color="0.93")
        _label_items(items, names)
    return figure


def category_curves(fit: Fit, items: list[str]) -> Figure:
    across = min(PANELS_ACROSS, len(items))
    down = math.ceil(len(items) / across)
    # A fixed layout: the constrained one takes seconds for this many panels.
    height = 1.35 * down + 0.8
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="none")  # type: ignore[arg-type]
    figure.subplots_adjust(0.06, 0.5 / height, 0.99, 1 - 0.55 / height, wspace=0.12, hspace=0.6)
    for index, item in enumerate(items):
        panel = figure.add_subplot(down, across, index + 1)
        steps = np.array([fit.steps[item]])
        abilities = np.linspace(steps.min() - 4, steps.max() + 4, 80)
        for score, curve in enumerate(Curves(steps, abilities).probability[:, 0]):
            panel.plot(abilities, curve, color=_colour(score), lw=1.2)
        panel.set(ylim=(0, 1.02), yticks=[] if index % across else [0, 0.5, 1])
        panel.set_title(_short(item), fontsize=8, pad=2, y=1)
        panel.locator_params(axis="x", nbins=4, integer=True)
        panel.tick_params(labelsize=7)
    scores = range(max(len(fit.steps[item]) for item in items) + 1)
    keys = [Line2D([], [], color=_colour(score), label=f"Score {score}") for score in scores]
    figure.legend(handles=keys, loc="upper center", ncols=min(len(keys), 10), fontsize=8)
    figure.supxlabel("Ability (logits)", fontsize=9)
    figure.supylabel("Probability", fontsize=9, x=0.005)
    return figure


def information_curves(fit: Fit) -> Figure:
    figure = Figure(figsize=(WIDTH_INCHES, 3))
    information_axes, error_axes = figure.subplots(1, 2)
    for dimension, items in enumerate(fit.dimensions):
        abilities = _span(fit.persons.wle[:, dimension])
        information = Curves(fit.bank.step_table(items), abilities).information.sum(axis=0)
        information_axes.plot(abilities, information, label=f"Dimension {dimension + 1}")
        error_axes.plot(abilities, information**-0.5)
    information_axes.set(xlabel="Ability (logits)", ylabel="Test information", ylim=(0, None))
    error_axes.set(xlabel="Ability (logits)", ylabel="Standard error (logits)", ylim=(0, None))
    if len(fit.dimensions) > 1:
        information_axes.legend()
    return figure


def dif_plot(fit: Fit) -> Figure:
    first, *later = fit.group_means
    names = [item for items in fit.dimensions for item in items]
    figure = Figure(figsize=(WIDTH_INCHES, 3.8))
    axes = figure.subplots()
    axes.axhspan(-MODERATE_DIF, MODERATE_DIF, color="0.92")
    axes.axhline(0, color="0.5", lw=0.6)
    keys = []
    for index, group in enumerate(later):
        tests = [test for test in fit.dif_tests if test.group == group and test.se is not None]
        places = np.array([names.index(test.item) for test in tests]) + 0.6 * (
            (index + 0.5) / len(later) - 0.5
        )
        sizes, errors = np.array([test.dif for test in tests]), np.array([test.se for test in tests])
        colour = _colour(index)
        axes.vlines(places, sizes - 1.96 * errors, sizes + 1.96 * errors, color=colour, lw=1)
        faces = [colour if test.shows_dif else "white" for test in tests]
        axes.scatter(places, sizes, 22, facecolors=faces, edgecolors=colour, zorder=3)
        keys.append(Line2D([], [], color=colour))
    axes.legend(keys, list(map(_short, later)), ncols=8, **ABOVE)
    axes.set_ylabel(f"Harder than for {_short(first)} (logits)")
    _label_items(axes, names)
    return figure


def _span(abilities: Floats) -> Floats:
    return np.linspace(np.nanmin(abilities) - 0.5, np.nanmax(abilities) + 0.5, 200)


def _axis_name(fit: Fit, dimension: int) -> str:
    return f"Dimension {dimension + 1} (logits)" if len(fit.dimensions) > 1 else "Logits"


def _label_items(axes: Axes, names: list[str]) -> None:
    every = math.ceil(len(names) / MOST_LABELS)
    axes.set_xticks(range(0, len(names), every), list(map(_short, names[::every])), rotation=90, fontsize=7)


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _short(name: str) -> str:
    return name if len(name) <= 18 else name[:17] + "\u2026"
