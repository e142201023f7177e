"""What one worker is given at a time, and how it runs it."""

import math
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from overheard.errors import InputError, RunError
from overheard.inputs.ledger import Input, Ledger
from overheard.record.block import Block
from overheard.record.inputs import watch_of
from overheard.record.reader import Run
from overheard.record.summary import Summary
from overheard.running.cohort import cohort_key, simulate_together
from overheard.scenario.model import Scenario
from overheard.scenario.paths import plugins_of
from overheard.sweeping.inputs import Contents, moved, placed
from overheard.wiring.loading import loading_once
from overheard.wiring.plugins import describe

# Larger cohorts gain little speed, and a kill loses all of one.
MAX_COHORT = 64

_PROGRESS_INTERVAL_S = 0.2
_RECORD_INTERVAL_S = 1.0


class Watcher(Protocol):
    """Measures more of a run than its summary has. Workers import its class and call it with the scenario."""

    def add(self, block: Block) -> None: ...

    def summary(self) -> Summary:
        """Keys that join the run's summary."""


MakeWatcher = Callable[[Scenario], Watcher]


@dataclass(frozen=True)
class Failure:
    reason: str


@dataclass(frozen=True)
class Finished:
    summary: Summary
    inputs: Sequence[Input]  # what its plug-ins used


Result = Finished | Failure


@dataclass(frozen=True)
class Job:
    places: Sequence[int]  # of its scenarios, in the list that the jobs were made from
    scenarios: Sequence[Scenario]
    watchers: Sequence[MakeWatcher]
    expected: Sequence[Input] = ()  # what the plug-ins read in their trial start, on the user's machine


def make_jobs(scenarios: Sequence[Scenario], watchers: Sequence[MakeWatcher], worker_count: int) -> list[Job]:
    """Runs that can advance together are shared out evenly, and come first because they take longest.

    A run's numbers do not depend on its cohort, so neither do they on the number of workers.
    """
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, scenario in enumerate(scenarios):
        # A user's file is loaded once for a cohort, whose runs would then share its state.
        alike[None if scenario.agents or plugins_of(scenario) else cohort_key(scenario)].append(place)
    alone, cohorts = [[place] for place in alike.pop(None, [])], []
    for places in alike.values():
        count = min(len(places), worker_count * math.ceil(len(places) / (worker_count * MAX_COHORT)))
        cohorts += [places[first::count] for first in range(count)]
    return [Job(places, [scenarios[place] for place in places], watchers) for places in cohorts + alone]


def execute(job: Job, inputs: Sequence[Contents], on_progress: Callable[[int], None]) -> list[Result]:
    """`on_progress` is told the slots done so far, a few times a second."""
    told_at, slots_done = time.monotonic(), 0

    def count(slots: int) -> None:
        nonlocal told_at, slots_done
        slots_done += slots
        if time.monotonic() - told_at > _PROGRESS_INTERVAL_S:
            told_at = time.monotonic()
            on_progress(slots_done)

    def attempt(scenarios: Sequence[Scenario]) -> list[Result]:
        nonlocal slots_done
        try:
            return _finished(scenarios, root, job, count)
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, InputError | RunError) else describe(error)
        if len(scenarios) == 1:
            return [Failure(reason.replace(root, ""))]
        slots_done = 0
        return [result for scenario in scenarios for result in attempt([scenario])]

    with placed(inputs) as root:
        return attempt(job.scenarios)


def _finished(
    scenarios: Sequence[Scenario], root: str, job: Job, count: Callable[[int], None]
) -> list[Result]:
    watchers = [[make(scenario) for make in job.watchers] for scenario in scenarios]

    def show(index: int, block: Block) -> None:
        for watcher in watchers[index]:
            watcher.add(block)

    here = [moved(scenario, root) for scenario in scenarios]
    used: list[Input] = []
    with loading_once(), watch_of(here[0]) as watch:
        # A plug-in may do without a file that this machine lacks, and never try to open it.
        for file in job.expected:
            watch.note(file.key, file.kind, file.path)
        if not here[0].backend.has_samples:
            summaries = simulate_together(here, show, count)
        else:
            summary, used = _launch(here[0], show, count)
            summaries = [summary]
    inputs = [each._replace(path=each.path.removeprefix(root), copy="") for each in (*watch.inputs, *used)]
    for scenario, summary, own_watchers in zip(scenarios, summaries, watchers, strict=True):
        run = scenario.run
        summary |= scenario.agent_summary() | {"backend": run.backend, "seed": run.seed, "status": "finished"}
        for watcher in own_watchers:
            summary |= watcher.summary()
    return [Finished(summary, inputs) for summary in summaries]


def _launch(
    scenario: Scenario, show: Callable[[int, Block], None], count: Callable[[int], None]
) -> tuple[Summary, list[Input]]:
    from overheard.running.launch import launch

    with tempfile.TemporaryDirectory(prefix="overheard-run-") as folder:
        try:
            with _counting(Path(folder), count):
                run = launch(scenario, Path(folder))
        except RunError as error:
            # Its own message points to the record, which is about to go.
            raise RunError(str(error.__cause__ or error)) from None
        for block in run.blocks():
            show(0, block)
        summary = {key: value for key, value in run.summary().items() if key != "run_dir"}
        return summary, Ledger(run.path).read()


@contextmanager
def _counting(run_dir: Path, count: Callable[[int], None]) -> Iterator[None]:
    """Follows a run of other processes by the length of its record."""
    ended = threading.Event()

    def follow() -> None:
        counted = 0
        while not ended.wait(_RECORD_INTERVAL_S):
            with suppress(InputError):  # the record is not there yet
                slots = Run(run_dir).slots
                count(slots - counted)
                counted = slots

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
