"""Bounds the share of its packets that the SU makes a PU lose for good. docs/guard.md has the argument."""

from mac.observation import Arq, Cqi, Observation, Outcome
from mac.protection.guard import MAX_CREDIT, MAX_MISSED_SLOTS
from mac.protection.harm import CONTROL_PERIOD_SLOTS, Harm

# Ours. The rest of the bound pays for the first credit, and for tries at a PU that seems to have left.
_SPENT_SHARE = 0.95
_FIRST_QUIET_SLOTS = 256


class LossGuard:
    """A collision loses at most one packet, and costs one credit. Each delivery earns the bound's worth.

    The credit is returned once the feedback shows that the PU's limits cannot have been reached.
    `retry_limit` is the PU's. `spare_stalls` is how many slots its queue can stand still in a busy period
    before a buffer or a deadline drops a packet; None if it has neither, and 0 if that cannot be known.
    A PU that `only_reacts` stays silent until the SU sends, so after a silent slot the SU needs no credit.
    """

    def __init__(
        self, max_loss: float, retry_limit: int | None, spare_stalls: int | None, only_reacts: bool = False
    ) -> None:
        takes_risks = max_loss > 0 and not only_reacts
        self.credit = float(takes_risks)
        self._only_reacts, self._is_surely_free = only_reacts, False
        share = _SPENT_SHARE * max_loss
        self._credit_per_delivery = share / (1 - share)
        self._retry_limit, self._spare_stalls = retry_limit, spare_stalls
        self._harm = Harm()
        self._slot = self._quiet_slots = 0
        self._patience_slots = _FIRST_QUIET_SLOTS if takes_risks else float("inf")
        self._missed_slots = MAX_MISSED_SLOTS
        self._deposit = self._failures = self._stalls = self._retry_drops = 0

    def allows(self, seen: Observation) -> bool:
        if self._missed_slots >= MAX_MISSED_SLOTS:
            return False
        if self._harm.least_own_loss and not self._slot % CONTROL_PERIOD_SLOTS:
            return False
        return self.credit >= 1 or self._is_surely_free or self._quiet_slots >= self._patience_slots

    def learn(self, outcome: Outcome) -> None:
        arq, sent, harm = outcome.arq, outcome.sent, self._harm
        self._missed_slots = self._missed_slots + 1 if arq is Arq.MISSED else 0
        if arq is Arq.NONE:
            self._quiet_slots += 1
            if outcome.seen.cqi is Cqi.BAD:
                self._stalls += 1
            elif self._spare_stalls:
                self._settle(max(self._stalls - self._spare_stalls, 0))
        elif arq is Arq.ACK:
            self._deliver(outcome)
        else:
            self._failures += 1
            self._stalls += 1
            if sent and (arq is Arq.NACK or outcome.heard_pu is not False):
                if self.credit < 1:
                    self._patience_slots *= 2
                self.credit -= 1
                self._deposit += 1
                self._quiet_slots = 0
        if arq is Arq.ACK or arq is Arq.NACK:
            self._quiet_slots = 0
            harm.count(self._slot, arq is Arq.NACK, sent)
        self._is_surely_free = self._only_reacts and arq is Arq.NONE and not sent and self.credit >= 0
        self._slot += 1

    def _deliver(self, outcome: Outcome) -> None:
        self._end_failures()
        self._stalls += outcome.repeat
        own_loss = self._harm.least_own_loss * outcome.sent
        self._earn(self._credit_per_delivery * (not outcome.repeat) + own_loss / (1 - own_loss))
        if self._spare_stalls is None:
            self._settle(0)

    def _settle(self, overflows: int) -> None:
        """Returns the credit of the collisions beyond those that may each have cost a packet."""
        self._end_failures()
        self._earn(max(self._deposit - self._retry_drops - overflows, 0))
        self._deposit = self._stalls = self._retry_drops = 0
        self._harm.forget()

    def _end_failures(self) -> None:
        """Counts the most packets that a run of failures can have dropped."""
        if self._retry_limit is not None:
            self._retry_drops += self._failures // (self._retry_limit + 1)
        self._failures = 0

    def _earn(self, amount: float) -> None:
        self.credit = min(self.credit + amount, MAX_CREDIT)
