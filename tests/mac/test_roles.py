import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mac.frames import SEQUENCE_MODULUS, Feedback, Report
from mac.logs import COLUMNS
from mac.observation import Arq, Cqi, Sensed
from mac.primary import PuReceiver, PuTransmitter
from mac.secondary import SuReceiver, SuTransmitter
from mac.slot_plan import Setting
from mac.tuning import BadAccessError
from overheard.record.block import row_dtype

SETTING = Setting(10.0, 4, 100)


def rows(role):
    return np.frombuffer(role.take_rows(), row_dtype(COLUMNS[role.role]))


def exchange(tx, rx, slot, packet_lost=False, feedback_lost=False, pilot_good=True):
    packet = tx.send_data(slot)
    feedback = rx.answer(slot, packet is not None, None if packet_lost else packet, pilot_good)
    tx.hear_feedback(slot, None if feedback_lost else feedback)
    return feedback.arq


def su(system="hybrid", **options):
    return SuTransmitter(options.pop("index", 0), 1, system, SETTING, itertools.repeat(0.5), **options)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.booleans(), st.booleans()), max_size=80))
def test_every_packet_is_delivered_once_and_in_order_whatever_is_lost(slots):
    arrivals = [slot[0] for slot in slots]
    tx, rx = PuTransmitter(0, 1, itertools.chain(arrivals, itertools.repeat(0))), PuReceiver(0)
    for slot, (_, *mishaps) in enumerate(slots):
        exchange(tx, rx, slot, *mishaps)
    for slot in range(len(slots), len(slots) + sum(arrivals) + 1):
        exchange(tx, rx, slot)
    received = rows(rx)
    assert received["sequence"][received["delivered"]].tolist() == list(range(sum(arrivals)))
    assert tx.queue == 0


def test_sequence_numbers_wrap():
    count = SEQUENCE_MODULUS + 5
    tx, rx = PuTransmitter(0, 1, itertools.repeat(1)), PuReceiver(0)
    for slot in range(count + 1):
        exchange(tx, rx, slot)
    assert rows(rx)["delivered"].sum() == count


def test_the_pu_waits_for_a_good_channel_and_repeats_after_a_nack():
    tx, rx = PuTransmitter(0, 1, itertools.chain([1], itertools.repeat(0))), PuReceiver(0)
    mishaps = [{"pilot_good": False}, {}, {"packet_lost": True}, {}, {}]
    heard = [exchange(tx, rx, slot, **mishap) for slot, mishap in enumerate(mishaps)]
    assert heard == [Arq.NONE, Arq.NONE, Arq.NACK, Arq.ACK, Arq.NONE]


@pytest.mark.parametrize(
    ("system", "arq", "cqi"),
    [("arq", Arq.NACK, Cqi.UNKNOWN), ("cqi", Arq.HIDDEN, Cqi.BAD), ("hybrid", Arq.NACK, Cqi.BAD)],
)
def test_an_agent_sees_only_what_its_system_may_use(system, arq, cqi):
    role, feedback = su(system), Feedback(0, 0, Arq.NACK, Cqi.BAD)
    assert role.observe(0, Sensed.OFF).arq is Arq.MISSED
    role.send_data(0.0)
    assert role.hear_feedback(feedback, feedback, None).arq is arq
    seen = role.observe(1, Sensed.BUSY)
    assert (seen.arq, seen.cqi, seen.sensed) == (arq, cqi, Sensed.BUSY)


@pytest.mark.parametrize(
    ("report", "delivered"), [(Report(0, 0, 2, 20.0), True), (Report(0, 0, 0, math.nan), False), (None, None)]
)
def test_a_missed_report_is_not_a_failure(report, delivered):
    role = su()
    role.observe(0, Sensed.OFF)
    assert role.send_data(0.6).setting == SETTING
    outcome = role.hear_feedback(None, None, report)
    assert (outcome.sent, outcome.delivered, outcome.arq) == (True, delivered, Arq.MISSED)


def test_a_slot_that_a_host_spoils_is_neither_a_collision_nor_a_reward():
    pu_rx, su_rx, su_tx = PuReceiver(0), SuReceiver(0), su()
    su_tx.observe(0, Sensed.OFF)
    su_tx.send_data(1.0)
    feedback = pu_rx.answer(0, True, None, True, invalid=True)
    outcome = su_tx.hear_feedback(feedback, feedback, su_rx.answer(0, 0, math.nan, invalid=True))
    assert (outcome.arq, outcome.delivered) == (Arq.MISSED, None)
    assert rows(pu_rx)["invalid"].tolist() == rows(su_rx)["invalid"].tolist() == [True]


def test_sus_keep_to_their_turns():
    role, sent = su(index=1, turns=3), []
    for slot in range(6):
        role.observe(slot, Sensed.OFF)
        sent.append(role.send_data(1.0) is not None)
    assert sent == [False, True, False, False, True, False]


@pytest.mark.parametrize("access", [None, math.nan, -0.1, 1.5, "1", np.ones(2)])
def test_only_a_probability_reaches_the_transmitter(access):
    with pytest.raises(BadAccessError, match="not a probability"):
        su().send_data(access)
