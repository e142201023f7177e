import os
import shutil
from pathlib import Path

import pytest
from killing import killed_copy
from reference import HYBRID

from overheard import InputError, Run, RunError, resume, run
from overheard.record.writer import RecordWriter

BUSY = HYBRID | {"pu.count": 2, "channel.feedback_loss": 0.1, "channel.ack_loss": 0.1}
DRIFTING = {
    "channel.preset": "pluto",
    "nodes.pu-rx.clock_offset_ppm": -25,
    "nodes.su-tx.clock_offset_ppm": 25,
}
MARGINAL = {
    "link.fading": "rayleigh",
    "link.path_loss_db": 120,
    "pu.path_loss_db": 122,
    "mac.data_s": 0.004,
    "sensing.enabled": True,
    "mac.feedback": "hybrid",
    "channel.p_stay_good": 0.8,
    "channel.ack_loss": 0.2,
}
STORED = Path(__file__).parent / "stored"
AGENT = """
import random
import overheard
class Mine(overheard.Agent):
    def act(self, seen):
        return {}
"""


def logs(run):
    return {log.name: log.read_bytes() for log in (run.path / "logs").iterdir()}


@pytest.mark.parametrize(
    ("backend", "overrides"),
    [
        ("slot", BUSY | {"engine.name": "ga"}),
        ("slot", MARGINAL | {"engine.name": "gps"}),
        ("zmq", MARGINAL | DRIFTING | {"engine.name": "model", "channel.feedback_loss": 0.3}),
    ],
)
def test_a_resumed_run_ends_as_if_it_had_never_stopped(tmp_path, backend, overrides):
    whole = run(None, overrides, backend=backend, slots=400, out=tmp_path / "whole")
    killed = killed_copy(whole, tmp_path / "killed", 0.7)
    assert 250 < killed.slots < 300
    resumed = resume(killed)
    assert resumed.summary()["status"] == "finished"
    assert logs(resumed) == logs(whole)
    checkpoints = [(each.path / "checkpoints/su-tx.npz").stat().st_size for each in (whole, resumed)]
    assert checkpoints[0] == checkpoints[1]


@pytest.mark.parametrize(("backend", "refusal"), [("slot", InputError), ("zmq", RunError)])
def test_an_agent_that_does_not_repeat_is_refused_and_nothing_is_lost(tmp_path, backend, refusal):
    (tmp_path / "mine.py").write_text(AGENT.format("random.random()"))
    whole = run(backend="slot", agent=f"{tmp_path}/mine.py:Mine", slots=100, out=tmp_path / "whole")
    killed = killed_copy(whole, tmp_path / "killed", 0.5)
    scenario = killed.path / "scenario.toml"
    scenario.write_text(scenario.read_text().replace('"slot"', f'"{backend}"'))
    before = killed.table()
    with pytest.raises(refusal, match="does not repeat its decisions"):
        resume(killed.path)
    assert killed.table().equals(before)


def test_a_run_that_is_still_going_is_not_resumed(tmp_path):
    killed = killed_copy(run(backend="slot", slots=100, out=tmp_path / "whole"), tmp_path / "killed", 0.5)
    with RecordWriter(killed.path).in_use(), pytest.raises(InputError, match="still going"):
        resume(killed)


def test_a_run_repeats_from_its_directory_after_its_files_have_changed(tmp_path):
    agent, trace = tmp_path / "mine.py", tmp_path / "load.csv"
    agent.write_text(AGENT.format(0.5))
    trace.write_text("arrivals\n" + "1\n0\n0\n0\n" * 20)
    first = run(None, {"pu.trace": trace}, backend="slot", agent=f"{agent}:Mine", out=tmp_path / "first")
    agent.write_text(AGENT.format(0.125))
    trace.unlink()
    assert run(first.path, out=tmp_path / "again").table().equals(first.table())


@pytest.mark.parametrize("is_killed_in_migration", [False, True])
def test_a_run_of_release_0_1_goes_on_if_its_slots_repeat(tmp_path, monkeypatch, is_killed_in_migration):
    whole = Run(STORED / "run-0.1.0-clean")
    killed = killed_copy(whole, tmp_path / "killed", 0.5)
    if is_killed_in_migration:
        before, replace = killed.table(), Path.replace

        def replace_but_one(path, target):
            if path.name == "su-tx.migrated":
                raise KeyboardInterrupt
            return replace(path, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", replace_but_one)
            resume(killed)
        assert Run(killed.path).table().equals(before)
    resumed = resume(killed)
    assert resumed.table().equals(whole.table())
    assert list(resumed.manifest["continued_by"].values()) == [150]


def test_a_run_of_release_0_1_that_would_go_otherwise_is_refused_for_that_cause(tmp_path):
    killed = killed_copy(Run(STORED / "run-0.1.0-starved"), tmp_path / "killed", 0.9)
    before = logs(killed), killed.manifest
    with pytest.raises(InputError, match=r"begun by Overheard 0\.1\.0") as refusal:
        resume(killed)
    assert "agent or engine" not in str(refusal.value)
    assert (logs(killed), killed.manifest) == before


def test_a_run_that_lists_no_files_is_not_repeated_with_a_module_saved_since(tmp_path):
    (tmp_path / "mine.py").write_text("import level" + AGENT.format("level.P"))
    (tmp_path / "level.py").write_text("P = 0.5")
    first = run(backend="slot", agent=f"{tmp_path}/mine.py:Mine", slots=20, out=tmp_path / "first")
    (first.path / "inputs.jsonl").unlink()
    shutil.rmtree(first.path / "inputs")
    assert run(first.path, out=tmp_path / "again").table().equals(first.table())
    os.utime(tmp_path / "level.py", (0, (tmp_path / "level.py").stat().st_mtime + 60))
    with pytest.raises(InputError, match=r"level\.py was saved after the run began"):
        run(first.path, out=tmp_path / "refused")
