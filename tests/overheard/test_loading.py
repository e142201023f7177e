"""A user's file is loaded once for each run, as it is on disk."""

import importlib
import pickle
import sys

import pytest

from overheard import AccessEnv, run, sweep

# The agent counts its slots, and the engine sends at a power that only that count can give.
BOTH = """
import overheard
SLOTS = []
class Agent(overheard.Agent):
    def act(self, seen):
        SLOTS.append(seen)
        return 1.0
class Engine(overheard.Engine):
    follows_link = True
    def propose(self):
        return overheard.Setting(min(len(SLOTS), 20), 4, 100)
"""
QUIET = {"pu.arrival_rate": 0, "guard.enabled": False}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "both.py").write_text(BOTH)
    (tmp_path / "other.py").write_text("import both\nclass Engine(both.Engine): pass")
    yield tmp_path
    for name in ("both", "access"):
        sys.modules.pop(name, None)


def powers(**options):
    return run(None, QUIET, slots=5, **options).table().su_power_dbm.tolist()


@pytest.mark.parametrize("engine", ["both.py:Engine", "other.py:Engine"])
def test_an_agent_and_an_engine_share_their_files_state_and_two_runs_do_not(folder, engine):
    for _ in range(2):
        assert powers(backend="slot", agent="both.py:Agent", engine=engine) == [1, 2, 3, 4, 5]


def test_they_share_it_in_the_sus_process(folder):
    assert powers(backend="zmq", agent="both.py:Agent", engine="both.py:Engine") == [1, 2, 3, 4, 5]


def test_a_class_given_as_such_shares_it_with_its_files_engine(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    both = importlib.import_module("both")
    assert powers(backend="slot", agent=both.Agent, engine="both.py:Engine") == [1, 2, 3, 4, 5]
    assert len(both.SLOTS) == 5 and sys.modules["both"] is both


def test_each_run_of_a_sweep_has_the_file_to_itself(folder):
    options = {"agent": "both.py:Agent", "engine": "both.py:Engine", "slots": 5}
    keys = QUIET | {"link.path_loss_db": 118}
    swept = sweep(None, keys, seeds=3, workers=1, figures=False, out="out", **options)
    alone = [run(None, keys, backend="slot", seed=seed, **options).summary() for seed in range(3)]
    assert [each["su_throughput"] for each in swept.runs] == [each["su_throughput"] for each in alone]
    assert all(each["su_throughput"] < 1 for each in alone)


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_module_edited_between_runs_takes_effect_at_once(folder, monkeypatch, is_imported):
    (folder / "mine.py").write_text(
        "import overheard, access\nclass A(overheard.Agent):\n    def act(self, seen): return access.P"
    )
    (folder / "access.py").write_text("P = 0.00")
    monkeypatch.syspath_prepend(folder)
    theirs = importlib.import_module("access") if is_imported else None
    for access in (0.25, 0.75):
        (folder / "access.py").write_text(f"P = {access}")
        assert set(run(agent="mine.py:A", backend="slot", slots=5).table().su_access) == {access}
    assert sys.modules.get("access") is theirs


def test_environments_with_one_engines_file_can_each_be_pickled(folder):
    environments = [AccessEnv(None, {"engine.name": "other.py:Engine"}) for _ in range(2)]
    for each in environments:
        each.reset(seed=0)
    for each in environments:
        assert pickle.loads(pickle.dumps(each)).step(10)[1] == each.step(10)[1]
