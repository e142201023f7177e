import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from learning.engines import costs
from learning.engines.baselines import Exhaustive, Fixed, Random
from learning.engines.engine import IllegalSettingError, Setting, Task, Weights, search
from learning.engines.fades import outage_probability

TASK = Task(Weights(0.5, 0.3, 0.2), max_power_dbm=10, max_error_rate=0.2)


def clean_probe(task):
    return lambda setting: task.measurement(setting, 20, 0, 20.0)


def test_the_papers_cost_is_equations_1_to_4():
    bit_error_rate = 2 / 4 * stats.norm.sf(math.sqrt(2 * 10**2.2) * math.sin(math.pi / 16))
    throughput = 1 - 700 / 792.5 * (1 - bit_error_rate) ** (8 * 752.5) * 4 / 8 * 0.75 * 0.3
    power = 1 - (0.5 * (59 - (8 + 12)) / 59 + 0.25 * (8 - 4) / 8)
    spectral = 1 - 4 / (8 * 12)
    error_rate = costs.uncoded_error_rate(costs.psk_bit_error_rate(16, 22.0), 700)
    cost = Task(Weights(0.5, 0.3, 0.2), "paper").cost(8, 16, 700, error_rate)
    assert cost == pytest.approx(0.5 * throughput + 0.3 * power + 0.2 * spectral, abs=1e-12)


def test_any_link_that_delivers_within_the_limits_beats_any_that_is_dead_or_breaks_one():
    allowed = np.ix_(TASK.allowed_powers_dbm, TASK.orders, TASK.frame_bytes)
    worst_that_delivers = TASK.cost(*allowed, 0.2).max()
    assert worst_that_delivers < TASK.cost(*allowed, 1.0).min()
    assert worst_that_delivers < TASK.cost(*allowed, 0.0, pu_harmed=True).min()
    assert worst_that_delivers < TASK.cost(11, 256, 1500, 0.0)


def test_a_task_comes_back_from_json():
    assert Task.from_json(json.loads(json.dumps(TASK.as_json()))) == TASK


def test_a_legal_setting_may_come_in_any_kind_of_number():
    setting = TASK.legal([np.int64(23), 16.0, np.float32(300)])
    assert json.dumps(setting) == "[23.0, 16, 300]"


@pytest.mark.parametrize(
    "proposed",
    [None, "abc", (1, 2), (0.5, 2, 100), (True, 2, 100), (math.nan, 2, 100), (0, 3, 100), (0, 2, "100")],
)
def test_anything_else_is_illegal(proposed):
    with pytest.raises(IllegalSettingError):
        TASK.legal(proposed)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=5)
)
def test_whatever_an_engine_gives_is_a_setting_or_illegal(proposed):
    try:
        setting = TASK.legal(proposed)
    except IllegalSettingError:
        return
    assert list(setting) == proposed


@pytest.mark.parametrize("k_factor_db", [-30.0, 3.0, 12.0, 25.0])
def test_fades_follow_rices_distribution(k_factor_db):
    gains_db, k_factor = np.linspace(-25, 6, 63), 10 ** (k_factor_db / 10)
    expected = stats.ncx2.cdf(2 * (k_factor + 1) * 10 ** (gains_db / 10), 2, 2 * k_factor)
    assert outage_probability(gains_db, k_factor_db) == pytest.approx(expected, abs=5e-4)


def test_exhaustive_probes_each_allowed_setting_once_and_answers_the_cheapest():
    task = Task(Weights(0.5, 0.3, 0.2), budget=1000, orders=(4, 64), frame_bytes=(100, 900), max_power_dbm=0)
    found = search(Exhaustive(task, np.random.default_rng(0)), clean_probe(task))
    assert len({setting for setting, _ in found.probes}) == len(found.probes) == 9 * 2 * 2
    assert found.answer == (-8, 64, 900)


def test_random_keeps_to_the_budget_and_the_power_limit():
    found = search(Random(TASK, np.random.default_rng(0)), clean_probe(TASK))
    assert len(found.probes) == 15
    assert max(setting.power_dbm for setting, _ in found.probes) <= 10
    assert found.answer == min(found.probes, key=lambda probe: probe[1].cost)[0]


def test_a_constant_answer_spends_no_probe():
    engine = Fixed.at(Setting(3, 8, 200))(TASK, np.random.default_rng(0))
    assert search(engine, clean_probe(TASK)) == ((3, 8, 200), [])
