"""Starts one of our modules as a process, and ends such a process whenever an interrupt lands."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

_STANDARD_ERROR = 2
_REPEAT_S = 0.05
# The ids of the processes of ours above this one, from the command down. Only ours have the variable.
_PARENTS = "OVERHEARD_PARENTS"
# Several processes on few cores lose more to spinning thread pools than they gain from them.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def start_module(
    module: str, *arguments: object, env: Mapping[str, str] | None = None, **options: Any
) -> "subprocess.Popen[bytes]":
    """`env` adds to this process's environment, and `options` are those of `Popen`.

    Ctrl-C does not reach the process, so its parent decides when it stops. What it prints goes to standard
    error, and so stays out of the parent's JSON.
    """
    parents = f"{os.environ.get(_PARENTS, '')} {os.getpid()}"
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        stdout=_STANDARD_ERROR,
        env={**_ONE_THREAD, **os.environ, **(env or {}), _PARENTS: parents},
        start_new_session=True,
        **options,
    )


def claim_process() -> None:
    """Says that this process is our command, and not a user's program that imports us."""
    os.environ.setdefault(_PARENTS, "")


def is_our_process() -> bool:
    return _PARENTS in os.environ


def is_stopped(pid: int) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


def a_parent_is_stopped() -> bool:
    """Ctrl-Z reaches only the command, as each process that it starts has a session of its own."""
    return any(is_stopped(int(pid)) for pid in os.environ.get(_PARENTS, "").split())


def kill_and_reap(process: "subprocess.Popen[bytes]") -> None:
    """Not by `Popen.wait`, which never returns once an interrupt has left `poll` holding their lock."""
    process.kill()
    if process.returncode is None:
        with contextlib.suppress(ChildProcessError):
            process.returncode = os.waitstatus_to_exitcode(os.waitpid(process.pid, 0)[1])


def interrupt_then_exit(grace_s: float) -> NoReturn:
    """From another thread: the main thread gets SIGINT and `grace_s` to clean up."""
    _interrupt_main_thread()
    time.sleep(grace_s)
    os._exit(1)


def repeat_lost_interrupts(rearm: Callable[[], None] = lambda: None) -> None:
    """Python drops an interrupt that lands in a finaliser, or in a callback of numba's.

    One that lands in llvmlite leaves half-made objects, whose finalisers' errors tell the user nothing.
    """

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            rearm()
            threading.Timer(_REPEAT_S, _interrupt_main_thread).start()
        elif not str(getattr(lost.object, "__module__", "")).startswith("llvmlite"):
            sys.__unraisablehook__(lost)

    sys.unraisablehook = repeat


def _interrupt_main_thread() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
