"""How a plug-in is named, and where its code is. Nothing here runs that code.

FILE.py:Class                  a file of the user's
package.module:Class           an installed module
FOLDER/package.module:Class    a module of the user's, with the folder that it was found in
FILE.cloudpickle:Class         a class of a script or notebook
exec:COMMAND                   a program
"""

import importlib.util
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from overheard.errors import InputError
from overheard.inputs import pickled
from overheard.inputs.fingerprint import is_importable
from overheard.inputs.sources import OURS, files_of_module, is_users, mentioned_in, modules_of

EXEC = "exec:"

_held: ContextVar[dict[str, type] | None] = ContextVar("held", default=None)


class Source(NamedTuple):
    """Where a plug-in's class is."""

    file: Path | None  # None for an installed module
    class_name: str
    module: str = ""  # its dotted name, if it is imported by that
    root: Path | None = None  # the folder that a user's module counts from

    @property
    def is_pickled(self) -> bool:
        return self.file is not None and self.file.suffix == pickled.SUFFIX

    def folders(self) -> list[Path]:
        """Those from which it imports the user's modules."""
        if self.file is None:
            return []
        return pickled.folders_of(self.file) if self.is_pickled else [self.root or self.file.parent]

    def files(self) -> list[Path]:
        """Its own file, then the user's modules that it reaches. Or all of an installed plug-in's package."""
        if self.file is None:
            return _installed_files(self.module)
        if not self.is_pickled:
            packages = files_of_module(self.module, self.root) if self.root else []
            return modules_of(self.file, self.root, packages)
        files, folders = {self.file: None}, self.folders()
        for module in pickled.heading_of(self.file).modules:
            if module.partition(".")[0] not in (*OURS, *sys.stdlib_module_names):
                found = ((folder, files_of_module(module, folder)) for folder in folders)
                folder, own = next((each for each in found if each[1]), (None, []))
                files |= dict.fromkeys(modules_of(own[-1], folder, own) if own else ())
        return list(files)

    def strings(self) -> Iterator[str]:
        """Those in the user's code, of which some may name files."""
        for file in self.files() if self.file else ():
            yield from pickled.strings_in(file) if file.suffix == pickled.SUFFIX else mentioned_in(file)


def source_of(name: str) -> Source | None:
    """None for a built-in name or a program."""
    place, colon, class_name = name.rpartition(":") if ":" in name else (name, "", "")
    folder, module = os.path.split(place)
    is_file = place.endswith((".py", pickled.SUFFIX))
    if name.startswith(EXEC):
        return None
    if is_file or not (colon and all(map(str.isidentifier, module.split(".")))):
        return Source(Path(place).absolute(), class_name) if is_file or ".py" in name else None
    if not folder:
        return Source(None, class_name, module)
    root = Path(folder).absolute()
    return Source(_file_of(module, root), class_name, module, root)


def is_plugin(name: str) -> bool:
    return name.startswith(EXEC) or source_of(name) is not None


def absolute(path: str, folder: Path) -> str:
    """A leading ~ that names no user is part of the name."""
    return str((folder / os.path.expanduser(path)).resolve())  # noqa: PTH111


def anchored(name: str, folder: Path, searches: bool = True) -> str:
    """The same plug-in from any working directory. With `searches`, a user's module gains its folder."""
    if (source := source_of(name)) is None:
        return name
    if source.file is not None:
        return absolute(name, folder)
    package = source.module.partition(".")[0]
    if searches and package not in (*OURS, *sys.stdlib_module_names):
        for root in (folder, *(place.parent for place in _places_of(package))):
            if (file := _file_of(source.module, root)).is_file() and is_users(file):
                return str(root.resolve() / name)
    return name


def label(name: str) -> str:
    """For tables and titles: without the place that we found it in or put it."""
    source = source_of(name)
    if source is not None and source.is_pickled:
        return source.class_name
    return Path(name).name if source is not None and source.module else name


def name_of(kind: type) -> str:
    """The name by which any process finds the class."""
    module, place = sys.modules.get(kind.__module__), kind.__module__
    file = getattr(module, "__file__", None)
    if not (is_importable(kind) and kind.__qualname__ == kind.__name__):
        place = str(pickled.save_class(kind))
    elif file and is_users(file):
        path, depth = Path(file).absolute(), place.count(".") + (Path(file).stem == "__init__")
        root = path.parents[min(depth, len(path.parents) - 1)]
        place = str(root.resolve() / place if depth and _file_of(place, root) == path else path.resolve())
    name = f"{place}:{kind.__name__}"
    if (held := _held.get()) is not None:
        held[name] = kind
    return name


def with_names(value: Any) -> Any:
    """Tables and lists with each class in them named."""
    if isinstance(value, Mapping):
        return {key: with_names(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return list(map(with_names, value))
    return name_of(value) if isinstance(value, type) else value


@contextmanager
def holding_classes(classes: Mapping[str, type] | None = None) -> Iterator[dict[str, type]]:
    """Within it, a class that has been given a name stands for that name itself, and no copy is loaded."""
    held = dict(classes or {})
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def held_class(name: str) -> type | None:
    return (_held.get() or {}).get(name)


def split_command(name: str) -> list[str]:
    """Refuses a program that does not exist. COMMAND is split as a shell would, but no shell runs it."""
    try:
        command = list(map(os.path.expanduser, shlex.split(name.removeprefix(EXEC))))
    except ValueError as error:
        raise InputError(f"cannot split the command of {name}: {error}") from None
    if not command:
        raise InputError("exec: needs a command, as in exec:./my_engine")
    if shutil.which(command[0]) is None:
        if len(command) > 1 and shutil.which(whole := name.removeprefix(EXEC)):
            raise InputError(f'a path with spaces needs quotes of its own: write "exec:{shlex.quote(whole)}"')
        if Path(command[0]).is_dir():
            raise InputError(f"{command[0]} is a folder; name the engine's program")
        if not Path(command[0]).is_file():
            raise InputError(f"the engine's program {command[0]} does not exist")
        if "/" not in command[0]:
            raise InputError(f"{command[0]} is not on the PATH; write exec:./{command[0]}")
        raise InputError(f"{command[0]} is not executable; use chmod +x, or put its interpreter before it")
    return command


def _file_of(module: str, root: Path) -> Path:
    place = root.joinpath(*module.split("."))
    return place / "__init__.py" if (place / "__init__.py").is_file() else Path(f"{place}.py")


def _places_of(package: str) -> list[Path]:
    """The folders of a top-level package, or the file of such a module."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
            return [Path(place).absolute() for place in places]
    return []


def _installed_files(module: str) -> list[Path]:
    """All of its package, as its reads cannot be told from a library's. Our version stands for our own."""
    package, *parts = module.split(".")
    files: list[Path] = []
    for place in _places_of(package) if package not in (*OURS, *sys.stdlib_module_names) else ():
        for part in parts:  # down to the first that is no namespace, which others may share
            if place.is_dir() and not (place / "__init__.py").is_file():
                place = place / part if (place / part).is_dir() else place / f"{part}.py"
        files += sorted(place.rglob("*")) if place.is_dir() else [place]
    return [file for file in files if file.is_file() and "__pycache__" not in file.parts]
