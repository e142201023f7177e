"""Gives each role on a radio a front end of its own. Their bursts are summed, and all hear the same."""

import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from radio.frontend import FrontEndError, Received, Samples
from radio.streaming.stream import NEVER, RadioStream
from radio.units import SAMPLE_RATE_HZ, samples_in

_MAX_KEPT_SAMPLES = samples_in(4.0)
_TICK_S = 0.1


class SharedRadio:
    """Make every front end, then `pump` in one thread while each role works in another.

    On the wall clock the streams wait only briefly for a role, whose burst is otherwise late. On virtual
    time they wait for it, so nothing depends on how threads are scheduled. Either way they end if a role is
    `stall_s` behind.
    """

    def __init__(self, stream: RadioStream, stall_s: float, on_wall_clock: bool = False) -> None:
        self.stream = stream
        self._stall_s, self._on_wall_clock = stall_s, on_wall_clock
        self._changed = threading.Condition()
        self._front_ends: list[RadioFrontEnd] = []
        self._blocks: deque[tuple[int, Samples]] = deque()
        self._zero: int | None = None  # the stream's index of the front ends' sample 0
        self._available = -1
        self._ended: str | None = None

    def front_end(self, name: str) -> "RadioFrontEnd":
        self._front_ends.append(RadioFrontEnd(self, name))
        return self._front_ends[-1]

    def pump(self, stop: threading.Event) -> None:
        """Until every front end is closed and all that they sent has aired, or until `stop`."""
        stream, why = self.stream, "the run was stopped"
        try:
            stream.start()
            while stream.received_until < stream.valid_from and not stop.is_set():
                stream.feed()
                stream.read()
                stream.check(now=False)
            with self._changed:
                self._zero, self._available = stream.received_until, 0
                self._changed.notify_all()
            woke = True
            while not stop.is_set() and not (
                all(each.closed for each in self._front_ends) and stream.is_drained
            ):
                if woke:
                    self._wait_for_roles(stop)
                if self._on_wall_clock:
                    self._give_up_on_roles_before(self._available - samples_in(self._stall_s))
                woke = self._move_one_block(self._zero)
        except BaseException as error:
            why = str(error)
            raise
        finally:
            self.end(why)

    def end(self, why: str) -> None:
        with self._changed:
            self._ended = self._ended or why
            self._changed.notify_all()

    def _move_one_block(self, zero: int) -> bool:
        stream = self.stream
        stream.feed()
        start, block = stream.read()
        available = stream.received_until - zero
        stream.check(now=self._wakes_a_role(available))
        with self._changed:
            self._blocks.append((start - zero, block))
            needed = min(each.needs_from(available - _MAX_KEPT_SAMPLES) for each in self._front_ends)
            while self._blocks and self._blocks[0][0] + len(self._blocks[0][1]) <= needed:
                self._blocks.popleft()
            woke, self._available = self._wakes_a_role(available), available
            if woke:
                self._changed.notify_all()
        return woke

    def _wakes_a_role(self, available: int) -> bool:
        return any(self._available < each.awaited <= available for each in self._front_ends)

    def _busy_roles(self) -> list[str]:
        return [each.name for each in self._front_ends if each.awaited <= self._available]

    def _wait_for_roles(self, stop: threading.Event) -> None:
        with self._changed:
            if self._on_wall_clock:
                block_s = self.stream.block_samples / SAMPLE_RATE_HZ
                self._changed.wait_for(lambda: not self._busy_roles(), block_s)
                return
            for _ in range(round(self._stall_s / _TICK_S)):
                if self._changed.wait_for(lambda: not self._busy_roles(), _TICK_S) or stop.is_set():
                    return
            self._give_up_on_roles_before(self._available)

    def _give_up_on_roles_before(self, index: int) -> None:
        for each in self._front_ends:
            if each.awaited <= index:
                raise FrontEndError(f"{each.name} has not answered for {self._stall_s:g} s")

    def _wait(self, until: Callable[[], bool]) -> int:
        """With the lock held. Returns the stream's index of sample 0."""
        self._changed.wait_for(lambda: until() or self._ended is not None)
        if self._ended is not None or self._zero is None:
            raise FrontEndError(self._ended)
        return self._zero

    def _started(self) -> int:
        with self._changed:
            return self._wait(lambda: self._zero is not None)

    def _collect(self, start: int, count: int) -> Received:
        with self._changed:
            self._changed.notify_all()
            self._wait(lambda: self._available >= start + count)
            blocks = list(self._blocks)
        samples, found = np.zeros(count, np.complex64), 0
        for first, block in blocks:
            part = block[max(start - first, 0) : max(start + count - first, 0)]
            samples[max(first - start, 0) :][: len(part)] = part
            found += len(part)
        return Received(samples, found == count)


class RadioFrontEnd:
    """A `FrontEnd`. A burst that cannot be placed is dropped, as are all until the next `receive`."""

    def __init__(self, radio: SharedRadio, name: str) -> None:
        self.name, self.closed = name, False
        self.awaited = -1  # the end of the last range asked for
        self._radio, self._stream = radio, radio.stream
        self._start = self._received_until = self._sent_until = 0
        self._dropped = False

    @property
    def lead_samples(self) -> int:
        """At most the turnaround, unless the role is behind or the radio is timing itself."""
        zero = self._radio._started()
        return max(self._stream.writable_from - zero - self._received_until, 0)

    @property
    def valid_from(self) -> int:
        zero = self._radio._started()
        return self._stream.valid_from - zero

    @property
    def hears_itself(self) -> bool:
        return self._stream.hears_itself

    def resync(self) -> None:
        self._stream.resync()

    def send(self, start: int, samples: Samples) -> None:
        zero = self._open()
        if start < max(self._sent_until, self._received_until):
            raise ValueError(f"a burst at sample {start} is too late: bursts and ranges come in order")
        self._sent_until = start + len(samples)
        if len(samples) and not self._dropped:
            self._dropped = not self._stream.schedule(zero + start, np.array(samples, np.complex64))

    def receive(self, start: int, count: int) -> Received:
        self._open()
        if start < self._received_until or count < 0:
            raise ValueError(f"sample {start} is gone: the last receive ended at {self._received_until}")
        self._start, self.awaited = start, start + count
        samples, whole = self._radio._collect(start, count)
        intact = whole and not self._dropped and self.valid_from <= self._received_until
        self._start = self._received_until = start + count
        self._dropped = False
        return Received(samples, intact)

    def close(self) -> None:
        with self._radio._changed:
            self.closed, self._start, self.awaited = True, NEVER, NEVER
            self._radio._changed.notify_all()

    def needs_from(self, oldest: int) -> int:
        """The first sample to keep for this role. One that has stopped asking gets none before `oldest`."""
        return self._start if self.awaited > oldest else oldest

    def _open(self) -> int:
        if self.closed:
            raise FrontEndError("the front end is closed")
        return self._radio._started()
