"""Copies out the examples and bench profiles that come with Overheard."""

import filecmp
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from hw_configs.catalogue import profiles
from overheard.errors import InputError
from radio.atomic import replacing

_IN_A_WHEEL = Path(__file__).with_name("example_files")
_IN_A_CHECKOUT = Path(__file__).parents[1] / "examples"


class Copies(NamedTuple):
    copied: list[Path]
    same: list[Path]  # already there
    kept: list[Path]  # already there, with other content


def copy_examples(folder: Path) -> Copies:
    """Fills `folder` as `examples/` is in the source, with the bench profiles in `benches/`."""
    copies = Copies([], [], [])
    for name, source in _sources().items():
        copy = folder / name
        try:
            if not os.path.lexists(copy):
                _copy(source, copy)
                copies.copied.append(copy)
            elif copy.is_file() and filecmp.cmp(source, copy, shallow=False):
                copies.same.append(copy)
            else:
                copies.kept.append(copy)
        except OSError as error:
            raise InputError(f"cannot write {copy}: {error.strerror}") from None
    return copies


def _sources() -> dict[Path, Path]:
    """By their names under the copy's folder."""
    root = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else _IN_A_CHECKOUT
    files = [file for file in sorted(root.rglob("*")) if file.is_file() and file.suffix != ".pyc"]
    benches = {Path("benches", file.name): file for file in profiles().values()}
    return {file.relative_to(root): file for file in files} | benches


def _copy(source: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    with replacing(copy) as draft:
        # Not the source's whole mode: a copy from a read-only installation is there to be edited.
        draft.touch(0o777 if source.stat().st_mode & 0o111 else 0o666)
        shutil.copyfile(source, draft)
