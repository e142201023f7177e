"""DIF tests, model and group comparison, the search for a second dimension, and equating."""

import numpy as np
import pytest
from scipy import stats

from psychometrics.bank import ItemBank
from psychometrics.comparison import compare
from psychometrics.dimensionality import find_second_dimension
from psychometrics.equating import equate
from psychometrics.errors import PsychometricsError
from psychometrics.estimation import fit
from psychometrics.inference import GroupSummary, compare_groups, with_tests
from psychometrics.responses import make_responses


def test_table_iv_of_the_paper():
    first = with_tests(GroupSummary(1, "GPS", 25, 1.85, 6.65), GroupSummary(1, "GA", 25, -3.49, 2.69))
    second = with_tests(GroupSummary(2, "GPS", 25, 0.28, 2.57), GroupSummary(2, "GA", 25, -0.67, 1.90))
    assert list(vars(first.satterthwaite).values()) == pytest.approx([3.73, 31.64, 0.001], abs=0.012)
    assert list(vars(second.pooled).values()) == pytest.approx([1.49, 48, 0.14], abs=0.005)


def test_group_comparison_matches_scipy():
    abilities = np.random.default_rng(0).normal(size=(40, 1)) * np.arange(40)[:, None]
    _, second = compare_groups(abilities, ["10"] * 15 + ["9"] * 25)
    expected = stats.ttest_ind(abilities[:15, 0], abilities[15:, 0], equal_var=False)
    assert second.group == "10"
    assert (second.satterthwaite.t, second.satterthwaite.p_value) == pytest.approx(tuple(expected))


def test_dif_is_found_where_it_is(simulate):
    dif = np.array([1.2, -1.2, *[0] * 8])
    scores, groups, _ = simulate(1500, [2] * 10, groups=3, dif=dif)
    found = fit(make_responses(scores, groups=groups), "1d-dif")
    assert list(found.dif["item1"]) == ["b", "c"]
    for test, truth in zip(found.dif_tests, np.tile(dif, 2), strict=True):
        assert test.dif == pytest.approx(truth, abs=3.5 * test.se)
        assert (test.effect, test.p_holm < 0.01) == (("large", True) if truth else ("negligible", False))


def test_the_ratio_test_of_dif_holds_its_level(simulate):
    p_values = []
    for seed in range(250):
        scores, groups, _ = simulate(200, [1] * 6, groups=2, seed=seed)
        responses = make_responses(scores, groups=groups)
        (test,) = compare([fit(responses, "1d-dif"), fit(responses, "1d-group")]).tests
        assert (test.simpler, test.fuller, test.df) == ("1d-group", "1d-dif", 5)
        p_values.append(test.p_value)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_only_nested_models_on_the_same_data_are_tested(simulate):
    scores, groups, _ = simulate(300, [2] * 8, groups=2, correlation=0.2)
    responses = make_responses(scores, groups=groups)
    double = fit(responses, "2d", responses.items[4:])
    comparison = compare([fit(responses, "1d-dif"), double])
    assert (comparison.tests, comparison.best_bic) == ([], "2d")
    with pytest.raises(PsychometricsError, match="same responses"):
        compare([fit(make_responses(scores[1:])), double])


@pytest.mark.parametrize("correlation", [0.6, 1.0])
def test_a_second_dimension_is_found_only_if_there_is_one(simulate, correlation):
    scores, _, _ = simulate(400, [2] * 15, correlation=correlation, missing=0.1)
    split = find_second_dimension(make_responses(scores))
    assert split.supported == (correlation < 1)
    if split.supported:
        assert split.second_dimension == [f"item{number}" for number in range(9, 16)]


def test_equating_recovers_the_scale_and_drops_a_drifted_anchor(simulate):
    drift = 1.5 * (np.arange(14) == 6)
    scores, _, steps = simulate(6000, [2] * 14, groups=2, dif=drift)
    names = [f"q{index}" for index in range(14)]
    reference = fit(make_responses(scores[::2, :10], items=names[:10])).bank
    linked = equate(fit(make_responses(scores[1::2, 4:], items=names[4:])).bank, reference)
    assert linked.drifted == ["q6"]
    assert linked.displacement["q6"] == pytest.approx(1.5, abs=0.2)
    assert linked.bank.means[""] == linked.shift == pytest.approx([0.5], abs=0.15)
    assert linked.bank.steps["q5"] == reference.steps["q5"]
    np.testing.assert_allclose(linked.bank.step_table(names), steps + drift[:, None], atol=0.3)
    with pytest.raises(PsychometricsError, match="two anchor items"):
        equate(ItemBank({"q0": [0, 1], "other": [1]}), reference)
