"""The port on a radio, where nodes start at any time, clocks drift and hosts lose samples.

A node vouches for a slot with a mark, and a mark that is missing from its place spoils the slot for those who
wait for it. So the SU knows of every spoiled slot before its agent learns. docs/radio-timing.md has the rest.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mac.beacon_clock import BeaconClock
from mac.frames import Feedback, Frame, Packet, decode, encode, mark_payload
from mac.iq_port import Heard, IqPort
from mac.logs import LoggingRole, node_name
from mac.observation import Arq, Cqi
from mac.roll import BEACON, Node, Roll
from mac.sensing import MeasuringSensor
from mac.slot_plan import CONTROL_ORDER, Setting, SlotPlan, Span
from radio.frontend import FrontEndError, Samples, SlippingFrontEnd
from radio.modem.receiver import Receiver, Reception
from radio.modem.transmitter import modulate
from radio.units import MAX_POWER_DBM, SAMPLE_RATE_HZ, samples_in, tx_amplitude

COUNTDOWN_SLOTS = 4  # the beacon repeats a number this far before the first slot until all have come

_LOST_AFTER_SAMPLES = samples_in(10.0)
_SPEAK_AFTER_SAMPLES = samples_in(3.0)
_JAMMED_RATIO = 1.3
_MAX_JAMMED_ECHOES = 4


class Baseband(NamedTuple):
    """The parts of a scenario's channel that a node makes for itself, as no bench can."""

    is_cut: Callable[
        [str, int], bool
    ]  # whether the link from a node is cut, so many samples after slot 0 began
    data_loss_db: Callable[[int], float]  # taken off the data bursts of a slot


class RadioPort(IqPort):
    """Call `join` once, and `begin_slot` before each slot. A node sends only if it heard the last beacon."""

    _front_end: SlippingFrontEnd

    def __init__(
        self,
        front_end: SlippingFrontEnd,
        plan: SlotPlan,
        role: LoggingRole,
        payloads: np.random.Generator,
        baseband: Baseband,
        sensor: MeasuringSensor | None,
        tap: Callable[[int, Samples], None],
    ) -> None:
        """`tap` gets all that is heard after `join`, with its position from the start of slot 0."""
        super().__init__(front_end, plan, role, payloads)
        self._node: Node = (role.role, role.index)
        self._baseband, self._sensor, self._tap = baseband, sensor, tap
        self._clock = BeaconClock(plan)
        self._has_beacon, self._first_slot = False, 0
        self._mark = modulate(mark_payload(*self._node), CONTROL_ORDER, tx_amplitude(MAX_POWER_DBM))
        self._echo_due: tuple[int, Span, bytes] | None = None  # its last burst's index, span and payload
        self._echo_powers: dict[Span, float] = {}
        self._lost_echoes = 0
        self._owes_a_slot = False
        self._searcher, self._searched_until = Receiver(), -1
        self._met: set[Node] = set()
        self._roll = Roll(plan, self._node)

    @property
    def locked(self) -> bool:
        if self._is_beacon:
            return self._front_end.sound_from <= self._index(0)
        clock = self._clock
        return (
            self._has_beacon and clock.slot >= self.slot - 1 and clock.heard_at >= self._front_end.sound_from
        )

    def join(
        self, first_slot: int, within_s: float, power_dbm: float, on_wait: Callable[[str], None]
    ) -> None:
        """Returns when `first_slot` is next, or past. Nodes wait `within_s` for each other."""
        self._first_slot = first_slot
        if self._is_beacon:
            self._gather(samples_in(within_s), power_dbm, on_wait)
        else:
            self._come(samples_in(within_s), on_wait)
        self._role.spoiled = False

    def begin_slot(self) -> None:
        if not self._is_beacon and self._heard_until - self._clock.heard_at > _LOST_AFTER_SAMPLES:
            lost_s = _LOST_AFTER_SAMPLES / SAMPLE_RATE_HZ
            raise FrontEndError(f"{self._role.name} has not heard pu-rx's beacon for {lost_s:g} s")
        if self._role.role.endswith("tx"):
            first = self._plan.lead_in if self._role.role == "pu-tx" else self._plan.data
            self._role.spoiled |= self._owes_a_slot or not self._can_send(self._index(first.start))
            self._owes_a_slot = False

    def vouch(self) -> None:
        span = self._plan.marks[self._node]
        if not self._role.spoiled:
            self._send(span, self._mark)
            self._await_echo(span, mark_payload(*self._node))

    def send_control(self, span: Span, frame: Frame, power_dbm: float) -> None:
        super().send_control(span, frame, power_dbm)
        # A PU receiver that has slipped misses the others' marks and so sends none, but it still answers.
        if self._echo_due is None:
            self._await_echo(span, encode(frame))
        self._role.spoiled = False  # this slot's row is written, and the next slot is judged by itself

    def check_others(self) -> None:
        marks = self._plan.marks
        starts = {node: self._mark_at(node, self._index(marks[node].start)) for node in self._roll.names}
        present = {node for node, start in starts.items() if start is not None}
        is_complete = self._roll.is_complete(present)
        self._role.unheard = 0 if is_complete or self._role.spoiled else self._roll.unheard(present)
        self._role.spoiled |= not is_complete

    def send_data(self, frame: Frame, copies: int, setting: Setting) -> None:
        power_dbm = setting.power_dbm - self._baseband.data_loss_db(self.slot)
        super().send_data(frame, copies, setting._replace(power_dbm=power_dbm))

    def listen(self, first: Span, last: Span) -> None:
        """Takes all since the last call, so as to miss no beacon wherever it lies."""
        plan, role = self._plan, self._role
        intact = self._hear_until(self._index(last.stop + plan.margin))
        while (stop := self._index(last.stop + plan.margin // 2)) > self._heard_until:  # the beacon has moved
            intact &= self._hear_until(stop + plan.margin // 2, keep=True)
        self._tap(self.slot * plan.slot_samples + self._heard_from - self._index(0), self._heard)
        if role.role == "pu-tx":
            # It has vouched for this slot by now, and the SU may have learned from it.
            self._owes_a_slot = not (intact or role.spoiled)
        elif last.start >= 0:
            role.spoiled |= not (intact and self.locked)
        if self._sensor is not None and last == plan.lead_in and not role.spoiled:
            self._sensor.hear_quiet(self._heard[plan.margin : self._index(0) - self._heard_from])

    def chirp_window(self, span: Span) -> Samples:
        window = super().chirp_window(span)
        return np.zeros_like(window) if self._is_cut(("pu-tx", self._role.index), span) else window

    def demodulate(self, first: Span, last: Span) -> Heard:
        if first.start < 0 or not self.locked:  # `listen` has dealt with the last slot's beacon
            return Heard([], np.nan, 0)
        if (
            self._role.role == "pu-rx"
            and first == self._plan.data
            and self._is_cut(("pu-tx", self._role.index), first)
        ):
            return Heard([], np.nan, 0)
        heard = super().demodulate(first, last)
        return heard._replace(frames=[frame for frame in heard.frames if not self._is_lost(frame)])

    def _is_lost(self, frame: Frame) -> bool:
        if isinstance(frame, Feedback) and frame.node < self._plan.pu_count:
            return self._is_cut(("pu-rx", frame.node), self._plan.feedback[frame.node])
        return isinstance(frame, Packet) and self._is_cut(("pu-tx", frame.node), self._plan.data)

    def _is_cut(self, source: Node, span: Span) -> bool:
        return self._baseband.is_cut(node_name(*source), self.slot * self._plan.slot_samples + span.start)

    def _gather(self, limit_samples: int, power_dbm: float, on_wait: Callable[[str], None]) -> None:
        plan, said = self._plan, ""
        self.slot = gathering_slot = self._first_slot - COUNTDOWN_SLOTS
        self._clock.set(self.slot, plan.feedback[0].start + plan.margin)
        while self.slot < self._first_slot:
            self._hear_until(self._index(plan.pilot.stop + plan.margin))
            self.send_control(plan.feedback[0], Feedback(0, self.slot, Arq.MISSED, Cqi.GOOD), power_dbm)
            self._search()
            missing = ", ".join(node_name(*node) for node in plan.marks if node not in self._met | {BEACON})
            if self.slot == gathering_slot and missing:
                if self._heard_until < limit_samples:
                    if missing != said and self._heard_until > _SPEAK_AFTER_SAMPLES:
                        on_wait(f"waiting to hear {(said := missing)}")
                    self._clock.set(self.slot, self._clock.heard_at + plan.slot_samples)
                    continue
                on_wait(f"starting without having heard {missing}")
            self.slot += 1

    def _come(self, limit_samples: int, on_wait: Callable[[str], None]) -> None:
        plan, said = self._plan, False
        while not (self._has_beacon and self._clock.slot >= self._first_slot - 1):
            self.slot = self._clock.slot + 1
            if self.locked and (due := self._index(plan.feedback[0].stop + plan.margin)) > self._heard_until:
                self._role.spoiled = False
                self.vouch()
            else:
                due = self._heard_until + plan.turnaround_samples // 2
            self._hear_until(due)
            waited = self._heard_until - (self._clock.heard_at if self._has_beacon else 0)
            if waited > limit_samples:
                raise FrontEndError(
                    f"{self._role.name} did not hear pu-rx's beacon in {limit_samples / SAMPLE_RATE_HZ:g} s"
                )
            if waited > _SPEAK_AFTER_SAMPLES and not said:
                said = True
                on_wait("waiting to hear pu-rx's beacon")

    def _hear_until(self, stop: int, keep: bool = False) -> bool:
        start = self._heard_until
        samples, intact = self._front_end.receive(start, max(stop - start, 0))
        self._heard = np.concatenate([self._heard, samples]) if keep else samples
        self._heard_from, self._heard_until = self._heard_from if keep else start, start + len(samples)
        intact &= self._echo_is_in_place(intact)
        if not self._is_beacon and not self._follows_in_place():
            self._search(start)
        return intact

    def _await_echo(self, span: Span, payload: bytes) -> None:
        if self._sent_until == self._index(span.start) + span.samples and self._front_end.hears_itself:
            self._echo_due = self._index(span.start), span, payload

    def _echo_is_in_place(self, intact: bool) -> bool:
        if self._echo_due is None:
            return True
        due, span, payload = self._echo_due
        if due + span.samples + self._plan.margin // 2 > self._heard_until:
            return True
        self._echo_due = None
        if not intact:
            return True
        power = float(self._heard[max(due - self._heard_from, 0) :][: span.samples].var())
        if self._start_of(payload, due, span.samples) is not None:
            self._echo_powers[span], self._lost_echoes = power, 0
            return True
        # A slip leaves the place empty, whereas an interferer makes it louder, and passes.
        self._lost_echoes += 1
        if (
            power > _JAMMED_RATIO * self._echo_powers.get(span, power)
            and self._lost_echoes < _MAX_JAMMED_ECHOES
        ):
            return True
        self._lost_echoes = 0
        self._front_end.doubt()
        return False

    def _follows_in_place(self) -> bool:
        """Whether the next beacon is still to come, or has come where it should."""
        clock, plan = self._clock, self._plan
        if not self._has_beacon or clock.heard_at < self._front_end.sound_from:
            return False
        slot, beacon, mark = clock.slot + 1, plan.feedback[0], plan.marks[BEACON]
        due = clock.index(slot, beacon.start)
        if due + beacon.samples + plan.margin // 2 > self._heard_until:
            return True
        for reception in self._receptions_near(due, beacon.samples):
            if self._take_beacon(reception):
                return self._follows_in_place()
        # The mark is the stronger of the two, so it holds the lock through lost feedback.
        if (
            slot >= self._first_slot
            and (start := self._mark_at(BEACON, clock.index(slot, mark.start))) is not None
        ):
            clock.follow(slot, start + beacon.start - mark.start)
            return self._follows_in_place()
        return False

    def _search(self, start: int | None = None) -> None:
        start = self._heard_from if start is None else start
        if start != self._searched_until:
            self._searcher.reset(start)
        self._searched_until = self._heard_until
        for reception in self._searcher.push(self._heard[start - self._heard_from :]):
            if not self._is_beacon:
                self._take_beacon(reception)
            self._met.update(node for node in self._plan.marks if reception.payload == mark_payload(*node))

    def _take_beacon(self, reception: Reception) -> bool:
        frame = decode(reception.payload or b"") if reception.loss is None else None
        if not (
            isinstance(frame, Feedback) and frame.node == 0 and reception.start >= self._front_end.sound_from
        ):
            return False
        clock = self._clock
        if (
            self._has_beacon
            and clock.slot >= self._first_slot
            and clock.heard_at >= self._front_end.sound_from
        ):
            expected = clock.index(frame.slot, self._plan.feedback[0].start)
            # The beacon's own losses only ever delay it, so it is this radio that lost samples.
            if reception.start < expected - self._plan.margin:
                self._front_end.doubt()
        (clock.follow if self._has_beacon else clock.set)(frame.slot, reception.start)
        self._has_beacon = True
        return True

    def _mark_at(self, node: Node, due: int) -> int | None:
        return self._start_of(mark_payload(*node), due, len(self._mark))

    def _start_of(self, payload: bytes, due: int, count: int) -> int | None:
        """Where the burst with this payload starts, if that is near `due`."""
        for reception in self._receptions_near(due, count):
            if reception.loss is None and reception.payload == payload:
                return reception.start
        return None

    def _receptions_near(self, due: int, count: int) -> list[Reception]:
        start = max(due - self._plan.margin, self._heard_from)
        stop = min(due + count + self._plan.margin, self._heard_until)
        return self._receptions(start, stop) if stop - start >= count else []

    def _follow_beacon(self, slot: int, start: int) -> None:
        """`listen` has done so."""

    def _index(self, offset: int) -> int:
        return self._clock.index(self.slot, offset)
