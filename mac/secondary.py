"""The secondary user, which always has something to send."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

from mac.frames import Feedback, Report, make
from mac.logs import LoggingRole
from mac.metric_log import MetricLog
from mac.observation import (
    STATES,
    Arq,
    Cqi,
    Decision,
    FeedbackSystem,
    Observation,
    Outcome,
    Sensed,
    observation_of,
)
from mac.slot_plan import Setting
from mac.tuning import BadAccessError, Burst, SettingLimits, Transmission, Tuner
from radio.frontend import Samples

# However the link fades, a PU then passes unnoticed in about one slot of this many at most.
HIDDEN_ROUNDS = 32

_MISSED, _HIDDEN, _UNKNOWN = Arq.MISSED, Arq.HIDDEN, Cqi.UNKNOWN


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
        limits: SettingLimits | None = None,
    ) -> None:
        """`limits` hold a setting that the agent chooses."""
        super().__init__(index)
        self.metrics = MetricLog()
        self._burst = self._fixed_burst = Burst(setting)
        self._tuner, self._limits = tuner, limits
        self._is_tuned = False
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

    def observe(
        self, slot: int, sensed: Sensed, energy_db: float | None = None, iq: Samples | None = None
    ) -> Observation:
        self._slot = slot
        self._owner = owner = slot % self._pu_count
        arq, cqi = self._last_arq[owner], self._next_cqi
        if energy_db is not None:
            energy_db = round(100 * energy_db) / 100  # so that a replay from the log gives the same
        state = STATES[arq][cqi][sensed]
        seen = self._seen = make(Observation, (arq, cqi, sensed, state, slot, energy_db, iq))
        return seen

    def log_metric(self, name: str, value: float) -> None:
        self.metrics.add(self._slot, name, value)

    def send_data(self, decision: float | Decision, invalid: bool = False) -> Burst | None:
        """How to fill the data phase, or None for silence."""
        setting = None
        if isinstance(decision, Decision):
            access = decision.access
            if decision.setting is not None and self._limits is not None:
                setting = self._limits.hold(decision.setting)
        else:
            access = decision
        try:
            is_probability = 0.0 <= access <= 1.0
        except (TypeError, ValueError):
            is_probability = False
        if not is_probability:
            raise BadAccessError(f"the agent's act() returned {access!r}, not a probability from 0 to 1")
        self._asked = access
        self._guarded = False
        if invalid or (self._turns > 1 and self._slot // self._pu_count % self._turns != self.index):
            access = 0.0
        elif access and self._guards and not self._guards[self._owner].allows(self._seen):
            access, self._guarded = 0.0, True
        self._access = access
        # One draw a slot, used or not, so that agents compared on a seed meet the same luck.
        self._sent = bool(next(self._draws) < access)
        if not self._sent:
            return None
        self._is_tuned = setting is None and self._tuner is not None
        if setting is not None:
            self._burst = Burst(setting)
        elif self._tuner is None:
            self._burst = self._fixed_burst
        elif (burst := self._tuner.next_burst()) is None:
            self._sent = False
            return None
        else:
            self._burst = burst
        return self._burst

    def hear_feedback(
        self,
        from_owner: Feedback | None,
        from_next_owner: Feedback | None,
        report: Report | None,
        invalid: bool = False,
        unheard: int = 0,
    ) -> Outcome:
        """Ends the slot. With one PU, the first two arguments are the same frame."""
        repeat = False
        if from_owner is None or invalid:
            arq = _MISSED
        elif self._uses_arq or from_owner.arq is _MISSED:
            arq, repeat = from_owner.arq, from_owner.repeat
        else:
            arq = _HIDDEN
        self._last_arq[self._owner] = arq
        self._next_cqi = from_next_owner.cqi if self._uses_cqi and from_next_owner is not None else _UNKNOWN

        seen, sent, access = self._seen, self._sent, self._access
        setting, max_frames = self._burst
        outcome: Outcome
        if not sent:
            report = None
            outcome = make(Outcome, (seen, access, False, False, arq, repeat, None, None, None, 0))
        elif report is None or invalid:
            report = None
            outcome = make(Outcome, (seen, access, True, None, arq, repeat, None, setting, None, 0))
        else:
            _, _, frames, snr_db, heard_pu, pu_hidden = report
            known = heard_pu if heard_pu or not pu_hidden else None
            measured, size = snr_db if snr_db == snr_db else None, frames * setting.frame_bytes
            outcome = make(
                Outcome, (seen, access, True, frames > 0, arq, repeat, known, setting, measured, size)
            )
        if self._tuner is not None and sent and self._is_tuned:
            self._tuner.learn(_transmission(self._burst, report, arq))
        if self._guards:
            self._guards[self._owner].learn(outcome)
        power_dbm, order, frame_bytes = setting
        self._rows += self._pack(
            self._slot,
            invalid,
            seen.state,
            self._asked,
            self._guarded,
            sent,
            arq,
            power_dbm,
            order,
            frame_bytes,
            max_frames,
            report is not None,
            unheard,
            math.nan if seen.energy_db is None else seen.energy_db,
        )
        return outcome


class SuReceiver(LoggingRole):
    """Reports what it received, and whether the PU was on the air.

    A PU's pilot comes over the same link as its lead-in, and in every round. So a receiver that hears each
    pilot may take silence for a free slot, and one that misses any says for a while that the PU is hidden.
    """

    role = "su-rx"

    def __init__(self, index: int, pu_count: int = 1) -> None:
        super().__init__(index)
        self._pu_count, self._hidden_until = pu_count, [0] * pu_count

    def answer(
        self,
        slot: int,
        frames: int,
        snr_db: float,
        heard_pu: bool = False,
        loss: int = 0,
        missed_pilot: bool = False,
        invalid: bool = False,
        unheard: int = 0,
    ) -> Report | None:
        """The pilot is that of the next slot's PU.

        Silent after an invalid slot, so that a fault of the host is never taken for a collision.
        """
        hidden_until, pu_count = self._hidden_until, self._pu_count
        if missed_pilot and not invalid:
            hidden_until[(slot + 1) % pu_count] = slot + 1 + HIDDEN_ROUNDS * pu_count
        pu_hidden = slot < hidden_until[slot % pu_count]
        report = None if invalid else make(Report, (self.index, slot, frames, snr_db, heard_pu, pu_hidden))
        self._rows += self._pack(
            slot, invalid, frames, snr_db, loss, heard_pu, missed_pilot, pu_hidden, unheard
        )
        return report


def _transmission(burst: Burst, report: Report | None, arq: Arq) -> Transmission:
    pu_sent = arq in (Arq.ACK, Arq.NACK)
    if report is None:
        return Transmission(burst, None, math.nan, pu_sent, arq)
    return Transmission(burst, report.frames, report.snr_db, pu_sent or report.heard_pu, arq)
