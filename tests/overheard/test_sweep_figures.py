"""What a sweep shows: goodput first, no interval without a spread, and a figure whatever the values."""

import base64
import itertools
import math
import re

import pandas as pd
import pytest
from commands import overheard, overheard_json
from hypothesis import example, given, settings
from hypothesis import strategies as st

from overheard import Sweep, load_scenario, run, sweep, write_report
from overheard.intervals import interval
from overheard.reproduce.verdicts import Estimate
from overheard.sweeping.plan import Plan, Point
from overheard.sweeping.report import write_sweep_report


def texts_in_figures(page):
    drawings = re.findall(r"svg\+xml;base64,([^\"]+)", page.read_text())
    return [re.findall("<!-- (.*) -->", base64.b64decode(each).decode()) for each in drawings]


def test_goodput_leads_where_the_share_of_slots_ranks_the_other_way(tmp_path):
    """In fades BPSK arrives in more slots than 16-QAM, and carries less."""
    keys = ["pu.arrival_rate=0", "link.fading=rayleigh", "link.path_loss_db=113", "agent.access=[1,1,1]"]
    options = [
        "--vary",
        "su.modulation_order=2,16",
        "--seeds",
        2,
        "--slots",
        200,
        "--workers",
        1,
        "--out",
        tmp_path,
    ]
    done = overheard("sweep", *(f"--set={key}" for key in keys), *options)
    header, *printed = (re.split(r"\s{2,}", line) for line in done.stdout.splitlines()[:3])
    means = pd.read_csv(tmp_path / "means.csv", index_col="su.modulation_order")
    assert header[2] == "SU goodput, kbit/s"
    assert [float(row[2].split()[0]) for row in printed] == pytest.approx(
        means.su_goodput_bps / 1e3, abs=0.05
    )
    assert (means.su_goodput_bps.idxmax(), means.su_throughput.idxmax()) == (16, 2)

    curves = pd.read_csv(tmp_path / "curves.csv").groupby("su.modulation_order", sort=False)
    assert list(curves.su_goodput_bps.mean()) == pytest.approx(list(means.su_goodput_bps))
    figures = texts_in_figures(tmp_path / "report.html")
    assert ["SU goodput, kbit/s" in texts for texts in figures] == [True, False, False, True, False]
    assert "no run has a value" in figures[2]
    for name in ("su_goodput_bps", "goodput_curves"):
        assert (tmp_path / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_report_draws_goodput_when_its_runs_differ_in_what_a_slot_carries(tmp_path):
    small, large = (
        run(
            None,
            {"su.modulation_order": order, "run.warmup_slots": 100},
            backend="slot",
            slots=200,
            out=tmp_path / f"{order}",
        )
        for order in (4, 16)
    )

    def goodput_lines(folder):
        drawn = pd.read_csv(folder / "figures/learning_curve.csv")
        return drawn[drawn.quantity == "SU goodput (kbit/s)"].groupby("series", sort=False).value

    write_report(large)
    assert not len(goodput_lines(large.path))
    write_report(small, large)
    expected = [each.summary()["su_goodput_bps"] / 1e3 for each in (small, large)]
    assert list(goodput_lines(small.path).last()) == pytest.approx(expected)


def test_seeds_that_do_not_differ_give_no_interval(tmp_path):
    options = [
        "--set",
        "pu.arrival_rate=0",
        "--set",
        "guard.enabled=false",
        "--agent",
        "fixed",
        "--set",
        "agent.access=[1,1,1]",
        "--seeds",
        3,
        "--slots",
        50,
    ]
    options += ["--no-figures", "--workers", 1, "--out", tmp_path]
    table, _, key = overheard("sweep", *options).stdout.partition("\n\n")
    assert "±" not in table
    assert table.count("(same)") == 3
    assert "every seed gave this value" in key
    [mean] = overheard_json("sweep", *options)["means"]
    assert {value for key, value in mean.items() if key.endswith(("_low", "_high"))} == {None}
    assert pd.read_csv(tmp_path / "curves.csv").filter(regex="_low|_high").isna().all(axis=None)


@given(st.floats(-1e9, 1e9), st.integers(2, 50))
def test_rounding_makes_no_interval(value, seeds):
    assert math.isnan(interval([value] * seeds).high)
    assert "±" not in format(Estimate.of([value] * seeds), ".3f")


def test_a_narrow_interval_does_not_read_as_zero():
    assert format(Estimate(0.5, 0.0000321), "+.3f") == "+0.500 ± 0.00003"


def test_a_logarithmic_axis_with_nothing_on_it(tmp_path):
    keys = {"pu.arrival_rate": 0, "link.fading": "rayleigh"}
    sweep(None, keys, vary={"link.doppler_hz": [1, 10, 50]}, seeds=2, slots=100, out=tmp_path, workers=1)
    assert {"no run has a value", "1", "10"} <= set(texts_in_figures(tmp_path / "report.html")[2])


numbers = st.integers() | st.floats() | st.sampled_from([0, 1, 100, -1])
anything = numbers | st.none() | st.booleans() | st.text(max_size=60) | st.lists(numbers, max_size=3)
values = st.lists(numbers, min_size=1, max_size=4) | st.lists(anything, min_size=1, max_size=3)
results = st.lists(
    st.none() | st.sampled_from([0.0, 1.0, "failed"]) | st.floats(1e-9, 1e9), min_size=1, max_size=5
)


@pytest.mark.filterwarnings("error", "ignore:Glyph")
@settings(max_examples=2)
@given(st.lists(values, max_size=2), results, st.integers(1, 2), st.sampled_from([1, 40]))
@example([[1, math.inf], ["_a", "$\\x$", "電"]], [0.0, None, 1e9], 2, 1)
@example([[1, 1000]], ["failed"], 1, 40)
def test_any_values_and_results_can_be_drawn(tmp_path_factory, columns, results, seeds, slots):
    vary = {
        f"agent.option{number}": list({repr(v): v for v in column}.values())
        for number, column in enumerate(columns)
    }
    scenario = load_scenario(None, {"run.slots": slots})
    points = [
        Point(dict(zip(vary, combination, strict=True)), scenario, {}, str(number))
        for number, combination in enumerate(itertools.product(*vary.values()))
    ]
    figures = ("su_goodput_bps", "su_throughput", "pu_throughput", "pu_mean_delay_slots")
    finished = {
        (point.id, seed): dict.fromkeys(figures, result)
        | {"seed": seed, "slots": slots, "slot_s": 0.003, "pu_protected": True}
        | dict.fromkeys(("su_deliveries_by_stretch", "su_bytes_by_stretch"), [seed] * min(slots, 20))
        for (point, seed), result in zip(itertools.product(points, range(seeds)), itertools.cycle(results))
        if result != "failed"
    }
    found = Sweep(tmp_path_factory.mktemp("odd"), Plan(vary, points, range(seeds), None), finished, [], 0)
    found.write_tables()
    assert len(texts_in_figures(write_sweep_report(found))) == (5 if finished else 3)
    assert len(pd.read_csv(found.path / "means.csv")) == len(points)
