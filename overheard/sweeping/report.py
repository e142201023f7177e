"""A sweep's figures, and the page that holds them with its tables."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from overheard.inputs import names
from overheard.pages.bands import plot_band, plot_bars, save_figure
from overheard.pages.column import COLUMN_INCHES
from overheard.pages.page import COLOURS, Section, Table, figure_style, write_page
from overheard.record.metrics import PREFIX
from overheard.sweeping.plan import Point
from overheard.sweeping.results import (
    CURVE_FIGURES,
    FIGURE_FOLDER,
    MEAN_FIGURES,
    QUANTITIES,
    REPORT,
    Quantity,
    Sweep,
    key_to_headlines,
)
from overheard.sweeping.vary import shown

MAX_LINES = 21
MAX_PANELS = 9
MAX_TABLE_ROWS = 1000

_LOGARITHMIC_FROM = 50  # the ratio of the largest value to the smallest
_MAX_ON_AN_AXIS = 1e30  # larger values, such as inf, are shown as names
_MAX_LABEL_CHARACTERS = 32
_MAX_MARKED_POINTS = 40
_PALETTE = COLOURS[:-1]  # a yellow line is too faint on white
_LINE_STYLES, _MARKERS = ("-", "--", ":"), "os^DvPX"
_AGENT_KEYS = ("agent", "agent.name")
_AXIS_TITLES = {
    "pu.arrival_rate": "PU arrival rate, packets a slot",
    "guard.max_pu_delay_slots": "cap on the PU's mean delay, slots",
    "channel.feedback_loss": "share of feedback lost",
}
_COLUMN_LEGEND_CHARACTERS = 56
_LEGEND_HANDLE_CHARACTERS = 8
_LEGEND_LINE_INCHES = 0.16


def write_sweep_report(sweep: Sweep) -> Path:
    plan = sweep.plan
    (sweep.path / FIGURE_FOLDER).mkdir(exist_ok=True)
    with figure_style():
        figures = _figures(sweep, in_column=False)
        for name, figure in figures.items():
            save_figure(figure, sweep.path / FIGURE_FOLDER / name, ["png"])
        for name, figure in _figures(sweep, in_column=True).items():
            save_figure(figure, sweep.path / FIGURE_FOLDER / name, ["pdf"])
    sections = []
    if sweep.failed:
        rows = [[shown(value) for value in run.values()] for run in sweep.failed[:MAX_TABLE_ROWS]]
        text = f"{len(sweep.failed)} runs failed. The means below leave them out."
        sections.append(Section("Failed runs", text, table=Table(list(sweep.failed[0]), rows)))
    sections += [Section(_quantity(key).axis_title, figure=figures[key]) for key in _mean_keys(sweep)]
    sections += [
        Section(
            f"{QUANTITIES[key].axis_title}, as the runs go on", "Any warm-up is shown too.", figures[name]
        )
        for key, name in CURVE_FIGURES.items()
        if name in figures
    ]
    header, rows = sweep.headlines()
    text = key_to_headlines(rows[:MAX_TABLE_ROWS])
    if len(rows) > MAX_TABLE_ROWS:
        text += f" These are the first {MAX_TABLE_ROWS} rows of means.csv."
    sections.append(Section("Means", text, table=Table(header, rows[:MAX_TABLE_ROWS])))
    shared = [
        (key, shown(value))
        for key, value in plan.points[0].identity.items()
        if all(point.identity.get(key) == value for point in plan.points)
    ]
    sections.append(Section("The same in every run", table=Table(["key", "value"], shared)))
    lead = (
        f"{len(sweep.finished)} runs on seeds {plan.seeds[0]} to {plan.seeds[-1]}. "
        "Bands, bars and ± are 95% confidence intervals of the mean across seeds (Student's t)."
    )
    return write_page(sweep.path / REPORT, f"Sweep of {', '.join(plan.vary) or 'seeds'}", lead, sections)


def _mean_keys(sweep: Sweep) -> list[str]:
    metrics = {key for summary in sweep.finished.values() for key in summary if key.startswith(PREFIX)}
    return [*MEAN_FIGURES, *sorted(metrics)[:MAX_PANELS]]


def _quantity(key: str) -> Quantity:
    return QUANTITIES.get(key) or Quantity(key, f"{key}, mean over the run", ".4g")


def _figures(sweep: Sweep, in_column: bool) -> dict[str, Figure]:
    """For a screen, or for one column of a paper."""
    means = {key: _means_figure(sweep, key, in_column) for key in _mean_keys(sweep)}
    return means | {
        name: _curves_figure(sweep, key, in_column)
        for key, name in CURVE_FIGURES.items()
        if any(np.isfinite(sweep.curves(point, key)[1]).any() for point in sweep.plan.points)
    }


def _means_figure(sweep: Sweep, key: str, in_column: bool) -> Figure:
    figure = Figure(figsize=(COLUMN_INCHES, 2.5) if in_column else (7, 3.4))
    axes = figure.subplots()
    x_key, line_keys = _roles(sweep)
    x_values = sweep.plan.vary.get(x_key, [""])
    lines = _grouped(sweep.plan.points, line_keys)
    drawn = lines[:MAX_LINES]
    for number, points in enumerate(drawn):
        samples = np.array([sweep.samples(point, key) for point in points], float) * _quantity(key).scale
        style = _style(number) | {
            "label": _line_label(sweep, points[0], line_keys),
            "marker": _MARKERS[number % len(_MARKERS)],
            "markersize": 4,
        }
        if _is_a_scale(x_values):
            order = np.argsort(x_values)
            style["markevery"] = math.ceil(len(order) / _MAX_MARKED_POINTS)
            plot_band(axes, np.array(x_values, float)[order], samples[order], **style)
        else:
            plot_bars(
                axes, np.arange(len(points)) + 0.5 * ((number + 0.5) / len(drawn) - 0.5), samples, **style
            )
    if not _is_a_scale(x_values):
        step = math.ceil(len(x_values) / MAX_LINES)
        labels = [_label(value, x_values) for value in x_values[::step]]
        is_crowded = len(labels) * max(map(len, labels)) > (36 if in_column else 64)
        slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if is_crowded else {}
        if is_crowded:
            figure.set_figheight(figure.get_figheight() + 0.04 * max(map(len, labels)))
        axes.set_xticks(range(0, len(x_values), step), labels, **slant)
        axes.set_xlim(-0.5, len(x_values) - 0.5)
    else:
        # The axis spans the values even where they have no result; a logarithmic one cannot be drawn without.
        axes.update_datalim([(float(x), 0) for x in x_values], updatey=False)
        if _spans_decades(x_values):
            axes.set_xscale("log")
            _number_plainly(axes.xaxis)
        axes.autoscale(axis="x")
    means = [row[key] for row in sweep.means if row.get(key) is not None]
    if not means:
        axes.set_yticks([])
        axes.text(0.5, 0.5, "no run has a value", ha="center", transform=axes.transAxes)
    elif key == "pu_mean_delay_slots" and _spans_decades(means):
        axes.set(yscale="log", ylim=(min(means) / 1.5, max(means) * 2))
        _number_plainly(axes.yaxis)
    else:
        _keep_in_range(axes, key)
    axes.set(xlabel=_AXIS_TITLES.get(x_key, x_key), ylabel=_quantity(key).axis_title)
    _legend(figure, axes, line_keys, len(lines), in_column)
    return figure


def _curves_figure(sweep: Sweep, key: str, in_column: bool) -> Figure:
    """A panel for each value of the key that the other figures have along x, if there are other keys."""
    x_key, line_keys = _roles(sweep)
    panel_keys, line_keys = ([x_key], line_keys) if line_keys else ([], [x_key] if x_key else [])
    panels = _grouped(sweep.plan.points, panel_keys)
    chosen = np.unique(np.linspace(0, len(panels) - 1, MAX_PANELS).round().astype(int))
    columns = 1 + (len(chosen) > 3) if in_column else min(len(chosen), 2 if len(chosen) == 4 else 3)
    rows = math.ceil(len(chosen) / columns)
    figure = Figure(
        figsize=(COLUMN_INCHES, 1.2 + 1.1 * rows) if in_column else (7 + (columns > 2), 1.4 + 2 * rows)
    )
    for place, panel in enumerate(chosen, start=1):
        axes, points = figure.add_subplot(rows, columns, place), panels[panel]
        for number, point in enumerate(points[:MAX_LINES]):
            label = _line_label(sweep, point, line_keys)
            ends, samples = sweep.curves(point, key)
            plot_band(axes, ends, samples * QUANTITIES[key].scale, label=label, **_style(number))
        _keep_in_range(axes, key)
        if panel_keys:
            parting = "\n= " if in_column and columns > 1 else " = "
            title = x_key + parting + _line_label(sweep, points[0], panel_keys)
            axes.set_title(title, fontsize=7 if in_column else 9)
        if place > len(chosen) - columns:
            axes.set_xlabel("slots")
        axes.locator_params(axis="x", nbins=8 if columns == 1 and not in_column else 4 - (columns > 1))
    (figure.supylabel if rows > 1 else figure.axes[0].set_ylabel)(QUANTITIES[key].axis_title, fontsize=9)
    _legend(figure, axes, line_keys, len(points), in_column)
    return figure


def _roles(sweep: Sweep) -> tuple[str, list[str]]:
    """The key along x, by choice the numeric one with most values, and the keys that tell lines apart."""
    vary = sweep.plan.vary

    def fitness(key: str) -> tuple[bool, bool, int]:
        # Agents are there to be compared, which is easiest between lines.
        return (
            _is_a_scale(vary[key]),
            len(vary[key]) > 1 and key not in _AGENT_KEYS and not key.startswith("agents."),
            len(vary[key]),
        )

    x_key = max(vary, key=fitness, default="")
    return x_key, [key for key in vary if key != x_key and len(vary[key]) > 1]


def _grouped(points: Sequence[Point], keys: Sequence[str]) -> list[list[Point]]:
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(repr([point.values[key] for key in keys]), []).append(point)
    return list(groups.values())


def _is_a_scale(values: Sequence[Any]) -> bool:
    return len(values) > 1 and all(
        type(value) in (int, float) and abs(value) < _MAX_ON_AN_AXIS for value in values
    )


def _spans_decades(values: Sequence[float]) -> bool:
    return 1 / _MAX_ON_AN_AXIS < _LOGARITHMIC_FROM * min(values) <= max(values)


def _number_plainly(axis: Axis) -> None:
    """A logarithmic axis writes its numbers in TeX, which our figures show as typed."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _keep_in_range(axes: Axes, key: str) -> None:
    """With few seeds an interval reaches far past what the figure can be, and would flatten the lines."""
    low, high = axes.get_ylim()
    most = 1.0 if key == "su_throughput" else math.inf
    if low < high - 0.01 and (low < 0 or high > most):
        high = min(high, 1.02 * most)
        axes.set_ylim(max(low, -0.03 * high), high)


def _style(number: int) -> dict[str, Any]:
    return {"color": _PALETTE[number % len(_PALETTE)], "linestyle": _LINE_STYLES[number // len(_PALETTE)]}


def _line_label(sweep: Sweep, point: Point, keys: Sequence[str]) -> str:
    label = ", ".join(_label(point.values[key], sweep.plan.vary[key]) for key in keys)
    return f" {label}" if label[:1] in ("", "_") else label  # a legend would leave those out


def _label(value: Any, among: Sequence[Any]) -> str:
    """Brief where that tells it from the others. A long one keeps its end, as that is where paths differ."""
    text = _brief(value)
    if isinstance(value, str | dict) and any(_brief(other) == text for other in among if other != value):
        text = shown(value)
    text = text if text.isprintable() else repr(text)
    return text if len(text) <= _MAX_LABEL_CHARACTERS else "…" + text[-_MAX_LABEL_CHARACTERS:]


def _brief(value: Any) -> str:
    """A class without its file, and a table's name before its options."""
    if isinstance(value, dict) and "name" in value:
        options = [f"{key}={shown(option)}" for key, option in value.items() if key != "name"]
        return " ".join([_brief(value["name"]), *options])
    if isinstance(value, list) and value and all(isinstance(each, str | dict) for each in value):
        return " + ".join(map(_brief, value))
    return (names.label(value) if isinstance(value, str) else shown(value)).rpartition(".py:")[2]


def _legend(figure: Figure, axes: Axes, keys: Sequence[str], line_count: int, in_column: bool) -> None:
    if not keys:
        return
    handles, labels = axes.get_legend_handles_labels()
    title = ",\n".join(keys) + (
        f"\n(the first {MAX_LINES} of {line_count})" if line_count > MAX_LINES else ""
    )
    if not in_column:
        figure.legend(handles, labels, title=title, loc="outside right upper", ncols=1 + (len(labels) > 12))
        return
    entry_characters = _LEGEND_HANDLE_CHARACTERS + max(map(len, labels), default=0)
    columns = max(_COLUMN_LEGEND_CHARACTERS // entry_characters, 1)
    figure.legend(
        handles, labels, title=title, loc="outside lower center", ncols=columns, fontsize=7, title_fontsize=7
    )
    text_lines = math.ceil(len(labels) / columns) + len(title.splitlines())
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE_INCHES * text_lines)
