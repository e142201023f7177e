"""Files that a release wrote must open whole in every later one. Add to these, and never remake them."""

import shutil
from pathlib import Path

import pandas as pd
from commands import overheard_json

from overheard import Run, irt, load_scenario, run, write_report
from overheard.wiring.radios.rig import rig_of

STORED = Path(__file__).parent / "stored"


def test_a_run_and_its_checkpoint_of_format_1(tmp_path):
    stored = Run(shutil.copytree(STORED / "run-format-1", tmp_path / "run"))
    expected = pd.read_csv(STORED / "run-format-1.csv")
    pd.testing.assert_frame_equal(stored.table()[expected.columns], expected, check_dtype=False)
    assert "Learning curve" in write_report(stored).read_text()
    resumed = run(stored.scenario, {"agent.checkpoint": stored.path}, out=tmp_path / "resumed")
    assert resumed.summary()["status"] == "finished"


def test_a_certificate_of_format_1():
    result = overheard_json("verify", STORED / "certificate-format-1.html")
    assert (result["verified"], result["verdict"], result["ability"]) == (True, "pass", [3.1779])


def test_a_bench_calibration_of_format_1():
    folder = STORED / "calibration-format-1"
    rig = rig_of(load_scenario(None, {"hardware.bench": folder / "bench.toml"}))
    assert (rig.turnaround_s, rig.bench.su_link_loss_db) == (0.03, 100.23)
    twin = load_scenario(folder / "emulator.toml")
    assert (twin.nodes["su-tx"].carrier_offset_hz, twin.mac.turnaround_s) == (-31274, 0.03)


def test_an_item_bank_of_format_1():
    assert irt.load_bank(STORED / "bank-format-1.json").sha256.startswith("8439628b229be176")
