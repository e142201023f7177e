"""Packets that reach a PU's queue: endless iterators of one count for each of its slots."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_SLOTS_AT_ONCE = 1024


class Arrivals(Iterator[int]):
    """The counts of the slots that PU `index` of `pu_count` owns. Unlike a generator, it can be pickled."""

    def __init__(self, index: int, pu_count: int) -> None:
        self._next_slot, self._pu_count = index, pu_count
        self._ahead: list[int] = []

    def __next__(self) -> int:
        if not self._ahead:
            slots = self._next_slot + self._pu_count * np.arange(_SLOTS_AT_ONCE)
            self._next_slot += self._pu_count * _SLOTS_AT_ONCE
            self._ahead = self._counts(slots)[::-1].tolist()
        return self._ahead.pop()

    def _counts(self, slots: Integers) -> Integers:
        raise NotImplementedError


class Source(Arrivals):
    """Traffic of a given mean. `rates` has the packets a slot from each slot on, the first from slot 0."""

    def __init__(
        self, index: int, pu_count: int, rates: Mapping[int, float], rng: np.random.Generator
    ) -> None:
        super().__init__(index, pu_count)
        self._from_slots, self._rates = map(np.array, zip(*sorted(rates.items()), strict=True))
        self._rng = rng

    def _counts(self, slots: Integers) -> Integers:
        return self._draw(self._rates[np.searchsorted(self._from_slots, slots, "right") - 1])

    def _draw(self, rates: NDArray[np.float64]) -> Integers:
        raise NotImplementedError


class Bernoulli(Source):
    def _draw(self, rates: NDArray[np.float64]) -> Integers:
        return (self._rng.random(len(rates)) < rates).astype(np.int64)


class Poisson(Source):
    def _draw(self, rates: NDArray[np.float64]) -> Integers:
        return self._rng.poisson(rates)


class Periodic(Source):
    """A packet every 1 / rate slots, which need be no whole number. The phase is drawn once."""

    _phase: float | None = None

    def _draw(self, rates: NDArray[np.float64]) -> Integers:
        due = (self._rng.random() if self._phase is None else self._phase) + np.cumsum(rates)
        self._phase = float(due[-1] % 1)
        return np.diff(np.floor(due), prepend=0).astype(np.int64)


class Bursty(Source):
    """On-off traffic: a packet in every slot of a burst, with bursts and pauses of geometric length.

    Above a rate of `burst_slots / (burst_slots + 1)` pauses last one slot and bursts grow longer.
    """

    def __init__(
        self,
        index: int,
        pu_count: int,
        rates: Mapping[int, float],
        rng: np.random.Generator,
        burst_slots: float,
    ) -> None:
        super().__init__(index, pu_count, rates, rng)
        self._burst_slots = burst_slots
        self._on: bool | None = None

    def _draw(self, rates: NDArray[np.float64]) -> Integers:
        draws = self._rng.random(len(rates))
        switch_rates = 1 / np.maximum(self._burst_slots * (1 - rates), rates)
        stays, starts = draws >= switch_rates * (1 - rates), draws < switch_rates * rates
        if self._on is None:
            starts[0] = draws[0] < rates[0]
        on, states = self._on, []
        for stay, start in zip(stays.tolist(), starts.tolist(), strict=True):
            on = stay if on else start
            states.append(on)
        self._on = on
        return np.array(states, np.int64)


@dataclass(frozen=True, eq=False)
class Trace:
    """Recorded packets, in whole ticks from 0: nanoseconds, or slots for a table with a row a slot.

    Row i has the packets from `totals[i]` to `totals[i + 1]`, evenly spaced over `widths[i]` from
    `starts[i]`. Rows are in order and do not overlap. A loop begins again after `period`.
    """

    starts: Integers
    widths: Integers
    totals: Integers
    period: int

    @property
    def packets(self) -> int:
        return int(self.totals[-1])

    def packets_before(self, ticks: Integers) -> Integers:
        """Of the trace played in a loop."""
        laps, ticks = np.divmod(ticks, self.period)
        row = np.maximum(np.searchsorted(self.starts, ticks) - 1, 0)
        count, width = self.totals[row + 1] - self.totals[row], np.maximum(self.widths[row], 1)
        elapsed = np.clip(ticks - self.starts[row], 0, width)
        within = np.minimum(np.ceil(count * elapsed.astype(float) / width).astype(np.int64), count)
        return laps * self.packets + self.totals[row] + within


class Replay(Arrivals):
    """A trace from tick `start`. Unless it loops, it wraps round to `start` and then brings no more."""

    def __init__(
        self, index: int, pu_count: int, trace: Trace, slot_ticks: int, start: int, loops: bool
    ) -> None:
        super().__init__(index, pu_count)
        self._trace, self._slot_ticks, self._start, self._loops = trace, slot_ticks, start, loops

    def _counts(self, slots: Integers) -> Integers:
        edges = np.stack([slots, slots + 1]) * self._slot_ticks
        if not self._loops:
            edges = np.minimum(edges, self._trace.period)
        before, after = self._trace.packets_before(self._start + edges)
        return after - before
