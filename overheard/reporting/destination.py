"""Where a report goes, such that it never takes the place of one that cannot be made again from its runs."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from overheard.errors import InputError
from overheard.record.reader import Run
from overheard.resolving.load import RECORDED_SCENARIO

PAGE = "report.html"
FIGURES = "figures"
KEPT = "earlier-reports"


class Destination(NamedTuple):
    page: Path
    figures: Path
    mark: str  # ends the page, and says which runs it is of
    kept: Path | None = None  # the page that was there, in its new place


def make_way(
    runs: Sequence[Run], out: str | os.PathLike[str] | None, figure_names: Iterable[str]
) -> Destination:
    """In the first run's directory another report moves aside. Anywhere else it is refused."""
    place, mark = runs[0].path if out is None else Path(out), _mark(runs)
    page = place if place.suffix.lower() in (".html", ".htm") and not place.is_dir() else place / PAGE
    figures = page.with_name(FIGURES if page.name == PAGE else f"{page.stem}-{FIGURES}")
    own = [file for name in figure_names for file in figures.glob(f"{name}.*")]
    is_runs_own = page.resolve() == (runs[0].path / PAGE).resolve()
    kept = None
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        ending = page.read_bytes()[-len(mark) :].decode(errors="replace") if page.exists() else None
        if is_runs_own:
            if ending not in (None, mark, _mark(runs[:1])):
                kept = _move_aside(page, figures)
        elif ending != mark and (there := [page] if ending is not None else own):
            raise InputError(
                f"{there[0]} is not of these runs, and is never overwritten; choose another --out"
            )
    except OSError as error:
        raise InputError(f"cannot write to {page.parent}: {error.strerror}") from None
    return Destination(page, figures, mark, kept)


def _mark(runs: Sequence[Run]) -> str:
    about = [(run.manifest["created"], run.manifest["seed"]) for run in runs]
    scenarios = b"".join((run.path / RECORDED_SCENARIO).read_bytes() for run in runs)
    return f"\n<!-- runs {hashlib.sha256(json.dumps(about).encode() + scenarios).hexdigest()[:16]} -->\n"


def _move_aside(page: Path, figures: Path) -> Path:
    folders = (page.parent / KEPT / str(number) for number in itertools.count(1))
    folder = next(folder for folder in folders if not (folder / PAGE).exists())
    folder.mkdir(parents=True, exist_ok=True)
    if figures.exists():
        figures.rename(folder / FIGURES)
    return page.rename(folder / PAGE)
