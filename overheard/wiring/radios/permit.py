"""A radio transmits only while its own loop turns and the command that started it runs."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from overheard.lease import TICK_S, Holder, Terms, leased
from overheard.processes import a_parent_is_stopped, is_stopped
from overheard.wiring.radios.drivers import load_driver
from radio.devices.contract import RadioError
from radio.devices.drivers import open_radio

_HUNG_S = 5.0  # longer than a driver waits for its device, so that a pulled cable is named as such
_STOPPED_S = 0.2
_RETRY_S = 1.0
_TRIES_AFTER_DEATH = 3


@contextmanager
def permit(driver: str, address: str, virtual: bool) -> Iterator[Callable[[], None]]:
    """Gives a function to call before the radio starts, and with each block. Mute the radio within.

    The function raises RadioError if the radio must fall silent. If calls cease, the watchdog mutes it.
    """
    terms = Terms(f"{__name__}:mute", (driver, address, virtual), _HUNG_S, _STOPPED_S)
    with leased() as lease:

        def renew() -> None:
            if why := "the command was suspended" if a_parent_is_stopped() else lease.lapse():
                raise RadioError(f"muted, as {why}")
            lease.renew(terms)

        yield _once_a_tick(renew)


@contextmanager
def permit_on_virtual_time() -> Iterator[Callable[[], None]]:
    """That time can stand still while the command is suspended, and so the run need not end."""

    def wait() -> None:
        while a_parent_is_stopped():
            time.sleep(TICK_S)

    yield _once_a_tick(wait)


def _once_a_tick(action: Callable[[], None]) -> Callable[[], None]:
    due_s = 0.0

    def act_if_due() -> None:
        nonlocal due_s
        if (now_s := time.monotonic()) >= due_s:
            due_s = now_s + TICK_S
            action()

    return act_if_due


def mute(holder: Holder, driver: str, address: str, virtual: bool) -> None:
    """In the watchdog. Only one process can open a USB radio, so a suspended one may be woken to close it."""
    tries, woken = _TRIES_AFTER_DEATH, False
    while True:
        try:
            load_driver(driver, virtual)
            open_radio(driver, address).close()
            break
        except RadioError as error:
            fault = error
        if holder.is_gone:
            if virtual:  # it went with the process that served it
                break
            if not (tries := tries - 1):
                print(f"error: a radio may still be on; try overheard off: {fault}", file=sys.stderr)
                break
            time.sleep(_RETRY_S)
            continue
        if is_stopped(holder.pid):
            woken = True
            holder.signal(signal.SIGCONT)
        if holder.lets_go_within(_RETRY_S) and not holder.is_gone:
            break
    if woken and not holder.is_gone:
        holder.signal(signal.SIGSTOP)
