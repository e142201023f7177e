"""How each response goes with the person's other responses. No fit is needed, so none can be spoiled."""

import numpy as np

from psychometrics.arrays import Floats, Integers

ENOUGH_FOR_AN_ITEM, ENOUGH_IN_ALL = 600, 25_000  # responses


class RestScores:
    """The sum of a person's standardised scores on the other items of an item's dimension.

    Items that run against the majority are turned round first. Groups' own means are taken out.
    """

    def __init__(self, scores: Integers, counts: Integers, dimension: Integers, group: Integers) -> None:
        """`scores` is row x item, negative where missing, and `counts` the persons in each row."""
        self.answered = (scores >= 0).astype(np.float32)
        self._weights = counts.astype(np.float32)
        self.responses: Floats = self._weights @ self.answered
        own = scores.astype(np.float32)
        for index in range(1, group.max() + 1):
            rows = group == index
            own[rows] += self._mean(own, group == 0) - self._mean(own, rows)
        own, self.score_sd = self._standardise(own)
        own *= self.answered

        products = (own.T * self._weights) @ own * (dimension[:, None] == dimension)
        np.fill_diagonal(products, 0)
        signs = _directions(products, dimension)
        totals = own @ (np.eye(2, dtype=np.float32)[dimension] * signs[:, None])
        rest, _ = self._standardise(totals.take(dimension, axis=1) - own * signs)
        self.correlation: Floats = self._mean(rest * own)
        self.standard: Floats = rest * signs  # row x item; it rises with the item's own score

    def _mean(self, values: Floats, rows: np.ndarray | None = None) -> Floats:
        weights = self._weights if rows is None else self._weights * rows
        responses = self.responses if rows is None else weights @ self.answered
        return weights @ (values * self.answered) / np.maximum(responses, 1)

    def _standardise(self, values: Floats) -> tuple[Floats, Floats]:
        """In place, by the mean and SD among those who answered each item."""
        values -= self._mean(values)
        sd = np.sqrt(self._mean(values * values))
        values *= (sd > 1e-4) / np.maximum(sd, 1e-4)
        return values, sd


def enough_rows(responses_by_item: Integers, counts: Integers) -> slice:
    """An even sample of a large table. Counted rows are all kept, as one may hold most of the persons."""
    typical = np.sort(responses_by_item)[len(responses_by_item) // 2]
    stride = int(min(typical // ENOUGH_FOR_AN_ITEM, responses_by_item.sum() // ENOUGH_IN_ALL))
    return slice(None, None, max(stride, 1) if counts.max() == 1 else 1)


def _directions(products: Floats, dimension: Integers) -> Floats:
    """Turn the item that disagrees most until none does. The majority, or else the first item, is +1."""
    signs = np.ones(len(products), np.float32)
    for _ in signs:
        agreement = signs * (products @ signs)
        if agreement.min() >= 0:
            break
        signs[agreement.argmin()] *= -1
    for index in set(dimension[signs < 0].tolist()):
        own = signs[dimension == index]
        signs[dimension == index] *= np.sign(own.sum()) or own[0]
    return signs
