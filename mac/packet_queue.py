"""A PU's waiting packets, and the limits by which it gives some up."""

from collections import deque
from typing import NamedTuple


class Limits(NamedTuple):
    """None is no limit."""

    retry_limit: int | None = None  # repeats of a packet
    buffer_packets: int | None = None  # the packet at the head counts
    deadline_slots: int | None = None  # a packet that arrives in slot s may be sent until slot s + this


class LimitedQueue:
    """First in, first out. A packet that finds the buffer full is the one that is dropped."""

    def __init__(self, limits: Limits) -> None:
        self.length = 0
        self._limits = limits
        self._failures = 0  # of the packet at the head
        self._batches: deque[list[int]] = deque()  # the slot of arrival and the packets left; for a deadline

    def step(self, slot: int, next_slot: int, sent: bool, acked: bool, arrivals: int) -> tuple[int, bool]:
        """Ends a slot. Gives the packets dropped, and whether the head that it has sent is gone."""
        retry_limit, buffer_packets, deadline_slots = self._limits
        self._failures += sent
        gives_up = sent and not acked and retry_limit is not None and self._failures > retry_limit
        dropped, head_left = int(gives_up), acked or gives_up
        if head_left:
            self._remove(1)
        if deadline_slots is not None:
            while self._batches and self._batches[0][0] + deadline_slots < next_slot:
                expired = self._batches[0][1]
                dropped, head_left = dropped + expired, head_left or self._failures > 0
                self._remove(expired)
        admitted = arrivals if buffer_packets is None else min(arrivals, buffer_packets - self.length)
        self.length += admitted
        if admitted and deadline_slots is not None:
            self._batches.append([slot, admitted])
        return dropped + arrivals - admitted, head_left

    def _remove(self, packets: int) -> None:
        self.length -= packets
        self._failures = 0
        if self._batches:
            self._batches[0][1] -= packets
            if not self._batches[0][1]:
                self._batches.popleft()
