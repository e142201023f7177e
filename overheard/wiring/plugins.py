"""Finds any plug-in's class, checks its options, and words what goes wrong in a user's code."""

import importlib
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from overheard.clashes import check_plugin
from overheard.errors import InputError
from overheard.inputs.ledger import owner_of
from overheard.inputs.names import Source, anchored, held_class, label, source_of
from overheard.inputs.sources import imported_names
from overheard.scenario.keys import explain, keys_of, nearest, unknown_key
from overheard.wiring.loading import load_module

Plugin = TypeVar("Plugin")

USERS_FORMS = "FILE.py:Class or package.module:Class"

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


def unknown_plugin(
    kind: str, name: str, built_in: Iterable[str], other_forms: str = USERS_FORMS
) -> InputError:
    file, _, class_name = name.rpartition(":")
    if file and Path(f"{file}.py").is_file():
        return InputError(f"unknown {kind} {name}; write {file}.py:{class_name}")
    return InputError(
        f"unknown {kind} {name}; the nearest is {nearest(name, built_in)}. "
        f"Choose from {', '.join(built_in)}, or give {other_forms}"
    )


def plugin_class(
    name: str, base: type[Plugin], key: str, built_in: Mapping[str, str], other_forms: str = USERS_FORMS
) -> type[Plugin]:
    """The class that the scenario's `key` names. `built_in` has ours, each as module:Class."""
    if source_of(name) is not None:
        return class_in_file(name, base, key)
    if name.lower() not in built_in:
        raise unknown_plugin(owner_of(key), name, built_in, other_forms)
    module, _, attribute = built_in[name.lower()].partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise InputError(
            f"{owner_of(key)} {name} needs torch: {sys.executable} -m pip install torch"
        ) from None


def class_in_file(name: str, base: type[Plugin], key: str | None = None) -> type[Plugin]:
    """A user's class, by a name in any of the forms of `inputs.names`."""
    key, source = key or f"{base.__name__.lower()}.name", source_of(name)
    if source is None or not source.class_name:
        raise InputError(f"{owner_of(key)} {name} names no class; write {name.rstrip(':')}:Class")
    class_name, place = source.class_name, source.module or source.file
    held = held_class(name)
    module = None if held else _module(name, source, key)
    found = dict(vars(module)) if module else {class_name: held}
    if hasattr(module, class_name):  # a package may hand out its names lazily
        found[class_name] = getattr(module, class_name)
    plugins = {
        each: value
        for each, value in found.items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    if class_name in plugins:
        return plugins[class_name]
    if class_name in found:
        where = "" if source.is_pickled else f" in {place}"
        raise InputError(f"{class_name}{where} must be a subclass of overheard.{base.__name__}")
    hint = f"; the nearest is {nearest(class_name, plugins)}" if plugins else ""
    raise InputError(f"{place} has no class {class_name}{hint}")


def names_a(base: type, name: str) -> bool:
    """Whether a name from the command line is that of a user's class of this kind, which loads."""
    try:
        class_in_file(anchored(name, Path.cwd()), base)
    except InputError:
        return False
    return True


def checked_options(
    model: type[BaseModel], given: Mapping[str, Any], name: str, key: str, other_keys: Iterable[str]
) -> Any:
    """`given` as the `Options` of the plug-in that `key` names. A misspelt one may be one of `other_keys`."""
    prefix, whose = f"{key.rpartition('.')[0]}.", f"with {owner_of(key)} {label(name)}"
    for option in given.keys() - model.model_fields.keys():
        raise InputError(f"{whose}: {unknown_key(prefix + option, [*keys_of(model, prefix), *other_keys])}")
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{whose}: {explain(error, model, prefix)}") from None


def _module(name: str, source: Source, key: str) -> ModuleType:
    owner, file = owner_of(key), source.file
    if file is not None and not file.is_file():
        raise InputError(f"the {owner}'s file {file} does not exist")
    if file is not None and not source.is_pickled:
        check_plugin(source.folders()[0] / file.name, imported_names(source.files()))
    try:
        return load_module(name, source, key)
    except Exception as error:
        if source.is_pickled and isinstance(error, InputError):
            raise
        if isinstance(error, ModuleNotFoundError) and f"{source.module}.".startswith(f"{error.name}."):
            raise InputError(
                f"the {owner}'s module {source.module} is not installed, and not in the folder of the "
                "scenario or command that names it"
            ) from None
        what = f"class {source.class_name}" if source.is_pickled else f"file {file}"
        raise InputError(
            f"cannot load the {owner}'s {what if file else f'module {source.module}'}: {describe(error)}"
        ) from error
