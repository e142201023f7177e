"""All that an agent is ever told. Each part comes from the SU's own receiver."""

import itertools
from enum import IntEnum
from typing import Literal, NamedTuple, Protocol

from radio.frontend import Samples

FeedbackSystem = Literal["arq", "cqi", "hybrid"]


class Arq(IntEnum):
    """What the PU receiver said of a slot."""

    NONE = 0  # no packet was sent
    ACK = 1
    NACK = 2
    MISSED = 3  # the feedback frame was not decoded, or the host spoiled the slot
    HIDDEN = 4  # the frame was decoded, but the CQI system may not use its ARQ


class Cqi(IntEnum):
    """The PU's channel in a slot. The PU is silent when it is bad."""

    GOOD = 0
    BAD = 1
    UNKNOWN = 2  # the feedback was missed, or the ARQ system may not use it


class Sensed(IntEnum):
    IDLE = 0
    BUSY = 1
    OFF = 2


class Observation(NamedTuple):
    """What the SU knows when it must decide. Two are equal if their `state` is, so one can key a table."""

    arq: Arq  # of this PU's last slot
    cqi: Cqi  # for this slot
    sensed: Sensed  # in this slot
    state: int  # its place in OBSERVATIONS, for tables
    slot: int = 0
    energy_db: float | None = None  # that it sensed, over the noise floor; None without sensing
    iq: Samples | None = None  # the samples that it sensed, for an agent that `needs_iq`

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Observation) and self.state == other.state

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return self.state


OBSERVATIONS = tuple(
    Observation(arq, cqi, sensed, state)
    for state, (arq, cqi, sensed) in enumerate(itertools.product(Arq, Cqi, Sensed))
)
# By ARQ, CQI and what was sensed.
STATES = [
    [[seen.state for seen in OBSERVATIONS if (seen.arq, seen.cqi) == (arq, cqi)] for cqi in Cqi]
    for arq in Arq
]


def observation_of(arq: Arq, cqi: Cqi, sensed: Sensed) -> Observation:
    return OBSERVATIONS[STATES[arq][cqi][sensed]]


class Setting(NamedTuple):
    """How a node sends."""

    power_dbm: float
    modulation_order: int
    frame_bytes: int


class Decision(NamedTuple):
    """An agent's probability of sending, and how to send. Without a `setting`, the engine chooses."""

    access: float
    setting: Setting | None = None


class Outcome(NamedTuple):
    """What the SU knows of a slot once its feedback phase is over."""

    seen: Observation
    access: float  # the probability in force: 0 if the guard or another SU's turn overruled the agent
    sent: bool
    delivered: bool | None  # None if the SU receiver's report was missed
    arq: Arq  # of this slot
    repeat: bool = False  # the ACK was for a packet that the PU sent again, having missed the first ACK
    # Whether the SU receiver heard the PU's lead-in. None without its report, or if the PU is hidden from it.
    heard_pu: bool | None = None
    setting: Setting | None = None  # that it sent with
    snr_db: float | None = None  # the Es/N0 that its receiver reported
    delivered_bytes: int = 0


class Decider(Protocol):
    """The MAC's side of an agent: `act`, then `learn`, once a slot."""

    def act(self, seen: Observation) -> float | Decision: ...

    def learn(self, outcome: Outcome) -> None: ...
