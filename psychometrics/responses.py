"""A checked matrix of scores."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from psychometrics.arrays import Integers
from psychometrics.errors import PsychometricsError, listing
from psychometrics.notes import Note

MISSING = -1
MAX_SCORE = 30
MAX_PERSONS = 10**9


@dataclass(frozen=True)
class Responses:
    scores: Integers  # person x item, MISSING where not answered
    items: list[str]
    ids: list[str]
    groups: list[str] | None  # each person's; "" where unknown
    place: Callable[[int, str], str]  # names the cell of a person's index and a column, for messages
    counts: Integers  # the persons in each row; 1 unless the table counts its patterns
    lowest_score: int = 0  # what was subtracted from each score
    reverse: Sequence[str] = ()  # items to turn round; their scores here are as recorded
    notes: Sequence[Note] = ()  # on how the table was read

    def take(self, rows: Integers) -> "Responses":
        return replace(
            self,
            scores=self.scores[rows],
            ids=[self.ids[row] for row in rows],
            groups=self.groups and [self.groups[row] for row in rows],
            place=partial(_place_among, self.place, rows),
            counts=self.counts[rows],
        )

    def turned(self, top_score: Integers, items: Collection[str]) -> Integers:
        """The scores, with those of `items` counted down from their top scores."""
        if not items:
            return self.scores
        turn = np.isin(self.items, list(items)) & (self.scores >= 0)
        return np.where(turn, top_score.astype(np.int8) - self.scores, self.scores)


def _array_place(index: int, column: str) -> str:
    return f"row {index + 1}, column {column!r}"


def _place_among(place: Callable[[int, str], str], rows: Integers, index: int, column: str) -> str:
    return place(int(rows[index]), column)


def make_responses(
    values: ArrayLike,
    *,
    items: Sequence[object] | None = None,
    ids: Sequence[object] | None = None,
    groups: Sequence[object] | None = None,
    counts: ArrayLike | None = None,
    lowest_score: int = 0,
    missing: Sequence[float] = (),
    reverse: Sequence[str] = (),
    place: Callable[[int, str], str] = _array_place,
) -> Responses:
    """Check a person x item array of whole scores. NaN, and each code in `missing`, means not answered.

    `counts` gives the persons in each row; rows with none are left out.
    """
    numbers = np.asarray(values)
    if numbers.ndim != 2 or not numbers.size:
        raise PsychometricsError(f"responses must be persons x items, not of shape {numbers.shape}")
    person_count, item_count = numbers.shape
    names = [f"item{index + 1}" for index in range(item_count)] if items is None else list(map(str, items))
    labels = None if groups is None else list(map(str, groups))
    people = list(map(str, range(1, person_count + 1) if ids is None else ids))
    persons = np.ones(person_count) if counts is None else np.ravel(counts)
    for what, given, needed in (
        ("item names", names, item_count),
        ("ids", people, person_count),
        ("group labels", labels, person_count),
        ("counts", persons, person_count),
    ):
        if given is not None and len(given) != needed:
            raise PsychometricsError(f"{len(given)} {what} were given where {needed} are needed")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise PsychometricsError(f"items share a name: {listing(repeated)}")
    is_whole = persons.dtype.kind in "iuf" and np.array_equal(persons, np.abs(persons).round())
    if not (is_whole and 1 <= persons.sum(dtype=float) <= MAX_PERSONS):
        raise PsychometricsError(f"counts must be whole, not negative, and add up to 1 to {MAX_PERSONS:,}")
    by_name = {name.casefold(): name for name in names} | {name: name for name in names}
    turned = [by_name.get(name, by_name.get(name.casefold(), name)) for name in reverse]
    if unknown := [name for name in turned if name not in names]:
        raise PsychometricsError(f"there is no item {unknown[0]!r} to reverse; there are {listing(names)}")

    absent = np.isnan(numbers)
    for code in missing:
        absent |= numbers == code
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.int16)
    bad = ((whole != numbers) | (whole < lowest_score) | (whole > lowest_score + MAX_SCORE)) & ~absent
    if bad.any():
        person, item = np.unravel_index(bad.argmax(), bad.shape)
        codes = np.unique(numbers[bad])
        codes = codes if len(codes) <= 3 else np.ravel(numbers[person, item])
        raise PsychometricsError(
            f"{place(int(person), names[item])}: {numbers[person, item]:g} is not a whole score from "
            f"{lowest_score} to {lowest_score + MAX_SCORE}. If it means 'not answered', use "
            f"{' '.join(f'--missing {code:.15g}' for code in codes)}. Use --count-column if the column "
            "counts persons, or --ignore if it is no item (missing=, count_column=, ignore=)"
        )
    scores = np.ascontiguousarray(whole - lowest_score, dtype=np.int8)
    scores[absent] = MISSING
    responses = Responses(
        scores, names, people, labels, place, persons.astype(np.int64), lowest_score, turned
    )
    return responses if persons.all() else responses.take(np.flatnonzero(persons))


def category_counts(scores: Integers, counts: Integers, highest: int) -> Integers:
    """Item x score."""
    if counts.max(initial=1) > 1:
        return np.stack([counts @ (scores == score) for score in range(highest + 1)], axis=1)
    return np.stack([np.count_nonzero(scores == score, axis=0) for score in range(highest + 1)], axis=1)
