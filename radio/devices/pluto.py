"""An ADALM-Pluto with stock firmware: pyadi-iio for its settings, and libiio's buffers for its streams."""

import contextlib
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from radio.devices.contract import FILTER_BANDWIDTH_HZ, RadioError, Tuning
from radio.frontend import Samples
from radio.units import SAMPLE_RATE_HZ

# Anything less than a whole address makes libiio search USB and the network.
_ADDRESS = re.compile(r"ip:[A-Za-z0-9][\w.-]*(:\d{1,5})?|usb:\d+\.\d+\.\d+", re.ASCII)
_RX_FULL_SCALE = 2048
_DAC_FULL_SCALE, _DAC_SHIFT = 2047, 4  # the converter takes the top 12 bits of 16
_MUTED_DB, _GAIN_STEP_DB = -89.75, 0.25
_STATUS_REGISTER, _OVERFLOW, _UNDERFLOW = 0x80000088, 4, 1
_RX_LO, _TX_LO = "altvoltage0", "altvoltage1"
_TONE_GENERATORS = 4
_CALIBRATE_ON_REQUEST, _CALIBRATE_NOW = "manual_tx_quad", "tx_quad"


def check_address(address: str) -> None:
    if not _ADDRESS.fullmatch(address):
        raise RadioError(f"{address!r} is not a Pluto's whole address: write ip:HOST, or usb:BUS.PORT.5")


def load_library() -> tuple[Any, Any]:
    """The modules `adi` and `iio`."""
    install = f"{sys.executable} -m pip install pyadi-iio 'pylibiio>=0.25,<1'"
    try:
        import adi
        import iio
    except ImportError as error:
        raise RadioError(f"pyadi-iio cannot be loaded ({error}); run: {install}") from None
    except (OSError, AttributeError, TypeError) as error:
        raise RadioError(
            f"pylibiio finds no libiio of its own major version ({error}); "
            f"run: sudo apt-get install libiio0 && {install}"
        ) from None
    if iio.version[0] != 0:
        raise RadioError(f"libiio 1.x sends each block one call late; install libiio0 and run: {install}")
    return adi, iio


class Pluto:
    timed = False

    def __init__(self, address: str, timeout_s: float) -> None:
        check_address(address)
        adi, self._iio = load_library()
        self._address = address
        self._rx_buffer = self._tx_buffer = None
        self._found_calibration_mode: str | None = None
        try:
            self._sdr = adi.Pluto(uri=address)
        except Exception as error:
            raise RadioError(
                f"no Pluto answers at {address} ({error.__context__ or error}); check its cable and address"
            ) from None
        context = self._sdr.ctx
        self.serial: str = context.attrs.get("hw_serial", "")
        self._phy = context.find_device("ad9361-phy")
        self._adc = context.find_device("cf-ad9361-lpc")
        self._dac = context.find_device("cf-ad9361-dds-core-lpc")
        with self._failing_as("did not answer"):
            context.set_timeout(round(1000 * timeout_s))
            self._mute()

    def tune(self, tuning: Tuning) -> None:
        sdr, self._tuning, self.block_samples = self._sdr, tuning, tuning.block_samples
        if tuning.max_power_db < _MUTED_DB:
            raise RadioError(f"a Pluto cannot go below max_power_db = {_MUTED_DB}")
        with self._failing_as(f"refused to tune to {tuning.frequency_hz / 1e6:g} MHz"):
            self._put_off_calibration()
            # An oscillator that an earlier program powered down stays so, whatever else is set.
            self._power_down(_RX_LO, False)
            sdr.sample_rate = SAMPLE_RATE_HZ
            sdr.rx_rf_bandwidth = FILTER_BANDWIDTH_HZ
            sdr.rx_lo = round(tuning.frequency_hz)
            sdr.loopback = 0
            sdr.gain_control_mode_chan0 = "manual"
            gains = self._phy.find_channel("voltage0", False).attrs["hardwaregain_available"].value
            least_db, _, most_db = map(float, gains.strip("[] ").split())
            if not least_db <= tuning.rx_gain_db <= most_db:
                raise RadioError(f"rx_gain_db must be from {least_db:g} to {most_db:g} at this frequency")
            sdr.rx_hardwaregain_chan0 = float(round(tuning.rx_gain_db))

    def start(self) -> None:
        with self._failing_as("did not start streaming"):
            self._power_down(_TX_LO, False)
            self._sdr.tx_lo = round(self._tuning.frequency_hz)
            self._sdr.tx_rf_bandwidth = FILTER_BANDWIDTH_HZ
            self._phy.attrs["calib_mode"].value = _CALIBRATE_NOW
            self._sdr.tx_hardwaregain_chan0 = _GAIN_STEP_DB * math.floor(
                self._tuning.max_power_db / _GAIN_STEP_DB
            )
            self._tx_buffer = self._open_buffer(self._dac, is_output=True)
            # Made last, so that no block in its queue is older than a setting.
            self._rx_buffer = self._open_buffer(self._adc, is_output=False)

    def read(self) -> tuple[None, Samples]:
        assert self._rx_buffer is not None
        with self._failing_as("stopped receiving"):
            self._rx_buffer.refill()
            counts = np.frombuffer(self._rx_buffer.read(), np.int16)
        return None, np.multiply(counts, 1 / _RX_FULL_SCALE, dtype=np.float32).view(np.complex64)

    def write(self, samples: Samples, start: int | None) -> None:
        assert self._tx_buffer is not None
        counts = np.rint(samples.view(np.float32) * _DAC_FULL_SCALE).astype(np.int16) << _DAC_SHIFT
        with self._failing_as("stopped transmitting"):
            self._tx_buffer.write(bytearray(counts))
            self._tx_buffer.push()

    def has_slipped(self) -> bool:
        slipped = False
        with self._failing_as("did not give its status"):
            for device, flag in ((self._adc, _OVERFLOW), (self._dac, _UNDERFLOW)):
                status = device.reg_read(_STATUS_REGISTER)
                if status & flag:
                    device.reg_write(_STATUS_REGISTER, status)
                    slipped = True
        return slipped

    def close(self) -> None:
        try:
            with self._failing_as("could not be muted"):
                self._mute()
                if self._found_calibration_mode is not None:  # the mode outlives the program
                    self._phy.attrs["calib_mode"].value = self._found_calibration_mode
        finally:
            # A buffer that outlives its context crashes the interpreter.
            for buffer in (self._tx_buffer, self._rx_buffer):
                if buffer is not None:
                    buffer.__del__()
                    buffer._buffer = None
            self._rx_buffer = self._tx_buffer = None
            self._phy = self._adc = self._dac = self._sdr = None

    def _mute(self) -> None:
        self._sdr.tx_hardwaregain_chan0 = _MUTED_DB
        self._power_down(_TX_LO, True)
        # The converter goes back to these whenever it has no buffer.
        self._sdr.dds_scales = [0] * _TONE_GENERATORS

    def _put_off_calibration(self) -> None:
        """In any other mode a new rate or bandwidth, even the receiver's, makes the chip radiate a tone."""
        mode = self._phy.attrs["calib_mode"]
        self._found_calibration_mode = self._found_calibration_mode or mode.value.split()[0]
        mode.value = _CALIBRATE_ON_REQUEST
        # The driver takes a mode that it does not know without complaint.
        if not mode.value.startswith(_CALIBRATE_ON_REQUEST):
            raise RadioError(f"the Pluto at {self._address} cannot tune in silence; update its firmware")

    def _power_down(self, oscillator: str, down: bool) -> None:
        self._phy.find_channel(oscillator, True).attrs["powerdown"].value = str(int(down))

    def _open_buffer(self, device: Any, is_output: bool) -> Any:
        device.set_kernel_buffers_count(self._tuning.queue_blocks)
        for name in ("voltage0", "voltage1"):
            device.find_channel(name, is_output).enabled = True
        return self._iio.Buffer(device, self.block_samples)

    @contextlib.contextmanager
    def _failing_as(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RadioError(f"the Pluto at {self._address} {what} ({error.strerror or error})") from None
