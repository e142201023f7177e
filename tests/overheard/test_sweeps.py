import base64
import csv
import json
import re
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import OVERHEARD, overheard, overheard_json
from scipy import stats
from sweeps import Arrivals, eventually, is_gone, starts, untimed, waiting_agent

from overheard import InputError, load_scenario, run
from overheard.sweeping.grid import run_grid
from overheard.sweeping.jobs import make_jobs
from overheard.sweeping.plan import make_plan
from overheard.sweeping.report import write_sweep_report
from overheard.sweeping.results import Sweep
from overheard.sweeping.store import opened
from overheard.sweeping.sweep import SweepError, sweep

SMALL = {
    "vary": {"pu.arrival_rate": [0.2, 0.4]},
    "seeds": 2,
    "agent": "silent",
    "slots": 50,
    "figures": False,
    "workers": 1,
}


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def alone(tmp_path, keys, **options):
    summary = run(None, keys, out=tmp_path / "alone", **options).summary()
    shutil.rmtree(summary.pop("run_dir"))
    return summary


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    (folder / "=<b>$x^$.py").write_text(
        "from overheard import Agent\nclass A(Agent):\n"
        "    def act(self, seen):\n        print(end='.')\n        return 1"
    )
    options = ["--vary", "agent=q-learning,=<b>$x^$.py:A", "--vary", "pu.arrival_rate=0.4,0.2", "--seeds", 3]
    return folder, overheard_json("sweep", *options, "--seed", 5, "--slots", 500, "--out", "out", cwd=folder)


def test_each_run_is_the_run_with_its_seed(swept, tmp_path):
    runs = swept[1]["runs"]
    assert [(each["pu.arrival_rate"], each["seed"]) for each in runs] == 2 * [
        (rate, seed) for rate in (0.4, 0.2) for seed in (5, 6, 7)
    ]
    for each in runs[:6]:
        keys = {"pu.arrival_rate": each["pu.arrival_rate"]}
        expected = alone(tmp_path, keys, backend="slot", agent="q-learning", slots=500, seed=each["seed"])
        assert untimed([each]) == untimed([expected | keys])


def test_the_tables_follow_from_the_runs(swept):
    out, found = swept[0] / "out", swept[1]
    throughputs = [each["su_throughput"] for each in found["runs"]]
    assert [float(row["su_throughput"]) for row in rows(out / "runs.csv")] == throughputs
    curves = np.reshape([float(row["su_throughput"]) for row in rows(out / "curves.csv")], (4, -1))
    for row, samples, curve in zip(
        rows(out / "means.csv"), np.reshape(throughputs, (4, 3)), curves, strict=True
    ):
        low, high = stats.ttest_1samp(samples, 0).confidence_interval()
        written = [float(row[f"su_throughput{end}"]) for end in ("", "_low", "_high")]
        assert written == pytest.approx([samples.mean(), low, high])
        assert curve.mean() == pytest.approx(samples.mean())


def test_figures_are_written_and_names_stay_text(swept):
    out = swept[0] / "out"
    for name in ("su_throughput", "pu_mean_delay_slots", "curves"):
        assert (out / f"figures/{name}.pdf").read_bytes().count(b"/MediaBox [ 0 0 252 ") == 1  # 3.5 in
        assert (out / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
    page = (out / "report.html").read_text()
    assert "=&lt;b&gt;$x^$.py:A" in page
    assert "<b>" not in page
    assert rows(out / "runs.csv")[-1]["agent"] == "'=<b>$x^$.py:A"


def test_figures_name_a_class_without_its_path_and_number_logarithmic_axes_plainly(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from overheard import Agent\nclass Rude(Agent):\n    def act(self, seen): return 1"
    )
    vary = {"agent": [f"{tmp_path}/mine.py:Rude", {"name": "greedy"}], "pu.arrival_rate": [0.01, 0.9]}
    sweep(None, {"guard.enabled": False}, vary=vary, seeds=2, slots=500, out=tmp_path / "out", workers=1)
    drawings = re.findall(r"svg\+xml;base64,([^\"]+)", (tmp_path / "out/report.html").read_text())
    throughput, delay = (re.findall("<!-- (.*) -->", base64.b64decode(svg).decode()) for svg in drawings[1:3])
    assert {"Rude", "greedy", "0.01", "0.1", "1", "10", "100"} <= set(delay)
    assert not [text for text in throughput + delay if "$" in text or "\N{MINUS SIGN}" in text]


def test_every_agent_meets_the_same_arrivals():
    keys = {"run.backend": "slot", "run.slots": 300, "pu.traffic": "bursty"}
    scenarios = [
        load_scenario(None, keys | {"agent.name": agent, "run.seed": seed})
        for seed in (0, 1)
        for agent in ("silent", "belief", "q-learning")
    ]
    arrivals = [tuple(summary["arrivals"]) for summary in run_grid(scenarios, watchers=[Arrivals], workers=1)]
    assert arrivals == 3 * [arrivals[0]] + 3 * [arrivals[3]]
    assert arrivals[0] != arrivals[3]


def test_deep_agents_advance_together_and_still_equal_their_runs_alone(tmp_path):
    result = sweep(
        vary={"agent": ["dqn", "ddpg"]}, seeds=3, slots=150, out=tmp_path / "out", workers=1, figures=False
    )
    for each in result.runs[1::3]:
        expected = alone(tmp_path, {}, backend="slot", agent=each["agent"], slots=150, seed=each["seed"])
        assert untimed([each]) == untimed([expected])
    scenarios = [result.plan.points[0].with_seed(seed) for seed in range(130)]
    assert [len(job.places) for job in make_jobs(scenarios, [], 2)] == [33, 33, 32, 32]


def test_a_sweep_on_zmq_agrees_with_slot_where_links_are_clean(tmp_path):
    options = {"vary": {"run.backend": ["slot", "zmq"]}, "seeds": 1, "slots": 60, "figures": False}
    on_slot, on_zmq = sweep(None, {"agent.access": [1, 1, 0]}, out=tmp_path, **options).runs
    assert on_zmq["backend"] == "zmq"
    assert on_zmq.keys() >= on_slot.keys()
    assert 0 < on_zmq["su_throughput"] == on_slot["su_throughput"]


def test_more_seeds_and_values_extend_a_sweep_and_a_torn_line_is_run_again(tmp_path):
    first = sweep(out=tmp_path, **SMALL)
    journal = tmp_path / "finished.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    wider = SMALL | {"vary": {"pu.arrival_rate": [0.1, 0.2, 0.4]}, "seeds": 3}
    second = sweep(out=tmp_path, **wider)
    assert (second.resumed, len(second.runs), len(rows(tmp_path / "runs.csv"))) == (3, 9, 9)
    assert all(each in second.runs for each in first.runs[:3])
    assert sweep(out=tmp_path, **wider).resumed == 9

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for change, message in [
        ({"slots": 60}, "run.slots is 50 there and 60 here"),
        ({"seeds": 2}, "it has seed 2"),
        ({"vary": {"pu.arrival_rate": [0.1, 0.2]}}, "pu.arrival_rate is 0.4 there"),
    ]:
        with pytest.raises(InputError, match=message):
            sweep(out=tmp_path, **wider | change)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "mine", "no readable sweep.json"),
        ("sweep.json", "[1]", "no readable sweep.json"),
        ("sweep.json", '{"format": "overheard sweep", "format_version": 2}', "newer Overheard"),
    ],
)
def test_a_directory_of_something_else_is_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        sweep(out=tmp_path, **SMALL)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, content)]


def test_nothing_starts_if_the_last_combination_is_bad(tmp_path):
    with pytest.raises(InputError, match=r"pu\.arrival_rate=2"):
        sweep(out=tmp_path / "out", **SMALL | {"vary": {"pu.arrival_rate": [0.1, 2]}})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"vary": {"agent": ["greedy", "belief"], "agent.collision_weight": [1]}},
            "give one agent an option",
        ),
        ({"vary": {"pu.arrival_rate": ["0.1:0.9:0.1"]}}, "takes no range"),
        ({"agent": "belief,greedy"}, "--vary agent=belief,greedy"),
        ({"seeds": range(3)}, "how many to run"),
        ({"vary": ["pu.arrival_rate=0.2"]}, "dict of lists"),
    ],
)
def test_a_first_guess_at_the_syntax_is_put_right(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        sweep(out=tmp_path, **SMALL | options)


def test_when_every_run_fails_no_others_are_spoken_of(tmp_path):
    (tmp_path / "a.py").write_text("from overheard import Agent\nclass A(Agent): pass")
    with pytest.raises(SweepError, match=r"4 of 4 runs failed.*\. Repeating the command"):
        sweep(out=tmp_path / "out", **SMALL | {"agent": f"{tmp_path}/a.py:A"})


def test_a_stored_sweep_of_format_1_gives_its_tables_again(tmp_path, monkeypatch):
    """Never remake it. A later release opens it, but does not mix its own runs with those."""
    stored = Path(__file__).parent / "stored/sweep-format-1"
    out = shutil.copytree(stored, tmp_path / "out", ignore=shutil.ignore_patterns("*.csv"))
    manifest = json.loads((stored / "sweep.json").read_text())
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99")
    plan = make_plan(None, {"run.slots": 100}, manifest["vary"], manifest["seeds"])
    longer = replace(plan, seeds=range(3))
    with pytest.raises(InputError, match=r"version is 0\.1\.0 there and 99 here"), opened(out, longer):
        pass
    with opened(out, plan) as journal:
        found = Sweep(out, plan, journal.finished, [], 0)
    found.write_tables()
    assert "SU goodput" in write_sweep_report(found).read_text()
    for name in ("runs.csv", "means.csv", "curves.csv"):
        expected = pd.read_csv(stored / name)
        for low in expected.filter(regex="_low$"):  # that release wrote an interval of no width
            high = low.replace("_low", "_high")
            expected.loc[expected[low] == expected[high], [low, high]] = np.nan
        pd.testing.assert_frame_equal(pd.read_csv(out / name)[expected.columns], expected)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_leaves_no_worker_and_goes_on_where_it_was(tmp_path, blow):
    agent, out = waiting_agent(tmp_path, tmp_path / "code"), tmp_path / "out"
    options = {"agent": agent, "seeds": 4, "slots": 100, "workers": 1, "out": out}
    command = [*OVERHEARD, "sweep", *(f"--{key}={value}" for key, value in options.items())]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: len(starts(tmp_path)) == 3)
            with pytest.raises(InputError, match="another sweep is running"):
                sweep(**options)
        finally:
            process.send_signal(blow)
        said = process.stderr.read()
    eventually(lambda: all(map(is_gone, starts(tmp_path))))
    assert "Traceback" not in said
    assert blow == signal.SIGKILL or "2 finished runs are kept" in said

    (tmp_path / "hold").unlink()
    resumed = sweep(**options, figures=False)
    assert (resumed.resumed, len(starts(tmp_path))) == (2, 5)
    expected = [alone(tmp_path, {}, backend="slot", agent=agent, slots=100, seed=seed) for seed in range(4)]
    assert untimed(resumed.runs) == untimed(expected)

    (tmp_path / "code/neighbour.py").write_text("ACCESS = 0.25\n")
    with pytest.raises(InputError, match=r"agent\.name is waiting\.py:Waiting with content"):
        sweep(**options)


def test_runs_that_raise_or_crash_do_not_lose_the_others(tmp_path):
    (tmp_path / "frail.py").write_text(
        "import os\nfrom overheard import Agent, AgentOptions\n"
        "class Frail(Agent):\n"
        "    class Options(AgentOptions):\n        fate: str\n"
        "    def act(self, seen):\n"
        "        if self.context.options.fate == 'crash': os._exit(9)\n"
        "        return {'live': 1}[self.context.options.fate]\n"
    )
    options = [
        "--agent",
        "frail.py:Frail",
        "--vary",
        "agent.fate=raise,crash,live",
        "--seeds",
        1,
        "--workers",
        1,
    ]
    done = overheard("sweep", *options, "--out", "out", "--no-figures", "--json", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert done.returncode == 1
    assert [each["agent.fate"] for each in found["runs"]] == ["live"]
    assert [each["seeds"] for each in found["means"]] == [0, 0, 1]
    assert "frail.py, line 8" in found["failed"][0]["error"]
    assert "exit status 9" in found["failed"][1]["error"]
    assert "2 of 3 runs failed" in done.stderr
    assert "Traceback" not in done.stderr


def test_agents_whose_neighbours_share_a_name_each_get_their_own(tmp_path):
    for access in (0, 1):
        (tmp_path / f"{access}").mkdir()
        (tmp_path / f"{access}/twin.py").write_text(f"ACCESS = {access}")
        (tmp_path / f"{access}/a.py").write_text(
            "from overheard import Agent\nimport twin\n"
            "class A(Agent):\n    def act(self, seen): return twin.ACCESS"
        )
    agents = [f"{tmp_path}/{access}/a.py:A" for access in (0, 1)]
    options = SMALL | {"vary": {"agent": agents}, "seeds": 1}
    result = sweep(None, {"pu.arrival_rate": 0}, out=tmp_path / "out", **options)
    assert [each["su_throughput"] > 0 for each in result.runs] == [False, True]

    lone_runs = [alone(tmp_path, {}, backend="slot", agent=agent, slots=100) for agent in agents]
    assert [each["su_throughput"] > 0 for each in lone_runs] == [False, True]
    again = sweep(None, {"pu.arrival_rate": 0}, out=tmp_path / "after lone runs", **options)
    assert untimed(again.runs) == untimed(result.runs)
