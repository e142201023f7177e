"""Data that other packages mishandle: each gets a finite result and a note, or a refusal with its cause."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from psychometrics.errors import PsychometricsError
from psychometrics.estimation import fit
from psychometrics.responses import make_responses
from psychometrics.screening import MODELS
from psychometrics.simulation import draw_scores, give_adaptively


@pytest.fixture
def scores(simulate):
    return simulate(300, [2] * 8, groups=2)[0]


GROUPS = ["a", "b"] * 150


def noted(found, kind):
    return [name for note in found.notes if note.kind == kind for name in note.names]


def test_scores_that_start_at_one_are_refused_or_shifted_on_request(scores):
    with pytest.raises(PsychometricsError, match="start at 1"):
        fit(make_responses(scores + 1))
    assert fit(make_responses(scores + 1, lowest_score=1)).steps == fit(make_responses(scores)).steps


@pytest.mark.parametrize(("empty", "instead"), [(0, 1), (1, 2), (2, 1)])
def test_an_empty_category_keeps_score_values_and_leaves_other_items_alone(scores, empty, instead):
    before = fit(make_responses(scores))
    scores[scores[:, 2] == empty, 2] = instead
    found = fit(make_responses(scores), max_score=2)
    assert noted(found, "empty_category") == ["item3"]
    assert f"nobody scored {empty} on item3" in found.notes[0].message
    first, second = found.steps["item3"]
    assert 4 < (first - second if empty == 1 else second - first) < 15
    assert found.steps["item1"] == pytest.approx(before.steps["item1"], abs=0.15)


def test_an_unreached_top_score_is_named(scores):
    scores[:, 2] = np.minimum(scores[:, 2], 1)
    found = fit(make_responses(scores))
    assert len(found.steps["item3"]) == 1
    assert noted(found, "fewer_categories") == ["item3"]


@pytest.mark.parametrize(
    ("value", "kind"), [(0, "no_variation"), (2, "no_variation"), (np.nan, "no_responses")]
)
def test_an_item_that_says_nothing_is_set_aside(scores, value, kind):
    found = fit(make_responses(np.column_stack([scores, np.full(300, value)])))
    assert noted(found, kind) == found.bank.set_aside == ["item9"]
    assert found.steps == fit(make_responses(scores)).steps


def test_persons_without_responses_change_nothing(scores):
    found, without = (
        fit(make_responses(np.vstack([scores, np.full((1, 8), np.nan)]))),
        fit(make_responses(scores)),
    )
    assert noted(found, "person_without_responses") == ["301"]
    assert (found.n_persons, found.bic) == (300, pytest.approx(without.bic, abs=1e-4))
    assert found.eap_reliability == pytest.approx(without.eap_reliability, abs=1e-4)
    assert np.isnan(found.persons.wle[-1, 0])
    assert found.persons.eap_se[-1, 0] ** 2 == pytest.approx(found.covariance[0, 0], rel=1e-4)


def test_perfect_scores_are_finite_and_flagged(scores):
    scores[0], scores[1] = 0, 2
    persons = fit(make_responses(scores)).persons
    assert persons.extreme[:2].all()
    assert -8 < persons.wle[0, 0] == persons.wle.min() and persons.wle.max() == persons.wle[1, 0] < 8
    assert persons.wle_se.max() < 2


@pytest.mark.parametrize("ranges", [((0, 2), (0, 0)), ((2, 2), (0, 2)), ((0, 1), (1, 2))])
def test_a_group_that_is_extreme_on_an_item(scores, ranges):
    for group, (low, high) in enumerate(ranges):
        scores[group::2, 0] = np.clip(scores[group::2, 0], low, high)
    found = fit(make_responses(scores, groups=GROUPS), "1d-dif")
    assert noted(found, "extreme_group") == ["item1"]
    assert 3 < abs(found.dif["item1"]) < 12


def test_groups_share_one_set_of_categories_and_one_shift_an_item(scores):
    scores[1::2, 0] = np.where(scores[1::2, 0] == 1, 2, scores[1::2, 0])
    found = fit(make_responses(scores, groups=GROUPS), "1d-dif")
    assert found.n_parameters == 16 + 8 + 1
    assert not noted(found, "empty_category") + noted(found, "extreme_group")
    assert sum(found.dif.values()) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("group", [0, 1])
def test_an_item_that_one_group_never_met_has_no_dif(scores, group):
    scores[group::2, 0] = np.nan
    found = fit(make_responses(scores, groups=GROUPS), "1d-dif")
    assert noted(found, "group_without_responses") == ["item1"]
    assert found.n_parameters == 16 + 8
    assert (found.dif["item1"], found.dif_tests[0].p_value) == (pytest.approx(0, abs=1e-3), None)


def test_sparse_adaptive_data_calibrate():
    generator = np.random.default_rng(2)
    steps, abilities = np.linspace(-3, 3, 55)[:, None], generator.normal(0, 1.5, (900, 1))
    full = draw_scores(abilities, steps, generator)
    found = fit(make_responses(give_adaptively(full, steps, 12, generator)))
    assert not found.warnings
    gaps = (np.array(list(found.steps.values())) - steps) / np.array(list(found.steps_se.values()))
    assert np.abs(gaps).max() < 4


def test_what_the_data_cannot_give_is_refused_by_name(scores):
    def refusal(values, *arguments):
        with pytest.raises(PsychometricsError) as caught:
            fit(make_responses(values, groups=GROUPS), *arguments)
        return str(caught.value)

    second_group, early_item = np.arange(300)[:, None] % 2 == 1, np.arange(8) < 4
    apart = np.where(second_group == early_item, scores, np.nan)
    assert "group 'b' has the highest score on every item" in refusal(
        np.where(second_group, 2, scores), "1d-group"
    )
    assert "do not determine" in refusal(apart, "1d-group")
    assert "covariance" in refusal(apart, "2d", ["item1", "item2", "item3", "item4"])
    assert "perfectly ordered" in refusal(1 * (np.arange(300)[:, None] % 9 > np.arange(8)))
    assert "row 3, column 'item2': 9" in refusal(np.where(np.arange(2400).reshape(300, 8) == 17, 9, scores))
    assert "fewer than two items in dimension 2" in refusal(scores, "2d", ["item1"])
    assert "'item99'" in refusal(scores, "2d", ["item99"])
    assert "'item9' is the total" in refusal(np.column_stack([scores, scores.sum(axis=1)]))
    assert "every response is missing" in refusal(scores * np.nan)


@settings(max_examples=120)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 12), st.integers(4, 6)),
        elements=st.sampled_from([0, 1, 2, 3, np.nan]),
        fill=st.nothing(),
    ),
    st.sampled_from(MODELS),
)
@pytest.mark.filterwarnings("error")
def test_any_small_matrix_converges_or_is_refused(values, model):
    try:
        found = fit(make_responses(values, groups=GROUPS[: len(values)]), model, ["item1", "item2"])
    except PsychometricsError:
        return
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["check"]["max_step"] < 2e-4
