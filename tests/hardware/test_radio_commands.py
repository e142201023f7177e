"""The commands, as processes. "Real" benches here have the addresses of virtual radios on loopback."""

import csv
import io
import json
import signal
import subprocess
import time

import psutil
import pytest
from commands import OVERHEARD, overheard, overheard_json
from virtual_radios import QUICK, as_if_real, bench_file, need, on_bench, served

from mac.slot_plan import Setting
from mac.tuning import Burst
from overheard import InputError, Run, load_scenario
from overheard.bench.calibration import calibrate
from overheard.record.slot_view import count_losses
from overheard.running.backends.registry import backend_of
from overheard.running.launch import launch
from overheard.running.simulation import simulate
from overheard.wiring.network import slot_plan

PAIR = "virtual-pluto-pair"
# A turnaround that a busy machine can hold on the wall clock.
ROOMY = {"turnaround_s": 0.25, "block_s": 0.025}


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        command = [*OVERHEARD, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_slots(out):
    return lambda: (out / "run.json").exists() and Run(out).slots > 2


def left_silent(out):
    return [radio["left_silent"] for radio in Run(out).manifest["radios"].values()]


def test_nodes_started_by_hand_in_any_order_give_the_run(start, tmp_path):
    need("pluto")
    options = ["--bench", bench_file(tmp_path, PAIR, **QUICK), "--slots", 30]
    nodes = [start("node", "pu-tx", *options)]
    recorder = start("emulator", *options, "--out", tmp_path / "run", "--json")
    nodes.append(start("node", "pu-rx", "--backend", "hardware", *options))
    stdout, stderr = recorder.communicate(timeout=200)
    assert [recorder.returncode, *(node.wait(60) for node in nodes)] == [0, 0, 0], stderr
    summary, expected = json.loads(stdout), simulate(load_scenario({"run.backend": "slot", "run.slots": 30}))
    for key in ("slots", "su_throughput", "pu_throughput", "collisions", "invalid_slots"):
        assert summary[key] == expected[key]
    assert summary["realtime_factor"] == pytest.approx(summary["slots_per_s"] * summary["slot_s"])
    assert Run(tmp_path / "run").manifest["hardware"]["collisions"] == "baseband"
    assert "collisions were formed in baseband" in stderr
    assert left_silent(tmp_path / "run") == [True, True]


@pytest.mark.parametrize(("device", "blow"), [("pluto", signal.SIGINT), ("soapy", signal.SIGTERM)])
def test_a_signal_leaves_every_radio_silent_and_the_record_open(start, tmp_path, device, blow):
    need(device)
    out = tmp_path / "run"
    run = start("run", "--bench", bench_file(tmp_path, PAIR, device=device), "--slots", 100_000, "--out", out)
    wait_for(has_slots(out), run)
    children = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(blow)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert not any(child.is_running() for child in children)
    assert Run(out).summary()["status"] == "interrupted" and left_silent(out) == [True, True]


@pytest.mark.parametrize("cause", ["unplugged", "exception"])
def test_a_failure_is_named_and_leaves_every_radio_silent(tmp_path, cause):
    need("pluto")
    (tmp_path / "bad.py").write_text(
        "from overheard import Agent\n\nclass Bad(Agent):\n    left = 5\n\n"
        "    def act(self, seen):\n        self.left -= 1\n        return 0 / self.left\n"
    )
    faults = [{"radio": "receivers", "kind": "unplug", "slot": 5}] if cause == "unplugged" else []
    agent = "belief" if faults else f"{tmp_path}/bad.py:Bad"
    bench, out = bench_file(tmp_path, PAIR, {"faults": faults}), tmp_path / "run"
    done = overheard("run", "--bench", bench, "--agent", agent, "--out", out)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert ("receivers: the Pluto at ip:127.0.0.1" if faults else "ZeroDivisionError") in done.stderr
    assert Run(out).summary()["status"] == "failed" and Run(out).slots >= 3
    assert left_silent(out) == [True, True]


def test_an_armed_bench_shows_relative_power_and_is_muted_after_a_hard_kill_or_by_off(start, tmp_path):
    with served(bench_file(tmp_path, PAIR, **ROOMY), {"hardware.paced": True}) as (_, rig, radios):
        bench, out, transceivers = as_if_real(tmp_path, rig, radios), tmp_path / "run", radios.virtual.radios
        with pytest.raises(InputError, match="--arm"):
            launch(on_bench(bench), out)
        assert not out.exists() and not any(radio.knobs.tx_lo_on for radio in transceivers.values())

        run = start("run", "--bench", bench, "--arm", "--out", out)
        wait_for(has_slots(out), run)
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        for process in family:
            process.kill()
        run.communicate(timeout=60)  # the watchdogs share its standard error
        assert all(radio.is_silent for radio in transceivers.values())
        for radio in transceivers.values():
            radio.knobs.tx_lo_on = True
        assert overheard_json("off", "--bench", bench) == {"muted": list(transceivers), "unreachable": {}}
        assert all(radio.is_silent for radio in transceivers.values())
    exported = io.StringIO()
    Run(out).export(exported)
    row = next(csv.DictReader(exported.getvalue().splitlines()))
    # 17 dBm is 18 dB below a scenario's full scale, which this bench caps at -10 dB.
    assert "su_power_dbm" not in row and float(row["su_power_db"]) == -28
    with pytest.raises(InputError, match="--arm"):
        launch(load_scenario(out / "scenario.toml"), tmp_path / "again")


@pytest.mark.parametrize("device", ["pluto", "soapy"])
def test_calibration_finds_the_bench_that_it_was_given(tmp_path, device):
    need(device)
    crystals = {"pu-tx": -20, "pu-rx": 5, "su-tx": 25, "su-rx": 5}
    virtual = {"latency_s": 0.03, "crystal_ppm": crystals}
    bench = bench_file(tmp_path, device=device, virtual=virtual, format_version=None)
    keys = {"link.path_loss_db": 111, "links.su-tx.pu-rx.path_loss_db": 105}
    measured = calibrate(on_bench(bench, keys), tmp_path / "out", duration_s=1)
    assert not measured["problems"]
    assert "format_version = 1" in (tmp_path / "out" / "bench.toml").read_text()
    assert 0.03 + 0.002 + 0.01 <= measured["turnaround_s"] <= 0.06
    for name, radio in measured["radios"].items():
        assert radio["carrier_offset_hz"] == pytest.approx((crystals[name] - 5) * 2450, abs=100)
        assert radio["noise_dbfs"] == pytest.approx(-60, abs=0.5)
        assert 0.1 < radio["threshold_dbfs"] - radio["noise_dbfs"] < 0.5
    twin = load_scenario(measured["emulator"])
    assert twin.link.path_loss_db == pytest.approx(111, abs=0.7)
    assert twin.links["su-tx"]["pu-rx"].path_loss_db == pytest.approx(105, abs=0.7)
    assert twin.nodes["su-tx"].clock_offset_ppm == pytest.approx(20, abs=0.1)
    assert slot_plan(twin).slot_s == pytest.approx(measured["slot_s"], rel=0.02)
    assert slot_plan(on_bench(measured["bench"])).slot_s == measured["slot_s"]


@pytest.mark.parametrize(
    ("crystals", "keys", "cause"),
    [
        (
            {"su-tx": 18, "su-rx": -18},
            {},
            "su-rx does not hear su-tx, as the carrier offset between them is 209",
        ),
        (
            {"pu-tx": 20, "su-tx": 20, "pu-rx": -20, "su-rx": -20},
            {},
            "may also be a carrier offset above 160",
        ),
        (
            {"pu-tx": 36, "su-tx": 18},
            {},
            "pu-rx does not hear pu-tx, as the carrier offset between them is 209",
        ),
        ({}, {"links.su-tx.su-rx.path_loss_db": 200}, "su-rx does not hear su-tx; check the cables"),
    ],
)
def test_calibration_names_a_carrier_offset_where_it_may_be_the_cause(tmp_path, crystals, keys, cause):
    need("soapy")
    virtual = {"crystal_ppm": dict.fromkeys(["pu-tx", "pu-rx", "su-tx", "su-rx"], 0) | crystals}
    bench = bench_file(tmp_path, "virtual-soapy", virtual, band="ism-5800", frequency_hz=5800e6)
    problems = calibrate(on_bench(bench, keys), tmp_path / "out", duration_s=0.5)["problems"]
    assert cause in problems[0]
    assert all(("offset" in problem) == bool(crystals) for problem in problems)


def test_a_run_whose_su_nodes_are_too_far_apart_in_frequency_says_who_was_unheard(tmp_path):
    need("soapy")
    virtual = {"crystal_ppm": {"pu-tx": 0, "pu-rx": 0, "su-tx": 18, "su-rx": -18}}
    bench = bench_file(tmp_path, "virtual-soapy", virtual, band="ism-5800", frequency_hz=5800e6)
    run = launch(on_bench(bench, {"run.slots": 20, "hardware.join_s": 5}), tmp_path / "run")
    unheard = [loss for loss in count_losses(run) if "did not hear su-rx" in loss["cause"]]
    assert [(loss["node"], loss["slots"]) for loss in unheard] == [("su-tx", 20)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--backend", "hardware"], "need --bench"),
        (["run", "--backend", "zmq", "--bench", "virtual-pluto"], "not zmq"),
        (["doctor", "--bench", "virtual-plto"], "the nearest is virtual-pluto"),
        (["node", "su-tx", "--bench", PAIR], "start only pu-tx"),
    ],
)
def test_bad_options_get_one_message(tmp_path, arguments, cause):
    done = overheard(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1


def test_a_live_link_on_an_armed_bench_streams_on_and_adds_path_loss_by_attenuation(tmp_path, monkeypatch):
    monkeypatch.setenv("OVERHEARD_ARM", "1")
    keys = {"agent.access": [1, 1, 1], "guard.enabled": False, "pu.arrival_rate": 0}
    # The nodes take the radios for real ones; the air waits for them, so that a busy machine causes no slip.
    with served(bench_file(tmp_path, PAIR, block_s=0.01)) as (_, rig, radios):
        bench = as_if_real(tmp_path, rig, radios, su_link_loss_db=100, turnaround_s=0.05)
        with backend_of(on_bench(bench, keys | {"link.path_loss_db": 112})).live_link() as send:
            # A busy machine may spoil any one slot.
            tries = (send(Burst(Setting(17, 4, 100), max_frames=2)) for _ in range(20))
            heard = next(each for each in tries if each.frames_received is not None)
            assert not any(radio.is_silent for radio in radios.virtual.radios.values())
        assert all(radio.is_silent for radio in radios.virtual.radios.values())
    assert heard.frames_received == 2 and heard.snr_db == pytest.approx(17 - 112 + 113.975, abs=1.2)
