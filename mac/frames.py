"""The four frames and their bytes. The first byte holds the kind (2 bits) and the node's index (6 bits)."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from mac.logs import ROLES, Role
from mac.observation import Arq, Cqi

SEQUENCE_MODULUS = 1 << 16
MAX_PAIRS = 16

# `make(Kind, fields)` takes a third of the time of a named tuple's own constructor, which runs in Python.
make: Callable[..., Any] = tuple.__new__


class Packet(NamedTuple):
    """A PU packet, or one of the equal fragments that make it up."""

    node: int
    sequence: int


class SuData(NamedTuple):
    node: int


class Feedback(NamedTuple):
    """The PU receiver's word on `slot`, and the CQI for its next slot. Node 0's is also the beacon.

    On radios, slots before the first are those in which the nodes gather.
    """

    node: int
    slot: int
    arq: Arq
    cqi: Cqi
    repeat: bool = False  # the ACK is for a packet that it already had


class Report(NamedTuple):
    """The SU receiver's word on `slot`. `snr_db` is NaN if it decoded no header."""

    node: int
    slot: int
    frames: int
    snr_db: float
    heard_pu: bool = False  # a PU's lead-in reached it, so its losses say nothing of the SU's link
    pu_hidden: bool = False  # it has lately missed that PU's pilot, so it may have missed a lead-in too


Frame = Packet | SuData | Feedback | Report

_LAYOUTS: dict[type[Frame], struct.Struct] = {
    Packet: struct.Struct("<BH"),
    SuData: struct.Struct("<B"),
    Feedback: struct.Struct("<BiBB"),
    Report: struct.Struct("<BIHeB"),
}
_KINDS = list(_LAYOUTS)
_NODE_BITS = 6
_ARQS, _CQIS = (Arq.NONE, Arq.ACK, Arq.NACK, Arq.MISSED, Arq.ACK), (Cqi.GOOD, Cqi.BAD)
_ACK_OF_REPEAT = 4  # in place of the ARQ's own number


def marker_payload(role: Role, index: int) -> bytes:
    """A node's sync marker, on radios. It is too short for the frame that it begins like."""
    return bytes([0xFF, ROLES.index(role), index])


def encoded_bytes(kind: type[Frame]) -> int:
    return _LAYOUTS[kind].size


def encode(frame: Frame) -> bytes:
    """The frame's fields. A data frame's payload follows them."""
    kind = type(frame)
    fields: tuple[float, ...] = frame[1:]
    if isinstance(frame, Feedback):
        fields = frame.slot, _ACK_OF_REPEAT if frame.repeat else frame.arq, frame.cqi
    elif isinstance(frame, Report):
        fields = frame.slot, frame.frames, frame.snr_db, frame.heard_pu | frame.pu_hidden << 1
    return _LAYOUTS[kind].pack(_KINDS.index(kind) << _NODE_BITS | frame.node, *fields)


def decode(payload: bytes) -> Frame | None:
    """The frame in `payload`, or None if the bytes are someone else's."""
    if not payload:
        return None
    kind_number, node = divmod(payload[0], 1 << _NODE_BITS)
    kind = _KINDS[kind_number]
    if len(payload) < encoded_bytes(kind):
        return None
    fields = _LAYOUTS[kind].unpack_from(payload)[1:]
    if kind is Report:
        slot, frames, snr_db, flags = fields
        return None if flags >> 2 else Report(node, slot, frames, snr_db, bool(flags & 1), bool(flags & 2))
    if kind is not Feedback:
        return kind(node, *fields)
    slot, arq, cqi = fields
    if arq >= len(_ARQS) or cqi >= len(_CQIS):
        return None
    return Feedback(node, slot, _ARQS[arq], _CQIS[cqi], arq == _ACK_OF_REPEAT)
