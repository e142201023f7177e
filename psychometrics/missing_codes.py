"""Tells a code for "not answered" from a real score.

Those with a real top score do well on the other items. Those with a code are like anyone else, and a code
often stands apart from the scale. The constants are ours; benchmarks/irt_screening.py measures them.
"""

from collections.abc import Callable

import numpy as np

from psychometrics.arrays import Flags, Integers
from psychometrics.errors import PsychometricsError, listing
from psychometrics.responses import MISSING, Responses
from psychometrics.rest_scores import RestScores

USUAL_CODES = frozenset({7, 8, 9})
WIDE_GAP = 3  # unused scores in a row
ABRUPT_RESPONSES = 10  # so many on the two edges of a gap are no thin tail
CODE_Z, NINE_Z = 4.0, 2.5  # few real scales end at 9, so less evidence is needed there


def check_no_codes(
    responses: Responses,
    counts: Integers,
    rows: slice,
    rest: RestScores,
    rest_of: Callable[[Integers], RestScores],
) -> None:
    """`counts` is item x score. `rest` is of the sample `rows`, and `rest_of` makes one of all rows."""
    scores, weights = responses.scores, responses.counts
    for items, cut, marks in _gaps(counts, responses.lowest_score):
        held = (scores >= cut) & items
        standard = rest_of(np.where(held, MISSING, scores)).standard
        by_person = held.sum(axis=1)
        if weights @ (standard * held).sum(axis=1) <= (marks + 1) * np.sqrt(weights @ by_person**2):
            suspects = (counts > 0) & items[:, None] & (np.arange(counts.shape[1]) >= cut)
            raise _refusal(responses, counts, suspects, "stands apart from the other scores")
    if counts.shape[1] < 3:
        return
    codes, z_value = _most_out_of_order(scores[rows], weights[rows], rest, counts.shape[1])
    if z_value > (NINE_Z if codes[-1] + responses.lowest_score == 9 else CODE_Z):
        suspects = (counts > 0) & np.isin(np.arange(counts.shape[1]), codes)
        reason = "is at an end of the scale, but those who have it are not so on the other items"
        raise _refusal(responses, counts, suspects, reason)


def _gaps(counts: Integers, lowest_score: int) -> list[tuple[Flags, int, int]]:
    """Each suspect gap: its items, the first score above it, and how many marks of a code it has."""
    # An item that really has a 9 would hide the others' gap.
    unused = counts == 0
    highest = counts.shape[1] - 1 - unused[:, ::-1].argmin(axis=1)
    apart = (unused & (np.arange(counts.shape[1]) < highest[:, None])).sum(axis=1) > WIDE_GAP
    found = []
    for items, marks_needed in ((np.ones(len(counts), bool), 2), (apart, 3)):
        pooled = counts[items].sum(axis=0)
        used = np.flatnonzero(pooled)
        gaps = np.diff(used) - 1
        if len(gaps) > 1 and gaps.min() == gaps.max():  # such as 0, 5 and 10
            continue
        for index in np.flatnonzero(gaps):
            # Many scores above a gap may be a long item's, and the edge below it that of the short items.
            is_scale = len(gaps) - index > len(USUAL_CODES)
            edges = pooled[used[index + is_scale : index + 2]].sum()
            usual = USUAL_CODES.issuperset((used[index + 1 :] + lowest_score).tolist())
            abrupt = edges >= ABRUPT_RESPONSES or (items.all() and edges >= 0.2 * pooled.sum())
            marks = sum(map(bool, (usual, abrupt, gaps[index] >= WIDE_GAP)))
            if marks >= marks_needed:
                found.append((items, int(used[index + 1]), marks))
    return found


def _most_out_of_order(
    scores: Integers, weights: Integers, rest: RestScores, size: int
) -> tuple[list[int], float]:
    """Up to three top scores, or the lowest, whose holders are less extreme than those of the next score."""
    cells = (scores + 1 + (size + 1) * np.arange(scores.shape[1])).ravel()
    persons = np.repeat(weights.astype(np.float64), scores.shape[1])
    held, sums = (
        np.bincount(cells, values, (size + 1) * scores.shape[1]).reshape(-1, size + 1)[:, 1:]
        for values in (persons, persons * rest.standard.ravel())
    )
    cuts = np.arange(max(size - 3, 2), size)
    ends = np.column_stack([np.arange(size)[:, None] >= cuts, np.arange(size) == 0])
    neighbours, outward = np.append(cuts - 1, 1), np.append(np.ones(len(cuts)), -1)
    # Item by item, as a score's place on the ability scale differs between items.
    at_end, beside = held @ ends, held[:, neighbours]
    weight = at_end * beside / np.maximum(at_end + beside, 1)
    end_level = outward * (weight * (sums @ ends) / np.maximum(at_end, 1)).sum(axis=0)
    next_level = outward * (weight * sums[:, neighbours] / np.maximum(beside, 1)).sum(axis=0)
    z_values = (next_level - end_level) / np.sqrt(np.maximum(weight.sum(axis=0), 1))
    z_values *= np.abs(end_level) < next_level * np.where(end_level > 0, 0.5, 3)
    return np.flatnonzero(ends[:, z_values.argmax()]).tolist(), float(z_values.max())


def _refusal(responses: Responses, counts: Integers, suspects: Flags, reason: str) -> PsychometricsError:
    item, score = np.argwhere(suspects)[0]
    place = responses.place(int((responses.scores[:, item] == score).argmax()), responses.items[item])
    codes = (np.flatnonzero(suspects.any(axis=0)) + responses.lowest_score).tolist()
    codes = codes if len(codes) <= len(USUAL_CODES) else [int(score) + responses.lowest_score]
    advice = f"use {' '.join(f'--missing {code}' for code in codes)} (missing={codes})"
    if codes == [0]:
        advice += " with --lowest-score 1"
    if real := np.flatnonzero((counts[:, score] > 0) & ~suspects[:, score]).tolist():
        advice = f"empty those cells, since it is a real score of {listing(responses.items[i] for i in real)}"
    return PsychometricsError(
        f"{place}: {score + responses.lowest_score} {reason}. If it means 'not answered', {advice}. Use "
        "--ignore if the column is no item, or --max-score if every score is real (ignore=, max_score=)"
    )
