import csv
import json

import numpy as np
import pytest
from commands import overheard
from scipy import stats
from typer.testing import CliRunner

from mac.observation import OBSERVATIONS, Arq
from overheard.cli.app import app
from overheard.reproduce.access import curves
from overheard.reproduce.access.claims import claims
from overheard.reproduce.access.measure import FULL, Effort, Measurements
from overheard.reproduce.access.policy import PolicyWatcher
from overheard.reproduce.verdicts import Estimate
from overheard.resolving.load import load_scenario
from overheard.running.simulation import Simulation, all_agents

TINY = Effort((0.0, 0.6, 0.9), 100, {"Q-learning": 3, "DQN": 2, "DDPG": 2, "greedy": 2})


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_small_reproduction_writes_figures_that_follow_from_its_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("overheard.reproduce.access.reproduce.QUICK", TINY)
    printed = CliRunner().invoke(app, ["reproduce", "access", "--quick", "--out", str(tmp_path)]).stdout
    result = json.loads((tmp_path / "reproduction.json").read_text())
    for text in (printed, result["cut_short"], (tmp_path / "report.html").read_text()):
        assert "cut short: 100 slots a run in place of 30,000" in text
    assert FULL.cut_short is None
    assert all(claim["found"] in printed for claim in result["claims"])
    assert rows_of(tmp_path / "claims.csv") == result["claims"]
    assert {claim["source"] for claim in result["claims"]} >= {f"Figure {number}" for number in range(2, 9)}
    for number in range(2, 9):
        assert (tmp_path / f"figure-{number}.pdf").read_bytes().startswith(b"%PDF")
        assert (tmp_path / f"figure-{number}.png").read_bytes().startswith(b"\x89PNG")
        labels = " ".join(row["curve"] for row in rows_of(tmp_path / f"figure-{number}.csv"))
        assert ("true queue" in labels) == (number == 7)

    points = {(row["curve"], row["arrival_rate"]): row for row in rows_of(tmp_path / "figure-3.csv")}
    assert float(points["NACK back-off [5]", "0.6"]["su_throughput"]) == pytest.approx(0.0667, abs=5e-5)
    where = curves.Q_LEARNING[50].label, "0.0"
    runs = [row for row in rows_of(tmp_path / "runs.csv") if row["figure"] == "2"]
    earned = [float(row["su_throughput"]) for row in runs if (row["curve"], row["arrival_rate"]) == where]
    band = float(points[where]["low"]), float(points[where]["high"])
    assert band == pytest.approx(tuple(stats.ttest_1samp(earned, 0).confidence_interval()), abs=1e-6)


def test_a_directory_in_use_is_refused(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    done = overheard("reproduce", "access", "--quick", "--out", tmp_path)
    assert done.returncode == 2
    assert "never overwritten" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    ("samples", "verdict"),
    [
        ([0.1, 0.11, 0.12], "agrees"),
        ([-0.1, -0.11, -0.12], "disagrees"),
        ([0.3, 0.1, 0], "unclear"),
        ([0], "disagrees"),
    ],
)
def test_a_verdict_needs_the_whole_interval(samples, verdict):
    assert Estimate.of(samples).is_positive() == verdict


@pytest.mark.parametrize(("dqn_throughput", "verdict"), [(0.6, "agrees"), (0.4, "disagrees")])
def test_verdicts_follow_the_measurements(dqn_throughput, verdict):
    keys = ("su_throughput", "pu_final_queue", "access_none", "access_ack", "access_nack", "settled_slot")
    runs = {curve: [dict.fromkeys(keys, 0.5)] * 6 for curve in curves.CURVES}
    runs[curves.DQN[10]] = [dict.fromkeys(keys, dqn_throughput)] * 6
    verdicts = {claim.claim: claim.verdict for claim in claims(Measurements(TINY, runs))}
    assert verdicts["r = 10 is best for DQN."] == verdicts["DQN beats greedy and NACK back-off."] == verdict
    assert verdicts["DQN and Q-learning do about as well."] == "disagrees"
    assert verdicts["r = 1, 2, 10 and 50 differ only slightly."] == "agrees"


def test_the_watcher_finds_the_policy_and_when_it_settled():
    keys = {"run.backend": "slot", "run.slots": 4000, "run.warmup_slots": 2000, "guard.enabled": False}
    scenario = load_scenario(keys)
    simulation, watcher = Simulation(scenario), PolicyWatcher(scenario)
    for access, slots in (([0.9, 0.9, 0], 1300), ([0.5, 0.25, 0.125], 2700)):
        simulation.advance(all_agents(load_scenario(keys, {"agent.access": access})), slots)
        watcher.add(simulation.take_block())
    assert watcher.summary() == {
        "access_none": 0.5,
        "access_ack": 0.25,
        "access_nack": 0.125,
        "settled_slot": 1500,
    }


def test_the_true_queue_reaches_the_reward_and_not_the_decision():
    curve = curves.CQI_TRUE_QUEUE
    scenario = load_scenario({"run.backend": "slot", **curves.SYSTEMS[curve.system], **curve.overrides})
    [[agent]] = agents = all_agents(scenario)
    Simulation(scenario).advance(agents, 500)
    visited = [OBSERVATIONS[state].arq for state in np.flatnonzero(agent.state()["visits"])]
    assert set(visited) == {Arq.MISSED, Arq.HIDDEN}
