"""A list of the files that results rest on, each known by its content."""

import functools
import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from overheard.inputs.sources import is_users
from radio.atomic import replacing

LEDGER = "inputs.jsonl"
FOLDER = "inputs"
MAX_COPY_BYTES = 64 << 20

_REMEMBERED_FROM_BYTES = 1 << 20

Kind = Literal[
    "named",  # by the scenario
    "code",
    "data",  # a plug-in opened it to read, or tried to
    "mentioned",  # by a command or by code whose reads and writes cannot be seen
    "written",  # by a plug-in
    "altered",  # while a plug-in ran, by who knows whom
]


class Input(NamedTuple):
    key: str  # of the scenario, such as agent.name
    kind: Kind
    path: str  # a relative one counts from the working directory, as it does for the plug-in
    sha256: str | None  # None if there was no such file
    copy: str = ""  # its place in a run directory

    @property
    def place(self) -> str:
        return os.path.abspath(self.path)  # noqa: PTH100

    def __str__(self) -> str:
        return f"the {owner_of(self.key)}'s file {self.path}"


def owner_of(key: str) -> str:
    """Whose a scenario key is, in a word."""
    table = key.partition(".")[0]
    return {"agents": "agent", "pu": "PU"}.get(table, table)


def stamp_of(path: str | Path) -> tuple[int, int, int] | None:
    """Its size, the time of its last change in ns, and its inode."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_ctime_ns, status.st_ino


def sha256_of(path: str | Path) -> str | None:
    """None unless it is a regular file that can be read."""
    if (stamp := stamp_of(path)) is None or not Path(path).is_file():
        return None
    # A small file can be written twice within one tick of the clock that stamps it.
    digest = _remembered if stamp[0] >= _REMEMBERED_FROM_BYTES else _remembered.__wrapped__
    return digest(Path(path).absolute(), stamp)


@functools.lru_cache(maxsize=256)
def _remembered(path: Path, _stamp: object) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def outputs(inputs: Iterable[Input]) -> set[str]:
    return {each.place for each in inputs if each.kind == "written"}


def rested_on(inputs: Sequence[Input], with_overwritten: bool = False) -> list[Input]:
    """Leaves out what the plug-in wrote. `with_overwritten` keeps data that it had read before it did."""
    written, written_so_far = outputs(inputs), set()
    altered = {each.place for each in inputs if each.kind == "altered"}
    kept = []
    for each in inputs:
        was_read_first = each.kind == "data" and each.sha256 and each.place not in written_so_far
        if each.kind == "written":
            written_so_far.add(each.place)
        elif each.kind == "altered" or (each.kind == "mentioned" and each.place in altered):
            continue
        elif each.kind == "named" or each.place not in written or (with_overwritten and was_read_first):
            kept.append(each)
    return kept


def change_in(file: Input) -> str:
    """How the file differs today, in words. Empty if it does not."""
    if (now := sha256_of(file.path)) == file.sha256:
        return ""
    if now is None:
        return f"{file} is missing" + ("" if Path(file.path).is_absolute() else " from the working directory")
    return f"{file} has changed" if file.sha256 else f"{file} did not exist then"


def first_change(inputs: Iterable[Input]) -> str:
    return next(filter(None, map(change_in, inputs)), "")


def first_addition(then: Sequence[Input], now: Sequence[Input]) -> str:
    """In words, a file that a plug-in reads now and did not read then. Empty if there is none."""
    known, written = {None, *(each.sha256 for each in then)}, outputs(then)
    for each in rested_on(now):
        if each.kind in ("code", "data") and each.sha256 not in known and each.place not in written:
            return f"{each} was not read then"
    return ""


class Agreement:
    """Holds many runs to one content for each file, that which the first of them saw."""

    def __init__(self) -> None:
        self._sha256s: dict[str, str | None] = {}
        self._written: set[str] = set()

    def admit(self, inputs: Sequence[Input]) -> Input | None:
        """Takes one run's files, and gives one that it saw with another content."""
        self._written |= outputs(inputs)
        altered = (each for each in inputs if each.kind == "altered" and each.place in self._sha256s)
        for each in itertools.chain(rested_on(inputs), altered):
            if (
                each.place not in self._written
                and self._sha256s.setdefault(each.place, each.sha256) != each.sha256
            ):
                return each
        return None


def copy_of(path: str | Path, directory: Path) -> Path:
    """Copies lie as their originals do, so that a plug-in's copy finds its modules and data."""
    return Path(f"{directory / FOLDER}{os.path.abspath(path)}")  # noqa: PTH100


class Ledger:
    """The list in a directory. It only grows, and several processes may add to it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()

    def read(self) -> list[Input]:
        inputs = []
        with suppress(FileNotFoundError), (self.directory / LEDGER).open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # a kill or a full disk cut it short
                    inputs.append(Input(**json.loads(line)))
        return inputs

    def add(self, file: Input) -> None:
        with (self.directory / LEDGER).open("a", encoding="ascii") as ledger:
            # The line break comes first, as it also ends a line that was cut short.
            ledger.write("\n" + json.dumps(file._asdict()))

    def keep(self, file: Input) -> None:
        """Adds it with a copy, unless it is large, installed, or hidden and so perhaps a secret."""
        original, copy = Path(file.place), copy_of(file.path, self.directory)
        if original.is_relative_to((self.directory / FOLDER).resolve()):
            return
        if file.kind not in ("written", "altered") and file.sha256 and file.sha256 == sha256_of(original):
            is_hidden = any(part.startswith(".") for part in original.parts)
            is_wanted = original.stat().st_size <= MAX_COPY_BYTES and (file.kind == "code" or not is_hidden)
            is_wanted = is_wanted and is_users(original)
            if (is_wanted or file.kind == "named") and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                with replacing(copy, durable=False) as draft:
                    shutil.copy2(original, draft)
            if copy.exists():
                file = file._replace(copy=str(copy.relative_to(self.directory)))
        self.add(file)
