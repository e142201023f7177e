"""The closed form against reference values, a truncated chain, a general optimiser and the real roles."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import SPOT_VALUES
from sampling import batch_mean
from scipy.optimize import differential_evolution

from learning.access.model import AccessModel
from learning.access.theory.memoryless import best_memoryless, evaluate, hd_cqi, hd_hybrid, perfect_sensing
from overheard.resolving.load import load_scenario
from overheard.running.simulation import Simulation, all_agents


def fading(rate, system):
    return AccessModel(rate, system, 0.9, 0.3, sensing=True)


def by_truncated_chain(model, access, levels=60):
    """Throughput, mean queue and the top level's mass, from the chain of queue, last ARQ and channel."""
    states = list(itertools.product(range(levels), range(3), (0, 1)))
    place = {state: index for index, state in enumerate(states)}
    moves, successes = np.zeros((len(states), len(states))), np.zeros(len(states))
    for (queue, arq, bad), index in place.items():
        pu_sends = queue > 0 and not bad
        chance = access[0 if model.system == "cqi" else arq]
        if model.sensing:
            chance *= 1 - (model.p_detect if pu_sends else model.p_false_alarm)
        if bad and model.system != "arq":
            chance = 1
        successes[index] = chance * (not pu_sends)
        turns_bad = model.p_stay_bad if bad else 1 - model.p_stay_good
        for su_sends, arrives, next_bad in itertools.product((0, 1), repeat=3):
            next_queue = min(queue - (pu_sends and not su_sends) + arrives, levels - 1)
            events = ((su_sends, chance), (arrives, model.arrival_rate), (next_bad, turns_bad))
            weight = math.prod(p if happens else 1 - p for happens, p in events)
            moves[index, place[next_queue, 1 + su_sends if pu_sends else 0, next_bad]] += weight
    shares = np.linalg.solve((np.eye(len(states)) - moves + 1).T, np.ones(len(states)))
    return shares @ successes, shares @ [state[0] for state in states], shares[-6:].sum()


@pytest.mark.parametrize(("keys", "throughput", "delay"), SPOT_VALUES)
def test_spot_values(keys, throughput, delay):
    found = evaluate(load_scenario(keys).access_model(), keys["agent.access"])
    assert found == pytest.approx((throughput, delay, True), abs=5e-6)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.builds(
        AccessModel,
        st.floats(0.01, 0.4),
        st.sampled_from(["arq", "cqi", "hybrid"]),
        st.floats(0.6, 1),
        st.floats(0, 0.6),
        st.booleans(),
        st.floats(0.5, 1),
        st.floats(0, 0.5),
    ),
    st.tuples(*[st.floats(0, 0.9)] * 3),
)
def test_it_matches_a_truncated_chain(model, access):
    throughput, queue, at_the_top = by_truncated_chain(model, access)
    assume(at_the_top < 1e-11)
    assert evaluate(model, access) == pytest.approx((throughput, queue / model.arrival_rate, True), abs=1e-6)


@pytest.mark.parametrize(
    ("system", "sensing", "rate"),
    [
        ("arq", False, 0.2),
        ("arq", True, 0.4),
        ("cqi", False, 0.2),
        ("hybrid", False, 0.2),
        ("arq", False, 0.8),
    ],
)
def test_it_matches_the_roles_on_a_fading_channel(system, sensing, rate):
    access = [0.4, 0.7, 0.2]
    scenario = load_scenario(
        {
            "run.backend": "slot",
            "pu.arrival_rate": rate,
            "mac.feedback": system,
            "sensing.enabled": sensing,
            "channel": {"p_stay_good": 0.85, "p_stay_bad": 0.6},
            "agent.access": access,
            "guard.enabled": False,
        }
    )
    simulation = Simulation(scenario)
    simulation.advance(all_agents(scenario), 50_000)
    log, exact = simulation.take_block(), evaluate(scenario.access_model(), access)
    throughput, error = batch_mean(log.su_delivered)
    assert exact.su_throughput == pytest.approx(throughput, abs=error)
    assert exact.stable == (log.pu_queue[-1] < 1000) == (rate < 0.8)
    if exact.stable:
        queue, error = batch_mean(log.pu_queue)
        assert exact.pu_mean_delay_slots * rate == pytest.approx(queue, abs=error)


@pytest.mark.parametrize(
    ("model", "access", "expected"),
    [
        (AccessModel(0.6), (1, 1, 0), (0, math.inf, False)),  # the paper's own example
        (AccessModel(0.5), (1, 1, 0), (0, math.inf, False)),  # served exactly as fast as it fills
        (AccessModel(0.1), (1, 0, 1), (0, math.inf, False)),  # the first packet collides for ever
        (AccessModel(0.1), (0, 0, 1), (0, 1, True)),  # no NACK ever comes
        (AccessModel(0), (0.7, 0, 0), (0.7, 1.7, True)),
        (AccessModel(0), (1, 1, 1), (1, math.inf, True)),
        (AccessModel(1), (0, 0, 0), (0, 1, True)),
        (AccessModel(1), (1, 0, 0), (0, 2, True)),
        (AccessModel(1), (0, 0.1, 0), (0, math.inf, False)),
        (fading(1, "hybrid"), (1, 1, 0), (0.125, math.inf, False)),
        (fading(0.9, "arq"), (1, 1, 1), (0.1125, math.inf, False)),
        (AccessModel(0.3, "cqi", 0.9, 1), (0, 0, 0), (1, math.inf, False)),  # the channel never recovers
    ],
)
def test_edges(model, access, expected):
    assert evaluate(model, access) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("model", "throughput"),
    [
        (AccessModel(0.2), 0.6),
        (AccessModel(0.3), 0.4091),
        (AccessModel(0.5), 0.1716),
        (AccessModel(0.8), 0.0223),
        (fading(0.6, "cqi"), 0.3125),
        (fading(0.8, "cqi"), 0.1401),
        (fading(0.6, "hybrid"), 0.3180),
        (fading(0.8, "hybrid"), 0.1419),
    ],
)
def test_best_memoryless_matches_the_reference(model, throughput):
    assert best_memoryless(model)[1].su_throughput == pytest.approx(throughput, abs=5e-5)


@pytest.mark.parametrize(
    "model", [AccessModel(0.45, "arq", 0.8, 0.8), AccessModel(0.3, "arq", 0.3, 0.2), fading(0.85, "arq")]
)
def test_no_general_optimiser_beats_it_at_the_edge_of_stability(model):
    def loss(access):
        found = evaluate(model, access)
        return -found.su_throughput if found.stable else sum(access)

    rival = differential_evolution(loss, [(0, 1)] * 3, seed=0, maxiter=60, tol=1e-6, polish=False)
    best = best_memoryless(model)[1]
    assert best.stable
    assert best.su_throughput >= -rival.fun - 1e-5


def test_an_overloaded_pu_is_left_alone():
    assert best_memoryless(fading(0.9, "hybrid")) == ((0, 0, 0), (pytest.approx(0.125), math.inf, False))
    assert perfect_sensing(fading(0.9, "hybrid")) == pytest.approx(0.125)


@pytest.mark.parametrize("rate", [0.1, 0.4, 0.7])
def test_the_reconstructions_have_closed_forms_without_sensing(rate):
    access, found = hd_cqi(AccessModel(rate, "cqi"))
    assert (access[0], found.su_throughput) == pytest.approx((1 - rate**0.5, (1 - rate**0.5) ** 2), abs=1e-4)
    backoff = min(1, (1 - rate) / (2 * rate))
    assert hd_hybrid(AccessModel(rate, "hybrid"))[0] == pytest.approx((backoff, backoff, 0), abs=1e-4)
