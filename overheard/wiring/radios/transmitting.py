"""The only way to a radio that transmits: armed, under a permit, and within the bench's limits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from hw_configs.radios import tuned
from hw_configs.safety import duty_cycle_cap
from overheard.errors import InputError
from overheard.wiring.radios.drivers import load_driver
from overheard.wiring.radios.permit import permit, permit_on_virtual_time
from overheard.wiring.radios.rig import Rig
from radio.devices import arming
from radio.devices.contract import RadioError
from radio.devices.drivers import TIMEOUT_S
from radio.streaming.limits import TransmitLimits
from radio.streaming.stream import MAX_TURNAROUND_S, RadioStream
from radio.units import samples_in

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


@contextmanager
def streaming(
    rig: Rig, name: str, address: str | None, turnaround_samples: int | None
) -> Iterator[RadioStream]:
    """Given no turnaround, it finds the least that holds."""
    require_arming(rig)
    settings = rig.bench.radios[name]
    driver, is_virtual = rig.bench.kind_of(settings).driver, rig.virtual is not None
    timeout_s = TIMEOUT_S if rig.on_wall_clock else _VIRTUAL_TIMEOUT_S
    longest_samples = turnaround_samples or samples_in(MAX_TURNAROUND_S)
    with (
        permit(driver, address or settings.address, is_virtual)
        if rig.on_wall_clock
        else permit_on_virtual_time() as renew,
        tuned(rig.bench, name, address, longest_samples, timeout_s) as radio,
    ):
        limits = TransmitLimits(duty_cycle_cap(rig.bench))
        yield RadioStream(radio, name, turnaround_samples or 0, limits, renew, not turnaround_samples)
