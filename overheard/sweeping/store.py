"""A sweep's directory: a manifest, and a journal that gains a line as each run finishes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from overheard.errors import InputError
from overheard.files import lock_or_refuse, write_whole
from overheard.record.summary import Summary
from overheard.sweeping.plan import Plan
from overheard.sweeping.vary import shown
from radio.atomic import DRAFT_PREFIX

FORMAT_VERSION = 1
MANIFEST = "sweep.json"
JOURNAL = "finished.jsonl"

_FORMAT = "overheard sweep"


class Journal:
    """`finished` has each run's summary, by its point's id and its seed."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.finished: dict[tuple[str, int], Summary] = {}
        file.seek(0)
        line = b"\n"
        for line in file:
            # A line that a kill or a full disk cut short is a run still to do.
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                self.finished[entry["point"], entry["summary"]["seed"]] = entry["summary"]
        if not line.endswith(b"\n"):
            file.write(b"\n")

    def add(self, point_id: str, summary: Summary) -> None:
        self._file.write(json.dumps({"point": point_id, "summary": summary}).encode() + b"\n")
        self._file.flush()
        self.finished[point_id, summary["seed"]] = summary


@contextmanager
def opened(path: Path, plan: Plan) -> Iterator[Journal]:
    """Takes a directory that is new, empty, or has finished only runs that are in this plan too."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        _read_manifest(path)  # before the journal is made among someone else's files
        file = (path / JOURNAL).open("a+b")
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None
    with file:
        lock_or_refuse(file, f"another sweep is running in {path}; wait for it, or choose another --out")
        journal = Journal(file)
        if difference := _difference(plan, journal, _read_manifest(path).get("points", {})):
            raise InputError(
                f"{path} holds a different sweep: {difference}. Repeat that sweep's command, with more seeds "
                "or values if you like, or choose another --out"
            )
        _write_manifest(path, plan)
        yield journal


def _read_manifest(path: Path) -> dict[str, Any]:
    """Empty for a directory that no sweep has begun in."""
    names = {entry.name for entry in path.iterdir() if not entry.name.startswith(DRAFT_PREFIX)}
    if not names or (names == {JOURNAL} and not (path / JOURNAL).stat().st_size):
        return {}
    try:
        manifest = json.loads((path / MANIFEST).read_text(encoding="utf-8"))
        is_sweep = manifest["format"] == _FORMAT
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        is_sweep = False
    if not is_sweep:
        raise InputError(f"{path} holds files but no readable {MANIFEST} of a sweep; choose another --out")
    if is_newer:
        raise InputError(
            f"{path} holds a sweep of format {manifest['format_version']}, from a newer Overheard"
        )
    return manifest


def _write_manifest(path: Path, plan: Plan) -> None:
    manifest = {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        "vary": plan.vary,
        "first_seed": plan.seeds.start,
        "seeds": len(plan.seeds),
        "points": {point.id: point.identity for point in plan.points},
    }
    write_whole(path / MANIFEST, json.dumps(manifest, indent=1) + "\n")


def _difference(plan: Plan, journal: Journal, earlier_points: dict[str, dict[str, Any]]) -> str:
    """How a finished run falls outside the plan; empty if none does."""
    planned = {point.id for point in plan.points}
    for point_id, seed in journal.finished:
        if point_id not in planned:
            if point_id not in earlier_points:
                return f"its {JOURNAL} has runs that its {MANIFEST} does not list"
            return _nearest_difference(earlier_points[point_id], plan)
        if seed not in plan.seeds:
            return f"it has seed {seed}, and this one has seeds {plan.seeds[0]} to {plan.seeds[-1]}"
    return ""


def _nearest_difference(there: dict[str, Any], plan: Plan) -> str:
    def differing(here: dict[str, Any]) -> list[str]:
        return sorted(key for key in there | here if there.get(key) != here.get(key))

    here = min((point.identity for point in plan.points), key=lambda identity: len(differing(identity)))
    return "; ".join(
        f"{key} is {shown(there.get(key))} there and {shown(here.get(key))} here" for key in differing(here)
    )
