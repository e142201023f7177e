"""A whole run, from a scenario to its directory."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learning.access.agent import Agent
from overheard.errors import InputError
from overheard.inputs.watch import is_plugin
from overheard.record.inputs import Repeat, watch_of
from overheard.record.iq import annotate_saved_iq
from overheard.record.reader import Run
from overheard.record.writer import RecordWriter, new_record
from overheard.running.hub import hub
from overheard.running.live import shown
from overheard.running.rendezvous import announced, default_address
from overheard.running.simulation import Simulation, all_agents, record_simulation
from overheard.running.supervisor import supervise
from overheard.running.warmup import compile_all
from overheard.scenario.load import ScenarioSource, load_scenario
from overheard.scenario.model import Scenario
from overheard.wiring.engines import check_engine
from overheard.wiring.loading import loading_once
from overheard.wiring.network import slot_plan

if TYPE_CHECKING:
    from overheard.bench.rig import Rig


def run(
    scenario: ScenarioSource = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    backend: str | None = None,
    bench: str | os.PathLike[str] | None = None,
    agent: str | type[Agent] | None = None,
    engine: str | None = None,
    slots: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
    live: bool = False,
) -> Run:
    """Run a scenario and return its record. `overrides` maps dotted keys to values, as `--set` does."""
    kind = agent if isinstance(agent, type) else None
    name = _name_of(agent) if isinstance(agent, type) else agent
    named = {
        "run.backend": backend,
        "hardware.bench": bench,
        "agent.name": name,
        "engine.name": engine,
        "run.slots": slots,
        "run.seed": seed,
    }
    given = {key: value for key, value in named.items() if value is not None}
    keys = {**(overrides or {}), **given}
    resolved = load_scenario(scenario, keys)
    if kind is not None and resolved.run.backend != "slot" and not _is_importable(kind):
        raise InputError(
            f"the su-tx process must import {kind.__name__}: put the class at the top level of a file of "
            "its own, or use back end slot"
        )
    return launch(resolved, None if out is None else Path(out), kind, progress, live, Repeat(scenario, keys))


def launch(
    scenario: Scenario,
    out: Path | None,
    kind: type[Agent] | None = None,
    progress: bool = False,
    live: bool = False,
    repeat: Repeat | None = None,
) -> Run:
    repeat = repeat or Repeat(None, {})
    repeat.check(scenario)
    # A class that was given as such must stay one with the modules that its user has imported.
    with loading_once(afresh=kind is None), watch_of(scenario) as watch:
        # Made on every back end, so that a bad agent or checkpoint is refused before anything starts.
        agents = all_agents(scenario, kind)
        check_engine(scenario)
        simulation = Simulation(scenario) if scenario.run.backend == "slot" else None
        repeat.check_start(watch.inputs)
        rig = None
        if scenario.run.backend == "hardware":
            from overheard.bench.preflight import ready_rig

            rig = ready_rig(scenario)
        with new_record(scenario, slot_plan(scenario), out, watch) as writer:
            if simulation is not None:
                with shown(writer.path, progress, live):
                    record_simulation(simulation, agents, writer)
            else:
                if rig is not None:
                    _describe(scenario, rig, writer, aloud=progress)
                run_processes(scenario, rig, writer, progress, live)
    return Run(writer.path)


def run_processes(
    scenario: Scenario, rig: "Rig | None", writer: RecordWriter, progress: bool, live: bool
) -> None:
    with shown(writer.path, progress, live):
        compile_all(announce=progress)
        if rig is None:
            supervise(scenario.role_nodes(), writer)
        else:
            _supervise_radios(rig, writer)
    annotate_saved_iq(scenario, writer.path)


def emulate(scenario: Scenario, out: Path | None, address: str | None, on_wait: Callable[[str], None]) -> Run:
    """The emulator alone, or on radios the recorder, for roles that are started by hand."""
    rig = None
    with loading_once(), watch_of(scenario) as watch:
        # A file of the user's need only be on the host of the SU. If it is here too, we learn what it reads.
        with suppress(InputError) if is_plugin(scenario.agent.name) else nullcontext():
            all_agents(load_scenario(scenario, {"agent.checkpoint": None}))
        with suppress(InputError) if is_plugin(scenario.engine.name) else nullcontext():
            check_engine(scenario)
        if scenario.run.backend == "hardware":
            from overheard.bench.preflight import feasible_rig

            rig = feasible_rig(scenario)
        with (
            hub(scenario, address or default_address(scenario), on_wait) as emulator,
            announced(scenario),
            new_record(scenario, emulator.plan, out, watch) as writer,
        ):
            if rig is not None:
                _describe(scenario, rig, writer, aloud=True)
            with shown(writer.path, progress=True):
                emulator.serve(writer)
            annotate_saved_iq(scenario, writer.path)
    return Run(writer.path)


def _supervise_radios(rig: "Rig", writer: RecordWriter) -> None:
    from overheard.bench.muting import mute_all

    try:
        supervise([nodes[0] for nodes in rig.roles.values()], writer, on_radios=True)
    except BaseException:
        # In case a node's watchdog was killed with it.
        if rig.virtual is None:
            mute_all(rig.bench, rig.roles)
        raise


def _describe(scenario: Scenario, rig: "Rig", writer: RecordWriter, aloud: bool) -> None:
    from overheard.bench.record import describe_bench

    describe_bench(scenario, rig, writer)
    for caveat in Run(writer.path).manifest["hardware"]["caveats"] if aloud else ():
        print(f"note: {caveat}", file=sys.stderr)


def _is_importable(kind: type[Agent]) -> bool:
    return kind.__module__ != "__main__" and kind.__qualname__ == kind.__name__


def _name_of(kind: type[Agent]) -> str:
    return f"{inspect.getfile(kind)}:{kind.__name__}" if _is_importable(kind) else kind.__name__
