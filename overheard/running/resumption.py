"""Goes on with a run that was interrupted or killed, in its own directory."""

import os
import sys
from pathlib import Path

from overheard.errors import InputError
from overheard.inputs.ledger import Ledger
from overheard.record.inputs import refuse_changed_inputs, watch_of
from overheard.record.layout import migrate_logs
from overheard.record.reader import Run
from overheard.record.writer import MANIFEST, RecordWriter, installed_versions, is_claimed
from overheard.running.backends.registry import backend_of
from overheard.running.simulation import checked_agents
from overheard.wiring.loading import loading_once


def resume(run_dir: Run | str | os.PathLike[str], *, progress: bool = False, live: bool = False) -> Run:
    """Each role is first brought to where it was, so the run ends as if it had never stopped."""
    writer = RecordWriter(run_dir.path if isinstance(run_dir, Run) else Path(run_dir))
    is_starting = is_claimed(writer.path) and not (writer.path / MANIFEST).exists()
    # A finished run may lie where no lock can be made.
    if is_starting or not _is_finished(Run(writer.path)):
        with writer.in_use():
            if not _is_finished(run := Run(writer.path)):
                _go_on(run, writer, progress, live)
    return Run(writer.path)


def _is_finished(run: Run) -> bool:
    return run.manifest["status"] == "finished"


def _go_on(run: Run, writer: RecordWriter, progress: bool, live: bool) -> None:
    scenario = run.scenario
    if scenario.flowgraphs or scenario.record.iq:
        raise InputError(
            f"{run.path} cannot go on, as flowgraphs and saved IQ cannot be wound back. "
            f"Start a new run with: overheard run {run.path} --set agent.checkpoint={run.path}"
        )
    refuse_changed_inputs(run.path, scenario)
    with loading_once(), watch_of(scenario) as watch:
        agents = checked_agents(scenario)
        backend, version = backend_of(scenario), installed_versions()["overheard"]
        backend.open()
        is_ours = run.manifest["versions"]["overheard"] == version
        slot = backend.catch_up(run, agents, is_ours)
        if not is_ours:
            _note_the_release(run, writer, version, slot, progress)
        migrate_logs(writer, run.manifest, scenario.role_nodes())
        watch.tell(Ledger(run.path).keep)
        writer.reopen(slot)
        backend.play(agents, writer, progress, live)


def _note_the_release(run: Run, writer: RecordWriter, version: str, slot: int, aloud: bool) -> None:
    writer.update(continued_by={version: slot} | run.manifest.get("continued_by", {}))
    if aloud:
        print(
            f"note: Overheard {run.manifest['versions']['overheard']} began this run; "
            f"{version} takes the same decisions so far, and goes on with it",
            file=sys.stderr,
        )
