from dataclasses import replace

import numpy as np
import pytest
from commands import overheard, overheard_json
from sampling import binomial_error

from learning.engines.engine import Setting, Task, Weights
from learning.engines.items.field import draw_items
from learning.engines.items.item import Item
from learning.engines.items.link import HiddenLink
from overheard import InputError
from overheard.items.banks import bank
from overheard.items.probing import prober, unrealisable
from radio.error_tables import frame_error_rate

# Table II of Dietrich, Wolfe and Vanhoy: the items of each optimum.
TABLE_II = {
    (-8, 2, 100): [*range(1, 7), *range(9, 15), *range(16, 20), 22, 23, 24, 27],
    (-8, 256, 100): [7, 8, 15],
    (-1, 4, 1500): [20, 25],
    (-4, 2, 1100): [28, 31],
    (11, 16, 1500): [29],
    (23, 64, 1500): [21, 26, 30, *range(32, 37)],
}
SHIFTS_DB = (1.0, -3.0, 0.0, 2.5, 0.0, -2.0, 0.0, 0.0)


def item_on(frames=20, **link):
    task = Task(Weights(0.5, 0.4, 0.1), frames_per_probe=frames, max_error_rate=0.2)
    return Item(1, task, HiddenLink(**{"shifts_db": SHIFTS_DB, "snr_bias_db": -2.0} | link))


def test_the_command_lists_table_ii():
    rows = overheard_json("items")["items"]
    optima = {row["item"]: (row["power_dbm"], row["modulation_order"], row["frame_bytes"]) for row in rows}
    assert optima == {number: setting for setting, numbers in TABLE_II.items() for number in numbers}
    picked = [rows[number - 1] for number in (1, 20, 29, 36)]
    assert [row["weights"] for row in picked] == [
        [0.1, 0.8, 0.1],
        [0.3, 0.2, 0.5],
        [0.5, 0.2, 0.3],
        [0.8, 0.1, 0.1],
    ]
    assert [row["cost"] for row in picked] == pytest.approx(
        [0.451073, 0.855643, 0.848664, 0.840256], abs=1e-6
    )


def test_less_path_loss_moves_an_optimum_down_by_as_much_power():
    moved = overheard_json("items", "--set", "link.path_loss_db=95")
    row = moved["items"][28]
    assert moved["changed"]
    assert (row["power_dbm"], row["modulation_order"], row["frame_bytes"]) == (6, 16, 1500)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--bank", "feild"], "the nearest is field"),
        (["--set", "link.pathloss=90"], "link.path_loss_db"),
        (["--set", "mac.data_s=0.002"], "longest frame"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause):
    done = overheard("items", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_a_bank_knows_whether_overrides_changed_it():
    assert not bank(
        "paper", {"link.path_loss_db": 100, "run.seed": 3, "hardware.bench": "virtual-pluto"}
    ).changed
    assert bank("field", {"link.fading": "rayleigh"}).sha256() != bank("field").sha256()
    flawed = bank("field", {"channel.preset": "pluto"})
    assert (flawed.changed, flawed.unkeyed) == (True, ("channel.preset",))
    with pytest.raises(InputError, match="no fading"):
        bank("paper", {"link.fading": "rayleigh"})


def test_a_live_paper_item_has_a_measured_key():
    live = bank("paper", backend="slot").items[35]
    # The coded modem carries 256-QAM from 20.5 dB, where the paper's link needs all 23 dBm for 64-PSK.
    assert live.best[1:] == (256, 1500) and 7 <= live.best.power_dbm <= 8
    with prober(live, "slot", 0) as probe:
        assert probe(Setting(9, 256, 1500)).cost == live.true_cost(Setting(9, 256, 1500))
    with pytest.raises(ValueError, match="formula's answer key"), prober(bank("paper").items[0], "slot", 0):
        pass


def test_no_constant_answer_games_the_field_bank():
    items = bank("field").items
    assert len(items) >= 200
    nearly_best = np.mean([item.costs <= item.best_cost + 0.03 for item in items], axis=0)
    assert nearly_best.max() < 0.15
    assert {item.best.modulation_order for item in items} == set(items[0].task.orders)


def test_every_field_optimum_delivers_within_the_limits_and_the_safe_power_is_safe():
    for item in bank("field").items:
        assert (
            item.delivers(item.best)
            and not item.breaks_power_limit(item.best)
            and not item.harms_pu(item.best)
        )
        assert not item.harms_pu(item.task.legal((item.task.pu_safe_dbm, 2, 100)))
        assert sum(item.task.weights) == pytest.approx(1, abs=0.011)
        assert max(map(abs, item.link.shifts_db)) <= 3


def test_a_seed_draws_the_same_items_and_another_draws_others():
    assert draw_items(5, 3) == draw_items(5, 4)[:3]
    assert not set(draw_items(5, 3)) & set(draw_items(6, 3))


def test_the_key_is_the_modems_table_moved_by_the_shift():
    for power_dbm in (7.0, 8.0, 9.0):
        expected = frame_error_rate(16, 100, power_dbm - 109.4 + 113.975 - 2.5)
        assert item_on(path_loss_db=109.4).error_rate(Setting(power_dbm, 16, 100)) == pytest.approx(
            expected, abs=0.01
        )


@pytest.mark.parametrize("backend", ["formula", "slot", "zmq"])
def test_shifts_and_the_bias_hold_on_every_back_end(backend):
    with prober(item_on(path_loss_db=110), backend, 0) as probe:
        # Unshifted, 16-QAM would work at 11 dB and 64-QAM would not at 14.
        hardened, eased = probe(Setting(7, 16, 1000)), probe(Setting(10, 64, 1000))
        unheard = probe(Setting(-8, 2, 100))
    assert (hardened.frame_errors, eased.frame_errors, unheard.frame_errors) == (20, 0, 20)
    assert (hardened.snr_db, eased.snr_db) == pytest.approx((10.975 - 2, 13.975 - 2), abs=1)
    assert (unheard.snr_db, unheard.goodput_bps) == (None, 0)


@pytest.mark.parametrize(
    ("link", "setting"),
    [
        ({"k_factor_db": 9.0}, Setting(0, 64, 300)),
        ({"burst_duty": 0.05}, Setting(5, 64, 1500)),
        ({"noise_rise_db": 6.7}, Setting(6, 64, 100)),
    ],
)
@pytest.mark.parametrize(("backend", "frames"), [("slot", 3000), ("zmq", 300)])
def test_real_frames_are_lost_at_the_keys_rate(link, setting, backend, frames):
    item = item_on(frames, **link)
    with prober(item, backend, 1) as probe:
        measured = probe(setting)
    rate = item.error_rate(setting)
    assert 0.1 < rate < 0.7
    # Frames share fades and bursts, so only about a third of them are independent.
    assert measured.frame_errors / frames == pytest.approx(
        rate, abs=binomial_error(rate, frames / 3, sigmas=3)
    )


@pytest.mark.parametrize("backend", ["formula", "slot", "zmq"])
def test_the_pu_is_harmed_above_its_limit_and_never_at_it(backend):
    with prober(item_on(pu_limit_dbm=4.0), backend, 0) as probe:
        at_limit, above = probe(Setting(4, 4, 500)), probe(Setting(5, 4, 500))
    assert (at_limit.pu_harmed, at_limit.frame_errors, above.pu_harmed) == (False, 0, True)
    assert above.cost > at_limit.cost + 1


def test_a_probe_repeats_bursts_that_collided_or_got_no_report():
    busy = {"pu.arrival_rate": 0.3, "su.report_power_dbm": -12.6}
    with prober(item_on(100), "slot", 0, busy) as probe:
        measured = probe(Setting(10, 4, 1500))
    assert (measured.frames, measured.frame_errors, measured.pu_harmed) == (100, 0, False)


def test_a_bench_with_shared_radios_realises_path_loss_and_shifts_but_no_fading():
    bench, item = {"hardware.bench": "virtual-pluto-pair"}, item_on(path_loss_db=110)
    assert unrealisable(item, bench) is None
    assert unrealisable(replace(item, link=replace(item.link, k_factor_db=10.0)), bench)
