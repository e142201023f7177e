"""A page's figure again for a paper: one column wide, as a vector PDF, with its numbers as CSV."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from overheard.pages.page import figure_style
from overheard.tables import write_csv
from radio.atomic import replacing

COLUMN_INCHES = 3.5
_PANEL_INCHES, _MAX_PANELS_INCHES = 1.7, 5.0
_LEGEND_LINE_INCHES = 0.15


def save_for_a_column(figure: Figure, stem: Path) -> None:
    """Reshapes `figure`, whose lines must have labels."""
    stem.parent.mkdir(exist_ok=True)
    with replacing(stem.with_suffix(".csv")) as draft, draft.open("w", encoding="utf-8") as file:
        write_csv(file, ["quantity", "series", "slot", "value"], _points(figure))
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    for axes in figure.axes:
        if legend := axes.get_legend():
            legend.remove()
    panels_inches = min(_PANEL_INCHES * len(figure.axes), _MAX_PANELS_INCHES)
    with figure_style():
        figure.legend(lines.values(), map(str, lines), loc="outside lower center", fontsize=7)
        figure.set_size_inches(COLUMN_INCHES, 0.5 + panels_inches + _LEGEND_LINE_INCHES * len(lines))
        figure.align_ylabels()
        drawing = io.BytesIO()  # on a full disk, matplotlib would bury the error under one of its own
        figure.savefig(drawing, format="pdf", metadata={"CreationDate": None})
    with replacing(stem.with_suffix(".pdf")) as draft:
        draft.write_bytes(drawing.getvalue())


def _points(figure: Figure) -> Iterator[list[object]]:
    for axes in figure.axes:
        for line in axes.lines:
            names = [axes.get_ylabel(), line.get_label()]
            points = np.asarray(line.get_xydata()).tolist()
            if line.get_transform() is axes.transData:
                yield from ([*names, int(slot), value] for slot, value in points)
            else:  # a level that spans the axes
                yield [*names, None, points[0][1]]
