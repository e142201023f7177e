"""A whole run, from a scenario to its directory."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from mac.logs import Role, node_name
from overheard.errors import InputError
from overheard.inputs.names import holding_classes, is_plugin
from overheard.record.inputs import Repeat, watch_of
from overheard.record.iq import annotate_saved_iq
from overheard.record.reader import Run
from overheard.record.writer import new_record
from overheard.resolving.load import ScenarioSource, load_scenario
from overheard.running.backends.registry import backend_of, process_backend_of
from overheard.running.live import shown
from overheard.running.rendezvous import announced, default_address
from overheard.running.simulation import checked_agents
from overheard.scenario.model import Scenario
from overheard.scenario.nesting import Choice, with_plugins
from overheard.wiring.agents import make_agents
from overheard.wiring.engines import check_engine
from overheard.wiring.loading import loading_once
from overheard.wiring.network import slot_plan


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
    held = None if scenario.backend.has_samples else classes
    with holding_classes(held), loading_once(afresh=not held), watch_of(scenario) as watch:
        # Made on every back end, so that a bad agent or checkpoint is refused before anything starts.
        agents = checked_agents(scenario)
        backend = backend_of(scenario)
        backend.open()
        repeat.check_start(watch.inputs)
        with new_record(scenario, slot_plan(scenario), out, watch) as writer:
            backend.describe(writer, aloud=progress)
            backend.play(agents, writer, progress, live)
    return Run(writer.path)


def emulate(scenario: Scenario, out: Path | None, address: str | None, on_wait: Callable[[str], None]) -> Run:
    """The emulator alone, or on radios the recorder, for roles that are started by hand."""
    backend = process_backend_of(scenario)
    with loading_once(), watch_of(scenario) as watch:
        # A file of the user's need only be on the host of the SU. If it is here too, we learn what it reads.
        for su in range(scenario.su.count):
            own = scenario.for_su(su).replacing("agent", checkpoint=None)
            with suppress(InputError) if is_plugin(own.agent.name) else nullcontext():
                make_agents(own, su)
        with suppress(InputError) if is_plugin(scenario.engine.name) else nullcontext():
            check_engine(scenario)
        backend.plan()
        with (
            backend.hub(address or default_address(scenario), on_wait) as emulator,
            announced(scenario),
            new_record(scenario, emulator.plan, out, watch) as writer,
        ):
            backend.describe(writer, aloud=True)
            with shown(writer.path, progress=True):
                emulator.serve(writer)
            annotate_saved_iq(scenario, writer.path)
    return Run(writer.path)


def run_node(
    scenario: Scenario, role: Role, index: int, address: str | None, on_wait: Callable[[str], None]
) -> None:
    """One role that is started by hand, with any that share its radio."""
    if node_name(role, index) not in scenario.role_nodes():
        raise InputError(f"--index {index} needs {role[:2]}.count above {index} in the scenario")
    process_backend_of(scenario).host([node_name(role, index)], address, on_wait, None)
