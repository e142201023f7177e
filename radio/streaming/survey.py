"""What one radio hears while every radio of a bench sends short frames at random moments."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from radio.frontend import Samples
from radio.modem.receiver import Loss, Receiver, Reception
from radio.modem.transmitter import modulate
from radio.seeding import stream as random_stream
from radio.streaming.stream import NEVER, RadioStream
from radio.units import MAX_POWER_DBM, samples_in, tx_amplitude

_ORDER = 2
_PAYLOAD_BYTES = 32
_MEAN_GAP_SAMPLES = samples_in(0.03)
_BLOCKS_FOR_EACH_OF_NOISE = 4


@dataclass
class Survey:
    frames: dict[str, list[Reception]] = field(default_factory=lambda: defaultdict(list))  # by their radio
    clipped_frames: int = 0
    least_turnaround_samples: int = 0
    hears_itself: bool = True


def take_survey(
    stream: RadioStream,
    radios: Iterable[str],
    hear_quiet: Callable[[Samples], None],
    duration_s: float,
    stop: threading.Event,
) -> Survey:
    """Starts `stream`, and goes on until it has held one turnaround for half of `duration_s`.

    Every radio must be given the same `radios`. `hear_quiet` gets some of the blocks that hold no frame.
    """
    payloads = {bytes([0xFD, number]).ljust(_PAYLOAD_BYTES): radio for number, radio in enumerate(radios)}
    own = next(payload for payload, radio in payloads.items() if radio == stream.name)
    burst = modulate(own, _ORDER, tx_amplitude(MAX_POWER_DBM))
    survey, receiver, rng = Survey(), Receiver(), random_stream(0, f"survey {stream.name}")
    duration, blocks, held_since, held = samples_in(duration_s), 0, 0, 0
    stream.start()
    while stream.streamed_samples < max(duration, held_since + duration // 2) and not stop.is_set():
        if stream.writable_from < NEVER and rng.random() < stream.block_samples / _MEAN_GAP_SAMPLES:
            stream.schedule(stream.writable_from + int(rng.integers(stream.block_samples)), burst)
        stream.feed()
        _, block = stream.read()
        stream.check(now=False)
        if stream.turnaround_samples != held:
            held, held_since = stream.turnaround_samples, stream.streamed_samples
        receptions, blocks = receiver.push(block), blocks + 1
        for reception in receptions:
            survey.clipped_frames += reception.loss is Loss.CLIPPING
            if reception.loss is None and reception.payload in payloads:
                survey.frames[payloads[reception.payload]].append(reception)
        if not receptions and blocks % _BLOCKS_FOR_EACH_OF_NOISE == 0:
            hear_quiet(block)
    survey.least_turnaround_samples, survey.hears_itself = held, stream.hears_itself
    return survey
