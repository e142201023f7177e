"""Hands a caller's bursts to a running SU, one at a time. Exams probe through it."""

import queue
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any

from mac.tuning import Burst, Transmission
from overheard.errors import RunError

Send = Callable[[Burst], Transmission]

_POLL_S = 0.05
OUT_OF_SLOTS = "the run's slots ended before the SU could send"


class Handover:
    """A tuner that waits for each burst from the caller.

    On the wall clock nothing can wait, so the SU is silent meanwhile, for at most `patience_s`.
    """

    def __init__(self, patience_s: float | None = None) -> None:
        self._patience_s, self._idle_since_s = patience_s, time.monotonic()
        self.bursts: queue.SimpleQueue[Burst | None] = queue.SimpleQueue()
        self.transmissions: queue.SimpleQueue[Transmission] = queue.SimpleQueue()
        self.stop = threading.Event()

    def next_burst(self) -> Burst | None:
        if self.stop.is_set():
            return None
        if self._patience_s is not None and self.bursts.empty():
            if time.monotonic() - self._idle_since_s > self._patience_s:
                raise RunError(
                    f"muted, as the engine asked for no probe within emulator.stall_s = {self._patience_s:g}"
                )
            return None
        self._idle_since_s = time.monotonic()
        return self.bursts.get()

    def learn(self, transmission: Transmission) -> None:
        self.transmissions.put(transmission)

    def close(self) -> None:
        self.stop.set()
        self.bursts.put(None)

    def send(self, burst: Burst, workers: Collection[Future[Any]]) -> Transmission:
        """For a testbed that runs in `workers`."""
        self.bursts.put(burst)
        while True:
            ended = all(worker.done() for worker in workers)
            try:
                return self.transmissions.get(timeout=_POLL_S)
            except queue.Empty:
                if ended:
                    errors = [error for worker in workers if (error := worker.exception())]
                    raise RunError(str(errors[0]) if errors else OUT_OF_SLOTS) from None


def ignore(*_: object) -> None:
    pass
