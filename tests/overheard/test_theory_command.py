import re

import pytest
from commands import overheard, overheard_json
from reference import HYBRID

from overheard.bounds import outside_the_model, theory
from overheard.resolving.load import layers_of, load_scenario


def test_the_command_reads_a_file_and_overrides(tmp_path):
    file = tmp_path / "scenario.toml"
    file.write_text("[pu]\narrival_rate = 0.4\n")
    found = overheard_json("theory", file, "--set", "agent.access=[1,0,0]")
    expected = {
        "perfect_sensing": 0.6,
        "nack_backoff": 0.225,
        "best_memoryless": 0.2702,
        "best_history": 0.2842,
        "su_throughput": 0.25714,
        "pu_mean_delay_slots": 1.71429,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1.5e-4)


def test_an_unstable_policy_has_no_delay_and_says_so():
    arguments = ("theory", "--set", "pu.arrival_rate=0.6", "--set", "agent.access=[1,1,0]")
    found = overheard_json(*arguments)
    assert (found["su_throughput"], found["pu_mean_delay_slots"], found["pu_stable"]) == (0, None, False)
    assert "grows without end" in overheard(*arguments).stdout


def test_a_scenario_outside_the_model_is_bad_input():
    done = overheard("theory", "--set", "pu.traffic=bursty", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: pu.traffic = bursty puts the scenario outside")


def test_each_system_has_its_own_baseline():
    assert theory(HYBRID, {"pu.arrival_rate": 0.6})["hd_hybrid"] == pytest.approx(0.31795, abs=1e-5)
    assert theory(HYBRID, {"mac.feedback": "cqi"})["hd_cqi"] == pytest.approx(0.6125)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("pu.count", 2),
        ("su.count", 2),
        ("channel.feedback_loss", 0.001),
        ("channel.ack_loss", 0.1),
        ("channel.pu_error_rate", 0.1),
        ("changes", [{"slot": 10, "pu.arrival_rate": 0.5}]),
        ("interferers", [{"kind": "tone", "received_dbm": -90}]),
        ("link.fading", "rayleigh"),
        ("link.path_loss_db", 140),
        ("su.power_dbm", -5),
        ("links.pu-rx.su-tx.path_loss_db", 200),
        ("links.su-tx.pu-rx.path_loss_db", 200),
        ("links.pu-tx.su-tx.path_loss_db", 60),
    ],
)
def test_the_key_that_leaves_the_model_is_named(key, value):
    reason = outside_the_model(load_scenario({key: value, "su.frame_bytes": 80, "sensing.enabled": True}))
    assert re.match(rf"{key}( = \S+)? puts", reason)


@pytest.mark.parametrize(
    "keys",
    [
        HYBRID,
        {"su.power_dbm": 16, "link.path_loss_db": 99, "sensing.enabled": True, "sensing.p_detect": 0.7},
        {"su.frame_bytes": 1500, "mac.data_s": 0.02, "mac.turnaround_s": 0.001},
        {"su.power_dbm": -30, "channel.model": "collision"},
        {"guard.max_pu_delay_slots": 2, "agent.name": "silent", "run.slots": 5},
    ],
)
def test_keys_that_change_no_slot_stay_inside(keys):
    assert outside_the_model(layers_of(keys, {"run.backend": "slot"}).scenario()) is None
