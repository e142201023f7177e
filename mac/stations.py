"""One slot of each role on IQ samples. Without sensing, each waits on its front end once a slot."""

import math
from collections.abc import Sequence
from typing import TypeVar

from mac.frames import Feedback, Frame, Packet, Report, SuData
from mac.iq_port import IqPort
from mac.observation import Decider, Sensed
from mac.own_bursts import of_lost_packet
from mac.primary import PuReceiver, PuTransmitter
from mac.secondary import SuReceiver, SuTransmitter
from mac.sensing import SU_HEARD_DB, Sensor, energy_db
from mac.slot_plan import GOOD_CQI_ESN0_DB, LEAD_IN_ESN0_DB, PU_ORDER, Setting, SlotPlan, Span

Answer = TypeVar("Answer", Feedback, Report)

# Moving this many samples costs about as much as one more wait on the front end.
_SAMPLES_WORTH_A_WAIT = 10_000


def pu_transmitter_slot(role: PuTransmitter, port: IqPort, plan: SlotPlan, power_dbm: float) -> None:
    slot = port.slot
    packet = role.send_data(slot, port.invalid)
    if packet is not None:
        port.send_chirp(plan.lead_in, power_dbm)
        port.send_data(packet, plan.pu_fragments, Setting(power_dbm, PU_ORDER, plan.pu_fragment_bytes))
    port.send_marker()
    if (slot + 1) % plan.pu_count == role.index:
        port.send_chirp(plan.pilot, power_dbm)
    beacon, own_feedback = plan.feedback[0], plan.feedback[role.index]
    listens = role.listens(slot)
    port.listen(plan.data if listens else beacon, own_feedback)
    heard_su = listens and energy_db(port.chirp_window(plan.data)) >= SU_HEARD_DB
    feedback = _answer(_frames_in(port, plan, {beacon, own_feedback}), Feedback, role.index, slot)
    role.hear_feedback(slot, feedback, heard_su, port.invalid)


def pu_receiver_slot(role: PuReceiver, port: IqPort, plan: SlotPlan, power_dbm: float) -> None:
    slot = port.slot
    if role.index == 0:
        port.listen(plan.lead_in, plan.pilot)
    elif plan.markers or not port.locked or role.index in (slot % plan.pu_count, (slot + 1) % plan.pu_count):
        _follow_beacon_and_listen(port, plan, plan.pilot)
    else:
        beacon = plan.feedback[0].shifted(-plan.slot_samples)
        port.listen(beacon, beacon)
        port.demodulate(beacon, beacon)
    lead_in, packet, pilot_good, snr_db, loss = False, None, None, math.nan, 0
    if slot % plan.pu_count == role.index:
        lead_in = _hears_chirp(port, plan.lead_in)
        frames, snr_db, loss = port.demodulate(plan.data, plan.data)
        fragments = [frame for frame in frames if isinstance(frame, Packet) and frame.node == role.index]
        if len(fragments) == plan.pu_fragments:
            packet = fragments[0]
        else:
            snr_db, loss = of_lost_packet(snr_db, loss, lead_in)
    if (slot + 1) % plan.pu_count == role.index:
        pilot_good = port.chirp_esn0_db(plan.pilot) >= GOOD_CQI_ESN0_DB
    port.check_markers()
    port.send_marker()
    feedback = role.answer(slot, lead_in, packet, pilot_good, snr_db, loss, port.invalid, port.unheard)
    port.send_control(plan.feedback[role.index], feedback, power_dbm)


def su_transmitter_slot(
    role: SuTransmitter,
    port: IqPort,
    plan: SlotPlan,
    agents: Sequence[Decider],
    sensor: Sensor | None,
    gives_iq: bool = False,
) -> None:
    slot = port.slot
    owner, next_owner = slot % plan.pu_count, (slot + 1) % plan.pu_count
    if sensor is None:
        seen = role.observe(slot, Sensed.OFF)
    else:
        port.listen(plan.lead_in, plan.lead_in)
        window = port.chirp_window(plan.lead_in)
        sensed = Sensed.BUSY if sensor.is_busy(window) else Sensed.IDLE
        iq = window.copy() if gives_iq else None
        seen = role.observe(slot, sensed, energy_db(window, sensor.noise_power), iq)
    burst = role.send_data(agents[owner].act(seen), port.invalid)
    if burst is not None:
        port.send_data(
            SuData(role.index), min(plan.frames_that_fit(burst.setting), burst.max_frames), burst.setting
        )
    port.send_marker()
    beacon, own_report = plan.feedback[0], plan.report[role.index]
    port.listen(beacon, own_report)
    heard = _frames_in(port, plan, {beacon, plan.feedback[owner], plan.feedback[next_owner], own_report})
    port.check_markers()
    outcome = role.hear_feedback(
        _answer(heard, Feedback, owner, slot),
        _answer(heard, Feedback, next_owner, slot),
        _answer(heard, Report, role.index, slot),
        port.invalid,
        port.unheard,
    )
    agents[owner].learn(outcome)


def su_receiver_slot(role: SuReceiver, port: IqPort, plan: SlotPlan, power_dbm: float) -> None:
    _follow_beacon_and_listen(port, plan, plan.pilot)
    heard = port.demodulate(plan.data, plan.data)
    frames = sum(isinstance(frame, SuData) and frame.node == role.index for frame in heard.frames)
    port.check_markers()
    port.send_marker()
    heard_pu, missed_pilot = _hears_chirp(port, plan.lead_in), not _hears_chirp(port, plan.pilot)
    report = role.answer(
        port.slot, frames, heard.snr_db, heard_pu, heard.loss, missed_pilot, port.invalid, port.unheard
    )
    if report is not None:
        port.send_control(plan.report[role.index], report, power_dbm)


def _follow_beacon_and_listen(port: IqPort, plan: SlotPlan, last: Span) -> None:
    """A receiver answers too soon after the beacon to wait for it, so it takes it with the next slot."""
    beacon = plan.feedback[0].shifted(-plan.slot_samples)
    long_gap = plan.lead_in.start - beacon.stop > _SAMPLES_WORTH_A_WAIT
    port.listen(beacon, beacon if long_gap else last)
    port.demodulate(beacon, beacon)
    if long_gap:
        port.listen(plan.lead_in, last)


def _frames_in(port: IqPort, plan: SlotPlan, mini_slots: set[Span]) -> list[Frame]:
    """Among many pairs, most of the mini-slots between these are of no use to the node."""
    spans = sorted(mini_slots)
    if plan.markers or not port.locked or plan.pu_count + plan.su_count <= len(spans):
        return port.demodulate(spans[0], spans[-1]).frames
    # The beacon comes last, as following it may move the others.
    return [frame for span in reversed(spans) for frame in port.demodulate(span, span).frames]


def _hears_chirp(port: IqPort, span: Span) -> bool:
    return port.chirp_esn0_db(span) >= LEAD_IN_ESN0_DB


def _answer(heard: list[Frame], kind: type[Answer], node: int, slot: int) -> Answer | None:
    for frame in heard:
        if isinstance(frame, kind) and frame.node == node and frame.slot == slot:
            return frame
    return None
