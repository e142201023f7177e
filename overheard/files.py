"""Reads the small text files that users write, and keeps readers and writers out of each other's way."""

import fcntl
import tomllib
from pathlib import Path
from typing import IO, Any

from overheard.errors import InputError
from radio.atomic import replacing

MAX_TEXT_BYTES = 1 << 20


def read_text(path: Path, kind: str) -> str:
    """`kind` is what messages call the file, such as "bench"."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the {kind} {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"the {kind} {path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_TEXT_BYTES:
        raise InputError(f"the {kind} {path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
    return text


def read_toml(path: Path, kind: str) -> dict[str, Any]:
    text = read_text(path, kind)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"the {kind} {path} nests deeper than can be read") from None
    except ValueError as error:
        raise InputError(f"the {kind} {path} is not valid TOML: {error}") from None


def write_whole(path: Path, text: str) -> None:
    """A full disk or a kill leaves the old file as it was."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def lock_or_refuse(file: IO[Any], refusal: str) -> None:
    """The system lifts the lock when its holder closes the file or dies, however it dies."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(refusal) from None
