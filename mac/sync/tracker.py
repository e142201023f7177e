"""Finds the beacon in what a radio hears, and holds the node's clock to it."""

from mac.frames import decode, marker_payload
from mac.slot_plan import SlotPlan
from mac.sync.beacon import Beacon, BeaconClock
from mac.sync.capture import Capture, Search
from mac.sync.states import Event, Lock, SyncState
from radio.frontend import SlippingFrontEnd
from radio.modem.receiver import Reception


class BeaconTracker:
    """Looks for each beacon where it is due, and searches everything when it is not there."""

    def __init__(
        self, front_end: SlippingFrontEnd, plan: SlotPlan, beacon: Beacon, capture: Capture, state: SyncState
    ) -> None:
        self.clock = BeaconClock(plan, beacon)
        self.first_slot = 0  # before it, the beacon may repeat a number, and has no sync marker
        self._front_end, self._plan, self._beacon = front_end, plan, beacon
        self._capture, self._search, self._state = capture, Search(capture), state

    def follow(self, start: int) -> None:
        """Takes in the capture, which is new from index `start`."""
        while self.clock_holds():
            slot, span = self.clock.slot + 1, self._beacon.span
            if not self._capture.covers(due := self.clock.index(slot, span.start), span.samples):
                return
            receptions = self._capture.receptions_near(due, span.samples)
            if not (any(map(self._take_beacon, receptions)) or self._take_marker(slot)):
                break
        for reception in self._search.receptions_from(start):
            self._take_beacon(reception)

    def clock_holds(self) -> bool:
        """Whether a beacon has set it, and no sample has been lost since."""
        if self.clock.heard_at < self._front_end.valid_from:
            self._state.process(Event.SLIP)
        return self._state.lock in (Lock.LOCKED, Lock.SEARCHING)

    def _take_beacon(self, reception: Reception) -> bool:
        slot = self._beacon.slot_of(decode(reception.payload or b"")) if reception.loss is None else None
        if slot is None or reception.start < self._front_end.valid_from:
            return False
        clock = self.clock
        is_early = reception.start < clock.index(slot, self._beacon.span.start) - self._plan.margin
        if is_early and clock.slot >= self.first_slot and self.clock_holds():
            # The beacon's own losses only ever delay it, so it is this radio that lost samples.
            self._front_end.resync()
        (clock.set if self._state.lock is Lock.ACQUIRING else clock.follow)(slot, reception.start)
        self._state.process(Event.BEACON)
        return True

    def _take_marker(self, slot: int) -> bool:
        """The beacon's sync marker is the stronger of the two, so it holds the lock through lost frames."""
        if slot < self.first_slot:
            return False
        node, span = self._beacon.node, self._plan.markers[self._beacon.node]
        start = self._capture.start_of(
            marker_payload(*node), self.clock.index(slot, span.start), span.samples
        )
        if start is not None:
            self.clock.follow(slot, start + self._beacon.span.start - span.start)
            self._state.process(Event.BEACON)
        return start is not None
