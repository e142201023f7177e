"""The commands that make and read runs."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overheard.cli.options import Arm, Live, OutDir, RunDir, RunOptions, overrides_from, with_run_options
from overheard.cli.output import JsonFlag, note, print_json, results_only, signs_of_life
from overheard.errors import InputError

if TYPE_CHECKING:
    from overheard.record.inputs import Repeat
    from overheard.record.reader import Run
    from overheard.scenario.model import Scenario

Address = Annotated[
    str | None,
    typer.Option(help="ipc://PATH or tcp://HOST:PORT; by default a private socket named after the scenario."),
]
Keys = Annotated[
    Path | None, typer.Option(metavar="DIR", help="From `overheard keys`; needed for any host but loopback.")
]


class RoleName(StrEnum):
    PU_TX = "pu-tx"
    PU_RX = "pu-rx"
    SU_TX = "su-tx"
    SU_RX = "su-rx"


@with_run_options
def run(
    options: RunOptions,
    out: OutDir = None,
    _arm: Arm = False,
    with_report: Annotated[
        bool | None,
        typer.Option(
            "--report/--no-report", help="Write report.html too; by default, except on back end slot."
        ),
    ] = None,
    live: Live = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a scenario, on back end zmq unless told otherwise.

    Example: overheard run --backend slot --slots 100000 --set pu.arrival_rate=0.5
    """
    from overheard.running.launch import launch

    resolved = options.load()
    with results_only():
        finished = launch(resolved, out, progress=True, live=live, repeat=_repeat(options))
    written = {}
    # On slot the report would take longer than the run.
    if with_report or (with_report is None and resolved.backend.has_samples):
        from overheard.reporting.run_report import write_report

        with signs_of_life("report"):
            written["report"] = str(write_report(finished))
    conclude(finished, as_json, written)


def resume(run_dir: RunDir, _arm: Arm = False, live: Live = False, as_json: JsonFlag = False) -> None:
    """Go on with a run that was interrupted or killed.

    Example: overheard resume runs/first
    """
    from overheard.running import resumption

    with results_only():
        finished = resumption.resume(run_dir, progress=True, live=live)
    conclude(finished, as_json, {})


@with_run_options
def node(
    role: Annotated[RoleName, typer.Argument(case_sensitive=False, show_default=False)],
    options: RunOptions,
    index: Annotated[int, typer.Option(min=0, help="Which PU or SU, if there are several.")] = 0,
    address: Address = None,
    keys: Keys = None,
    _arm: Arm = False,
    as_json: JsonFlag = False,
) -> None:
    """Run one role, with any that share its radio.

    Give it the same scenario and options as the emulator.

    Example: overheard node su-tx examples/scenarios/arq.toml
    """
    from mac.logs import ROLES, node_name
    from overheard.running.launch import run_node
    from overheard.wiring.loading import loading_once

    resolved = _by_hand(options)
    chosen = ROLES[ROLES.index(role)]
    name = node_name(chosen, index)
    if chosen == "su-tx":
        _repeat(options).check(resolved)
    with results_only(), loading_once():
        run_node(resolved, chosen, index, _keyed(address, keys), lambda message: note(f"{name}: {message}"))
    if as_json:
        print_json({"node": name, "slots": resolved.run.slots})
    else:
        print(f"{name} finished {resolved.run.slots} slots")


@with_run_options
def emulator(
    options: RunOptions,
    out: OutDir = None,
    address: Address = None,
    keys: Keys = None,
    as_json: JsonFlag = False,
) -> None:
    """Be the channel for roles that you start by hand.

    It records the run. With a bench it hosts the virtual radios, or only records.

    Example: overheard emulator examples/scenarios/arq.toml --out runs/by-hand
    """
    from overheard.running.launch import emulate

    resolved = _by_hand(options)
    with results_only():
        finished = emulate(resolved, out, _keyed(address, keys), lambda message: note(f"emulator: {message}"))
    conclude(finished, as_json, {})


def export(run_dir: RunDir) -> None:
    """Print a run as CSV, a row a slot.

    Example: overheard export runs/first > first.csv
    """
    from overheard.record.reader import Run

    Run(run_dir).export(sys.stdout)


def report(
    run_dirs: Annotated[list[Path], typer.Argument(show_default=False)],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR|FILE.html", help="By default the first run directory.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write report.html and figures for a paper.

    Further runs are drawn over the first. No comparison is overwritten by another report.

    Example: overheard report runs/on-zmq runs/on-slot --out both
    """
    from overheard.record.reader import Run
    from overheard.reporting.run_report import report_runs

    written = report_runs(list(map(Run, run_dirs)), out)
    if written.kept is not None:
        note(f"The report that was there is now {written.kept}")
    if as_json:
        print_json({"report": str(written.page)})
    else:
        print(written.page)
        note(f"The figures for a paper, as PDF and CSV, are in {written.figures}")


def _repeat(options: RunOptions) -> "Repeat":
    from overheard.record.inputs import Repeat

    named = {"agent": options.agent, "engine": options.engine, "seed": options.seed}
    return Repeat(options.scenario, overrides_from(options.assignments, **named))


def _by_hand(options: RunOptions) -> "Scenario":
    """A scenario file for back end slot, which has no processes, runs on zmq."""
    if options.backend == "slot":
        raise InputError("back end slot runs in one process; use overheard run")
    resolved = options.load()
    return options._replace(backend="zmq").load() if not resolved.backend.has_samples else resolved


def _keyed(address: str | None, keys: Path | None) -> str | None:
    from sim_backend.zmq_link.address import with_keys

    if keys is None:
        return address
    if address is None:
        raise InputError("--keys needs --address, such as tcp://HOST:5555")
    return with_keys(address, keys)


def conclude(finished: "Run", as_json: bool, further: dict[str, str]) -> None:
    from overheard.record.wording import summary_lines

    summary = finished.summary()
    if as_json:
        print_json(summary | further)
        return
    where = {"record": summary["run_dir"], "report": f"overheard report {summary['run_dir']}"}
    for label, text in [*summary_lines(summary, finished.scenario), *(where | further).items()]:
        print(f"{label:<18}{text}")
