"""One HTML page that needs no other file. Users' text stays text, in tables and in figures."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from overheard.files import write_whole

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("overheard.pages"), autoescape=True)


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figure: Figure | None = None
    table: Table | None = None
    image_uri: str = ""

    def drawn(self) -> "Section":
        """With its figure as an image, which costs nothing to show again."""
        return replace(self, figure=None, image_uri=_svg_uri(self.figure)) if self.figure else self


@contextmanager
def figure_style() -> Iterator[None]:
    """Draw and save figures inside this."""
    with mpl.rc_context(
        {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.constrained_layout.use": True,
            "font.size": 9,
            "legend.frameon": False,
            "pdf.fonttype": 42,
            "text.parse_math": False,
        }
    ):
        yield


def write_page(path: Path, title: str, lead: str, sections: Sequence[Section]) -> Path:
    write_whole(path, render_page(title, lead, sections))
    return path


def render_page(title: str, lead: str, sections: Sequence[Section], follows: bool = False) -> str:
    """A page that `follows` keeps replacing its content with what its address then serves."""
    return _TEMPLATES.get_template("page.html").render(
        title=title, lead=lead, sections=[section.drawn() for section in sections], follows=follows
    )


def _svg_uri(figure: Figure) -> str:
    drawing = io.BytesIO()
    with figure_style():
        figure.savefig(drawing, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
