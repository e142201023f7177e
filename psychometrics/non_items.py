"""Refuses a column whose values show that it holds ids, totals or counts."""

import numpy as np

from psychometrics.arrays import Flags, Integers
from psychometrics.errors import PsychometricsError
from psychometrics.responses import Responses

TELLING_REPEATS = 7  # where chance gives this many equal pairs of rows, it gives none 1 time in 1,000
FEWEST_NUMBERED = 8  # so many persons seldom all differ on an item


def check_all_are_items(responses: Responses, top_score: Integers, counts: Integers) -> None:
    """`counts` is item x score."""
    _check_no_numbering(responses, counts > 0)
    _check_no_total(responses, top_score)
    _check_no_counts(responses, top_score, counts)


def _check_no_numbering(responses: Responses, used: Flags) -> None:
    persons = responses.counts.sum()
    if persons >= FEWEST_NUMBERED and (numbering := used.sum(axis=1) == persons).any():
        raise PsychometricsError(
            f"column {responses.items[numbering.argmax()]!r} differs for every person, as ids do. Use "
            "--id-column if it holds them, or --max-score if it is an item (id_column=, max_score=)"
        )


def _check_no_total(responses: Responses, top_score: Integers) -> None:
    widest = top_score.argmax()
    if top_score[widest] > np.delete(top_score, widest).max(initial=1):
        scores = np.maximum(responses.scores, 0)
        if np.array_equal(scores.sum(axis=1), 2 * scores[:, widest]):
            raise PsychometricsError(
                f"column {responses.items[widest]!r} is the total of the others, not an item; leave it out "
                "with --ignore (ignore=)"
            )


def _check_no_counts(responses: Responses, top_score: Integers, counts: Integers) -> None:
    """Rows that never repeat, though chance would make them, are patterns; the widest column counts them."""
    widest, size = top_score.argmax(), len(responses.ids)
    if responses.counts.max() > 1 or top_score[widest] <= np.delete(top_score, widest).max():
        return
    others = np.delete(np.column_stack([counts, size - counts.sum(axis=1)]), widest, axis=0)
    groups = responses.groups or [""] * size
    chance = ((others / size) ** 2).sum(axis=1).prod() / len(set(groups))
    if chance * size * (size - 1) / 2 >= TELLING_REPEATS:
        patterns = map(bytes, np.delete(responses.scores, widest, axis=1))
        if len(set(zip(patterns, groups, strict=True))) == size:
            raise PsychometricsError(
                f"no two rows have the same responses, so column {responses.items[widest]!r} seems to count "
                "them. Use --count-column if so, or --max-score if it is an item (count_column=, max_score=)"
            )
