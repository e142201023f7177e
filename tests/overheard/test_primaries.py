"""Other PUs than the paper's, against closed forms, and the guard's bound on their losses."""

import copy
from pathlib import Path

import numpy as np
import pytest
from commands import overheard
from hypothesis import given, settings
from hypothesis import strategies as st
from sampling import binomial_error

from learning.access.agent import Agent
from mac.packet_queue import LimitedQueue, Limits
from overheard import InputError, RunError, load_scenario, run
from overheard.running.simulation import Simulation, all_agents, simulate

EXAMPLES = Path(__file__).parents[2] / "examples"
TDMA = {"pu.schedule": str(EXAMPLES / "scenarios/tdma.csv")}
BACKOFF = {"pu.mac": f"{EXAMPLES}/primaries/backoff.py:Backoff"}
UNGUARDED = {"guard.enabled": False}
Q_ALOHA = {"pu.access": 0.3, "pu.arrival_rate": 1.0, "pu.retry_limit": 0}


class AlwaysSends(Agent):
    def act(self, seen):
        return 1.0


def scenario_of(keys, slots):
    return load_scenario(None, {"run.backend": "slot", "run.slots": slots} | keys)


def sending(access, keys, slots=20_000):
    return simulate(scenario_of(keys | {"agent.access": [access] * 3}, slots))


def block_of(keys, slots, kind=None):
    simulation = Simulation(scenario_of(keys, slots))
    simulation.advance(all_agents(simulation.scenario, kind), slots)
    return simulation.take_block()


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.builds(Limits, *(st.none() | st.integers(least, 4) for least in (0, 1, 1))),
    st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 3)), max_size=40),
)
def test_the_queue_drops_what_a_list_of_single_packets_would(limits, slots):
    queue, packets = LimitedQueue(limits), []
    retries, room, deadline = (np.inf if limit is None else limit for limit in limits)
    for slot, (sends, arrives, arrivals) in enumerate(slots):
        sent = sends and bool(packets)
        acked = sent and arrives
        before = len(packets) + arrivals - acked
        if sent:
            packets[0]["tries"] += 1
        packets = [each for each in packets[acked:] if each["tries"] <= retries and each["last"] > slot]
        packets += [{"tries": 0, "last": slot + deadline} for _ in range(arrivals)]
        packets = packets[: int(min(room, len(packets)))]
        dropped, _ = queue.step(slot, slot + 1, sent, acked, arrivals)
        assert (queue.length, dropped) == (len(packets), before - len(packets))


@pytest.mark.parametrize("retries", [0, 1, 3])
def test_a_retry_limit_drops_the_packets_whose_every_try_collides(retries):
    rate, access = 0.3, 0.5
    summary = sending(access, UNGUARDED | {"pu.retry_limit": retries})
    lost = access ** (retries + 1)
    tries = (1 - lost) / (1 - access)
    assert summary["pu_dropped"] / 20_000 == pytest.approx(
        rate * lost, abs=binomial_error(rate * lost, 20_000)
    )
    assert summary["su_throughput"] == pytest.approx(
        access * (1 - rate * tries), abs=binomial_error(0.3, 10_000)
    )
    assert summary["pu_lost"] == summary["pu_misordered"] == 0
    assert not summary["pu_protected"]


def test_a_buffer_of_one_turns_away_what_a_two_state_chain_says():
    rate, access = 0.4, 0.5
    summary = sending(access, UNGUARDED | {"pu.arrival_rate": rate, "pu.buffer_packets": 1})
    full = rate / (rate + (1 - access) * (1 - rate))
    assert summary["pu_dropped"] / 20_000 == pytest.approx(
        full * access * rate, abs=binomial_error(0.12, 10_000)
    )
    assert summary["pu_mean_delay_slots"] == pytest.approx(1 / (1 - access), rel=0.03)


def test_a_deadline_of_one_slot_is_one_try():
    by_deadline, by_tries = (
        sending(0.5, UNGUARDED | keys, 2000) for keys in ({"pu.deadline_slots": 1}, {"pu.retry_limit": 0})
    )
    assert by_deadline["pu_dropped"] == by_tries["pu_dropped"] > 0


@pytest.mark.parametrize("q", [0.2, 0.7])
def test_q_aloha_shares_the_channel_as_its_closed_form_says(q):
    silent, greedy = (sending(access, UNGUARDED | Q_ALOHA | {"pu.access": q}) for access in (0, 1))
    assert silent["pu_throughput"] == pytest.approx(q, abs=binomial_error(q, 20_000))
    assert greedy["su_throughput"] == pytest.approx(1 - q, abs=binomial_error(q, 20_000))
    assert greedy["pu_throughput"] == 0


def test_a_schedule_loops_and_an_agent_that_knows_it_fills_the_channel():
    pattern = [0] * 10 + [1] * 10

    class Informed(Agent):
        def act(self, seen):
            return 1.0 - pattern[seen.slot % 20]

    block = block_of(TDMA, 200, Informed)
    assert block.pu_delivered.tolist() == pattern * 10
    assert (block.pu_delivered ^ block.su_delivered)[1:].all()  # the guard waits for the first feedback
    assert sending(0, TDMA, 200)["pu_mean_delay_slots"] == 1


def test_markov_occupancy_has_its_share_and_its_spells():
    busy = block_of({"pu.mac": "markov", "pu.burst_slots": 4, "agent.name": "silent"}, 30_000).pu_sent
    assert busy.mean() == pytest.approx(0.3, abs=binomial_error(0.3, 30_000 / 5))
    assert busy[1:][busy[:-1]].mean() == pytest.approx(0.75, abs=binomial_error(0.75, busy.sum()))


def test_the_jammer_answers_each_burst_that_it_can_hear():
    keys = UNGUARDED | {"pu.mac": "jammer", "agent.access": [0.3] * 3}
    block = block_of(keys, 500)
    assert np.array_equal(block.pu_sent[1:], (block.su_sent & ~block.pu_sent)[:-1]) and block.pu_sent.any()
    assert not block_of(keys | {"links.su-tx.pu-tx.path_loss_db": 140}, 500).pu_sent.any()


KINDS = [
    TDMA,
    Q_ALOHA,
    {"pu.mac": "markov"},
    {"pu.mac": "jammer", "pu.jam_slots": 3},
    {"pu.retry_limit": 0},
    {"pu.retry_limit": 2, "channel.pu_error_rate": 0.3},
    {"pu.buffer_packets": 3, "pu.arrival_rate": 0.7},
    {"pu.buffer_packets": 4, "pu.traffic": "poisson"},
    {"pu.deadline_slots": 4, "channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3},
    {"pu.deadline_slots": 3, "pu.retry_limit": 1, "channel.feedback_loss": 0.2, "channel.ack_loss": 0.1},
    {"pu.retry_limit": 0, "su.count": 3},
    {"pu.retry_limit": 0, "su.power_dbm": 9, "channel.pu_error_rate": 0.2, "guard.max_pu_loss": 0.1},
    BACKOFF | {"pu.buffer_packets": 5},
]


@pytest.mark.parametrize("keys", KINDS, ids=str)
def test_an_agent_that_always_sends_makes_no_pu_lose_more_than_the_bound(keys):
    scenario = scenario_of(keys, 6000)
    summary = simulate(scenario, all_agents(scenario, AlwaysSends))
    alone = sending(0, keys, 6000)["pu_dropped"]
    packets = summary["pu_dropped"] + 6000 * summary["pu_throughput"]
    assert summary["pu_dropped"] - alone <= scenario.guard.max_pu_loss * packets
    assert summary["pu_protected"] and summary["su_throughput"] > 0
    unguarded = scenario.replacing("guard", enabled=False)
    assert not simulate(unguarded, all_agents(unguarded, AlwaysSends))["pu_protected"]


@pytest.mark.parametrize("keys", [{"pu.retry_limit": 3}, {"pu.buffer_packets": 8}, {"pu.deadline_slots": 8}])
def test_collisions_that_a_pu_recovers_from_are_not_charged(keys):
    assert simulate(scenario_of(keys | {"agent.access": [1, 0, 0]}, 10_000))["su_throughput"] >= (
        0.97 * simulate(scenario_of(UNGUARDED | {"agent.access": [1, 0, 0]}, 10_000))["su_throughput"]
    )


@pytest.mark.parametrize("keys", [{"pu.access": 0.6}, BACKOFF], ids=str)
def test_a_pu_that_is_silent_with_a_full_queue_stays_stable(keys):
    scenario = scenario_of(keys | {"pu.arrival_rate": 0.5}, 10_000)
    summary = simulate(scenario, all_agents(scenario, AlwaysSends))
    assert summary["pu_final_queue"] < 100 and summary["pu_protected"]


def test_a_bad_cqi_is_no_free_slot_if_the_pu_sends_regardless():
    # At 5.5 dB most pilots read as bad, and nearly every packet arrives.
    scenario = scenario_of({"pu.access": 0.9, "mac.feedback": "hybrid", "pu.path_loss_db": 125.5}, 1000)
    assert simulate(scenario, all_agents(scenario, AlwaysSends))["pu_final_queue"] < 40


def test_an_su_returns_to_a_channel_that_the_pu_has_left():
    keys = {"pu.retry_limit": 0, "changes": [{"slot": 200, "pu.arrival_rate": 0}]}
    assert block_of(keys, 1000, AlwaysSends).su_delivered[500:].all()


@pytest.mark.parametrize(
    "keys",
    [
        TDMA,
        {"pu.mac": "jammer"},
        Q_ALOHA | {"pu.deadline_slots": 6, "pu.count": 2},
        BACKOFF | {"pu.buffer_packets": 2},
    ],
    ids=str,
)
def test_slot_and_zmq_agree_slot_for_slot(keys, tmp_path):
    keys = keys | {"agent.access": [0.5, 0.5, 0.5], "guard.max_pu_loss": 0.5}
    on_slot, on_zmq = (
        run(None, keys, backend=name, slots=120, out=tmp_path / name).table() for name in ("slot", "zmq")
    )
    assert on_slot.equals(on_zmq) and on_slot.pu_dropped.any()


def test_a_simulation_with_any_built_in_pu_can_be_copied():
    for keys in KINDS[:4]:
        simulation = Simulation(scenario_of(keys, 100))
        twin = copy.deepcopy(simulation)
        for each in (simulation, twin):
            each.advance(all_agents(each.scenario, AlwaysSends), 100)
        assert simulation.take_rows() == twin.take_rows()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"pu.mac": "alohaa"}, "the nearest is aloha"),
        ({"pu.mac": "aloha"}, "needs pu.access"),
        ({"pu.mac": "schedule"}, "needs pu.schedule"),
        ({"pu.retry_limt": 1}, "nearest valid key is pu.retry_limit"),
        (TDMA | {"pu.retry_limit": 1}, "pu.retry_limit = 1 has no effect"),
        ({"guard.max_pu_loss": 0.1}, "guard.max_pu_loss = 0.1 has no effect"),
        (TDMA | {"mac.feedback": "cqi"}, "needs the ARQ"),
        ({"pu.retry_limit": 1, "guard.max_pu_delay_slots": 2}, "guard.max_pu_delay_slots cannot be held"),
        (BACKOFF | {"pu.max_widow": 3}, "nearest valid key is pu.max_window"),
    ],
)
def test_what_cannot_be_realised_is_refused_before_a_run_starts(keys, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        run(None, keys, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("channel0\n1\n2\n", "row 3"),
        ("channel0\n1\n\n\n1\n0\n", "row 3"),
        ("slot,channel0\n0,1\n2,1\n", "row 3"),
        ("channel0,channel1\n1,0\n", "one channel"),
        ("busy\n1\n", "no column 'channel0'"),
    ],
)
def test_a_schedule_that_is_ambiguous_is_refused_by_its_cause(text, cause, tmp_path):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_scenario(None, {"pu.schedule": tmp_path / "s.csv"})


def written(tmp_path, body):
    (tmp_path / "mine.py").write_text(
        f"import random\nimport overheard\nclass Mine(overheard.PrimaryUser):\n    {body}\n"
    )
    return f"{tmp_path}/mine.py:Mine"


def test_a_failure_of_a_users_pu_is_named_as_its_own(tmp_path):
    name = written(tmp_path, "def sends(self, seen): return 1 / (5 - seen.slot) > 0")
    with pytest.raises(RunError, match=r"the PU failed in slot 5: ZeroDivisionError.*mine\.py, line 4"):
        run(None, {"pu.mac": name}, backend="slot", out=tmp_path / "run")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("def send(self, seen): return True", "no method sends"),
        ("def sends(self, seen): pass", "returned None"),
        ("def sends(self, seen): return seen.backlog > 0", "An observation has slot, queue"),
        ("def sends(self, seen): return random.random() < 0.5", "same seed differed"),
    ],
)
def test_check_explains_a_mistake(body, said, tmp_path):
    done = overheard("check", written(tmp_path, body))
    assert done.returncode == 2 and said in done.stdout + done.stderr
