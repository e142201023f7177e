"""The primary user's two nodes, with stop-and-wait ARQ. Several pairs own the slots in turn."""

import math
from collections.abc import Iterator

from mac.frames import SEQUENCE_MODULUS, Feedback, Packet, make
from mac.logs import LoggingRole
from mac.observation import Arq, Cqi
from mac.packet_queue import LimitedQueue, Limits
from mac.protocols import PrimaryUser, PuObservation

# Reading a member off its enum costs more than the rest of most lines here.
_NONE, _ACK, _NACK, _MISSED = Arq.NONE, Arq.ACK, Arq.NACK, Arq.MISSED
_GOOD, _BAD = Cqi.GOOD, Cqi.BAD


class PuTransmitter(LoggingRole):
    """Sends the head of its queue in those of its slots that `protocol` chooses.

    With no protocol, that is each one unless it has just heard a bad CQI. So silence on a good channel then
    always means an empty queue.
    """

    role = "pu-tx"

    def __init__(
        self,
        index: int,
        pu_count: int,
        arrivals: Iterator[int],
        protocol: PrimaryUser | None = None,
        limits: Limits | None = None,
    ) -> None:
        super().__init__(index)
        self.queue = 0
        self.senses_su = protocol is not None and protocol.senses_su
        self._has_queue = protocol is None or protocol.has_queue
        self._pu_count, self._arrivals, self._protocol = pu_count, arrivals, protocol
        self._limited = LimitedQueue(limits) if limits and limits != Limits() else None
        self._head = Packet(index, 0)
        self._last_arq, self._cqi = _MISSED, _GOOD
        self._sent = self._heard_su = False

    def send_data(self, slot: int, invalid: bool = False) -> Packet | None:
        """A packet goes out with a lead-in before it."""
        if slot % self._pu_count != self.index:
            return None
        if self._protocol is None:
            sends = self.queue > 0 and self._cqi is _GOOD
        else:
            seen = PuObservation(slot, self.queue, self._last_arq, self._cqi, self._heard_su)
            sends = self._protocol.sends(seen) and (self.queue > 0 or not self._has_queue)
        self._sent = sends and not invalid
        return self._head if self._sent else None

    def listens(self, slot: int) -> bool:
        """After `send_data`: whether it senses this slot's data phase. It cannot while it sends."""
        return self.senses_su and not self._sent and slot % self._pu_count == self.index

    def hear_feedback(
        self, slot: int, feedback: Feedback | None, heard_su: bool = False, invalid: bool = False
    ) -> None:
        """Ends the slot. A packet that arrives now can be sent from this PU's next slot."""
        sent, queue = self._sent, self.queue
        heard, self._cqi = _MISSED, _GOOD
        if feedback is not None:
            _, _, heard, self._cqi, _ = feedback
        head_left = acked = sent and heard is _ACK
        arrivals = dropped = 0
        if slot % self._pu_count == self.index:
            self._last_arq, self._heard_su = heard, heard_su
            if not self._has_queue:
                arrivals, dropped, head_left = int(sent), int(sent and not acked), sent
            else:
                arrivals = next(self._arrivals)
                if self._limited is not None:
                    dropped, head_left = self._limited.step(
                        slot, slot + self._pu_count, sent, acked, arrivals
                    )
        self._rows += self._pack(slot, invalid, queue, arrivals, sent, acked, heard, dropped, heard_su)
        self.queue = queue + arrivals - acked - dropped
        if head_left:
            self._head = make(Packet, (self.index, (self._head.sequence + 1) % SEQUENCE_MODULUS))
        self._sent = False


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
        invalid: bool = False,
        unheard: int = 0,
    ) -> Feedback:
        """`pilot_good` is None in a slot without this PU's pilot.

        `snr_db`, `loss` and `unheard` are only logged.
        """
        delivered, sequence = False, 0
        if packet is not None:
            arq, sequence = _ACK, packet.sequence
            delivered = sequence != self._last_sequence
            self._last_sequence = sequence
        elif invalid:
            arq = _MISSED
        else:
            arq = _NACK if lead_in else _NONE
        self._rows += self._pack(slot, invalid, arq, self._cqi, delivered, sequence, snr_db, loss, unheard)
        if pilot_good is not None and not invalid:
            self._cqi = _GOOD if pilot_good else _BAD
        return make(Feedback, (self.index, slot, arq, self._cqi, packet is not None and not delivered))
