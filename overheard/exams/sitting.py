"""Sits an exam."""

import os
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from overheard.errors import InputError, RunError
from overheard.exams.attempts import attempt
from overheard.exams.conditions import calibration_for, venue_of
from overheard.exams.entrant import EngineSource, entered, name_for_processes, split_options
from overheard.exams.grader import Grader
from overheard.exams.progress import counted
from overheard.exams.record import Attempt, Conditions, Identity, first_fault
from overheard.exams.result import Exam
from overheard.exams.store import CERTIFICATE, Store, engine_inputs, opened
from overheard.exams.verification import replay
from overheard.wiring.candidates.candidate import TASK_TIME_S
from overheard.wiring.engines import MakeEngine

TOTAL_TIME_S = 600.0
MAX_HANGS_IN_A_ROW = 5


def exam(
    engine: EngineSource,
    bank: str = "field",
    *,
    backend: str | None = None,
    budget: int | None = None,
    adaptive: bool = False,
    items: int | None = None,
    seed: int = 0,
    item_time_s: float = TASK_TIME_S,
    total_time_s: float = TOTAL_TIME_S,
    calibration: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Exam:
    """Examine an engine, and write its certificate into `out`. The same call resumes an unfinished exam.

    `engine` is a name as on the command line, or a class, which runs in this process. `budget` is by default
    the calibration's. `overrides` maps dotted keys to values, as `--set` does, the engine's options too.
    """
    given, options = split_options(overrides)
    venue = venue_of(bank, backend, given)
    scale = calibration_for(venue, calibration)
    try:
        conditions = Conditions(
            engine=Identity(name=""),
            bank=venue.bank.name,
            bank_sha256=venue.bank.sha256(),
            calibration_sha256=scale.sha256(),
            own_calibration=None if calibration is None else scale,
            backend=venue.backend,
            bench=venue.bench,
            overrides=venue.overrides | options,
            unkeyed=venue.bank.unkeyed,
            unrealisable=venue.unrealisable,
            budget=scale.budget if budget is None else budget,
            adaptive=adaptive,
            items=items,
            seed=seed,
            item_time_s=item_time_s,
            total_time_s=total_time_s,
            overheard_version=version("overheard"),
        )
    except ValidationError as error:
        raise InputError(first_fault(error)) from None
    if items is not None and items > len(venue.bank.items):
        raise InputError(f"bank {venue.bank.name} has {len(venue.bank.items)} items, not {items}")
    grader = Grader(conditions, venue.bank, scale)
    if adaptive and grader.scale is None:
        raise InputError("an adaptive exam needs frozen difficulties, and --set changed the bank's items")

    said = bytearray()
    with (
        engine_inputs(name_for_processes(engine)) as inputs,
        entered(engine, conditions.overrides, item_time_s, said.extend) as entrant,
    ):
        conditions = conditions.model_copy(update={"engine": entrant.identity})
        with opened(None if out is None else Path(out), conditions, inputs) as store:
            replay(grader, store.attempts)
            _sit(entrant.make, grader, store, said, progress)
            finished = Exam(store.record, grader, store.path / CERTIFICATE)
            store.finish(finished)
    return finished


def _sit(make: MakeEngine, grader: Grader, store: Store, said: bytearray, progress: bool) -> None:
    conditions = grader.conditions
    resume = f"If this exam is stopped, the same command with --out {store.path} resumes it."
    with (
        threadpool_limits(1, "blas"),
        counted("items", grader.most_items, len(store.attempts), progress, resume) as advance,
    ):
        while (item := grader.next_item()) is not None:
            if why := _reason_to_give_up(store.attempts, conditions):
                made = Attempt(item=item.number, ending="unasked", detail=f"was not asked, as {why}")
            else:
                try:
                    made = attempt(
                        make,
                        item,
                        conditions.backend,
                        conditions.budget,
                        conditions.seed,
                        conditions.overrides,
                    )
                except RunError as error:
                    raise RunError(
                        f"the testbed failed in item {item.number}: {error}. To go on, repeat the command "
                        f"with --out {store.path}"
                    ) from error
            store.add(made, bytes(said))
            said.clear()
            grader.add(made)
            advance()


def _reason_to_give_up(attempts: Sequence[Attempt], conditions: Conditions) -> str | None:
    endings = [each.ending for each in attempts if each.ending != "unasked"]
    if endings[-MAX_HANGS_IN_A_ROW:] == ["hang"] * MAX_HANGS_IN_A_ROW:
        return f"it had hung on {MAX_HANGS_IN_A_ROW} items in a row"
    if sum(each.thinking_s for each in attempts) >= conditions.total_time_s:
        return f"it had spent its {conditions.total_time_s:g} s"
    return None
