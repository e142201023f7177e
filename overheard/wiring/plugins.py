"""Loads a user's class from FILE.py:Class, and words what goes wrong in a user's code."""

import os
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from overheard.clashes import check_plugin
from overheard.errors import InputError
from overheard.inputs.sources import imported_names
from overheard.scenario.keys import nearest
from overheard.wiring.loading import load_file

Plugin = TypeVar("Plugin")

_LIBRARY_FOLDERS = (
    "<frozen",
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    *(str(Path(__file__).parents[2] / package) + os.sep for package in ("overheard", "sim_backend", "mac")),
)


def describe(error: BaseException) -> str:
    """An exception from a plug-in in one line, with the last place that it passed outside any library."""
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not frame.filename.startswith(_LIBRARY_FOLDERS)]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def unknown_plugin(kind: str, name: str, built_in: Iterable[str], other_forms: str) -> InputError:
    file, _, class_name = name.rpartition(":")
    if file and Path(f"{file}.py").is_file():
        return InputError(f"unknown {kind} {name}; write {file}.py:{class_name}")
    return InputError(
        f"unknown {kind} {name}; the nearest is {nearest(name, built_in)}. "
        f"Choose from {', '.join(built_in)}, or give {other_forms}"
    )


def class_in_file(name: str, base: type[Plugin]) -> type[Plugin]:
    kind = base.__name__.lower()
    file, colon, class_name = name.rpartition(":")
    if not colon:
        raise InputError(f"{kind} {name} names no class; write {name}:Class")
    path = Path(file)
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"the {kind}'s file {path} does not exist")
    check_plugin(path, imported_names(path.absolute()))
    try:
        module = load_file(path, kind)
    except Exception as error:
        raise InputError(f"cannot load the {kind}'s file {path}: {describe(error)}") from error
    plugins = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    if class_name in plugins:
        return plugins[class_name]
    if class_name in vars(module):
        raise InputError(f"{class_name} in {path} must be a subclass of overheard.{base.__name__}")
    hint = f"; the nearest is {nearest(class_name, plugins)}" if plugins else ""
    raise InputError(f"{path} has no class {class_name}{hint}")
