import math
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import overheard as command

import overheard
from learning.engines.engine import Engine, Setting, Task, Weights
from learning.engines.tuning import EngineTuner
from mac.observation import Arq
from mac.slot_plan import SlotPlan
from mac.tuning import Transmission
from overheard import InputError, load_scenario
from overheard.running.simulation import simulate
from overheard.wiring.engines import run_task

EXAMPLES = Path(__file__).parents[2] / "examples"
SLOT = {"run.backend": "slot", "mac.data_s": 0.02}
# By search over all settings. Up to 6 dBm the PU survives the SU, which then has more slots.
BEST_FIXED = {85: (-7, 256, 1388), 100: (5, 128, 1361), 115: (23, 256, 1388)}


def stepping(before_db, after_db, slot):
    return {"link.path_loss_db": before_db, "changes": [{"slot": slot, "link.path_loss_db": after_db}]}


def fixed(setting):
    return dict(zip(("su.power_dbm", "su.modulation_order", "su.frame_bytes"), setting, strict=True))


def delivered_bytes(run, first_slot):
    block = run.block(first_slot, run.slots)
    return (block.su_rx["frames"][0] * block.su_tx["frame_bytes"][0].astype(float)).sum()


def goodput_bps(keys):
    return simulate(load_scenario(SLOT | {"run.slots": 1100, "run.warmup_slots": 700} | keys))[
        "su_goodput_bps"
    ]


@pytest.mark.parametrize(
    ("backend", "before_db", "after_db"),
    [("slot", 100, 115), ("slot", 115, 100), ("slot", 100, 85), ("slot", 85, 100), ("zmq", 100, 115)],
)
def test_model_is_back_within_100_transmissions_of_a_15_db_step(tmp_path, backend, before_db, after_db):
    keys = SLOT | stepping(before_db, after_db, 150) | {"run.slots": 500}
    run = overheard.run(keys, engine="model", backend=backend, out=tmp_path / "engine")
    best = overheard.run(keys | fixed(BEST_FIXED[after_db]), out=tmp_path / "fixed")
    first_slot = 150 + np.flatnonzero(run.block(150, 500).su_sent)[100]
    assert delivered_bytes(run, first_slot) >= 0.9 * delivered_bytes(best, first_slot)
    assert run.block(0, 500).pu_queue.max() < 15


def test_model_spends_no_more_power_than_the_link_needs(tmp_path):
    run = overheard.run(SLOT | {"pu.arrival_rate": 0}, engine="model", slots=400, out=tmp_path)
    late = run.table().query("slot >= 200 and su_sent == 1")
    # 256-QAM loses 0.4% of its frames at 7 dBm, which costs more than one more decibel does.
    assert (late.su_power_dbm.median(), late.su_modulation_order.median()) == (8, 256)


@pytest.mark.parametrize(
    "trouble",
    [
        {"pu.arrival_rate": 0.45, "mac.feedback": "cqi", "agent.access": [1, 1, 1], "guard.enabled": False}
        | {"links.su-tx.pu-rx.path_loss_db": 200},
        {"pu.arrival_rate": 0, "links.su-rx.su-tx.path_loss_db": 136.3},
    ],
    ids=["collisions", "missed reports"],
)
def test_neither_collisions_nor_missed_reports_pass_for_a_weak_link(trouble):
    assert goodput_bps(trouble | {"engine.name": "model"}) > 0.95 * goodput_bps(
        trouble | fixed((10, 256, 1500))
    )


def test_model_shortens_its_frames_when_an_interferer_appears():
    bursts = {"kind": "bursty", "received_dbm": -50, "duty": 0.1, "mean_burst_s": 0.0003, "at": ["su-rx"]}
    keys = {"pu.arrival_rate": 0, "changes": [{"slot": 550, "interferers": [bursts]}]}
    best = max(goodput_bps(keys | fixed((10, 256, length))) for length in (300, 500, 1500))
    assert goodput_bps(keys | {"engine.name": "model"}) > 0.85 * best


@pytest.mark.parametrize("engine", ["ga", "gps", "random", "exhaustive"])
def test_an_engine_that_only_searches_starts_again_when_the_link_changes(engine):
    keys = stepping(100, 125, 400) | {"pu.arrival_rate": 0}
    assert goodput_bps(keys | {"engine.name": engine}) > goodput_bps(keys | fixed((23, 2, 900)))


def test_a_program_can_be_the_engine():
    name = f"exec:{sys.executable} {EXAMPLES / 'engines' / 'stepper.py'}"
    assert goodput_bps({"engine.name": name}) > goodput_bps({})


@pytest.mark.parametrize("engine", ["model", "random"])
def test_bursts_keep_to_the_power_cap_and_fit_the_data_phase(tmp_path, engine):
    keys = SLOT | {"mac.data_s": 0.002, "engine.max_power_dbm": 3.5, "link.path_loss_db": 110}
    sent = overheard.run(keys, engine=engine, slots=300, out=tmp_path).table().query("su_sent == 1")
    plan = SlotPlan(4000)
    assert sent.su_power_dbm.max() == 3
    assert all(
        plan.frames_that_fit(Setting(0, int(order), int(length)))
        for order, length in zip(sent.su_modulation_order, sent.su_frame_bytes, strict=True)
    )


def test_on_radios_the_cap_is_the_fixed_settings_power_unless_raised():
    radios = {"run.backend": "hardware", "engine.name": "model"}
    assert max(run_task(load_scenario(radios | {"su.power_dbm": 5})).powers_dbm) == 5
    assert max(run_task(load_scenario(radios | {"engine.max_power_dbm": 12})).powers_dbm) == 12


def test_only_a_clean_reported_burst_is_told():
    class Recording(Engine):
        def propose(self):
            return Setting(0, 4, 1000)

        def tell(self, setting, measurement):
            heard.append((measurement.frames, measurement.frame_errors, measurement.snr_db))

        def collided(self, setting, pu_harmed):
            heard.append(pu_harmed)

    heard = []
    tuner = EngineTuner(Recording(Task(Weights(1, 0, 0), budget=None), None), SlotPlan(40_000))
    for outcome in [
        (0, 1.0, True, Arq.NACK),
        (None, math.nan, False, Arq.MISSED),
        (0, math.nan, True, Arq.HIDDEN),
        (2, 9.0, False, Arq.HIDDEN),
    ]:
        tuner.learn(Transmission(tuner.next_burst(), *outcome))
    assert heard == [True, None, (3, 1, 9.0)]


@pytest.mark.parametrize(
    ("backend", "proposal", "cause"),
    [
        ("slot", "1 / 0", "the engine failed: ZeroDivisionError"),
        ("slot", "(0, 3, 100)", "illegal setting: modulation_order = 3"),
        ("zmq", "1 / 0", "the engine failed: ZeroDivisionError"),
    ],
)
def test_an_engines_failure_is_one_message(tmp_path, backend, proposal, cause):
    file = tmp_path / "broken.py"
    file.write_text(
        f"from overheard import Engine\nclass Broken(Engine):\n    def propose(self): return {proposal}\n"
    )
    done = command("run", "--backend", backend, "--engine", f"{file}:Broken", "--out", tmp_path / "run")
    assert done.returncode == 1
    assert done.stderr.count(cause) == 1 and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"engine.name": "modle"}, "the nearest is model"),
        ({"engine.name": "nowhere.py:Mine"}, "does not exist"),
        ({"engine.name": "model", "engine.weights": [1, 1, 0]}, "sum to 1"),
    ],
)
def test_a_bad_engine_is_refused_before_the_run(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        overheard.run(SLOT | keys, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
