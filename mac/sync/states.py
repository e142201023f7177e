"""A node's two sync states, and the one table by which they change."""

from enum import StrEnum, auto
from typing import Any


class Lock(StrEnum):
    """How the node stands with the beacon."""

    ACQUIRING = auto()  # it has never heard the beacon
    LOCKED = auto()
    SEARCHING = auto()  # the beacon is overdue, but the node's count has no gap since the last one
    RESYNCING = auto()  # its radio has slipped, so the last beacon no longer says where slots lie
    LEADING = auto()  # it gives the beacon
    RETIMING = auto()  # it gives the beacon, and its radio slipped too lately for this slot


class Validity(StrEnum):
    """How the current slot stands."""

    VALID = auto()
    INVALID = auto()
    SETTLED = auto()  # others have the node's word on this slot, so a fault now counts against the next
    NEXT_INVALID = auto()


class Event(StrEnum):
    BEACON = auto()  # it was heard, or the sync marker that stands for it was
    OVERDUE = auto()  # the last beacon is older than the node's clock can be trusted for
    SLIP = auto()  # the radio's samples are valid only from after the last beacon
    RETIMED = auto()  # the radio's samples are valid from before this slot
    NEW_SLOT = auto()
    FAULT = auto()  # samples were lost, a burst could not be placed, or a sync marker is missing
    LAST_MARKER = auto()  # a node that will say no more in this slot has come to its sync marker
    ANSWER = auto()  # a receiver has logged the slot, and answers


# An event leaves a state as it is unless the pair is listed.
TRANSITIONS: dict[tuple[Lock | Validity, Event], Any] = {
    (Lock.ACQUIRING, Event.BEACON): Lock.LOCKED,
    (Lock.LOCKED, Event.OVERDUE): Lock.SEARCHING,
    (Lock.LOCKED, Event.SLIP): Lock.RESYNCING,
    (Lock.SEARCHING, Event.BEACON): Lock.LOCKED,
    (Lock.SEARCHING, Event.SLIP): Lock.RESYNCING,
    (Lock.RESYNCING, Event.BEACON): Lock.LOCKED,
    (Lock.LEADING, Event.SLIP): Lock.RETIMING,
    (Lock.RETIMING, Event.RETIMED): Lock.LEADING,
    (Validity.VALID, Event.FAULT): Validity.INVALID,
    (Validity.VALID, Event.LAST_MARKER): Validity.SETTLED,
    (Validity.VALID, Event.ANSWER): Validity.SETTLED,
    (Validity.INVALID, Event.ANSWER): Validity.SETTLED,
    (Validity.INVALID, Event.NEW_SLOT): Validity.VALID,
    (Validity.SETTLED, Event.FAULT): Validity.NEXT_INVALID,
    (Validity.SETTLED, Event.NEW_SLOT): Validity.VALID,
    (Validity.NEXT_INVALID, Event.NEW_SLOT): Validity.INVALID,
}


class SyncState:
    """Changed only by `process`."""

    def __init__(self, leads: bool) -> None:
        self.lock = Lock.LEADING if leads else Lock.ACQUIRING
        self.validity = Validity.VALID

    def process(self, event: Event) -> None:
        self.lock = TRANSITIONS.get((self.lock, event), self.lock)
        self.validity = TRANSITIONS.get((self.validity, event), self.validity)
