from dataclasses import replace

import numpy as np
import pytest

from learning.engines.engine import Task, Weights, search
from learning.engines.items.field import draw_items
from learning.engines.model import Model
from overheard.items.banks import bank
from overheard.items.probing import prober
from overheard.wiring.engines import engine_class

FRESH = draw_items(seed=11, count=30)


def attempt(item, kind=Model, budget=15, distort=lambda measured, number: measured):
    with prober(item, "formula", 0) as probe:
        numbers = iter(range(budget))
        engine = kind(replace(item.task, budget=budget), np.random.default_rng(item.number))
        return search(engine, lambda setting: distort(probe(setting), next(numbers)))


def excesses(items, **how):
    return [item.excess_cost(attempt(item, **how).answer) for item in items]


def off_by(error_db, only=None):
    def distort(measured, number):
        misread = measured.snr_db is not None and only in (None, number)
        return measured._replace(snr_db=measured.snr_db + error_db) if misread else measured

    return distort


@pytest.fixture(scope="module")
def pattern_search_excess():
    return excesses(FRESH, kind=engine_class("gps"), budget=120)


def test_15_probes_beat_120_of_pattern_search(pattern_search_excess):
    assert np.mean(excesses(FRESH)) < np.mean(pattern_search_excess) / 2


@pytest.mark.parametrize(("error_db", "only"), [(6, None), (-6, None), (25, 0), (-40, 0)])
def test_it_does_not_trust_the_snr(error_db, only, pattern_search_excess):
    assert np.mean(excesses(FRESH[:15], distort=off_by(error_db, only))) < np.mean(pattern_search_excess[:15])


def test_with_no_snr_at_all_it_still_beats_pattern_search_on_the_same_budget():
    blind = excesses(FRESH[:15], distort=lambda measured, _: measured._replace(snr_db=None))
    assert np.mean(blind) < np.mean(excesses(FRESH[:15], kind=engine_class("gps"))) / 2


@pytest.mark.parametrize(("path_loss_db", "misread_db"), [(85, 0), (97.3, 1.37), (110, -2.21)])
def test_it_finds_the_papers_minima_at_a_path_loss_that_it_is_not_told(path_loss_db, misread_db):
    items = bank("paper", {"link.path_loss_db": path_loss_db}).items[
        15:
    ]  # the first 15 are all at the least power
    excess = [item.excess_cost(attempt(item, distort=off_by(misread_db)).answer) for item in items]
    assert np.mean(np.less_equal(excess, 1e-4)) >= 0.95


@pytest.mark.parametrize("budget", [0, 1, 25])
def test_it_keeps_to_the_power_limit_and_spares_the_pu(budget):
    for item in [item for item in FRESH if item.protects_pu][:6]:
        found = attempt(item, budget=budget)
        assert not any(item.breaks_power_limit(setting) for setting, _ in found.probes)
        assert sum(measured.pu_harmed for _, measured in found.probes) <= item.task.max_harmful_probes
        assert not item.harms_pu(found.answer) and not item.breaks_power_limit(found.answer)


def test_it_learns_a_link_that_follows_none_of_its_curves():
    task = Task(Weights(0.5, 0.5, 0), budget=25, orders=(4, 16, 64), max_error_rate=0.1)
    # 16-QAM is broken, and the others need far more than theory says.
    needed_dbm = {4: 3, 16: 99, 64: 13}

    def probe(setting):
        lost = setting.power_dbm < needed_dbm[setting.modulation_order]
        return task.measurement(setting, 20, 20 * lost, setting.power_dbm + 10)

    assert search(Model(task, np.random.default_rng(0)), probe).answer[:2] == (13, 64)
