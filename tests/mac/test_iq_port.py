"""The port against a scripted front end, in which the beacon's place is known."""

import numpy as np

from mac.frames import Feedback, encode
from mac.iq_port import IqPort
from mac.observation import Arq, Cqi
from mac.slot_plan import CONTROL_ORDER, SlotPlan
from mac.sync.emulator import EmulatorSync
from radio.frontend import Received
from radio.modem.transmitter import modulate

PLAN = SlotPlan(4000, clock_spread_ppm=400)
SLOTS = 40


class Beacons:
    lead_samples = 12

    def __init__(self, lateness_of_slot):
        self.starts = []
        rng = np.random.default_rng(0)
        self.stream = (
            (1e-3 * rng.normal(size=2 * (SLOTS + 2) * PLAN.slot_samples))
            .astype(np.float32)
            .view(np.complex64)
        )
        for slot, lateness in lateness_of_slot.items():
            burst = 0.1 * modulate(encode(Feedback(0, slot, Arq.NONE, Cqi.GOOD)), CONTROL_ORDER)
            start = slot * PLAN.slot_samples + PLAN.feedback[0].start + lateness
            self.stream[start : start + len(burst)] += burst

    def send(self, start, samples):
        self.starts.append(start)

    def receive(self, start, count):
        return Received(self.stream[start : start + count], True)


def lateness_of_bursts(lateness_of_beacons):
    front_end = Beacons(lateness_of_beacons)
    port = IqPort(EmulatorSync(front_end, PLAN, ("su-rx", 0)), np.random.default_rng(0))
    for port.slot in range(SLOTS):
        port.send_chirp(PLAN.pilot, 0.0)
        port.listen(PLAN.feedback[0], PLAN.feedback[0])
        port.demodulate(PLAN.feedback[0], PLAN.feedback[0])
    return dict(divmod(start - PLAN.pilot.start, PLAN.slot_samples) for start in front_end.starts)


def test_bursts_follow_a_drifting_beacon():
    sent = lateness_of_bursts({slot: 2 * slot for slot in range(SLOTS)})
    assert all(abs(sent[slot] - 2 * slot) <= 4 for slot in range(SLOTS))


def test_a_node_without_the_beacon_falls_silent_and_finds_it_again_wherever_it_is():
    sent = lateness_of_bursts({0: 0} | dict.fromkeys(range(30, SLOTS), 1500))
    holdover = int(PLAN.holdover_slots)
    assert holdover < 25
    assert list(sent) == [*range(holdover + 1), *range(32, SLOTS)]
    assert abs(sent[SLOTS - 1] - 1500) <= 1
