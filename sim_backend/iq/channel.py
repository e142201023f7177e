"""The whole network's channel: bursts go in, and any range of what a node hears comes out."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from radio.frontend import Samples
from radio.units import NOISE_FLOOR_DBFS, db_to_amplitude
from sim_backend.iq import kernels
from sim_backend.iq.addressing import noise_key
from sim_backend.iq.bursts import Bursts
from sim_backend.iq.dropouts import DropoutStates
from sim_backend.iq.flaws import Flaws
from sim_backend.iq.interference import HeardInterferer
from sim_backend.iq.propagation import CHUNK_SAMPLES, MAX_MEMORY_SAMPLES, REACH_SAMPLES, Clocks, Propagation
from sim_backend.network import Link, Network

MAX_AMPLITUDE = 1e6  # far beyond full scale, and far from overflow after any link's gain
_NOISE_RMS = db_to_amplitude(NOISE_FLOOR_DBFS)
_BURSTS_BETWEEN_SWEEPS = 8


class _Station:
    """One node's side of the channel."""

    def __init__(self, network: Network, name: str) -> None:
        node, seed = network.nodes[name], network.seed
        self.bursts = Bursts()
        self.sweep_at = _BURSTS_BETWEEN_SWEEPS
        self.flaws = Flaws(node, seed, name)
        self.noise_key = noise_key(seed, f"noise {name}")
        self.released = 0
        self.finished = False
        self.sources: dict[str, Clocks] = {}
        self.sinks: list[str] = []
        self.dropouts: dict[str, list[DropoutStates]] = defaultdict(list)
        # Of the epoch that was last rendered. No other is held.
        self.epoch = -1
        self.links: dict[str, tuple[Link, Propagation]] = {}
        self.interferers: list[HeardInterferer] = []


class IqChannel:
    """Each index is in the count of the node that the call names.

    What a node hears depends on the seed, the index and the bursts sent, and not on how they were cut into
    calls. The caller sees to it, with `needs`, that the bursts are there before it renders.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._epoch_starts = [epoch.first_sample for epoch in network.epochs]
        self._stations = {name: _Station(network, name) for name in network.nodes}
        for source, sink in sorted(set[tuple[str, str]]().union(*(epoch.links for epoch in network.epochs))):
            self._stations[sink].sources[source] = Clocks(network.nodes[source], network.nodes[sink])
            self._stations[source].sinks.append(sink)
        for dropout in network.dropouts:
            self._stations[dropout.sink].dropouts[dropout.source].append(DropoutStates(dropout, network.seed))

    def send(self, node: str, start: int, samples: Samples) -> None:
        """Air a copy of `samples`. A node's bursts come in order."""
        station = self._stations[node]
        if start < station.bursts.end:
            raise ValueError(f"a burst at sample {start} starts before sample {station.bursts.end}")
        aired = np.array(samples, np.complex64)
        if kernels.count_beyond(aired, MAX_AMPLITUDE):
            raise ValueError(f"the burst at sample {start} holds NaN or values beyond {MAX_AMPLITUDE:g}")
        if len(aired):
            station.flaws.transmit(aired, start)
            station.bursts.append(start, aired)
        if len(station.bursts) >= station.sweep_at:
            self._sweep(node)

    def needs(self, node: str, stop: int) -> list[tuple[str, int]]:
        """Each source, and the index before which its bursts settle what `node` hears before `stop`."""
        last = stop - 1
        return [
            (source, (clocks.at_source(last) if clocks.drift_per_block else last) + REACH_SAMPLES)
            for source, clocks in self._stations[node].sources.items()
        ]

    def render(self, node: str, start: int, count: int) -> Samples:
        station = self._stations[node]
        if station.finished or start < station.released:
            raise ValueError(f"sample {start} of {node} has been released")
        out = np.zeros(count, np.complex64)
        first, end = start, start + count
        while first < end:
            next_epoch = bisect_right(self._epoch_starts, first)
            stop = min(end, first + CHUNK_SAMPLES, *self._epoch_starts[next_epoch : next_epoch + 1])
            if station.epoch != next_epoch - 1:
                self._enter_epoch(node, next_epoch - 1)
            _render_chunk(station, out[first - start : stop - start], first)
            first = stop
        return out

    def _enter_epoch(self, node: str, number: int) -> None:
        network, station = self._network, self._stations[node]
        epoch, before = network.epochs[number], station.links
        station.epoch, station.links = number, {}
        for source in station.sources:
            if (link := epoch.links.get((source, node))) is None:
                continue
            if source in before and before[source][0] is link:
                station.links[source] = before[source]
            else:
                bursts = self._stations[source].bursts
                station.links[source] = link, Propagation(network, source, node, link, bursts)
        station.interferers = [
            HeardInterferer(interferer, network.seed, index, network.nodes[node])
            for index, interferer in enumerate(epoch.interferers)
            if not interferer.at or node in interferer.at
        ]

    def render_only(
        self, bursts: Mapping[str, tuple[int, Samples]], node: str, start: int, count: int
    ) -> Samples:
        """What `node` hears of one burst from each of these sources, with its start. None is kept.

        For a channel on which nothing else is sent. Calls may come in any order of time.
        """
        for source, burst in bursts.items():
            self.send(source, *burst)
        heard = self.render(node, start, count)
        for source in bursts:
            self._stations[source].bursts.clear()
        return heard

    def release(self, node: str, before: int) -> None:
        """Nothing before this index will be rendered for `node` again, so memory can be freed."""
        station = self._stations[node]
        if before > station.released:
            station.released = before
            for chains in station.dropouts.values():
                for chain in chains:
                    chain.forget_before(before)

    def finish(self, node: str) -> None:
        """Nothing more will be rendered for `node`."""
        self._stations[node].finished = True

    def holds_more_than(self, node: str, limit_samples: int) -> bool:
        """Whether so much of what `node` sent has yet to be heard."""
        bursts = self._stations[node].bursts
        if bursts.held_samples > limit_samples:
            self._sweep(node)
        return bursts.held_samples > limit_samples

    def slowest_sink(self, node: str) -> tuple[int, str]:
        """The first sample of `node` that someone may still hear, and who that is."""
        station = self._stations[node]
        wanted = [
            (sink.sources[node].at_source(sink.released) - MAX_MEMORY_SAMPLES, name)
            for name in station.sinks
            if not (sink := self._stations[name]).finished
        ]
        return min(wanted, default=(station.bursts.end, node))

    def _sweep(self, node: str) -> None:
        station = self._stations[node]
        station.bursts.forget_before(self.slowest_sink(node)[0])
        station.sweep_at = 2 * len(station.bursts) + _BURSTS_BETWEEN_SWEEPS


def _render_chunk(station: _Station, out: Samples, start: int) -> None:
    kernels.add_noise(out, station.noise_key, start, _NOISE_RMS)
    for source, (_, propagation) in station.links.items():
        if source not in station.dropouts:
            propagation.add_to(out, start)
            continue
        first, stop = start, start + len(out)
        cuts = sorted(cut for chain in station.dropouts[source] for cut in chain.cuts(start, stop))
        for cut_start, cut_stop in [*cuts, (stop, stop)]:
            if first < cut_start:
                propagation.add_to(out[first - start : cut_start - start], first)
            first = max(first, cut_stop)
    for interferer in station.interferers:
        interferer.add_to(out, start)
    station.flaws.receive(out, start)
