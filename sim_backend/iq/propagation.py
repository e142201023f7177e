"""One link: from a source's bursts to what they add at a sink."""

import math

import numpy as np

from radio.frontend import Samples
from radio.units import TX_FULL_SCALE_DBM, db_to_amplitude, received_dbfs
from sim_backend.iq import kernels
from sim_backend.iq.addressing import clock_rate, phase_step
from sim_backend.iq.bursts import Bursts
from sim_backend.iq.fading import LinkFading, Path
from sim_backend.iq.kernels import INTERPOLATOR_BLOCK, INTERPOLATOR_TAPS, POSITION_BITS
from sim_backend.network import MAX_DELAY_SAMPLES, Link, Network, Node

# No output depends on a source sample this far from its own position: half the taps, and rounding.
REACH_SAMPLES = INTERPOLATOR_TAPS // 2 + 2
# How far back any link can reach: its own delay and an echo's.
MAX_MEMORY_SAMPLES = 2 * math.ceil(MAX_DELAY_SAMPLES) + REACH_SAMPLES
# The most that one call may cover. It fits the cache, and clocks slip by under _SLIP_SAMPLES across it.
CHUNK_SAMPLES = 1 << 15
_SLIP_SAMPLES = 16
_TAPS_BEFORE = INTERPOLATOR_TAPS // 2 - 1
_KAISER_BETA = 7.5


def _interpolator_table() -> kernels.Floats:
    """A sinc under a Kaiser window, a row for each fraction of a sample from 0 to 1."""
    fractions = np.linspace(0, 1, (1 << kernels.INTERPOLATOR_PHASE_BITS) + 1)
    distances = np.arange(INTERPOLATOR_TAPS) - _TAPS_BEFORE - fractions[:, None]
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (2 * distances / INTERPOLATOR_TAPS) ** 2)) / np.i0(_KAISER_BETA)
    return (np.sinc(distances) * window).astype(np.float32)


_TABLE = _interpolator_table()


class Clocks:
    """How one node's count runs against another's. Both were 0 at the same instant."""

    def __init__(self, source: Node, sink: Node) -> None:
        alike = source.clock_offset_ppm == sink.clock_offset_ppm
        excess = 0 if alike else clock_rate(source) / clock_rate(sink) - 1
        self.drift_per_block = round(excess * INTERPOLATOR_BLOCK * 2**POSITION_BITS)

    def at_source(self, sink_index: int) -> int:
        return sink_index + (sink_index * self.drift_per_block // INTERPOLATOR_BLOCK >> POSITION_BITS)


class Propagation:
    def __init__(self, network: Network, source: str, sink: str, link: Link, bursts: Bursts) -> None:
        sender, receiver = network.nodes[source], network.nodes[sink]
        gain = db_to_amplitude(received_dbfs(TX_FULL_SCALE_DBM - link.path_loss_db))
        self._bursts = bursts
        self._paths = LinkFading(link, network.seed, source, sink, gain=gain).paths
        self._clocks = Clocks(sender, receiver)
        offset_hz = sender.carrier_offset_hz - receiver.carrier_offset_hz
        self._step = phase_step(offset_hz, clock_rate(receiver)) if offset_hz else 0
        self.memory_samples = math.ceil(max(path.delay_samples for path in self._paths)) + REACH_SAMPLES
        direct = self._paths[0]
        self._is_plain = len(self._paths) == 1 and not (direct.fades or self._is_between(direct))
        self._delay_samples, self._gain = int(direct.delay_samples), direct.steady

    def add_to(self, out: Samples, start: int) -> None:
        if self._is_plain:
            sent = start - self._delay_samples
            if self._step:
                for first, samples in self._bursts.within(sent, sent + len(out)):
                    place = first - sent
                    part = out[place : place + len(samples)]
                    kernels.add_shifted(part, samples, self._gain, start + place, self._step)
            elif sent < self._bursts.end:
                for first, samples in self._bursts.touching(sent, sent + len(out)):
                    kernels.add_scaled(out, samples, first - sent, self._gain)
            return
        sent = self._clocks.at_source(start)
        parts = self._bursts.within(
            sent - self.memory_samples, sent + len(out) + _SLIP_SAMPLES + REACH_SAMPLES
        )
        if parts:
            first = max(parts[0][0] - sent - _SLIP_SAMPLES - REACH_SAMPLES, 0)
            stop = parts[-1][0] + len(parts[-1][1]) - sent + _SLIP_SAMPLES + self.memory_samples
            if first < len(out):
                self._add_paths(out[first:stop], start + first)

    def _is_between(self, path: Path) -> bool:
        """Whether the path is read between the source's samples."""
        return bool(self._clocks.drift_per_block or path.delay_samples % 1)

    def _add_paths(self, out: Samples, start: int) -> None:
        count = len(out)
        origin = self._clocks.at_source(start - INTERPOLATOR_BLOCK) - self.memory_samples
        stop = self._clocks.at_source(start + count + INTERPOLATOR_BLOCK) + REACH_SAMPLES
        window = np.zeros(stop - origin, np.complex64)
        for first, samples in self._bursts.within(origin, stop):
            window[first - origin : first - origin + len(samples)] = samples
        total = np.zeros(count, np.complex64)
        for path in self._paths:
            delayed = self._delayed(path, window, origin, start, count)
            if path.fades:
                kernels.add_product(total, delayed, path.gains(start, count))
            else:
                kernels.add_scaled(total, delayed, 0, path.steady)
        if self._step:
            kernels.add_shifted(out, total, 1 + 0j, start, self._step)
        else:
            kernels.add_scaled(out, total, 0, 1 + 0j)

    def _delayed(self, path: Path, window: Samples, origin: int, start: int, count: int) -> Samples:
        if not self._is_between(path):
            return window[start - int(path.delay_samples) - origin :][:count]
        # Blocks lie on a fixed grid, so a sample's taps do not depend on the range that asked for it.
        block, offset = divmod(start, INTERPOLATOR_BLOCK)
        drift = self._clocks.drift_per_block
        position = (start - offset - origin - _TAPS_BEFORE) << POSITION_BITS
        position += block * drift + drift // 2 - round(path.delay_samples * 2**POSITION_BITS)
        blocks = np.empty(-(-(offset + count) // INTERPOLATOR_BLOCK) * INTERPOLATOR_BLOCK, np.complex64)
        kernels.interpolate(blocks, window, _TABLE, position, drift)
        return blocks[offset : offset + count]
