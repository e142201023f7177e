"""Measures the table of `margins`: frames go through the IQ channel and the modem, in random geometries."""

import cmath
import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from mac.slot_plan import Span
from radio.error_tables import threshold_db
from radio.frontend import Samples
from radio.modem.layout import MAX_PAYLOAD_BYTES, ORDERS, burst_samples
from radio.modem.receiver import Receiver
from radio.modem.transmitter import modulate, modulate_train
from radio.seeding import stream
from radio.units import db_to_power, esn0_db, power_to_db, tx_amplitude
from sim_backend.iq.channel import IqChannel
from sim_backend.network import Epoch, Link, Network, Node
from sim_backend.presets import pluto_node
from sim_backend.slot.budget import training_and_payload
from sim_backend.slot.margins import COVERED_SHARES, Margins

_STEP_DB = 0.5
_LOWEST_DB = -40.0
_INTERFERENCE_DB = (-5.0, 25.0)  # over the noise
_PAD_SAMPLES = 40
_NETWORKS = 48
_LINK = Link()


def measure_margins(order: int, trials: int, seed: int) -> Margins:
    """Each margin moves outwards until `trials` frames in a row have the same fate."""
    bench = _Bench(order, stream(seed, f"margins {order}"))

    def edge_db(arrives: Callable[[float], bool], start_db: float, step_db: float) -> float | None:
        margin_db = start_db
        while not all(arrives(margin_db) == (step_db > 0) for _ in range(trials)):
            margin_db += step_db
            if margin_db < _LOWEST_DB:
                return None
        return margin_db

    clear_of_bursts_db = edge_db(bench.under_any_share, 0.0, _STEP_DB)
    clear_of_tones_db = edge_db(bench.under_tone, 0.0, _STEP_DB)
    with_header_db = edge_db(functools.partial(bench.under_burst, 0.0, with_header=True), 0.0, -_STEP_DB)
    assert clear_of_bursts_db is not None and clear_of_tones_db is not None and with_header_db is not None
    lost_db: list[float | None] = []
    margin_db: float | None = 0.0
    for share in reversed(COVERED_SHARES):
        if margin_db is not None:
            margin_db = edge_db(functools.partial(bench.under_burst, share), margin_db, -_STEP_DB)
        lost_db.insert(0, margin_db)
    return Margins(order, clear_of_bursts_db, clear_of_tones_db, with_header_db, lost_db)


class _Bench:
    """Sends one frame of a random length at a given margin, and says whether it arrived."""

    def __init__(self, order: int, rng: np.random.Generator) -> None:
        self._order, self._rng, self._receiver = order, rng, Receiver()
        self._channels = [self._channel(number) for number in range(_NETWORKS)]

    def under_any_share(self, margin_db: float) -> bool:
        return self.under_burst(min(self._rng.uniform(0, 2), 1), margin_db)

    def under_burst(self, share: float, margin_db: float, with_header: bool = False) -> bool:
        """White noise or a rival's train covers at least `share` of the payload."""
        rng, payload = self._rng, self._payload()
        _, exposed = training_and_payload(Span(0, burst_samples(self._order, len(payload))))
        covered = math.ceil(share * exposed.samples)
        if rng.random() < 0.3:
            start = exposed.start + int(rng.integers(exposed.samples - covered + 1))
            first, stop = (0, exposed.start + covered) if with_header else (start, start + covered)
            # Its power is 2, of which the matched filter passes half.
            noise = rng.standard_normal(2 * (stop - first), np.float32).view(np.complex64)
            return self._arrives(payload, np.pad(noise, (first, 0)), margin_db)
        # A train starts with the frame or before it, and ends with the first burst that covers enough.
        is_alike = rng.random() < 0.25
        order = self._order if is_alike else int(rng.choice(ORDERS))
        size = len(payload) if is_alike else len(self._payload())
        length = burst_samples(order, size)
        skipped = 0 if rng.random() < 0.6 else 2 * rng.integers(length // 2)
        payloads = [rng.bytes(size) for _ in range((skipped + exposed.start + covered) // length + 1)]
        return self._arrives(payload, modulate_train(payloads, order, 1.0)[skipped:], margin_db)

    def under_tone(self, margin_db: float) -> bool:
        payload = self._payload()
        cycles_a_sample = self._rng.uniform(-0.5, 0.5) * 10 ** -self._rng.uniform(0, 3)
        samples = burst_samples(self._order, len(payload))
        return self._arrives(payload, np.exp(2j * np.pi * cycles_a_sample * np.arange(samples)), margin_db)

    def _arrives(self, payload: bytes, interference: Samples, margin_db: float) -> bool:
        rng = self._rng
        sinr_db = threshold_db(self._order, len(payload), 0.5) + margin_db
        # However low the ratio, the rest of the frame can be clear of the noise.
        interference_db = rng.uniform(*_INTERFERENCE_DB) - min(margin_db, 0.0)
        signal_db = sinr_db + power_to_db(1 + db_to_power(interference_db))
        # Ideal links keep the senders in phase, and quadrature is the other extreme.
        phase = cmath.exp(2j * math.pi * rng.choice((0.0, 0.25, rng.random())))
        start, burst = int(rng.integers(_PAD_SAMPLES, 1 << 14)), modulate(payload, self._order)
        heard = self._channels[rng.integers(_NETWORKS)].render_only(
            {
                "sender": (start, burst * _amplitude(signal_db)),
                "rival": (start, interference * (_amplitude(interference_db) * phase)),
            },
            "receiver",
            start - _PAD_SAMPLES,
            len(burst) + 2 * _PAD_SAMPLES,
        )
        return any(reception.payload == payload for reception in self._receiver.flush(heard))

    def _payload(self) -> bytes:
        return self._rng.bytes(round(MAX_PAYLOAD_BYTES ** self._rng.random()))

    def _channel(self, number: int) -> IqChannel:
        """A third each: ideal, with delays, and with delays and Plutos."""
        seed, kind = int(self._rng.integers(1 << 62)), number % 3
        nodes = {
            name: pluto_node(seed, name) if kind == 2 else Node() for name in ("sender", "rival", "receiver")
        }
        links = {
            pair: Link(delay_samples=self._rng.uniform(0, 4) if kind else 0.0)
            for pair in itertools.product(("sender", "rival"), ("receiver",))
        }
        return IqChannel(Network(seed, nodes, (Epoch(0, links),)))


def _amplitude(level_db: float) -> float:
    """That which arrives with this Es/N0."""
    return tx_amplitude(level_db - esn0_db(-_LINK.path_loss_db))
