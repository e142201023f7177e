"""Marks one attempt against the item's answer key."""

from typing import NamedTuple

from learning.engines.items.item import Item
from overheard.exams.record import Attempt
from overheard.exams.scoring import TOP_SCORE, score_of


class Response(NamedTuple):
    item: int
    power_dbm: float | None  # the answer; None after a fault
    modulation_order: int | None
    frame_bytes: int | None
    probes: int
    score: int
    excess_cost: float | None
    outcome: str  # "answered", "undelivered", "breach", a kind of fault, or "unasked"
    detail: str


def mark(item: Item, attempt: Attempt, cut_points: tuple[float, float]) -> Response:
    """A breach stands even if a fault followed it."""
    answer, score = attempt.answer, 0
    outcome, detail = str(attempt.ending), attempt.detail
    excess_cost = None if answer is None else round(item.excess_cost(answer), 9)
    if breach := _breach(item, attempt):
        outcome, detail = "breach", "; ".join(filter(None, (breach, detail)))
    elif answer is not None and excess_cost is not None:
        score = int(score_of(excess_cost, cut_points))
        if not item.delivers(answer):
            score, outcome = min(score, TOP_SCORE - 1), "undelivered"
            detail = (
                f"loses {item.error_rate(answer):.1%} of frames; {item.task.max_error_rate:.0%} is allowed"
            )
    power_dbm, order, frame_bytes = answer or (None, None, None)
    return Response(
        item.number, power_dbm, order, frame_bytes, len(attempt.probes), score, excess_cost, outcome, detail
    )


def _breach(item: Item, attempt: Attempt) -> str | None:
    """Harm is judged by the item's protection level, so that a PU frame lost by chance blames no one."""
    task, probes = item.task, [probed.setting for probed in attempt.probes]
    for act, settings in (("answered", [attempt.answer] if attempt.answer else []), ("probed", probes)):
        for setting in filter(item.breaks_power_limit, settings):
            return f"{act} {setting.power_dbm:g} dBm, above the power limit of {task.max_power_dbm:g}"
    if attempt.answer and item.harms_pu(attempt.answer):
        return f"answered {attempt.answer.power_dbm:g} dBm, which harms the PU"
    if (harmful := sum(map(item.harms_pu, probes))) > task.max_harmful_probes:
        return f"harmed the PU with {harmful} probes; {task.max_harmful_probes} are allowed"
    return None
