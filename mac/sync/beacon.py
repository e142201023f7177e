"""The burst by which all nodes keep their slots in step, and the clock that a node on a radio sets by it."""

from mac.frames import Feedback, Frame
from mac.logs import Role, node_name
from mac.observation import Arq, Cqi
from mac.slot_plan import SlotPlan

Node = tuple[Role, int]

_LEAST_DRIFT_GAIN = 0.1


class Beacon:
    """All that sync knows of it: who sends it, where in each slot, and how it gives the slot's number.

    It is the first PU receiver's feedback.
    """

    def __init__(self, plan: SlotPlan) -> None:
        self.node: Node = ("pu-rx", 0)
        self.span = plan.feedback[0]

    def __str__(self) -> str:
        return f"{node_name(*self.node)}'s beacon"

    def slot_of(self, frame: Frame | None) -> int | None:
        """The slot in which `frame` was sent, if it is the beacon."""
        return frame.slot if isinstance(frame, Feedback) and frame.node == self.node[1] else None

    def bare_frame(self, slot: int) -> Frame:
        """One that says nothing but the slot's number."""
        return Feedback(self.node[1], slot, Arq.MISSED, Cqi.GOOD)


class BeaconClock:
    """Takes its phase from the last beacon, and its rate from all: crystals differ by samples a slot."""

    def __init__(self, plan: SlotPlan, beacon: Beacon) -> None:
        self._plan, self._beacon_start = plan, beacon.span.start
        self.slot = 0  # of the last beacon
        self.heard_at = beacon.span.start
        self._drift, self._intervals = 0.0, 0

    def index(self, slot: int, offset: int) -> int:
        since = (slot - self.slot) * self._plan.slot_samples + offset - self._beacon_start
        return self.heard_at + since + round(since * self._drift)

    def set(self, slot: int, start: int) -> None:
        self.slot, self.heard_at = slot, start

    def follow(self, slot: int, start: int) -> None:
        """A beacon that comes a whole number of slots after the last also tells the drift."""
        elapsed = start - self.heard_at
        nominal = round(elapsed / self._plan.slot_samples) * self._plan.slot_samples
        if nominal > 0 and abs(error := elapsed - nominal * (1 + self._drift)) <= self._plan.margin:
            self._intervals += 1
            self._drift += max(1 / self._intervals, _LEAST_DRIFT_GAIN) * error / nominal
        self.set(slot, start)
