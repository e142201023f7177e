"""`overheard check`."""

from pathlib import Path
from typing import Annotated

import typer

from overheard.cli.options import AgentName, Assignments, EngineName, overrides_from
from overheard.cli.output import JsonFlag, note, print_json, results_only


def check(
    target: Annotated[
        str | None,
        typer.Argument(metavar="FILE.py:Class|exec:COMMAND|NAME|SCENARIO.toml", show_default=False),
    ] = None,
    agent: AgentName = None,
    engine: EngineName = None,
    assignments: Assignments = None,
    as_json: JsonFlag = False,
) -> None:
    """Find faults in an agent, an engine, a PU or a scenario.

    A class or program is held to its contract. A scenario is checked with its agents and its PU.

    Example: overheard check my_agent.py:MyAgent
    """
    from mac.protocols import PrimaryUser
    from overheard.checking.check import check_agent
    from overheard.checking.primary import check_primary
    from overheard.errors import InputError
    from overheard.exams.checking import check_engine, names_engine
    from overheard.inputs.names import is_plugin
    from overheard.resolving.load import load_scenario
    from overheard.wiring.plugins import names_a

    name = target or engine
    if not name or (target and engine):
        raise InputError("name one agent, engine or scenario to check")
    is_scenario = name.lower().endswith(".toml") or (not is_plugin(name) and Path(name).is_file())
    if agent is not None and not is_scenario:
        raise InputError("--agent goes with a SCENARIO.toml; to check an agent alone, name it once")
    with results_only():
        kind = "engine" if engine or names_engine(name) else "agent"
        overrides = overrides_from(assignments)
        if kind == "agent" and is_plugin(name) and names_a(PrimaryUser, name):
            kind, report = "pu", check_primary(load_scenario(None, overrides | {"pu.mac": name}))
        elif kind == "engine":
            report = check_engine(name, overrides)
        else:
            report = check_agent(agent if is_scenario else name, name if is_scenario else None, overrides)
    count = len(report.findings)
    if as_json:
        findings = [finding._asdict() for finding in report.findings]
        print_json({kind: report.agent, "ok": report.ok, "findings": findings, "notes": report.notes})
    elif report.ok:
        print(
            f"{name} is valid, and {report.agent}" if is_scenario and kind == "agent" else report.agent,
            f"keeps the {'PU' if kind == 'pu' else kind} contract.",
        )
        print("\n".join(report.notes))
    if not report.ok:
        note(f"error: {report.agent} has {count} {'problem' if count == 1 else 'problems'}")
        for number, (problem, fix) in enumerate(report.findings, start=1):
            note(f"\n{number}. {problem}\n   Fix: {fix}")
        raise typer.Exit(2)
