"""Notes the files that a plug-in uses as it runs, through Python's audit events."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, Self

from overheard.errors import InputError
from overheard.inputs.ledger import Input, Kind, sha256_of, stamp_of
from overheard.inputs.names import Source, is_plugin, source_of, split_command
from overheard.inputs.pickled import heading_of
from overheard.inputs.sources import files_named, files_of_command, is_users

# Names the directory in whose ledger a child process notes what its plug-ins use.
LEDGER_VARIABLE = "OVERHEARD_INPUTS"

_EVENTS = frozenset(
    ("open", "exec", "import", "os.rename", "ctypes.dlopen", "sqlite3.connect", "subprocess.Popen")
)
# Libraries read and write these in compiled code, which raises no event.
_READ_UNSEEN = (".pt", ".pth", ".safetensors", ".onnx", ".tflite", ".keras", ".h5", ".hdf5", ".parquet")
_GROUP = {"named": "code"}  # a plug-in's own file is noted once
_LOOK_EVERY_S = 0.5

_watches: list["Watch"] = []
_busy = threading.local()


class Watch:
    """Within `with`, `inputs` gains each file of the user's that is used with a plug-in's code on the stack.

    `plugins` maps scenario keys to names, of which built-in ones are passed over. `options` are the strings
    that the plug-ins are given.
    """

    def __init__(self, plugins: Mapping[str, str], options: Sequence[str] = ()) -> None:
        self.inputs: list[Input] = []
        self._plugins = {key: name for key, name in plugins.items() if is_plugin(name)}
        self._options = options
        self._on_input: Callable[[Input], None] = lambda _input: None
        self._keys_of_code: dict[str, set[str]] = {}
        self._noted: set[tuple[str, str, str]] = set()
        self._stamps: dict[Input, object] = {}
        self._started_ns, self._has_children = time.time_ns(), False
        self._ended, self._looking = threading.Event(), threading.Lock()
        self._callers: set[FrameType] = set()

    def __enter__(self) -> Self:
        if not self._plugins:
            return self
        self._start_folder = Path.cwd()
        for key, name in self._plugins.items():
            with suppress(InputError):  # whoever starts it says so
                if (source := source_of(name)) is None:
                    self._note_command(key, split_command(name))
                elif source.file is None or source.file.is_file():
                    self._note_source(key, source)
        # A script may hold the plug-in too, but what it has us do is not the plug-in's doing.
        self._callers = set(_frames(sys._getframe()))
        _install_hook()
        _watches.append(self)
        if self._stamps:
            threading.Thread(target=self._keep_looking, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self in _watches:
            _watches.remove(self)
            self._ended.set()
            self._callers.clear()
            self.note_alterations()

    def tell(self, on_input: Callable[[Input], None]) -> None:
        """Of those so far, and of each from now on."""
        self._on_input = on_input
        for each in self.inputs.copy():
            on_input(each)

    def note(self, key: str, kind: Kind, path: str) -> None:
        if kind in ("named", "code"):
            self._keys_of_code.setdefault(path, set()).add(key)
        if (key, path, _GROUP.get(kind, kind)) in self._noted:
            return
        self._noted.add((key, path, _GROUP.get(kind, kind)))
        stamp, file = stamp_of(path), Input(key, kind, path, None if kind == "written" else sha256_of(path))
        # Its own doing, if it came about in this run and the plug-in can write unseen.
        is_new = stamp is not None and stamp[1] > self._started_ns
        if kind == "data" and is_new and (self._has_children or path.endswith(_READ_UNSEEN)):
            file = file._replace(kind="altered")
        elif kind in ("data", "mentioned"):
            self._stamps[file] = stamp
        self._add(file)

    def note_alterations(self) -> None:
        with self._looking:
            for file, stamp in self._stamps.copy().items():
                if stamp_of(path := self._start_folder / file.path) != stamp:
                    del self._stamps[file]
                    self._add(file._replace(kind="altered", sha256=sha256_of(path)))

    def _keep_looking(self) -> None:
        """So that a program's log is known for an output even if the run is killed."""
        with suppress(OSError):
            while not self._ended.wait(_LOOK_EVERY_S):
                self.note_alterations()

    def _add(self, file: Input) -> None:
        self.inputs.append(file)
        self._on_input(file)

    def _note_source(self, key: str, source: Source) -> None:
        for file in source.files():
            self.note(key, "named" if file == source.file else "code", str(file))
        # A pickled class holds its own code, so its script may change. But what that code opens counts.
        for script in heading_of(source.file).code_files if source.file and source.is_pickled else ():
            self._keys_of_code.setdefault(script, set()).add(key)
        words = (word for word in (*self._options, *source.strings()) if word.endswith(_READ_UNSEEN))
        for path in files_named(words, source.folders()):
            self.note(key, "mentioned", path)

    def _note_command(self, key: str, command: Sequence[str]) -> None:
        code, others = files_of_command(command)
        for path in code:
            self.note(key, "code", path)
        for path in others:
            self.note(key, "mentioned", path)

    def hear(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        for key in self._keys_behind(frame):
            if event == "subprocess.Popen":
                self._has_children = True
                self._note_command(key, list(map(os.fsdecode, arguments[1])))
            for kind, name in _uses(event, arguments):
                path = os.fsdecode(name)
                if (key, path, _GROUP.get(kind, kind)) in self._noted or not _is_users_file(path):
                    continue
                is_anchored = Path.cwd() != self._start_folder
                self.note(key, kind, str(Path(path).absolute()) if is_anchored else path)

    def _keys_behind(self, innermost: FrameType) -> set[str]:
        keys: set[str] = set()
        for frame in _frames(innermost):
            if frame in self._callers:
                break
            if (file := frame.f_code.co_filename) in self._keys_of_code:
                # The outermost, as a module that two plug-ins share may work for either.
                keys = self._keys_of_code[file]
            elif not keys and frame.f_code.co_name == "<module>":  # a library sets itself up
                break
        return keys.copy()


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _uses(event: str, arguments: tuple[Any, ...]) -> Iterator[tuple[Kind, str | bytes]]:
    match event, arguments:
        case "open", (str() | bytes() | os.PathLike() as path, _, flags):
            name = os.fsdecode(path)
            if not flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
                yield "code" if name.endswith(".py") else "data", name
            if flags & (os.O_WRONLY | os.O_RDWR):
                yield "written", name
        case "os.rename", (_, target, *_):
            yield "written", target
        case "exec", (code,) if Path(name := getattr(code, "co_filename", "")).suffix == ".py":
            yield "code", name
        case "import", (_, str() as library, *_):
            yield "code", library
        case "ctypes.dlopen", (str() as library,) if os.sep in library:
            yield "code", library
        case "sqlite3.connect", (database,):
            yield "mentioned", database


def _is_users_file(path: str) -> bool:
    """One that is not there counts too, as the plug-in would have read it."""
    is_other = os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113
    return "\0" not in path and not is_other and is_users(path)


@functools.cache
def _install_hook() -> None:
    """A hook cannot be removed, so there is one, and only once a plug-in is used."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _watches or getattr(_busy, "is_set", False):
        return
    _busy.is_set = True
    try:
        if (frame := sys._getframe().f_back) is not None:
            for watch in _watches.copy():
                watch.hear(event, arguments, frame)
    finally:
        _busy.is_set = False
