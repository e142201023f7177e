"""Response tables in each shape and format give the fit of the plain matrix, or a message with the cause."""

import csv
import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from commands import overheard, overheard_json
from hypothesis import given, settings
from hypothesis import strategies as st

from overheard import irt
from overheard.errors import InputError
from psychometrics.simulation import draw_scores

ITEMS = [f"item{number}" for number in range(1, 7)]


def draw(persons=240, top=1, missing=0.0):
    generator = np.random.default_rng(top)
    steps = np.linspace(-1, 1, 6)[:, None] + (top > 1) * np.linspace(-1, 1, top)
    scores = draw_scores(generator.normal(0, 1.4, (persons, 1)), steps, generator)
    scores[generator.random(scores.shape) < missing] = np.nan
    return pd.DataFrame(scores, columns=ITEMS).astype("Int64")


WIDE = draw(top=2, missing=0.1).assign(id=range(100, 340), group=["EU", "US"] * 120)
LONG = WIDE.melt(["id", "group"], var_name="item", value_name="resp").dropna()
CLEAN = irt.fit(WIDE[ITEMS].to_numpy(float, na_value=np.nan), "1d-dif", groups=WIDE["group"])


def saved(folder, content, name="table.csv"):
    (folder / name).write_text(content if isinstance(content, str) else content.to_csv(index=False))
    return folder / name


def assert_same(found, expected, tolerance=1e-3):
    if isinstance(expected, dict):
        for key in expected.keys() - {"check", "fit_s", "notes", "first_persons"}:
            assert_same(found[key], expected[key], tolerance)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, tolerance)
    else:
        assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (LONG, {}),
        (LONG.sample(frac=1, random_state=0), {}),
        (LONG.assign(item=LONG["item"].str[4:].astype(int)), {}),
        (LONG.assign(rt=1.5, date=20240101, cov_age=LONG["id"] % 40, rater=1), {}),
        (LONG.rename(columns={"id": "Student ID", "item": "Question", "resp": "Score"}), {}),
        (LONG.rename(columns={"id": "person", "item": "name", "resp": "value"}), {}),
        (LONG.rename(columns={"id": "userId", "resp": "score"}).assign(id=range(len(LONG)), answer="B"), {}),
        (WIDE.melt(["id", "group"]), {}),
        (LONG.assign(group=LONG["group"].mask(LONG["id"].duplicated())), {}),
        (
            LONG.set_axis(["who", "kind", "what", "got"], axis=1),
            {"id_column": "who", "group_column": "kind", "item_column": "what", "score_column": "got"},
        ),
        (pd.concat([LONG, WIDE[["id", "group"]].assign(item="Age", resp=20)]), {"ignore": "age"}),
    ],
)
def test_a_long_table_gives_the_wide_fit(tmp_path, table, options):
    for data in (table, saved(tmp_path, table)):
        found = irt.fit(data, "1d-dif", **options)
        assert (found.n_persons, found.deviance) == (240, pytest.approx(CLEAN.deviance, abs=1e-4))
    assert pickle.loads(pickle.dumps(found)).steps == found.steps


def test_a_long_frame_may_keep_its_keys_in_the_index():
    assert irt.fit(LONG.set_index(["id", "item"]), "1d-dif").deviance == pytest.approx(CLEAN.deviance)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([LONG.assign(wave=1), LONG.assign(wave=2)]), "person 100 answers item item1 twice.*wave"),
        (LONG.assign(correct=1), "'resp', 'correct' could each hold the score"),
        (LONG.assign(group=LONG["item"]), "column 'group'.*the same person has"),
        (LONG.assign(resp=[0, 0, 0, 99, *LONG["resp"][4:]]), "row 5, column 'resp'.*--missing 99"),
        (LONG.assign(item=[None, *LONG["item"][1:]]), "row 2, column 'item'"),
        (
            LONG.assign(id="p" + LONG["id"].astype(str), resp=["#DIV/0!", *LONG["resp"][1:]]),
            "row 2, column 'resp'",
        ),
        (LONG.drop(columns="id"), "--id-column"),
        (LONG.assign(freq=3), "--count-column freq"),
        (pd.concat([LONG, WIDE[["id", "group"]].assign(item="Age", resp=20)]), "--ignore Age"),
        (
            WIDE[ITEMS]
            .head(20)
            .set_axis(range(6), axis=1)
            .melt(ignore_index=False)
            .reset_index()
            .set_axis(list("abc"), axis=1),
            "each pair of 'a' and 'b'",
        ),
        (WIDE[ITEMS].T.add_prefix("p").reset_index(names="item"), "transpose"),
    ],
)
def test_an_ambiguous_long_table_is_refused(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        irt.fit(saved(tmp_path, table))


def counted(frame, name="freq"):
    return frame.value_counts(dropna=False).reset_index(name=name)


@pytest.mark.parametrize("model", irt.MODELS)
def test_counts_give_every_result_of_the_rows_that_they_stand_for(model):
    rows = draw(900, missing=0.03).assign(group=["a", "b", "c"] * 300)
    found, expected = (irt.fit(data, model, second_dimension=ITEMS[3:]) for data in (counted(rows), rows))
    assert_same(found.to_dict(), expected.to_dict())


@pytest.mark.parametrize("name", ["freq", "Frequency", "n", "Count"])
def test_a_count_of_millions_takes_no_memory(tmp_path, name):
    table = counted(draw(), name)
    small = irt.fit(table)
    table[name] *= 1_000_000
    table.loc[len(table)] = [1, 1, 1, 1, 1, 2, 0]  # a pattern that nobody gave
    tracemalloc.start()
    found = irt.fit(saved(tmp_path, table))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e6
    assert (found.n_persons, found.deviance) == (240e6, pytest.approx(1e6 * small.deviance))
    assert found.steps_se["item1"][0] == pytest.approx(small.steps_se["item1"][0] / 1000, rel=1e-3)


def test_counts_that_could_be_scores_are_asked_about():
    table = counted(draw(20, top=4))
    with pytest.raises(InputError, match="--count-column freq"):
        irt.fit(table)
    assert irt.fit(table, count_column="freq").n_persons == 20
    with pytest.raises(InputError, match=r"row 1, column 'freq'.*whole number"):
        irt.fit(table.assign(freq=7.5))


def test_counts_under_any_name_are_not_fitted_as_an_item():
    with pytest.raises(InputError, match="'Anzahl' seems to count"):
        irt.fit(counted(draw(150), "Anzahl"))


def test_patterns_as_strings(tmp_path):
    strings = pd.DataFrame({"pattern": draw().astype(str).sum(axis=1)})
    assert irt.fit(saved(tmp_path, counted(strings))).deviance == pytest.approx(irt.fit(draw()).deviance)


def test_every_command_reads_long_and_counted_tables(tmp_path):
    long, bank = saved(tmp_path, LONG), tmp_path / "bank.json"
    irt.save_bank(CLEAN.bank, bank)
    person = overheard_json("irt", "score", long, "--bank", bank)["persons"][0]
    assert (person["id"], person["wle"]) == ("100", pytest.approx(CLEAN.persons.wle[0], abs=1e-3))
    alone = irt.score(bank, LONG[LONG["id"] == 100]).candidates()
    assert [candidate.wle for candidate in alone] == [pytest.approx(person["wle"], abs=1e-3)]
    rows = WIDE.drop(columns="id")
    patterns = saved(tmp_path, counted(rows, "persons"), "patterns.csv")
    compared = overheard_json("irt", "compare", patterns, "--count-column", "persons")
    assert_same(compared["models"]["1d-dif"], CLEAN.to_dict())
    split = overheard_json("irt", "dimensions", patterns, "--count-column", "persons")
    assert_same(split, irt.find_second_dimension(rows).to_dict(), 0.01)


def strings(mark):
    return WIDE[ITEMS].astype(object).fillna(mark).astype(str).sum(axis=1)


RECORDS = [
    {"subject_id": f"s{index}", "responses": {item: int(score) for item, score in row.dropna().items()}}
    for index, row in WIDE[ITEMS].iterrows()
]
R_STYLE = {"na_rep": "NA", "index_label": False}
FORMATS = {
    "nested JSON lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "flat JSON lines": WIDE.to_json(orient="records", lines=True),
    "long JSON lines": LONG.to_json(orient="records", lines=True),
    "a JSON array": WIDE.to_json(orient="records", indent=1),
    "write.table": WIDE.rename(index=str).to_csv(sep=" ", quoting=csv.QUOTE_NONNUMERIC, **R_STYLE),
    "write.table, bare": WIDE.to_csv(sep=" ", **R_STYLE),
    "write.table, tabs": WIDE.to_csv(sep="\t", **R_STYLE),
    "write.table, long": LONG.to_csv(sep=" ", **R_STYLE),
    "write.table, no row names": WIDE.to_csv(sep=" ", na_rep="NA", index=False),
    "aligned columns": WIDE.to_string(),
    "fixed width": "\n".join(f"P{index:03} {text}" for index, text in strings(".").items()),
    "fixed width, blanks": "\n".join(f"{index:4}  {text}".rstrip() for index, text in strings(" ").items()),
    "fixed width, id last": "\n".join(f"{text} {index:08}" for index, text in strings("*").items()),
    "a row of units": WIDE.to_csv(index=False).replace("\n", "\n-,-,-,-,-,-,,\n", 1),
    "a row of words": WIDE[ITEMS].to_csv(index=False).replace("\n", "\n" + "(points)," * 6 + "\n", 1),
    "a row of top scores": WIDE.to_csv(index=False).replace("\n", "\n2,2,2,2,2,2,Max,\n", 1),
    "a row of means": WIDE.to_csv(index=False) + "1,1,1,1,1,1,Mean,\n",
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_persons(tmp_path, name):
    found = irt.fit(
        saved(tmp_path, FORMATS[name], "table.txt"),
        "1d-dif",
        groups=WIDE["group"] if "long" not in name else None,
    )
    assert (len(found.persons.ids), found.deviance) == (240, pytest.approx(CLEAN.deviance, abs=1e-4))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dat", "P0011010\nP0020110\nP0031110\n", "fixed-width"),
        ("a.dat", "0011010\n0020110\n0031110\n", "fixed-width"),
        ("a.dat", "P1 1 10101\nP2 2 01101\nP3 1 11101\n", "fixed-width"),
        ("a.con", "&INST\nNI=5\n&END\nP1 10101\n", "Winsteps control file"),
        ("a.jsonl", '{"a": 1, "b": 0}\n\n{"a": 1,\n', "line 3.*JSON"),
        ("a.json", WIDE.to_json(), "orient='records'"),
        ("a.sav", "$FL2", "SPSS"),
        ("a.csv", "1,0,2\n2,1,0\n0,1,1\n", "first row must hold column names"),
    ],
    ids=range(8),
)
def test_other_formats_are_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        irt.fit(saved(tmp_path, content, name))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [
                "id",
                "item",
                "resp",
                "freq",
                "group",
                "pattern",
                "NA",
                "0",
                "1",
                "9",
                "0110",
                "P1",
                "-",
                '"',
                '{"a":',
                "}",
                "[",
                "]",
            ]
            + [",", " ", "\n"] * 4
        ),
        max_size=30,
    )
)
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    try:
        responses = irt.read(saved(tmp_path_factory.getbasetemp(), "".join(pieces)))
    except InputError:
        return
    assert responses.scores.shape == (len(responses.ids), len(responses.items))


@pytest.mark.parametrize("name", ["Gender", "sex_f", "AgeGroup", "cov_1", "Grade level", "female", "wave"])
def test_a_covariate_is_refused_until_the_user_says_what_it_is(name):
    table = draw().assign(**{name: [0, 1] * 120})
    with pytest.raises(InputError, match=f"{name}.*--ignore.*--group-column.*--as-item"):
        irt.fit(table)
    for options in ({"ignore": [name]}, {"group_column": name}, {"items": ITEMS}):
        assert irt.fit(table, **options).deviance == irt.fit(draw()).deviance
    as_item = irt.fit(table, as_item=[name])
    assert [(note.kind, note.names) for note in as_item.warnings] == [("unrelated_item", [name])]
    assert irt.score(as_item.bank, table).persons.answered.min() == 7


@pytest.mark.parametrize(
    "columns",
    [
        list("ijklmn"),
        ["N1", "N2", "E1", "E2", "y", "x"],
        [f"class{number}" for number in range(6)],
        ["image", "usage", "sleep time", "task", "answer", "model"],
        ["Question 1", "Question 2", "item_3", "Item 4", "score5", "resp6"],
    ],
)
def test_items_with_ordinary_names_stay_items(columns):
    assert list(irt.fit(draw().set_axis(columns, axis=1)).steps) == columns


@pytest.mark.parametrize("others", [["EU"], ["Europe", "Asia"]])
def test_a_group_may_be_named_na(tmp_path, others):
    table = draw().assign(group=np.resize([*others, "NA"], 240))
    for data in (table, saved(tmp_path, table)):
        found = irt.fit(data, "1d-group")
        assert set(found.group_means) == {*others, "NA"}
    assert irt.score(found.bank, saved(tmp_path, table[table["group"] == "NA"].head(1))).persons.eap[
        0
    ] == pytest.approx(found.persons.eap[len(others)], abs=1e-3)


def test_na_is_no_group_where_it_marks_missing_scores(tmp_path):
    path = saved(tmp_path, WIDE.assign(group=["F", "M", None] * 80).to_csv(na_rep="NA"))
    with pytest.raises(InputError, match=r"row 4, column 'group'.*--na-is-group"):
        irt.fit(path, "1d-group")
    assert overheard_json("irt", "fit", path, "--model", "1d-group", "--na-is-group")["groups"] == [
        "F",
        "M",
        "NA",
    ]


def test_a_reversed_item_is_named_above_every_result_and_can_be_turned(tmp_path):
    path = saved(tmp_path, WIDE.assign(item2=2 - WIDE["item2"]))
    shown = overheard("irt", "fit", path, "--report", tmp_path / "report.html").stdout
    page = (tmp_path / "report.html").read_text()
    for text in (shown, page):
        assert 0 < text.index("--reverse item2") < text.index("Deviance")
    for result in (irt.fit(path), irt.compare(path), irt.find_second_dimension(path)):
        assert [(note["kind"], note["names"]) for note in result.to_dict()["warnings"]] == [
            ("reversed_item", ["item2"])
        ]
    bank = tmp_path / "bank.json"
    turned = overheard_json("irt", "fit", path, "--model", "1d-dif", "--reverse", "item2", "--bank", bank)
    assert_same(turned, CLEAN.to_dict())
    for options in ({}, {"reverse": "item2"}):
        assert irt.score(bank, path, **options).persons.wle == pytest.approx(CLEAN.persons.wle, abs=1e-3)
    test, plain = irt.AdaptiveTest(irt.equate(bank, bank).bank), irt.AdaptiveTest(CLEAN.bank)
    test.record("item2", 0)
    plain.record("item2", 2)
    assert test.ability == pytest.approx(plain.ability, abs=1e-3)


def test_the_table_the_plot_and_the_json_name_the_same_dif_items():
    from overheard.irt_report import figures as irt_figures
    from overheard.irt_report import tables as irt_tables

    generator, dif = np.random.default_rng(0), np.linspace(-1, 1, 20)
    abilities = generator.normal(0, 1, (400, 1)) - np.outer(np.arange(400) % 2, dif)
    fit = irt.fit(draw_scores(abilities, np.zeros((20, 1)), generator), "1d-dif", groups=["a", "b"] * 200)
    expected = [test.item for test in fit.dif_tests if test.p_holm < 0.05 and abs(test.dif) >= 0.43]
    assert 0 < len(expected) < sum(test.p_value < 0.05 for test in fit.dif_tests)
    rows = irt_tables.fit_listings(fit)[2].rows
    faces = irt_figures.dif_plot(fit).axes[0].collections[-1].get_facecolors()
    assert [row[0] for row in rows if row[-1] in ("moderate", "large")] == expected
    assert [item for item, face in zip(fit.steps, faces, strict=True) if face.min() < 1] == expected
    assert fit.to_dict()["dif_items"] == expected
    assert ", ".join(expected) in irt_tables.as_text(fit)


@pytest.mark.parametrize("option", ["--bank", "--persons", "--report"])
def test_a_full_disk_leaves_the_old_file(tmp_path, option):
    import resource

    table, old = saved(tmp_path, WIDE), saved(tmp_path, "precious", "old")
    done = overheard(
        *("irt", "fit", table, option, old, "--overwrite"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert done.returncode and str(old) in done.stderr and "Traceback" not in done.stderr
    assert (old.read_text(), len(list(tmp_path.iterdir()))) == ("precious", 2)
