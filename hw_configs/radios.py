"""Opens, tunes and mutes the radios of a bench. Nothing here transmits.

An `address` is that of a virtual radio, which stands in for the bench's own.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from hw_configs.bench import Bench
from radio.devices.contract import Radio, RadioError, Tuning
from radio.devices.drivers import TIMEOUT_S, open_radio
from radio.streaming.stream import queue_blocks
from radio.units import samples_in


def open_muted(bench: Bench, name: str, address: str | None = None, timeout_s: float = TIMEOUT_S) -> Radio:
    settings = bench.radios[name]
    antennas = ("", "") if address else (bench.tx_port, bench.rx_port)
    driver = bench.kind_of(settings).driver
    return open_radio(driver, address or settings.address, timeout_s, settings.timed, antennas)


@contextmanager
def tuned(
    bench: Bench, name: str, address: str | None, turnaround_samples: int, timeout_s: float = TIMEOUT_S
) -> Iterator[Radio]:
    """Still muted. An error within is not hidden by a radio that then cannot be reached."""
    settings, block_samples = bench.radios[name], samples_in(bench.block_s)
    radio = open_muted(bench, name, address, timeout_s)
    try:
        depth = queue_blocks(turnaround_samples, block_samples)
        power_db, gain_db = bench.max_power_of(settings), bench.rx_gain_of(settings)
        radio.tune(Tuning(bench.frequency_hz, power_db, gain_db, block_samples, depth))
        yield radio
    except BaseException:
        with suppress(RadioError):
            radio.close()
        raise
    radio.close()


def radio_faults(bench: Bench, addresses: Mapping[str, str | None], turnaround_s: float) -> dict[str, str]:
    """Opens and tunes each of these radios in turn, and says what is wrong with any."""
    faults, owners = {}, dict[str, str]()
    for name, address in addresses.items():
        try:
            with tuned(bench, name, address, samples_in(turnaround_s)) as radio:
                if radio.serial and (owner := owners.setdefault(radio.serial, name)) != name:
                    faults[name] = f"its address leads to the same radio as {owner}'s; give each its own"
        except RadioError as error:
            faults[name] = str(error)
    return faults


def mute_all(bench: Bench, names: Iterable[str]) -> dict[str, str]:
    """Tries every radio. Gives each one's fault, which is empty if it is now muted."""
    faults = dict.fromkeys(names, "")
    for name in faults:
        try:
            open_muted(bench, name).close()
        except RadioError as error:
            faults[name] = str(error)
    return faults
