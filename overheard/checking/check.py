"""All the checks of an agent, in order."""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from learning.access.agent import Agent
from mac.observation import FeedbackSystem
from overheard.checking.findings import Broken, Finding, Report, Stuck
from overheard.checking.keeping import checkpoint_findings
from overheard.checking.randomness import randomness_findings
from overheard.checking.shape import overrides as has_own
from overheard.checking.shape import shape_findings
from overheard.checking.trial import WHEN_GIVEN, Trial, make_agent, play, trial_scenario
from overheard.errors import InputError
from overheard.running.simulation import Simulation
from overheard.scenario.load import ScenarioSource, load_scenario
from overheard.scenario.model import Scenario
from overheard.wiring.agents import agent_class
from overheard.wiring.engines import check_engine
from overheard.wiring.loading import loading_once
from overheard.wiring.network import slot_plan

_CLASS_FIX = (
    "An agent is `class Name(overheard.Agent):` in a file that Python can import, named as FILE.py:Name."
)


@loading_once()
def check_agent(
    agent: str | type[Agent] | None = None,
    scenario: ScenarioSource = None,
    overrides: Mapping[str, Any] | None = None,
) -> Report:
    """Try `agent`, or else the scenario's. A fault of the scenario raises InputError.

    It meets every kind of feedback, with and without sensing, unless a scenario or `overrides` chooses.
    """
    if isinstance(agent, Agent):
        raise InputError(f"give the class itself, {type(agent).__name__}, and not an instance of it")
    name = agent.__name__ if isinstance(agent, type) else agent
    resolved = load_scenario(scenario, {**(overrides or {}), **({"agent.name": name} if name else {})})
    report = Report(name or resolved.agent.name)
    try:
        kind = _class_of(agent or resolved.agent.name, resolved)
        report.findings += shape_findings(kind)
        if report.ok:
            _try(kind, resolved, _conditions(resolved, is_whole=scenario is not None), report)
    except Broken as broken:
        report.findings.append(broken.finding)
    return report


def _class_of(agent: str | type[Agent], scenario: Scenario) -> type[Agent]:
    if isinstance(agent, type):
        if not issubclass(agent, Agent):
            raise Broken(f"{agent.__name__} must be a subclass of overheard.Agent.", _CLASS_FIX)
        return agent
    try:
        return agent_class(scenario.agent.name)
    except InputError as error:
        if ".py" not in agent:
            raise
        if getattr(error.__cause__, "code", None) == "model-field-missing-annotation":
            problem = str(error.__cause__).partition(". All model fields")[0]
            raise Broken(f"{problem}.", "Give each option a type, as in `step: float = 0.1`.") from None
        raise Broken(f"{error}.", "Mend that line." if error.__cause__ else _CLASS_FIX) from None


def _conditions(scenario: Scenario, is_whole: bool) -> list[tuple[str, bool]]:
    """Pairs of `mac.feedback` and `sensing.enabled`."""
    mac, sensing = scenario.mac, scenario.sensing
    systems = [mac.feedback] if is_whole or "feedback" in mac.model_fields_set else get_args(FeedbackSystem)
    senses = [sensing.enabled] if is_whole or "enabled" in sensing.model_fields_set else [False, True]
    return [(system, sense) for system in systems for sense in senses]


def _try(kind: type[Agent], scenario: Scenario, conditions: list[tuple[str, bool]], report: Report) -> None:
    make_agent(kind, scenario)
    check_engine(scenario)
    if scenario.run.backend == "slot":
        Simulation(scenario)
    passed: dict[tuple[str, bool], Trial] = {}
    faults: dict[str, Finding] = {}
    for condition in conditions:
        arena = trial_scenario(scenario, *condition)
        try:
            passed[condition] = play(make_agent(kind, arena), arena)
        except Stuck:
            raise
        except Broken as broken:
            # One mistake shows under many conditions, and is told once.
            faults.setdefault(broken.finding.problem.partition(WHEN_GIVEN)[0], broken.finding)
        else:
            if slow := list(_speed_findings(passed[condition], slot_plan(scenario).slot_s)):
                report.findings += slow
                break
    report.findings += faults.values()
    if not passed:
        return
    condition, trial = next(iter(passed.items()))
    arena = trial_scenario(scenario, *condition)
    report.findings += randomness_findings(kind, arena, trial_scenario(scenario, *condition, seed=1))
    report.findings += checkpoint_findings(trial.agent, arena, report.notes)
    if report.ok:
        slots = sum(len(each.accesses) for each in passed.values())
        systems = ", ".join(dict.fromkeys(system for system, _ in passed))
        slot_us = 1e6 * statistics.median(trial.slot_times_s)
        report.notes.append(
            f"It played {slots} slots with {systems} feedback, at about {slot_us:.1f} µs a slot."
        )
    if has_own(kind, "learn") and not has_own(kind, "state"):
        report.notes.append("It has no state(), so runs keep no checkpoint of what it learns.")


def _speed_findings(trial: Trial, slot_s: float) -> Iterator[Finding]:
    """By the median, as a busy machine stretches a few slots of any agent."""
    if (taken_s := statistics.median(trial.slot_times_s)) > slot_s:
        yield Finding(
            f"act() and learn() are too slow for radios: they take {1e3 * taken_s:.3g} ms, and a slot lasts "
            f"{1e3 * slot_s:.3g} ms. Back ends slot and zmq wait for them.",
            "Do less in each slot, or make the slot longer with mac.data_s.",
        )
