"""Keeps a PU's queue stable whatever the agent does. docs/guard.md has the argument; constants are ours."""

import math

from mac.observation import Arq, Cqi, FeedbackSystem, Observation, Outcome, Sensed
from mac.protection.fades import Fades
from mac.protection.harm import CONTROL_PERIOD_SLOTS, Harm

MAX_CREDIT = 32.0
FIRST_CREDIT = 8.0
# The best policies collide less than once for each empty slot, at any load.
CREDIT_PER_EMPTY_SLOT = 1.5
# With CQI alone an empty queue shows only where the SU sends, and without sensing it sends nearly blind.
CREDIT_PER_CLEAR_SLOT = 10.0
CREDIT_PER_SENSED_CLEAR_SLOT = 3.0
PAUSE_STEP_SLOTS = 12
MAX_MISSED_SLOTS = 8

# With unannounced fades, pauses grow slowly from here on, as only collisions show how common the fades are.
_LONG_PAUSE_SLOTS = 100
# How many fades' worth of debt is remembered, and one more for each pause. So a run of fades pays it off by
# luck ever more seldom, yet a long overload is soon forgiven when it ends.
_DEBT_FADES = 16
# Shorter busy periods end before harm could add up, and so need no control slots.
_LONG_BUSY_SLOTS = 32

_NONE, _NACK, _MISSED, _HIDDEN = Arq.NONE, Arq.NACK, Arq.MISSED, Arq.HIDDEN
_GOOD, _BAD, _OFF = Cqi.GOOD, Cqi.BAD, Sensed.OFF


class Guard:
    """Each packet that the PU loses under the SU costs one credit, less what it would have lost anyway. Only
    signs that its queue was empty earn more.

    Without credit it is silent. Where it must send to learn more, it tries after ever longer pauses.
    """

    def __init__(self, system: FeedbackSystem, retry_limit: float = math.inf, heeds_cqi: bool = True) -> None:
        """`retry_limit` is the PU's, and `heeds_cqi` says that it is silent after a bad CQI."""
        self._free_cqi = _BAD if heeds_cqi else None
        self.credit = FIRST_CREDIT
        self.fades = Fades()  # those that no CQI announced
        self.harm = Harm()
        self._good_cqi = Cqi.UNKNOWN if system == "arq" else _GOOD
        self._must_probe = system == "cqi"
        self._slot = self._paused_until = self._pauses = self._busy_slots = 0
        self._missed_slots = MAX_MISSED_SLOTS
        self._retry_slot = -1  # a slot in which the PU is known to hold a packet
        self._retry_limit, self._failures = retry_limit, 0
        self._in_fade = False
        self._fade_charge = self._credit_per_fade = 0.0

    def allows(self, seen: Observation) -> bool:
        if self._missed_slots >= MAX_MISSED_SLOTS:
            return False
        if seen.cqi is self._free_cqi:
            return True
        harm = self.harm
        if harm.own_loss and self._busy_slots > _LONG_BUSY_SLOTS and not self._slot % CONTROL_PERIOD_SLOTS:
            return False
        if self.credit >= 1.0:
            return True
        return (self._must_probe or harm.share < 1) and self._slot >= self._paused_until

    def learn(self, outcome: Outcome) -> None:
        arq = outcome.arq
        self._slot = slot = self._slot + 1
        if arq is _MISSED or arq is _HIDDEN:
            self._missed_slots = self._missed_slots + 1 if arq is _MISSED else 0
            if outcome.sent and outcome.seen.cqi is not self._free_cqi:
                self._judge_by_lead_in(outcome)
            return
        self._missed_slots = 0
        if outcome.seen.cqi is self._good_cqi or self._free_cqi is None:
            if slot == self._retry_slot:
                self._count_retry(arq is _NONE)
            if arq is _NONE:
                if self._busy_slots and not self._fade_charge:
                    self._busy_slots = 0
                    self.harm.forget()
                if self.credit < MAX_CREDIT:
                    self._earn(CREDIT_PER_EMPTY_SLOT)
            elif self._fade_charge and self.credit > -(_DEBT_FADES + self._pauses) * self._credit_per_fade:
                self.credit -= self._fade_charge
        if arq is not _NONE:
            self._judge_packet(arq is _NACK, outcome.sent)

    def _judge_packet(self, lost: bool, overlapped: bool) -> None:
        harm = self.harm
        self._busy_slots += 1
        self._failures = self._failures + 1 if lost else 0
        if 0 < self._failures <= self._retry_limit:
            self._retry_slot, self._in_fade = self._slot + 1, False
        elif lost:
            self._failures = 0
        harm.count(self._slot - 1, lost, overlapped)
        if not overlapped:
            if lost and self._fade_charge and harm.share == 1:
                self._pause()  # any NACK samples the fades, so it saves a probe
            return
        if lost:
            self._charge_collision()
        elif harm.own_loss:
            # Each packet that arrives stands for this many that the PU loses by itself.
            self._earn(harm.own_loss / (1 - harm.own_loss))

    def _judge_by_lead_in(self, outcome: Outcome) -> None:
        """Without ARQ. The fate of the SU's own frame is no evidence, as it may survive a collision."""
        if outcome.heard_pu is not False:
            self._charge_collision(self.harm.share)
        elif outcome.arq is _HIDDEN and outcome.seen.cqi is _GOOD:
            self._pauses -= self._pauses > 0
            self._earn(CREDIT_PER_CLEAR_SLOT if outcome.seen.sensed is _OFF else CREDIT_PER_SENSED_CLEAR_SLOT)

    def _earn(self, amount: float) -> None:
        self.credit += amount
        if self.credit >= MAX_CREDIT:
            self.credit, self._pauses = MAX_CREDIT, 0

    def _charge_collision(self, chance: float = 1.0) -> None:
        if self.credit >= 1.0:
            self.credit -= chance
            self._paused_until = self._slot + PAUSE_STEP_SLOTS
            return
        self._pauses += 1
        self._pause()

    def _pause(self) -> None:
        pause_slots = PAUSE_STEP_SLOTS * (self._pauses + 1)
        if self.fades.entered:
            pause_slots = min(pause_slots, _LONG_PAUSE_SLOTS + self._pauses)
        self._paused_until = self._slot + pause_slots

    def _count_retry(self, silent: bool) -> None:
        """A PU that owes a retry and is silent is in a fade, which elsewhere would pass for an empty queue.

        So each of its transmissions is charged the credit that the fades between two of them bring in.
        """
        fades = self.fades
        fades.count(self._in_fade, silent)
        if silent:
            self._retry_slot, self._in_fade = self._slot + 1, True
        if fades.entered:
            self._must_probe = True
            self._credit_per_fade = CREDIT_PER_EMPTY_SLOT / (1 - fades.p_stay)
            self._fade_charge = self._credit_per_fade * fades.cautious_p_enter()
