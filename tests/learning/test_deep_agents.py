import numpy as np
import pytest
import torch
from sampling import binomial_error

from learning.access.ddpg import DdpgLearners, DdpgOptions
from learning.access.deep.replay import COLUMNS, Replay
from learning.access.dqn import DqnOptions
from learning.access.reward import PaperReward
from learning.access.theory.memoryless import best_memoryless, evaluate
from mac.observation import OBSERVATIONS, Arq, Cqi, Outcome, Sensed, observation_of
from overheard.errors import InputError
from overheard.resolving.load import load_scenario
from overheard.running.cohort import simulate_together
from overheard.running.simulation import all_agents, simulate

AGENTS = ["dqn", "ddpg"]
TWO_STATE = {"channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3}
AFTER_NONE, AFTER_ACK, AFTER_NACK, AFTER_MISSED = (
    observation_of(Arq(arq), Cqi.UNKNOWN, Sensed.OFF) for arq in range(4)
)


def scenario_of(agent, slots=200, **keys):
    fixed = {"run.backend": "slot", "guard.enabled": False, "agent.name": agent, "run.slots": slots}
    return load_scenario(None, fixed | keys)


def trained(scenario):
    agents = all_agents(scenario)
    simulate(scenario, agents)
    return agents[0][0]


@pytest.mark.parametrize("agent", AGENTS)
def test_defaults_come_near_the_best_memoryless_policy_in_every_system(agent):
    cases = [{"pu.arrival_rate": rate} for rate in (0.2, 0.4, 0.6)]
    cases += [{"pu.arrival_rate": 0.6, "sensing.enabled": True}]
    cases += [
        {"pu.arrival_rate": 0.4, "mac.feedback": system, "sensing.enabled": sensing, **TWO_STATE}
        for system in ("cqi", "hybrid")
        for sensing in (False, True)
    ]
    scenarios = [scenario_of(agent, 4000, **case) for case in cases]
    rows = [[] for _ in scenarios]
    simulate_together(scenarios, lambda index, block: rows[index].append(block.su_tx[0]))
    for scenario, parts in zip(scenarios, rows, strict=True):
        late, policy = np.concatenate(parts)[1500:], []
        for arq in (Arq.NONE, Arq.ACK, Arq.NACK):
            free = [s for s in OBSERVATIONS if s.cqi is not Cqi.BAD and s.sensed is not Sensed.BUSY]
            chosen = late["access"][
                np.isin(late["state"], [s.state for s in free if s.arq in (arq, Arq.HIDDEN)])
            ]
            policy.append(chosen.mean() if len(chosen) else 0.0)
        model = scenario.access_model()
        learned = evaluate(model, policy)
        assert learned.stable
        assert learned.su_throughput >= 0.95 * best_memoryless(model)[1].su_throughput, (model, policy)


@pytest.mark.parametrize(
    ("agent", "shapes"),
    [
        ("dqn", {"network": [(3, 10), (10, 11)]}),
        ("ddpg", {"actor": [(3, 64), (64, 64), (64, 1)], "critic": [(4, 64), (64, 64), (64, 1)]}),
    ],
)
def test_the_paper_preset_has_the_papers_networks(agent, shapes):
    state = all_agents(scenario_of(agent, **{"agent.preset": "paper"}))[0][0].state()
    for name, layers in shapes.items():
        assert [state[key].shape for key in state if key.startswith(f"{name}.weight")] == layers


def test_a_given_key_wins_over_the_preset():
    scenario = scenario_of(
        "dqn", **{"agent.preset": "paper", "agent.reward_weight": 2, "agent.discount": 0.5}
    )
    options = all_agents(scenario)[0][0].context.options
    assert (options.reward_weight, options.discount, options.learning_rate) == (2, 0.5, 1e-4)


def test_a_discount_with_hindsight_is_refused():
    with pytest.raises(InputError, match=r"agent.discount = 0.9 is not valid: .*agent.hindsight = false"):
        all_agents(scenario_of("ddpg", **{"agent.discount": 0.9}))


def test_dqn_explores_with_the_chance_epsilon():
    slots, keys = 1500, {"agent.epsilon_decay": 0, "agent.min_epsilon": 0.3}
    agent, accesses = all_agents(scenario_of("dqn", **keys))[0][0], []
    for _ in range(slots):
        accesses.append(agent.act(AFTER_NACK))
        agent.learn(Outcome(AFTER_NACK, 1.0, True, False, Arq.NACK))
    assert len(set(accesses)) == 11
    expected = 0.3 * 10 / 11
    assert np.mean(np.array(accesses) > 0) == pytest.approx(expected, abs=binomial_error(expected, slots))


def test_ddpg_explores_with_ornstein_uhlenbeck_noise():
    count, rng = 2000, np.random.default_rng(1)
    learners = DdpgLearners([DdpgOptions(preset="paper", hidden=(4,), replay_size=1)] * count, range(count))
    learners.actor.vector.zero_()
    actions = [2 * learners.choose(rng.random((count, 2)))[:, 0] - 1 for _ in range(40)]
    assert actions[-1].std() == pytest.approx(0.2 / (1 - 0.85**2) ** 0.5, rel=4 / (2 * count) ** 0.5)
    assert np.corrcoef(actions[-2:])[0, 1] == pytest.approx(0.85, abs=4 * (1 - 0.85**2) / count**0.5)


def test_forced_slots_join_the_decision_before_them_and_missed_ones_teach_nothing():
    replay = Replay(DqnOptions(preset="paper", discount=0.5, replay_size=2), [PaperReward(10)])
    bad_channel = observation_of(Arq.NACK, Cqi.BAD, Sensed.OFF)
    for outcome in [
        Outcome(AFTER_NACK, 0.9, True, True, Arq.NONE),  # pushed out of the ring
        Outcome(AFTER_ACK, 0.7, True, False, Arq.NACK),
        Outcome(bad_channel, 1.0, True, True, Arq.NONE),
        Outcome(AFTER_NONE, 0.5, True, None, Arq.MISSED),
        Outcome(AFTER_MISSED, 0.0, False, False, Arq.NACK),
        Outcome(AFTER_NACK, 0.0, False, False, Arq.ACK),
        Outcome(AFTER_ACK, 1.0, True, True, Arq.NONE),
    ]:
        replay.add([outcome])
    assert COLUMNS[:5] == ("state", "access", "reward", "discount", "next_state")
    expected = [[Arq.ACK, 0.7, -1 + 0.5 * 10, 0.25, Arq.NONE], [Arq.NACK, 0.0, 1, 0.5, Arq.ACK]]
    np.testing.assert_allclose(replay.transitions(0)[:, :5], expected)


@pytest.mark.parametrize("agent", AGENTS)
def test_nothing_is_learned_while_nothing_is_heard(agent):
    scenario = scenario_of(agent, 20, **{"channel.feedback_loss": 1, "agent.preset": "paper"})
    before, after = all_agents(scenario)[0][0].state(), trained(scenario).state()
    assert [key for key in before if not np.array_equal(before[key], after[key])] == ["steps"]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("agent", AGENTS)
def test_a_restored_agent_takes_the_same_next_step(agent, preset):
    # With one transition to draw from, the step does not depend on the generator.
    keys = {"agent.preset": preset, "agent.replay_size": 1}
    first = trained(scenario_of(agent, 60, **keys))
    second = all_agents(scenario_of(agent, **keys, **{"run.seed": 1}))[0][0]
    saved = first.state()
    second.restore(saved)
    for each in (first, second):
        each.learn(Outcome(AFTER_MISSED, 0.0, False, False, Arq.MISSED))
    np.testing.assert_equal(second.state(), first.state())
    assert all(not np.array_equal(saved[key], second.state()[key]) for key in saved if "square.weight" in key)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"network.weight0": np.zeros((3, 12))}, "agent.hidden"),
        ({"network.bias0": np.full(10, np.nan)}, "not finite"),
        ({"steps": np.array("many")}, "not finite"),
        ({"steps": np.array(-1)}, "negative"),
        ({"network_mean_square.bias0": -np.ones(10)}, "negative"),
        ({"hindsight": np.array(False)}, "agent.hindsight"),
        ({"replay": np.zeros(5)}, "shape"),
        ({"replay": np.full((1, len(COLUMNS)), 7.0)}, "cannot be"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(change, cause):
    agent = all_agents(scenario_of("dqn"))[0][0]
    with pytest.raises(ValueError, match=cause):
        agent.restore(agent.state() | change)


@pytest.mark.parametrize("agent", AGENTS)
def test_torch_is_left_as_it_was(agent):
    threads, generator = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(3)
    try:
        trained(scenario_of(agent, 5))
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), generator)
