"""Loads a radio's driver. The watchdog imports this when it must mute one, so it imports little."""

from radio.devices import pluto, soapy


def load_driver(driver: str, virtual: bool) -> None:
    (pluto if driver == "pluto" else soapy).load_library()
    if driver == "soapy" and virtual:
        from sim_backend.virtual.soapy import load_module

        load_module()
