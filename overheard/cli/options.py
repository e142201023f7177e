"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from overheard.scenario.model import Scenario

ScenarioFile = Annotated[
    Path | None,
    typer.Argument(
        metavar="[SCENARIO.toml]",
        help="Or a run directory, to repeat it. Without one, every link is clean.",
        show_default=False,
    ),
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a scenario key. May repeat.")
]
Backend = Annotated[
    str | None, typer.Option(metavar="slot|zmq|hardware", help="The slot model, IQ samples, or radios.")
]
BenchName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help="The radios: virtual-pluto, virtual-soapy or a bench file. Implies hardware.",
    ),
]
Live = Annotated[bool, typer.Option("--live", help="Also follow the run in the browser, on loopback.")]
Paced = Annotated[bool, typer.Option("--paced", help="Virtual radios follow the wall clock.")]


def _arm(wanted: bool) -> None:
    if wanted:
        from radio.devices.arming import arm

        arm()


Arm = Annotated[bool, typer.Option("--arm", callback=_arm, help="Allow real radios to transmit.")]
AgentName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="belief, q-learning, dqn, ddpg, fixed, silent, nack-backoff, greedy, FILE.py:Class or "
        "package.module:Class.",
    ),
]
EngineName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="fixed, model, ga, gps, random, exhaustive, FILE.py:Class, package.module:Class or "
        "exec:COMMAND.",
    ),
]
RunDir = Annotated[Path, typer.Argument(show_default=False)]
Slots = Annotated[int | None, typer.Option(help="How many slots to run.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same run.")]
OutDir = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new or empty directory; by default a new one under runs/."),
]

_KEYS = {
    "backend": "run.backend",
    "bench": "hardware.bench",
    "paced": "hardware.paced",
    "agent": "agent.name",
    "engine": "engine.name",
    "slots": "run.slots",
    "seed": "run.seed",
}


def overrides_from(assignments: list[str] | None, **options: object) -> dict[str, Any]:
    """Named options win over `--set`."""
    from overheard.resolving.load import parse_assignments

    named = {_KEYS[option]: value for option, value in options.items() if value is not None}
    return parse_assignments(assignments or []) | named


def scenario_from(
    file: Path | None, assignments: list[str] | None, used: Collection[str] = (), **options: Any
) -> "Scenario":
    from overheard.resolving.load import load_scenario

    return load_scenario(file, overrides_from(assignments, **options), used=used)


class RunOptions(NamedTuple):
    """Those that say which run is meant."""

    scenario: ScenarioFile = None
    backend: Backend = None
    bench: BenchName = None
    agent: AgentName = None
    engine: EngineName = None
    slots: Slots = None
    seed: Seed = None
    assignments: Assignments = None
    paced: Paced = False

    def load(self) -> "Scenario":
        named = {option: getattr(self, option) for option in _KEYS} | {"paced": self.paced or None}
        return scenario_from(self.scenario, self.assignments, (), **named)


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `RunOptions` in place of the command's parameter `options`."""
    shared = inspect.signature(RunOptions).parameters
    parameters = [
        each
        for name, own in inspect.signature(command).parameters.items()
        for each in (shared.values() if name == "options" else [own])
    ]

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        command(options=RunOptions(**{name: given.pop(name) for name in shared}), **given)

    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering
