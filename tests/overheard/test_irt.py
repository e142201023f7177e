"""The `irt` commands and the Python API."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import overheard, overheard_json

from overheard import irt
from overheard.errors import InputError

ROOT = Path(__file__).parents[2]
PAPER = ROOT / "tests/psychometrics/sim_paper.csv"
TAM = json.loads(PAPER.with_suffix(".expected.json").read_text())
SECOND = ",".join(TAM["dimensions"][1])


def test_fit_then_score_and_equate(tmp_path):
    bank, one = tmp_path / "bank.json", tmp_path / "one.csv"
    found = overheard_json(
        "irt", "fit", PAPER, "--model", "2d-dif", "--second-dimension", SECOND, "--bank", bank
    )
    expected = TAM["models"]["2D-DIF"]
    assert found.keys() >= {*expected, "fit_s"}
    assert found["deviance"] == pytest.approx(expected["deviance"], abs=0.01)
    one.write_text("\n".join(PAPER.read_text().splitlines()[:2]))
    (person,) = overheard_json("irt", "score", one, "--bank", bank)["persons"]
    assert person["wle"] == pytest.approx(expected["first_persons"]["wle"][0], abs=1e-3)
    assert "2.40" in overheard("irt", "score", one, "--bank", bank).stdout
    assert "Drifted anchors: none" in overheard("irt", "equate", bank, bank).stdout


def test_compare_and_dimensions():
    found = overheard_json("irt", "compare", PAPER, "--second-dimension", SECOND)
    assert (list(found["models"]), found["best_aic"], found["best_bic"]) == (
        list(irt.MODELS),
        "2d-dif",
        "2d-group",
    )
    assert f"--second-dimension {SECOND}" in overheard("irt", "dimensions", PAPER).stdout


def test_a_bad_cell_is_named_by_row_and_column(tmp_path):
    (tmp_path / "bad.csv").write_text("Trial\n\nID;a;b\n1;0;1\n\n2;1;1,5\n")
    done = overheard("irt", "fit", tmp_path / "bad.csv", "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "row 6, column 'b': 1.5" in done.stderr


def test_files_are_not_overwritten_unasked(tmp_path):
    mine = tmp_path / "mine.csv"
    mine.write_text("precious")
    assert overheard("irt", "fit", PAPER, "--persons", mine).returncode == 2
    assert overheard("irt", "fit", mine, "--persons", mine, "--overwrite").returncode == 2
    assert mine.read_text() == "precious"
    assert "Separation reliability" in overheard("irt", "fit", PAPER, "--persons", mine, "--overwrite").stdout
    assert len(mine.read_text().splitlines()) == 51


def test_files_frames_and_arrays_agree(tmp_path):
    frame = pd.read_csv(PAPER).rename(columns={"id": "ID", "group": "Group"})
    frame.loc[3, "item02"] = np.nan
    values = frame.iloc[:, 2:].to_numpy()
    frame.to_csv(tmp_path / "a.csv", sep=";", decimal=",", na_rep="NA", encoding="utf-8-sig")
    frame.to_csv(tmp_path / "b.tsv", sep="\t", index=False, na_rep="-9")
    frame.to_excel(tmp_path / "c.xlsx", index=False, startrow=2)
    expected = irt.fit(values, "1d-dif", groups=frame["Group"]).deviance
    for data, options in [
        (frame, {}),
        (frame.assign(Remarks="checked"), {}),
        (frame.convert_dtypes().set_index("ID"), {}),
        (frame.astype(object), {}),
        (frame.to_dict("list"), {}),
        (np.ma.masked_invalid(values), {"groups": frame["Group"]}),
        (tmp_path / "a.csv", {}),
        (str(tmp_path / "b.tsv"), {"missing": [-9]}),
        (tmp_path / "c.xlsx", {}),
    ]:
        assert irt.fit(data, "1d-dif", **options).deviance == expected


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: irt.fit(PAPER, "3d"), "choose from"),
        (lambda: irt.fit(PAPER, "2d"), "second dimension"),
        (lambda: irt.fit([[0, 1], [1]]), "rectangle"),
        (lambda: irt.fit([[0, None], [1, "x"]]), "row 2, column 'item2'"),
        (lambda: irt.AdaptiveTest(PAPER), "not an item bank"),
        (lambda: irt.fit([[0, 1], [1, 0]], "1d-dif"), "column named 'group'"),
        (lambda: irt.fit(pd.DataFrame({"a": [0, 1], "b": [1, "x"]})), "row 2, column 'b'"),
        (lambda: irt.fit({"Group": ["a", "b", None], "x": [0, 1, 1]}, "1d-group"), "row 3, column 'Group'"),
        (lambda: irt.fit([[0, 1], [1, 0]], "1d-dif", groups=["GA", "ga."]), "spell them alike"),
        (lambda: irt.fit([[0, 1], [1, 0]], groups=["GA", "ga"]), "spell them alike"),
        (lambda: irt.score_one(irt.make_bank({"a": [0], "b": [0]}), {"a": 1, "b": "x"}), "column 'b'"),
        (lambda: irt.load_bank(PAPER), "not an item bank"),
        (lambda: irt.AdaptiveTest(irt.make_bank({"a": [0]})).record("a", 2), "from 0 to 1"),
    ],
)
def test_refusals_are_input_errors(action, message):
    with pytest.raises(InputError, match=message):
        action()


def test_one_candidate_with_no_group_meets_the_groups_average():
    bank = irt.fit(PAPER, "1d-dif").bank
    first, second, neither = (
        irt.score_one(bank, {"item08": 1, "item01": None}, group) for group in ("GA", "GPS", None)
    )
    assert neither.answered == [1]
    assert neither.wle[0] == pytest.approx((first.wle[0] + second.wle[0]) / 2, abs=1e-3)


def test_users_text_stays_text_in_the_report_and_the_spreadsheet(tmp_path):
    frame = pd.read_csv(PAPER, dtype={"id": str}).iloc[:, :8].rename(columns={"item01": "<script>$\\x$"})
    frame.loc[0, "id"] = "=1+1"
    comparison = irt.compare(frame, "1d,2d-dif", second_dimension=["item02", "item03"])
    irt.save_report(comparison, tmp_path / "comparison.html")
    irt.save_report(comparison.fits["2d-dif"], tmp_path / "fit.html")
    irt.save_persons(comparison.fits["1d"], tmp_path / "persons.csv")
    page = (tmp_path / "fit.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    for title in ("Wright map", "Test information", "Category curves", "Differential item functioning"):
        assert f'<img alt="{title}"' in page
    assert "Likelihood-ratio tests" in (tmp_path / "comparison.html").read_text()
    assert next(csv.DictReader((tmp_path / "persons.csv").read_text().splitlines()))["id"] == "'=1+1"


def test_the_example_runs_without_heavy_imports():
    example = ROOT / "examples/irt/adaptive_exam.py"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", example], capture_output=True, text=True, check=True
    )
    assert "pass" in done.stdout
    assert not {"pandas", "scipy", "matplotlib", "numba"} & {
        line.split()[-1] for line in done.stderr.splitlines()
    }


def test_columns_of_any_name_hold_ids_and_groups_or_are_ignored(tmp_path):
    frame = pd.read_csv(PAPER).rename(columns={"id": "Engine", "group": "Kind"}).assign(Age=41)
    frame["Kind"] = frame["Kind"].factorize(sort=True)[0] + 1
    frame.to_csv(tmp_path / "own.csv", index=False)
    roles = ["--id-column", "engine", "--group-column", "kind", "--ignore", "age"]
    found = overheard_json(
        "irt", "fit", tmp_path / "own.csv", "--model", "1d-dif", *roles, "--persons", tmp_path / "persons.csv"
    )
    assert found["deviance"] == pytest.approx(TAM["models"]["1D-DIF"]["deviance"], abs=0.01)
    assert list(pd.read_csv(tmp_path / "persons.csv")["id"]) == list(frame["Engine"])
    responses = irt.read(frame, id_column="Engine", group_column="Kind", items="ITEM01,item02")
    assert (responses.items, set(responses.groups)) == (["item01", "item02"], {"1", "2"})
    with pytest.raises(InputError, match="no column 'Sex'"):
        irt.read(frame, group_column="Sex")


def test_a_second_dimension_is_fitted_without_naming_the_model():
    assert overheard_json("irt", "fit", PAPER, "--second-dimension", SECOND)["model"] == "2d"


def test_tables_of_another_shape_are_not_taken_for_scores():
    frame = pd.read_csv(PAPER)
    with pytest.raises(InputError, match="'Subject' differs for every person"):
        irt.fit(frame.head(25).assign(Subject=range(1, 26)))
    with pytest.raises(InputError, match="a row for each response"):
        irt.fit(frame.melt(id_vars=["id", "group"], var_name="what", value_name="got"))
    notes = irt.fit(pd.concat([frame, frame.head(1)])).notes
    assert [note.names for note in notes if note.kind == "repeated_id"] == [["1"]]


def test_a_person_without_an_id_is_named_by_row(tmp_path):
    (tmp_path / "scores.csv").write_text("id,a,b\nfirst,0,1\n\n,1,0\n")
    assert irt.read(tmp_path / "scores.csv").ids == ["first", "row 4"]
