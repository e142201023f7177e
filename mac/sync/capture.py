"""The samples that a node last received, and the bursts in them. Indices are those of its front end."""

import numpy as np

from radio.frontend import FrontEnd, Samples
from radio.modem.receiver import Receiver, Reception


class Capture:
    """A burst is near an index if it starts within `margin` samples of it."""

    def __init__(self, front_end: FrontEnd, margin: int) -> None:
        self._front_end, self.margin = front_end, margin
        self._receiver = Receiver()
        self.skip_to(0)

    def skip_to(self, index: int) -> None:
        self.samples: Samples = np.zeros(0, np.complex64)
        self.start = self.stop = index

    def take(self, start: int, stop: int, keep: bool = False) -> bool:
        """Waits for these samples, and says if they are intact. With `keep` they join the last ones."""
        self.stop = max(stop, start)
        samples, intact = self._front_end.receive(start, self.stop - start)
        if keep:
            self.samples = np.concatenate([self.samples, samples])
        else:
            self.samples, self.start = samples, start
        return intact

    def covers(self, due: int, count: int) -> bool:
        """Whether a burst that was due has had the time to arrive."""
        return due + count + self.margin // 2 <= self.stop

    def between(self, start: int, stop: int) -> Samples:
        return self.samples[max(start - self.start, 0) : max(stop - self.start, 0)]

    def receptions(self, start: int, stop: int) -> list[Reception]:
        self._receiver.reset(max(start, self.start))
        return self._receiver.flush(self.between(start, stop))

    def receptions_near(self, due: int, count: int) -> list[Reception]:
        start, stop = max(due - self.margin, self.start), min(due + count + self.margin, self.stop)
        return self.receptions(start, stop) if stop - start >= count else []

    def start_of(self, payload: bytes, due: int, count: int) -> int | None:
        """Where the burst with this payload starts, if that is near `due`."""
        for reception in self.receptions_near(due, count):
            if reception.loss is None and reception.payload == payload:
                return reception.start
        return None


class Search:
    """Finds bursts wherever they lie, even across the end of a capture."""

    def __init__(self, capture: Capture) -> None:
        self._capture, self._receiver, self._searched_until = capture, Receiver(), -1

    def receptions_from(self, start: int) -> list[Reception]:
        if start != self._searched_until:
            self._receiver.reset(start)
        self._searched_until = self._capture.stop
        return self._receiver.push(self._capture.between(start, self._capture.stop))
