"""Codes for "not answered" are refused, and stray items are named, without alarms on honest data."""

import numpy as np
import pytest

from psychometrics.errors import PsychometricsError
from psychometrics.estimation import fit
from psychometrics.responses import make_responses


def warned(found):
    return {note.kind: note.names for note in found.warnings}


@pytest.mark.parametrize(
    ("lowest", "highest", "codes"),
    [
        (0, 1, [9]),
        (0, 1, [8, 9]),
        (0, 1, [-1]),
        (0, 3, [7]),
        (1, 5, [-9, 99]),
        (1, 5, [7, 8, 9]),
        (1, 5, [6]),
        (1, 6, [9]),
        (1, 7, [9]),
        (1, 7, [8, 9]),
        (1, 8, [9]),
    ],
)
def test_a_code_is_refused_with_the_option_that_gives_the_clean_fit(simulate, lowest, highest, codes):
    generator = np.random.default_rng(0)
    clean = simulate(400, [highest - lowest] * 6, missing=0.04)[0] + lowest
    coded = np.where(np.isnan(clean), generator.choice(codes, clean.shape), clean)
    with pytest.raises(PsychometricsError, match=" ".join(f"--missing {code}" for code in codes)):
        fit(make_responses(coded, lowest_score=lowest))
    found = fit(make_responses(coded, lowest_score=lowest, missing=codes))
    assert found.deviance == fit(make_responses(clean, lowest_score=lowest)).deviance


@pytest.mark.parametrize("cells", [np.s_[5, 2], np.s_[:12], np.s_[:40, 3:], np.s_[:, 0]])
def test_a_code_in_one_cell_or_in_whole_rows_or_columns(simulate, cells):
    scores = simulate(300, [5] * 6)[0] + 1
    scores[cells] = 9
    with pytest.raises(PsychometricsError, match="--missing 9"):
        fit(make_responses(scores, lowest_score=1))


def test_zero_as_a_code_on_ratings_from_one(simulate):
    with pytest.raises(PsychometricsError, match=r"--missing 0.*--lowest-score 1"):
        fit(make_responses(np.nan_to_num(simulate(400, [4] * 6, missing=0.04)[0] + 1)))


def test_a_code_that_is_a_real_score_of_another_item(simulate):
    with pytest.raises(PsychometricsError, match=r"'item1': 9.*real score of item6"):
        fit(
            make_responses(
                np.nan_to_num(simulate(300, [1] * 5 + [10], missing=np.array([0.05] * 5 + [0]))[0], nan=9)
            )
        )


@pytest.mark.parametrize(
    "values", [[0, 2, 4], [0, 5, 10], [0, 1, 3], [0, 1, 3, 9], [0, 1, 2, 3, 4, 5, 6, 7, 9]]
)
def test_an_honest_scale_with_gaps_is_fitted(simulate, values):
    scores = np.take(values, simulate(300, [len(values) - 1] * 6)[0].astype(int))
    assert len(fit(make_responses(scores)).steps["item1"]) == values[-1]


@pytest.mark.parametrize("tops", [[1] * 12, [4] * 6])
@pytest.mark.parametrize("turned", [[0], [1, 4]])
def test_reversed_items_are_named_and_turned(simulate, tops, turned):
    clean = simulate(300, tops, missing=0.1)[0]
    scores, names = clean.copy(), [f"item{index + 1}" for index in turned]
    scores[:, turned] = tops[0] - scores[:, turned]
    assert warned(fit(make_responses(scores))) == {"reversed_item": names}
    found = fit(make_responses(scores, reverse=names))
    assert (found.steps, found.warnings) == (fit(make_responses(clean)).steps, [])


def test_half_the_items_reversed(simulate):
    scores = simulate(300, [4] * 6)[0]
    scores[:, 1::2] = 4 - scores[:, 1::2]
    assert warned(fit(make_responses(scores))) == {"reversed_item": ["item2", "item4", "item6"]}


def test_each_dimension_is_judged_alone(simulate):
    scores = simulate(400, [3] * 10, correlation=-0.5)[0]
    second = [f"item{number}" for number in range(6, 11)]
    assert not fit(make_responses(scores), "2d", second).warnings
    scores[:, 9] = scores[::-1, 9]
    assert warned(fit(make_responses(scores), "2d", second)) == {"unrelated_item": ["item10"]}


def test_false_alarms_are_rare(simulate):
    designs = [(30, [1] * 10), (200, [1] * 20), (200, [1, 2, 4, 6] * 2), (100, [4] * 5)]
    fits = [fit(make_responses(simulate(*design, seed=seed)[0])) for design in designs for seed in range(25)]
    assert sum(bool(found.warnings) for found in fits) <= 3  # a rate of 1% passes this 98 times in 100
