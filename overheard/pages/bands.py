"""A mean across seeds, drawn with its confidence interval."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from overheard.intervals import interval
from overheard.pages.page import figure_style
from radio.atomic import replacing


def plot_band(axes: Axes, x: ArrayLike, samples: ArrayLike | Sequence[Any], **style: Any) -> None:
    """`samples` has a row for each `x` and a column for each seed. `style` is that of `Axes.plot`."""
    mean, low, high = interval(samples)
    [line] = axes.plot(x, mean, **style)
    axes.fill_between(
        x, np.fmin(low, mean), np.fmax(high, mean), color=line.get_color(), alpha=0.2, linewidth=0
    )


def plot_bars(axes: Axes, x: ArrayLike, samples: ArrayLike | Sequence[Any], **style: Any) -> None:
    """As `plot_band`, for values with nothing between them."""
    mean, _, high = interval(samples)
    style["linestyle"] = "none"
    axes.errorbar(x, mean, high - mean, capsize=3, **style)


def save_figure(figure: Figure, stem: Path, kinds: Sequence[str] = ("png", "pdf")) -> None:
    """As `stem` with each of the suffixes in `kinds`."""
    for kind in kinds:
        with figure_style(), replacing(Path(f"{stem}.{kind}")) as draft:
            figure.savefig(draft, dpi=150, metadata={"CreationDate": None} if kind == "pdf" else None)
        # The layout is settled now, and working it out again is most of what a save costs.
        figure.set_layout_engine("none")
