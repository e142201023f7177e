"""Checks the driver libraries, and a bench's radios. Nothing transmits."""

import importlib.metadata
from collections.abc import Iterator
from typing import NamedTuple

from hw_configs.radios import radio_faults
from overheard.scenario.model import Scenario
from overheard.wiring.radios.drivers import load_driver
from overheard.wiring.radios.rig import Rig, rig_of
from overheard.wiring.radios.virtual import radios_served
from radio.devices import pluto, soapy
from radio.devices.contract import RadioError


class Finding(NamedTuple):
    subject: str
    ok: bool
    detail: str  # of a fault, its cause and its fix


def examine(scenario: Scenario) -> list[Finding]:
    """Without a bench, every library; with one, the libraries that it needs and then its radios."""
    if scenario.hardware.bench is None:
        return [_library("pluto", False), _library("soapy", False), _library("soapy", True)]
    rig = rig_of(scenario)
    drivers = sorted({rig.bench.kind_of(radio).driver for radio in rig.bench.radios.values()})
    findings = [_library(driver, rig.virtual is not None) for driver in drivers]
    return [*findings, *_radios(scenario, rig)] if all(each.ok for each in findings) else findings


def _library(driver: str, virtual: bool) -> Finding:
    subject = "Pluto libraries" if driver == "pluto" else "virtual SoapySDR radio" if virtual else "SoapySDR"
    try:
        load_driver(driver, virtual)
    except RadioError as error:
        return Finding(subject, False, str(error))
    if driver == "soapy":
        return Finding(subject, True, f"SoapySDR {soapy.load_library().getLibVersion()}")
    major, minor, _ = pluto.load_library()[1].version
    packages = (f"{name} {importlib.metadata.version(name)}" for name in ("pyadi-iio", "pylibiio"))
    return Finding(subject, True, f"{', '.join(packages)}, libiio {major}.{minor}")


def _radios(scenario: Scenario, rig: Rig) -> Iterator[Finding]:
    names = list(rig.bench.radios if rig.virtual is None else rig.roles)
    with radios_served(scenario, rig) as served:
        faults = radio_faults(rig.bench, {name: served.address(name) for name in names}, rig.turnaround_s)
    for name in names:
        well = f"tunes to {rig.bench.frequency_hz / 1e6:g} MHz, and is muted"
        yield Finding(f"radio {name}", name not in faults, faults.get(name, well))
