"""Opens a rig's radios, and sees to it that each ends muted."""

import gc
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

from hw_configs.bench import Bench
from hw_configs.safety import duty_cycle_cap
from overheard.bench import arming
from overheard.bench.drivers import load_driver, open_radio
from overheard.bench.permit import permit, permit_on_virtual_time
from overheard.bench.rig import Rig
from overheard.errors import InputError
from radio.devices.contract import Radio, RadioError, Tuning
from radio.streaming.limits import TransmitLimits
from radio.streaming.stream import MAX_TURNAROUND_S, RadioStream, queue_blocks
from radio.units import samples_in

Result = TypeVar("Result")

_TIMEOUT_S = 2.5
# On virtual time a read lasts until the slowest node has caught up, or the air's host ends it.
_VIRTUAL_TIMEOUT_S = 86_400.0


def require_arming(rig: Rig) -> None:
    if rig.virtual is None and not arming.is_armed():
        bench = rig.bench
        raise InputError(
            f"the bench {rig.path} would transmit at {bench.frequency_hz / 1e6:g} MHz "
            f"{'over the air' if bench.connection == 'air' else 'into its cables'}; "
            f"to allow that, add --arm or set {arming.VARIABLE}=1"
        )


def require_drivers(rig: Rig, radios: Iterable[str]) -> None:
    try:
        for driver in {rig.bench.kind_of(rig.bench.radios[name]).driver for name in radios}:
            load_driver(driver, rig.virtual is not None)
    except RadioError as error:
        raise InputError(str(error)) from None


def open_muted(bench: Bench, name: str, address: str | None = None, timeout_s: float = _TIMEOUT_S) -> Radio:
    """`address` is that of a virtual radio."""
    settings = bench.radios[name]
    antennas = ("", "") if address else (bench.tx_port, bench.rx_port)
    driver = bench.kind_of(settings).driver
    return open_radio(driver, address or settings.address, timeout_s, settings.timed, antennas)


@contextmanager
def tuned(rig: Rig, name: str, address: str | None, turnaround_samples: int) -> Iterator[Radio]:
    """Still muted. An error within is not hidden by a radio that then cannot be reached."""
    bench, settings = rig.bench, rig.bench.radios[name]
    radio = open_muted(bench, name, address, _TIMEOUT_S if rig.on_wall_clock else _VIRTUAL_TIMEOUT_S)
    try:
        depth = queue_blocks(turnaround_samples, rig.block_samples)
        power_db, gain_db = bench.max_power_of(settings), bench.rx_gain_of(settings)
        radio.tune(Tuning(bench.frequency_hz, power_db, gain_db, rig.block_samples, depth))
        yield radio
    except BaseException:
        with suppress(RadioError):
            radio.close()
        raise
    radio.close()


@contextmanager
def streaming(
    rig: Rig, name: str, address: str | None, turnaround_samples: int | None
) -> Iterator[RadioStream]:
    """The only way to a radio that transmits. Given no turnaround, it finds the least that holds."""
    require_arming(rig)
    settings = rig.bench.radios[name]
    driver, is_virtual = rig.bench.kind_of(settings).driver, rig.virtual is not None
    with (
        permit(driver, address or settings.address, is_virtual, _TIMEOUT_S)
        if rig.on_wall_clock
        else permit_on_virtual_time() as renew,
        tuned(rig, name, address, turnaround_samples or samples_in(MAX_TURNAROUND_S)) as radio,
    ):
        limits = TransmitLimits(duty_cycle_cap(rig.bench))
        yield RadioStream(radio, name, turnaround_samples or 0, limits, renew, not turnaround_samples)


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
