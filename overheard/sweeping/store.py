"""A sweep's directory: a manifest, and a journal that gains a line as each run finishes."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from overheard.errors import InputError
from overheard.files import lock_or_refuse, write_whole
from overheard.inputs.ledger import Input, first_addition, first_change, rested_on
from overheard.record.summary import Summary
from overheard.scenario.keys import flatten
from overheard.scenario.model import Scenario
from overheard.sweeping.inputs import named_paths, worth_keeping
from overheard.sweeping.plan import Plan, Point
from overheard.sweeping.vary import shown
from radio.atomic import DRAFT_PREFIX

FORMAT_VERSION = 1
MANIFEST = "sweep.json"
JOURNAL = "finished.jsonl"

_FORMAT = "overheard sweep"
_VERSION = "Overheard's version"
# Stands for the folder of a plug-in's file, so that a sweep can go on after its code has moved.
_BESIDE = "<beside>/"


class Journal:
    """`finished` has each run's summary, by its point's id and its seed.

    A line also lists the files that its plug-ins used, but for those on an earlier line of its point.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.finished: dict[tuple[str, int], Summary] = {}
        self._inputs: defaultdict[str, dict[Input, None]] = defaultdict(dict)
        file.seek(0)
        line = b"\n"
        for line in file:
            # A line that a kill or a full disk cut short is a run still to do.
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                self.finished[entry["point"], entry["summary"]["seed"]] = entry["summary"]
                self._inputs[entry["point"]] |= dict.fromkeys(
                    Input(*each) for each in entry.get("inputs", ())
                )
        if not line.endswith(b"\n"):
            file.write(b"\n")

    def add(self, point: Point, summary: Summary, inputs: Sequence[Input] = ()) -> None:
        known = self._inputs[point.id]
        stored = dict.fromkeys(_rebased(worth_keeping(inputs), point, to_folder=False))
        entry = {
            "point": point.id,
            "summary": summary,
            "inputs": [each for each in stored if each not in known],
        }
        self._file.write(json.dumps(entry).encode() + b"\n")
        self._file.flush()
        self.finished[point.id, summary["seed"]] = summary
        known |= stored

    def inputs_of(self, point: Point) -> list[Input]:
        return list(_rebased(list(self._inputs[point.id]), point, to_folder=True))


def _rebased(inputs: Sequence[Input], point: Point, to_folder: bool) -> Iterator[Input]:
    paths = named_paths(point.scenario) if inputs else {}
    for each in inputs:
        folder = f"{Path(paths[each.key]).parent}/" if each.key in paths else _BESIDE
        old, new = (_BESIDE, folder) if to_folder else (folder, _BESIDE)
        yield each._replace(path=new + each.path.removeprefix(old)) if each.path.startswith(old) else each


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
        earlier = _read_manifest(path).get("points", {})
        releases = {earlier[point][_VERSION] for point, _ in journal.finished if point in earlier}
        if releases - {plan.points[0].identity[_VERSION]}:
            journal.finished = _of_another_release(path, plan, journal, earlier)
        elif difference := _difference(plan, journal, earlier):
            raise InputError(
                f"{path} holds a different sweep: {difference}. Repeat that sweep's command, with more seeds "
                "or values if you like, or choose another --out"
            )
        elif change := _change_of_inputs(plan, journal):
            raise InputError(
                f"{path} holds a sweep that ran with other files: {change}. "
                "Put them back as they were, or choose another --out"
            )
        else:
            _write_manifest(path, plan)
        yield journal


def _change_of_inputs(plan: Plan, journal: Journal) -> str:
    begun = {point_id for point_id, _ in journal.finished}
    stored = [(point, journal.inputs_of(point)) for point in plan.points if point.id in begun]
    everything = list(dict.fromkeys(each for _, inputs in stored for each in inputs))
    written = [each for each in everything if each.kind == "written"]
    plan.inputs.agreement.admit(everything)
    additions = (
        first_addition(inputs + written, plan.inputs.at_start(point.scenario)) for point, inputs in stored
    )
    return first_change(rested_on(everything)) or next(filter(None, additions), "")


def _of_another_release(
    path: Path, plan: Plan, journal: Journal, earlier: dict[str, dict[str, Any]]
) -> dict[tuple[str, int], Summary]:
    """Its runs by today's ids, if they are the whole plan. No run of this release may join them."""
    then, now = next(iter(earlier.values()))[_VERSION], plan.points[0].identity[_VERSION]
    defaults = flatten(Scenario().as_tables())

    def as_today(identity: dict[str, Any]) -> dict[str, Any]:
        """A key that a release did not have, or left out, was at its default."""
        return defaults | identity | {_VERSION: now, "run.seed": None}

    todays = {json.dumps(as_today(point.identity), sort_keys=True): point.id for point in plan.points}
    ids = {old: todays.get(json.dumps(as_today(each), sort_keys=True)) for old, each in earlier.items()}
    finished = {(ids.get(old) or old, seed): summary for (old, seed), summary in journal.finished.items()}
    if finished.keys() == {(point.id, seed) for point in plan.points for seed in plan.seeds}:
        return finished
    here = [as_today(point.identity) for point in plan.points]
    others = (f"; {_nearest_difference(as_today(earlier[old]), here)}" for old in ids if not ids[old])
    raise InputError(
        f"{path} holds a sweep of another release, whose results must not be mixed with this one's: "
        f"{_VERSION} is {then} there and {now} here{next(others, '')}. To write its tables again, ask for "
        f"just the runs that it has. For any other run, use {then} or choose another --out"
    )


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
            return _nearest_difference(earlier_points[point_id], [point.identity for point in plan.points])
        if seed not in plan.seeds:
            return f"it has seed {seed}, and this one has seeds {plan.seeds[0]} to {plan.seeds[-1]}"
    return ""


def _nearest_difference(there: dict[str, Any], identities: list[dict[str, Any]]) -> str:
    def differing(here: dict[str, Any]) -> list[str]:
        return sorted(key for key in there | here if there.get(key) != here.get(key))

    here = min(identities, key=lambda identity: len(differing(identity)))
    return "; ".join(
        f"{key} is {shown(there.get(key))} there and {shown(here.get(key))} here" for key in differing(here)
    )
