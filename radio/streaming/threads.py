"""Drives radios in threads, so that no signal or garbage collection leaves one on or makes it late."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")


@contextmanager
def in_threads(
    jobs: Mapping[str, Callable[[], Result]], stop: threading.Event, release: Callable[[], None]
) -> Iterator[dict[str, Future[Result]]]:
    """Radios are driven away from the main thread, so that no signal can cut their muting short.

    A job's failure, or the end of the block, sets `stop` and calls `release`, which ends any wait on a radio.
    """

    def stop_all(failed: bool = True) -> None:
        if failed:
            stop.set()
            release()

    with _sigterm_as_interrupt(), without_long_pauses(), ThreadPoolExecutor(len(jobs)) as pool:
        futures: dict[str, Future[Result]] = {}
        try:
            for name, job in jobs.items():
                futures[name] = pool.submit(job)
                futures[name].add_done_callback(lambda done: stop_all(done.exception() is not None))
            yield futures
        finally:
            stop_all()
            wait(futures.values())


@contextmanager
def without_long_pauses() -> Iterator[None]:
    """A garbage collection over all that the libraries have loaded takes longer than a turnaround."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """A program that has no handler of its own would otherwise die with its radios on."""
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if unhandled:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if unhandled:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
