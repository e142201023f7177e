"""Finds, before a fit, what would make an estimate infinite or undefined, and says what is done about it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from psychometrics.arrays import Flags, Integers
from psychometrics.errors import PsychometricsError, listing
from psychometrics.missing_codes import check_no_codes
from psychometrics.non_items import check_all_are_items
from psychometrics.notes import Note
from psychometrics.responses import MAX_SCORE, Responses, category_counts
from psychometrics.rest_scores import RestScores, enough_rows

MODELS = ("1d", "1d-group", "1d-dif", "2d", "2d-group", "2d-dif")
PRIOR_SD = 5.0  # logits; ours, and put only on what the data cannot bound


@dataclass(frozen=True)
class Design:
    """What is to be fitted. Items are in the table's order, less those set aside."""

    model: str
    items: list[str]
    scores: Integers  # row x item, turned round where the user asked
    persons_in_row: Integers
    dimension: Integers
    top_score: Integers
    groups: list[str]  # one nameless group if the model has none
    group_of_person: Integers
    counts: Integers  # group x item x score
    unbounded_dif: Flags  # group x item
    notes: list[Note]
    rest: RestScores

    @property
    def dimension_count(self) -> int:
        return int(self.model[0])

    @property
    def has_dif(self) -> bool:
        return self.model.endswith("dif")


def screen(
    responses: Responses,
    model: str,
    second_dimension: Sequence[str],
    max_score: int | Mapping[str, int] | None,
) -> Design:
    model = model.casefold()
    if model not in MODELS:
        raise PsychometricsError(f"there is no model {model!r}; choose from {', '.join(MODELS)}")
    dimension = _dimensions(responses.items, model, second_dimension)
    groups, group_of_person = _groups(responses, model)
    if len(responses.items) < 2:
        raise PsychometricsError(
            f"{responses.items[0]!r} is the only column of scores. If the table has a row for each "
            "response, pivot it, or give --id-column, --item-column and --score-column"
        )

    top_score = _top_scores(responses, max_score)
    scores, counts = responses.scores, _count(responses.scores, responses, group_of_person, top_score)
    used = np.any(counts, axis=0)
    _check_start(np.flatnonzero(used.any(axis=0)), responses.lowest_score)
    rows = enough_rows(counts.sum(axis=(0, 2)), responses.counts)

    rest = RestScores(scores[rows], responses.counts[rows], dimension, group_of_person[rows])
    if max_score is None:
        check_all_are_items(responses, top_score, counts.sum(axis=0))
        rest_of = partial(RestScores, counts=responses.counts, dimension=dimension, group=group_of_person)
        check_no_codes(responses, counts.sum(axis=0), rows, rest, rest_of)
    if responses.reverse:
        scores = responses.turned(top_score, responses.reverse)
        counts = _count(scores, responses, group_of_person, top_score)
        used = np.any(counts, axis=0)
    notes = reading_notes(responses)
    for kind, flagged, reason in (
        ("no_responses", used.sum(axis=1) == 0, "nobody answered"),
        ("no_variation", used.sum(axis=1) == 1, "everyone has the same score on"),
    ):
        if names := [responses.items[index] for index in np.flatnonzero(flagged)]:
            notes.append(Note(kind, names, f"{reason} {listing(names)}: set aside"))

    columns = np.flatnonzero(used.sum(axis=1) > 1)
    items = [responses.items[index] for index in columns]
    scores = scores.take(columns, axis=1)
    if items and (responses.reverse or len(items) < len(responses.items)):
        rest = RestScores(scores[rows], responses.counts[rows], dimension[columns], group_of_person[rows])
    dimension, top_score, counts = dimension[columns], top_score[columns], counts[:, columns]
    for index in range(int(model[0])):
        where = f" in dimension {index + 1}" if model[0] == "2" else ""
        if np.count_nonzero(dimension == index) < 2:
            raise PsychometricsError(f"fewer than two items{where} have scores that vary")
        _check_group_means(groups, counts[:, dimension == index], top_score[dimension == index], where)
    notes += _category_notes(items, used[columns], top_score, declared=max_score is not None)
    unbounded = np.zeros(counts.shape[:2], bool)
    if model.endswith("dif"):
        unbounded = _unbounded_dif(items, groups, counts, notes)
    return Design(
        model=model,
        items=items,
        scores=scores,
        persons_in_row=responses.counts,
        dimension=dimension,
        top_score=top_score,
        groups=groups,
        group_of_person=group_of_person,
        counts=counts,
        unbounded_dif=unbounded,
        notes=notes,
        rest=rest,
    )


def _count(
    scores: Integers, responses: Responses, group_of_person: Integers, top_score: Integers
) -> Integers:
    groups = (group_of_person == index for index in range(group_of_person.max() + 1))
    highest = max(int(top_score.max()), 1)
    return np.stack([category_counts(scores[rows], responses.counts[rows], highest) for rows in groups])


def reading_notes(responses: Responses) -> list[Note]:
    notes = list(responses.notes)
    if len(set(responses.ids)) < len(responses.ids) and (
        ids := [name for name, count in Counter(responses.ids).items() if count > 1]
    ):
        notes.append(
            Note("repeated_id", ids, f"several rows have the id {listing(ids)}: each counts as a person")
        )
    return notes


def group_names(labels: Sequence[str]) -> list[str]:
    """In alphabetical order, whole numbers by value, so that the order of rows changes nothing."""
    return sorted(set(labels) - {""}, key=lambda name: (len(name) * name.isdigit(), name.casefold(), name))


def _dimensions(items: list[str], model: str, second_dimension: Sequence[str]) -> Integers:
    dimension = np.zeros(len(items), np.intp)
    by_name = {name.casefold(): index for index, name in enumerate(items)}
    by_name |= {name: index for index, name in enumerate(items)}
    for name in second_dimension:
        index = by_name.get(name, by_name.get(name.casefold()))
        if index is None:
            raise PsychometricsError(
                f"the second dimension names {name!r}, but the items are {listing(items)}"
            )
        dimension[index] = model[0] == "2"
    if model[0] == "2" and not dimension.any():
        raise PsychometricsError(f"model {model} needs the items of the second dimension")
    return dimension


def _groups(responses: Responses, model: str) -> tuple[list[str], Integers]:
    names = group_names(responses.groups or [])
    spelling: dict[str, str] = {}
    for name in names:
        alike = spelling.setdefault("".join(name.casefold().split()).rstrip(".,;"), name)
        if alike != name:
            raise PsychometricsError(
                f"groups {alike!r} and {name!r} differ only in case or punctuation; spell them alike"
            )
    if "-" not in model:
        return [""], np.zeros(len(responses.ids), np.intp)
    if responses.groups is None:
        raise PsychometricsError(
            f"model {model} needs a column named 'group', or another named by --group-column (group_column=)"
        )
    if len(names) < 2:
        raise PsychometricsError(f"model {model} needs at least two groups; found {listing(names) or 'none'}")
    index_of = {name: index for index, name in enumerate(names)} | {"": -1}
    group_of_person = np.array([index_of[label] for label in responses.groups])
    for person in np.flatnonzero(group_of_person < 0).tolist():
        if responses.scores[person].max() >= 0:
            hints = [f"; {note.message}" for note in responses.notes if note.kind == "na_group"]
            raise PsychometricsError(
                f"{responses.place(person, 'group')}: model {model} needs a group here{''.join(hints)}"
            )
    return names, np.maximum(group_of_person, 0)


def _top_scores(responses: Responses, max_score: int | Mapping[str, int] | None) -> Integers:
    seen = responses.scores.max(axis=0).astype(np.intp)
    if max_score is None:
        return seen
    declared = max_score if isinstance(max_score, Mapping) else dict.fromkeys(responses.items, max_score)
    if unknown := set(declared) - set(responses.items):
        raise PsychometricsError(f"a highest score is given for unknown items: {listing(sorted(unknown))}")
    if not all(1 <= top <= MAX_SCORE for top in declared.values()):
        raise PsychometricsError(f"a highest score must be from 1 to {MAX_SCORE}")
    top_score = np.array([declared.get(name, top) for name, top in zip(responses.items, seen, strict=True)])
    check_top_scores(responses, top_score)
    return top_score


def check_top_scores(responses: Responses, top_score: Integers) -> None:
    above = responses.scores > top_score
    if above.any():
        person, item = np.argwhere(above)[0]
        score = int(responses.scores[person, item]) + responses.lowest_score
        raise PsychometricsError(
            f"{responses.place(person, responses.items[item])}: {score} is above the item's highest score, "
            f"{top_score[item] + responses.lowest_score}. If it means 'not answered', use --missing {score}"
        )


def _check_start(scores: Integers, lowest_score: int) -> None:
    if not scores.size:
        raise PsychometricsError("every response is missing")
    if scores[0] > 0 and scores.size > 1:
        start = scores[0] + lowest_score
        raise PsychometricsError(
            f"nobody scored {lowest_score} on any item: scores seem to start at {start}. If so, say it with "
            f"--lowest-score {start} (lowest_score={start} in Python)"
        )


def _check_group_means(groups: list[str], counts: Integers, top_score: Integers, where: str) -> None:
    for name, group_counts in zip(groups, counts, strict=True):
        answers = group_counts.sum()
        if not answers:
            raise PsychometricsError(f"group {name!r} answered no item{where}, so it has no mean")
        at_top = group_counts[np.arange(len(top_score)), top_score].sum()
        if answers in (at_top, group_counts[:, 0].sum()):
            raise PsychometricsError(
                f"group {name!r} has the {'highest' if at_top else 'lowest'} score on every item{where}, "
                "so its mean is infinite; fit a model without groups"
            )


def _category_notes(items: list[str], used: Flags, top_score: Integers, *, declared: bool) -> list[Note]:
    notes = []
    empty = ~used & (np.arange(used.shape[1]) <= top_score[:, None])
    for index in np.flatnonzero(empty.any(axis=1)):
        message = (
            f"nobody scored {listing(np.flatnonzero(empty[index]))} on {items[index]} (an empty category): "
            f"scores keep their values, and a weak prior (SD {PRIOR_SD:g}) holds the steps beside it finite"
        )
        notes.append(Note("empty_category", [items[index]], message))
    shorter = [items[index] for index in np.flatnonzero(top_score < top_score.max())]
    if shorter and not declared:
        message = (
            f"nobody scored {top_score.max()} on {listing(shorter)}: each has steps only up to its own "
            "highest score; --max-score declares more"
        )
        notes.append(Note("fewer_categories", shorter, message))
    return notes


def _unbounded_dif(items: list[str], groups: list[str], counts: Integers, notes: list[Note]) -> Flags:
    """DIF is infinite where some score has each group wholly at or below it, or wholly at or above it."""
    used, scores = counts > 0, np.arange(counts.shape[2])
    present = np.any(used, axis=2)
    lowest = np.where(used, scores, len(scores)).min(axis=2)
    highest = np.where(used, scores, -1).max(axis=2)
    below = (highest[:, :, None] <= scores) & present[:, :, None]
    above = (lowest[:, :, None] >= scores) & present[:, :, None]
    parts = (below | above | ~present[:, :, None]).all(axis=0) & below.any(axis=0) & above.any(axis=0)
    separated = parts.any(axis=1) & (present.sum(axis=0) > 1)
    for index in np.flatnonzero(separated):
        ranges = listing(
            f"{name} scored {f'only {low}' if low == high else f'{low} to {high}'}"
            for name, low, high in zip(groups, lowest[:, index], highest[:, index], strict=True)
            if high >= 0
        )
        message = (
            f"a group is extreme on {items[index]} ({ranges}): a weak prior (SD {PRIOR_SD:g}) holds its DIF "
            "finite, so the size is a lower bound"
        )
        notes.append(Note("extreme_group", [items[index]], message))
    for name, answered in zip(groups, present, strict=True):
        if unseen := [items[index] for index in np.flatnonzero(~answered)]:
            message = (
                f"nobody in group {name} answered {listing(unseen)}: that DIF is set to 0, and not tested"
            )
            notes.append(Note("group_without_responses", unseen, message))
    return separated | ~present
