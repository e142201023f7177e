import copy
import pickle
import tracemalloc
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from overheard import InputError, load_scenario
from overheard.environment import AccessEnv
from overheard.running.simulation import simulate

HYBRID = {
    "mac.feedback": "hybrid",
    "sensing.enabled": True,
    "channel.p_stay_good": 0.9,
    "channel.p_stay_bad": 0.3,
    "channel.feedback_loss": 0.1,
}
NONE, ACK, NACK = range(3)


def play(env, policy, seed=None):
    seen, _ = env.reset(seed=seed)
    truncated, rewards = False, []
    while not truncated:
        seen, reward, terminated, truncated, info = env.step(policy(seen))
        assert not terminated
        rewards.append(reward)
    return info["summary"], rewards


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("overrides", [{}, HYBRID, {"mac.feedback": "cqi", "pu.count": 2}])
def test_gymnasium_finds_no_fault_and_gives_no_warning(overrides, continuous):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(AccessEnv(None, overrides, continuous=continuous))


def test_gymnasium_makes_it_by_name():
    env = gymnasium.make("overheard.environment:overheard/Access-v0", overrides={"run.slots": 50})
    assert play(env, lambda _: 0)[0]["slots"] == 50


@pytest.mark.parametrize("continuous", [False, True])
def test_an_episode_is_the_run_with_its_seed_guard_included(continuous):
    keys = {"run.slots": 5000, "pu.arrival_rate": 0.6, "channel.feedback_loss": 0.1}
    access = np.array([1.0, 0.5, 0.5, 0.0, 0.0])
    actions = (2 * access[:, None] - 1).astype(np.float32) if continuous else (10 * access).astype(int)
    summary, _ = play(
        AccessEnv(None, keys, continuous=continuous), lambda seen: actions[seen[:5].argmax()], 7
    )
    ran = simulate(
        load_scenario(None, keys | {"run.backend": "slot", "run.seed": 7, "agent.access": [1, 0.5, 0.5]})
    )
    assert summary == ran | {"slots_per_s": None, "realtime_factor": None}


def test_episodes_differ_and_repeat():
    def two_episodes():
        env = AccessEnv(None, {"run.slots": 300, "run.seed": 3})
        return [play(env, lambda _: 5)[1] for _ in range(2)]

    first, second = two_episodes()
    assert first != second
    assert two_episodes() == [first, second]


def test_unseeded_copies_meet_different_arrivals():
    for copies in (
        gymnasium.make_vec("overheard/Access-v0", 2, render_mode=None),
        gymnasium.make_vec(AccessEnv().spec, 2),
    ):
        first, second = copies.reset()[1]["seed"]
        assert first != second


def test_without_feedback_the_su_is_told_nothing():
    env = AccessEnv(None, {"channel.feedback_loss": 1, "run.slots": 300})
    observations = set()
    _, rewards = play(env, lambda seen: observations.add(seen.tobytes()) or 10)
    assert len(observations) == 1
    assert set(rewards) == {0}


def test_the_papers_reward_weight_is_used():
    env = AccessEnv(None, {"agent.reward_weight": 50, "guard.enabled": False, "run.slots": 300})
    assert set(play(env, lambda seen: 0 if seen[NACK] else 10)[1]) == {50, 1, -1}


@pytest.mark.parametrize(
    "keys", [{}, HYBRID, {"mac.feedback": "cqi"}, {"link.path_loss_db": 140}, {"link.path_loss_db": 127}]
)
@pytest.mark.parametrize("access", [(10, 10, 0, 0, 5), (10, 0, 0, 0, 10), (10, 10, 10, 10, 10)])
def test_the_return_is_the_number_of_deliveries(keys, access):
    env = AccessEnv(None, keys | {"pu.arrival_rate": 0.2, "run.slots": 1000})
    summary, rewards = play(env, lambda seen: access[seen[:5].argmax()], 1)
    assert sum(rewards) == pytest.approx(1000 * summary["su_throughput"], abs=1e-6)


def test_the_papers_reward_for_a_free_slot_needs_a_delivery():
    keys = {"agent.reward_weight": 50, "link.path_loss_db": 132, "run.slots": 300}
    assert max(play(AccessEnv(None, keys), lambda seen: 0 if seen[NACK] else 10)[1]) == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        HYBRID | {"guard.max_pu_delay_slots": 3, "pu.traffic": "bursty", "pu.count": 2},
        {"link.fading": "rayleigh", "engine.name": "model"},
        {"engine.name": "ga"},
        {"engine.name": "gps"},
        {
            "interferers": [{"kind": "bursty", "received_dbm": -85}],
            "changes": [{"slot": 100, "pu.arrival_rate": 0.6, "link.path_loss_db": 126}],
        },
    ],
)
def test_a_copy_made_in_mid_episode_goes_on_alike(keys, duplicate):
    env = gymnasium.make("overheard.environment:overheard/Access-v0", overrides=keys | {"run.slots": 230})
    env.reset(seed=2)
    for _ in range(30):
        env.step(7)
    twin = duplicate(env)
    own, copied = ([each.step(6)[1:] for _ in range(200)] for each in (env, twin))
    assert own == copied and own[-1][-1]["summary"]["su_throughput"] > 0


def test_memory_does_not_grow_with_the_episode():
    env = AccessEnv(None, {"run.slots": 10**9})
    env.reset()
    tracemalloc.start()
    held_bytes = []
    for _ in range(3):
        for _ in range(4096):
            env.step(3)
        held_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held_bytes[2] - held_bytes[1] < 4096 * 8


@pytest.mark.parametrize(
    ("continuous", "action"),
    [(False, -1), (False, 11), (False, 0.5), (True, [np.nan]), (True, [0, 0]), (True, 2)],
)
def test_an_action_outside_the_space_is_refused(continuous, action):
    env = AccessEnv(continuous=continuous)
    env.reset()
    with pytest.raises(InputError, match="is not in"):
        env.step(action)


def test_an_agent_is_refused_as_the_learner_takes_its_place():
    with pytest.raises(InputError, match=r"agent\.name has no effect"):
        AccessEnv(None, {"agent.name": "silent"})


def test_a_step_past_the_end_asks_for_a_reset():
    env = AccessEnv(None, {"run.slots": 5})
    play(env, lambda _: 0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_stable_baselines_learns_to_back_off_after_a_nack():
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_checker import check_env as check_for_stable_baselines

    torch.set_num_threads(1)
    keys = {"pu.arrival_rate": 0.2, "guard.enabled": False, "run.slots": 200}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_for_stable_baselines(AccessEnv(continuous=True))
    model = DQN(
        "MlpPolicy",
        AccessEnv(None, keys),
        learning_rate=3e-3,
        gamma=0.0,
        batch_size=256,
        train_freq=16,
        exploration_fraction=0.8,
        policy_kwargs={"net_arch": [16]},
        seed=0,
    )

    def throughput():
        situations = np.eye(11, dtype=np.float32)[:5] + np.eye(11, dtype=np.float32)[[7, 10]].sum(axis=0)
        actions, _ = model.predict(situations, deterministic=True)
        env = AccessEnv(None, keys | {"run.slots": 10_000})
        return play(env, lambda seen: actions[seen[:5].argmax()], 0)[0]["su_throughput"]

    before = throughput()
    model.learn(4000)
    # The best memoryless policy earns 0.6, and one that ignores the feedback (1 - sqrt(0.2))^2 = 0.31.
    assert before < 0.45 < 0.52 < throughput()
