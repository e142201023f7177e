"""The POMDP against the paper's equations and the PU's real queue, and the policies that rest on it."""

import numpy as np
import pytest
from reference import HYBRID
from sampling import batch_mean

from learning.access.model import AccessModel
from learning.access.pomdp import Pomdp, updated
from learning.access.reward import paper_payoff
from learning.access.theory.history import best_history
from learning.access.theory.memoryless import best_memoryless, perfect_sensing
from overheard.resolving.load import load_scenario
from overheard.running.simulation import Simulation, all_agents

GOOD = slice(0, None, 2)


def greedy(rate, weight, **more):
    keys = {"run.backend": "slot", "guard.enabled": False, "pu.arrival_rate": rate}
    return load_scenario({**keys, "agent.name": "greedy", "agent.collision_weight": weight, **more})


def log_of(scenario, slots):
    simulation = Simulation(scenario)
    simulation.advance(all_agents(scenario), slots)
    return simulation.take_block()


def test_transitions_are_those_of_equation_1():
    silent, sending = (each[GOOD, GOOD] for each in Pomdp(AccessModel(0.3), 4).transitions)
    assert silent[:3] == pytest.approx(np.array([[0.7, 0.3, 0, 0], [0.7, 0.3, 0, 0], [0, 0.7, 0.3, 0]]))
    assert sending[:3] == pytest.approx(np.array([[0.7, 0.3, 0, 0], [0, 0.7, 0.3, 0], [0, 0, 0.7, 0.3]]))


def test_rewards_are_those_of_equation_6():
    pomdp = Pomdp(AccessModel(0.3), 3)
    assert pomdp.rewards(paper_payoff(50), su_sends=True)[GOOD].tolist() == [50, -1, -1]
    assert pomdp.rewards(paper_payoff(50), su_sends=False)[GOOD].tolist() == [-1, 1, 1]


def test_belief_after_none_then_nack_then_ack():
    pomdp = Pomdp(AccessModel(0.3), 4)
    belief = pomdp.initial_belief()
    for sent, free in ((True, True), (True, False), (False, False)):
        belief = updated(belief, pomdp.step(sent, free))
    assert belief[GOOD] == pytest.approx([0.49, 0.42, 0.09, 0])


@pytest.mark.parametrize(
    "keys",
    [
        {},
        HYBRID,
        {**HYBRID, "mac.feedback": "cqi"},
        {**HYBRID, "mac.feedback": "arq", "channel.feedback_loss": 0.2},
    ],
)
def test_the_belief_is_calibrated_against_the_real_queue(keys):
    scenario = greedy(0.5, 0.5, **keys)
    simulation, agents = Simulation(scenario), all_agents(scenario)
    believed = []
    for _ in range(12_000):
        believed.append(agents[0][0].belief[:2].sum())
        simulation.advance(agents, 1)
    errors = (simulation.take_block().pu_queue == 0) - np.array(believed)
    for part in np.array_split(np.argsort(believed, kind="stable"), 3):
        assert abs(errors[part].mean()) < 4 * 0.5 / np.sqrt(len(part))


def test_greedy_with_no_collision_weight_is_silent_only_after_a_nack():
    fixed = load_scenario({"run.backend": "slot", "guard.enabled": False, "agent.access": [1, 1, 0]})
    assert (log_of(greedy(0.3, 0), 2000).su_sent == log_of(fixed, 2000).su_sent).all()


@pytest.mark.parametrize(("weight", "sends"), [(1, True), (1.01, False)])
def test_greedy_sends_at_even_odds_and_not_below(weight, sends):
    assert log_of(greedy(0.5, weight), 300).su_sent.any() == sends


def test_greedy_survives_what_its_model_calls_impossible():
    log = log_of(greedy(0, 0.5, changes=[{"slot": 50, "pu.arrival_rate": 0.2}]), 3000)
    assert log.pu_queue[-1] < 20
    assert log.su_delivered[-1000:].mean() > 0.4


@pytest.mark.parametrize(
    ("model", "throughput", "tolerance"),
    [
        (AccessModel(0.2), 0.6002, 1e-4),
        (AccessModel(0.3), 0.4207, 1e-4),
        (AccessModel(0.5), 0.1826, 2e-4),
        (AccessModel(0.8), 0.0240, 1e-4),
        (AccessModel(0.6, "hybrid", 0.9, 0.3, True), 0.323, 1e-3),
        (AccessModel(0.8, "hybrid", 0.9, 0.3, True), 0.160, 1e-3),
        (AccessModel(0.5, "cqi", sensing=True, p_detect=1, p_false_alarm=0), 0.5, 1e-6),
        (AccessModel(0, "hybrid", 0.9, 0.3, True), 1, 1e-6),  # it learns to ignore false alarms
        (AccessModel(0.9, "cqi", 0.9, 0.3, True), 0.125, 1e-6),
        (AccessModel(1), 0, 0),
    ],
)
def test_best_history_matches_the_reference(model, throughput, tolerance):
    assert best_history(model) == pytest.approx(throughput, abs=tolerance)


def test_more_feedback_and_more_memory_are_worth_more():
    arq, cqi, hybrid = (AccessModel(0.3, system, 0.9, 0.5) for system in ("arq", "cqi", "hybrid"))
    best = best_history(hybrid)
    assert best < perfect_sensing(hybrid)
    for model in (arq, cqi):
        assert best_memoryless(model)[1].su_throughput < best_history(model) < best


def test_a_threshold_on_the_belief_comes_close_to_best_history_with_cqi_alone():
    scenario = greedy(0.4, 0.6, **{"mac.feedback": "cqi"})
    earned, error = batch_mean(log_of(scenario, 60_000).su_delivered)
    best = best_history(scenario.access_model())
    assert 0.98 * best - error < earned < best + error
