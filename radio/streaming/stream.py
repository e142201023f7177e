"""Keeps one radio's two streams running, with the count of received samples as the clock."""

import threading
from collections.abc import Callable

import numpy as np

from radio.devices.contract import Radio, RadioError
from radio.frontend import Samples
from radio.streaming.echo import EchoSounder
from radio.streaming.limits import TransmitLimits
from radio.units import SAMPLE_RATE_HZ, samples_in

NEVER = 1 << 62
MIN_TURNAROUND_BLOCKS = 3
MAX_TURNAROUND_S = 0.25

_SPARE_QUEUE_BLOCKS = 10
_BLOCKS_BETWEEN_CHECKS = 4  # asking a Pluto costs four exchanges over USB
_GIVE_UP_SAMPLES = samples_in(3.0)
_STEADY_BLOCKS = 20
_VOLLEYS_BEFORE_TRUSTING_TIME = 2
# Timed bursts that are closer than this go out as one, since a driver needs time between two.
_MIN_BURST_GAP_SAMPLES = samples_in(0.001)


def queue_blocks(turnaround_samples: int, block_samples: int) -> int:
    """The depth of a device's queues: the whole turnaround, and room to ride out a stall."""
    return -(-turnaround_samples // block_samples) + _SPARE_QUEUE_BLOCKS


class RadioStream:
    """One thread calls `feed`, `read` and `check` in turn. Any thread may `schedule` and `resync`.

    Samples go to the radio as far ahead as the turnaround allows, which leaves the host the most time.
    With `finds_turnaround`, each slip adds a block to it, until it is one that this host can hold.
    `renew` is called before the radio starts and with each block, and raises if it may not transmit.
    """

    def __init__(
        self,
        radio: Radio,
        name: str,
        turnaround_samples: int,
        limits: TransmitLimits,
        renew: Callable[[], None],
        finds_turnaround: bool = False,
    ) -> None:
        self.name, self.turnaround_samples, self.limits = name, turnaround_samples, limits
        self.received_until = self.streamed_samples = 0
        self.valid_from = NEVER  # no sample was lost from this index on, and bursts land where they should
        self.hears_itself = True
        self.slips = 0
        self._radio, self._renew, self._finds_turnaround = radio, renew, finds_turnaround
        self._lock = threading.Lock()
        self._offset: int | None = None  # a receive index less the transmit index that airs at that moment
        self._written_until = 0
        self._bursts: list[tuple[int, Samples]] = []  # by transmit index
        self._last_burst_end = 0
        self._unchecked_blocks = self._troubled_samples = 0
        self._must_resync = False

    @property
    def block_samples(self) -> int:
        return self._radio.block_samples

    @property
    def writable_from(self) -> int:
        offset = self._offset
        return NEVER if offset is None else self._written_until + offset

    @property
    def is_drained(self) -> bool:
        return self._offset is None or self.received_until >= self._last_burst_end + self._offset

    def start(self) -> None:
        radio = self._radio
        self._renew()
        radio.start()
        block = radio.block_samples
        if self.turnaround_samples < MIN_TURNAROUND_BLOCKS * block:
            if not self._finds_turnaround:
                raise RadioError(
                    f"it moves blocks of {block / SAMPLE_RATE_HZ:g} s, so turnaround_s must be at least "
                    f"{MIN_TURNAROUND_BLOCKS * block / SAMPLE_RATE_HZ:g}"
                )
            self.turnaround_samples = MIN_TURNAROUND_BLOCKS * block
        self._silence = np.zeros(block, np.complex64)
        self._sounder = EchoSounder(self.name, block, queue_blocks(self.turnaround_samples, block))
        self.received_until = (radio.read()[0] or 0) + block
        if not radio.timed:
            for _ in range(self.turnaround_samples // block - 1):
                self._write_block()
        radio.has_slipped()  # a transmitter underflows until it is first fed

    def schedule(self, start: int, samples: Samples) -> bool:
        """False if the burst is late, would break the duty cycle, or cannot be placed for now."""
        with self._lock:
            return self._offset is not None and self._add(start - self._offset, samples)

    def resync(self) -> None:
        """A burst was not heard in its place, so the streams have slipped, whatever the device says."""
        self._must_resync, self.valid_from = True, NEVER

    def feed(self) -> None:
        self._renew()
        block, offset = self.block_samples, self._offset
        horizon = self.received_until + self.turnaround_samples - (offset or 0)
        if self._radio.timed:
            self._written_until = max(self._written_until, horizon - block)
        if offset is None and (probe := self._sounder.probe_for(self._written_until)) is not None:
            self._add(*probe)
        if self._radio.timed:
            self._write_bursts(horizon)
        elif offset is None:
            self._write_block()
        else:
            while self._written_until + block <= horizon:
                self._write_block()

    def read(self) -> tuple[int, Samples]:
        start, block = self._radio.read()
        if start is None:
            start = self.received_until
        self._must_resync |= start != self.received_until
        self.received_until = start + len(block)
        self.streamed_samples += len(block)
        self._unchecked_blocks += 1
        if self._offset is None:
            self._listen_for_echo(start, block)
        self._watch_for_lasting_trouble()
        return start, block

    def check(self, now: bool) -> None:
        """Asks the device for slips: every few blocks, and `now` if samples are about to be relied on."""
        if now or self._must_resync or self._unchecked_blocks >= _BLOCKS_BETWEEN_CHECKS:
            self._unchecked_blocks = 0
            if self._radio.has_slipped() or self._must_resync:
                self._recover()

    def _recover(self) -> None:
        self._must_resync = False
        if self._offset is not None:
            self.slips += 1
        if self._finds_turnaround and (self._offset is not None or self._radio.timed):
            grown = self.turnaround_samples + self.block_samples
            if grown <= samples_in(MAX_TURNAROUND_S):
                self.turnaround_samples, self._troubled_samples = grown, 0
        with self._lock:
            self._bursts.clear()
            if self._radio.timed and self._offset is not None:
                self.valid_from = max(self.writable_from, self.received_until)
            else:
                self._offset, self.valid_from = None, NEVER
                self._sounder.restart()

    def _listen_for_echo(self, start: int, block: Samples) -> None:
        offset = self._sounder.hear(start, block)
        if offset is None and self._radio.timed:
            if self._sounder.failed_volleys < _VOLLEYS_BEFORE_TRUSTING_TIME:
                return
            offset, self.hears_itself = 0, False
        if offset is None:
            return
        if self._radio.has_slipped():
            self._recover()
        else:
            # A probe airs after whatever was lost before it was sent, so its echo ends the resync.
            self._offset, self.valid_from = offset, self._sounder.last_end + offset

    def _watch_for_lasting_trouble(self) -> None:
        self._troubled_samples += self.block_samples
        if self.received_until - self.valid_from >= _STEADY_BLOCKS * self.block_samples:
            self._troubled_samples = 0
        elif self._troubled_samples > _GIVE_UP_SAMPLES:
            if self._sounder.failed_volleys >= _VOLLEYS_BEFORE_TRUSTING_TIME and self._offset is None:
                raise RadioError(
                    "it does not hear its own transmitter, so it cannot time its bursts; raise rx_gain_db or "
                    "max_power_db, or couple its two ports through an attenuator"
                )
            raise RadioError(
                f"it keeps slipping at a turnaround of {self.turnaround_samples / SAMPLE_RATE_HZ:g} s; "
                "run overheard calibrate or raise turnaround_s" + self._radio.timed * ", or set timed = false"
            )

    def _add(self, start: int, samples: Samples) -> bool:
        if start < self._written_until or not self.limits.admit(start, len(samples)):
            return False
        self._bursts.append((start, samples))
        self._last_burst_end = max(self._last_burst_end, start + len(samples))
        return True

    def _write_block(self) -> None:
        with self._lock:
            block = self._take(self._written_until, self._written_until + self.block_samples)
        self._radio.write(block, None)

    def _write_bursts(self, horizon: int) -> None:
        while True:
            with self._lock:
                self._bursts.sort(key=lambda burst: burst[0])
                if not self._bursts or self._bursts[0][0] >= horizon:
                    self._written_until = max(self._written_until, horizon)
                    return
                start = stop = self._bursts[0][0]
                for first, samples in self._bursts:
                    if first <= stop + _MIN_BURST_GAP_SAMPLES:
                        stop = max(stop, first + len(samples))
                burst = self._take(start, stop)
            self._radio.write(burst, start)

    def _take(self, start: int, stop: int) -> Samples:
        """The sum of all bursts in a range, which is then written."""
        self._written_until = max(self._written_until, stop)
        due = [(first, samples) for first, samples in self._bursts if first < stop]
        if not due:
            return self._silence
        total = np.zeros(stop - start, np.complex64)
        for first, samples in due:
            part = samples[max(start - first, 0) : stop - first]
            total[max(first - start, 0) :][: len(part)] += part
        self._bursts = [(first, samples) for first, samples in self._bursts if first + len(samples) > stop]
        self.limits.clip(total)
        return total
