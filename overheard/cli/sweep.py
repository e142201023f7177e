"""`overheard sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overheard.cli.options import (
    AgentName,
    Assignments,
    Backend,
    EngineName,
    ScenarioFile,
    Slots,
    overrides_from,
)
from overheard.cli.output import JsonFlag, print_json, results_only

if TYPE_CHECKING:
    from overheard.sweeping.results import Sweep

_MAX_PRINTED_ROWS = 60


def sweep(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new or empty directory, or that of a sweep to resume.")
    ],
    scenario: ScenarioFile = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V1,V2,...", help="A key and its values. May repeat.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many seeds each combination runs on.")] = 10,
    seed: Annotated[int | None, typer.Option(help="The first seed.")] = None,
    backend: Backend = None,
    agent: AgentName = None,
    engine: EngineName = None,
    slots: Slots = None,
    assignments: Assignments = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Local processes; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at tcp://HOST:PORT.")
    ] = None,
    figures: Annotated[bool, typer.Option(help="Write the figures and report.html.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Run each combination of values on many seeds.

    It uses back end slot unless told otherwise.

    Example: overheard sweep --vary agent=belief,q-learning --seeds 5 --out load
    """
    from overheard.sweeping.sweep import SweepError, sweep
    from overheard.sweeping.vary import parse_vary

    overrides = overrides_from(
        assignments, backend=backend, agent=agent, engine=engine, slots=slots, seed=seed
    )
    try:
        with results_only():
            result = sweep(
                scenario,
                overrides,
                vary=parse_vary(vary or []),
                seeds=seeds,
                out=out,
                workers=workers,
                scheduler=scheduler,
                figures=figures,
                progress=True,
            )
    except SweepError as error:
        if as_json or error.sweep.finished:
            _show(error.sweep, as_json)
        raise
    _show(result, as_json)


def _show(result: "Sweep", as_json: bool) -> None:
    from overheard.sweeping.results import REPORT, key_to_headlines

    report = str(result.path / REPORT) if (result.path / REPORT).exists() else None
    if as_json:
        found = {
            "runs": result.runs,
            "means": result.means,
            "failed": result.failed,
            "resumed": result.resumed,
        }
        print_json(found | {"out": str(result.path), "report": report})
        return
    header, rows = result.headlines()
    printed = [header, *rows[:_MAX_PRINTED_ROWS]]
    widths = [max(map(len, column)) for column in zip(*printed, strict=True)]
    for row in printed:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if len(rows) > _MAX_PRINTED_ROWS:
        print(f"and {len(rows) - _MAX_PRINTED_ROWS} more rows")
    print(
        f"\n{key_to_headlines(printed)}\nThe tables are runs.csv, means.csv and curves.csv in {result.path}"
    )
    if report:
        print(f"The figures are in {report}")
