"""One kind of burst between two nodes."""

from enum import Enum, auto
from typing import NamedTuple

from mac.slot_plan import Span


class Kind(Enum):
    DATA = auto()
    CONTROL = auto()  # feedback and reports
    LEAD_IN = auto()  # or any chirp that need only be noticed
    PILOT = auto()
    SENSING = auto()  # the lead-in, at the energy detector


class Route(NamedTuple):
    kind: Kind
    source: str
    sink: str
    span: Span  # from the slot's start
