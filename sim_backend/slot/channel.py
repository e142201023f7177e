"""Takes all the roles through a slot. It is stepped from outside, so that it never owns an agent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mac.frames import Feedback, Packet, Report, encoded_bytes
from mac.logs import LoggingRole
from mac.observation import Observation, Outcome, Sensed
from mac.primary import PuReceiver, PuTransmitter
from mac.secondary import SuReceiver, SuTransmitter
from mac.sensing import LeadInSensor
from mac.slot_plan import CONTROL_ORDER, PU_ORDER, Setting, SlotPlan, Span
from mac.tuning import Burst
from radio.error_tables import HEADER_ESN0_DB
from radio.seeding import stream, uniforms
from sim_backend.network import Network
from sim_backend.slot import curves
from sim_backend.slot.budget import LinkBudget, Rivals
from sim_backend.slot.hop import Curve, DropoutCursor, Hop, Route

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
    overheard: list[Hop]  # one for each PU
    sensed: list[Hop]  # one for each PU; empty without sensing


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
        self._network, self._plan, self._sensor, self._physical = network, plan, sensor, physical
        self._pu_roles, self._su_roles = pus, sus
        self._pu_setting = Setting(pu_power_dbm, PU_ORDER, plan.pu_fragment_bytes)
        self._feedback_setting = Setting(pu_power_dbm, CONTROL_ORDER, encoded_bytes(Feedback))
        self._report_setting = Setting(report_power_dbm, CONTROL_ORDER, encoded_bytes(Report))
        self._dropouts = [DropoutCursor(dropout, network.seed) for dropout in network.dropouts]
        self._draws: dict[str, Iterator[float]] = {}
        self._epochs = {epoch.first_sample // plan.slot_samples: epoch for epoch in network.epochs}
        self._pus: list[PuPair] = []
        self._sus: list[SuPair] = []
        self._packet: Packet | None = None

    def open_slot(self) -> list[Observation]:
        slot = self.slot
        if slot in self._epochs:
            self._connect(LinkBudget(self._network, self._epochs[slot]))
        owner = slot % len(self._pus)
        self._packet = self._pus[owner].tx.send_data(slot)
        observations = []
        for su in self._sus:
            sensed = _OFF
            if su.sensed:
                lead_in = _SILENCE if self._packet is None else self._pu_setting
                sensed = _BUSY if su.sensed[owner].arrivals(slot, lead_in) else _IDLE
            observations.append(su.tx.observe(slot, sensed))
        return observations

    def close_slot(self, accesses: Sequence[float]) -> list[Outcome]:
        slot, pus, sus = self.slot, self._pus, self._sus
        owner, next_owner = slot % len(pus), (slot + 1) % len(pus)
        bursts = []
        su_rivals: Rivals = ()
        for su in sus:
            burst = su.tx.send_data(accesses[su.tx.index])
            bursts.append(burst)
            if burst is not None:
                su_rivals += ((su.tx.name, burst.setting.power_dbm),)

        feedback = []
        for pu in pus:
            feedback.append(self._answer_pu(pu, pu.tx.index == owner, pu.tx.index == next_owner, su_rivals))

        outcomes = []
        for su in sus:
            report = self._answer_su(su, bursts[su.tx.index], owner, su_rivals)
            from_owner = from_next_owner = None
            if su.overheard[owner].arrivals(slot, self._feedback_setting):
                from_owner = feedback[owner]
            if next_owner == owner:
                from_next_owner = from_owner
            elif su.overheard[next_owner].arrivals(slot, self._feedback_setting):
                from_next_owner = feedback[next_owner]
            outcomes.append(su.tx.hear_feedback(from_owner, from_next_owner, report))
        self.slot = slot + 1
        return outcomes

    def _answer_pu(self, pu: PuPair, owns_slot: bool, sends_pilot: bool, su_rivals: Rivals) -> Feedback:
        slot, setting, fragments = self.slot, self._pu_setting, self._plan.pu_fragments
        lead_in, packet, snr_db = False, None, math.nan
        if owns_slot and self._packet is not None:
            if pu.data.arrivals(slot, setting, su_rivals, fragments) == fragments:
                packet = self._packet
            else:
                lead_in = pu.lead_in.arrivals(slot, setting) > 0
            snr_db = pu.data.snr_db
        pilot_good = pu.pilot.arrivals(slot, setting) > 0 if sends_pilot else None
        feedback = pu.rx.answer(slot, lead_in, packet, pilot_good, snr_db)
        pu.tx.hear_feedback(slot, feedback if pu.feedback.arrivals(slot, self._feedback_setting) else None)
        return feedback

    def _answer_su(self, su: SuPair, burst: Burst | None, owner: int, su_rivals: Rivals) -> Report | None:
        slot = self.slot
        heard_pu = self._packet is not None and su.lead_in[owner].arrivals(slot, self._pu_setting) > 0
        if burst is None:
            # Its transmitter has no use for this report, so whether it arrives is not drawn.
            return su.rx.answer(slot, 0, math.nan, heard_pu)
        rivals: Rivals = ()
        if len(su_rivals) > 1:
            rivals = tuple(rival for rival in su_rivals if rival[0] != su.tx.name)
        if self._packet is not None:
            rivals += ((self._pus[owner].tx.name, self._pu_setting.power_dbm),)
        setting, max_frames = burst
        frames = su.data.arrivals(slot, setting, rivals, min(self._plan.frames_that_fit(setting), max_frames))
        snr_db = su.data.snr_db if frames or su.data.snr_db > HEADER_ESN0_DB else math.nan
        report = su.rx.answer(slot, frames, snr_db, heard_pu)
        return report if su.report.arrivals(slot, self._report_setting) else None

    def _connect(self, budget: LinkBudget) -> None:
        plan, sensor = self._plan, self._sensor

        def hop(
            source: LoggingRole, sink: LoggingRole, span: Span, curve: Curve, sensing: bool = False
        ) -> Hop:
            name = f"errors {source.name} {sink.name}"
            if name not in self._draws:
                self._draws[name] = uniforms(stream(self._network.seed, name))
            return Hop(
                Route(source.name, sink.name, span, plan.slot_samples),
                budget,
                self._dropouts,
                curve if self._physical or sensing else None,
                self._draws[name],
                carries_frames=curve is curves.frame_decoded,
            )

        self._pus = [
            PuPair(
                tx,
                rx,
                lead_in=hop(tx, rx, plan.lead_in, curves.lead_in_heard),
                data=hop(tx, rx, plan.data, curves.frame_decoded),
                pilot=hop(tx, rx, plan.pilot, curves.pilot_good),
                feedback=hop(rx, tx, plan.feedback[rx.index], curves.frame_decoded),
            )
            for tx, rx in self._pu_roles
        ]
        self._sus = [
            SuPair(
                tx,
                rx,
                data=hop(tx, rx, plan.data, curves.frame_decoded),
                report=hop(rx, tx, plan.report[rx.index], curves.frame_decoded),
                lead_in=[hop(pu.tx, rx, plan.lead_in, curves.lead_in_heard) for pu in self._pus],
                overheard=[
                    hop(pu.rx, tx, plan.feedback[pu.rx.index], curves.frame_decoded) for pu in self._pus
                ],
                sensed=[
                    hop(pu.tx, tx, plan.lead_in, partial(curves.sensed_busy, sensor), sensing=True)
                    for pu in self._pus
                    if sensor is not None
                ],
            )
            for tx, rx in self._su_roles
        ]
