"""A claim, and whether an estimate with its confidence interval bears it out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from overheard.intervals import interval, plus_or_minus

Verdict = Literal["agrees", "disagrees", "unclear"]


class Claim(NamedTuple):
    source: str
    claim: str
    found: str
    verdict: Verdict


@dataclass(frozen=True)
class Estimate:
    mean: float
    half_width: float  # of its 95% interval; 0 if it is exact

    @classmethod
    def of(cls, samples: ArrayLike) -> "Estimate":
        """From one sample for each seed. A single value, or one that all seeds gave, is taken to be exact."""
        mean, _, high = map(float, interval(samples))
        return cls(mean, 0.0 if math.isnan(high) else high - mean)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.mean - other.mean, math.hypot(self.half_width, other.half_width))

    def __format__(self, form: str) -> str:
        mean = format(self.mean, form)
        return f"{mean} {plus_or_minus(self.half_width, form.lstrip('+'))}" if self.half_width else mean

    def lies_within(self, low: float = -math.inf, high: float = math.inf) -> Verdict:
        if low <= self.mean - self.half_width and self.mean + self.half_width <= high:
            return "agrees"
        if self.mean + self.half_width < low or high < self.mean - self.half_width:
            return "disagrees"
        return "unclear"

    def is_positive(self) -> Verdict:
        return self.lies_within(low=math.ulp(0))

    def is_near(self, value: float, tolerance: float) -> Verdict:
        return self.lies_within(value - tolerance, value + tolerance)


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    given = set(verdicts)
    return "disagrees" if "disagrees" in given else "unclear" if "unclear" in given else "agrees"
