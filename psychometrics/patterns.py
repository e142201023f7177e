"""Persons collapsed on what a Rasch model can see: which items they answered, and their raw scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psychometrics.arrays import Floats, Integers
from psychometrics.quadrature import peak_information

PATTERNS_PER_BLOCK = 2048  # keeps a block's tables in the processor's cache
SMALL_MOVE = 0.3  # logits; steps that move less leave the test's information much the same


@dataclass(frozen=True)
class Block:
    """Some patterns. Lists have one entry for each dimension."""

    answered: list[Floats]  # pattern x item, 0 or 1
    raw_scores: list[Floats]
    counts: Floats  # persons with each pattern
    persons: Integers  # their rows in the sample
    pattern_of_person: Integers

    @cached_property
    def distinct_scores(self) -> list[tuple[Floats, Integers]]:
        """The raw scores that occur, and the place of each pattern's among them."""
        return [np.unique(raw, return_inverse=True) for raw in self.raw_scores]


class Sample:
    """One group's scores (a person x item matrix for each dimension, -1 where missing).

    A row stands for as many persons as `persons_in_row` says.
    """

    def __init__(self, scores: list[Integers], persons_in_row: Integers) -> None:
        self.scores = scores
        self.persons_in_row = persons_in_row.astype(np.float64)
        self.size = int(persons_in_row.sum())
        self._peaks: list[float] = []
        self._peaks_at: Floats = np.empty(0)
        answered = [part >= 0 for part in scores]
        answer_counts = [part.sum(axis=1) for part in answered]
        self.most_answered = [int(count.max()) for count in answer_counts]
        self.complete = all(part.all() for part in answered)
        raw = np.stack([np.maximum(part, 0).sum(axis=1, dtype=np.int32) for part in scores], axis=1)

        keys = np.hstack([raw.view(np.uint8), *(np.packbits(part, axis=1) for part in answered)])
        keys = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}").ravel()
        _, example, pattern = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(pattern, self.persons_in_row)
        # Like abilities share a block, which then touches few nodes.
        order = np.argsort(raw[example, 0] / np.maximum(answer_counts[0][example], 1), kind="stable")
        example, counts, pattern = example[order], counts[order], np.argsort(order)[pattern]
        self.blocks = []
        for start in range(0, len(example), PATTERNS_PER_BLOCK):
            span = slice(start, start + PATTERNS_PER_BLOCK)
            persons = np.flatnonzero((pattern >= span.start) & (pattern < span.stop))
            self.blocks.append(
                Block(
                    [part[example[span]].astype(np.float64) for part in answered],
                    list(raw[example[span]].T.astype(np.float64)),
                    counts[span].astype(np.float64),
                    persons,
                    pattern[persons] - start,
                )
            )

    def peak_information(self, steps: list[Floats]) -> list[float]:
        """By dimension. It only sets a grid's spacing, so it is kept until a step has moved."""
        flat = np.concatenate([part[np.isfinite(part)] for part in steps])
        if not self._peaks or np.abs(flat - self._peaks_at).max() > SMALL_MOVE:
            self._peaks = [peak_information(*pair) for pair in zip(steps, self.most_answered, strict=True)]
            self._peaks_at = flat
        return self._peaks
