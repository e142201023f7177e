"""What an agent sees and chooses beyond the papers: slots, energy, IQ, its own setting, and metrics."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from overheard import (
    Agent,
    Decision,
    InputError,
    RunError,
    Setting,
    load_scenario,
    resume,
    run,
    sweep,
    write_report,
)
from overheard.record.writer import RecordWriter
from overheard.running.simulation import Simulation, all_agents

ADAPTING = f"{Path(__file__).parents[2]}/examples/agents/adapting.py:Adapting"
SENSING = {"sensing.enabled": True}
WATCHER = """
import numpy as np
from overheard import Agent

class Watcher(Agent):
    def act(self, seen):
        self.log("slot", seen.slot)
        self.log("energy", seen.energy_db)
        return float(seen.energy_db < 0.2)

    def learn(self, outcome):
        if outcome.sent:
            self.log("bytes", outcome.delivered_bytes)

class Listener(Agent):
    needs_iq = True

    def act(self, seen):
        self.log("power_db", 10 * np.log10(seen.iq.var(ddof=1)))
        return 0.0
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "watcher.py").write_text(WATCHER)
    return tmp_path / "watcher.py"


def choosing(decision, keys=None, slots=50):
    class Chooser(Agent):
        def act(self, seen):
            return decision(seen) if callable(decision) else decision

    scenario = load_scenario(None, {"run.backend": "slot", "pu.arrival_rate": 0} | (keys or {}))
    simulation = Simulation(scenario)
    with simulation.watched():
        simulation.advance(all_agents(scenario, Chooser), slots)
    return simulation.take_block()


@pytest.mark.parametrize("backend", ["slot", "zmq"])
def test_an_agent_sees_its_slot_energy_and_bytes_and_they_reach_the_export(backend, file, tmp_path):
    keys = SENSING | {"guard.enabled": False}
    finished = run(None, keys, agent=f"{file}:Watcher", backend=backend, slots=500, out=tmp_path / "run")
    table, text = finished.table(), io.StringIO()
    finished.export(text)
    assert pd.read_csv(io.StringIO(text.getvalue())).agent_bytes.equals(table.agent_bytes)
    assert (table.agent_slot == table.slot).all() and np.allclose(table.agent_energy, table.su_energy_db)
    assert (table.agent_bytes.isna() == (table.su_sent == 0)).all()
    summary = finished.summary()
    assert 8 * table.agent_bytes.sum() / (500 * summary["slot_s"]) == pytest.approx(summary["su_goodput_bps"])
    assert summary["agent_slot"] == 249.5
    # In noise, twice a window's energy is chi-square with 2 x 127 degrees of freedom.
    quiet = 10 ** (table.su_energy_db[table.pu_sent == 0] / 10)
    assert stats.kstest(254 * quiet, stats.chi2(254).cdf).pvalue > 0.001
    busy = table.su_sensed == "busy"
    assert table.su_energy_db[busy].min() >= table.su_energy_db[~busy].max() - 0.02


def test_the_sensed_iq_is_given_on_request_where_there_is_any(file, tmp_path):
    agent = f"{file}:Listener"
    table = run(None, SENSING, agent=agent, slots=40, out=tmp_path / "run").table()
    assert (table.agent_power_db - table.su_energy_db).std() < 0.01 < table.su_energy_db.std()
    with pytest.raises(InputError, match="back end slot does not have"):
        run(None, SENSING, agent=agent, backend="slot", out=tmp_path / "refused")
    with pytest.raises(InputError, match=r"sensing\.enabled"):
        run(None, agent=agent, out=tmp_path / "refused")


def test_one_agent_learns_when_and_how_alike_on_both_back_ends(tmp_path):
    keys = {"changes": [{"slot": 100, "link.path_loss_db": 115}]}
    on_slot, on_zmq = (
        run(None, keys, agent=ADAPTING, backend=name, slots=200, out=tmp_path / name)
        for name in ("slot", "zmq")
    )
    for finished in (on_slot, on_zmq):
        orders = finished.table().query("su_sent == 1").set_index("slot").su_modulation_order
        assert set(orders.loc[40:99]) == {256} and set(orders.loc[140:]) == {16}
    assert "agent_snr_db" in write_report(on_slot).read_text()
    assert (on_slot.path / "figures/metrics.csv").exists()


def test_a_setting_holds_for_its_own_slot_and_under_the_cap():
    block = choosing(lambda seen: Decision(1.0, Setting(99.0, 16, 200) if seen.slot % 2 else None))
    sent = block.su_tx[0, 1:5][["power_dbm", "modulation_order", "frame_bytes"]].tolist()
    assert sent == [(23, 16, 200), (17, 4, 100)] * 2


def test_the_scenarios_cap_holds_for_a_users_agent(tmp_path):
    keys = {"engine.max_power_dbm": 5, "su.power_dbm": 5}
    table = run(None, keys, agent=ADAPTING, backend="slot", slots=50, out=tmp_path).table()
    assert set(table.su_power_dbm[table.su_sent == 1]) == {5}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (Setting(float("nan"), 4, 100), "its power"),
        (Setting(0, 5, 100), "its order"),
        (Setting(0, 4, 10.5), "whole bytes"),
        (Setting(0, 2, 1500), r"raise mac\.data_s"),
        ("fast", "a setting is"),
    ],
)
def test_a_setting_that_cannot_be_sent_ends_the_run_with_its_cause(setting, cause):
    with pytest.raises(RunError, match=f"in slot 0 the agent chose .*{cause}"):
        choosing(Decision(1.0, setting))


@pytest.mark.parametrize(("name", "value"), [("=cmd", 1), ("x" * 33, 1), ("odds", "high"), ("odds", [1, 2])])
def test_a_bad_metric_is_the_agents_fault(name, value, tmp_path):
    class Careless(Agent):
        def act(self, seen):
            self.log(name, value)

    with pytest.raises(RunError, match="the agent failed in slot 0: ValueError"):
        run(agent=Careless, backend="slot", out=tmp_path)


@pytest.mark.parametrize("backend", ["slot", "zmq"])
def test_a_resumed_run_has_each_metric_once(backend, file, tmp_path):
    keys = SENSING | {"pu.mac": "jammer", "guard.enabled": False}
    finished = run(None, keys, agent=f"{file}:Watcher", backend=backend, slots=80, out=tmp_path / "run")
    whole = finished.table()
    finished.rewind(50)
    RecordWriter(finished.path).update(status="interrupted")
    assert resume(finished.path).table().equals(whole)


def test_metrics_reach_a_sweep_that_mixes_agents(tmp_path):
    result = sweep(vary={"agent": ["silent", ADAPTING]}, seeds=2, slots=200, out=tmp_path, workers=1)
    silent, adapting = result.means
    assert "agent_snr_db" not in silent and 25 < adapting["agent_snr_db"] < 32
    assert (tmp_path / "figures/agent_snr_db.pdf").exists()
