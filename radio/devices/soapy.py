"""Any full-duplex radio that SoapySDR drives: timed bursts if it has hardware time, else endless streams."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from radio.devices.contract import FILTER_BANDWIDTH_HZ, RadioError, Tuning
from radio.frontend import Samples
from radio.units import SAMPLE_RATE_HZ

_SYSTEM_PACKAGES = "/usr/lib/python3/dist-packages"
_TX, _RX = 0, 1
_END_BURST, _HAS_TIME = 2, 4
_TIMEOUT, _OVERFLOW, _NOT_SUPPORTED, _TIME_ERROR, _UNDERFLOW = -1, -4, -5, -6, -7
_SAMPLE_NS = 1_000_000_000 // SAMPLE_RATE_HZ
_CALL_TIMEOUT_US = 100_000
_MAX_RATE_ERROR = 1e-6
_MAX_STATUS_EVENTS = 64


def driver_of(address: str) -> str:
    """Raises unless the address names a driver, as SoapySDR would otherwise search with all that it has."""
    pairs = (part.partition("=") for part in address.split(","))
    driver = {key.strip(): value.strip() for key, _, value in pairs}.get("driver")
    if not driver:
        raise RadioError(f"{address!r} names no driver: write, for example, driver=uhd,serial=NUMBER")
    if driver == "plutosdr":
        raise RadioError(
            "SoapySDR's Pluto driver hides overflows, and sends a second Pluto's samples to the first: "
            'write device = "pluto" and an ip: or usb: address'
        )
    return driver


def load_library() -> Any:
    """The binding is not on PyPI, so a virtual environment borrows the system's, and nothing else of it."""
    sys.path.append(_SYSTEM_PACKAGES)
    try:
        import SoapySDR
    except ImportError as error:
        raise RadioError(
            f"SoapySDR cannot be loaded ({error}); run: sudo apt-get install --no-install-recommends "
            "python3-soapysdr, which fits only the system's version of Python, or use conda-forge's soapysdr"
        ) from None
    finally:
        sys.path.remove(_SYSTEM_PACKAGES)
    return SoapySDR


class Soapy:
    def __init__(
        self, address: str, timeout_s: float, use_time: bool = True, antennas: tuple[str, str] = ("", "")
    ) -> None:
        """`antennas` are the transmitter's and the receiver's ports; if empty, the driver chooses."""
        driver = driver_of(address)
        library = load_library()
        self._address, self._timeout_s, self._antennas = address, timeout_s, antennas
        self._streams: dict[int, Any] = {}
        self._slipped = False
        with self._failing_as(
            f"was not found; check its cable, and that the module for {driver} is installed"
        ):
            self._device = device = library.Device(address)  # some builds match no dictionary
        with self._failing_as("did not answer"):
            self.serial: str = dict(device.getHardwareInfo()).get("serial", "")
            self.timed = use_time and bool(device.hasHardwareTime())
            self._transmits = device.getNumChannels(_TX) > 0
            self._mute()

    def tune(self, tuning: Tuning) -> None:
        device, self.block_samples = self._device, tuning.block_samples
        self._frequency_hz = tuning.frequency_hz
        with self._failing_as("refused a setting"):
            if not self._transmits or not device.getNumChannels(_RX):
                raise self._error("cannot both transmit and receive, which every role must")
            if not device.getFullDuplex(_TX, 0):
                raise self._error("is half duplex, and takes far longer to switch than a slot allows")
            for direction, antenna in enumerate(self._antennas):
                self._prepare(direction, antenna)
            self._tune_direction(_RX)
            rx_gains, tx_gains = device.getGainRange(_RX, 0), device.getGainRange(_TX, 0)
            if not rx_gains.minimum() <= tuning.rx_gain_db <= rx_gains.maximum():
                raise self._error(f"needs rx_gain_db from {rx_gains.minimum():g} to {rx_gains.maximum():g}")
            self._tx_gain_db = tx_gains.maximum() + tuning.max_power_db
            if self._tx_gain_db < tx_gains.minimum():
                raise self._error(
                    f"cannot go below max_power_db = {tx_gains.minimum() - tx_gains.maximum():g}"
                )
            if device.hasGainMode(_RX, 0):
                device.setGainMode(_RX, 0, False)
            device.setGain(_RX, 0, float(tuning.rx_gain_db))

    def start(self) -> None:
        device = self._device
        with self._failing_as("did not start streaming"):
            # Not before now: a driver may calibrate the transmitter when it is tuned, with a tone.
            self._tune_direction(_TX)
            # A driver may round the gain up to its next step.
            for below_db in (0.0, 0.25, 0.5, 1.0):
                device.setGain(_TX, 0, self._tx_gain_db - below_db)
                if device.getGain(_TX, 0) <= self._tx_gain_db + 1e-6:
                    break
            else:
                raise self._error("did not keep its transmit gain under the cap")
            for direction in (_TX, _RX):
                self._streams[direction] = device.setupStream(direction, "CF32")
            self._tx_mtu = int(device.getStreamMTU(self._streams[_TX]))
            if not self.timed:
                # Some drivers hold back a transfer until it is full.
                self.block_samples = -(-self.block_samples // self._tx_mtu) * self._tx_mtu
            for stream in self._streams.values():
                if (code := device.activateStream(stream)) < 0:
                    raise self._error(f"did not start streaming (code {code})")

    def read(self) -> tuple[int | None, Samples]:
        block = np.empty(self.block_samples, np.complex64)
        start, filled, deadline = 0, 0, time.monotonic() + self._timeout_s
        while filled < len(block):
            result = self._device.readStream(
                self._streams[_RX], [block[filled:]], len(block) - filled, timeoutUs=_CALL_TIMEOUT_US
            )
            count = self._moved(result.ret, deadline, "stopped receiving")
            if count and self.timed and result.flags & _HAS_TIME:
                first = (result.timeNs + _SAMPLE_NS // 2) // _SAMPLE_NS
                if first != start + filled:
                    block[:count] = block[filled : filled + count]
                    start, filled = first, 0
            elif count and self.timed and not filled:
                raise self._error("gives no time with its samples; set timed = false")
            filled += count
        return start if self.timed else None, block

    def write(self, samples: Samples, start: int | None) -> None:
        samples = np.ascontiguousarray(samples, np.complex64)  # the binding takes a bare pointer
        done, deadline = 0, time.monotonic() + self._timeout_s
        while done < len(samples):
            count, flags, time_ns = min(len(samples) - done, self._tx_mtu), 0, 0
            if start is not None:
                flags = (0 if done else _HAS_TIME) | (_END_BURST if done + count == len(samples) else 0)
                time_ns = int(start) * _SAMPLE_NS
            result = self._device.writeStream(
                self._streams[_TX], [samples[done:]], count, flags, time_ns, _CALL_TIMEOUT_US
            )
            done += self._moved(result.ret, deadline, "stopped transmitting")
            if result.ret == _TIME_ERROR:
                return

    def has_slipped(self) -> bool:
        for _ in range(_MAX_STATUS_EVENTS):
            code = self._device.readStreamStatus(self._streams[_TX], 0).ret
            if code in (_TIMEOUT, _NOT_SUPPORTED):
                break
            self._slipped |= code < 0
        slipped, self._slipped = self._slipped, False
        return slipped

    def close(self) -> None:
        with self._failing_as("could not be muted"), contextlib.ExitStack() as cleanup:
            cleanup.callback(self._device.close)
            for stream in self._streams.values():
                cleanup.callback(self._device.closeStream, stream)
                cleanup.callback(self._device.deactivateStream, stream)
            self._mute()

    def _prepare(self, direction: int, antenna: str) -> None:
        device, frequency_hz = self._device, self._frequency_hz
        ranges = device.getFrequencyRange(direction, 0)
        if not any(each.minimum() <= frequency_hz <= each.maximum() for each in ranges):
            raise self._error(f"cannot tune to {frequency_hz / 1e6:g} MHz")
        if antenna:
            if antenna not in (ports := device.listAntennas(direction, 0)):
                raise self._error(f"has no port {antenna}, only {', '.join(ports)}")
            device.setAntenna(direction, 0, antenna)
        device.setSampleRate(direction, 0, float(SAMPLE_RATE_HZ))
        if abs((rate_hz := device.getSampleRate(direction, 0)) / SAMPLE_RATE_HZ - 1) > _MAX_RATE_ERROR:
            raise self._error(f"samples at {rate_hz:.0f} Hz when asked for {SAMPLE_RATE_HZ}")

    def _tune_direction(self, direction: int) -> None:
        device = self._device
        # No filter may be narrower than the signal; some devices have none this narrow.
        least_hz = min((each.minimum() for each in device.getBandwidthRange(direction, 0)), default=None)
        if least_hz is not None:
            device.setBandwidth(direction, 0, max(float(FILTER_BANDWIDTH_HZ), least_hz))
        device.setFrequency(direction, 0, float(self._frequency_hz))

    def _mute(self) -> None:
        if self._transmits:
            self._device.setGain(_TX, 0, self._device.getGainRange(_TX, 0).minimum())

    def _moved(self, code: int, deadline: float, what: str) -> int:
        """The samples that a stream call moved."""
        if code > 0:
            return code
        if code in (_OVERFLOW, _UNDERFLOW, _TIME_ERROR):
            self._slipped = True
        elif code not in (0, _TIMEOUT):
            raise self._error(f"{what} (code {code})")
        if time.monotonic() > deadline:
            raise self._error(f"{what} (nothing moved for {self._timeout_s:g} s)")
        return 0

    def _error(self, what: str) -> RadioError:
        return RadioError(f"the radio at {self._address} {what}")

    @contextlib.contextmanager
    def _failing_as(self, what: str) -> Iterator[None]:
        try:
            yield
        except RadioError:
            raise
        except RuntimeError as error:
            raise self._error(f"{what} ({error})") from None
