import numpy as np
import pytest

from learning.access.theory.memoryless import best_memoryless
from mac.observation import Arq, Cqi, Outcome, Sensed, observation_of
from mac.protection.fades import Fades
from mac.protection.forecast import Forecast
from mac.protection.guard import MAX_CREDIT
from mac.protection.harm import Harm
from overheard.resolving.load import load_scenario
from overheard.running.simulation import Simulation, all_agents, simulate

TWO_STATE = {"channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3}
HYBRID = TWO_STATE | {"mac.feedback": "hybrid", "sensing.enabled": True}
SU_LINK_LOSS = "links.su-tx.su-rx.path_loss_db"


def scenario_of(rate, slots, keys=None, warmup_slots=0, seed=0):
    base = {"run.backend": "slot", "agent.name": "belief", "pu.arrival_rate": rate}
    run = {"run.slots": slots, "run.warmup_slots": warmup_slots, "run.seed": seed}
    return load_scenario(None, base | run | (keys or {}))


def throughput(*arguments, **options):
    return simulate(scenario_of(*arguments, **options))["su_throughput"]


def arrival_noise(rate, slots):
    """Three standard errors of the share of slots that the PU takes, which the SU's share follows."""
    return 3 * (rate * (1 - rate) / slots) ** 0.5


@pytest.mark.parametrize(
    ("rate", "keys", "best"),
    [(0.3, {}, 0.4207), (0.5, {}, 0.1826), (0.6, HYBRID, 0.323), (0.8, HYBRID, 0.160)],
)
def test_within_500_slots_it_earns_what_the_best_policy_with_history_does(rate, keys, best):
    earned = [throughput(rate, 2000, keys, 500, seed) for seed in range(16)]
    assert np.mean(earned) == pytest.approx(best, abs=3 * np.std(earned, ddof=1) / 4)


@pytest.mark.parametrize("sensing", [False, True])
@pytest.mark.parametrize("system", ["arq", "cqi", "hybrid"])
def test_it_matches_the_best_memoryless_policy_in_every_system(system, sensing):
    scenario = scenario_of(
        0.4, 12_000, TWO_STATE | {"mac.feedback": system, "sensing.enabled": sensing}, 2000
    )
    best = best_memoryless(scenario.access_model())[1].su_throughput
    assert simulate(scenario)["su_throughput"] >= best - arrival_noise(0.4, 10_000)


@pytest.mark.parametrize("sensing", [False, True])
def test_through_unannounced_fades_scarce_credit_goes_to_the_best_slots_and_never_to_none(sensing):
    scenario = scenario_of(0.7, 5000, TWO_STATE | {"sensing.enabled": sensing})
    [[agent]] = agents = all_agents(scenario)
    simulate(scenario, agents)
    channel, chosen, were_free = Simulation(scenario).channel, [], []
    for _ in range(5000):
        [seen] = channel.open_slot()
        for credit in (2.0, MAX_CREDIT):
            agent._guard.credit = credit
            chosen.append(agent.act(seen) > 0)
        [outcome] = channel.close_slot([float(chosen[-2])])
        agent.learn(outcome)
        were_free.append(outcome.arq is Arq.NONE)
    if_scarce, if_ample = np.reshape(chosen, (-1, 2)).T
    were_free = np.array(were_free)
    assert 0 < if_scarce.sum() < if_ample.sum()
    assert were_free[if_scarce].mean() > were_free[if_ample & ~if_scarce].mean()


@pytest.mark.parametrize(
    ("keys", "rival"),
    [
        ({"pu.traffic": "bursty"}, [1, 0, 0]),
        ({"pu.traffic": "bursty", "pu.arrival_rate": 0.7}, [1, 0, 0]),
        ({"channel.feedback_loss": 0.1}, [1, 0.4, 0]),
        ({"channel.pu_error_rate": 0.1}, [1, 0.2, 0]),
        ({"changes": [{"slot": 5000, "pu": {"arrival_rate": 0.7}}]}, [1, 0, 0]),
    ],
)
def test_on_the_same_arrivals_it_keeps_up_with_a_policy_tuned_to_them(keys, rival):
    fixed = keys | {"agent.name": "fixed", "agent.access": rival, "guard.enabled": False}
    assert throughput(0.4, 12_000, keys, 2000) >= 0.97 * throughput(0.4, 12_000, fixed, 2000)


@pytest.mark.parametrize(
    ("rate", "keys"),
    [
        (0.95, {}),
        (0.9, {SU_LINK_LOSS: 200}),
        (0.85, HYBRID),
        (0.85, HYBRID | {"mac.feedback": "cqi"}),
        (0.85, HYBRID | {"mac.feedback": "arq"}),
    ],
)
def test_it_keeps_the_pu_stable_with_the_guard_off(rate, keys):
    summary = simulate(scenario_of(rate, 12_000, keys | {"guard.enabled": False}))
    assert summary["pu_protected"]
    assert summary["pu_final_queue"] < 100


def test_it_is_silent_without_feedback_with_the_guard_off():
    assert throughput(0.1, 300, {"channel.feedback_loss": 1.0, "guard.enabled": False}) == 0


def test_a_spell_with_a_dead_link_leaves_no_mark():
    mended = {"link.path_loss_db": 200, "changes": [{"slot": 3000, "link": {"path_loss_db": 100}}]}
    assert throughput(0.4, 8000, mended, 4000) >= 0.98 * throughput(0.4, 8000, {}, 4000)


def test_its_own_lost_frames_and_reports_do_not_change_its_choices():
    sound, lossy = (all_agents(scenario_of(0.4, 10))[0][0] for _ in range(2))
    rng = np.random.default_rng(1)
    queue, arq = 0, Arq.MISSED
    for _ in range(3000):
        seen = observation_of(arq, Cqi.UNKNOWN, Sensed.OFF)
        access = sound.act(seen)
        assert lossy.act(seen) == access
        sent = access > 0
        arq = Arq.NONE if not queue else Arq.NACK if sent else Arq.ACK
        delivered = sent and not queue
        sound.learn(Outcome(seen, access, sent, delivered, arq))
        lossy.learn(Outcome(seen, access, sent, sent and (delivered, False, None)[rng.integers(3)], arq))
        queue += (rng.random() < 0.4) - (arq is Arq.ACK)


def test_sus_that_take_turns_share_what_one_would_get():
    summary = simulate(scenario_of(0.4, 8000, {"su.count": 3}, 1000))
    assert summary["su_throughput"] >= 0.97 * throughput(0.4, 8000, {}, 1000)
    assert summary["su_fairness"] > 0.99


def test_sus_that_contend_give_way_to_each_other():
    summary = simulate(scenario_of(0.2, 8000, {"su.count": 2, "su.sharing": "contend"}, 1000))
    # Slotted ALOHA with two senders delivers in half of the slots, here of the 0.6 that one SU gets.
    assert summary["su_throughput"] >= 0.3 - arrival_noise(0.2, 7000)
    assert summary["su_fairness"] > 0.98


def test_the_filter_gives_the_exact_odds_of_an_empty_queue():
    forecast = Forecast("arq", Fades(), Harm())
    forecast.evidence.heard, forecast.evidence.acks = 998.0, 299.0
    forecast.refit()
    seen = observation_of(Arq.NONE, Cqi.UNKNOWN, Sensed.OFF)
    # After a collision and two ACKs, just one of the first two slots had an arrival, and the third had none.
    chances = [(Arq.NONE, 0.7), (Arq.NACK, 0.0), (Arq.ACK, 0.49), (Arq.ACK, 0.42 * 0.7 / 0.51)]
    for arq, p_empty in chances:
        forecast.learn(Outcome(seen, 0.0, False, False, arq), False)
        assert forecast.odds(seen) == pytest.approx(p_empty / (1 - p_empty))


def test_the_odds_stay_exact_through_a_run_of_packets_that_the_model_finds_most_unlikely():
    forecast = Forecast("arq", Fades(), Harm())
    forecast.evidence.heard, forecast.evidence.acks = 1e9, 1e8
    forecast.refit()
    seen = observation_of(Arq.ACK, Cqi.UNKNOWN, Sensed.OFF)
    for _ in range(60):
        forecast.learn(Outcome(seen, 0.0, False, False, Arq.ACK), False)
    assert forecast.odds(seen) == pytest.approx(9, rel=1e-3)


def trained_state():
    scenario = scenario_of(0.7, 3000, HYBRID)
    agents = all_agents(scenario)
    simulate(scenario, agents)
    return agents[0][0].state()


def test_a_checkpoint_carries_what_was_learned():
    state = trained_state()
    assert state["arrival_rate"] == pytest.approx(0.7, abs=arrival_noise(0.7, 1000))
    fresh, restored = (all_agents(scenario_of(0.7, 10, HYBRID))[0][0] for _ in range(2))
    restored.restore(state)
    for name in ("evidence", "fades"):
        assert np.array_equal(restored.state()[name], state[name])
    assert fresh.state()["arrival_rate"] == 0.5
    assert restored.state()["arrival_rate"] == pytest.approx(state["arrival_rate"], abs=0.01)


@pytest.mark.parametrize("damage", [lambda counts: counts[:-1], lambda counts: counts * np.nan, np.negative])
@pytest.mark.parametrize("name", ["evidence", "fades"])
def test_a_damaged_checkpoint_is_refused(name, damage):
    state = trained_state()
    with pytest.raises(ValueError, match=name):
        all_agents(scenario_of(0.7, 10, HYBRID))[0][0].restore(state | {name: damage(state[name])})


def test_a_seed_fixes_the_run():
    first, second = (
        simulate(scenario_of(0.5, 2000, HYBRID | {"guard.max_pu_delay_slots": 2})) for _ in range(2)
    )
    assert all(first[key] == second[key] for key in ("su_throughput", "collisions", "pu_mean_delay_slots"))
