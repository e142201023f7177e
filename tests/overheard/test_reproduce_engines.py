import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from commands import overheard, overheard_json
from scipy import stats

from learning.engines.items.paper import paper_items
from overheard import irt
from overheard.errors import RunError
from overheard.reproduce.engines import published, reproduce
from overheard.reproduce.engines.claims import claims
from overheard.reproduce.engines.grading import grade, is_informative, item_name
from overheard.reproduce.engines.measure import FAMILIES, Answers


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("engines") / "study"
    return out, overheard_json("reproduce", "engines", "--quick", "--out", out)


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_writes_every_table_and_figure(study):
    out, result = study
    assert json.loads((out / "reproduction.json").read_text()) == result
    assert list(result["models"]) == ["2d-dif", "1d-dif", "2d", "1d"]
    page = (out / "report.html").read_text()
    assert page.count("<img") == 4
    assert "not the study" in page
    assert "None" not in page.replace(",", " ").split("Table II.")[1]
    for number in range(2, 6):
        assert (out / f"figure-{number}.pdf").read_bytes().startswith(b"%PDF")
        assert (out / f"figure-{number}.png").read_bytes().startswith(b"\x89PNG")
        assert len(rows(out / f"figure-{number}.csv")) == (36 if number < 4 else 50)


def test_tables_ii_and_iii_are_the_papers(study):
    out, _ = study
    optima = rows(out / "table-ii.csv")
    assert len(optima) == 36
    for name in ("power_dbm", "modulation_order", "frame_bytes"):
        assert [row[name] for row in optima] == [row[f"paper_{name}"] for row in optima]
    correlations = [row for row in rows(out / "table-iii.csv") if row["paper"]]
    assert [row["correlation"] for row in correlations] == [row["paper"] for row in correlations]
    assert len(correlations) == 8


def test_distances_and_scores_follow_from_the_answers(study):
    out, result = study
    responses, items = rows(out / "responses.csv"), paper_items()
    assert len(responses) == 50 * 36
    assert max(int(row["probes"]) for row in responses) == result["max_probes"] == 60
    for row in responses:
        item = items[int(row["item"]) - 1]
        setting = float(row["power_dbm"]), int(row["modulation_order"]), int(row["frame_bytes"])
        distance = item.true_cost(setting) - item.costs.min()
        share = distance / item.costs.min()
        assert float(row["absolute"]) == pytest.approx(distance, abs=1e-11)
        assert float(row["normalised"]) == pytest.approx(share, abs=1e-11)
        assert int(row["score"]) == (2 if share <= 1e-4 else 1 if share <= 1e-2 else 0)


def test_the_saved_scores_give_the_same_fit_and_scipy_the_same_table_iv(study):
    out, result = study
    reported = result["models"]["2d-dif"]
    fit = irt.fit(out / "scores.csv", "2d-dif", second_dimension=reported["dimensions"][1])
    assert fit.deviance == pytest.approx(reported["deviance"])
    assert len(fit.steps) == 36 - len(result["dropped_items"])
    table = {
        (int(row["dimension"]), row["statistic"]): float(row["value"]) for row in rows(out / "table-iv.csv")
    }
    for dimension, low_for_good in enumerate(-fit.persons.wle.T, start=1):
        ga, gps = low_for_good[:25], low_for_good[25:]
        test = stats.ttest_ind(gps, ga, equal_var=dimension == 2)
        expected = {
            "GPS less GA": gps.mean() - ga.mean(),
            "GA SD": ga.std(ddof=1),
            "t": test.statistic,
            "df": test.df,
        }
        assert {name: table[dimension, name] for name in expected} == pytest.approx(expected, abs=0.0051)


def test_never_overwrites_and_refuses_a_bad_seed(study, tmp_path):
    done = overheard("reproduce", "engines", "--out", study[0])
    assert done.returncode == 2
    assert "never overwritten" in done.stderr
    done = overheard("reproduce", "engines", "--out", tmp_path / "new", "--seed", -1)
    assert done.returncode == 2
    assert "seed" in done.stderr
    assert not (tmp_path / "new").exists()


def test_an_item_is_dropped_from_48_equal_scores_of_50():
    assert is_informative(np.array([2] * 47 + [0] * 3))
    assert not is_informative(np.array([2] * 48 + [0, 1]))
    assert not is_informative(np.zeros(50, int))


def answers_that_score(scores):
    items = paper_items()
    shares = np.array([0.1, 1e-3, 0.0])[scores]
    return Answers(items, [], [], shares * [item.best_cost for item in items])


def test_scores_built_as_the_paper_describes_them_get_its_verdicts():
    rng = np.random.default_rng(0)
    is_gps = (FAMILIES == "GPS")[:, None]
    abilities = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 25)
    abilities = np.concatenate((abilities, 2 * abilities - [2.5, 0]))
    second = np.isin(np.arange(1, 37), published.SECOND_DIMENSION)
    logits = abilities[:, second.astype(int)] + is_gps * np.resize([2.0, -2.0], 36)
    scores = (logits[..., None] + rng.logistic(size=(50, 36, 2)) > 0).sum(axis=2)
    scores[:, 13] = 2
    answers = answers_that_score(scores)
    grading = grade(answers)
    assert (grading.scores == scores).all()
    assert grading.fit.dimensions[1] == list(map(item_name, published.SECOND_DIMENSION))

    def verdict(words, answers=answers, grading=grading):
        return next(claim.verdict for claim in claims(answers, grading) if words in claim.claim)

    for words in ("Item 14", "2D-DIF fits best", "1D fits worst", "GA does", "do not differ", "vary more"):
        assert verdict(words) == "agrees", words
    swapped = answers_that_score(scores[::-1])
    for words in ("GA does", "vary more"):
        assert verdict(words, swapped, grade(swapped)) == "disagrees", words
    lossier = [replace(item, link=replace(item.link, path_loss_db=103.0)) for item in answers.items]
    for words in ("listed setting", "three decimals"):
        assert verdict(words, replace(answers, items=lossier)) == "disagrees", words


def test_scores_that_cannot_be_fitted_fail_the_run_and_leave_the_directory_free(tmp_path, monkeypatch):
    scores = np.random.default_rng(0).integers(3, size=(50, 36))
    scores[25:] = 2
    monkeypatch.setattr(reproduce, "measure", lambda *_: answers_that_score(scores))
    with pytest.raises(RunError, match="cannot be fitted"):
        reproduce.reproduce_engines(tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_quick_study_says_that_it_is_cut_short(study):
    out, result = study
    assert "cut short: each engine had at most 60 probes" in result["cut_short"]
    assert "cut short" in (out / "report.html").read_text()
