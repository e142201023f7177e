"""Five processes and real IQ samples, held against the slot model and against theory."""

import json

import pytest
from numpy.testing import assert_allclose
from reference import HYBRID, SPOT_VALUES, assert_matches, fixed
from sampling import binomial_error

import overheard

TWO_STATE = {key: value for key, value in HYBRID.items() if key != "sensing.enabled"}
UNEQUAL_BLOCKS = {
    f"nodes.{node}.block_samples": size
    for node, size in (("pu-tx", 997), ("pu-rx", 1500), ("su-rx", 4096), ("su-tx", 333))
}
LOSSES = {"channel.feedback_loss": 0.1, "channel.ack_loss": 0.1, "channel.pu_error_rate": 0.1}

SNR_ERROR_DB = 1.5  # five standard deviations of the reading of the shortest frame


def assert_same_logs(slot, zmq):
    """In every column of every node's log."""
    assert zmq.table().to_csv() == slot.table().to_csv()
    (ours,), (theirs,) = slot.blocks(), zmq.blocks()
    for role in ("pu_tx", "pu_rx", "su_tx", "su_rx"):
        modelled, measured = getattr(ours, role), getattr(theirs, role)
        assert modelled.dtype == measured.dtype
        for column in modelled.dtype.names:
            tolerance = SNR_ERROR_DB if column == "snr_db" else 0
            assert_allclose(modelled[column], measured[column], 0, tolerance, err_msg=f"{role} {column}")


@pytest.mark.parametrize(
    ("slots", "overrides"),
    [
        (800, {}),
        (300, {"mac.turnaround_s": 0.0071, "agent.name": "q-learning", **UNEQUAL_BLOCKS}),
        (600, {"su.modulation_order": 256, "su.frame_bytes": 1, **TWO_STATE, **LOSSES}),
        (
            300,
            {"mac.feedback": "cqi", "channel.p_stay_good": 0.8, "mac.data_s": 0.02, "su.modulation_order": 2},
        ),
        (
            400,
            {
                "pu.count": 2,
                "su.count": 2,
                "su.sharing": "contend",
                **TWO_STATE,
                **fixed(0.2, [0.5, 0.4, 0.1], **LOSSES),
            },
        ),
    ],
    ids=[
        "default",
        "turnaround and unequal blocks",
        "hybrid with losses",
        "cqi with a long slot",
        "several users",
    ],
)
def test_slot_and_zmq_agree_slot_for_slot(tmp_path, slots, overrides):
    without_blocks = {key: value for key, value in overrides.items() if key not in UNEQUAL_BLOCKS}
    slot, zmq = (
        overheard.run(None, keys, backend=backend, slots=slots, seed=3, out=tmp_path / backend)
        for backend, keys in (("slot", without_blocks), ("zmq", overrides))
    )
    assert_same_logs(slot, zmq)
    assert zmq.summary()["su_goodput_bps"] == slot.summary()["su_goodput_bps"] > 0
    assert zmq.summary()["collisions"] > 0


def test_a_fixed_arq_policy_matches_its_exact_values(tmp_path):
    overrides, *exact = SPOT_VALUES[1]
    assert_matches(overheard.run(None, overrides, slots=5000, out=tmp_path), *exact)


def test_a_fixed_hybrid_policy_matches_its_exact_values_through_real_sensing(tmp_path):
    overrides, *exact = SPOT_VALUES[3]
    run = overheard.run(None, overrides, slots=6000, out=tmp_path)
    assert_matches(run, *exact)
    table = run.table()
    for pu_sent, p_busy in ((1, 0.9), (0, 0.1)):
        busy = table.su_sensed[table.pu_sent == pu_sent] == "busy"
        assert busy.mean() == pytest.approx(p_busy, abs=binomial_error(p_busy, len(busy)))


def test_a_weak_feedback_link_really_loses_frames_and_a_seed_repeats_even_then(tmp_path):
    weak = {
        "links.pu-rx.su-tx.path_loss_db": 130,
        "links.pu-rx.pu-tx.path_loss_db": 130,
        "sensing.enabled": True,
    }
    first, again = (
        overheard.run(None, weak | blocks, agent="nack-backoff", slots=500, out=tmp_path / name)
        for name, blocks in (("first", {}), ("again", UNEQUAL_BLOCKS))
    )
    table, summary = first.table(), first.summary()
    assert table.equals(again.table())
    assert 25 < summary["feedback_missed"] == (table.su_heard == "missed").sum() < 475
    assert (table.arq == "ack").sum() > table.pu_delivered.sum() > 0
    assert summary["pu_lost"] == summary["pu_misordered"] == 0


def test_plutos_stay_in_step_for_longer_than_their_clocks_would(tmp_path):
    crystals = {"nodes.pu-rx.clock_offset_ppm": -25, "nodes.su-tx.clock_offset_ppm": 25}
    overrides = {"channel.preset": "pluto", **crystals, **TWO_STATE, **fixed(0.3, [0.8, 0.6, 0.1])}
    slot, zmq = (
        overheard.run(None, overrides, backend=backend, slots=1000, out=tmp_path / backend)
        for backend in ("slot", "zmq")
    )
    assert_same_logs(slot, zmq)


def test_saved_iq_is_annotated_with_the_frames_that_were_sent(tmp_path):
    run = overheard.run(
        None, {"record.iq": ["pu-rx"], "pu.arrival_rate": 0.5}, agent="silent", slots=40, out=tmp_path
    )
    annotations = json.loads((tmp_path / "iq/pu-rx.sigmf-meta").read_text())["annotations"]
    slot_samples = round(run.slot_s * 2e6)
    long_frames = [
        note for note in annotations if note["core:sample_count"] > 3900 and note["core:sample_count"] <= 4000
    ]
    table = run.table()
    assert [note["core:sample_start"] // slot_samples for note in long_frames] == table.slot[
        table.pu_sent == 1
    ].tolist()
