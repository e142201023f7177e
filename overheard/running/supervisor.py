"""Starts the emulator and each role as a process, and leaves none behind."""

import contextlib
import itertools
import signal
import socket
import time
from collections.abc import Iterable, Iterator, Sequence

from overheard.errors import RunError
from overheard.processes import is_stopped, kill_and_reap, start_module
from overheard.record.writer import RecordWriter, log_file
from overheard.running.child import EMULATOR, GRACE_S
from overheard.running.placement import placing
from overheard.running.rendezvous import private_address
from overheard.wiring.blame import OUR_FAULT
from sim_backend.zmq_link.waiting import Stopwatch

_POLL_S = 0.05
_FROZEN_S = 3.0
# Time for the others to learn of a failure from the emulator and hand in their last rows.
_SETTLE_S = 1.0
# A node mutes its radio sooner than its watchdog would after a kill.
_MUTING_S = GRACE_S + 0.5


class Child:
    def __init__(self, name: str, writer: RecordWriter, address: str) -> None:
        self.name = name
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            self.process = start_module(
                "overheard.running.child",
                name,
                writer.path,
                address,
                stdin=theirs.fileno(),
                **writer.for_child(),
            )
        self._stopwatch, self._stopped_s = Stopwatch(), 0.0

    def failure(self) -> str:
        status = self.process.returncode
        if status < 0:
            return f"{self.name} died ({signal.Signals(-status).name})"
        with contextlib.suppress(OSError):
            if said := self._lifeline.recv(1 << 16, socket.MSG_DONTWAIT):
                return said.decode(errors="replace")
        return f"{self.name} died (exit status {status})"

    def is_stopped(self) -> bool:
        return self.process.returncode is None and is_stopped(self.process.pid)

    def is_frozen(self) -> bool:
        """The emulator notices this too, but only of a node that has joined."""
        lap_s = self._stopwatch.lap_s()
        self._stopped_s = self._stopped_s + lap_s if self.is_stopped() else 0.0
        return self._stopped_s > _FROZEN_S

    def ask_to_stop(self) -> None:
        self._lifeline.close()

    def kill(self) -> None:
        kill_and_reap(self.process)


def supervise(nodes: Iterable[str], writer: RecordWriter, on_radios: bool = False) -> None:
    children: list[Child] = []
    with private_address() as address:
        try:
            try:
                for name in (EMULATOR, *nodes):
                    children.append(Child(name, writer, address))
                pids = [child.process.pid for child in children]
                placement = placing(pids, writer.path / log_file(children[-1].name))
                _watch(children, itertools.repeat(None) if on_radios else placement)
            finally:
                _stop(children, _MUTING_S if on_radios else _SETTLE_S)
        except BaseException as error:
            writer.fail(error)
            raise


def _watch(children: Sequence[Child], placement: Iterator[None]) -> None:
    emulator, *nodes = children
    while not any(child.process.poll() for child in children):
        for child in children:
            if child.is_frozen():
                child.kill()
                raise RunError(f"{child.name} died: it was frozen for {_FROZEN_S:g} s, and so was killed")
        if not _running(nodes):
            if not _all_end([emulator], 2 * GRACE_S):
                raise RunError("the emulator froze after the last slot")
            if emulator.process.returncode == 0:
                return
        next(placement)
        time.sleep(_POLL_S)
    first = next(child for child in children if child.process.returncode)
    _all_end(_awake(children), _SETTLE_S)
    killed = [child for child in children if (child.process.returncode or 0) < 0]
    # The others may end sooner than one that has met a bug, and blame what they saw of it.
    reasons = {child: child.failure() for child in children if child.process.returncode}
    bugs = [reason for reason in reasons.values() if reason.startswith(OUR_FAULT)]
    raise RunError(bugs[0] if bugs else reasons[killed[0] if killed else first])


def _stop(children: Sequence[Child], patience_s: float) -> None:
    try:
        for group in (children[:1], children[1:]):
            for child in group:
                child.ask_to_stop()
            _all_end(_awake(group), patience_s)
    finally:
        for child in children:
            child.ask_to_stop()
            child.kill()


def _awake(children: Sequence[Child]) -> list[Child]:
    return [child for child in children if not child.is_stopped()]


def _running(children: Sequence[Child]) -> bool:
    return any(child.process.poll() is None for child in children)


def _all_end(children: Sequence[Child], within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while _running(children) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return not _running(children)
