"""Two engines' exams side by side."""

import math
import os
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

from overheard.errors import InputError
from overheard.exams.grader import MIN_ITEMS
from overheard.exams.result import Exam
from overheard.exams.verification import verify
from overheard.intervals import CONFIDENCE, interval

ExamSource = Exam | str | os.PathLike[str]


class Difference(NamedTuple):
    """The first less the second, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ExamComparison:
    first: Exam
    second: Exam
    ability: Difference | None  # None without one scale for both
    score: Difference | None  # the mean over the items that both took; None if those are too few
    shared_items: int

    @property
    def better(self) -> str | None:
        """ "first" or "second", by ability if there is one; None if the interval holds 0."""
        difference = self.ability or self.score
        if difference is None or difference.low <= 0 <= difference.high:
            return None
        return "first" if difference.value > 0 else "second"

    @property
    def caveats(self) -> list[str]:
        first, second = self.first.conditions, self.second.conditions
        said = [
            f"The exams differ in {name}: {getattr(first, name)} against {getattr(second, name)}."
            for name in ("backend", "bench", "budget", "unkeyed")
            if getattr(first, name) != getattr(second, name)
        ]
        return said + [
            f"The {place} broke a limit, and fails whatever its ability."
            for place, exam in self._exams.items()
            if exam.breaches
        ]

    def as_json(self) -> dict[str, Any]:
        kept = ("engine", "verdict", "ability", "ability_se", "sha256")
        results = {place: exam.as_json() for place, exam in self._exams.items()}
        return {
            **{place: {key: result[key] for key in kept} for place, result in results.items()},
            "ability_difference": self.ability and self.ability._asdict(),
            "score_difference": self.score and self.score._asdict(),
            "shared_items": self.shared_items,
            "better": self.better,
            "caveats": self.caveats,
        }

    def summary(self) -> str:
        lines = [
            f"{place + ':':8}{exam.conditions.engine.name}, {exam.verdict}, {exam.points} points"
            for place, exam in self._exams.items()
        ]
        measures = {"Ability": self.ability, f"Mean score on {self.shared_items} shared items": self.score}
        lines += [
            "{}, first less second: {:+.2f} (95% interval {:+.2f} to {:+.2f})".format(name, *difference)
            for name, difference in measures.items()
            if difference
        ]
        lines.append(
            f"The {self.better} is better." if self.better else "These exams cannot tell them apart."
        )
        return "\n".join([*lines, *(f"Note: {caveat}" for caveat in self.caveats)])

    @property
    def _exams(self) -> dict[str, Exam]:
        return {"first": self.first, "second": self.second}


def compare_exams(first: ExamSource, second: ExamSource) -> ExamComparison:
    """A certificate or directory is verified first."""
    one, other = (each if isinstance(each, Exam) else verify(each) for each in (first, second))
    for name, what in (("bank_sha256", "banks"), ("calibration_sha256", "calibrations")):
        if getattr(one.conditions, name) != getattr(other.conditions, name):
            raise InputError(f"the two exams used different {what}, so their scores cannot be compared")
    ability = None
    if one.ability and other.ability and one.ability_se and other.ability_se:
        value = one.ability[0] - other.ability[0]
        reach = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * math.hypot(
            one.ability_se[0], other.ability_se[0]
        )
        ability = Difference(value, value - reach, value + reach)
    scores = {response.item: response.score for response in other.responses}
    gaps = [response.score - scores[response.item] for response in one.responses if response.item in scores]
    score = None
    if len(gaps) >= MIN_ITEMS:
        mean, *bounds = map(float, interval(gaps))
        score = Difference(mean, *(mean if math.isnan(each) else each for each in bounds))  # equal gaps
    return ExamComparison(one, other, ability, score, len(gaps))
