"""Signal and interference at each node. Every power is an Es/N0, so the noise floor is 1."""

import math
from typing import NamedTuple

from mac.slot_plan import Setting, Span
from radio.modem.layout import TAIL_SAMPLES, TRAINING_SYMBOLS, burst_samples
from radio.units import NOISE_FLOOR_DBFS, SAMPLE_RATE_HZ, SAMPLES_PER_SYMBOL, db_to_power, esn0_db
from sim_backend.network import Epoch, Network, Node
from sim_backend.presets import is_like_a_pluto

# The other nodes that send in the data phase: each one's name, setting and count of frames.
Rivals = tuple[tuple[str, Setting, int], ...]

# Of the noise. Whatever is weaker may be taken as noise, however it is distributed.
_NEGLIGIBLE = 0.02
# A fade is taken as flat if less than this part of a cycle passes during a burst. The densest orders lose
# track of it sooner, so a burst counts as this much longer. Both were fitted to the modem's losses.
_FLAT_CYCLES, _TRACKING_SAMPLES = 0.07, 1400
_BEACON_STEPS_SAMPLES = 4
# 12 dB under the converter's full scale, which leaves room for the peaks.
_UNCLIPPED = SAMPLES_PER_SYMBOL * db_to_power(-12 - NOISE_FLOOR_DBFS)


class Overlap(NamedTuple):
    """A rival's train of frames, or the bursts of an interferer, where they meet a wanted burst."""

    least: float  # if its echoes cancel it as far as they can
    most: float
    training_share: float  # of the wanted frame's preamble and header, that it is sure to cover
    payload_share: float
    spares_training: bool = False  # for sure


class Conditions(NamedTuple):
    """What one burst meets at its sink."""

    signal: float  # on its strongest path
    echoes: float  # the most that its other paths add up to
    noise: float  # white, and lasting throughout
    tones: float
    overlaps: list[Overlap]
    is_rated: bool  # the radios, the level and the fading are within those of the measured margins

    @property
    def interference(self) -> float:
        """The most that is not white noise, at any instant."""
        return self.echoes + self.tones + sum(overlap.most for overlap in self.overlaps)

    @property
    def most_signal(self) -> float:
        return (math.sqrt(self.signal) + math.sqrt(self.echoes)) ** 2

    def outweighs(self, power: float) -> bool:
        """Whether the noise hides something this weak."""
        return power <= _NEGLIGIBLE * self.noise


class LinkBudget:
    """One epoch's links. Fading and bursty interferers follow the same processes as on the IQ channel."""

    def __init__(self, network: Network, epoch: Epoch) -> None:
        seed = network.seed
        self._nodes, self._links = network.nodes, epoch.links
        # How far apart two trains may start, as their senders follow a delayed beacon, in steps.
        self._skew = _BEACON_STEPS_SAMPLES + math.ceil(
            2 * max(link.delay_samples for link in epoch.links.values())
        )
        self._unrated = {name for name, node in network.nodes.items() if not is_like_a_pluto(node)}
        self._gains = {pair: db_to_power(esn0_db(-link.path_loss_db)) for pair, link in epoch.links.items()}
        self._fading = {}
        for (source, sink), link in epoch.links.items():
            if link.fading != "none":
                from sim_backend.iq.fading import LinkFading

                self._fading[source, sink] = LinkFading(link, seed, source, sink)
        self._noise = {name: 1 + _converter_noise(node) for name, node in network.nodes.items()}
        self._tones = dict.fromkeys(network.nodes, 0.0)
        self._bursts = []
        for number, interferer in enumerate(epoch.interferers):
            power, sinks = db_to_power(esn0_db(interferer.received_dbm)), set(interferer.at or network.nodes)
            if interferer.kind == "bursty" and interferer.duty < 1:
                from sim_backend.iq.interference import Interference

                self._bursts.append(
                    (sinks, power / SAMPLES_PER_SYMBOL, Interference(interferer, seed, number))
                )
                continue
            for sink in sinks:
                if interferer.kind == "tone":
                    self._tones[sink] += power
                else:
                    self._noise[sink] += power / SAMPLES_PER_SYMBOL

    def fades(self, source: str, sink: str) -> bool:
        return (source, sink) in self._fading

    def has_bursts(self, sink: str) -> bool:
        return any(sink in sinks for sinks, _, _ in self._bursts)

    def is_hit_by_a_burst(self, sink: str, span: Span) -> bool:
        return any(sink in sinks and any(times.on_spans(*span)) for sinks, _, times in self._bursts)

    def has_tones(self, sink: str) -> bool:
        return self._tones[sink] > 0

    def has_ideal_radios(self, source: str, sink: str) -> bool:
        return self._nodes[source].is_ideal and self._nodes[sink].is_ideal

    def conditions(
        self, source: str, sink: str, power_dbm: float, span: Span, rivals: Rivals, rivals_start: int
    ) -> Conditions:
        signal, echoes = self._paths(source, sink, power_dbm, span)
        noise, tones, overlaps = self._noise[sink], self._tones[sink], []
        is_rated = sink not in self._unrated and self._is_rated(source, sink, span)
        for name, setting, frames in rivals:
            stop = rivals_start + frames * burst_samples(setting.modulation_order, setting.frame_bytes)
            if stop + self._skew > span.start + TAIL_SAMPLES:
                direct, rest = map(math.sqrt, self._paths(name, sink, setting.power_dbm, span))
                training, payload = _shares(span, [(rivals_start + self._skew, stop - self._skew)])
                overlaps.append(
                    Overlap(max(direct - rest, 0.0) ** 2, (direct + rest) ** 2, training, payload)
                )
                is_rated &= self._is_rated(name, sink, span)
        for sinks, power, times in self._bursts:
            if sink in sinks and (spans := list(times.on_spans(span.start, span.stop))):
                if spans == [span]:
                    noise += power
                else:
                    training, payload = _shares(span, spans)
                    overlaps.append(Overlap(power, power, training, payload, spares_training=not training))
        if self._nodes[sink].converter_bits is not None:
            is_rated &= signal + echoes + noise + tones + sum(each.most for each in overlaps) < _UNCLIPPED
        return Conditions(signal, echoes, noise, tones, overlaps, is_rated)

    def power_over_noise(self, sink: str, span: Span, senders: Rivals) -> float:
        """The mean power of a sample of `span`, in noise floors."""
        power = self._noise[sink] + self._tones[sink] / SAMPLES_PER_SYMBOL
        for name, setting, _ in senders:
            power += sum(self._paths(name, sink, setting.power_dbm, span)) / SAMPLES_PER_SYMBOL
        for sinks, burst_power, times in self._bursts:
            if sink in sinks:
                power += (
                    burst_power * sum(stop - start for start, stop in times.on_spans(*span)) / span.samples
                )
        return power

    def _is_rated(self, source: str, sink: str, span: Span) -> bool:
        fading = self._fading.get((source, sink))
        cycles = fading.rate_hz * (span.samples + _TRACKING_SAMPLES) / SAMPLE_RATE_HZ if fading else 0.0
        return cycles < _FLAT_CYCLES and source not in self._unrated

    def _paths(self, source: str, sink: str, power_dbm: float, span: Span) -> tuple[float, float]:
        """The power on the strongest path, and the most that the others add up to."""
        pair = source, sink
        power = self._gains[pair] * db_to_power(power_dbm)
        if pair in self._fading:
            amplitudes = self._fading[pair].amplitudes_at((span.start + span.stop) // 2)
        else:
            amplitudes = [1.0, *(echo.amplitude for echo in self._links[pair].echoes)]
        strongest = max(amplitudes)
        return power * strongest**2, power * (sum(amplitudes) - strongest) ** 2


def training_and_payload(burst: Span) -> tuple[Span, Span]:
    """Of a frame, without the filter's tails."""
    edge = burst.start + TAIL_SAMPLES + SAMPLES_PER_SYMBOL * TRAINING_SYMBOLS
    return Span(burst.start + TAIL_SAMPLES, edge), Span(edge, max(burst.stop - TAIL_SAMPLES, edge + 1))


def _shares(burst: Span, covers: list[tuple[int, int]]) -> list[float]:
    return [
        sum(max(min(stop, part.stop) - max(start, part.start), 0) for start, stop in covers) / part.samples
        for part in training_and_payload(burst)
    ]


def _converter_noise(node: Node) -> float:
    """A twelfth of a squared step, for each of I and Q."""
    if node.converter_bits is None:
        return 0.0
    return 2 * (2.0 ** (1 - node.converter_bits)) ** 2 / 12 / db_to_power(NOISE_FLOOR_DBFS)
