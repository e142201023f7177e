import base64
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from commands import overheard, overheard_json
from reference import fixed

from overheard import InputError, Run, run, write_report


def test_the_summary_follows_from_the_export(tmp_path):
    options = ["--backend", "slot", "--slots", 70_000, "--set", "run.warmup_slots=40000", "--out", tmp_path]
    summary = overheard_json("run", *options)
    table = pd.read_csv(io.StringIO(overheard("export", tmp_path).stdout))
    fixed_columns = (
        "slot pu_queue pu_sent su_sent su_delivered arq cqi su_power_dbm su_modulation_order su_frame_bytes"
    )
    assert list(table.columns[:10]) == fixed_columns.split()
    assert table.slot.tolist() == list(range(summary["slots"])) == list(range(70_000))
    counted = table[40_000:]
    assert summary["su_throughput"] == pytest.approx(counted.su_delivered.mean())
    assert summary["pu_throughput"] == pytest.approx((counted.arq == "ack").mean())
    assert summary["pu_final_queue"] == table.pu_arrivals.sum() - table.pu_delivered.sum()
    waits = table.slot[table.pu_delivered == 1].to_numpy()
    waits = waits - table.slot[table.pu_arrivals == 1].to_numpy()[: len(waits)]
    assert summary["pu_mean_delay_slots"] == pytest.approx(
        waits[-counted.pu_delivered.sum() :].mean(), rel=0.005
    )
    frames_per_slot = 2
    assert summary["su_goodput_bps"] == pytest.approx(
        summary["su_throughput"] * frames_per_slot * 800 / summary["slot_s"]
    )
    assert summary["realtime_factor"] == pytest.approx(summary["slots_per_s"] * summary["slot_s"])


def test_a_packet_that_vanishes_or_repeats_is_counted(tmp_path):
    finished = run(None, {"pu.arrival_rate": 1.0}, backend="slot", agent="silent", slots=10, out=tmp_path)
    rows = finished.block(0, 10).pu_rx[0]
    rows["delivered"][4] = False
    (tmp_path / "logs/pu-rx.bin").write_bytes(rows.tobytes())
    assert (finished.summary()["pu_lost"], finished.summary()["pu_misordered"]) == (1, 5)


def test_a_directory_is_never_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="never overwritten"):
            run(backend="slot", out=out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_runs_without_a_name_get_a_directory_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = {run(backend="slot", slots=5).path for _ in range(2)}
    assert paths == set(Path("runs").iterdir()) and len(paths) == 2


def test_logs_cut_in_the_middle_of_a_row_give_the_whole_slots(tmp_path):
    finished = run(backend="slot", slots=100, out=tmp_path)
    whole, log = finished.table(), tmp_path / "logs/su-tx.bin"
    log.write_bytes(log.read_bytes()[:-3])
    assert finished.table().equals(whole[:99])
    log.write_bytes(b"")
    assert (finished.summary()["slots"], finished.summary()["su_throughput"]) == (0, None)
    assert "0 slots" in write_report(tmp_path).read_text()


def test_what_is_no_run_or_a_newer_one_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a run directory"):
        Run(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer Overheard"):
        Run(tmp_path)


def test_the_demo_learns_follows_a_fade_and_is_graded_and_its_report_stands_alone(tmp_path):
    summary = overheard_json("demo", "--out", tmp_path)
    assert summary["su_throughput"] > 0.45
    assert (summary["backend"], summary["pu_protected"], summary["pu_lost"]) == ("zmq", True, 0)
    order = Run(tmp_path).table().su_modulation_order
    assert order[500:600].median() < min(order[200:300].median(), order[800:].median())
    assert summary["exam"].startswith("pass") and Path(summary["certificate"]).is_file()
    page = (tmp_path / "report.html").read_text()
    figures = dict(re.findall(r'<img alt="([^"]+)" src="data:image/svg\+xml;base64,([^"]+)"', page))
    assert list(figures) == [
        "Learning curve",
        "PU queue and delay",
        "Engine setting",
        "Slot timeline",
        "Constellations",
        "Waterfall",
    ]
    assert set(re.findall(r'\b(?:src|href)="(.{5})', page)) == {"data:"}
    assert b"best memoryless policy: 0.516" in base64.b64decode(figures["Learning curve"])
    assert b"SU data" in base64.b64decode(figures["Constellations"])


def test_a_report_overlays_runs_and_their_names_stay_text(tmp_path):
    first = run(None, fixed(0.3, [1, 1, 0]), backend="slot", out=tmp_path / "<b>$x^")
    second = run(None, {"pu.traffic": "bursty"}, backend="slot", slots=1, out=tmp_path / "second")
    page = Path(overheard_json("report", first.path, second.path)["report"]).read_text()
    assert "second (slot)" in page and "&lt;b&gt;$x^" in page and "<b>" not in page
    assert "No theory is drawn" in write_report(second).read_text()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import overheard.cli.app", "numpy pydantic zmq"),
        (
            "import overheard; overheard.run(backend='slot', slots=9)",
            "numba torch matplotlib pandas distributed",
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(tmp_path, code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stdout.split()
    assert not set(loaded) & set(unwanted.split())


def test_a_cap_broken_early_is_not_forgiven_and_is_named(tmp_path):
    (tmp_path / "early.py").write_text(
        "from overheard import Agent\n\nclass Early(Agent):\n    left = 100\n\n"
        "    def act(self, seen):\n        self.left -= 1\n        return float(self.left > 0)\n"
    )
    options = ["--backend", "slot", "--slots", 400, "--set", "guard.max_pu_delay_slots=2"]
    done = overheard(
        "run", *options, "--set", "guard.enabled=false", "--agent", "early.py:Early", cwd=tmp_path
    )
    assert "NO: its mean delay is over the cap of 2 slots" in done.stdout


def test_the_folder_of_a_sweep_or_an_exam_is_no_run_and_its_page_is_named(tmp_path):
    (tmp_path / "certificate.html").touch()
    assert "its results are in certificate.html" in overheard("report", ".", cwd=tmp_path).stderr
