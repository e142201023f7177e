"""What a sweep found, as tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from overheard.intervals import interval, plus_or_minus
from overheard.record.summary import Summary
from overheard.sweeping.curve import CURVE_KEYS, stretch_edges, stretch_rates
from overheard.sweeping.plan import Plan, Point
from overheard.sweeping.vary import shown
from overheard.tables import save_csv

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

REPORT = "report.html"
FIGURE_FOLDER = "figures"
MEAN_FIGURES = ("su_goodput_bps", "su_throughput", "pu_mean_delay_slots")
CURVE_FIGURES = {"su_goodput_bps": "goodput_curves", "su_throughput": "curves"}


class Quantity(NamedTuple):
    """How a key of the summary is shown to people."""

    heading: str
    axis_title: str
    form: str
    scale: float = 1.0


# Goodput leads: a slot's worth of bits differs with the engine, the setting, the link and the slot's length.
QUANTITIES = {
    "su_goodput_bps": Quantity("SU goodput, kbit/s", "SU goodput, kbit/s", ".1f", 1e-3),
    "su_throughput": Quantity("SU throughput", "SU throughput, share of slots", ".4f"),
    "pu_throughput": Quantity("PU throughput", "PU throughput, packets a slot", ".4f"),
    "pu_mean_delay_slots": Quantity("PU delay, slots", "PU mean delay, slots", ".2f"),
}

_NOT_AVERAGED = {"seed", "slots", "slot_s", "slots_per_s", "realtime_factor"}
_CURVE_COLUMNS = ("su_throughput", "su_goodput_bps")
_NO_SPREAD = "(same)"


@dataclass(frozen=True, repr=False)
class Sweep:
    path: Path
    plan: Plan
    finished: Mapping[tuple[str, int], Summary]  # by the point's id and the seed
    failed: list[Row]  # varied keys, `seed` and `error`
    resumed: int  # runs that an earlier command had finished

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    @cached_property
    def runs(self) -> list[Row]:
        """For each finished run, its varied keys and what `overheard run --json` prints, less `run_dir`."""
        return [
            point.values
            | {"seed": summary["seed"]}
            | {key: value for key, value in summary.items() if key not in (*CURVE_KEYS, *point.values)}
            for point in self.plan.points
            for summary in self._summaries(point)
        ]

    @cached_property
    def means(self) -> list[Row]:
        """For each combination, each figure's mean over `seeds`, and its interval from `_low` to `_high`."""
        rows = []
        for point in self.plan.points:
            summaries = self._summaries(point)
            row = point.values | {"seeds": len(summaries)}
            if summaries:
                keys = [
                    key
                    for key in summaries[0]
                    if key not in _NOT_AVERAGED
                    and all(isinstance(summary.get(key), int | float | None) for summary in summaries)
                ]
                bounds = interval([[summary.get(key) for summary in summaries] for key in keys])
                for key, figures in zip(keys, np.transpose(bounds).tolist(), strict=True):
                    row |= _with_bounds(key, figures)
            rows.append(row)
        return rows

    def table(self) -> "pd.DataFrame":
        """`runs`, with values that are lists as text, so that one can group by them."""
        import pandas as pd

        return pd.DataFrame([{key: _cell(value) for key, value in run.items()} for run in self.runs])

    def samples(self, point: Point, key: str) -> list[float | None]:
        """One for each seed; None where the run failed or the figure has no value."""
        return [self.finished.get((point.id, seed), {}).get(key) for seed in self.plan.seeds]

    def curves(
        self, point: Point, key: str = "su_throughput"
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The slots done at each stretch's end, and a key of `CURVE_FIGURES` in it, [stretch, seed]."""
        ends = stretch_edges(point.scenario.run.slots)[1:]
        summaries = self._summaries(point)
        samples = np.full((len(ends), len(summaries)), np.nan)
        for column, summary in enumerate(summaries):
            # A trace may fill a slot more or fewer on another seed, whose crystals give another slot length.
            rates = stretch_rates(summary)[key][: len(ends)]
            samples[: len(rates), column] = rates
        return ends, samples

    def headlines(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows, for people to read."""
        firsts = [summary for point in self.plan.points for summary in self._summaries(point)[:1]]
        has_one_slot_length = len({summary["slot_s"] for summary in firsts}) < 2
        header = [
            *self.plan.vary,
            "seeds",
            *(quantity.heading for quantity in QUANTITIES.values()),
            "PU protected",
            *([] if has_one_slot_length else ["slot, ms"]),
        ]
        rows = []
        for point, mean in zip(self.plan.points, self.means, strict=True):
            summaries = self._summaries(point)
            row = [
                *map(shown, point.values.values()),
                str(len(summaries)),
                *(_estimate(mean, key, self.samples(point, key)) for key in QUANTITIES),
                f"{sum(bool(summary['pu_protected']) for summary in summaries)} of {len(summaries)}",
                f"{1e3 * summaries[0]['slot_s']:.4g}" if summaries else "n/a",
            ]
            rows.append(row[: len(header)])
        return header, rows

    def write_tables(self) -> None:
        keys = list(self.plan.vary)
        self._write("runs.csv", _columns([*keys, "seed"], self.runs), self.runs)
        self._write("means.csv", _columns(keys, self.means), self.means)
        curve_columns = [name for key in _CURVE_COLUMNS for name in _with_bounds(key, [0, 0, 0])]
        curve_rows = (row for point in self.plan.points for row in self._curve_rows(point))
        self._write("curves.csv", [*keys, "slots", *curve_columns], curve_rows)

    def _curve_rows(self, point: Point) -> list[Row]:
        rows = [point.values | {"slots": end} for end in stretch_edges(point.scenario.run.slots)[1:].tolist()]
        for key in _CURVE_COLUMNS:
            bounds = interval(self.curves(point, key)[1])
            for row, figures in zip(rows, np.transpose(bounds).tolist(), strict=True):
                row |= _with_bounds(key, figures)
        return rows

    def _write(self, name: str, header: Sequence[str], rows: Iterable[Row]) -> None:
        save_csv(self.path / name, header, ([_cell(row.get(key)) for key in header] for row in rows))

    def _summaries(self, point: Point) -> list[Summary]:
        return [
            self.finished[point.id, seed] for seed in self.plan.seeds if (point.id, seed) in self.finished
        ]


def key_to_headlines(rows: Iterable[Sequence[str]]) -> str:
    """What a reader of those rows must know."""
    text = "SU throughput is the share of slots that delivered anything. ± is a 95% interval across seeds."
    if any(cell.endswith(_NO_SPREAD) for row in rows for cell in row):
        text += f" {_NO_SPREAD}: every seed gave this value, so there is no spread to make an interval from."
    return text


def remove_outputs(path: Path) -> None:
    """Tables and figures of fewer runs must not pass for those of a sweep that has since been extended."""
    stems = (*MEAN_FIGURES, *CURVE_FIGURES.values())
    figures = [f"{FIGURE_FOLDER}/{stem}.{kind}" for stem in stems for kind in ("pdf", "png")]
    for name in ("runs.csv", "means.csv", "curves.csv", REPORT, *figures):
        (path / name).unlink(missing_ok=True)


def _with_bounds(key: str, figures: Sequence[float]) -> Row:
    names = key, f"{key}_low", f"{key}_high"
    return {name: None if math.isnan(figure) else figure for name, figure in zip(names, figures, strict=True)}


def _columns(first: Sequence[str], rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys([*first, *(key for row in rows for key in row)]))


def _cell(value: Any) -> Any:
    return shown(value) if isinstance(value, list | dict) else value


def _estimate(row: Row, key: str, samples: Sequence[float | None]) -> str:
    mean, high, (*_, form, scale) = row.get(key), row.get(f"{key}_high"), QUANTITIES[key]
    if mean is None:
        return "n/a"
    text = format(mean * scale, form)
    if high is not None:
        return f"{text} {plus_or_minus((high - mean) * scale, form)}"
    return f"{text} {_NO_SPREAD}" if len(samples) - samples.count(None) > 1 else text
