"""A whole run, from a scenario to its directory."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from overheard.errors import InputError
from overheard.inputs.names import holding_classes, is_plugin
from overheard.record.inputs import Repeat, watch_of
from overheard.record.iq import annotate_saved_iq
from overheard.record.reader import Run
from overheard.record.writer import RecordWriter, new_record
from overheard.resolving.load import ScenarioSource, load_scenario
from overheard.running.hub import hub
from overheard.running.live import kept, shown, viewed
from overheard.running.rendezvous import announced, default_address
from overheard.running.simulation import Simulation, all_agents, record_simulation
from overheard.running.supervisor import supervise
from overheard.scenario.model import Scenario
from overheard.scenario.nesting import Choice, with_plugins
from overheard.wiring.agents import make_agents
from overheard.wiring.engines import check_engine
from overheard.wiring.loading import loading_once
from overheard.wiring.network import slot_plan
from overheard.wiring.primaries import primary_user

if TYPE_CHECKING:
    from overheard.wiring.radios.rig import Rig


def run(
    scenario: ScenarioSource = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    backend: str | None = None,
    bench: str | os.PathLike[str] | None = None,
    agent: Choice | Sequence[Choice] | None = None,
    engine: Choice | None = None,
    slots: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
    live: bool = False,
) -> Run:
    """Run a scenario and return its record. `overrides` maps dotted keys to values, as `--set` does.

    `agent` and `engine` are each a name, a class, or a dict of `name` and options. A list of agents has one
    for each SU.
    """
    named = {"run.backend": backend, "hardware.bench": bench, "run.slots": slots, "run.seed": seed}
    keys = with_plugins(overrides, agent, engine) | {
        key: each for key, each in named.items() if each is not None
    }
    with holding_classes() as classes:
        resolved = load_scenario(scenario, keys)
    return launch(
        resolved, None if out is None else Path(out), classes, progress, live, Repeat(scenario, keys)
    )


def launch(
    scenario: Scenario,
    out: Path | None,
    classes: Mapping[str, type] | None = None,
    progress: bool = False,
    live: bool = False,
    repeat: Repeat | None = None,
) -> Run:
    """`classes` are those that were given as such, by their names in the scenario."""
    repeat = repeat or Repeat(None, {})
    repeat.check(scenario)
    # On slot they run themselves, with the modules that their user has imported. Other processes get copies,
    # so it is a copy that must be tried.
    held = classes if scenario.run.backend == "slot" else None
    with holding_classes(held), loading_once(afresh=not held), watch_of(scenario) as watch:
        # Made on every back end, so that a bad agent or checkpoint is refused before anything starts.
        agents = all_agents(scenario)
        check_engine(scenario)
        primary_user(scenario, 0)
        simulation = Simulation(scenario) if scenario.run.backend == "slot" else None
        repeat.check_start(watch.inputs)
        rig = None
        if scenario.run.backend == "hardware":
            from overheard.wiring.radios.preflight import ready_rig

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
    views = viewed(writer.path, progress, live)
    with kept(writer.path, progress):
        if rig is None:
            supervise(scenario.role_nodes(), writer, views=views, aloud=progress)
        else:
            _supervise_radios(rig, writer, views, progress)
    annotate_saved_iq(scenario, writer.path)


def emulate(scenario: Scenario, out: Path | None, address: str | None, on_wait: Callable[[str], None]) -> Run:
    """The emulator alone, or on radios the recorder, for roles that are started by hand."""
    rig = None
    with loading_once(), watch_of(scenario) as watch:
        # A file of the user's need only be on the host of the SU. If it is here too, we learn what it reads.
        for su in range(scenario.su.count):
            own = scenario.for_su(su).replacing("agent", checkpoint=None)
            with suppress(InputError) if is_plugin(own.agent.name) else nullcontext():
                make_agents(own, su)
        with suppress(InputError) if is_plugin(scenario.engine.name) else nullcontext():
            check_engine(scenario)
        if scenario.run.backend == "hardware":
            from overheard.wiring.radios.preflight import feasible_rig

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


def _supervise_radios(
    rig: "Rig", writer: RecordWriter, views: AbstractContextManager[None], aloud: bool
) -> None:
    from hw_configs.radios import mute_all

    try:
        supervise(
            [nodes[0] for nodes in rig.roles.values()], writer, on_radios=True, views=views, aloud=aloud
        )
    except BaseException:
        # In case a node's watchdog was killed with it.
        if rig.virtual is None:
            mute_all(rig.bench, rig.roles)
        raise


def _describe(scenario: Scenario, rig: "Rig", writer: RecordWriter, aloud: bool) -> None:
    from overheard.running.radios.record import describe_bench

    describe_bench(scenario, rig, writer)
    for caveat in Run(writer.path).manifest["hardware"]["caveats"] if aloud else ():
        print(f"note: {caveat}", file=sys.stderr)
