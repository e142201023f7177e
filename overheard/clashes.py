"""Finds a user's module with the name of one of our packages, since Python can import only one of the two."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from overheard.errors import InputError

PACKAGES = ("radio", "mac", "learning", "psychometrics", "sim_backend", "hw_configs")

_HOME = Path(__file__).parents[1].resolve()


def check_imports() -> None:
    """Raises ImportError if this process would take a user's module for ours, or ours for the user's."""
    if clash := next(_clashes(), None):
        raise ImportError(clash)


def check_at_start() -> None:
    """As `check_imports`, but the command gets past a clash in the working folder and shows no traceback."""
    # While `python -m NAME` looks for NAME, the first argument is "-m".
    is_module = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "overheard"
    if not (is_module or (sys.argv and Path(sys.argv[0]).name == "overheard")):
        check_imports()
        return
    if is_module and not sys.flags.safe_path and any(_clashes()):
        sys.path.append(sys.path.pop(0))
    if clash := next(_clashes(), None):
        print(f"error: {clash}", file=sys.stderr)
        sys.exit(2)


def check_plugin(file: Path, imports: Iterable[tuple[Path, str]]) -> None:
    """Raises InputError if a plug-in imports a neighbour in whose place it would get one of our packages."""
    folder = file.absolute().parent
    if (folder / "overheard" / "__init__.py").is_file():  # these are our packages, or a copy of them
        return
    theirs = {name: place for name in PACKAGES if (place := _module(folder, name) or _plain(folder, name))}
    for importer, name in imports if theirs else ():
        if name in theirs:
            raise InputError(f"{importer.name} imports {name}, but {_message(theirs[name], name)}")


def _clashes() -> Iterator[str]:
    ahead = list(_searched_before_ours())
    for name in PACKAGES:
        home = (_HOME / name).resolve()
        if (loaded := sys.modules.get(name)) is None:
            yield from (_message(file, name) for folder in ahead if (file := _module(folder, name)))
        elif (place := Path(getattr(loaded, "__file__", None) or name)).parent.resolve() != home:
            yield f"{_message(place, name)}, and start Python again"
        # A plain folder joins our package through `__path__`, so only a name that is in both is hidden.
        for plain in filter(os.path.isdir, (folder / name for folder in ahead)):
            for ours in sorted((_HOME / name).glob("[!_]*")):
                if hidden := _module(plain, ours.stem) or _plain(plain, ours.stem):
                    yield _message(hidden, f"{name}.{ours.stem}")


def _searched_before_ours() -> Iterator[Path]:
    for entry in sys.path:
        with suppress(OSError, TypeError):  # the working folder may be gone, and an entry may be anything
            if (folder := Path(entry).resolve()) == _HOME:
                return
            yield folder


def _message(place: Path, name: str) -> str:
    place = place.parent if place.stem == "__init__" else place
    return f"{place} clashes with Overheard's own module {name}; rename yours"


def _module(folder: Path, name: str) -> Path | None:
    spec = PathFinder.find_spec(name, [str(folder)])
    return Path(spec.origin) if spec and spec.origin else None


def _plain(folder: Path, name: str) -> Path | None:
    """A folder with Python files, which can be imported even without an `__init__.py`."""
    place = folder / name
    with suppress(OSError):
        if any(place.rglob("*.py")):
            return place
    return None
