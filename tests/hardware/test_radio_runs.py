"""Whole runs on virtual radios, held against the slot back end, theory, and what the air saw."""

import json
import math

import numpy as np
import pytest
from sampling import batch_mean, binomial_error
from virtual_radios import QUICK, bench_file, landing_errors, need, on_bench, on_slot_back_end, play

from mac.observation import Arq
from mac.slot_plan import Setting
from mac.tuning import Burst
from overheard import RunError
from overheard.exams.sitting import exam
from overheard.running.backends.registry import backend_of
from overheard.wiring.network import slot_plan

PROFILES = ["virtual-pluto", "virtual-soapy"]
NODES = ["pu-tx", "pu-rx", "su-tx", "su-rx"]
ALWAYS = {"agent.access": [1, 1, 1], "guard.enabled": False}
LOSSY = {
    "mac.feedback": "hybrid",
    "channel.p_stay_good": 0.8,
    "channel.p_stay_bad": 0.5,
    "channel.feedback_loss": 0.1,
    "channel.ack_loss": 0.1,
    "channel.pu_error_rate": 0.1,
}


def assert_same_slots(block, keys):
    ours, theirs = block.table(), on_slot_back_end(keys).table()
    for column in theirs:
        assert ours[column].tolist() == theirs[column].tolist(), column


@pytest.mark.parametrize("profile", [*PROFILES, "virtual-pluto-pair"])
def test_a_learning_run_on_a_lossy_channel_is_the_slot_back_ends_slot_for_slot(tmp_path, profile):
    keys = LOSSY | {"agent.name": "q-learning", "run.slots": 80, "run.seed": 3}
    block = play(bench_file(tmp_path, profile, **QUICK), keys).block
    assert block.su_delivered.any() and (block.su_sent & block.pu_sent).any()
    assert_same_slots(block, keys)


def test_two_pairs_of_each_kind_share_the_air(tmp_path):
    keys = LOSSY | {"pu.count": 2, "su.count": 2, "run.slots": 24}
    assert_same_slots(play(bench_file(tmp_path, "virtual-soapy", **QUICK), keys).block, keys)


def test_a_fixed_policy_earns_what_theory_says(tmp_path):
    # Silent only after a NACK, the SU collides once with each packet, and so gets 1 - 2 * 0.2 of the slots.
    keys = {"agent.access": [1, 1, 0], "guard.enabled": False, "pu.arrival_rate": 0.2, "run.slots": 300}
    mean, error = batch_mean(
        play(bench_file(tmp_path, "virtual-soapy", **QUICK), keys).block.su_delivered, 20, 3
    )
    assert error < 0.15
    assert mean == pytest.approx(0.6, abs=error)


@pytest.mark.parametrize(("profile", "latency_s"), [("virtual-pluto", 0.05), ("virtual-soapy", 0.02)])
def test_bursts_land_in_place_with_crystals_50_ppm_apart_and_a_cold_start(tmp_path, profile, latency_s):
    virtual = {
        "latency_s": latency_s,
        "crystal_ppm": dict.fromkeys(NODES, -25) | {"pu-rx": 25},
        "start_s": {"pu-rx": 0.21, "su-tx": 0.6123, "su-rx": 0.05},
    }
    bench, keys = bench_file(tmp_path, profile, virtual), {"run.slots": 30, "pu.arrival_rate": 0.5} | ALWAYS
    played = play(bench, keys)
    assert not played.block.invalid.any()
    for errors in landing_errors(played, slot_plan(on_bench(bench, keys))).values():
        assert len(errors) >= 59 and errors.max() <= 10


@pytest.mark.parametrize(
    ("profile", "virtual", "kind", "duration_s"),
    [
        ("virtual-pluto", {}, "overflow", 0.06),
        ("virtual-pluto", {}, "silent-drop", 0.06),
        ("virtual-pluto", {}, "underflow", 0.01),
        ("virtual-pluto", {}, "stall", 0.06),
        ("virtual-soapy", {}, "overflow", 0.06),
        ("virtual-soapy", {}, "stall", 0.06),
        ("virtual-soapy", {"hardware_time": False}, "stall", 0.06),
    ],
)
def test_slots_are_valid_within_5_of_a_fault_and_no_agent_sees_it(
    tmp_path, profile, virtual, kind, duration_s
):
    first_slots = range(1, 8 * 7, 7)
    faults = [
        {
            "radio": NODES[number % 4],
            "kind": kind,
            "slot": slot + 0.02 + number // 4 / 2,
            "duration_s": duration_s,
        }
        for number, slot in enumerate(first_slots)
    ]
    keys = {"agent.access": [1, 1, 0], "guard.enabled": False, "pu.arrival_rate": 0.4, "run.slots": 58}
    block, summary, *_ = play(bench_file(tmp_path, profile, virtual | {"faults": faults}), keys)
    invalid, heard = block.invalid, block.su_tx[0]["heard_arq"]
    assert block.slot.tolist() == list(range(58))
    # A timed radio rides out a stall in which it had nothing to send.
    assert sum(invalid[slot : slot + 5].any() for slot in first_slots) >= (7 if "soapy" in profile else 8)
    assert not any(invalid[slot + 5 : slot + 7].any() for slot in first_slots)
    assert ((heard == Arq.MISSED) == invalid).all()
    valid = ~invalid
    assert ((heard == Arq.NACK) == (block.su_sent & block.pu_sent))[valid].all()
    assert (block.su_delivered == (block.su_sent & ~block.pu_sent))[valid].all()
    assert summary["pu_throughput"] > 0.1
    assert summary["pu_lost"] == summary["pu_misordered"] == 0


def test_a_stall_longer_than_every_queue_is_survived_by_the_beacon(tmp_path):
    faults = [{"radio": "pu-rx", "kind": "stall", "slot": 3.3, "duration_s": 0.5}]
    block, summary, figures, _ = play(bench_file(tmp_path, virtual={"faults": faults}), {"run.slots": 24})
    assert block.invalid.any() and not block.invalid[16:].any()
    assert len(block) == 24 and figures["pu-rx"]["slips"] >= 1
    assert summary["pu_lost"] == summary["pu_misordered"] == 0


def test_a_node_that_joins_late_leaves_a_row_for_each_slot(tmp_path):
    # The beacon stops waiting before the SU's transmitter comes on.
    keys = {"run.slots": 20, "hardware.join_s": 1.6, "pu.arrival_rate": 0.5}
    bench = bench_file(tmp_path, "virtual-soapy", {"start_s": {"su-tx": 2.4}})
    block = play(bench, keys).block
    missed = int(block.invalid.sum())
    assert 3 < missed < 15 and block.invalid[:missed].all() and len(block) == 20
    assert not block.su_sent[:missed].any() and block.su_sent.any() and block.pu_delivered[:missed].any()


def test_sensing_holds_its_rates_with_a_threshold_from_measured_noise(tmp_path):
    keys = {"sensing.enabled": True, "sensing.p_detect": 0.8, "sensing.p_false_alarm": 0.2, "run.slots": 240}
    keys |= {"agent.name": "silent", "pu.arrival_rate": 0.5}
    block = play(bench_file(tmp_path, "virtual-soapy", **QUICK), keys).block
    busy = block.table()["su_sensed"] == "busy"
    for sent, wanted in ((True, 0.8), (False, 0.2)):
        chosen = busy[block.pu_sent == sent]
        assert chosen.mean() == pytest.approx(wanted, abs=binomial_error(wanted, len(chosen), 3))


@pytest.mark.parametrize("profile", ["virtual-soapy", "virtual-pluto-pair"])
def test_a_change_of_path_loss_comes_at_its_slot_in_the_air_or_by_attenuation(tmp_path, profile):
    keys = ALWAYS | {"pu.arrival_rate": 0, "run.slots": 8, "link.path_loss_db": 108}
    keys["changes"] = [{"slot": 4, "link.path_loss_db": 118}]
    snrs_db = play(bench_file(tmp_path, profile, **QUICK), keys).block.su_rx[0]["snr_db"]
    # In slot 0 the SU has heard no feedback yet, and is silent.
    assert snrs_db[1:] == pytest.approx(17 + 113.975 - np.repeat([108, 118], [3, 4]), abs=1.2)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_live_link_measures_each_burst(tmp_path, profile):
    need(profile.removeprefix("virtual-"))
    scenario = on_bench(profile, ALWAYS | {"pu.arrival_rate": 0, "mac.data_s": 0.02})
    assert backend_of(scenario).unrealisable() is None
    with backend_of(scenario).live_link() as send:
        good = send(Burst(Setting(5, 16, 200), max_frames=7))
        unheard = send(Burst(Setting(-30, 2, 200)))
    assert (good.frames_received, unheard.frames_received) == (7, 0)
    assert good.snr_db == pytest.approx(5 - 100 + 113.975, abs=1) and math.isnan(unheard.snr_db)


@pytest.mark.parametrize("device", ["pluto", "soapy"])
def test_a_short_exams_probes_measure_as_on_the_emulator(tmp_path, device, capfd):
    need(device)
    options = {"items": 2, "budget": 4}
    bench = {"hardware.bench": str(bench_file(tmp_path, device=device, **QUICK))}
    exam("model", "field", overrides=bench, out=tmp_path / "radios", **options)
    exam("model", "field", backend="zmq", out=tmp_path / "zmq", **options)
    ours, theirs = (
        [json.loads(line) for line in (tmp_path / name / "attempts.jsonl").read_text().splitlines()]
        for name in ("radios", "zmq")
    )
    assert [attempt["ending"] for attempt in ours] == ["answered"] * 2
    # Later probes follow from noise and fades that differ, so only the first of each item can be compared.
    for on_radios, on_zmq in zip(ours, theirs, strict=True):
        (*setting, errors, snr_db), (*same, zmq_errors, zmq_snr_db) = (
            on_radios["probes"][0],
            on_zmq["probes"][0],
        )
        assert setting == same
        assert snr_db == pytest.approx(zmq_snr_db, abs=1)
        frames = 20
        share = (errors + zmq_errors) / (2 * frames)
        assert abs(errors - zmq_errors) <= 2 * frames * binomial_error(share, 2 * frames, sigmas=3)
    assert "ERROR" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("virtual", "keys", "cause"),
    [
        ({"self_loss_db": 200}, {}, "does not hear its own transmitter"),
        ({"latency_s": 0.04}, {"turnaround_s": 0.03}, "keeps slipping at a turnaround of 0.03"),
        (
            {"hardware_time": False, "mtu_samples": 131_072},
            {"device": "soapy"},
            "turnaround_s must be at least",
        ),
    ],
)
def test_a_radio_that_cannot_hold_its_timing_says_why(tmp_path, virtual, keys, cause):
    with pytest.raises(RunError, match=cause):
        play(bench_file(tmp_path, "virtual-pluto-pair", virtual, **keys), {"run.slots": 500})


def test_a_timed_radio_that_does_not_hear_itself_trusts_its_timestamps(tmp_path):
    keys = {"run.slots": 12}
    bench = bench_file(tmp_path, "virtual-soapy", QUICK["virtual"] | {"self_loss_db": 200})
    assert_same_slots(play(bench, keys).block, keys)
