"""What this process is: whose child, whether it may fork, and how an interrupt reaches it."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable

LISTENER = "lifeline"  # a thread that only waits, and so holds no lock that a fork could need
_REPEAT_S = 0.05
# The ids of the processes of ours above this one, from the command down. Only ours have the variable.
_PARENTS = "OVERHEARD_PARENTS"
# These have threads or devices that Python does not see.
_UNFORKABLE = frozenset(("torch", "iio", "SoapySDR"))
# Set once a plug-in has run in this process or under it. What that holds is unknown, so no child may have it.
users_code = threading.Event()


def lineage() -> dict[str, str]:
    """For the environment of a child of ours."""
    return {_PARENTS: f"{os.environ.get(_PARENTS, '')} {os.getpid()}"}


def can_fork() -> bool:
    """Whether all that this process holds is ours, and no other thread is at work on it."""
    threads = [thread for thread in threading.enumerate() if thread.name != LISTENER]
    is_plain = len(threads) == 1 and not users_code.is_set() and _UNFORKABLE.isdisjoint(sys.modules)
    return sys.platform == "linux" and is_our_process() and is_plain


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


def repeat_lost_interrupts(rearm: Callable[[], None] = lambda: None) -> None:
    """Python drops an interrupt that lands in a finaliser, or in a callback of numba's.

    One that lands in llvmlite leaves half-made objects, whose finalisers' errors tell the user nothing.
    """

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            rearm()
            threading.Timer(_REPEAT_S, interrupt_main_thread).start()
        elif not str(getattr(lost.object, "__module__", "")).startswith("llvmlite"):
            sys.__unraisablehook__(lost)

    sys.unraisablehook = repeat


def interrupt_main_thread() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
