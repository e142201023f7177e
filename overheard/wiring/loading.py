"""Loads a user's file once for each run, with its modules as they are on disk, as a new process would."""

import functools
import importlib.util
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from pathlib import Path
from types import ModuleType

from overheard.inputs.ledger import Ledger, sha256_of
from overheard.inputs.sources import is_users, modules_of
from overheard.inputs.watch import LEDGER_VARIABLE, Watch

_FINDABLE_LOADS = 64

# Those that were put on the search path for a plug-in's sake.
_plugin_folders: set[str] = set()
# What loads outside any run have imported: by name, the file and its hash.
_plugin_modules: dict[str, tuple[str, str | None]] = {}
_load_numbers = itertools.cycle(range(_FINDABLE_LOADS))


class _Loads:
    """The files of one run. Unless `afresh`, the modules that the user has imported stay in use."""

    def __init__(self, afresh: bool) -> None:
        self._afresh = afresh
        self._loaded: dict[Path, ModuleType] = {}
        self._before: tuple[dict[str, ModuleType], list[str]] | None = None

    def module(self, path: Path, name: str, reuse: bool = True) -> ModuleType:
        if path not in self._loaded:
            self._before = self._before or (sys.modules.copy(), sys.path.copy())
            self._clear_the_way(path, self._before[0])
            imported = (sys.modules[each] for each, file in _users_modules().items() if file == str(path))
            self._loaded[path] = (reuse and next(imported, None)) or _execute(path, name, reuse)
        return self._loaded[path]

    def undo(self) -> None:
        if self._before is not None:
            modules, search_path = self._before
            added = [each for each in sys.path if each not in search_path]
            sys.path[:] = [*search_path, *(each for each in added if not is_users(f"{each}/__init__.py"))]
            _plugin_folders.intersection_update(sys.path)
            for name in _users_modules().keys() - modules.keys():
                del sys.modules[name]
            sys.modules.update({name: modules[name] for name in _users_modules(modules)})

    def _clear_the_way(self, path: Path, before: dict[str, ModuleType]) -> None:
        folder, sources = str(path.parent), modules_of(path)
        if folder not in path_without_plugins():
            earlier = [each for each in sys.path if each in _plugin_folders and each != folder]
            sys.path[:] = [*path_without_plugins(), folder, *earlier]
            _plugin_folders.add(folder)
        importlib.invalidate_caches()
        modules, stale = _users_modules(), set()
        is_outdated = self._afresh or any(sha256_of(file) != then for file, then in _plugin_modules.values())
        for name, file in modules.items():
            package = name.partition(".")[0]
            is_beside = PathFinder.find_spec(package, [folder]) is not None
            is_needed = self._afresh and (is_beside or Path(file) in sources)
            is_old = before.get(name) is sys.modules[name] and (
                is_needed or (is_outdated and name in _plugin_modules)
            )
            is_anothers = any(
                file.startswith(f"{each}{os.sep}{package}") for each in _plugin_folders - {folder}
            )
            if is_old or (is_beside and is_anothers):
                stale.add(package)
        for name in modules:
            if name.partition(".")[0] in stale:
                del sys.modules[name]
        for source in sources:
            _drop_stale_bytecode(source)


_run: ContextVar[_Loads | None] = ContextVar("run", default=None)
# A node's process, or an exam's, serves one run.
_ledger = Ledger(Path(os.environ[LEDGER_VARIABLE])) if LEDGER_VARIABLE in os.environ else None
_process = _Loads(afresh=True) if _ledger else None
_watched: set[tuple[str, Path]] = set()


@contextmanager
def loading_once(afresh: bool = True) -> Iterator[None]:
    """Around a run. An agent and an engine in one file then share its state, and no later run does."""
    loads = _Loads(afresh)
    token = _run.set(loads)
    try:
        yield
    finally:
        _run.reset(token)
        loads.undo()


def load_file(path: Path, kind: str) -> ModuleType:
    """`kind` is agent or engine. Outside a run, each call loads the file anew."""
    path, name = path.absolute(), f"overheard_{kind}_{path.stem}"
    if _ledger is not None and (kind, path) not in _watched:
        _watched.add((kind, path))
        Watch({f"{kind}.name": f"{path}:"}).__enter__().tell(_ledger.keep)
    if loads := _run.get() or _process:
        return loads.module(path, name)
    theirs = _users_modules().keys() - _plugin_modules.keys()
    try:
        # Under a name of its own, so that `pickle` still finds the classes of earlier loads.
        return _Loads(afresh=False).module(path, f"{name}_{next(_load_numbers)}", reuse=False)
    finally:
        imported = {each: file for each, file in _users_modules().items() if each not in theirs}
        _plugin_modules.clear()
        _plugin_modules.update({each: (file, sha256_of(file)) for each, file in imported.items()})


def path_without_plugins() -> list[str]:
    return [folder for folder in sys.path if folder not in _plugin_folders]


def _execute(path: Path, name: str, is_shared: bool) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # A neighbour that imports the file gets this module, and not a second one.
    if is_shared and path.stem.isidentifier() and path.stem not in sys.modules:
        found = importlib.util.find_spec(path.stem)
        if found is not None and found.origin == str(path):
            sys.modules[path.stem] = module
    spec.loader.exec_module(module)
    return module


def _users_modules(modules: dict[str, ModuleType] | None = None) -> dict[str, str]:
    """Each one's file by its name. A package with compiled parts is left out, as it cannot load twice."""
    files = {
        name: file
        for name, module in (modules or sys.modules).copy().items()
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str) and _is_users(file)
    }
    compiled = [name for name, file in files.items() if file.endswith(tuple(EXTENSION_SUFFIXES))]
    kept = {"__main__", "__mp_main__", *(name.partition(".")[0] for name in compiled)}
    return {name: file for name, file in files.items() if name.partition(".")[0] not in kept}


_is_users = functools.cache(is_users)


def _drop_stale_bytecode(source: Path) -> None:
    """Python takes a file for unchanged if it has the same size, and was saved in the same second."""
    with suppress(OSError):
        cached = Path(importlib.util.cache_from_source(str(source)))
        if cached.stat().st_mtime_ns <= source.stat().st_ctime_ns:
            cached.unlink()
