"""Loads a radio's driver. The watchdog imports this when it must mute one, so it imports little."""

from radio.devices import pluto, soapy
from radio.devices.contract import Radio


def load_driver(driver: str, virtual: bool) -> None:
    (pluto if driver == "pluto" else soapy).load_library()
    if driver == "soapy" and virtual:
        from sim_backend.virtual.soapy import load_module

        load_module()


def open_radio(
    driver: str, address: str, timeout_s: float, timed: bool = True, antennas: tuple[str, str] = ("", "")
) -> Radio:
    """Muted."""
    if driver == "pluto":
        return pluto.Pluto(address, timeout_s)
    return soapy.Soapy(address, timeout_s, timed, antennas)
