"""The messages between a node and the broker: one frame each, of little-endian numbers and bytes."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from radio.frontend import Samples

VERSION = 1
LEAD_SAMPLES = 10
SAMPLE_BYTES = 8

MAX_INDEX = 1 << 60
MAX_BLOCK_SAMPLES = 1 << 20
MAX_BURSTS = 1024
MAX_NOTE_BYTES = 1 << 20
MAX_TEXT_BYTES = 1 << 16
MAX_MESSAGE_BYTES = 10 << 20  # room for a message that is at all the limits above

_DIFFERENCES_SHOWN = 8
_MAGIC = b"OH"
_PREFIX = struct.Struct("<2sBB")  # magic, version, kind; the same in every version
_TRANSFER = struct.Struct("<2sBBIqqII")  # then bursts, promise, first sample wanted, samples wanted, notes
_BURST = struct.Struct("<qq")  # first sample, samples
_NOTE = struct.Struct("<I")
_SAMPLES = struct.Struct("<2sBBIq")  # then samples, first sample
NOTE_HEADER_BYTES = _NOTE.size


class WireError(ValueError):
    """A message that cannot be read. The text says what is wrong with it."""


class Kind(IntEnum):
    # From a node. The first is text, the rest are transfers.
    HELLO = 1
    SEND = 2
    RECEIVE = 3
    CLOSE = 4
    ABORT = 5
    NOTES = 6  # not answered; for last notes that do not fit the farewell
    # From the broker. All but SAMPLES are text.
    START = 7
    SAMPLES = 8
    CLOSED = 9
    STATUS = 10
    STOP = 11
    # Either way, on a connection that nodes share.
    BUNDLE = 12


_KINDS = {int(kind): kind for kind in Kind}


class Transfer(NamedTuple):
    """A node's bursts, its promise of no others before an index, and the range that it wants."""

    promise: int
    start: int
    wanted: int
    bursts: Sequence[tuple[int, Samples]] = ()
    notes: Sequence[bytes] = ()
    reason: str = ""


def kind_of(message: bytes) -> Kind:
    if len(message) > MAX_MESSAGE_BYTES:
        raise WireError(f"a message of {len(message)} bytes, where the limit is {MAX_MESSAGE_BYTES}")
    if len(message) < _PREFIX.size or not message.startswith(_MAGIC):
        raise WireError("a message that is not in Overheard's protocol")
    if message[2] != VERSION:
        raise WireError(f"a message in protocol version {message[2]}, where version {VERSION} is spoken")
    if message[3] not in _KINDS:
        raise WireError(f"a message of unknown kind {message[3]}")
    return _KINDS[message[3]]


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")[:MAX_TEXT_BYTES]


def _decode(data: bytes) -> str:
    if len(data) > MAX_TEXT_BYTES:
        raise WireError(f"a text of {len(data)} bytes, where the limit is {MAX_TEXT_BYTES}")
    return data.decode(errors="replace")


def pack_text(kind: Kind, text: str = "") -> bytes:
    return _PREFIX.pack(_MAGIC, VERSION, kind) + _encode(text)


def unpack_text(message: bytes) -> str:
    return _decode(message[_PREFIX.size :])


def pack_hello(name: str, fingerprint: str) -> bytes:
    return pack_text(Kind.HELLO, f"{name}\0{fingerprint}")


def unpack_hello(message: bytes) -> tuple[str, str]:
    name, _, fingerprint = unpack_text(message).partition("\0")
    return name, fingerprint


def what_differs(ours: str, theirs: str) -> str:
    """For two fingerprints, each a `key=value` a line: the listener's own, and that in a node's hello."""
    here, there = (dict(line.partition("=")[::2] for line in each.splitlines()) for each in (ours, theirs))
    differences = [
        f"{key} is {here.get(key, 'unset')} at the emulator and {there.get(key, 'unset')} at the node"
        for key in here | there
        if here.get(key) != there.get(key)
    ]
    return "the two were started with different scenarios: " + "; ".join(differences[:_DIFFERENCES_SHOWN])


def pack_bundle(messages: Sequence[tuple[int, bytes]]) -> list[bytes]:
    """The frames for messages of nodes that share a connection, each with its node's number there."""
    members, frames = zip(*messages, strict=True)
    return [pack_text(Kind.BUNDLE) + struct.pack(f"<{len(members)}H", *members), *frames]


def unpack_bundle(frames: Sequence[bytes]) -> list[tuple[int, bytes]]:
    if not frames:  # pyzmq drops the frame in whose `recv` an interrupt lands
        raise WireError("a message that ends too soon")
    heading, *messages = frames
    if kind_of(heading) is not Kind.BUNDLE or len(heading) != _PREFIX.size + 2 * len(messages):
        raise WireError("a message that is not in Overheard's protocol")
    return list(zip(struct.unpack_from(f"<{len(messages)}H", heading, _PREFIX.size), messages, strict=True))


def pack_samples(start: int, samples: Samples) -> bytes:
    return b"".join((_SAMPLES.pack(_MAGIC, VERSION, Kind.SAMPLES, len(samples), start), samples.data))


def unpack_samples(message: bytes) -> tuple[int, Samples]:
    """The first index, and a view of the samples."""
    if len(message) >= _SAMPLES.size:
        _, _, _, count, start = _SAMPLES.unpack_from(message)
        if len(message) == _SAMPLES.size + count * SAMPLE_BYTES:
            return start, np.frombuffer(message, np.complex64, count, _SAMPLES.size)
    raise WireError("a message whose length does not match its count of samples")


def pack_transfer(kind: Kind, transfer: Transfer) -> bytes:
    promise, start, wanted, bursts, notes, reason = transfer
    parts: list[bytes | memoryview] = [
        _TRANSFER.pack(_MAGIC, VERSION, kind, len(bursts), promise, start, wanted, len(notes))
    ]
    for first, samples in bursts:
        parts += _BURST.pack(first, len(samples)), samples.data
    for note in notes:
        parts += _NOTE.pack(len(note)), note
    if reason:
        parts.append(_encode(reason))
    return b"".join(parts)


def unpack_transfer(message: bytes) -> Transfer:
    """The bursts are views of the message."""
    try:
        _, _, _, burst_count, promise, start, wanted, note_count = _TRANSFER.unpack_from(message)
        if burst_count > MAX_BURSTS:
            raise WireError(f"{burst_count} bursts in one message, where the limit is {MAX_BURSTS}")
        if wanted > MAX_BLOCK_SAMPLES:
            raise WireError(f"a request for {wanted} samples, where the limit is {MAX_BLOCK_SAMPLES}")
        if not (0 <= promise <= MAX_INDEX and 0 <= start <= MAX_INDEX):
            raise WireError(f"a sample index outside 0 to {MAX_INDEX}")
        place, bursts, notes = _TRANSFER.size, [], []
        for _ in range(burst_count):
            first, count = _BURST.unpack_from(message, place)
            place += _BURST.size
            if not 0 <= count * SAMPLE_BYTES <= len(message) - place:
                raise WireError(f"a burst of {count} samples that the message does not hold")
            bursts.append((first, np.frombuffer(message, np.complex64, count, place)))
            place += count * SAMPLE_BYTES
        for _ in range(note_count):
            (size,) = _NOTE.unpack_from(message, place)
            place += _NOTE.size + size
            if place > len(message):
                raise WireError(f"a note of {size} bytes that the message does not hold")
            notes.append(message[place - size : place])
    except struct.error:
        raise WireError("a message that ends too soon") from None
    return Transfer(promise, start, wanted, bursts, notes, _decode(message[place:]))
