"""Refuses a bench that could harm a radio or leave its band, before any radio is opened."""

from collections.abc import Iterator

from hw_configs.bench import Bench, BenchError, RadioSettings
from hw_configs.catalogue import bands, devices
from radio.devices import pluto, soapy
from radio.devices.contract import RadioError
from radio.units import db_to_amplitude, power_to_db

# Half the modem's band, and what a crystal of 25 ppm adds at 6 GHz.
HALF_WIDTH_HZ = 850e3
DAMAGE_MARGIN_DB = 6.0
# The least loss between two antennas side by side, as a radio's own are. It is our own cautious figure.
ANTENNA_COUPLING_DB = 15.0


def check_bench(bench: Bench) -> None:
    check_devices(bench)
    for check in (_band_faults, _power_faults, _address_faults):
        for fault in check(bench):
            raise BenchError(fault)


def check_devices(bench: Bench) -> None:
    for fault in _device_faults(bench):
        raise BenchError(fault)


def duty_cycle_cap(bench: Bench) -> float:
    return min(bench.max_duty_cycle, bands()[bench.band].max_duty_cycle if bench.connection == "air" else 1.0)


def peak_dbm(bench: Bench, radio: RadioSettings) -> float:
    """The most that can leave it: by its calibration if it has one, and otherwise by the worst case."""
    full_dbm = bench.kind_of(radio).peak_output_dbm if radio.full_scale_dbm is None else radio.full_scale_dbm
    return full_dbm + bench.max_power_of(radio)


def _device_faults(bench: Bench) -> Iterator[str]:
    for name in (
        bench.device,
        *(radio.device for radio in bench.radios.values() if radio.device is not None),
    ):
        if name not in devices():
            usable = ", ".join(known for known, kind in devices().items() if not kind.refusal)
            yield f"unknown device {name}; choose from {usable}"
        elif refusal := devices()[name].refusal:
            yield f"device {name} can fill no role: {refusal}"
    if not bench.radios:
        yield "it lists no radios; add a table such as [radios.pu-tx] for each"


def _band_faults(bench: Bench) -> Iterator[str]:
    if bench.band not in bands():
        yield f"unknown band {bench.band}; choose from {', '.join(bands())}"
    band = bands()[bench.band]
    least_hz, most_hz = band.low_hz + HALF_WIDTH_HZ, band.high_hz - HALF_WIDTH_HZ
    if not least_hz <= bench.frequency_hz <= most_hz:
        yield (
            f"frequency_hz = {bench.frequency_hz:g} puts the signal outside band {bench.band}; "
            f"it must be from {least_hz / 1e6:g}e6 to {most_hz / 1e6:g}e6"
        )


def _power_faults(bench: Bench) -> Iterator[str]:
    peaks_dbm = {name: peak_dbm(bench, radio) for name, radio in bench.radios.items()}
    if bench.connection == "air":
        for name, dbm in peaks_dbm.items():
            if (excess_db := dbm + bench.antenna_gain_dbi - bands()[bench.band].max_eirp_dbm) > 0:
                yield f"{name} could exceed the band's limit; lower max_power_db by {excess_db:.1f}"
        yield from _coupling_faults(bench, peaks_dbm)
    elif bench.attenuation_db is None:
        yield "a cabled bench needs attenuation_db: the least loss from any transmitter to any receiver"
    else:
        # Another program, or a radio that is starting, may send at full gain. Collisions add in amplitude.
        radios = bench.radios.values()
        full_dbm = max(peak_dbm(bench, radio) - bench.max_power_of(radio) for radio in radios)
        capped_dbm = 2 * power_to_db(sum(map(db_to_amplitude, peaks_dbm.values())))
        damage_dbm = min(bench.kind_of(radio).damage_dbm for radio in radios)
        needed_db = max(full_dbm, capped_dbm) - damage_dbm + DAMAGE_MARGIN_DB
        if bench.attenuation_db < needed_db:
            yield (
                f"attenuation_db = {bench.attenuation_db:g} is too little: a receiver is damaged at "
                f"{damage_dbm:g} dBm; fit at least {needed_db:.1f} dB"
            )


def _coupling_faults(bench: Bench, peaks_dbm: dict[str, float]) -> Iterator[str]:
    """Any two antennas may stand as close as a radio's own, so each receiver must bear the strongest."""
    source = max(peaks_dbm, key=peaks_dbm.__getitem__)
    coupled_dbm = peaks_dbm[source] - ANTENNA_COUPLING_DB
    limits_dbm = {name: bench.kind_of(radio).damage_dbm for name, radio in bench.radios.items()}
    sink = min([source, *limits_dbm], key=limits_dbm.__getitem__)
    if (excess_db := coupled_dbm - limits_dbm[sink]) >= 0:
        receiver = "its own receiver" if sink == source else f"the receiver of {sink}"
        yield (
            f"antennas side by side may couple at {ANTENNA_COUPLING_DB:g} dB, so {source} could put "
            f"{coupled_dbm:.1f} dBm into {receiver}, which is damaged at {limits_dbm[sink]:g} dBm; "
            f"lower max_power_db by more than {excess_db:.1f}"
        )


def _address_faults(bench: Bench) -> Iterator[str]:
    owners: dict[str, str] = {}
    for name, radio in bench.radios.items():
        if bench.virtual is not None:
            if radio.address:
                yield f"radios.{name} has an address, but [virtual] makes it virtual; remove one of them"
            continue
        if not radio.address:
            yield f"radios.{name}.address is empty, and no radio is searched for; fill it in, in a copy"
        try:
            if bench.kind_of(radio).driver == "pluto":
                pluto.check_address(radio.address)
            elif (driver := soapy.driver_of(radio.address)) in devices() and devices()[driver].refusal:
                yield f"radios.{name} can fill no role: {devices()[driver].refusal}"
        except RadioError as error:
            yield f"radios.{name}.address: {error}"
        if (owner := owners.setdefault(radio.address, name)) != name:
            yield f"radios.{owner} and radios.{name} have one address; to share a radio, give it both roles"
