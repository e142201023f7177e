"""Figures 2 to 5, each with the numbers that it shows. Draw them inside `figure_style`."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from learning.engines.costs import Floats
from learning.engines.panel import PANEL
from overheard.pages.page import COLOURS, Table
from overheard.reproduce.engines import published, tables
from overheard.reproduce.engines.grading import Grading, item_name
from overheard.reproduce.engines.measure import FAMILIES, Answers

_SMALLEST_DISTANCE = 1e-5  # less than this is drawn as none
_STYLES = {"GA": {"marker": "o", "color": COLOURS[0]}, "GPS": {"marker": "s", "color": COLOURS[1]}}


class Drawing(NamedTuple):
    figure: Figure
    numbers: Table


def draw_all(answers: Answers, grading: Grading) -> dict[int, Drawing]:
    return {
        2: _weights_and_optima(answers),
        3: _items(answers, grading),
        4: _distances(answers, answers.absolute, "Figure 4. Absolute distance from the minimum cost"),
        5: _distances(answers, answers.normalised, "Figure 5. Distance as a share of the minimum cost"),
    }


def _weights_and_optima(answers: Answers) -> Drawing:
    figure, (top, *panels) = _item_panels(answers, "Figure 2. Weights and optimal settings", 4)
    weights = np.array([item.task.weights for item in answers.items])
    for column, label, marker in zip(
        weights.T, ("throughput", "power", "spectral efficiency"), "os^", strict=True
    ):
        top.plot(answers.numbers, column, marker=marker, ms=3, lw=1, label=label)
    top.set(ylabel="Weight", ylim=(0, 0.9))
    ours = np.array([item.best for item in answers.items])
    theirs = np.array([published.OPTIMA[number] for number in answers.numbers])
    labels = ("Power (dBm)", "Modulation order", "Frame (bytes)")
    for axes, label, found, stated in zip(panels, labels, ours.T, theirs.T, strict=True):
        axes.plot(answers.numbers, found, ".", color=COLOURS[0], label="our search")
        axes.plot(
            answers.numbers, stated, "o", ms=7, fillstyle="none", color="black", mew=0.6, label="Table II"
        )
        axes.set_ylabel(label)
        axes.margins(y=0.12)
    panels[1].set_yscale("log", base=2)
    panels[1].set_yticks([2, 4, 16, 64, 256], ["2", "4", "16", "64", "256"])
    _legend_above(top, panels[0])
    return Drawing(figure, tables.optima(answers))


def _items(answers: Answers, grading: Grading) -> Drawing:
    figure, (minimum, distance, difficulty) = _item_panels(answers, "Figure 3. How hard each item is", 3)
    columns = {"item": np.array(answers.numbers), "minimum_cost": answers.minimum_costs}
    minimum.plot(answers.numbers, answers.minimum_costs, ".-", color="black", lw=1)
    minimum.set_ylabel("(a) Minimum cost")
    for family, style in _STYLES.items():
        means = columns[f"{family}_mean_distance"] = answers.absolute[family == FAMILIES].mean(axis=0)
        distance.plot(answers.numbers, means, ms=3, lw=1, label=family, **style)  # type: ignore[arg-type]
        logits = columns[f"{family}_difficulty"] = _difficulties(answers, grading, family)
        difficulty.plot(answers.numbers, logits, ls="", ms=4, fillstyle="none", **style)  # type: ignore[arg-type]
    distance.set_ylabel("(b) Mean distance")
    difficulty.set_ylabel("(c) Difficulty, 2D-DIF (logits)")
    for axes in figure.axes:
        for number in published.SECOND_DIMENSION:
            band = axes.axvspan(number - 0.5, number + 0.5, color="0.92", lw=0, zorder=0)
    band.set_label("dimension 2")
    distance.legend(handles=[*distance.lines, band], loc="upper left")
    rows = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    return Drawing(figure, Table(list(columns), rows))


def _difficulties(answers: Answers, grading: Grading, family: str) -> Floats:
    """The mean of each item's steps, with the family's DIF. NaN for a dropped item."""
    fit = grading.fit
    shifts = {test.item: test.dif for test in fit.dif_tests if test.group == family}
    names = map(item_name, answers.numbers)
    return np.array([np.mean(fit.steps.get(name, np.nan)) + shifts.get(name, 0.0) for name in names])


def _distances(answers: Answers, distances: Floats, title: str) -> Drawing:
    figure = Figure(figsize=(6.4, 5.2))
    axes, engines = figure.subplots(), [variant.number for variant in PANEL]
    cells = axes.pcolormesh(
        answers.numbers,
        engines,
        np.ma.masked_less(distances, _SMALLEST_DISTANCE),
        norm=LogNorm(_SMALLEST_DISTANCE, 1.0),
        cmap="viridis_r",
    )
    ticks = np.geomspace(_SMALLEST_DISTANCE, 1, 6)
    bar = figure.colorbar(cells, label=f"Distance (white: under {_SMALLEST_DISTANCE:g})")
    bar.set_ticks(ticks.tolist(), labels=[f"{tick:g}" for tick in ticks])
    bar.minorticks_off()
    axes.axhline(np.sum(FAMILIES == "GA") + 0.5, color="black", lw=1)
    axes.set(xlabel="Item", ylabel="Engine (1 to 25 GA, 26 to 50 GPS)", yticks=[1, *engines[4::5]])
    axes.spines[:].set_visible(True)
    figure.suptitle(title)
    rows = [(engine, *row) for engine, row in zip(engines, distances.tolist(), strict=True)]
    return Drawing(figure, Table(("engine", *map(item_name, answers.numbers)), rows))


def _item_panels(answers: Answers, title: str, count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(6.4, 6.4))
    figure.suptitle(title)
    panels = list(figure.subplots(count, sharex=True))
    panels[-1].set(xlabel="Item", xlim=(0, max(answers.numbers) + 1), xticks=[1, *answers.numbers[4::5]])
    return figure, panels


def _legend_above(*panels: Axes) -> None:
    for axes in panels:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
