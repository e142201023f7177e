"""The time stamps of a pcap or pcapng file, gzipped or not. No packet is decoded, so any link type serves.

dpkt parses the headers. Its readers are not used: they round stamps to floats, take a half-written packet
for a whole one, and give every interface of a pcapng file the first one's clock.
"""

import gzip
import zlib
from array import array
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mac.traffic import Integers
from overheard.errors import InputError

MAX_PACKETS = 20_000_000
MAX_BYTES = 4 << 30
NS_PER_S = 10**9

_MAX_RECORD_BYTES = 1 << 27  # Wireshark's limit
_GZIP = b"\x1f\x8b"
_PCAPNG = b"\n\r\r\n"
_PCAP = [bytes.fromhex(magic) for magic in ("a1b2c3d4", "a1b23c4d", "a1b2cd34")]
_SUFFIXES = {".pcap", ".pcapng", ".cap"}


class Capture(NamedTuple):
    times_ns: Integers  # in the file's order
    cut_short: bool  # the file ends inside a packet, which is left out


def is_capture(path: Path) -> bool:
    with path.open("rb") as file:
        magic = file.read(4)
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if magic.startswith(_GZIP):
        return not suffixes & {".csv", ".tsv"}
    return magic == _PCAPNG or magic in _PCAP or magic[::-1] in _PCAP or path.suffix.lower() in _SUFFIXES


def read_capture(path: Path) -> Capture:
    from dpkt import UnpackError

    too_large = InputError(
        f"{path} is over the limit of {MAX_PACKETS:,} packets or {MAX_BYTES >> 30} GiB; "
        "cut it with editcap, whose -s 1 keeps all the stamps"
    )
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    with path.open("rb") as file:
        opener = gzip.open if file.read(2) == _GZIP else open
    times_ns, cut_short = array("q"), False
    with opener(path, "rb") as file:
        try:
            for time_ns in _records(path, file):
                if time_ns is not None:
                    times_ns.append(time_ns)
                if len(times_ns) > MAX_PACKETS or file.tell() > MAX_BYTES:
                    raise too_large
        except EOFError:
            cut_short = True
        except InputError:
            raise
        except (ValueError, IndexError, OverflowError, UnpackError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{path} is damaged after {len(times_ns)} packets") from None
    if not times_ns:
        raise InputError(f"{path} holds no whole packet" if cut_short else f"{path} holds no packets")
    return Capture(np.array(times_ns, np.int64), cut_short)


def _records(path: Path, file: BufferedIOBase) -> Iterator[int | None]:
    """Each record's stamp, or None if it is no packet."""
    magic = file.read(4)
    file.seek(0)
    if magic == _PCAPNG:
        return _pcapng_records(path, file)
    if magic in _PCAP or magic[::-1] in _PCAP:
        return _pcap_records(file, int.from_bytes(magic, "big"))
    raise InputError(f"{path} is neither pcap nor pcapng; editcap -F pcapng converts other captures")


def _pcap_records(file: BufferedIOBase, magic: int) -> Iterator[int]:
    from dpkt import pcap

    header_kind = pcap.MAGIC_TO_PKT_HDR[magic]
    tick_ns = 1 if magic in (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO) else 1000
    _read(file, pcap.FileHdr.__hdr_len__)
    while first := file.read(1):
        header = header_kind(first + _read(file, header_kind.__hdr_len__ - 1))
        _read(file, header.caplen)
        yield header.tv_sec * NS_PER_S + header.tv_usec * tick_ns


def _pcapng_records(path: Path, file: BufferedIOBase) -> Iterator[int | None]:
    from dpkt import pcapng

    packet_kinds = {
        pcapng.PCAPNG_BT_EPB: (pcapng.EnhancedPacketBlock, pcapng.EnhancedPacketBlockLE),
        pcapng.PCAPNG_BT_PB: (pcapng.PacketBlock, pcapng.PacketBlockLE),
    }
    order: Any = "big"
    clocks: list[tuple[int, int]] = []
    while first := file.read(1):
        block = first + _read(file, 11)
        if block.startswith(_PCAPNG):  # each section has a byte order and interfaces of its own
            order, clocks = (
                "big" if int.from_bytes(block[8:], "big") == pcapng.BYTE_ORDER_MAGIC else "little",
                [],
            )
        kind, length = int.from_bytes(block[:4], order), int.from_bytes(block[4:8], order)
        block += _read(file, length - len(block))
        if block[4:8] != block[-4:]:
            raise ValueError("a block's two lengths differ")
        if kind == pcapng.PCAPNG_BT_SPB:
            raise InputError(f"{path} has simple packet blocks, which carry no time stamp")
        if kind == pcapng.PCAPNG_BT_IDB:
            clocks.append(_clock(block, order))
        if kind in packet_kinds:
            packet = packet_kinds[kind][order == "little"]()
            packet.unpack_hdr(block)
            ticks_per_s, offset_s = clocks[packet.iface_id]
            yield (packet.ts_high << 32 | packet.ts_low) * NS_PER_S // ticks_per_s + offset_s * NS_PER_S
        else:
            yield None


def _clock(block: bytes, order: Any) -> tuple[int, int]:
    """An interface's ticks a second, and the seconds to add to its stamps."""
    from dpkt import pcapng

    kind = pcapng.InterfaceDescriptionBlockLE if order == "little" else pcapng.InterfaceDescriptionBlock
    options = {option.code: option.data for option in kind(block).opts}
    is_binary, exponent = divmod(options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, [6])[0], 128)
    offset_s = int.from_bytes(options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, b""), order, signed=True)
    return (2 if is_binary else 10) ** exponent, offset_s


def _read(file: BufferedIOBase, count: int) -> bytes:
    if not 0 <= count <= _MAX_RECORD_BYTES:
        raise ValueError("no record has this length")
    if len(data := file.read(count)) < count:
        raise EOFError
    return data
