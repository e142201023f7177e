"""When an interferer is on, and what it adds at a node.

A bursty one is a two-state Markov process, so bursts and gaps last for exponential times. It is built so
that any stretch can be drawn without its past: at Poisson instants, at the rate 1/burst + 1/gap, the state
is drawn afresh, on with probability `duty`. Each cell of time has its own random stream.
"""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from radio.frontend import Samples
from radio.seeding import stream
from radio.units import SAMPLE_RATE_HZ, db_to_amplitude, received_dbfs
from sim_backend.iq import kernels
from sim_backend.iq.addressing import clock_rate, noise_key, phase_step
from sim_backend.network import Interferer, Node

_DRAWS_PER_CELL = 256  # so many that no cell is ever empty
_KEPT_CELLS = 4


class Interference:
    """The on times, in samples of true time, of the interferer at position `index` of its epoch."""

    def __init__(self, interferer: Interferer, seed: int, index: int) -> None:
        self._seed, self._index, self._duty = seed, index, interferer.duty
        self._steady = interferer.kind == "tone" or interferer.duty == 1
        samples_per_draw = interferer.mean_burst_s * SAMPLE_RATE_HZ * (1 - interferer.duty)
        self._cell_samples = round(_DRAWS_PER_CELL * max(samples_per_draw, 1.0))
        self._known_edges: dict[int, list[int]] = {}

    def on_spans(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        if self._steady:
            yield start, stop
            return
        for cell in range(start // self._cell_samples, (stop - 1) // self._cell_samples + 1):
            edges = self._edges(cell)
            for rise in range(bisect_right(edges, start) & ~1, len(edges), 2):
                if edges[rise] >= stop:
                    break
                yield max(edges[rise], start), min(edges[rise + 1], stop)

    def _edges(self, cell: int) -> list[int]:
        if cell not in self._known_edges:
            if len(self._known_edges) == _KEPT_CELLS:
                del self._known_edges[next(iter(self._known_edges))]
            self._known_edges[cell] = self._find_edges(cell)
        return self._known_edges[cell]

    def _draws(self, cell: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        rng = stream(self._seed, f"interferer {self._index} cell {cell}")
        count = rng.poisson(_DRAWS_PER_CELL)
        return np.sort(rng.integers(self._cell_samples, size=count)), rng.random(count) < self._duty

    def _find_edges(self, cell: int) -> list[int]:
        """Rises and falls in turn. A burst that crosses an end of the cell is cut there."""
        instants, states = self._draws(cell)
        inherited = self._draws(cell - 1)[1][-1]
        changes = np.diff(np.concatenate(([False, inherited], states, [False])))
        edges = np.concatenate(([0], instants, [self._cell_samples]))[changes]
        return (edges + cell * self._cell_samples).tolist()


class HeardInterferer:
    """An interferer at one node, through that node's oscillator and clock."""

    def __init__(self, interferer: Interferer, seed: int, index: int, node: Node) -> None:
        self._times = Interference(interferer, seed, index) if interferer.kind == "bursty" else None
        self._amplitude = db_to_amplitude(received_dbfs(interferer.received_dbm))
        self._rate = clock_rate(node)
        self._key = noise_key(seed, f"interferer {index}")
        self._steps = np.array([phase_step(interferer.offset_hz - node.carrier_offset_hz, self._rate)])
        self._phases = np.array([2 * self._key - 2**63])

    def add_to(self, out: Samples, start: int) -> None:
        if self._times is None:
            kernels.add_sinusoids(out, start, self._steps, self._phases, self._amplitude)
            return
        stop = start + len(out)
        own, true = self._rate.as_integer_ratio()
        for rise, fall in self._times.on_spans(max(start * true // own - 1, 0), stop * true // own + 2):
            first, last = max(rise * own // true, start), min(fall * own // true, stop)
            if first < last:
                kernels.add_noise(out[first - start : last - start], self._key, first, self._amplitude)
