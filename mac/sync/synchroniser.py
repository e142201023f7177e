"""What a port asks of sync, and the part of it that the emulator and radios share."""

from abc import ABC, abstractmethod

from mac.frames import Frame, encode
from mac.slot_plan import CONTROL_ORDER, SlotPlan, Span
from mac.sync.beacon import Beacon, Node
from mac.sync.capture import Capture
from mac.sync.states import Event, Lock, SyncState, Validity
from radio.frontend import FrontEnd, Samples
from radio.modem.receiver import Reception
from radio.modem.transmitter import modulate
from radio.units import tx_amplitude

_IN_STEP = Lock.LOCKED, Lock.LEADING


def control_burst(payload: bytes, power_dbm: float) -> Samples:
    return modulate(payload, CONTROL_ORDER, tx_amplitude(power_dbm))


class Synchroniser(ABC):
    """A front end seen by slots: it sends and receives by spans, which count from the start of `slot`.

    A node sends only while it is locked to the beacon, or gives it. A burst that cannot be sent, like a
    sample that was lost, makes the slot invalid.
    """

    def __init__(self, front_end: FrontEnd, plan: SlotPlan, node: Node) -> None:
        self.slot = 0
        self.plan, self.node, self.beacon = plan, node, Beacon(plan)
        self.leads = node == self.beacon.node
        self.state = SyncState(self.leads)
        self.capture = Capture(front_end, plan.margin)
        self.unheard = 0  # a bit for each of ROLES whose sync marker was missing at the last check
        self._front_end, self._sent_until = front_end, 0

    @property
    def locked(self) -> bool:
        self._review_lock()
        return self.state.lock in _IN_STEP

    @property
    def invalid(self) -> bool:
        return self.state.validity is Validity.INVALID

    @abstractmethod
    def index(self, offset: int) -> int:
        """The front end's index of the sample `offset` after the start of `slot`."""

    @abstractmethod
    def listen(self, first: Span, last: Span) -> None:
        """Waits until `capture` holds these bursts and all between them."""

    @abstractmethod
    def demodulate(self, first: Span, last: Span) -> tuple[list[Reception], list[Frame]]:
        """What the modem finds in `capture` from the first of these bursts to the last, and its frames."""

    @abstractmethod
    def _review_lock(self) -> None:
        """Processes the events that come of time passing."""

    def begin_slot(self) -> None:
        self.state.process(Event.NEW_SLOT)

    def send(self, span: Span, samples: Samples) -> None:
        if not self._place(span, samples):
            self.state.process(Event.FAULT)

    def answer(self, span: Span, frame: Frame, power_dbm: float) -> None:
        """A receiver's last act in a slot."""
        self.state.process(Event.ANSWER)
        self.send(span, control_burst(encode(frame), power_dbm))

    # Sync markers are for front ends that can slip. The others need do nothing here.

    def send_marker(self) -> None:  # noqa: B027
        """Tells the others that this node's part of the slot is valid, if it is."""

    def check_markers(self) -> None:  # noqa: B027
        """Makes the slot invalid unless the others have said so too."""

    def _place(self, span: Span, samples: Samples) -> bool:
        start = self.index(span.start)
        if can_send := self._can_send(start):
            self._front_end.send(start, samples)
            self._sent_until = start + len(samples)
        return can_send

    def _can_send(self, start: int) -> bool:
        earliest = max(self.capture.stop + self._front_end.lead_samples, self._sent_until)
        return start >= earliest and (self.leads or self.locked)

    def _receptions_in_place(self, first: Span, last: Span) -> list[Reception]:
        margin = self.plan.margin
        return self.capture.receptions(self.index(first.start - margin), self.index(last.stop + margin))
