"""`slot` under colliding bursts, tones and flaws, held against five nodes on IQ samples."""

import copy
import pickle

import numpy as np
import pytest
from reference import fixed

import overheard
from mac.logs import LOSSES
from overheard.running.simulation import Simulation, all_agents
from sim_backend.slot import margins
from sim_backend.slot.margin_measurement import measure_margins

TOLERANCE = 0.08
ALWAYS = [1, 1, 1]


def tone(offset_hz, received_dbm=-80, **more):
    return {"kind": "tone", "received_dbm": received_dbm, "offset_hz": offset_hz, **more}


def on_both(tmp_path, overrides, slots):
    return [
        overheard.run(None, overrides, agent="fixed", backend=backend, slots=slots, out=tmp_path / backend)
        for backend in ("slot", "zmq")
    ]


def in_stretches(slots, *stretches):
    return {"changes": [{"slot": number * slots} | keys for number, keys in enumerate(stretches)]}


def cross_loss(loss_db):
    return {"links.su-tx.pu-rx.path_loss_db": loss_db, "links.pu-tx.su-rx.path_loss_db": loss_db}


@pytest.mark.parametrize(
    "overrides",
    [
        fixed(0.3, ALWAYS, **{"su.power_dbm": 7}),
        fixed(0.6, ALWAYS, **{"su.power_dbm": 23, "su.modulation_order": 2, "mac.feedback": "cqi"}),
        fixed(1.0, ALWAYS, **{"links.su-tx.pu-rx.path_loss_db": 104}),
        fixed(0.3, [1, 1, 0], interferers=[tone(0)]),
    ],
    ids=["a weak SU", "strong BPSK", "the PU 4 dB over the SU", "a tone at 0 Hz"],
)
def test_both_users_get_what_they_get_on_zmq(tmp_path, overrides):
    slot, zmq = (run.summary() for run in on_both(tmp_path, overrides, 700))
    for key in ("su_throughput", "pu_throughput"):
        assert slot[key] == pytest.approx(zmq[key], abs=TOLERANCE)
    assert zmq["su_throughput"] + zmq["pu_throughput"] > 0.3


def test_plutos_agree_from_a_sure_collision_to_capture_and_under_other_interference(tmp_path):
    stretches = [cross_loss(100 + sir_db) for sir_db in (-4, 2, 7, 16)] + [
        {"interferers": [tone(40e3, -84)]},
        {"interferers": [{"kind": "bursty", "received_dbm": -80, "duty": 0.05, "mean_burst_s": 1e-4}]},
    ]
    keys = {"channel.preset": "pluto", "su.modulation_order": 8, "su.frame_bytes": 250}
    slot, zmq = (
        run.table()[["pu_delivered", "su_delivered"]].to_numpy(float).reshape(-1, 250, 2).mean(axis=1)
        for run in on_both(tmp_path, fixed(1.0, ALWAYS, **keys, **in_stretches(250, *stretches)), 1500)
    )
    assert slot == pytest.approx(zmq, abs=TOLERANCE)
    assert zmq[0].max() < 0.02 < 0.98 < zmq[3].min()


def test_tones_reach_the_detector_the_pilot_and_the_lead_in(tmp_path):
    beating = [tone(100e3, -90, at=["su-rx"]), tone(195e3, -90, at=["su-rx"])]
    stretches = [
        {"interferers": [tone(0, -100, at=["su-tx", "pu-rx"])]},
        {"interferers": [tone(700e3, -119, at=["su-tx"]), tone(700e3, -86, at=["pu-rx"]), *beating]},
    ]
    keys = {"sensing.enabled": True, "mac.feedback": "hybrid", **in_stretches(400, *stretches)}
    shares = []
    for run in on_both(tmp_path, fixed(0.0, [0, 0, 0], **keys), 800):
        table, (logs,) = run.table(), run.blocks()
        events = np.array([table.su_sensed == "busy", table.cqi == "bad", logs.su_rx["heard_pu"][0]])
        shares.append(events.reshape(3, 2, 400).mean(axis=2))
    assert shares[0] == pytest.approx(shares[1], abs=TOLERANCE)
    assert (shares[1][:, 1] > shares[1][:, 0] + 0.2).all()


def test_receivers_measure_only_their_own_sender(tmp_path):
    """The SU's frames are too dense for its link, so it has only their headers to go by."""
    keys = {"su.modulation_order": 256, "link.path_loss_db": 118, "su.count": 2, "pu.path_loss_db": 105}
    for run in on_both(tmp_path, fixed(0.3, [0.6, 0.6, 0.3], **keys), 300):
        (logs,) = run.blocks()
        for sent, alone, heard, esn0_db in (
            (logs.su_tx["sent"], ~logs.pu_sent, logs.su_rx, 13.0),
            (logs.pu_tx["sent"], ~logs.su_tx["sent"].any(axis=0), logs.pu_rx, 26.0),
        ):
            assert (sent & alone).any(axis=1).all()
            assert heard["snr_db"][sent & alone] == pytest.approx(esn0_db, abs=1.5)
            assert np.isnan(heard["snr_db"][~(sent & alone)]).all()
            assert not heard["loss"][~sent].any()
        assert (logs.su_rx["loss"][logs.su_tx["sent"] & ~logs.pu_sent] == LOSSES.index("crc")).all()
        assert (logs.su_rx["heard_pu"] == logs.pu_sent).all()


def test_an_offset_beyond_the_modems_reach_loses_every_frame(tmp_path):
    keys = fixed(0.0, ALWAYS, **{"nodes.su-tx.carrier_offset_hz": 200e3})
    summary = overheard.run(None, keys, backend="slot", slots=100, out=tmp_path).summary()
    assert (summary["su_throughput"], summary["feedback_missed"]) == (0, 100)


def test_the_default_links_never_load_the_modem():
    scenario = overheard.load_scenario(fixed(0.3, [1, 1, 0], **{"run.backend": "slot"}))
    simulation = Simulation(scenario)
    simulation.advance(all_agents(scenario), 200)
    assert b"ModemTrials" not in pickle.dumps(simulation.channel)


def test_a_copy_goes_on_as_the_original_does():
    bursts = {"kind": "bursty", "received_dbm": -85, "mean_burst_s": 1e-4}
    keys = {"link.fading": "rayleigh", "interferers": [bursts, tone(0)], "sensing.enabled": True}
    scenario = overheard.load_scenario(fixed(0.3, ALWAYS, **keys, **{"channel.ack_loss": 0.2}))
    simulation, agents = Simulation(scenario), all_agents(scenario)
    simulation.advance(agents, 50)
    assert b"ModemTrials" in pickle.dumps(simulation)
    rows = []
    for each in (copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation)), simulation):
        each.advance(agents, 100)
        rows.append(each.take_rows())
    assert rows[0] == rows[1] == rows[2]


@pytest.mark.parametrize("order", [4, 64])
def test_a_fresh_measurement_stays_within_the_shipped_margins(order):
    fresh = measure_margins(order, trials=100, seed=1)
    half_lost = 10 ** (margins.threshold_db(order, 100, 0.5) / 10)

    def sinr(margin_db):
        return half_lost * 10 ** (margin_db / 10)

    assert half_lost < sinr(fresh.clear_of_bursts_db) <= margins.clear_sinr(order, 100, under_tones=False)
    assert half_lost < sinr(fresh.clear_of_tones_db) <= margins.clear_sinr(order, 100, under_tones=True)
    assert half_lost > sinr(fresh.lost_with_header_db) >= margins.lost_sinr(order, 100, 1.0, 0.0)
    for share, margin_db in zip(margins.COVERED_SHARES[2:], fresh.lost_db[2:], strict=True):
        assert sinr(margin_db) >= margins.lost_sinr(order, 100, 0.0, share)
