"""Any list of scenarios, run in parallel."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from overheard.errors import InputError, RunError
from overheard.record.summary import Summary
from overheard.scenario.model import Scenario
from overheard.sweeping.cluster import NO_WORKERS_S, Cluster, connected
from overheard.sweeping.inputs import Inputs
from overheard.sweeping.jobs import Failure, Finished, Job, MakeWatcher, Result, make_jobs
from overheard.sweeping.local import local_workers, run_locally
from overheard.sweeping.progress import Progress

MAX_WORKERS = 1024


def run_grid(
    scenarios: Sequence[Scenario],
    *,
    watchers: Sequence[MakeWatcher] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> list[Summary]:
    """Each scenario's summary, in order, with the keys that `watchers` add. A failure raises RunError."""
    summaries: dict[int, Summary] = {}

    def keep(place: int, result: Result) -> None:
        if isinstance(result, Failure):
            raise RunError(f"run {place + 1} of {len(scenarios)} failed: {result.reason}")
        summaries[place] = result.summary

    with reaching(scheduler, workers) as cluster:
        run_each(scenarios, keep, Inputs(), watchers, workers, cluster, progress)
    return [summaries[place] for place in range(len(scenarios))]


def reaching(scheduler: str | None, workers: int | None) -> AbstractContextManager[Cluster | None]:
    """The cluster, or None for this machine."""
    if workers is not None and scheduler is not None:
        raise InputError("--workers counts local processes, so it cannot go with --scheduler")
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be from 1 to {MAX_WORKERS}, not {workers}")
    return nullcontext() if scheduler is None else connected(scheduler)


def refuse_sharing_radios(
    scenarios: Iterable[Scenario], workers: int | None, cluster: Cluster | None
) -> None:
    """Two runs would open the same radios, and Ctrl-Z here cannot silence those of a Dask worker."""
    if cluster is None and workers in (None, 1):
        return
    for scenario in {each.hardware.bench: each for each in scenarios if each.backend.has_radios}.values():
        from overheard.wiring.radios.rig import rig_of

        if rig_of(scenario).virtual is None:
            option = "--workers" if cluster is None else "--scheduler"
            raise InputError(
                f"a sweep on real radios runs on their host, a run at a time; leave out {option}"
            )


def run_each(
    scenarios: Sequence[Scenario],
    on_result: Callable[[int, Result], None],
    inputs: Inputs,
    watchers: Sequence[MakeWatcher],
    workers: int | None,
    cluster: Cluster | None,
    show_progress: bool,
) -> None:
    """`on_result` is told each scenario's place and result as soon as it has one."""
    refuse_sharing_radios(scenarios, workers, cluster)
    progress = Progress(scenarios, show_progress)

    def on_done(job: Job, results: list[Result]) -> None:
        for place, result in zip(job.places, results, strict=True):
            if isinstance(result, Finished) and (file := inputs.differing(scenarios[place], result.inputs)):
                result = Failure(f"{file} has changed since the sweep began, or differs on its worker")
            on_result(place, result)
            progress.count(scenarios[place], isinstance(result, Failure))

    def jobs(worker_count: int) -> list[Job]:
        made = make_jobs(scenarios, watchers, worker_count)
        reads = ([each for each in inputs.at_start(job.scenarios[0]) if each.kind == "data"] for job in made)
        return [replace(job, expected=read) for job, read in zip(made, reads, strict=True)]

    try:
        if cluster is None:
            workers = workers or local_workers({scenario.run.backend for scenario in scenarios})
            run_locally(jobs(workers), inputs, workers, on_done, progress.tick)
        else:
            if not (threads := cluster.threads()):
                progress.note(f"the scheduler has no workers yet; waiting up to {NO_WORKERS_S:.0f} s")
            cluster.run(jobs(threads or 1), inputs, on_done, progress.tick)
    finally:
        progress.close()
