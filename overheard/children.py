"""The one way in which a child process is started, watched and ended.

A child has a session of its own, so Ctrl-C does not reach it and its parent decides when it stops. Its
standard input is its lifeline: a socket to the parent, whose closing ends it, however the parent went.
What it prints goes to standard error, and so stays out of the parent's JSON.
"""

import contextlib
import contextvars
import ctypes
import gc
import itertools
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from setproctitle import setproctitle

from overheard import processes
from overheard.errors import InputError, RunError

GRACE_S = 3.0
_POLL_S = 0.01
_STOPS = (signal.SIGINT, signal.SIGTERM)
_FRESH_PYTHON = (sys.executable, "-P", "-c", "from overheard.children import main; main()")
# Several processes on few cores lose more to spinning thread pools than they gain from them.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Work = Callable[["Parent"], None]


class Child:
    """Runs a command, or calls `work(parent)`: in a fork if `may_fork` and it is safe, else in a new Python.

    Of this process's open files it has only those of `pass_fds`. `env` adds to the environment.
    `stdout` and `stderr` are for a command.
    """

    def __init__(
        self,
        name: str,
        work: Work | Sequence[str],
        *,
        may_fork: bool = False,
        pass_fds: Collection[int] = (),
        env: Mapping[str, str] | None = None,
        stdout: int = 2,
        stderr: int = 2,
    ) -> None:
        self.name = name
        self.status: int | None = None  # as `Popen.returncode`
        self.lifeline, theirs = Pipe()
        env = {**os.environ, **(env or {})}
        env = _ONE_THREAD | env | processes.lineage() if callable(work) else env
        with theirs:
            if callable(work) and may_fork and processes.can_fork():
                self.pid = _fork(name, work, theirs.fileno(), pass_fds, env)
                return
            command = [*_FRESH_PYTHON, name] if callable(work) else work
            files: dict[str, Any] = {"stdin": theirs, "stdout": stdout, "pass_fds": pass_fds}
            process = subprocess.Popen(command, stderr=stderr, env=env, start_new_session=True, **files)
        # We reap it, as `Popen.wait` never returns once an interrupt has left `poll` holding their lock.
        self.pid, process.returncode = process.pid, 0
        if callable(work):
            self.tell(work)

    def poll(self, options: int = os.WNOHANG) -> int | None:
        try:
            if self.status is None and (ended := os.waitpid(self.pid, options))[0]:
                self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:  # reaped by a poll that an interrupt cut short
            self.status = 0
        return self.status

    def tell(self, message: object) -> None:
        with contextlib.suppress(OSError):  # a child that has died is found out by its status
            self.lifeline.send(message)

    def failure(self) -> str:
        """Why it ended, in its own words if it left any."""
        if self.status is not None and self.status < 0:
            return f"{self.name} died ({signal.Signals(-self.status).name})"
        with contextlib.suppress(EOFError, OSError):
            if self.lifeline.poll():
                return str(self.lifeline.recv())
        return f"{self.name} died (exit status {self.status})"

    def kill(self) -> None:
        self.lifeline.close()
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
            self.poll(0)


def all_end(children: Iterable[Child], within_s: float) -> bool:
    """Waits for them. One that is suspended is not waited for."""
    deadline, pause_s, running = time.monotonic() + within_s, _POLL_S / 32, list(children)
    while running := [child for child in running if child.poll() is None]:
        if time.monotonic() > deadline or all(processes.is_stopped(child.pid) for child in running):
            return False
        time.sleep(pause_s := min(2 * pause_s, _POLL_S))
    return True


def stop(*groups: Sequence[Child], patience_s: float = GRACE_S) -> None:
    """Asks one group after the other to end, and kills whoever is left."""
    try:
        for group in groups:
            for child in group:
                child.lifeline.close()
            all_end(group, patience_s)
    finally:
        for child in itertools.chain(*groups):
            child.kill()


class Parent:
    """When it goes, its child is interrupted after `delay_s`, and has `grace_s` to end."""

    def __init__(self, lifeline: Connection) -> None:
        self.lifeline, self.delay_s, self.grace_s = lifeline, 0.0, GRACE_S
        self._said: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name=processes.LISTENER, daemon=True).start()

    def hear(self) -> Any:
        return pickle.loads(self._said.get())

    def tell(self, message: object) -> None:
        with contextlib.suppress(OSError):  # with no one to hear it, this process is about to end
            self.lifeline.send(message)

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._said.put(self.lifeline.recv_bytes())
        time.sleep(self.delay_s)
        processes.interrupt_main_thread()
        time.sleep(self.grace_s)
        os._exit(1)


def _fork(name: str, work: Work, lifeline: int, kept: Collection[int], env: Mapping[str, str]) -> int:
    """Makes the fork as a new process would be. It never returns into its parent's stack."""
    sys.stdout.flush()
    gc.freeze()  # a collection would copy every page, and finalise what is the parent's
    # Until the child has left our session, a key that is meant for the command would reach it too.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (*_STOPS, signal.SIGHUP, signal.SIGTSTP))
    pid = status = 1
    try:
        if pid := os.fork():
            return pid
        os.setsid()
        setproctitle(f"overheard {name}")  # first, as it finds its place by the original environment
        os.environ.update(env)
        os.dup2(lifeline, 0)
        os.dup2(2, 1)
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        # Not closed, as the parent's objects still name these numbers, which new files would then take.
        nothing = os.open(os.devnull, os.O_RDWR)
        for number in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, nothing, *kept}:  # noqa: PTH208
            os.dup2(nothing, number, inheritable=False)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        status = contextvars.Context().run(_serve, name, work)
        if processes.users_code.is_set():  # its files and exit handlers count on Python's own ending
            ctypes.pythonapi.Py_Exit(status)
        sys.stdout.flush()  # type: ignore[union-attr]
        return 0
    finally:
        if not pid:
            os._exit(status)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def main() -> NoReturn:
    setproctitle(f"overheard {sys.argv[1]}")
    sys.exit(_serve(sys.argv[1]))


def _serve(name: str, work: Work | None = None) -> int:
    lifeline = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        _heed_signals()
        processes.repeat_lost_interrupts(_heed_signals)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        parent = Parent(lifeline)
        (work or parent.hear())(parent)
        return 0
    except (InputError, RunError, OSError) as error:
        reason = str(error)
    except BaseException as error:
        # An interrupt that lands in an import can come out as any error.
        if not isinstance(error, KeyboardInterrupt) and sys.excepthook is not _print_unless_interrupt:
            traceback.print_exc()
            return 1
        reason = f"{name} was interrupted"
    finally:
        ignore_signals()
    with contextlib.suppress(OSError):
        lifeline.send(reason[: 1 << 14])
    return 1


def ignore_signals() -> None:
    """A second signal must not cut short the saving of the record."""
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)


def _heed_signals() -> None:
    def interrupt_once(_signal: int, _frame: object) -> None:
        ignore_signals()
        sys.excepthook = _print_unless_interrupt
        raise KeyboardInterrupt

    for number in _STOPS:
        signal.signal(number, interrupt_once)


def _print_unless_interrupt(kind: type[BaseException], *rest: Any) -> None:
    """An extension module prints whatever cut its import short."""
    if kind is not KeyboardInterrupt:
        sys.__excepthook__(kind, *rest)
