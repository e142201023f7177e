"""The secondary user, which always has something to send."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

from mac.frames import Feedback, Report
from mac.logs import LoggingRole
from mac.observation import Arq, Cqi, FeedbackSystem, Observation, Outcome, Sensed, observation_of
from mac.slot_plan import Setting
from mac.tuning import Burst, Transmission, Tuner

# However the link fades, a PU then passes unnoticed in about one slot of this many at most.
HIDDEN_ROUNDS = 32

_MISSED, _HIDDEN, _UNKNOWN = Arq.MISSED, Arq.HIDDEN, Cqi.UNKNOWN


class BadAccessError(ValueError):
    """An agent answered with something other than a probability."""


class Protector(Protocol):
    """Stands between the agent and the transmitter, for one PU."""

    def allows(self, seen: Observation) -> bool:
        """Asked in each slot in which the agent's probability is above 0."""

    def learn(self, outcome: Outcome) -> None:
        """Told of every slot of this PU."""


class SuTransmitter(LoggingRole):
    """Turns what it hears into observations, and an agent's access probability into a burst or silence.

    It does not hold the agent: each slot its driver calls `observe`, `send_data` and `hear_feedback`. With
    `turns` above 1 it may send in only one of that many rounds of the PUs.
    """

    role = "su-tx"

    def __init__(
        self,
        index: int,
        pu_count: int,
        system: FeedbackSystem,
        setting: Setting,
        draws: Iterator[float],
        guards: Sequence[Protector] = (),
        turns: int = 1,
        tuner: Tuner | None = None,
    ) -> None:
        super().__init__(index)
        self._burst, self._tuner = Burst(setting), tuner
        self._pu_count, self._turns = pu_count, turns
        self._uses_arq, self._uses_cqi = system != "cqi", system != "arq"
        self._draws = draws
        self._guards = guards
        self._last_arq = [_MISSED] * pu_count
        self._next_cqi = _UNKNOWN
        self._slot = self._owner = 0
        self._seen = observation_of(_MISSED, _UNKNOWN, Sensed.OFF)
        self._asked = self._access = 0.0
        self._guarded = self._sent = False

    def observe(self, slot: int, sensed: Sensed) -> Observation:
        self._slot, self._owner = slot, slot % self._pu_count
        self._seen = observation_of(self._last_arq[self._owner], self._next_cqi, sensed)
        return self._seen

    def send_data(self, access: float) -> Burst | None:
        """How to fill the data phase, or None for silence."""
        try:
            is_probability = 0.0 <= access <= 1.0
        except (TypeError, ValueError):
            is_probability = False
        if not is_probability:
            raise BadAccessError(f"the agent's act() returned {access!r}, not a probability from 0 to 1")
        self._asked = access
        self._guarded = False
        if self.spoiled or (self._turns > 1 and self._slot // self._pu_count % self._turns != self.index):
            access = 0.0
        elif access and self._guards and not self._guards[self._owner].allows(self._seen):
            access, self._guarded = 0.0, True
        self._access = access
        # One draw a slot, used or not, so that agents compared on a seed meet the same luck.
        self._sent = bool(next(self._draws) < access)
        if self._sent and self._tuner is not None:
            burst = self._tuner.next_burst()
            self._sent, self._burst = burst is not None, burst or self._burst
        return self._burst if self._sent else None

    def hear_feedback(
        self, from_owner: Feedback | None, from_next_owner: Feedback | None, report: Report | None
    ) -> Outcome:
        """Ends the slot. With one PU, the first two arguments are the same frame."""
        repeat = False
        if from_owner is None or self.spoiled:
            arq = _MISSED
        elif self._uses_arq or from_owner.arq is _MISSED:
            arq, repeat = from_owner.arq, from_owner.repeat
        else:
            arq = _HIDDEN
        self._last_arq[self._owner] = arq
        self._next_cqi = from_next_owner.cqi if self._uses_cqi and from_next_owner is not None else _UNKNOWN

        delivered: bool | None = False
        heard_pu = None
        if self._sent:
            report = None if self.spoiled else report
            delivered = None if report is None else report.frames > 0
            if report is not None and (report.heard_pu or not report.pu_hidden):
                heard_pu = report.heard_pu
            if self._tuner is not None:
                self._tuner.learn(_transmission(self._burst, report, arq))
        outcome = Outcome(self._seen, self._access, self._sent, delivered, arq, repeat, heard_pu)
        if self._guards:
            self._guards[self._owner].learn(outcome)
        (power_dbm, order, frame_bytes), max_frames = self._burst
        self._rows += self._pack(
            self._slot,
            self.spoiled,
            self._seen.state,
            self._asked,
            self._guarded,
            self._sent,
            arq,
            power_dbm,
            order,
            frame_bytes,
            max_frames,
            self._sent and report is not None,
            self.unheard,
        )
        self.spoiled = False
        return outcome


class SuReceiver(LoggingRole):
    """Reports what it received, and whether the PU was on the air.

    A PU's pilot comes over the same link as its lead-in, and in every round. So a receiver that hears each
    pilot may take silence for a free slot, and one that misses any says for a while that the PU is hidden.
    """

    role = "su-rx"

    def __init__(self, index: int, pu_count: int = 1) -> None:
        super().__init__(index)
        self._hidden_until = [0] * pu_count

    def answer(
        self,
        slot: int,
        frames: int,
        snr_db: float,
        heard_pu: bool = False,
        loss: int = 0,
        missed_pilot: bool = False,
    ) -> Report | None:
        """The pilot is that of the next slot's PU.

        Silent after a spoiled slot, so that a fault of the host is never taken for a collision.
        """
        hidden_until, pu_count = self._hidden_until, len(self._hidden_until)
        if missed_pilot and not self.spoiled:
            hidden_until[(slot + 1) % pu_count] = slot + 1 + HIDDEN_ROUNDS * pu_count
        pu_hidden = slot < hidden_until[slot % pu_count]
        report = None if self.spoiled else Report(self.index, slot, frames, snr_db, heard_pu, pu_hidden)
        self._rows += self._pack(
            slot, self.spoiled, frames, snr_db, loss, heard_pu, missed_pilot, pu_hidden, self.unheard
        )
        self.spoiled = False
        return report


def _transmission(burst: Burst, report: Report | None, arq: Arq) -> Transmission:
    pu_sent = arq in (Arq.ACK, Arq.NACK)
    if report is None:
        return Transmission(burst, None, math.nan, pu_sent, arq)
    return Transmission(burst, report.frames, report.snr_db, pu_sent or report.heard_pu, arq)
