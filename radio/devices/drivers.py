"""Opens a radio by the name of its driver."""

from radio.devices import pluto, soapy
from radio.devices.contract import Radio

TIMEOUT_S = 2.5


def open_radio(
    driver: str,
    address: str,
    timeout_s: float = TIMEOUT_S,
    timed: bool = True,
    antennas: tuple[str, str] = ("", ""),
) -> Radio:
    """Muted."""
    if driver == "pluto":
        return pluto.Pluto(address, timeout_s)
    return soapy.Soapy(address, timeout_s, timed, antennas)
