"""The live rewards, and what Q-learning makes of them."""

import numpy as np
import pytest
from reference import HYBRID

from learning.access.reward import Lesson, PaperReward, PricedReward
from learning.access.theory.memoryless import best_memoryless, evaluate
from mac.observation import Arq, Cqi, Outcome, Sensed, observation_of
from overheard.reproduce.access.policy import mean_policy
from overheard.resolving.load import load_scenario
from overheard.running.simulation import Simulation, all_agents
from overheard.wiring.agents import make_agents

AFTER_NONE = observation_of(Arq.NONE, Cqi.UNKNOWN, Sensed.OFF)
AFTER_ACK = observation_of(Arq.ACK, Cqi.UNKNOWN, Sensed.OFF)
PAPER = {"agent.preset": "paper"}


def heard(arq, sent, access=None):
    return Outcome(AFTER_NONE, float(sent) if access is None else access, sent, sent and arq is Arq.NONE, arq)


def with_cqi_alone(sensed, sent, delivered, cqi=Cqi.GOOD):
    return Outcome(
        observation_of(Arq.HIDDEN, cqi, sensed),
        float(sent),
        sent,
        delivered,
        Arq.HIDDEN,
        heard_pu=not delivered if sent and delivered is not None else None,
    )


def scenario_of(keys):
    run = {"run.backend": "slot", "run.slots": 20_000}
    return load_scenario({**run, "agent.name": "q-learning", "guard.enabled": False, **keys})


def trained(keys, slots):
    simulation = Simulation(scenario_of(keys))
    agents = all_agents(simulation.scenario)
    simulation.advance(agents, slots)
    return agents[0][0], simulation.take_block()


@pytest.mark.parametrize(
    ("outcome", "lesson"),
    [
        (heard(Arq.NONE, True), Lesson(7, 7, -1)),
        (heard(Arq.NONE, False), Lesson(-1, 7, -1)),
        (heard(Arq.ACK, False), Lesson(1, -1, 1)),
        (heard(Arq.NACK, True), Lesson(-1, -1, 1)),
        (heard(Arq.MISSED, True), None),
        (heard(Arq.MISSED, False), None),
        (with_cqi_alone(Sensed.IDLE, True, True), Lesson(7, 7, -1)),
        (with_cqi_alone(Sensed.IDLE, True, False), Lesson(-1, -1, 1)),
        (with_cqi_alone(Sensed.IDLE, True, None), None),
        (with_cqi_alone(Sensed.IDLE, False, False), Lesson(-1, None, -1)),
        (with_cqi_alone(Sensed.BUSY, False, False), Lesson(1, None, 1)),
        (with_cqi_alone(Sensed.OFF, False, False), Lesson(0, None, 0)),
        (with_cqi_alone(Sensed.BUSY, False, False, Cqi.BAD), Lesson(-1, 7, -1)),
    ],
)
def test_equation_6_from_what_the_su_hears(outcome, lesson):
    assert PaperReward(7).lesson(outcome) == lesson


def test_the_price_of_a_collision_becomes_the_share_of_free_slots_used():
    reward = PricedReward()
    for _ in range(5000):
        assert reward.lesson(heard(Arq.NONE, False, access=0.2)) == Lesson(0, 1, 0)
        assert reward.lesson(heard(Arq.MISSED, True)) is None
        collided = reward.lesson(heard(Arq.NACK, True))
    assert collided == pytest.approx((-0.2, -0.2, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("rate", "keys"),
    [
        *((rate, {}) for rate in (0.2, 0.4, 0.6, 0.8)),
        (0.8, HYBRID),
        (0.8, {**HYBRID, "mac.feedback": "cqi"}),
        (0.3, {"mac.feedback": "cqi"}),
        (0.2, {"changes": [{"slot": 5000, "pu.arrival_rate": 0.6}]}),
    ],
)
def test_the_defaults_reach_the_best_memoryless_policy(rate, keys):
    _, log = trained({"pu.arrival_rate": rate, **keys}, 20_000)
    model = scenario_of({**keys, "pu.arrival_rate": 0.6 if "changes" in keys else rate}).access_model()
    learned = evaluate(model, mean_policy(log[10_000:]))
    assert learned.su_throughput >= 0.95 * best_memoryless(model)[1].su_throughput
    assert log.pu_queue.max() < 100


@pytest.mark.parametrize(("weight", "access"), [(1, 0), (10, 1)])
def test_a_reward_weight_sets_the_odds_at_which_it_sends(weight, access):
    """After none the odds of a free slot are 0.3 to 0.7, and Eq. 6 breaks even at 2 to weight + 1."""
    _, log = trained({"pu.arrival_rate": 0.7, "agent.reward_weight": weight}, 4000)
    assert mean_policy(log[2000:])[0] == access


def test_the_paper_preset_follows_equation_12():
    [agent] = make_agents(scenario_of(PAPER))
    values = agent.state()["values"]
    values[AFTER_ACK.state, 3] = 20.0
    agent.restore(agent.state() | {"values": values})
    access = agent.act(AFTER_NONE)
    agent.learn(heard(Arq.NONE, True, access))
    agent.act(AFTER_ACK)
    values[AFTER_NONE.state, round(10 * access)] = 1e-4 * (50 + 0.95 * 20)
    assert agent.state()["values"] == pytest.approx(values)


def test_the_paper_preset_learns_nothing_of_a_level_that_was_overruled():
    [agent] = make_agents(scenario_of(PAPER))
    for _ in range(200):
        agent.act(AFTER_NONE)
        agent.learn(heard(Arq.NONE, False, access=0.0))
    assert np.flatnonzero(agent.state()["values"][AFTER_NONE.state]).tolist() == [0]


def test_the_paper_preset_explores_ever_less():
    _, log = trained({**PAPER, "pu.arrival_rate": 0}, 16_000)
    levels = log.su_tx["access"][0]
    assert len(set(levels[:100])) == 11
    expected = 10_000 * 0.01 * 10 / 11
    assert (levels[6000:] != np.median(levels[6000:])).sum() == pytest.approx(expected, abs=4 * expected**0.5)


@pytest.mark.parametrize("keys", [{}, PAPER, {"mac.feedback": "cqi"}])
def test_a_restored_agent_goes_on_where_the_other_stopped(keys):
    agent, _ = trained(keys, 6000)
    simulation = Simulation(scenario_of(keys))
    [[restored]] = agents = all_agents(simulation.scenario)
    restored.restore(agent.state())
    np.testing.assert_equal(restored.state(), agent.state())
    simulation.advance(agents, 300)
    _, longer = trained(keys, 8000)
    assert mean_policy(simulation.take_block())[0] == pytest.approx(mean_policy(longer[6000:])[0], abs=0.11)


def test_a_checkpoint_that_does_not_fit_is_refused():
    [agent], [other] = make_agents(scenario_of({})), make_agents(scenario_of(PAPER))
    with pytest.raises(ValueError, match=r"another agent\.preset"):
        agent.restore(other.state())
    with pytest.raises(ValueError, match="not finite"):
        agent.restore(agent.state() | {"collision_price": np.array(np.nan)})
