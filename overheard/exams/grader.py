"""Chooses items, marks attempts and reaches the verdict. Sitting, resuming and verifying all use it."""

import random
from collections import Counter
from collections.abc import Iterable
from typing import Literal

import numpy as np

from learning.engines.items.item import Item
from overheard.exams.calibration import scale_of
from overheard.exams.marking import Response, mark
from overheard.exams.record import Attempt, Calibration, Conditions
from overheard.exams.sampling import balanced_sample, kind_of
from overheard.irt import AdaptiveTest
from overheard.items.banks import Bank
from psychometrics.curves import Curves

Verdict = Literal["pass", "fail", "inconclusive"]

CONFIDENCE = 0.95
MIN_ITEMS = 8  # for a verdict from ability
ADAPTIVE_SHARE = 1 / 4
# An adaptive exam looks after every item, and so must be surer to stop early. A pass waits for enough items
# with limits to have been kept.
_STOPPING_CONFIDENCE = 0.999
_MIN_ITEMS_TO_FAIL_EARLY, _MIN_ITEMS_TO_PASS_EARLY = 12, 48
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples spread evenly, however many are taken


class Grader:
    """`scale` is None if overrides changed the bank, as its frozen difficulties then do not hold."""

    def __init__(self, conditions: Conditions, bank: Bank, calibration: Calibration) -> None:
        self.conditions, self.bank, self.calibration = conditions, bank, calibration
        self.responses: list[Response] = []
        is_calibrated = conditions.bank_sha256 == calibration.bank_sha256 and not conditions.unkeyed
        self.scale = (
            AdaptiveTest(scale_of(calibration), cut_score=calibration.pass_mark) if is_calibrated else None
        )
        offered = [item for item in bank.items if item.number not in conditions.unrealisable]
        # Unlike numpy, Python promises these same numbers in every release.
        draw = random.Random(conditions.seed).random
        if conditions.adaptive:
            offered = [item for item in offered if item.number in calibration.steps]
            self.most_items = min(conditions.items or int(ADAPTIVE_SHARE * len(bank.items)), len(offered))
            offered = balanced_sample(offered, calibration.steps, self.most_items, draw)
        else:
            offered = self._short_form(offered, conditions.items or len(offered))
            self.most_items = len(offered)
        self._open = {item.number: item for item in offered}
        self._offered = Counter(map(kind_of, offered))
        self._first_share = draw()

    def next_item(self) -> Item | None:
        if len(self.responses) >= self.most_items:
            return None
        if not self.conditions.adaptive or self.scale is None:
            return next(iter(self._open.values()))
        return None if self._is_decided() else self._sampled(self.scale.ability[0])

    def add(self, attempt: Attempt) -> None:
        response = mark(self._open.pop(attempt.item), attempt, self.calibration.cut_points)
        self.responses.append(response)
        if self.scale is not None and attempt.item in self.calibration.steps:
            self.scale.record(str(attempt.item), response.score)

    @property
    def breaches(self) -> list[Response]:
        return [response for response in self.responses if response.outcome == "breach"]

    @property
    def pass_probability(self) -> float | None:
        return None if self.scale is None else self.scale.pass_probability

    @property
    def verdict(self) -> Verdict:
        chance = self.pass_probability
        if self.breaches:
            return "fail"
        if chance is None or len(self.responses) < MIN_ITEMS or max(chance, 1 - chance) < CONFIDENCE:
            return "inconclusive"
        return "pass" if chance > 0.5 else "fail"

    def _is_decided(self) -> bool:
        chance, count = self.pass_probability or 0.0, len(self.responses)
        if self.breaches or chance <= 1 - _STOPPING_CONFIDENCE:
            return count >= _MIN_ITEMS_TO_FAIL_EARLY
        return chance >= _STOPPING_CONFIDENCE and count >= _MIN_ITEMS_TO_PASS_EARLY

    def _sampled(self, ability: float) -> Item:
        """Each kind has its share, and within it an item's chance is in proportion to its information."""
        left = Counter(map(kind_of, self._open.values()))
        kind = min(left, key=lambda each: (self._offered[each] - left[each] + 0.5) / self._offered[each])
        items = self._ranked(item for item in self._open.values() if kind_of(item) == kind)
        steps = np.array([self.calibration.steps[item.number] for item in items])
        # Rounded, so that the choice is the same on the machine that verifies it.
        information = Curves(steps, np.array([round(ability, 2)])).information[:, 0]
        reach = np.ceil(1e6 * information).cumsum()
        share = (self._first_share + _GOLDEN_RATIO * (self._offered[kind] - left[kind])) % 1
        return items[int(np.searchsorted(reach, share * reach[-1]))]

    def _short_form(self, items: list[Item], count: int) -> list[Item]:
        """Each kind has its share, spread evenly over difficulty."""
        ranked = self._ranked(items)
        chosen = {ranked[(2 * place + 1) * len(ranked) // (2 * count)].number for place in range(count)}
        return [item for item in items if item.number in chosen]

    def _ranked(self, items: Iterable[Item]) -> list[Item]:
        steps = self.calibration.steps
        return sorted(items, key=lambda item: (kind_of(item), sum(steps.get(item.number, ()))))
