import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from learning.engines.engine import Measurement, Setting, Task, Weights, search
from learning.engines.ga import Genetic
from learning.engines.gps import PatternSearch
from learning.engines.items.paper import paper_items
from learning.engines.panel import PANEL
from overheard.items.probing import prober

both_engines = pytest.mark.parametrize("engine", [Genetic, PatternSearch])
TASK = Task(Weights(0.5, 0.3, 0.2), budget=300, exact=True)
BOTTOM = Setting(9.0, 16, 1100)


def bowl(setting):
    return (
        abs(setting.power_dbm - BOTTOM.power_dbm) / 100
        + abs(np.log2(setting.modulation_order / BOTTOM.modulation_order)) / 25
        + abs(setting.frame_bytes - BOTTOM.frame_bytes) / 5000
    )


def cost_only(cost, pu_harmed=False):
    return Measurement(cost, None, None, None, None, pu_harmed)


def searched(engine, task=TASK, seed=0, probe=lambda setting: cost_only(bowl(setting))):
    return search(engine(task, np.random.default_rng(seed)), probe)


@both_engines
@pytest.mark.parametrize("seed", range(3))
def test_finds_the_bottom_of_a_bowl_from_the_cost_alone_and_probes_nothing_twice(engine, seed):
    answer, probes = searched(engine, seed=seed)
    assert answer == BOTTOM
    assert len({setting for setting, _ in probes}) == len(probes) == TASK.budget


@both_engines
def test_the_seed_decides_the_probes(engine):
    task = replace(TASK, budget=40)
    assert searched(engine, task, 1) == searched(engine, task, 1) != searched(engine, task, 2)


@pytest.mark.parametrize(("engine", "pymoo_share"), [(Genetic, 0.24), (PatternSearch, 0.72)])
def test_solves_as_many_paper_items_in_60_probes_as_stock_pymoo(engine, pymoo_share):
    solved = []
    for item in paper_items():
        with prober(item, "formula", 0) as probe:
            answer, _ = searched(engine, replace(item.task, budget=60), item.number, probe)
        solved.append(item.excess_cost(answer) <= 1e-4)
    assert np.mean(solved) >= pymoo_share


@both_engines
def test_keeps_to_the_power_limit(engine):
    answer, probes = searched(engine, replace(TASK, max_power_dbm=2.5))
    assert max(setting.power_dbm for setting, _ in probes) == answer.power_dbm == 2


@both_engines
@pytest.mark.parametrize("allowed", [0, 1, 3])
def test_harms_the_pu_no_more_than_allowed_even_where_harm_is_cheapest(engine, allowed):
    task = replace(TASK, exact=False, budget=60, pu_safe_dbm=0.0, max_harmful_probes=allowed)
    for seed in range(5):
        answer, probes = searched(
            engine, task, seed, lambda setting: cost_only(-setting.power_dbm, setting.power_dbm > 5)
        )
        assert sum(measurement.pu_harmed for _, measurement in probes) <= allowed
        assert 0 <= answer.power_dbm <= 5


@both_engines
def test_under_noise_the_answer_beats_the_luckiest_probe(engine):
    answered, luckiest = [], []
    for seed in range(40):
        noise = np.random.default_rng([seed, 1])
        answer, probes = searched(
            engine,
            replace(TASK, exact=False, budget=120),
            seed,
            lambda setting, noise=noise: cost_only(bowl(setting) + 0.05 * noise.standard_normal()),
        )
        answered.append(bowl(answer))
        luckiest.append(bowl(min(probes, key=lambda probe: probe[1].cost)[0]))
    gains = np.subtract(luckiest, answered)
    assert gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))


@both_engines
@pytest.mark.parametrize("powers_dbm", [(9.0,), (12.0, 3.0, 9.0)])
def test_a_small_task_ends_if_exact_and_goes_on_for_ever_if_noisy(engine, powers_dbm):
    task = replace(TASK, powers_dbm=powers_dbm, orders=(16,), frame_bytes=(1100,), budget=2000)
    answer, probes = searched(engine, task)
    assert (answer, len(probes)) == (BOTTOM, len(powers_dbm))
    answer, probes = searched(engine, replace(task, exact=False))
    assert (answer, len(probes)) == (BOTTOM, task.budget)


@both_engines
def test_answers_with_no_probes_and_goes_on_when_it_is_told_nothing(engine):
    untold = engine(replace(TASK, budget=None, exact=False), np.random.default_rng(0))
    assert len({TASK.legal(untold.propose()) for _ in range(200)}) > 20
    assert untold.answer() == Setting(-8.0, 2, 100)


def test_pymoo_prints_nothing_even_without_its_compiled_modules():
    program = """
import numpy, pymoo.functions
pymoo.functions.is_compiled = lambda: False
from learning.engines.engine import Task, Weights, search
from learning.engines.ga import Genetic
task = Task(Weights(0.5, 0.3, 0.2), budget=50)
search(Genetic(task, numpy.random.default_rng(0)), lambda setting: task.measurement(setting, 20, 0, 10.0))
assert not pymoo.functions.FunctionLoader.get_instance().is_compiled
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_panel_is_25_of_each_family_that_differ_and_stop_by_themselves():
    assert [variant.family for variant in PANEL] == ["GA"] * 25 + ["GPS"] * 25
    task = replace(TASK, budget=3840)
    searches = [searched(variant.engine, task).probes for variant in PANEL]
    assert len(set(map(tuple, searches))) == 50
    for variant, probes in zip(PANEL[:25], searches, strict=False):
        assert len(probes) <= variant.engine.population * variant.engine.generations
    # A pattern search stops only where no poll improves, and a bowl has one such place for a full basis.
    assert all(searched(variant.engine, task).answer == BOTTOM for variant in PANEL[35:])
    assert max(map(len, searches[25:])) < 200
