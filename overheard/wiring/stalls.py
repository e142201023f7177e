"""Ends a run in which one call of an agent or engine lasts longer than `emulator.stall_s`.

A thread looks at the run's stack a few times a second, so the slots themselves pay nothing.
"""

import ctypes
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType
from typing import TypeVar

from overheard.errors import RunError
from overheard.lease import Holder, Lease, Terms, leased
from overheard.processes import is_our_process, users_code
from overheard.wiring.blame import blaming, call_agent, call_engine, call_primary

# What a process is given to name the culprit itself, before another gives up on it.
GRACE_S = 1.5

_TICK_S = 0.2
_KILL_AFTER_S = 3.0
_NUDGE = signal.SIGURG  # one that comes too late is ignored
_CALLERS = {call_agent.__code__: "agent", call_engine.__code__: "engine", call_primary.__code__: "PU"}
_SLOT_LOOPS: set[CodeType] = set()

Loop = TypeVar("Loop", bound=Callable[..., None])


class StallError(RunError):
    """An agent or engine did not answer in time."""


class _Interruption(BaseException):
    """Not an Exception, so that it passes the handlers of the code that hangs."""


def calls_agents(loop: Loop) -> Loop:
    """Marks a loop that is too hot for `call_agent`. Whatever it calls but the channel is an agent."""
    _SLOT_LOOPS.add(loop.__code__)
    return loop


@contextmanager
def watched(
    stall_s: float,
    slot: Callable[[], int] | None = None,
    is_users: bool = False,
    on_stall: Callable[[StallError], None] | None = None,
) -> Iterator[None]:
    """`blaming`, with a deadline for each call. Without `slot`, no slot has begun.

    `is_users` says that the code may keep the interpreter to itself, which only another process can notice.
    Only the main thread can be woken from a sleep; for any other, `on_stall` must end the run without it.
    """
    if is_users:
        users_code.set()
    with ExitStack() as stack:
        lease = stack.enter_context(leased()) if is_users else None
        watch = _Watch(stall_s, slot, lease, on_stall)
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, _NUDGE, signal.signal(_NUDGE, watch.on_nudge) or signal.SIG_DFL)
        stack.callback(watch.ended.set)
        thread = threading.Thread(target=watch.keep, daemon=True)
        thread.start()
        try:
            with blaming(slot):
                yield
        except (_Interruption, RunError) as error:
            if isinstance(error, _Interruption) and error.args:  # perhaps from another node in this thread
                watch.stall = error.args[0]
            if watch.stall is None:
                raise
        finally:
            watch.ended.set()
            thread.join()
    if watch.stall is not None:
        raise watch.stall


class _Watch:
    def __init__(
        self,
        stall_s: float,
        slot: Callable[[], int] | None,
        lease: Lease | None,
        on_stall: Callable[[StallError], None] | None,
    ) -> None:
        self.stall: StallError | None = None
        self.ended = threading.Event()
        self._stall_s, self._slot, self._lease, self._on_stall = stall_s, slot, lease, on_stall
        self._thread = threading.get_ident()
        self._renew()

    def keep(self) -> None:
        call, waited_s = None, 0.0
        for lap_s in self._laps():
            self._renew()
            before, frames = call, _inside_call(sys._current_frames().get(self._thread))
            call = frames[-1] if frames else None
            # On radios a breakpoint is a stall like any other, as they must not stay on.
            at_a_breakpoint = self._on_stall is None and any(
                frame.f_globals.get("__name__") == "bdb" for frame in frames
            )
            waited_s = waited_s + lap_s if call is before and not at_a_breakpoint else 0.0
            if call is not None and waited_s >= self._stall_s:
                self._end_the_run(self._found(frames))
                return

    def on_nudge(self, _signal: int, frame: FrameType | None) -> None:
        if frames := _inside_call(frame):
            if self.stall is None and self._lease is not None and self._lease.lapse():
                self._found(frames)
            if self.stall is not None:
                raise _Interruption(self.stall)

    def _laps(self) -> Iterator[float]:
        """A lap that was long though the process did no work was a suspension, and counts as one tick."""
        wall_s, cpu_s = time.monotonic(), time.process_time()
        while not self.ended.wait(_TICK_S):
            before = wall_s, cpu_s
            wall_s, cpu_s = time.monotonic(), time.process_time()
            yield min(wall_s - before[0], _TICK_S + cpu_s - before[1])

    def _renew(self) -> None:
        if self._lease is not None:
            message = self._message("the agent or engine", "" if self._slot is None else "or soon after ")
            arguments = (message if is_our_process() else None,)
            self._lease.renew(Terms(f"{__name__}:dislodge", arguments, self._stall_s + 2 * _TICK_S))

    def _found(self, frames: list[FrameType]) -> StallError:
        theirs = [frame for frame in frames if _package_of(frame) not in ("overheard", "importlib")]
        place = ""
        if theirs:
            code, line = theirs[-1].f_code, theirs[-1].f_lineno
            place = f" from {code.co_name} ({code.co_filename}, line {line})"
        who = f"the {_CALLERS.get(frames[-1].f_code, 'agent')}"
        self.stall = self.stall or StallError(self._message(who, place=place))
        return self.stall

    def _message(self, who: str, roughly: str = "", place: str = "") -> str:
        when = "before the first slot" if self._slot is None else f"in {roughly}slot {self._slot()}"
        return f"{who} hung {when}: no answer{place} within emulator.stall_s = {self._stall_s:g}"

    def _end_the_run(self, stall: StallError) -> None:
        if self._on_stall is not None:
            self._on_stall(stall)
        for _ in range(round(GRACE_S / _TICK_S)):
            if self._thread == threading.main_thread().ident:
                signal.pthread_kill(self._thread, _NUDGE)
            elif _inside_call(sys._current_frames().get(self._thread)):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread), ctypes.py_object(_Interruption)
                )
            if self.ended.wait(_TICK_S):
                return
        if self._on_stall is None and is_our_process():  # it catches even an interrupt, and goes on
            print(f"error: {stall}", file=sys.stderr, flush=True)
            os._exit(1)


def _inside_call(innermost: FrameType | None) -> list[FrameType]:
    """The stack from its innermost frame out to the call of an agent or engine. Empty outside one."""
    frames: list[FrameType] = []
    for frame, _ in traceback.walk_stack(innermost) if innermost is not None else ():
        if frame.f_code in _SLOT_LOOPS:
            return [] if not frames or _package_of(frames[-1]) == "sim_backend" else frames
        frames.append(frame)
        if frame.f_code in _CALLERS:
            return frames
    return []


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def dislodge(holder: Holder, last_words: str | None) -> None:
    """In the watchdog. Most native code heeds a signal; if it does not, a process of ours is killed."""
    if not holder.is_gone:
        holder.signal(_NUDGE)
    if not holder.lets_go_within(_KILL_AFTER_S) and last_words is not None:
        print(f"error: {last_words}; it was killed", file=sys.stderr, flush=True)
        holder.signal(signal.SIGKILL)
