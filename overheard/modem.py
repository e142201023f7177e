"""The modem from Python: bursts in arrays, and in recordings."""

import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from overheard.errors import InputError
from radio import recording
from radio.error_tables import frame_error_rate
from radio.modem.layout import MAX_PAYLOAD_BYTES, ORDERS, burst_samples
from radio.modem.receiver import Loss, Receiver, Reception
from radio.modem.transmitter import modulate, peak_amplitude
from radio.modem.warmup import compile_kernels
from radio.playback import annotation
from radio.playback.playback import Playback
from radio.seeding import stream

__all__ = [
    "MAX_PAYLOAD_BYTES",
    "ORDERS",
    "Loss",
    "Receiver",
    "Reception",
    "RecordingWarning",
    "annotate_frames",
    "burst_samples",
    "compile_kernels",
    "frame_error_rate",
    "modulate",
    "rx",
    "tx",
]

_GAP_SAMPLES = 200
_PEAK = 0.5  # of full scale, which leaves room for the echoes and noise of an outside channel


class RecordingWarning(UserWarning):
    """Says what `rx` assumed or corrected to read a recording, or why it found nothing."""


def _warn(note: str) -> None:
    warnings.warn(note, RecordingWarning, stacklevel=2)


def tx(
    path: Path | str, order: int, frame_bytes: int, frames: int, seed: int = 0, overwrite: bool = False
) -> list[str]:
    """Write bursts of random payloads, with 200 zeros round each. Returns the payloads' SHA-256 digests."""
    try:
        count = burst_samples(order, frame_bytes)
    except ValueError as error:
        raise InputError(str(error)) from error
    if frames < 1:
        raise InputError(f"the number of frames must be at least 1, not {frames}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, but is {seed}")
    rng = stream(seed, "modem-tx")
    scale = _PEAK / peak_amplitude(order)
    padded = np.zeros(count + _GAP_SAMPLES, np.complex64)
    description = f"{frames} bursts of order {order} with {frame_bytes} random bytes each, seed {seed}"
    digests = []
    with _as_input_error(), recording.RecordingWriter(path, description, overwrite) as writer:
        writer.write(padded[count:])
        for frame in range(frames):
            payload = rng.bytes(frame_bytes)
            padded[:count] = modulate(payload, order, scale)
            writer.write(padded)
            digests.append(hashlib.sha256(payload).hexdigest())
            writer.annotate(_GAP_SAMPLES + frame * len(padded), count, "sent", f"sha256 {digests[-1]}")
    return digests


def rx(
    path: Path | str,
    *,
    datatype: str | None = None,
    sample_rate_hz: float | None = None,
    offset_hz: float | None = None,
    channel: int | None = None,
    notify: Callable[[str], None] = _warn,
) -> Iterator[Reception]:
    """The frames and losses of a SigMF, WAV, .npy or raw recording, as they are decoded.

    `datatype` (a SigMF name, such as "ci8") and `sample_rate_hz` override the file's. `offset_hz` is
    the signal's distance from the recording's centre, and `channel` counts from 0. What is left out is taken
    from the file, or found by decoding; `notify` is told what was found, by default as a RecordingWarning.
    """
    with _as_input_error():
        return iter(Playback(path, datatype, sample_rate_hz, offset_hz, channel, notify))


def annotate_frames(path: Path | str, *, notify: Callable[[str], None] = _warn, **options: Any) -> int:
    """Write what `rx` finds, with the same options, into the SigMF annotations. Returns how many."""
    with _as_input_error():
        return annotation.annotate_frames(Playback(path, notify=notify, **options))


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except recording.RecordingError as error:
        raise InputError(str(error)) from error
