"""Goes on with a run that was interrupted or killed, in its own directory."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from overheard.errors import InputError
from overheard.inputs.ledger import Ledger
from overheard.record.inputs import refuse_changed_inputs, watch_of
from overheard.record.layout import migrate_logs
from overheard.record.reader import Run
from overheard.record.writer import MANIFEST, RecordWriter, installed_versions, is_claimed
from overheard.running.launch import run_processes
from overheard.running.live import shown
from overheard.running.replay import check_repeats, replay
from overheard.running.simulation import Agents, Simulation, all_agents, record_simulation
from overheard.wiring import roles
from overheard.wiring.agents import Answerable, watching
from overheard.wiring.engines import check_engine
from overheard.wiring.loading import loading_once
from overheard.wiring.network import slot_plan
from overheard.wiring.primaries import primary_user

if TYPE_CHECKING:
    from overheard.wiring.radios.rig import Rig

# What a slot's outcome is. Readings such as the SNR count only through the decisions that they lead to.
_OUTCOMES = {
    "pu_tx": ["queue", "arrivals", "sent", "acked", "heard_arq"],
    "pu_rx": ["arq", "cqi", "delivered"],
    "su_tx": ["state", "access", "sent", "power_dbm", "modulation_order", "frame_bytes"],
    "su_rx": ["frames"],
}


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
        agents = all_agents(scenario)
        if scenario.run.backend != "slot" and any(own[0].needs_iq for own in agents):
            raise InputError(
                f"{run.path} cannot go on, as its agent needs the sensed IQ, which is not recorded"
            )
        check_engine(scenario)
        primary_user(scenario, 0)
        rig = _same_rig(run) if scenario.run.backend == "hardware" else None
        simulation = _simulated_again(run, agents) if scenario.run.backend == "slot" else None
        # On samples the last slot is run again, as the CQI that ended it was never logged.
        slot = run.slots if simulation is not None else max(run.slots - 1, 0)
        if run.manifest["versions"]["overheard"] != (version := installed_versions()["overheard"]):
            if simulation is None:
                _decide_again(run, agents, slot)
            _note_the_release(run, writer, version, slot, progress)
        migrate_logs(writer, run.manifest, scenario.role_nodes())
        watch.tell(Ledger(run.path).keep)
        writer.reopen(slot)
        if simulation is None:
            run_processes(scenario, rig, writer, progress, live)
        else:
            run.rewind(slot)
            with shown(run.path, progress, live):
                record_simulation(simulation, agents, writer)


def _note_the_release(run: Run, writer: RecordWriter, version: str, slot: int, aloud: bool) -> None:
    writer.update(continued_by={version: slot} | run.manifest.get("continued_by", {}))
    if aloud:
        print(
            f"note: Overheard {run.manifest['versions']['overheard']} began this run; "
            f"{version} takes the same decisions so far, and goes on with it",
            file=sys.stderr,
        )


def _same_rig(run: Run) -> "Rig":
    from overheard.running.radios.record import refuse_a_changed_bench
    from overheard.wiring.radios.preflight import ready_rig

    rig = ready_rig(run.scenario)
    refuse_a_changed_bench(run, rig)
    return rig


def _simulated_again(run: Run, agents: Agents) -> Simulation:
    simulation = Simulation(run.scenario)
    with simulation.watched():
        for logged in run.blocks():
            simulation.advance(agents, len(logged))
            again = simulation.take_block()
            for role, columns in _OUTCOMES.items():
                check_repeats(run, getattr(again, role), getattr(logged, role), columns)
    return simulation


def _decide_again(run: Run, agents: Agents, slots: int) -> None:
    """Each transmitter's own process does so too, but only once the record has been changed."""
    for pu in range(run.scenario.pu.count):
        replay(run, slots, roles.pu_transmitter(run.scenario, pu), [])
    for su, own_agents in enumerate(agents):
        role = roles.su_transmitter(run.scenario, slot_plan(run.scenario), su)
        with watching(run.scenario, lambda: slots):
            replay(run, slots, role, list(map(Answerable, own_agents)))
