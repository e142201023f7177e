"""Replaces a file in one step, so that a full disk or a kill leaves the old one whole."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

DRAFT_PREFIX = ".draft-"


@contextlib.contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a draft to write, with `path`'s suffix. It takes `path`'s place if the block ends well.

    A `durable` file also survives a power cut, at the cost of a wait for the disk.
    """
    if path.exists() and not path.is_file():  # a pipe or device has no content to keep
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(4)}{path.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
