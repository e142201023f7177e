"""A lease that a process must keep renewing, and the watchdog process that acts when it does not.

No handler can deal with SIGSTOP, kill -9 or native code that keeps the interpreter. Another process can.
"""

import contextlib
import math
import os
import pkgutil
import signal
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import NamedTuple

import psutil

from overheard.children import Child, Parent
from overheard.errors import RunError
from overheard.processes import is_stopped

TICK_S = 0.1
_NO_WATCHDOG = "its watchdog process has gone"

# Watchdogs between two leases. An exam takes many, and each would otherwise start a process.
_idle: list[Connection] = []
os.register_at_fork(after_in_child=_idle.clear)


class Terms(NamedTuple):
    """When the lease lapses, the watchdog calls `action(holder, *arguments)`. The holder's death ends it."""

    action: str  # as module:function, which is imported only then
    arguments: tuple[object, ...]
    silent_s: float  # without a renewal, while the holder runs
    stopped_s: float = math.inf  # while it is suspended


class Lease:
    def __init__(self, watchdog: Connection) -> None:
        self._watchdog, self._lapse = watchdog, ""

    def renew(self, terms: Terms) -> None:
        """Never waits, as the caller may be feeding a radio."""
        self._tell((os.getpid(), *terms))

    def lapse(self) -> str:
        """Why the lease has lapsed, as in "it was suspended". Empty while it holds."""
        try:
            if not self._lapse and self._watchdog.poll():
                self._lapse = self._watchdog.recv()
        except (EOFError, OSError):
            self._lapse = _NO_WATCHDOG
        return self._lapse

    def release(self) -> None:
        self._tell(None)
        if self.lapse():
            self._watchdog.close()
        else:
            _idle.append(self._watchdog)

    def _tell(self, message: object) -> None:
        try:
            self._watchdog.send(message)
        except OSError:
            self._lapse = self.lapse() or _NO_WATCHDOG


@contextlib.contextmanager
def leased() -> Iterator[Lease]:
    """The lease binds from its first renewal to the end of the block."""
    lease = _idle_lease() or Lease(_start_watchdog())
    try:
        yield lease
    finally:
        lease.release()


def _idle_lease() -> Lease | None:
    with contextlib.suppress(IndexError):
        while (lease := Lease(_idle.pop())).lapse():
            lease.release()
        return lease
    return None


def _start_watchdog() -> Connection:
    watchdog = Child("watchdog", _keep_watch)
    if watchdog.poll(0):
        raise RunError(f"the watchdog process did not start (exit status {watchdog.status})")
    os.set_blocking(watchdog.lifeline.fileno(), False)
    return watchdog.lifeline


class Holder:
    """The process that holds a lease, as its watchdog sees it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.pid, self.is_gone = 0, False
        self.terms: Terms | None = None

    def hear(self, within_s: float | None) -> bool:
        """Whether it renewed, released or died in that time."""
        try:
            if not self._connection.poll(within_s):
                return False
            message = self._connection.recv()
            self.pid, self.terms = (self.pid, None) if message is None else (message[0], Terms(*message[1:]))
        except (EOFError, OSError):
            self.is_gone = True
        return True

    def lets_go_within(self, time_s: float) -> bool:
        """Whether it releases the lease or dies."""
        while self.terms is not None and not self.is_gone:
            if not self.hear(time_s):
                return False
        return True

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def await_lapse(self) -> str:
        """Counts ticks, not time, so that a watchdog which was itself suspended blames no one for it."""
        silent_s = stopped_s = 0.0
        while not self.is_gone:
            if self.hear(None if self.terms is None else TICK_S) or self.terms is None:
                silent_s = stopped_s = 0.0
            elif not psutil.pid_exists(self.pid):  # a process that it forked has kept the connection open
                self.is_gone = True
            elif is_stopped(self.pid):
                if (stopped_s := stopped_s + TICK_S) > self.terms.stopped_s:
                    return "its process was suspended"
            elif (silent_s := silent_s + TICK_S) > self.terms.silent_s:
                return f"its process hung for {self.terms.silent_s:g} s"
        return "its process died"


def _keep_watch(parent: Parent) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    # It leaves the holder's family, as editors and job runners kill or suspend a whole tree of processes.
    if os.fork():
        os._exit(0)
    holder = Holder(parent.lifeline)
    why = holder.await_lapse()
    if (terms := holder.terms) is not None:
        parent.tell(why)
        pkgutil.resolve_name(terms.action)(holder, *terms.arguments)
