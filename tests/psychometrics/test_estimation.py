"""The estimator against TAM's converged results, and against a plain likelihood written here."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from psychometrics import newton, quadrature
from psychometrics.errors import PsychometricsError
from psychometrics.estimation import fit
from psychometrics.responses import make_responses
from psychometrics.simulation import PAPER_SECOND_DIMENSION, draw_paper_study

HERE = Path(__file__).parent
TAM = json.loads((HERE / "sim_paper.expected.json").read_text())


@pytest.fixture(scope="module")
def paper():
    header, *rows = csv.reader((HERE / "sim_paper.csv").read_text().splitlines())
    cells = np.array(rows)
    return make_responses(cells[:, 2:].astype(int), items=header[2:], groups=cells[:, 1])


def assert_close(found, expected, tolerance, key):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_close(found[name], value, tolerance, f"{key}.{name}")
    else:
        assert np.shape(found) == np.shape(expected), key
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=key)


@pytest.mark.parametrize("model", TAM["models"])
def test_every_result_matches_tam(paper, model):
    found = fit(paper, model, TAM["dimensions"][1]).to_dict()
    for key, expected in TAM["models"][model].items():
        if key != "check":
            assert_close(found[key], expected, 0.01 if key == "covariance" else 0.001, key)


def plain_deviance(scores, group, dimension, steps, cholesky, means, dif):
    """Every person at every node of a square grid of standard normals."""
    axis = np.linspace(-6, 6, 31)
    normals = np.stack(np.meshgrid(*[axis] * len(cholesky))).reshape(len(cholesky), -1)
    log_weights = log_softmax(-0.5 * (normals**2).sum(axis=0))
    total = 0.0
    for index, mean in enumerate(means):
        abilities = cholesky @ normals + mean[:, None]
        logs = log_weights
        for item, column in enumerate(scores[group == index].T):
            gains = abilities[dimension[item]] - dif[index, item] - np.append(0, steps[item])[:, None]
            table = np.vstack([log_softmax(gains.cumsum(axis=0), axis=0), np.zeros(len(log_weights))])
            logs = logs + table[np.nan_to_num(column, nan=-1).astype(int)]
        total -= 2 * logsumexp(logs, axis=1).sum()
    return total


@pytest.mark.parametrize(
    ("model", "missing", "correlation", "groups", "seed"),
    [
        ("1d-dif", 0.25, 1.0, 3, 0),
        ("2d", 0.0, 0.3, 1, 1),
        ("2d-group", 0.2, 0.3, 2, 2),
        ("2d", 0.15, 1.0, 1, 4),
        ("2d", 0.0, 1.0, 1, 4),
    ],
)
def test_estimates_and_errors_agree_with_a_plain_likelihood(
    simulate, model, missing, correlation, groups, seed
):
    """Standard errors come from the whole observed information, here by finite differences."""
    tops = [1, 2, 1, 1, 3]
    scores, labels, _ = simulate(
        150, tops, sds=(1, 1), correlation=correlation, missing=missing, groups=groups, seed=seed
    )
    found = fit(make_responses(scores, groups=labels), model, ["item4", "item5"])
    assert not {"empty_category", "extreme_group"} & {note.kind for note in found.notes}
    size, later, with_dif = int(model[0]), groups - 1, model.endswith("dif")
    dimension, triangle = np.array([0, 0, 0, size - 1, size - 1]), np.tril_indices(size)
    parts = [
        np.concatenate(list(found.steps.values())),
        np.linalg.cholesky(found.covariance)[triangle],
        np.ravel(list(found.group_means.values())[1:]),
        np.array([test.dif for test in found.dif_tests if test.item != "item5"]),
    ]

    def deviance(point):
        steps, lower, means, shifts = np.split(point, np.cumsum(list(map(len, parts)))[:-1])
        cholesky, dif = np.zeros((size, size)), np.zeros((groups, 5))
        cholesky[triangle] = lower
        if with_dif:
            dif[1:, :4] = shifts.reshape(later, 4)
            dif[:, 4] = -dif.sum(axis=1)
        means = np.append(np.zeros(size), means).reshape(groups, size)
        steps = np.split(steps, np.cumsum(tops)[:-1])
        return plain_deviance(scores, np.arange(150) % groups, dimension, steps, cholesky, means, dif)

    point = np.concatenate(parts)
    moves, centre = 0.01 * np.eye(len(point)), deviance(point)

    def bend(move):
        return (deviance(point + move) + deviance(point - move) - 2 * centre) / 2e-4

    own = np.array(list(map(bend, moves)))
    information = np.diag(own)
    for row, column in zip(*np.triu_indices(len(point), 1), strict=True):
        mixed = (bend(moves[row] + moves[column]) - own[row] - own[column]) / 2
        information[row, column] = information[column, row] = mixed
    gradient = [(deviance(point + move) - deviance(point - move)) / 0.04 for move in moves]
    errors = np.sqrt(np.linalg.inv(information).diagonal())

    assert found.n_parameters == len(point)
    assert found.deviance == pytest.approx(centre, abs=1e-3)
    assert np.abs(np.linalg.solve(information, gradient)).max() < 2e-3
    reported = [
        *found.steps_se.values(),
        *list(found.group_means_se.values())[1:],
        [test.se for test in found.dif_tests if test.item != "item5"],
    ]
    np.testing.assert_allclose(
        np.concatenate(reported), np.delete(errors, 8 + np.arange(len(parts[1]))), rtol=2e-3
    )


def test_intervals_cover_95_percent(simulate):
    hits = []
    for seed in range(300):
        scores, _, steps = simulate(200, [2] * 6, seed=seed)
        found = fit(make_responses(scores))
        gaps = np.array(list(found.steps.values())) - steps
        hits.append(np.mean(np.abs(gaps) < 1.96 * np.array(list(found.steps_se.values()))))
    assert np.mean(hits) == pytest.approx(0.95, abs=3 * np.std(hits) / np.sqrt(len(hits)))


def test_matrices_like_the_papers_always_fit():
    generator, kinds = np.random.default_rng(1), set()
    for _ in range(30):
        found = fit(draw_paper_study(generator), "2d-dif", PAPER_SECOND_DIMENSION)
        json.dumps(found.to_dict(), allow_nan=False)
        assert max(abs(step) for steps in found.steps.values() for step in steps) < 25
        kinds |= {note.kind for note in found.notes}
    assert {"empty_category", "extreme_group"} <= kinds


def test_a_very_wide_population_is_recovered(simulate):
    scores, _, _ = simulate(3000, [2] * 20, sds=(12, 12))
    found = fit(make_responses(scores))
    assert np.sqrt(found.covariance[0, 0]) == pytest.approx(12, rel=0.1)


def test_one_dimension_fitted_as_two_reaches_the_bound_and_says_so(simulate):
    at_bound = 0
    for seed in range(8):
        responses = make_responses(simulate(300, [2] * 12, seed=seed)[0])
        double = fit(responses, "2d", responses.items[6:])
        assert double.deviance < fit(responses).deviance + 1e-4
        noted = "perfect_correlation" in {note.kind for note in double.notes}
        assert noted == (double.correlation > 0.999999)
        at_bound += noted
    assert at_bound


def test_persons_who_do_not_differ_give_zero_variance():
    found = fit(make_responses([[0, 1, 0, 1], [1, 0, 1, 0], [1, 1, 0, 0], [0, 0, 1, 1]] * 10))
    assert found.deviance == pytest.approx(2 * 160 * np.log(2), abs=1e-4)
    assert [note.kind for note in found.notes] == ["reversed_item", "zero_variance"]  # item4 is 1 - item1
    assert found.wle_reliability == [None]


def test_a_coarse_grid_is_noticed_and_refined(paper, monkeypatch):
    monkeypatch.setattr(quadrature, "SPACING_IN_POSTERIOR_SDS", 2.6)
    found = fit(paper)
    assert found.deviance == pytest.approx(TAM["models"]["1D"]["deviance"], abs=2e-3)
    assert 0 < found.convergence.integration_error < 1e-3


def test_an_unfinished_fit_is_never_returned(paper, monkeypatch):
    check = fit(paper).convergence
    assert check.converged and check.max_gradient < 0.01 and check.max_step < 2e-4
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    with pytest.raises(PsychometricsError, match="no maximum"):
        fit(paper)


def test_the_order_of_rows_and_columns_changes_nothing(simulate):
    scores, labels, _ = simulate(5000, [1, 2, 3] * 6, missing=0.3, groups=2)
    names = [f"q{index}" for index in range(18)]
    forward = fit(make_responses(scores, items=names, groups=labels), "1d-dif")
    backward = fit(make_responses(scores[::-1, ::-1], items=names[::-1], groups=labels[::-1]), "1d-dif")
    assert_close(backward.steps, forward.steps, 1e-6, "steps")
    assert_close(backward.outfit, forward.outfit, 1e-6, "outfit")
    np.testing.assert_allclose(backward.persons.infit[::-1], forward.persons.infit, atol=1e-6)
