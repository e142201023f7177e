"""A test that picks each item from the answers so far, and stops when it knows enough."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self

import numpy as np

from psychometrics.arrays import Floats
from psychometrics.bank import ItemBank
from psychometrics.curves import Curves
from psychometrics.errors import PsychometricsError
from psychometrics.posterior import Posterior
from psychometrics.quadrature import make_grid, peak_information
from psychometrics.responses import make_responses
from psychometrics.scoring import EDGE_MASS, MAX_LEVEL, Candidate, score

Verdict = Literal["pass", "fail", "inconclusive"]
StopReason = Literal["target_se", "confident", "max_items", "bank_exhausted"]
FIRST_LEVEL = 2  # finer than a fit's grid, as a cut score slices the posterior


class AdaptiveTest:
    """Call `next_item` and `record` in turn, or `run`. To resume, record the earlier scores again.

    It stops when every dimension's error is at most `target_se`, or when the chance that ability reaches
    `cut_score` in every dimension is at least `confidence` or at most 1 - `confidence`. Ability is the
    posterior mean, so it is always finite, and a lowest score never raises it. Neither rule applies before
    `min_items`, and `max_items` ends the test regardless. Items in `exclude` are never offered.
    """

    def __init__(
        self,
        bank: ItemBank,
        *,
        target_se: float | None = None,
        cut_score: float | Sequence[float] | None = None,
        confidence: float = 0.95,
        min_items: int = 1,
        max_items: int | None = None,
        exclude: Iterable[str] = (),
        group: str | None = None,
    ) -> None:
        self.bank = bank.for_group(group)
        self._steps, self._mean, self._cholesky = self.bank.centred()
        if target_se is not None and not target_se > 0:
            raise PsychometricsError(f"target_se must be above 0, not {target_se}")
        if not 0.5 < confidence < 1:
            raise PsychometricsError(f"confidence must lie between 0.5 and 1, not {confidence}")
        if cut_score is not None and (
            np.size(cut_score) not in (1, len(self._mean)) or np.isnan(cut_score).any()
        ):
            raise PsychometricsError(
                f"cut_score must be a number, or one for each of {len(self._mean)} dimension(s)"
            )
        if max_items is not None and max_items < max(min_items, 1):
            raise PsychometricsError(f"max_items is {max_items}, below the least of {max(min_items, 1)}")
        self.target_se, self.confidence = target_se, confidence
        self.min_items, self.max_items = min_items, max_items
        self._cut = None if cut_score is None else np.asarray(cut_score, np.float64) - self._mean
        self.responses: dict[str, int] = {}
        self._items = [item for items in self.bank.dimensions for item in items]
        self._place = {
            item: (dimension, row)
            for dimension, items in enumerate(self.bank.dimensions)
            for row, item in enumerate(items)
        }
        self._open = dict.fromkeys(self._items, True)
        for item in exclude:
            self.skip(item)
        self._regrid(FIRST_LEVEL)

    @property
    def ability(self) -> list[float]:
        return (self._centred_ability + self._mean).tolist()

    @property
    def ability_se(self) -> list[float]:
        return np.sqrt(self._variance).tolist()

    @property
    def pass_probability(self) -> float | None:
        if self._cut is None:
            return None
        mass = self._posterior.weighted(0, self._passing_weights)
        return min(float(mass.sum()), 1.0)

    @property
    def verdict(self) -> Verdict:
        chance = self.pass_probability
        if (
            chance is None
            or len(self.responses) < self.min_items
            or max(chance, 1 - chance) < self.confidence
        ):
            return "inconclusive"
        return "pass" if chance > 0.5 else "fail"

    @property
    def stop_reason(self) -> StopReason | None:
        if self.verdict != "inconclusive":
            return "confident"
        if (
            self.target_se
            and len(self.responses) >= self.min_items
            and max(self.ability_se) <= self.target_se
        ):
            return "target_se"
        if self.max_items and len(self.responses) >= self.max_items:
            return "max_items"
        return None if any(self._open.values()) else "bank_exhausted"

    def next_item(self) -> str | None:
        """The item expected to shrink the posterior variance most, or None when the test is over."""
        if self.stop_reason:
            return None
        gains = np.zeros(len(self._items))
        for target, variance in enumerate(self._variance):
            precise = self.target_se is not None and variance <= self.target_se**2
            weight = 1e-3 if precise else 1.0  # a finished dimension only breaks ties
            gains += weight * np.concatenate([self._gains(target, own) for own in range(len(self._steps))])
        return self._items[int(np.where(list(self._open.values()), gains, -1).argmax())]

    def record(self, item: str, item_score: int) -> None:
        """Take a score on any item not yet answered, chosen by `next_item` or not."""
        top_score = self.bank.step_table([item]).shape[1]
        if item in self.responses:
            raise PsychometricsError(f"{item} already has a score")
        if item_score not in range(top_score + 1):
            raise PsychometricsError(f"{item} is scored from 0 to {top_score}, not {item_score!r}")
        self.responses[item], self._open[item] = int(item_score), False
        self._absorb(item)
        self._update()

    def skip(self, item: str) -> None:
        """Never offer this item, as when it cannot be given."""
        self.bank.step_table([item])
        self._open[item] = False

    def run(self, answer: Callable[[str], int | None]) -> Self:
        """Ask `answer(item)` for scores until the test is over. None skips the item."""
        while (item := self.next_item()) is not None:
            item_score = answer(item)
            if item_score is None:
                self.skip(item)
            else:
                self.record(item, item_score)
        return self

    def candidate(self) -> Candidate:
        """The full result so far, with the WLE and person fit."""
        scores = [[self.responses.get(item, np.nan) for item in self._items]]
        return score(self.bank, make_responses(scores, items=self._items)).candidates()[0]

    def _regrid(self, level: int) -> None:
        self._level = level
        information = [peak_information(steps, len(steps)) for steps in self._steps]
        self._grid = make_grid(self._cholesky, information, level)
        self._curves = [Curves(*pair) for pair in zip(self._steps, self._grid.nodes, strict=True)]
        if self._cut is not None:
            self._passing_weights = self._grid.weights * self._grid.share_above(self._cut)
        self._log_kernels = [np.zeros(len(nodes)) for nodes in self._grid.nodes]
        for item in self.responses:
            self._absorb(item)
        self._update()

    def _absorb(self, item: str) -> None:
        dimension, row = self._place[item]
        curves = self._curves[dimension]
        recorded = self.responses[item]
        item_score = len(self.bank.steps[item]) - recorded if item in self.bank.reverse else recorded
        self._log_kernels[dimension] += item_score * curves.abilities - curves.log_normaliser[row]

    def _update(self) -> None:
        self._posterior = Posterior(self._grid, [kernel[:, None].copy() for kernel in self._log_kernels])
        if self._posterior.edge_mass() > EDGE_MASS and self._level < MAX_LEVEL:
            self._regrid(self._level + 1)
            return
        parts = list(zip(self._grid.nodes, self._posterior.marginals, strict=True))
        self._centred_ability = np.array([nodes @ mass[:, 0] for nodes, mass in parts])
        self._variance = np.array(
            [
                (nodes - mean) ** 2 @ mass[:, 0]
                for (nodes, mass), mean in zip(parts, self._centred_ability, strict=True)
            ]
        )

    def _gains(self, target: int, own: int) -> Floats:
        """For each item of dimension `own`, how much its score is expected to move the `target` estimate."""
        mass, factors = self._posterior.marginals[own][:, 0], self._posterior.factors
        deviation = self._grid.nodes[target] - self._centred_ability[target]
        if target == own:
            pull = mass * deviation
        else:
            tilted = factors[target] * deviation[:, None]
            pull = (factors[own] * self._grid.gather(own, self._grid.weights, tilted))[:, 0]
        probability = self._curves[own].probability
        return ((probability @ pull) ** 2 / np.maximum(probability @ mass, 1e-300)).sum(axis=0)
