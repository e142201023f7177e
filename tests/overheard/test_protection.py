"""The guard's promise and the summary's verdict, each held against the same PU with a silent SU."""

import random

import pytest

from learning.access.agent import Agent
from mac.protection.guard import MAX_CREDIT
from overheard import run
from overheard.resolving.load import layers_of, load_scenario
from overheard.running.simulation import all_agents, simulate

FAR_APART = {"links.su-tx.pu-rx.path_loss_db": 130, "links.pu-tx.su-rx.path_loss_db": 130}
UNGUARDED = {"guard.enabled": False}


class AlwaysSends(Agent):
    def act(self, seen):
        return 1.0


class NeverSends(Agent):
    def act(self, seen):
        return 0.0


def summary_of(keys, slots, kind=None):
    scenario = layers_of(None, {"run.backend": "slot", "run.slots": slots} | keys).scenario()
    return simulate(scenario, all_agents(scenario, kind))


def random_keys(seed):
    pick = random.Random(seed).choice
    keys = {
        "run.seed": seed,
        "mac.feedback": pick(["arq", "cqi", "hybrid"]),
        "pu.arrival_rate": pick([0.2, 0.5, 0.7, 0.9]),
        "pu.traffic": pick(["bernoulli", "bursty", "poisson"]),
        "pu.power_dbm": pick([5, 17, 23]),
        "su.power_dbm": pick([-10, 0, 7, 12, 17, 23]),
        "su.modulation_order": pick([2, 4, 16, 256]),
        "sensing.enabled": pick([False, True]),
        "channel.feedback_loss": pick([0, 0.3]),
        "channel.pu_error_rate": pick([0, 0.2]),
    }
    keys |= pick([{}, {"channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3}])
    keys |= pick([{}, {}, {"su.count": 2, "su.sharing": "contend"}, {"su.count": 2}, {"pu.count": 2}])
    keys |= pick([{}, {}, {"engine.name": "random"}])
    for link in ("su-tx.pu-rx", "pu-tx.su-rx"):
        keys |= pick([{}, *({f"links.{link}.path_loss_db": loss} for loss in (100, 110, 125, 140))])
        keys |= pick([{}, {}, {}, {f"links.{link}.fading": "rayleigh", f"links.{link}.doppler_hz": 50}])
    return keys


@pytest.mark.parametrize("seed", range(40))
def test_an_agent_that_always_sends_leaves_the_pu_as_it_is_alone(seed):
    keys = random_keys(seed)
    slots = 2500
    shared, alone = (summary_of(keys, slots, kind) for kind in (AlwaysSends, NeverSends))
    # Each guard's credit, and tries that grow as the root of the slots. Unguarded it is hundreds or more.
    allowed = keys.get("su.count", 1) * keys.get("pu.count", 1) * MAX_CREDIT + slots**0.5
    assert shared["pu_final_queue"] <= alone["pu_final_queue"] + allowed
    assert shared["pu_protected"], (shared["pu_final_queue"], alone["pu_final_queue"])


@pytest.mark.parametrize("agent", [None, AlwaysSends])
@pytest.mark.parametrize(
    "keys",
    [
        {"pu.power_dbm": 5},
        {"su.modulation_order": 2, "su.power_dbm": 23},
        {"links.pu-tx.su-rx.path_loss_db": 140},
        {"links.pu-tx.su-rx": {"path_loss_db": 128, "fading": "rayleigh", "doppler_hz": 300}},
    ],
)
def test_with_cqi_alone_a_pu_keeps_its_throughput_though_the_sus_frames_survive(keys, agent):
    keys = keys | {"mac.feedback": "cqi", "pu.arrival_rate": 0.6}
    alone = summary_of(keys, 3000, NeverSends)["pu_throughput"]
    assert summary_of(keys, 3000, agent)["pu_throughput"] >= alone - MAX_CREDIT / 3000
    assert summary_of(keys | UNGUARDED, 3000, AlwaysSends)["pu_throughput"] == 0


@pytest.mark.parametrize(
    "keys", [{"pu.power_dbm": 5}, {"links.pu-tx.su-rx.path_loss_db": 140}, {"engine.name": "model"}]
)
def test_the_same_holds_on_iq_samples(keys, tmp_path):
    keys = keys | {"mac.feedback": "cqi", "pu.arrival_rate": 0.6, "agent.access": [1, 1, 1]}
    summary = run(None, keys, backend="zmq", slots=250, out=tmp_path).summary()
    assert summary["pu_final_queue"] <= MAX_CREDIT and summary["pu_protected"]
    assert summary["guarded_slots"] > 50


def test_with_cqi_alone_a_pu_that_never_sends_costs_the_su_nothing():
    assert (
        summary_of({"mac.feedback": "cqi", "pu.arrival_rate": 0}, 1000, AlwaysSends)["su_throughput"] > 0.99
    )


@pytest.mark.parametrize("agent", [None, AlwaysSends])
@pytest.mark.parametrize(
    ("rate", "errors", "keys"),
    [
        (0.7, 0.2, {}),
        (0.4, 0.5, {"mac.feedback": "hybrid"}),
        (0.9, 0.0, {}),
        (0.7, 0.1, {"channel.feedback_loss": 0.2}),
        (0.5, 0.1, {"guard.max_pu_delay_slots": 2}),
    ],
)
def test_an_su_is_not_charged_for_the_pus_own_losses(rate, errors, keys, agent):
    keys = keys | FAR_APART | {"pu.arrival_rate": rate, "channel.pu_error_rate": errors}
    summary = summary_of(keys, 6000, agent)
    assert summary["su_throughput"] > 0.9 and summary["pu_protected"]


def test_a_harmless_su_is_stopped_as_soon_as_it_turns_harmful():
    nearer = [{"slot": 3000, "links.su-tx.pu-rx.path_loss_db": 94}]
    keys = FAR_APART | {"pu.arrival_rate": 1.0, "channel.pu_error_rate": 0.2}
    harmless, harmful = (summary_of(keys | more, 4000, AlwaysSends) for more in ({}, {"changes": nearer}))
    assert harmless["su_throughput"] > 0.75
    assert 0 < harmful["pu_final_queue"] - harmless["pu_final_queue"] < 2 * MAX_CREDIT


@pytest.mark.parametrize(
    ("rate", "access", "slots", "keys", "is_protected"),
    [
        # A PU that is served in a share 1 - access of slots is stable if that is more than its rate.
        (0.99, 0.018, 40_000, {}, False),
        (0.97, 0.018, 40_000, {}, True),
        (0.6, 0.5, 2000, {}, False),
        (0.45, 0.5, 2000, {}, True),
        (0.3, 1.0, 100, {}, False),
        (0.3, 0.5, 5000, {"changes": [{"slot": 3500, "pu.arrival_rate": 0.8}]}, False),
        (0.3, 0.5, 20_000, {"pu.traffic": "bursty", "pu.burst_slots": 200}, True),
        (0.6, 0.5, 4000, {"pu.count": 3}, False),
        # These PUs fall behind by themselves.
        (1.0, 1.0, 5000, FAR_APART | {"channel.pu_error_rate": 0.2}, True),
        (1.0, 0.5, 5000, FAR_APART | {"channel.pu_error_rate": 0.2}, True),
        (1.0, 0.3, 5000, {"channel.pu_error_rate": 0.2}, False),
        (
            1.0,
            1.0,
            5000,
            {"links.su-tx.pu-rx.path_loss_db": 170, "links.pu-tx.pu-rx.fading": "rayleigh"}
            | {"links.pu-tx.pu-rx.doppler_hz": 200, "pu.path_loss_db": 120},
            True,
        ),
    ],
)
def test_protected_means_as_stable_as_alone(rate, access, slots, keys, is_protected):
    keys = keys | UNGUARDED | {"pu.arrival_rate": rate, "agent.access": [access] * 3}
    assert summary_of(keys, slots)["pu_protected"] == is_protected


def test_collisions_between_sus_are_counted(tmp_path):
    keys = {"pu.arrival_rate": 0, "su.count": 2, "su.sharing": "contend", "agent.access": [0.5, 0.5, 0.5]}
    finished = run(load_scenario(None, keys), backend="slot", out=tmp_path)
    table, summary = finished.table(), finished.summary()
    assert (
        summary["collisions"] == summary["su_collisions"] == (table.su_sent_0 & table.su_sent_1).sum() > 400
    )
