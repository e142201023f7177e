"""A network with many changes."""

import tracemalloc

from overheard import load_scenario
from overheard.wiring import network
from sim_backend.iq.channel import IqChannel

PAIRS = {"pu.count": 2, "su.count": 2, "pu.arrival_rate": 0.1}


def test_each_change_lies_over_those_before_it():
    changes = [
        {"slot": 9, "link": {"path_loss_db": 110}},
        {
            "slot": 5,
            "links": {"su-tx": {"su-rx": {"path_loss_db": 90}}, "pu-tx": {"su-rx": {"delay_samples": 3}}},
        },
    ]
    scenario = load_scenario(PAIRS | {"changes": changes})
    epochs = network.network(scenario, network.slot_plan(scenario)).epochs
    pairs = [("su-tx", "su-rx"), ("su-tx-1", "su-rx-1"), ("pu-tx", "su-rx")]
    links = [
        [(each.links[pair].path_loss_db, each.links[pair].delay_samples) for pair in pairs] for each in epochs
    ]
    assert links == [
        [(100, 0), (100, 0), (94, 0)],
        [(90, 0), (100, 0), (94, 3)],
        [(90, 0), (110, 0), (104, 3)],
    ]


def test_a_change_holds_no_links_of_its_own():
    def held_bytes(count):
        changes = [{"slot": slot + 1, "link": {"path_loss_db": 90 + slot / 100}} for slot in range(count)]
        scenario = load_scenario(PAIRS | {"changes": changes})
        plan = network.slot_plan(scenario)
        tracemalloc.start()
        try:
            channel = IqChannel(network.network(scenario, plan))
            for slot in range(count):
                channel.render("su-rx", slot * plan.slot_samples, 1)
            return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    held_bytes(1)  # loads the kernels
    assert (held_bytes(600) - held_bytes(300)) / 300 < 2000
