"""Sync on the emulator, where all nodes start together and no sample is lost, but clocks may drift."""

from typing import NamedTuple

from mac.frames import Frame, decode
from mac.slot_plan import SlotPlan, Span
from mac.sync.beacon import Node
from mac.sync.states import Event
from mac.sync.synchroniser import Synchroniser
from radio.frontend import FrontEnd
from radio.modem.receiver import Reception

# The modem places a burst to about a sample, so a smaller error is not drift.
MIN_CORRECTION_SAMPLES = 2


class Snapshot(NamedTuple):
    """The timing that a node carries from the end of one slot into the next."""

    origin: int
    slots_since_beacon: int
    heard_samples: int  # from the start of the slot


class EmulatorSync(Synchroniser):
    """Follows the beacon wherever `demodulate` comes upon it.

    A node that has not heard it for `plan.holdover_slots` falls silent, and searches all that it hears.
    """

    def __init__(self, front_end: FrontEnd, plan: SlotPlan, node: Node) -> None:
        super().__init__(front_end, plan, node)
        self._origin = 0
        self._lock_at(0)

    def start_at(self, slot: int, origin: int) -> None:
        """For a run that goes on from `slot`, by which the node's count has drifted by `origin`."""
        self.slot, self._origin = slot, origin
        self._lock_at(slot)
        self.capture.skip_to(max(self.index(-self.plan.slot_samples), 0))

    def snapshot(self) -> Snapshot:
        since_beacon = 0 if self.leads else self.slot - self._last_beacon_slot
        return Snapshot(self._origin, since_beacon, self.capture.stop - self.index(0))

    def restore(self, slot: int, snapshot: Snapshot) -> None:
        """Puts the timing as it was at the end of `slot`."""
        self.slot, self._origin = slot, snapshot.origin
        self._lock_at(slot - snapshot.slots_since_beacon)
        self.capture.skip_to(self.index(snapshot.heard_samples))

    def index(self, offset: int) -> int:
        return self._origin + self.slot * self.plan.slot_samples + offset

    def listen(self, first: Span, last: Span) -> None:
        start = self.index(first.start - self.plan.margin) if self.locked else 0
        if not self.capture.take(max(start, self.capture.stop), self.index(last.stop + self.plan.margin)):
            self.state.process(Event.FAULT)

    def demodulate(self, first: Span, last: Span) -> tuple[list[Reception], list[Frame]]:
        if self.locked:
            receptions = self._receptions_in_place(first, last)
        else:
            receptions = self.capture.receptions(self.capture.start, self.capture.stop)
        frames = []
        for reception in receptions:
            if (frame := decode(reception.payload or b"")) is not None:
                frames.append(frame)
                if (slot := self.beacon.slot_of(frame)) is not None:
                    self._follow(slot, reception.start)
        return receptions, frames

    def _review_lock(self) -> None:
        if self.slot - self._last_beacon_slot > self.plan.holdover_slots:
            self.state.process(Event.OVERDUE)

    def _follow(self, slot: int, start: int) -> None:
        self._lock_at(self.slot)
        origin = start - self.beacon.span.start - slot * self.plan.slot_samples
        if abs(origin - self._origin) >= MIN_CORRECTION_SAMPLES:
            self._origin = origin

    def _lock_at(self, slot: int) -> None:
        self._last_beacon_slot = slot
        self.state.process(Event.BEACON)
