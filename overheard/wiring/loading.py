"""Loads a user's code once for each run, with its modules as they are on disk, as a new process would."""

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

from overheard.inputs.ledger import Ledger, owner_of, sha256_of
from overheard.inputs.names import Source
from overheard.inputs.pickled import unpickle_into
from overheard.inputs.sources import is_users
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
        self._loaded: dict[tuple[Path, str], ModuleType] = {}
        self._before: tuple[dict[str, ModuleType], list[str]] | None = None
        self._roots: dict[str, Path] = {}  # of the packages that were imported from a folder of our choice

    def module(self, file: Path, source: Source, name: str, reuse: bool = True) -> ModuleType:
        if (key := (file, source.module)) not in self._loaded:
            self._before = self._before or (sys.modules.copy(), sys.path.copy())
            self._clear_the_way(source, self._before[0])
            if source.root is not None:
                self._loaded[key] = self._import(source.module, source.root)
            elif source.is_pickled:
                sys.modules[name] = ModuleType(name)
                unpickle_into(sys.modules[name], file)
                self._loaded[key] = sys.modules[name]
            else:
                imported = (sys.modules[each] for each, path in _users_modules().items() if path == str(file))
                self._loaded[key] = (reuse and next(imported, None)) or _execute(file, name, reuse)
        return self._loaded[key]

    def _import(self, name: str, root: Path) -> ModuleType:
        """From `root`, even if the search path has that package elsewhere, as it has a copy's original."""
        package = name.partition(".")[0]
        spec = PathFinder.find_spec(package, [str(root)])
        assert spec is not None
        present = sys.modules.get(package)
        if spec.origin is None:  # a namespace, which would follow the search path and keep old modules
            spec.submodule_search_locations = [str(root / package)]
            is_there = str(root / package) in getattr(present, "__path__", ())
            is_there = is_there and (not self._afresh or self._roots.get(package) == root)
        else:
            is_there = getattr(present, "__file__", None) == spec.origin
        if not is_there:
            _forget(package)
            self._roots[package] = root
            sys.modules[package] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[package])  # type: ignore[union-attr]
            except BaseException:
                _forget(package)
                raise
        return importlib.import_module(name)

    def undo(self) -> None:
        if self._before is not None:
            modules, search_path = self._before
            added = [each for each in sys.path if each not in search_path]
            sys.path[:] = [*search_path, *(each for each in added if not is_users(f"{each}/__init__.py"))]
            _plugin_folders.intersection_update(sys.path)
            for name in _users_modules().keys() - modules.keys():
                del sys.modules[name]
            for package in self._roots:
                _forget(package)
            displaced = [name for name in modules if name.partition(".")[0] in self._roots]
            sys.modules.update({name: modules[name] for name in (*_users_modules(modules), *displaced)})

    def _clear_the_way(self, source: Source, before: dict[str, ModuleType]) -> None:
        folders, sources = list(map(str, source.folders())), source.files()
        own = [folder for folder in folders if folder not in path_without_plugins()]
        if own:
            earlier = [each for each in sys.path if each in _plugin_folders and each not in own]
            sys.path[:] = [*path_without_plugins(), *own, *earlier]
            _plugin_folders.update(own)
        importlib.invalidate_caches()
        modules, stale = _users_modules(), set()
        is_outdated = self._afresh or any(sha256_of(file) != then for file, then in _plugin_modules.values())
        for name, file in modules.items():
            package = name.partition(".")[0]
            is_beside = PathFinder.find_spec(package, folders) is not None
            is_needed = self._afresh and (is_beside or Path(file) in sources)
            is_old = before.get(name) is sys.modules[name] and (
                is_needed or (is_outdated and name in _plugin_modules)
            )
            is_anothers = any(
                file.startswith(f"{each}{os.sep}{package}") for each in _plugin_folders - set(folders)
            )
            if is_old or (is_beside and is_anothers):
                stale.add(package)
        for name in modules:
            if name.partition(".")[0] in stale:
                del sys.modules[name]
        for each in sources:
            _drop_stale_bytecode(each)


_run: ContextVar[_Loads | None] = ContextVar("run", default=None)
_watched: set[tuple[str, str]] = set()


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


@functools.cache
def _of_this_process() -> _Loads:
    """A node's process, or an exam's, serves one run."""
    return _Loads(afresh=True)


def load_module(name: str, source: Source, key: str) -> ModuleType:
    """That of the plug-in which the scenario's `key` names. Outside a run, each call loads a file anew."""
    ledger = os.environ.get(LEDGER_VARIABLE)
    if ledger is not None and (key, name) not in _watched:
        _watched.add((key, name))
        Watch({key: name}).__enter__().tell(Ledger(Path(ledger)).keep)
    if source.file is None:
        return importlib.import_module(source.module)
    own_name = f"overheard_{owner_of(key)}_{source.file.stem}"
    if loads := _run.get() or (ledger and _of_this_process()):
        return loads.module(source.file, source, own_name)
    theirs = _users_modules().keys() - _plugin_modules.keys()
    try:
        # Under a name of its own, so that `pickle` still finds the classes of earlier loads.
        return _Loads(afresh=False).module(
            source.file, source, f"{own_name}_{next(_load_numbers)}", reuse=False
        )
    finally:
        imported = {each: file for each, file in _users_modules().items() if each not in theirs}
        _plugin_modules.clear()
        _plugin_modules.update({each: (file, sha256_of(file)) for each, file in imported.items()})


def path_without_plugins() -> list[str]:
    return [folder for folder in sys.path if folder not in _plugin_folders]


def _forget(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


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
