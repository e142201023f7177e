"""A virtual SoapySDR radio: the far end of soapy_module.cpp, and the building of that module."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from radio.devices.contract import RadioError
from radio.devices.soapy import load_library
from sim_backend.virtual.server import MAX_BLOCK_SAMPLES, Peer
from sim_backend.virtual.transceiver import Transceiver

DRIVER = "overheard_virtual"

_SOURCE = Path(__file__).with_name("soapy_module.cpp")
_MOST_TX_GAIN_DB = 89.75  # as in the module
_QUEUE_BLOCKS = 16
_FULL_SCALE = 2047
_TIME_ERROR, _UNDERFLOW = -6, -7
_BUILD_S = 120


def build_module() -> Path:
    """Compiled on first use, and kept in the user's cache under the digest of its source."""
    digest = hashlib.sha256(_SOURCE.read_bytes() + load_library().getABIVersion().encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    module = cache / "overheard" / f"soapy-{digest}" / "virtual.so"
    if not module.exists():
        module.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=module.parent) as scratch:
            draft = Path(scratch) / module.name
            command = ["c++", "-std=c++17", "-O2", "-shared", "-fPIC", _SOURCE, "-o", draft, "-lSoapySDR"]
            try:
                subprocess.run(list(map(str, command)), check=True, capture_output=True, timeout=_BUILD_S)
            except (OSError, subprocess.SubprocessError):
                raise RadioError(
                    "the virtual SoapySDR radio could not be compiled; run: "
                    "sudo apt-get install --no-install-recommends g++ libsoapysdr-dev"
                ) from None
            draft.replace(module)
    return module


def load_module() -> None:
    """Loading one by hand also keeps SoapySDR from loading the drivers of real radios."""
    problem = load_library().loadModule(str(build_module()))
    if problem and "already loaded" not in problem:
        raise RadioError(f"SoapySDR cannot load the virtual radio: {problem}")


class VirtualSoapy:
    """Only HELLO, SET, READ and STATUS are answered, each with a line of three numbers."""

    def __init__(self, transceiver: Transceiver, block_samples: int) -> None:
        self._transceiver, self._block_samples = transceiver, block_samples

    def address(self, port: int) -> str:
        return f"driver={DRIVER},port={port}"

    def answer(self, words: list[str], peer: Peer) -> None:
        try:
            self._answer(words, peer)
        except ValueError:
            raise ConnectionError from None

    def _answer(self, words: list[str], peer: Peer) -> None:
        radio = self._transceiver
        match words:
            case ["READ"]:
                start, counts = radio.read()
                peer.send(
                    b"%d %d %d\n%b"
                    % (len(counts) // 2, start, radio.overflowed(clear=True), counts.tobytes())
                )
            case ["WRITE", count, start] if int(count) <= MAX_BLOCK_SAMPLES:
                parts = np.frombuffer(peer.take(4 * int(count)), np.int16) / np.float32(_FULL_SCALE)
                radio.write(parts.view(np.complex64), None if int(start) < 0 else int(start))
            case ["STATUS"]:
                code = _TIME_ERROR if radio.was_late() else _UNDERFLOW * radio.underflowed(clear=True)
                peer.send(b"%d 0 0\n" % code)
            case ["HELLO"]:
                settings = radio.settings
                duplex = ("receive-only", "half", "full").index(settings.duplex)
                peer.send(b"%d %d %d\n" % (settings.hardware_time, duplex, settings.mtu_samples))
            case ["SET", name, value]:
                self._set(name, float(value))
                if name == "rx_stream":
                    peer.on_hang_up[:] = [radio.close_rx] if float(value) else []
                peer.send(b"0 0 0\n")
            case _:
                raise ValueError(words)

    def _set(self, name: str, value: float) -> None:
        radio, knobs = self._transceiver, self._transceiver.knobs
        match name:
            case "tx_gain":
                knobs.tx_gain_db = value - _MOST_TX_GAIN_DB
            case "rx_gain":
                knobs.rx_gain_db = value
            case "tx_frequency":
                radio.tune_tx(value)
            case "rx_frequency":
                knobs.rx_frequency_hz = value
            case "sample_rate":
                knobs.sample_rate_hz = value
            case "tx_stream":
                knobs.tx_lo_on = bool(value)
                radio.open_tx(MAX_BLOCK_SAMPLES)
            case "rx_stream" if value:
                knobs.rx_lo_on = True
                radio.open_rx(self._block_samples, _QUEUE_BLOCKS)
            case "rx_stream":
                radio.close_rx()
