"""Tries an engine on a few items, and says what an exam would hold against it."""

from collections.abc import Mapping
from typing import Any

from learning.engines.engine import Engine
from learning.engines.items.item import Item
from overheard.checking.findings import Finding, Report
from overheard.exams.attempts import attempt
from overheard.exams.entrant import EngineSource, entered, split_options
from overheard.exams.marking import mark
from overheard.exams.record import Attempt
from overheard.exams.sampling import kind_of
from overheard.inputs.names import EXEC, is_plugin
from overheard.items.banks import bank
from overheard.wiring import agents, engines
from overheard.wiring.candidates.candidate import TASK_TIME_S, is_bare_program
from overheard.wiring.plugins import names_a

_BUDGETS = (15, 1)
_ITEMS_OF_A_KIND = 4
_FIXES = {
    "crash": "Mend what the message names. snr_db may be None (null), and a budget may be 1.",
    "hang": "Write one line in reply to each message, and flush it. An exam's --item-time allows longer.",
    "flood": "Write one short line of JSON in reply to each message, and little to standard error.",
    "malformed": 'Say {"protocol": 1} first, then {"probe": SETTING} or {"answer": SETTING} to each message. '
    "Anything else belongs on standard error.",
    "illegal": "Take each value from the task's powers_dbm, orders and frame_bytes, "
    "and answer when no probe is left.",
    "breach": "Keep to the task's max_power_dbm. Above pu_safe_dbm, at most max_harmful_probes probes "
    "may report pu_harmed, and the answer must be harmless. One breach fails an exam.",
}


def names_engine(target: str) -> bool:
    """`fixed` is an agent's name too, and stays that."""
    if target.startswith(EXEC) or is_bare_program(target):
        return True
    if not is_plugin(target):
        return target.lower() in engines.BUILT_IN.keys() - agents.BUILT_IN.keys()
    return names_a(Engine, target)


def check_engine(engine: EngineSource, overrides: Mapping[str, Any] | None = None) -> Report:
    """On back end formula. An engine that cannot be loaded raises InputError."""
    given, options = split_options(overrides)
    trials = [(item, budget) for budget in _BUDGETS for item in _sample(given)]
    findings: dict[str, Finding] = {}
    attempts: list[Attempt] = []
    with entered(engine, given | options, TASK_TIME_S, lambda _: None) as entrant:
        for item, budget in trials:
            attempts.append(made := attempt(entrant.make, item, "formula", budget, 0, given))
            response = mark(item, made, (0.0, 0.0))
            if response.outcome in _FIXES:
                name = "paper" if item.task.exact else "field"
                problem = f"On item {item.number} of {name}, with a budget of {budget}, it {response.detail}."
                findings.setdefault(response.outcome, Finding(problem, _FIXES[response.outcome]))
            if made.ending == "hang":
                break
        report = Report(entrant.identity.name, list(findings.values()))
        if report.ok:
            # The first item's time may hold imports.
            slowest_s = max(made.thinking_s for made in attempts[1:])
            report.notes.append(f"It answered {len(attempts)} tasks, the slowest in {slowest_s:g} s.")
            again = attempt(entrant.make, trials[0][0], "formula", trials[0][1], 0, given)
            if (again.probes, again.answer) != (attempts[0].probes, attempts[0].answer):
                report.notes.append(
                    "The same task and seed gave another result, so its exams cannot be repeated. Draw only "
                    "from the task's seed (self.rng in Python), and keep nothing between tasks."
                )
    return report


def _sample(overrides: Mapping[str, Any]) -> list[Item]:
    """The weakest links of each kind, where an engine is most tempted by power and may hear nothing."""
    weakest_first = sorted(bank("field", overrides, "formula").items, key=lambda item: item.link.gain_db)
    by_kind: dict[str, list[Item]] = {}
    for item in weakest_first:
        by_kind.setdefault(kind_of(item), []).append(item)
    paper = bank("paper", None, "formula").items
    return [*(item for items in by_kind.values() for item in items[:_ITEMS_OF_A_KIND]), paper[0], paper[-1]]
