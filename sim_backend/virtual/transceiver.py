"""What every virtual radio has, whatever its driver: gains, oscillators, queues, latency and faults."""

from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from radio.frontend import Samples
from radio.seeding import stream, uniforms
from radio.units import SAMPLE_RATE_HZ, db_to_amplitude, samples_in
from sim_backend.virtual.air import FOR_EVER, Air
from sim_backend.virtual.settings import Fault, VirtualSettings

_FULL_SCALE = 2048
_TUNED_WITHIN_HZ = 1000
_CALIBRATED_WITHIN_HZ = 100e6  # in both ADI's and UHD's drivers of the AD9361
# The converters' filters delay a burst by a few samples that no timestamp accounts for.
_FILTER_DELAY_SAMPLES = 37
_OVERHEARD_SAMPLES = 1024  # more than a beacon, which may straddle two blocks


class UnpluggedError(Exception):
    """The radio is gone."""


class Nominal(NamedTuple):
    """The settings at which the links are those of the scenario."""

    frequency_hz: float
    tx_gain_db: float  # relative to the device's most
    rx_gain_db: float


@dataclass
class Knobs:
    """As an earlier program might have left them."""

    tx_gain_db: float = -10.0
    rx_gain_db: float = 71.0
    tx_frequency_hz: float = 2.45e9
    rx_frequency_hz: float = 2.4e9
    sample_rate_hz: float = 30_720_000
    tx_lo_on: bool = False
    rx_lo_on: bool = False
    tones_on: bool = False


class Transceiver:
    """Every method takes the air's lock. The host's side of time is `_now`, in this radio's samples."""

    def __init__(self, name: str, air: Air, settings: VirtualSettings, nominal: Nominal) -> None:
        self.name, self.settings = name, settings
        self.knobs = Knobs()
        self.calibration_tones: list[Knobs] = []  # as they stood for each
        self._calibrated_at_hz = self.knobs.tx_frequency_hz
        self._air, self._nominal = air, nominal
        self._one_way = samples_in(settings.latency_s / 2)
        self._jitters = uniforms(stream(air.network.seed, f"jitter {name}"))
        faults = [fault for fault in settings.faults if fault.radio == name and fault.slot >= air.first_slot]
        self._faults = deque(sorted(faults, key=lambda fault: fault.slot))
        self._virtual_now = samples_in(settings.start_s.get(name, 0.0))
        self._overflowed = self._underflowed = False
        self._queue: deque[int] = deque()  # the first index of each block that waits to be read
        self._block = self._rx_depth = self._tx_depth = 0
        self._filled_until = self._aired_until = 0
        self._tx_streams = False
        self._late_bursts = 0
        self._last_written = np.zeros(0, np.complex64)

    @property
    def is_silent(self) -> bool:
        return not (self.knobs.tx_lo_on or self.knobs.tones_on)

    def tune_tx(self, frequency_hz: float, recalibrates: bool = True) -> None:
        self.knobs.tx_frequency_hz = frequency_hz
        if recalibrates and abs(frequency_hz - self._calibrated_at_hz) > _CALIBRATED_WITHIN_HZ:
            self.calibrate_tx()

    def calibrate_tx(self) -> None:
        """The quadrature calibration radiates a brief tone, and powers the oscillator up to do so."""
        self._calibrated_at_hz = self.knobs.tx_frequency_hz
        self.calibration_tones.append(replace(self.knobs))

    def open_rx(self, block_samples: int, depth: int) -> None:
        with self._air.changed:
            self._block, self._rx_depth = block_samples, depth
            self._filled_until = max(self._now(), self._filled_until)
            self._queue.clear()
            self._air.listening.add(self.name)

    def close_rx(self) -> None:
        with self._air.changed:
            self._block = 0
            self._air.listening.discard(self.name)
            self._air.promise(self.name, FOR_EVER)

    def open_tx(self, depth_samples: int) -> None:
        self._tx_depth, self._tx_streams = depth_samples, False

    def read(self) -> tuple[int, np.ndarray]:
        """The next block's first index, and its samples as pairs of 12-bit counts."""
        air, knobs = self._air, self.knobs
        with air.changed:
            self._suffer_faults()
            self._fill_queue()
            if not self._queue:
                self._queue.append(self._filled_until)
                self._filled_until += self._block
            start = self._queue.popleft()
            jitter = samples_in(self.settings.jitter_s * next(self._jitters))
            self._advance(start + self._block + self._one_way + jitter)
            self._publish_state()
            samples = air.render(self.name, start, self._block)
        gain = db_to_amplitude(knobs.rx_gain_db - self._nominal.rx_gain_db) * _FULL_SCALE
        parts = samples.view(np.float32)
        parts *= gain if knobs.rx_lo_on and self._is_tuned(knobs.rx_frequency_hz) else 0
        np.clip(np.rint(parts, out=parts), -_FULL_SCALE, _FULL_SCALE - 1, out=parts)
        return start, parts.astype(np.int16)

    def write(self, samples: Samples, start: int | None = None) -> None:
        """At `start`, or else straight after the last samples, or at once if those have run out."""
        air = self._air
        with air.changed:
            if start is None:
                self._advance(self._aired_until + len(samples) - self._tx_depth)
            earliest = self._now() + self._one_way
            if start is None:
                self._underflowed |= self._aired_until < earliest
                start, self._tx_streams = max(self._aired_until, earliest), True
            elif start < max(earliest, self._aired_until):
                self._late_bursts += 1
                return
            self._aired_until = start + len(samples)
            self._air_out(start + _FILTER_DELAY_SAMPLES, samples)
            self._publish_state()

    def overflowed(self, clear: bool) -> bool:
        with self._air.changed:
            self._fill_queue()
            was, self._overflowed = self._overflowed, self._overflowed and not clear
            return was

    def underflowed(self, clear: bool) -> bool:
        with self._air.changed:
            was = self._underflowed or (self._tx_streams and self._aired_until < self._now())
            self._underflowed = was and not clear
            return was

    def was_late(self) -> bool:
        """Takes one report of a late burst, if there is any."""
        with self._air.changed:
            was, self._late_bursts = self._late_bursts > 0, max(self._late_bursts - 1, 0)
            return was

    def _now(self) -> int:
        return self._air.wall_index(self.name) if self._air.paced else self._virtual_now

    def _advance(self, index: int) -> None:
        self._virtual_now = max(self._virtual_now, index)
        self._air.wait_until(self.name, index)

    def _publish_state(self) -> None:
        air, knobs = self._air, self.knobs
        if self._block:
            air.promise(self.name, max(self._aired_until, self._now() + self._one_way))
        is_heard = knobs.tx_lo_on and knobs.tx_gain_db >= self._nominal.tx_gain_db - 1
        (air.leaking.add if is_heard else air.leaking.discard)(self.name)

    def _fill_queue(self) -> None:
        arrived = self._now() - self._one_way
        while self._block and self._filled_until + self._block <= arrived:
            if len(self._queue) == self._rx_depth:
                self._overflowed, self._filled_until = True, arrived
            else:
                self._queue.append(self._filled_until)
                self._filled_until += self._block

    def _suffer_faults(self) -> None:
        while self._faults and self._air.slot_index(self._faults[0].slot) <= self._filled_until:
            self._suffer(self._faults.popleft())

    def _suffer(self, fault: Fault) -> None:
        match fault.kind:
            case "overflow" | "silent-drop":
                self._filled_until += self._block
                self._overflowed |= fault.kind == "overflow"
            case "underflow":
                self._aired_until = max(self._aired_until, self._now()) + samples_in(fault.duration_s)
                self._underflowed = self._tx_streams
            case "stall":
                self._advance(self._now() + samples_in(fault.duration_s))
            case "unplug":
                self.knobs.tx_lo_on = self.knobs.tones_on = False
                self._publish_state()
                self.close_rx()
                raise UnpluggedError

    def _is_tuned(self, frequency_hz: float) -> bool:
        near = abs(frequency_hz - self._nominal.frequency_hz) <= _TUNED_WITHIN_HZ
        return near and self.knobs.sample_rate_hz == SAMPLE_RATE_HZ

    def _air_out(self, start: int, samples: Samples) -> None:
        air, knobs = self._air, self.knobs
        words = samples.view(np.int64)
        if words.any() and knobs.tx_lo_on and self._is_tuned(knobs.tx_frequency_hz):
            loud = np.flatnonzero(words)
            gain = np.float32(db_to_amplitude(knobs.tx_gain_db - self._nominal.tx_gain_db))
            air.send(self.name, start + int(loud[0]), samples[loud[0] : loud[-1] + 1] * gain)
            if air.slot_zero is None:
                both = np.concatenate([self._last_written, samples])
                air.overhear(self.name, start - len(self._last_written), both)
        self._last_written = samples[-_OVERHEARD_SAMPLES:] if self._tx_streams else samples[:0]
