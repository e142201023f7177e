"""Writes the figures, their numbers, the claims and a page that holds them all."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from overheard.intervals import interval
from overheard.pages.bands import plot_band, save_figure
from overheard.pages.page import Section, Table, figure_style, write_page
from overheard.reproduce.access.claims import RULE
from overheard.reproduce.access.curves import CURVES, FIGURES, Plot
from overheard.reproduce.access.measure import Measurements
from overheard.reproduce.folder import REPORT
from overheard.reproduce.verdicts import Claim
from overheard.tables import save_csv

_CURVE_COLUMNS = ("curve", "arrival_rate", "su_throughput", "low", "high", "seeds")
_RUN_KEYS = (
    "arrival_rate",
    "seed",
    "su_throughput",
    "pu_mean_delay_slots",
    "pu_final_queue",
    "access_none",
    "access_ack",
    "access_nack",
    "settled_slot",
)


def write_all(out: Path, found: Measurements, claims: Sequence[Claim]) -> None:
    save_csv(out / "claims.csv", Claim._fields, claims)
    save_csv(out / "runs.csv", ("figure", "curve", *_RUN_KEYS), _run_rows(found))
    sections = [Section("Claims", RULE, table=Table(Claim._fields, claims))]
    for number, plot in FIGURES.items():
        figure = _draw(number, plot, found)
        save_figure(figure, out / f"figure-{number}")
        save_csv(out / f"figure-{number}.csv", _CURVE_COLUMNS, _curve_rows(plot, found))
        sections.append(Section(f"Figure {number}", figure=figure))
    lead = f"The paper's hyperparameters on back end slot, {found.effort.describe(CURVES)}."
    if found.effort.cut_short:
        lead = f"{found.effort.cut_short} {lead}"
    write_page(out / REPORT, "Feedback-based access, reproduced", lead, sections)


def _draw(number: int, plot: Plot, found: Measurements) -> Figure:
    rates = found.effort.rates
    markers, dashes = itertools.cycle("os^Dv"), itertools.cycle(("--", ":"))
    with figure_style():
        figure = Figure(figsize=(6.4, 4.4))
        axes = figure.subplots()
        for curve in plot.curves:
            if curve.exact is None:
                plot_band(
                    axes, rates, found.of(curve), label=curve.label, marker=next(markers), fillstyle="none"
                )
            else:
                axes.plot(rates, found.of(curve), next(dashes), color="black", label=curve.label, zorder=3)
        axes.set(xlabel="PU arrival rate (packets a slot)", ylabel="SU throughput (share of slots)")
        axes.set(xlim=(0, max(rates)), ylim=(0, 1.02))
        axes.set_title(found.effort.describe(plot.curves), fontsize=8, color="0.35")
        axes.grid(alpha=0.25)
        axes.legend()
        figure.suptitle(f"Figure {number}. {plot.title}")
    return figure


def _curve_rows(plot: Plot, found: Measurements) -> Iterator[Sequence[object]]:
    """An exact curve has no seeds. It has no interval, nor has a point where all seeds gave one value."""
    for curve in plot.curves:
        samples = found.of(curve)
        seeds = samples.shape[1] if curve.exact is None else None
        for rate, *figures in zip(found.effort.rates, *interval(samples), strict=True):
            yield curve.label, rate, *(round(float(each), 6) for each in figures), seeds


def _run_rows(found: Measurements) -> Iterator[Sequence[object]]:
    """Each run once, under the first figure that shows it."""
    for curve, runs in found.runs.items():
        if curve.exact is None:
            number = min(number for number, plot in FIGURES.items() if curve in plot.curves)
            yield from ((number, curve.label, *(run[key] for key in _RUN_KEYS)) for run in runs)
