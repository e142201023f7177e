"""Takes all the roles through a slot. It is stepped from outside, so that it never owns an agent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mac.frames import Feedback, Frame, Packet, Report, SuData, encoded_bytes
from mac.logs import LoggingRole
from mac.observation import Decision, Observation, Outcome, Sensed
from mac.own_bursts import of_lost_packet
from mac.primary import PuReceiver, PuTransmitter
from mac.secondary import SuReceiver, SuTransmitter
from mac.sensing import SU_HEARD_DB, LeadInSensor
from mac.slot_plan import CONTROL_ORDER, PU_ORDER, Setting, SlotPlan, Span
from mac.tuning import Burst
from radio.units import power_to_db
from sim_backend.network import Network
from sim_backend.slot.budget import LinkBudget, Rivals
from sim_backend.slot.hop import Air, Hop
from sim_backend.slot.route import Kind, Route

_IDLE, _BUSY, _OFF = Sensed.IDLE, Sensed.BUSY, Sensed.OFF
_SILENCE = Setting(-math.inf, PU_ORDER, 1)


@dataclass(slots=True)
class PuPair:
    tx: PuTransmitter
    rx: PuReceiver
    lead_in: Hop
    data: Hop
    pilot: Hop
    feedback: Hop


@dataclass(slots=True)
class SuPair:
    tx: SuTransmitter
    rx: SuReceiver
    data: Hop
    report: Hop
    lead_in: list[Hop]  # from each PU to the receiver
    pilot: list[Hop]  # likewise
    overheard: list[Hop]  # one for each PU
    sensed: list[Hop]  # one for each PU; empty without sensing
    burst: Burst | None = None  # the last that it sent, and the same as a rival
    train: Rivals = ()


class SlotChannel:
    """Call `open_slot` for each SU's observation, then `close_slot` with each SU's access probability."""

    def __init__(
        self,
        network: Network,
        plan: SlotPlan,
        pus: Sequence[tuple[PuTransmitter, PuReceiver]],
        sus: Sequence[tuple[SuTransmitter, SuReceiver]],
        *,
        pu_power_dbm: float,
        report_power_dbm: float,
        sensor: LeadInSensor | None,
        physical: bool,
    ) -> None:
        self.slot = 0
        self.roles: list[LoggingRole] = [role for pair in (*pus, *sus) for role in pair]
        frames: dict[str, Frame] = {tx.name: Packet(tx.index, 0) for tx, _ in pus}
        frames |= {tx.name: SuData(tx.index) for tx, _ in sus}
        self._plan, self._air = plan, Air(network, plan, frames, sensor, physical)
        self._pu_roles, self._su_roles = pus, sus
        self.su_transmitters = [tx for tx, _ in sus]
        self._pu_setting = Setting(pu_power_dbm, PU_ORDER, plan.pu_fragment_bytes)
        self._feedback_setting = Setting(pu_power_dbm, CONTROL_ORDER, encoded_bytes(Feedback))
        self._report_setting = Setting(report_power_dbm, CONTROL_ORDER, encoded_bytes(Report))
        self._epochs = {epoch.first_sample // plan.slot_samples: epoch for epoch in network.epochs}
        self._pus: list[PuPair] = []
        self._sus: list[SuPair] = []
        self._packet: Packet | None = None

    def open_slot(self) -> list[Observation]:
        slot = self.slot
        if slot in self._epochs:
            self._connect(LinkBudget(self._air.network, self._epochs[slot]))
        owner = slot % len(self._pus)
        self._packet = self._pus[owner].tx.send_data(slot)
        observations = []
        for su in self._sus:
            if su.sensed:
                lead_in = _SILENCE if self._packet is None else self._pu_setting
                is_busy, energy_db, _ = su.sensed[owner].hear(slot, lead_in)
                observations.append(su.tx.observe(slot, _BUSY if is_busy else _IDLE, energy_db))
            else:
                observations.append(su.tx.observe(slot, _OFF))
        return observations

    def close_slot(self, accesses: Sequence[float | Decision]) -> list[Outcome]:
        slot, pus, sus = self.slot, self._pus, self._sus
        owner, next_owner = slot % len(pus), (slot + 1) % len(pus)
        trains: Rivals = ()
        for su in sus:
            burst = su.tx.send_data(accesses[su.tx.index])
            if burst is not None:
                if burst is not su.burst:
                    setting, max_frames = su.burst = burst
                    su.train = ((su.tx.name, setting, min(self._plan.frames_that_fit(setting), max_frames)),)
                trains += su.train

        feedback = []
        for pu in pus:
            feedback.append(self._answer_pu(pu, pu.tx.index == owner, pu.tx.index == next_owner, trains))

        outcomes = []
        for su in sus:
            report = self._answer_su(su, owner, next_owner, trains)
            from_owner = from_next_owner = None
            if (hop := su.overheard[owner]).always_arrives or hop.arrives(slot, self._feedback_setting):
                from_owner = feedback[owner]
            if next_owner == owner:
                from_next_owner = from_owner
            elif (hop := su.overheard[next_owner]).always_arrives or hop.arrives(
                slot, self._feedback_setting
            ):
                from_next_owner = feedback[next_owner]
            outcomes.append(su.tx.hear_feedback(from_owner, from_next_owner, report))
        self.slot = slot + 1
        return outcomes

    def _answer_pu(self, pu: PuPair, owns_slot: bool, sends_pilot: bool, su_trains: Rivals) -> Feedback:
        slot, setting, fragments = self.slot, self._pu_setting, self._plan.pu_fragments
        lead_in, packet, snr_db, loss = False, None, math.nan, 0
        if owns_slot:
            if self._packet is not None:
                self._air.frames[pu.tx.name] = self._packet
                frames, snr_db, loss = pu.data.hear(slot, setting, su_trains, fragments)
                packet = self._packet if frames == fragments else None
            if packet is None and (self._packet is not None or pu.lead_in.may_hear_silence):
                lead_in = self._hears_lead_in(pu.lead_in)
                snr_db, loss = of_lost_packet(snr_db, loss, lead_in)
        pilot_good = (pu.pilot.always_arrives or pu.pilot.arrives(slot, setting)) if sends_pilot else None
        feedback = self._air.frames[pu.rx.name] = pu.rx.answer(
            slot, lead_in, packet, pilot_good, snr_db, loss
        )
        heard = (
            feedback
            if pu.feedback.always_arrives or pu.feedback.arrives(slot, self._feedback_setting)
            else None
        )
        pu.tx.hear_feedback(slot, heard, pu.tx.senses_su and self._senses(pu.tx, su_trains))
        return feedback

    def _senses(self, tx: PuTransmitter, su_trains: Rivals) -> bool:
        if not tx.listens(self.slot):
            return False
        if not self._air.physical:
            return bool(su_trains)
        plan = self._plan
        start = self.slot * plan.slot_samples + plan.data.start + plan.margin
        power = self._budget.power_over_noise(tx.name, Span(start, start + plan.window_samples), su_trains)
        return power_to_db(power) >= SU_HEARD_DB

    def _answer_su(self, su: SuPair, owner: int, next_owner: int, su_trains: Rivals) -> Report | None:
        slot, own = self.slot, None
        heard_pu = self._hears_lead_in(su.lead_in[owner])
        pilot = su.pilot[next_owner]
        missed_pilot = not (pilot.always_arrives or pilot.arrives(slot, self._pu_setting))
        rivals: Rivals = ()
        for train in su_trains:
            if train[0] == su.tx.name:
                own = train
            else:
                rivals += (train,)
        if own is None:
            # Its transmitter has no use for this report, so whether it arrives is not drawn.
            return su.rx.answer(slot, 0, math.nan, heard_pu, 0, missed_pilot)
        if self._packet is not None:
            rivals += ((self._pus[owner].tx.name, self._pu_setting, self._plan.pu_fragments),)
        frames, snr_db, loss = su.data.hear(slot, own[1], rivals, own[2])
        report = su.rx.answer(slot, frames, snr_db, heard_pu, loss, missed_pilot)
        if report is None:
            return None
        self._air.frames[su.rx.name] = report
        return report if su.report.always_arrives or su.report.arrives(slot, self._report_setting) else None

    def _hears_lead_in(self, hop: Hop) -> bool:
        if self._packet is None:
            return hop.may_hear_silence and hop.hear(self.slot, _SILENCE).frames > 0
        return hop.always_arrives or hop.arrives(self.slot, self._pu_setting)

    def _connect(self, budget: LinkBudget) -> None:
        plan, air, self._budget = self._plan, self._air, budget

        def hop(kind: Kind, source: LoggingRole, sink: LoggingRole, span: Span) -> Hop:
            return Hop(Route(kind, source.name, sink.name, span), budget, air)

        self._pus = [
            PuPair(
                tx,
                rx,
                lead_in=hop(Kind.LEAD_IN, tx, rx, plan.lead_in),
                data=hop(Kind.DATA, tx, rx, plan.data),
                pilot=hop(Kind.PILOT, tx, rx, plan.pilot),
                feedback=hop(Kind.CONTROL, rx, tx, plan.feedback[rx.index]),
            )
            for tx, rx in self._pu_roles
        ]
        self._sus = [
            SuPair(
                tx,
                rx,
                data=hop(Kind.DATA, tx, rx, plan.data),
                report=hop(Kind.CONTROL, rx, tx, plan.report[rx.index]),
                lead_in=[hop(Kind.LEAD_IN, pu.tx, rx, plan.lead_in) for pu in self._pus],
                pilot=[hop(Kind.LEAD_IN, pu.tx, rx, plan.pilot) for pu in self._pus],
                overheard=[hop(Kind.CONTROL, pu.rx, tx, plan.feedback[pu.rx.index]) for pu in self._pus],
                sensed=[hop(Kind.SENSING, pu.tx, tx, plan.lead_in) for pu in self._pus if air.sensor],
            )
            for tx, rx in self._su_roles
        ]
