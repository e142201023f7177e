"""Bounds the PU's waiting for any traffic that brings at most one packet a slot."""

from mac.observation import Arq, Cqi, Outcome


class WaitingBound:
    """Takes each packet to have come as early as it can: one in every slot since the queue was last empty.

    A packet then waits one slot, and one more for each slot since then in which none left the queue.
    """

    def __init__(self) -> None:
        self._departed_slots = 0.0
        self._stalls = 0

    @property
    def packet_slots(self) -> float:
        """The most that the queue's length can have summed to, with the packets that may still be in it."""
        return self._departed_slots + self._stalls * (self._stalls + 1) / 2

    def add_slot(self, outcome: Outcome, arrival_rate: float) -> None:
        """`arrival_rate` stands for the chance that a packet left in a slot whose feedback was missed."""
        arq = outcome.arq
        if outcome.repeat:
            self._departed_slots += 1
            self._stalls += 1
        elif arq is Arq.ACK:
            self._departed_slots += 1 + self._stalls
        elif arq is Arq.MISSED:
            self._departed_slots += arrival_rate * (1 + self._stalls)
            self._stalls += outcome.sent or outcome.seen.cqi is Cqi.BAD
        elif arq is Arq.NACK or outcome.seen.cqi is Cqi.BAD:
            self._stalls += 1
        else:
            self._stalls = 0
