"""Sync on a radio, where nodes start at any time, clocks drift and hosts lose samples.

A node sends a sync marker in each slot that it finds valid, and a marker that is missing from its place makes
the slot invalid for those who wait for it. So the SU knows of every invalid slot before its agent learns.
docs/radio-timing.md has the rest.
"""

from mac.frames import Frame, decode, encode, marker_payload
from mac.logs import node_name
from mac.slot_plan import SlotPlan, Span
from mac.sync.beacon import Node
from mac.sync.echo import EchoCheck
from mac.sync.roll import Roll
from mac.sync.states import Event
from mac.sync.synchroniser import Synchroniser, control_burst
from mac.sync.tracker import BeaconTracker
from radio.frontend import FrontEndError, SlippingFrontEnd
from radio.modem.receiver import Reception
from radio.units import MAX_POWER_DBM, samples_in

_LOST_AFTER_S = 10.0


class RadioSync(Synchroniser):
    """A node is locked only if it heard the last beacon. `mac.sync.joining` brings it to its first slot."""

    _front_end: SlippingFrontEnd

    def __init__(self, front_end: SlippingFrontEnd, plan: SlotPlan, node: Node) -> None:
        super().__init__(front_end, plan, node)
        self.tracker = BeaconTracker(front_end, plan, self.beacon, self.capture, self.state)
        self.clock = self.tracker.clock
        self._echo, self._roll = EchoCheck(self.capture), Roll(plan, node, self.beacon.node)
        self._marker = control_burst(marker_payload(*node), MAX_POWER_DBM)
        # A PU's transmitter learns nothing, so it waits for no marker and has no later word on a slot.
        self._marker_is_last = node[0] == "pu-tx"
        self._first_burst = {"pu-tx": plan.lead_in, "su-tx": plan.data}.get(node[0])

    def index(self, offset: int) -> int:
        return self.clock.index(self.slot, offset)

    def begin_slot(self) -> None:
        """A transmitter thus knows before it decides whether it can send."""
        if not self.leads and self.capture.stop - self.clock.heard_at > samples_in(_LOST_AFTER_S):
            raise FrontEndError(
                f"{node_name(*self.node)} has not heard {self.beacon} for {_LOST_AFTER_S:g} s"
            )
        super().begin_slot()
        if self._first_burst is not None and not self._can_send(self.index(self._first_burst.start)):
            self.state.process(Event.FAULT)

    def send_marker(self) -> None:
        if not self.invalid and not self.place_marker():
            self.state.process(Event.FAULT)
        if self._marker_is_last:
            self.state.process(Event.LAST_MARKER)

    def check_markers(self) -> None:
        present = set(filter(self._has_marker, self._roll.names))
        is_complete = self._roll.is_complete(present)
        self.unheard = 0 if is_complete or self.invalid else self._roll.unheard(present)
        if not is_complete:
            self.state.process(Event.FAULT)

    def answer(self, span: Span, frame: Frame, power_dbm: float) -> None:
        """One that cannot be sent is a lost frame, and the next slot is judged by itself."""
        self.state.process(Event.ANSWER)
        payload = encode(frame)
        # A PU receiver that has slipped misses the others' markers and so sends none, but it still answers.
        if self._place(span, control_burst(payload, power_dbm)) and not self._echo.is_waiting:
            self._expect_echo(span, payload)

    def listen(self, first: Span, last: Span) -> None:
        """Takes all since the last call, so as to miss no beacon wherever it lies."""
        margin = self.plan.margin
        intact = self.hear_until(self.index(last.stop + margin))
        while (stop := self.index(last.stop + margin // 2)) > self.capture.stop:  # the beacon has moved
            intact &= self.hear_until(stop + margin // 2, keep=True)
        # A beacon that is missed after the last marker matters only to the next slot, which looks for itself.
        if last.start >= 0 and not (intact and (self._marker_is_last or self.locked)):
            self.state.process(Event.FAULT)

    def demodulate(self, first: Span, last: Span) -> tuple[list[Reception], list[Frame]]:
        if first.start < 0 or not self.locked:  # `listen` has dealt with the last slot's beacon
            return [], []
        found = self._receptions_in_place(first, last)
        return found, [frame for each in found if (frame := decode(each.payload or b"")) is not None]

    def hear_until(self, stop: int, keep: bool = False) -> bool:
        """As `Capture.take`, from the end of the last one."""
        start = self.capture.stop
        intact = self.capture.take(start, stop, keep)
        if self._echo.shows_slip(intact):
            self._front_end.resync()
            intact = False
        if not self.leads:
            self.tracker.follow(start)
        return intact

    def place_marker(self) -> bool:
        """Whatever the slot's validity. False if it cannot be sent."""
        span = self.plan.markers[self.node]
        if is_placed := self._place(span, self._marker):
            self._expect_echo(span, marker_payload(*self.node))
        return is_placed

    def _review_lock(self) -> None:
        if self.leads:
            self.state.process(Event.SLIP if self.index(0) < self._front_end.valid_from else Event.RETIMED)
        elif self.tracker.clock_holds() and self.clock.slot < self.slot - 1:
            self.state.process(Event.OVERDUE)

    def _expect_echo(self, span: Span, payload: bytes) -> None:
        if self._front_end.hears_itself:
            self._echo.expect(self.index(span.start), span, payload)

    def _has_marker(self, node: Node) -> bool:
        span = self.plan.markers[node]
        return self.capture.start_of(marker_payload(*node), self.index(span.start), span.samples) is not None
