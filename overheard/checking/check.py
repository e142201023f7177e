"""All the checks of an agent, in order."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from learning.access.agent import Agent
from mac.observation import FeedbackSystem
from overheard.checking.findings import Broken, Finding, Report, Stuck
from overheard.checking.keeping import checkpoint_findings
from overheard.checking.primary import check_primary
from overheard.checking.randomness import randomness_findings
from overheard.checking.shape import overrides as has_own
from overheard.checking.shape import shape_findings
from overheard.checking.trial import WHEN_GIVEN, Trial, make_agent, play, trial_scenario
from overheard.errors import InputError
from overheard.inputs.names import holding_classes, is_plugin, label
from overheard.resolving.load import ScenarioSource, load_scenario
from overheard.running.simulation import Simulation, all_agents
from overheard.scenario.model import Scenario
from overheard.scenario.nesting import Choice, with_plugins
from overheard.wiring.agents import agent_class
from overheard.wiring.engines import check_engine
from overheard.wiring.loading import loading_once
from overheard.wiring.network import slot_plan

_CLASS_FIX = (
    "An agent is `class Name(overheard.Agent):` in a file that Python can import, named as FILE.py:Name."
)


@holding_classes()
@loading_once()
def check_agent(
    agent: Choice | Sequence[Choice] | None = None,
    scenario: ScenarioSource = None,
    overrides: Mapping[str, Any] | None = None,
) -> Report:
    """Try `agent`, or else each of the scenario's. A fault of the scenario raises InputError.

    It meets every kind of feedback, with and without sensing, unless a scenario or `overrides` chooses.
    """
    resolved = load_scenario(scenario, with_plugins(overrides, agent, None))
    report = Report(agent if isinstance(agent, str) else getattr(agent, "__name__", resolved.agent_label()))
    views = [resolved.for_su(su) for su in range(resolved.su.count)]
    if resolved.agents:  # each is tried in the first SU's seat, whose checkpoint is not its own
        views = [view.replacing("agent", checkpoint=None) for view in views]
    distinct = {view.agent.model_dump_json(): view for view in views}.values()
    for view in distinct:
        own = _checked(view, is_whole=scenario is not None)
        whose = f"{own.agent}: " if len(distinct) > 1 else ""
        report.findings += [Finding(whose + problem, fix) for problem, fix in own.findings]
        report.notes += [whose + note for note in own.notes]
    if resolved.pu.is_own_class:
        own = check_primary(resolved)
        report.findings += own.findings
        report.notes += [f"{label(own.agent)}: {note}" for note in own.notes]
    if resolved.agents and report.ok:
        all_agents(resolved)
    return report


def _checked(scenario: Scenario, is_whole: bool) -> Report:
    report = Report(label(scenario.agent.name))
    try:
        kind = _class_of(scenario.agent.name)
        report.findings += shape_findings(kind)
        if report.ok:
            _try(kind, scenario, _conditions(scenario, is_whole, kind.needs_iq), report)
    except Broken as broken:
        report.findings.append(broken.finding)
    return report


def _class_of(name: str) -> type[Agent]:
    try:
        return agent_class(name)
    except InputError as error:
        if not is_plugin(name):
            raise
        if getattr(error.__cause__, "code", None) == "model-field-missing-annotation":
            problem = str(error.__cause__).partition(". All model fields")[0]
            raise Broken(f"{problem}.", "Give each option a type, as in `step: float = 0.1`.") from None
        raise Broken(f"{error}.", "Mend that line." if error.__cause__ else _CLASS_FIX) from None


def _conditions(scenario: Scenario, is_whole: bool, needs_iq: bool) -> list[tuple[str, bool]]:
    """Pairs of `mac.feedback` and `sensing.enabled`."""
    mac, sensing = scenario.mac, scenario.sensing
    systems = [mac.feedback] if is_whole or "feedback" in mac.model_fields_set else get_args(FeedbackSystem)
    senses = [sensing.enabled] if is_whole or "enabled" in sensing.model_fields_set else [False, True]
    return [(system, sense) for system in systems for sense in ([True] if needs_iq else senses)]


def _try(kind: type[Agent], scenario: Scenario, conditions: list[tuple[str, bool]], report: Report) -> None:
    make_agent(kind, scenario)
    check_engine(scenario)
    if not scenario.backend.has_samples and not scenario.pu.is_own_class:  # which has a check of its own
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
