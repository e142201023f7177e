"""Starts the emulator and each role as a process, and leaves none behind."""

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self

from mac.slot_plan import SlotPlan
from overheard.children import GRACE_S, Child, Parent, all_end, ignore_signals, stop
from overheard.errors import RunError
from overheard.processes import can_fork, is_stopped, users_code
from overheard.record.reader import Run
from overheard.record.writer import RecordWriter
from overheard.running.rendezvous import private_address
from overheard.running.warmup import load_nodes
from overheard.scenario.model import Scenario
from overheard.wiring.blame import OUR_FAULT
from sim_backend.zmq_link.waiting import Stopwatch

_POLL_S = 0.05
_FROZEN_S = 3.0
# Time for the others to learn of a failure from the emulator and hand in their last rows.
_SETTLE_S = 1.0
# A node mutes its radio sooner than its watchdog would after a kill.
_MUTING_S = GRACE_S + 0.5
# Stopped by the emulator, a node hands in its last rows and checkpoint. An interrupt could cut that short.
_EMULATOR_FIRST_S = 0.75

Works = dict[str, partial[None]]
Views = contextlib.AbstractContextManager[None]


class Hub(Protocol):
    """The emulator, or on radios the recorder."""

    @property
    def plan(self) -> SlotPlan: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> bool | None: ...

    def serve(self, writer: RecordWriter) -> None: ...


class Processes(Protocol):
    """A back end, as each process of a run makes it from the scenario."""

    def hub(self, address: str, on_wait: Callable[[str], None], first_slot: int = 0) -> Hub: ...

    def host(
        self, names: Sequence[str], address: str | None, on_wait: Callable[[str], None], resumed: Run | None
    ) -> None: ...


Kind = Callable[[Scenario], Processes]


def supervise(
    kind: Kind, nodes: Iterable[str], writer: RecordWriter, views: Views, aloud: bool, on_radios: bool = False
) -> None:
    """The processes are forks of one that has loaded all that they share: this one, or else a new one.

    `views` is entered after the forks, as it may start threads.
    """
    hosts: dict[str, list[str]] = {}
    for name in nodes:
        role = name.rstrip("0123456789").rstrip("-")
        is_alone = on_radios or (role.endswith("tx") and users_code.is_set())
        hosts.setdefault(name if is_alone else role, []).append(name)
    patience_s, shared = _MUTING_S if on_radios else _SETTLE_S, writer.for_child()
    with private_address() as address:
        works = {"emulator": partial(_emulate, kind, writer.path, address)}
        works |= {host: partial(_host, kind, names, writer.path, address) for host, names in hosts.items()}
        try:
            if can_fork() and not on_radios:
                _play(works, shared, patience_s, aloud, views, None)
                return
            play = partial(_play, works, shared, patience_s, aloud, contextlib.nullcontext())
            child = Child("supervisor", play, **shared)
            try:
                with views:
                    _watch([child])
            finally:
                stop([child], patience_s=2 * patience_s + GRACE_S)
        except BaseException as error:
            writer.fail(error)
            raise


def _play(
    works: Works, shared: dict[str, Any], patience_s: float, aloud: bool, views: Views, parent: Parent | None
) -> None:
    if parent is not None:
        parent.grace_s += 2 * patience_s
    load_nodes(aloud)
    children: list[Child] = []
    try:
        for name, work in works.items():
            children.append(Child(name, work, may_fork=True, **shared))
        with views:
            _watch(children)
    finally:
        stop(children[:1], children[1:], patience_s=patience_s)


def _watch(children: Sequence[Child]) -> None:
    """The first ends last. The emulator notices a freeze too, but only of a node that has joined."""
    stopwatch, stopped_s = Stopwatch(), dict.fromkeys(children, 0.0)
    while not any(statuses := [child.poll() for child in children]):
        if None not in statuses:
            return
        lap_s = stopwatch.lap_s()
        for child in children:
            stopped_s[child] = stopped_s[child] + lap_s if is_stopped(child.pid) else 0.0
            if stopped_s[child] > _FROZEN_S:
                child.kill()
                raise RunError(f"{child.name} died: it was frozen for {_FROZEN_S:g} s, and so was killed")
        if set(statuses[1:]) != {0}:
            time.sleep(_POLL_S)
        elif not all_end(children, 2 * GRACE_S):
            raise RunError("the emulator froze after the last slot")
    first = next(child for child in children if child.status)
    all_end(children, _SETTLE_S)
    killed = [child for child in children if (child.status or 0) < 0]
    # The others may end sooner than one that has met a bug, and blame what they saw of it.
    reasons = {child: child.failure() for child in children if child.status}
    bugs = [reason for reason in reasons.values() if reason.startswith(OUR_FAULT)]
    raise RunError(bugs[0] if bugs else reasons[killed[0] if killed else first])


def _emulate(kind: Kind, run_dir: Path, address: str, parent: Parent) -> None:
    # Of what it waits for, the first seconds are the other processes starting up.
    def say_if_unusual(message: str) -> None:
        if "to join" not in message or "flowgraph" in message:
            print(message, flush=True)

    try:
        run = Run(run_dir)
        with kind(run.scenario).hub(address, say_if_unusual, run.first_slot) as emulator:
            emulator.serve(RecordWriter(run_dir))
    except BaseException:
        ignore_signals()
        if parent.lifeline.poll():  # it is gone, and a node that noticed first may have failed the run
            RecordWriter(run_dir).fail(KeyboardInterrupt())
        raise


def _host(kind: Kind, names: list[str], run_dir: Path, address: str, parent: Parent) -> None:
    # Only on radios do nodes wait for something that the emulator's process cannot see.
    def say_if_left_out(message: str) -> None:
        if message.startswith(("waiting to hear", "starting without")):
            print(message, flush=True)

    parent.delay_s, run = _EMULATOR_FIRST_S, Run(run_dir)
    kind(run.scenario).host(names, address, say_if_left_out, run)
