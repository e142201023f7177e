"""The primary user: a queue with stop-and-wait ARQ. Several pairs own the slots in turn."""

import math
from collections.abc import Iterator

from mac.frames import SEQUENCE_MODULUS, Feedback, Packet
from mac.logs import LoggingRole
from mac.observation import Arq, Cqi

# Reading a member off its enum costs more than the rest of most lines here.
_NONE, _ACK, _NACK, _MISSED = Arq.NONE, Arq.ACK, Arq.NACK, Arq.MISSED
_GOOD, _BAD = Cqi.GOOD, Cqi.BAD


class PuTransmitter(LoggingRole):
    """Sends the head of its queue in each of its slots, unless it has just heard a bad CQI.

    So silence on a good channel always means an empty queue, which the SU's guard relies on.
    """

    role = "pu-tx"

    def __init__(self, index: int, pu_count: int, arrivals: Iterator[int]) -> None:
        super().__init__(index)
        self.queue = 0
        self._pu_count = pu_count
        self._arrivals = arrivals
        self._head = Packet(index, 0)
        self._channel_good = True
        self._sent = False

    def send_data(self, slot: int) -> Packet | None:
        """A packet goes out with a lead-in before it."""
        self._sent = self.queue > 0 and self._channel_good and slot % self._pu_count == self.index
        if self.spoiled:
            self._sent = False
        return self._head if self._sent else None

    def hear_feedback(self, slot: int, feedback: Feedback | None) -> None:
        """Ends the slot. A packet that arrives now can be sent from this PU's next slot."""
        acked, heard, self._channel_good = False, _MISSED, True
        if feedback is not None:
            heard = feedback.arq
            self._channel_good = feedback.cqi is _GOOD
            acked = self._sent and heard is _ACK
        arrivals = next(self._arrivals) if slot % self._pu_count == self.index else 0
        self._rows += self._pack(slot, self.spoiled, self.queue, arrivals, self._sent, acked, heard)
        self.queue += arrivals - acked
        if acked:
            self._head = Packet(self.index, (self._head.sequence + 1) % SEQUENCE_MODULUS)
        self.spoiled = self._sent = False


class PuReceiver(LoggingRole):
    """Answers every slot. A repeat after a lost ACK is acknowledged as such, and not delivered again."""

    role = "pu-rx"

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self._last_sequence = -1
        self._cqi = _GOOD

    def answer(
        self,
        slot: int,
        lead_in: bool,
        packet: Packet | None,
        pilot_good: bool | None,
        snr_db: float = math.nan,
        loss: int = 0,
    ) -> Feedback:
        """`pilot_good` is None in a slot without this PU's pilot. `snr_db` and `loss` are only logged."""
        delivered, sequence = False, 0
        if packet is not None:
            arq, sequence = _ACK, packet.sequence
            delivered = sequence != self._last_sequence
            self._last_sequence = sequence
        elif self.spoiled:
            arq = _MISSED
        else:
            arq = _NACK if lead_in else _NONE
        self._rows += self._pack(
            slot, self.spoiled, arq, self._cqi, delivered, sequence, snr_db, loss, self.unheard
        )
        if pilot_good is not None and not self.spoiled:
            self._cqi = _GOOD if pilot_good else _BAD
        self.spoiled = False
        return Feedback(self.index, slot, arq, self._cqi, packet is not None and not delivered)
