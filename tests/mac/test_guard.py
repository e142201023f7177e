import random
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.access.agent import Agent
from learning.access.theory.memoryless import evaluate
from mac.observation import OBSERVATIONS, Arq, Cqi, Outcome, Sensed, observation_of
from mac.protection.delay import DelayGuard
from mac.protection.guard import CREDIT_PER_EMPTY_SLOT, FIRST_CREDIT, MAX_CREDIT, MAX_MISSED_SLOTS, Guard
from mac.protection.meter import WaitingMeter
from overheard.errors import InputError
from overheard.resolving.load import load_scenario
from overheard.running.simulation import all_agents, simulate

TWO_STATE = {"channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3}
SYSTEMS = ["arq", "cqi", "hybrid"]
PROPERTY = settings(max_examples=40, deadline=None, derandomize=True, database=None)

shares = st.floats(0, 1)
# An agent of any habit: its chance of sending for each observation, changing with the slot.
habits = st.lists(st.lists(st.sampled_from([0, 0.3, 1, 1]), min_size=5, max_size=5), min_size=1, max_size=4)


class Slot(NamedTuple):
    queue: int
    queue_alone: int
    sent: bool
    collided: bool
    arq: Arq
    heard: bool


def play(guard, system, habit, slots, seed, rate, feedback_loss=0.0, own_loss=0.0, fade=0.0):
    """A collision channel written apart from the product's, beside a twin PU that has it to itself."""
    draw = random.Random(seed).random
    queue = alone = 0
    heard_arq, heard = Arq.MISSED, False
    history = []
    for slot in range(slots):
        good = draw() >= fade
        cqi = Cqi.UNKNOWN if system == "arq" or not heard else Cqi.GOOD if good else Cqi.BAD
        seen = observation_of(heard_arq, cqi, Sensed.OFF)
        sent = draw() < habit[slot // 50 % len(habit)][heard_arq] and guard.allows(seen)
        busy = good and queue > 0
        arq = Arq.NONE if not busy else Arq.NACK if sent else Arq.ACK
        heard = draw() >= feedback_loss
        heard_arq = Arq.MISSED if not heard else Arq.HIDDEN if system == "cqi" else arq
        # The SU's frame is lost or not by a luck of its own: it may survive a collision.
        delivered = sent and draw() >= own_loss
        guard.learn(Outcome(seen, float(sent), sent, delivered, heard_arq, heard_pu=busy if sent else None))
        history.append(Slot(queue, alone, sent, sent and busy, arq, heard))
        arrival = draw() < rate
        queue += arrival - (arq is Arq.ACK)
        alone += arrival - (good and alone > 0)
    return history


class AlwaysSends(Agent):
    def act(self, seen):
        return 1.0


def scenario_of(rate, slots, keys):
    base = {"run.backend": "slot", "agent.name": "belief", "run.slots": slots, "pu.arrival_rate": rate}
    return load_scenario(None, base | keys)


def always_sending(rate, slots, keys):
    scenario = scenario_of(rate, slots, keys)
    return simulate(scenario, all_agents(scenario, AlwaysSends))


@PROPERTY
@given(st.sampled_from(["arq", "hybrid"]), habits, st.integers(0, 999), shares, shares, shares, shares)
def test_no_agent_adds_more_than_the_credit_to_the_queue(system, habit, seed, rate, lost, own_loss, fade):
    fade = 0.0 if system == "arq" else fade / 2
    history = play(Guard(system), system, habit, 1500, seed, rate, lost, own_loss, fade)
    assert max(slot.queue - slot.queue_alone for slot in history) <= MAX_CREDIT
    empty_slots = sum(slot.queue == 0 for slot in history)
    assert sum(slot.collided for slot in history) <= FIRST_CREDIT + CREDIT_PER_EMPTY_SLOT * empty_slots


@PROPERTY
@given(habits, st.integers(0, 999), shares, st.floats(0, 0.5))
def test_with_cqi_alone_collisions_with_a_full_queue_die_out(habit, seed, lost, fade):
    slots = 3000
    history = play(Guard("cqi"), "cqi", habit, slots, seed, 1.0, lost, 0.0, fade)
    # Pauses of 12, 24, 36, ... slots leave room for the root of slots / 6 tries.
    assert sum(slot.collided for slot in history) <= MAX_CREDIT + (slots / 6) ** 0.5


@PROPERTY
@given(st.sampled_from(SYSTEMS), habits, st.integers(0, 999), shares, st.floats(0.5, 1))
def test_it_is_silent_until_it_hears_feedback_and_when_it_has_long_heard_none(
    system, habit, seed, rate, lost
):
    missed = MAX_MISSED_SLOTS
    for slot in play(Guard(system), system, habit, 400, seed, rate, lost):
        assert not (slot.sent and missed >= MAX_MISSED_SLOTS)
        missed = 0 if slot.heard else missed + 1


@settings(PROPERTY, max_examples=12)
@given(habits, st.integers(0, 999), st.floats(0.2, 0.85), st.floats(1, 4), st.floats(0, 0.15))
def test_no_agent_breaks_a_delay_cap(habit, seed, rate, cap, lost):
    history = play(DelayGuard("arq", cap), "arq", habit, 6000, seed, rate, lost)
    packets = sum(slot.arq is Arq.ACK for slot in history) + history[-1].queue
    assert sum(slot.queue for slot in history) <= 1.05 * cap * packets


@PROPERTY
@given(
    st.sampled_from(SYSTEMS),
    st.lists(
        st.tuples(
            st.sampled_from(OBSERVATIONS),
            st.booleans(),
            st.sampled_from([True, False, None]),
            st.sampled_from(Arq),
        ),
        min_size=1,
        max_size=12,
    ),
)
def test_feedback_that_no_model_explains_leaves_the_measure_finite(system, pattern):
    guard = DelayGuard(system, 3.0)
    for seen, sent, delivered, arq in pattern * (300 // len(pattern)):
        guard.allows(seen)
        guard.learn(Outcome(seen, float(sent), sent, sent and delivered, arq))
    assert -1e-6 <= guard.meter.packet_slots <= 300**2
    assert guard.credit <= MAX_CREDIT


@pytest.mark.parametrize("rate", [0.2, 0.8])
def test_the_meter_averages_over_the_arrivals_that_fit_the_feedback(rate):
    silent, served, failed = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    meter = WaitingMeter()
    meter.set_model(rate, 0.0, 0.0)
    for likelihoods in (silent, failed, served, served, silent):
        meter.add_slot(Cqi.UNKNOWN, likelihoods)
    # The second packet came in the first or the second busy slot: queues 1, 2, 1 or 1, 1, 1.
    assert meter.packet_slots == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("rate", "keys"),
    [
        (0.9, {}),
        (0.9, {"channel.feedback_loss": 0.1}),
        (0.9, {"links.su-tx.su-rx.path_loss_db": 200}),
        (0.8, {"channel.pu_error_rate": 0.1}),
        (0.9, {"su.count": 3}),
        (0.85, TWO_STATE | {"mac.feedback": "cqi", "links.su-tx.su-rx.path_loss_db": 200}),
        *((0.85, TWO_STATE | {"mac.feedback": system}) for system in SYSTEMS),
    ],
)
def test_always_sending_leaves_the_pu_stable(rate, keys):
    summary = always_sending(rate, 15_000, keys)
    assert summary["pu_protected"]
    assert summary["pu_final_queue"] < 100


@pytest.mark.parametrize("system", SYSTEMS)
def test_it_stops_a_sensing_agent_that_would_swamp_the_pu(system):
    keys = TWO_STATE | {"mac.feedback": system, "sensing.enabled": True}
    keys |= {"agent.name": "fixed", "agent.access": [1, 1, 1]}
    assert simulate(scenario_of(0.85, 15_000, keys))["pu_final_queue"] < 100
    assert simulate(scenario_of(0.85, 5000, keys | {"guard.enabled": False}))["pu_final_queue"] > 200


@pytest.mark.parametrize(
    ("rate", "cap", "keys", "rival"),
    [
        (0.3, 1.5, {}, (0.58, 0, 0)),
        (0.5, 20, {}, (1, 0.1, 0)),
        (0.4, 1.5, {"channel.feedback_loss": 0.1}, (0.58, 0, 0)),
        (0.5, 2.0, TWO_STATE | {"mac.feedback": "hybrid"}, (0.39, 0, 0)),
    ],
)
def test_always_sending_gets_what_a_cap_leaves(rate, cap, keys, rival):
    slots, keys = 20_000, keys | {"guard.max_pu_delay_slots": cap}
    within_cap = evaluate(scenario_of(rate, slots, keys).access_model(), rival)
    assert within_cap.pu_mean_delay_slots <= cap
    summary = always_sending(rate, slots, keys)
    assert summary["pu_mean_delay_slots"] <= 1.05 * cap
    # Four standard errors of the share of slots that the arrivals take.
    assert summary["su_throughput"] >= within_cap.su_throughput - 4 * (rate * (1 - rate) / slots) ** 0.5


def test_a_cap_holds_through_fades_that_no_cqi_announces():
    summary = always_sending(0.4, 12_000, TWO_STATE | {"guard.max_pu_delay_slots": 2.0})
    assert 1.7 < summary["pu_mean_delay_slots"] <= 2.1


@pytest.mark.parametrize(("cap", "keys"), [(1.5, {}), (2.2, TWO_STATE | {"mac.feedback": "hybrid"})])
def test_a_cap_holds_when_the_pu_misses_its_feedback(cap, keys):
    summary = always_sending(0.4, 20_000, keys | {"channel.ack_loss": 0.1, "guard.max_pu_delay_slots": cap})
    assert 0.9 * cap < summary["pu_mean_delay_slots"] <= 1.05 * cap


def test_a_cap_holds_for_on_off_traffic():
    summary = always_sending(0.4, 15_000, {"pu.traffic": "bursty", "guard.max_pu_delay_slots": 1.5})
    assert 1.3 < summary["pu_mean_delay_slots"] <= 1.05 * 1.5


def test_a_cap_is_refused_for_batches_which_the_summary_still_judges(tmp_path):
    draw = random.Random(0).random
    (tmp_path / "t.csv").write_text("arrivals\n" + "".join(f"{3 * (draw() < 0.1)}\n" for _ in range(5000)))
    keys = {"run.backend": "slot", "pu.trace": str(tmp_path / "t.csv"), "agent.access": [1, 0, 0]}
    with pytest.raises(InputError, match=r"guard\.max_pu_delay_slots"):
        load_scenario(None, keys | {"guard.max_pu_delay_slots": 5.0})
    for cap, is_held in ((2.5, False), (6.0, True)):
        summary = simulate(
            load_scenario(None, keys | {"guard.max_pu_delay_slots": cap, "guard.enabled": False})
        )
        assert summary["pu_protected"] == (summary["pu_mean_delay_slots"] <= 1.05 * cap) == is_held


@settings(PROPERTY, max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from([1, 1, 1, 2, 3, 30]), st.integers(1, 8)), min_size=1, max_size=20),
    st.sampled_from([1.2, 2.0, 4.0]),
    st.sampled_from([0.0, 0.1]),
)
def test_a_cap_holds_for_any_pattern_of_bursts(tmp_path_factory, bursts, cap, lost):
    pattern = [arrived for on, off in bursts for arrived in [1] * on + [0] * off]
    trace = tmp_path_factory.mktemp("trace") / "t.csv"
    trace.write_text("arrivals\n" + "\n".join(map(str, (pattern * 2000)[:4000])))
    keys = {"pu.trace": str(trace), "guard.max_pu_delay_slots": cap, "channel.feedback_loss": lost}
    scenario = load_scenario(None, keys | {"run.backend": "slot"})
    summary = simulate(scenario, all_agents(scenario, AlwaysSends))
    assert summary["pu_mean_delay_slots"] <= 1.02 * cap
    assert summary["collisions"] + summary["su_throughput"] > 0


def test_a_cap_counts_the_slots_of_all_pus():
    summary = always_sending(0.3, 10_000, {"pu.count": 2, "guard.max_pu_delay_slots": 3.0})
    assert summary["pu_mean_delay_slots"] == pytest.approx(3.0, rel=0.05)


def test_a_cap_that_leaves_nothing_allows_no_collision():
    assert always_sending(0.3, 2000, {"guard.max_pu_delay_slots": 1.0})["collisions"] == 0


@pytest.mark.parametrize(
    "agent", [{"agent.name": "fixed", "agent.access": [1, 1, 0]}, {"agent.name": "nack-backoff"}]
)
def test_it_costs_a_good_policy_next_to_nothing(agent):
    guarded, free = (
        simulate(scenario_of(0.3, 10_000, agent | {"guard.enabled": on})) for on in (True, False)
    )
    assert guarded["su_throughput"] >= 0.995 * free["su_throughput"]
