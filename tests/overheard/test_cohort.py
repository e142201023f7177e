"""A run is the same, bit for bit, alone and in a cohort."""

import subprocess
import sys

import numpy as np
import pytest

import overheard
from overheard.resolving.load import load_scenario
from overheard.running.cohort import cohort_key, simulate_together
from overheard.running.simulation import Simulation, all_agents, simulate
from overheard.wiring.agents import make_agents

TIMINGS = {"slots_per_s", "realtime_factor"}
TWO_STATE = {"channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3}
VARIED = [
    {},
    {"run.seed": 1, "pu.arrival_rate": 0.6, "guard.enabled": False},
    {"run.seed": 2, "agent.reward_weight": 2, "channel.feedback_loss": 0.3},
    {"run.seed": 3, "mac.feedback": "cqi", **TWO_STATE},
    {"run.seed": 4, "mac.feedback": "hybrid", "sensing.enabled": True, **TWO_STATE},
]


def scenario_of(*keys):
    merged = {"run.backend": "slot", "run.slots": 300, "agent.name": "dqn"}
    for more in keys:
        merged |= more
    return load_scenario(None, merged)


def untimed(summary):
    return {key: value for key, value in summary.items() if key not in TIMINGS}


def su_rows_and_summaries(scenarios):
    rows = [[] for _ in scenarios]
    summaries = simulate_together(scenarios, lambda index, block: rows[index].append(block.su_tx))
    return [
        (np.concatenate(parts, axis=1).tobytes(), untimed(summary))
        for parts, summary in zip(rows, summaries, strict=True)
    ]


@pytest.mark.parametrize("agent", ["dqn", "ddpg"])
@pytest.mark.parametrize(
    "shared",
    [
        {"agent.preset": "default"},
        {"agent.preset": "paper"},
        {"agent.hidden": [11, 9], "agent.batch_size": 7, "agent.replay_size": 50},
        {"agent.hidden": [33], "agent.batch_size": 1, "agent.preset": "paper"},
    ],
    ids=["default", "paper", "odd sizes", "one transition"],
)
def test_every_weight_is_the_same_alone_and_together(agent, shared):
    scenarios = [scenario_of({"agent.name": agent}, shared, own) for own in VARIED]
    agents = [make_agents(scenario)[0] for scenario in scenarios]
    together = type(agents[0]).together(agents)
    channels = [Simulation(scenario).channel for scenario in scenarios]
    for _ in range(80):
        observations = [channel.open_slot()[0] for channel in channels]
        accesses = [each.act(seen) for each, seen in zip(agents, observations, strict=True)]
        assert together.act(observations) == accesses
        outcomes = [each.close_slot([access])[0] for each, access in zip(channels, accesses, strict=True)]
        together.learn(outcomes)
        for each, outcome in zip(agents, outcomes, strict=True):
            each.learn(outcome)
    for learner, each in enumerate(agents):
        np.testing.assert_equal(together.state(learner), each.state())


@pytest.mark.parametrize(
    "shared",
    [{"agent.name": "ddpg"}, {"pu.count": 3, "su.count": 2, "su.sharing": "contend"}],
    ids=["ddpg", "several users"],
)
def test_logs_and_summaries_do_not_depend_on_the_cohort(shared):
    scenarios = [scenario_of(shared, own) for own in VARIED]
    assert len(set(map(cohort_key, scenarios))) == 1
    together = su_rows_and_summaries(scenarios)
    assert len({rows for rows, _ in together}) == len(scenarios)
    assert together[:1] == su_rows_and_summaries(scenarios[:1])
    assert together[:1:-1] == su_rows_and_summaries(scenarios[:1:-1])
    assert together[1][1] == untimed(simulate(scenarios[1]))


def test_a_checkpoint_goes_on_learning_alike_in_a_cohort_alone_and_on_the_emulator(tmp_path):
    first = overheard.run(backend="slot", agent="dqn", slots=300, out=tmp_path / "first")
    keys = {"agent.checkpoint": str(first.path), "run.slots": 60}
    later = [scenario_of(keys, {"run.seed": seed}) for seed in (1, 2)]
    summaries = simulate_together(later)
    agents = all_agents(later[1])
    assert untimed(simulate(later[1], agents)) == untimed(summaries[1])
    on_zmq = overheard.run(None, keys, backend="zmq", agent="dqn", seed=2, out=tmp_path / "second")
    [resumed] = make_agents(scenario_of({"agent.checkpoint": str(on_zmq.path)}))
    assert resumed.state()["steps"] == 360
    np.testing.assert_equal(resumed.state(), agents[0][0].state())


@pytest.mark.parametrize(
    "other",
    [
        {"agent.name": "ddpg"},
        {"agent.preset": "paper"},
        {"agent.batch_size": 8},
        {"run.slots": 9},
        {"pu.count": 2},
    ],
)
def test_runs_that_cannot_share_a_batch_have_different_keys(other):
    assert cohort_key(scenario_of(other)) not in (None, cohort_key(scenario_of()))


@pytest.mark.parametrize(
    "other", [{"agent.name": "q-learning"}, {"run.backend": "zmq"}, {"agent.training": "background"}]
)
def test_runs_that_gain_nothing_have_no_key(other):
    assert cohort_key(scenario_of(other)) is None


def test_a_mixed_list_keeps_its_order_and_counts_every_slot():
    others = [{}, {"agent.name": "q-learning"}, {"run.slots": 50}, {"run.seed": 1}, {"agent.name": "silent"}]
    scenarios, progress = [scenario_of(other) for other in others], []
    summaries = simulate_together(scenarios, on_progress=progress.append)
    assert list(map(untimed, summaries)) == [untimed(simulate(scenario)) for scenario in scenarios]
    assert sum(progress) == 4 * 300 + 50


def test_other_agents_do_not_load_torch():
    script = """
import sys
from overheard.running.cohort import simulate_together
from overheard.resolving.load import load_scenario
simulate_together([load_scenario(None, {"run.backend": "slot", "agent.name": "q-learning", "run.slots": 9})])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
