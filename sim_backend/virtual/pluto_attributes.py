"""A Pluto's IIO devices and attributes, with its ranges and steps. A refused value raises ValueError."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, tostring

from sim_backend.virtual.transceiver import Transceiver

PHY, DAC, ADC = "iio:device0", "iio:device1", "iio:device2"
Key = tuple[str, str, str, str]  # device; INPUT, OUTPUT, DEBUG or nothing; channel; attribute

_NAMES = {PHY: "ad9361-phy", DAC: "cf-ad9361-dds-core-lpc", ADC: "cf-ad9361-lpc"}
_SAMPLE_FORMATS = {ADC: "le:S12/16>>0", DAC: "le:S16/16>>0"}
_STATUS_REGISTER, _OVERFLOW, _UNDERFLOW = 0x80000088, 4, 1
_LEAST_RATE_HZ, _LEAST_UNFILTERED_RATE_HZ, _MOST_RATE_HZ = 520_833, 2_083_333, 61_440_000

_RX, _TX = (PHY, "INPUT", "voltage0"), (PHY, "OUTPUT", "voltage0")
_RX_LO, _TX_LO = (PHY, "OUTPUT", "altvoltage0"), (PHY, "OUTPUT", "altvoltage1")
_FILTER_ON: Key = (PHY, "INPUT", "out", "voltage_filter_fir_en")
_CALIBRATION_MODE: Key = (PHY, "", "", "calib_mode")
_CALIBRATION_MODES = ("auto", "manual", "manual_tx_quad")
# Only in the last mode does a change of these leave the transmitter's calibration alone.
_RECALIBRATING = ("sampling_frequency", "rf_bandwidth", "voltage_filter_fir_en")
_TONES = [(DAC, "OUTPUT", f"altvoltage{number}") for number in range(4)]
_TX_PATH_RATES = "BBPLL:983040000 DAC:122880000 T2:122880000 T1:61440000 TF:30720000 TXSAMP:30720000"

# As an earlier program might have left it: gain control automatic, both oscillators down, tones set.
_FOUND: dict[Key, str] = {
    (*_RX, "gain_control_mode"): "slow_attack",
    (*_RX, "hardwaregain"): "71.000000 dB",
    (*_RX, "hardwaregain_available"): "[-3 1 71]",
    (*_TX, "hardwaregain"): "-10.000000 dB",
    **{(*side, "rf_bandwidth"): "18000000" for side in (_RX, _TX)},
    **{(*side, "sampling_frequency"): "30720000" for side in (_RX, _TX)},
    **{(*oscillator, "frequency"): "2400000000" for oscillator in (_RX_LO, _TX_LO)},
    **{(*oscillator, "powerdown"): "1" for oscillator in (_RX_LO, _TX_LO)},
    _FILTER_ON: "0",
    _CALIBRATION_MODE: "auto",
    (PHY, "", "", "filter_fir_config"): "FIR Rx: 0,0 Tx: 0,0",
    (PHY, "", "", "tx_path_rates"): _TX_PATH_RATES,
    (PHY, "DEBUG", "", "loopback"): "0",
    **{(*tone, "raw"): "1" for tone in _TONES},
    **{(*tone, "scale"): "0.25" for tone in _TONES},
    **{(device, "DEBUG", "", "direct_reg_access"): "0x0" for device in (ADC, DAC)},
}


class PlutoAttributes:
    def __init__(self, transceiver: Transceiver) -> None:
        self._transceiver, self._knobs = transceiver, transceiver.knobs
        self._values = dict(_FOUND)
        self._knobs.tones_on = True

    def xml(self) -> bytes:
        context = Element("context", name="network", description="virtual Pluto")
        SubElement(context, "context-attribute", name="hw_serial", value=f"virtual-{self._transceiver.name}")
        places: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for device, kind, channel, attribute in self._values:
            places[device, kind, channel].append(attribute)
        for device, name in _NAMES.items():
            parent = SubElement(context, "device", id=device, name=name)
            for number in range(2 * (device in _SAMPLE_FORMATS)):
                kind = "input" if device == ADC else "output"
                scanned = SubElement(parent, "channel", id=f"voltage{number}", type=kind)
                SubElement(scanned, "scan-element", index=str(number), format=_SAMPLE_FORMATS[device])
            for (owner, kind, channel), attributes in places.items():
                if owner == device:
                    holder = (
                        SubElement(parent, "channel", id=channel, type=kind.lower()) if channel else parent
                    )
                    for attribute in attributes:
                        SubElement(
                            holder, "debug-attribute" if kind == "DEBUG" else "attribute", name=attribute
                        )
        return _PROLOGUE + tostring(context)

    def read(self, key: Key) -> str:
        if key[3] == "direct_reg_access" and int(self._values[key], 0) == _STATUS_REGISTER:
            return hex(self._status(key[0], clear=False))
        return self._values[key]

    def write(self, key: Key, text: str) -> None:
        if key not in self._values or key[3].endswith("_available"):
            raise KeyError(key)
        before, self._values[key] = self._values[key], self._applied(key, text)
        is_held = self._values[_CALIBRATION_MODE] == "manual_tx_quad"
        if key[3] in _RECALIBRATING and self._values[key] != before and not is_held:
            self._transceiver.calibrate_tx()
        self._knobs.tones_on = any(float(self._values[*tone, "scale"]) for tone in _TONES)

    def _applied(self, key: Key, text: str) -> str:
        knobs, place = self._knobs, key[:3]
        match key[3]:
            case "hardwaregain" if place == _TX:
                knobs.tx_gain_db = round(4 * _within(text, -89.75, 0)) / 4
                return f"{knobs.tx_gain_db:f} dB"
            case "hardwaregain":
                if self._values[*_RX, "gain_control_mode"] != "manual":
                    raise ValueError(text)
                least, _, most = self._values[*_RX, "hardwaregain_available"].strip("[]").split()
                knobs.rx_gain_db = round(_within(text, int(least), int(most)))
                return f"{knobs.rx_gain_db:f} dB"
            case "frequency" if place == _TX_LO:
                is_automatic = self._values[_CALIBRATION_MODE] == "auto"
                self._transceiver.tune_tx(_within(text, 325e6, 3800e6), recalibrates=is_automatic)
            case "frequency":
                knobs.rx_frequency_hz = _within(text, 325e6, 3800e6)
                gains = "[-1 1 73]" if knobs.rx_frequency_hz < 1.3e9 else "[-3 1 71]"
                self._values[*_RX, "hardwaregain_available"] = gains
            case "powerdown" if place == _TX_LO:
                knobs.tx_lo_on = not int(text)
            case "powerdown":
                knobs.rx_lo_on = not int(text)
            case "sampling_frequency":
                least_hz = _LEAST_RATE_HZ if self._values[_FILTER_ON] == "1" else _LEAST_UNFILTERED_RATE_HZ
                knobs.sample_rate_hz = _within(text, least_hz, _MOST_RATE_HZ)
                self._values[*_RX, key[3]] = self._values[*_TX, key[3]] = text
            case "rf_bandwidth":
                _within(text, 200e3, 20e6)
            case "calib_mode" if text not in _CALIBRATION_MODES:
                if text == "tx_quad":
                    self._transceiver.calibrate_tx()
                return self._values[key]  # the driver ignores a word that it does not know
            case "scale":
                _within(text, 0, 1)
            case "gain_control_mode" if text not in ("manual", "slow_attack", "fast_attack", "hybrid"):
                raise ValueError(text)
            case "direct_reg_access":
                register, *values = (int(word, 0) for word in text.split())
                if register == _STATUS_REGISTER and any(values):
                    self._status(key[0], clear=True)
                return hex(register)
        return text

    def _status(self, device: str, clear: bool) -> int:
        if device == ADC:
            return _OVERFLOW * self._transceiver.overflowed(clear)
        return _UNDERFLOW * self._transceiver.underflowed(clear)


def _within(text: str, least: float, most: float) -> float:
    if not least <= (value := float(text)) <= most:
        raise ValueError(text)
    return value


def _declaration(element: str, children: str, *attributes: str) -> str:
    listed = " ".join(f"{attribute} CDATA #IMPLIED" for attribute in attributes)
    return f"<!ELEMENT {element} {children}><!ATTLIST {element} {listed}>"


# libiio validates the description, and complains on standard error if it has no document type.
_PROLOGUE = (
    '<?xml version="1.0" encoding="utf-8"?><!DOCTYPE context ['
    + _declaration("context", "ANY", "name", "description")
    + _declaration("context-attribute", "EMPTY", "name", "value")
    + _declaration("device", "ANY", "id", "name")
    + _declaration("channel", "ANY", "id", "type")
    + _declaration("scan-element", "EMPTY", "index", "format")
    + _declaration("attribute", "EMPTY", "name")
    + _declaration("debug-attribute", "EMPTY", "name")
    + "]>"
).encode()
