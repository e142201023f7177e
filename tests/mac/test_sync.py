"""The sync states by themselves, and a radio's sync against a scripted front end."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mac.frames import Feedback, encode, marker_payload
from mac.logs import ROLES
from mac.observation import Arq, Cqi
from mac.slot_plan import SlotPlan
from mac.sync.joining import join
from mac.sync.radio import RadioSync
from mac.sync.states import TRANSITIONS, Event, Lock, SyncState, Validity
from mac.sync.synchroniser import control_burst
from radio.frontend import FrontEndError, Received

PLAN = SlotPlan(2000, turnaround_samples=2000, markers=True, clock_spread_ppm=50)
SLOTS = 12
ZERO = 3 * PLAN.slot_samples + 777  # where slot 0 begins in the node's count
PU_TX, PU_RX, SU_TX, SU_RX = ((role, 0) for role in ROLES)
EVENTS = st.lists(st.sampled_from(Event), max_size=30)


def after(state, event):
    return TRANSITIONS.get((state, event), state)


def state_after(events, leads=False):
    state = SyncState(leads)
    for event in events:
        state.process(event)
    return state


def test_every_state_is_reached_and_can_be_left_for_one_that_sends():
    paths = [path for length in range(3) for path in itertools.product(Event, repeat=length)]
    reached = [state_after(path, leads) for path in paths for leads in (False, True)]
    assert {state.lock for state in reached} == set(Lock)
    assert {state.validity for state in reached} == set(Validity)
    assert all(
        after(after(lock, Event.BEACON), Event.RETIMED) in (Lock.LOCKED, Lock.LEADING) for lock in Lock
    )
    assert all(after(after(each, Event.NEW_SLOT), Event.NEW_SLOT) is Validity.VALID for each in Validity)
    assert all(type(state) is type(next_state) for (state, _), next_state in TRANSITIONS.items())


@given(EVENTS)
def test_a_follower_is_locked_exactly_when_nothing_has_gone_wrong_since_a_beacon(events):
    news = [event for event in events if event in (Event.BEACON, Event.OVERDUE, Event.SLIP)]
    assert (state_after(events).lock is Lock.LOCKED) == (news[-1:] == [Event.BEACON])


@given(EVENTS)
def test_a_fault_makes_this_slot_or_the_next_invalid(events):
    this_slot = state_after([*events, Event.FAULT]).validity
    assert Validity.INVALID in (this_slot, after(this_slot, Event.NEW_SLOT))


@given(EVENTS)
def test_no_fault_takes_back_a_word_that_was_given(events):
    said = [Event.NEW_SLOT, Event.NEW_SLOT, Event.LAST_MARKER]
    later = [event for event in events if event is not Event.NEW_SLOT]
    assert state_after([*events, *said, *later]).validity is not Validity.INVALID


class Radio:
    """Hears the other nodes' markers and the beacon, but for those in `missing`, and its own bursts."""

    lead_samples, hears_itself = 100, True

    def __init__(self, node, missing=(), slots=range(-3, SLOTS)):
        self.valid_from, self.resyncs, self.starts = 0, 0, []
        self.lost_sample = self.late_from = 1 << 60
        noise = np.random.default_rng(0).normal(size=2 * (ZERO + (SLOTS + 1) * PLAN.slot_samples))
        self.air = (1e-3 * noise).astype(np.float32).view(np.complex64)
        for slot in slots:
            bursts = {other: (span, marker_payload(*other)) for other, span in PLAN.markers.items()}
            bursts["beacon"] = PLAN.feedback[0], encode(Feedback(0, slot, Arq.NONE, Cqi.GOOD))
            for source, (span, payload) in bursts.items():
                if source != node and (source, slot) not in missing:
                    self.add(at(slot, span.start), control_burst(payload, 15.0))

    def add(self, start, samples):
        self.air[start : start + len(samples)] += samples

    def send(self, start, samples):
        self.starts.append(start)
        self.add(start + 500 * (start >= self.late_from), samples)

    def receive(self, start, count):
        self.heard_until = start + count
        return Received(self.air[start : start + count].copy(), not start <= self.lost_sample < start + count)

    def resync(self):
        self.resyncs, self.valid_from, self.late_from = self.resyncs + 1, self.heard_until, 1 << 60


def at(slot, offset=0):
    return ZERO + slot * PLAN.slot_samples + offset


def play(radio, node, before_slot=lambda slot: None):
    """A transmitter's slots. Gives the invalid ones, its lock as each began, and whom it did not hear."""
    sync, invalid, locks, unheard = RadioSync(radio, PLAN, node), [], [], []
    assert sync.state.lock is Lock.ACQUIRING
    join(sync, 0, within_s=1, power_dbm=0, on_wait=pytest.fail)
    for sync.slot in range(SLOTS):
        before_slot(sync.slot)
        sync.begin_slot()
        locks.append(sync.state.lock)
        sync.send_marker()
        sync.listen(PLAN.feedback[0], PLAN.report[0])
        if node == SU_TX:
            sync.check_markers()
        invalid += [sync.slot] * sync.invalid
        unheard.append(sync.unheard)
    return invalid, locks, unheard


def marked_slots(radio, node):
    places = [
        divmod(start - at(0, PLAN.markers[node].start) + 2, PLAN.slot_samples) for start in radio.starts
    ]
    assert all(error <= 4 for _, error in places)
    return [slot for slot, _ in places]


def test_a_node_answers_the_countdown_and_then_marks_every_slot_in_its_place():
    radio = Radio(SU_TX)
    assert play(radio, SU_TX)[:2] == ([], [Lock.LOCKED] * SLOTS)
    assert marked_slots(radio, SU_TX) == list(range(-2, SLOTS))


def test_the_beacons_marker_holds_the_lock_through_lost_feedback():
    radio = Radio(SU_TX, missing={("beacon", slot) for slot in range(2, 9)})
    assert play(radio, SU_TX)[:2] == ([], [Lock.LOCKED] * SLOTS)


def test_a_node_that_hears_neither_is_silent_until_it_finds_the_beacon():
    radio = Radio(PU_TX, missing=set(itertools.product(["beacon", PU_RX], [3, 4])))
    invalid, locks, _ = play(radio, PU_TX)
    assert invalid == [4, 5] and locks[3:7] == [Lock.LOCKED, Lock.SEARCHING, Lock.SEARCHING, Lock.LOCKED]
    assert marked_slots(radio, PU_TX)[2:] == [slot for slot in range(SLOTS) if slot not in invalid]


def test_a_missing_marker_makes_the_slot_invalid_and_is_named():
    invalid, _, unheard = play(Radio(SU_TX, missing={(SU_RX, 5)}), SU_TX)
    assert invalid == [5] and unheard[4:7] == [0, 1 << ROLES.index("su-rx"), 0]


@pytest.mark.parametrize(("node", "invalid_slot"), [(SU_TX, 5), (PU_TX, 6)])
def test_a_loss_after_the_marker_counts_against_the_first_slot_that_is_still_open(node, invalid_slot):
    radio = Radio(node)
    radio.lost_sample = at(5, PLAN.pilot.stop)
    assert play(radio, node)[0] == [invalid_slot]


def test_a_slip_silences_a_node_until_a_beacon_comes_after_it():
    radio = Radio(SU_TX)

    def slip(slot):
        if slot == 4:
            radio.valid_from = at(5)

    invalid, locks, _ = play(radio, SU_TX, slip)
    assert invalid == [4, 5] and locks[3:7] == [Lock.LOCKED, Lock.RESYNCING, Lock.RESYNCING, Lock.LOCKED]


def test_an_echo_out_of_place_makes_the_radio_resync():
    radio = Radio(SU_TX)
    radio.late_from = at(4)
    invalid, locks, _ = play(radio, SU_TX)
    assert radio.resyncs == 1 and invalid == [4, 5] and locks[5:7] == [Lock.RESYNCING, Lock.LOCKED]


def test_a_node_gives_up_on_a_beacon_that_never_comes():
    sync = RadioSync(Radio(SU_RX, slots=()), PLAN, SU_RX)
    with pytest.raises(FrontEndError, match=r"su-rx did not hear pu-rx's beacon in 0\.02 s"):
        join(sync, 0, within_s=0.02, power_dbm=0, on_wait=pytest.fail)
