"""A whole sweep, from its values to its directory."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from overheard.errors import RunError
from overheard.inputs.names import with_names
from overheard.record.inputs import Repeat
from overheard.resolving.load import ScenarioSource
from overheard.scenario.nesting import Choice, with_plugins
from overheard.sweeping.curve import Curve
from overheard.sweeping.grid import reaching, run_each
from overheard.sweeping.jobs import Failure, Result
from overheard.sweeping.plan import dotted, make_plan
from overheard.sweeping.results import Sweep, remove_outputs
from overheard.sweeping.store import Journal, opened
from overheard.sweeping.vary import described, plain_vary


class SweepError(RunError):
    """Some runs failed. `sweep` has the others, which are in its directory too."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        *where, (_, reason) = sweep.failed[0].items()
        others = f"The others are in {sweep.path}; repeating" if sweep.finished else "Repeating"
        super().__init__(
            f"{len(sweep.failed)} of {len(sweep.failed) + len(sweep.finished)} runs failed, the first at "
            f"{described(dict(where))}: {reason}. {others} the command tries the failed ones again"
        )


def sweep(
    scenario: ScenarioSource = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int = 10,
    out: str | os.PathLike[str],
    backend: str | None = None,
    agent: Choice | Sequence[Choice] | None = None,
    engine: Choice | None = None,
    slots: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    figures: bool = True,
    progress: bool = False,
) -> Sweep:
    """Run every combination of `vary`'s values on `seeds` seeds, or those that `out` does not have yet."""
    named = {"run.backend": backend, "run.slots": slots, "run.seed": seed}
    given = with_plugins(overrides, agent, engine) | {
        key: each for key, each in named.items() if each is not None
    }
    given, scenario = with_names(given), with_names(scenario)
    plan, path = make_plan(scenario, given, plain_vary(vary or {}), seeds), Path(out)
    varied = dotted(plan.points[0].values)
    Repeat(scenario, given | varied).check(plan.points[0].scenario)
    with reaching(scheduler, workers) as cluster, opened(path, plan) as journal:
        resumed = len(journal.finished)
        left = [
            (point, seed)
            for point in plan.points
            for seed in plan.seeds
            if (point.id, seed) not in journal.finished
        ]
        if progress and resumed:
            print(f"{resumed} of {resumed + len(left)} runs are already finished", file=sys.stderr)
        failed = {}

        def keep(place: int, result: Result) -> None:
            point, seed = left[place]
            if isinstance(result, Failure):
                failed[place] = point.values | {"seed": seed, "error": result.reason}
            else:
                journal.add(point, result.summary, result.inputs)

        if left:
            remove_outputs(path)
        with _saying_what_is_kept(path, journal, progress):
            scenarios = [point.with_seed(seed) for point, seed in left]
            run_each(scenarios, keep, plan.inputs, [Curve], workers, cluster, progress)
        result = Sweep(path, plan, journal.finished, [failed[place] for place in sorted(failed)], resumed)
        result.write_tables()
        if figures:
            from overheard.sweeping.report import write_sweep_report

            write_sweep_report(result)
    if result.failed:
        raise SweepError(result)
    return result


@contextmanager
def _saying_what_is_kept(path: Path, journal: Journal, progress: bool) -> Iterator[None]:
    def kept() -> str:
        return f"{len(journal.finished)} finished runs are kept in {path}; repeat the command to go on"

    try:
        yield
    except KeyboardInterrupt:
        if progress:
            print(f"interrupted; {kept()}", file=sys.stderr)
        raise
    except (RunError, OSError) as error:
        raise RunError(f"{error}; {kept()}") from error
