"""A trace from a table: a row a packet with its time, a row a bin with its count, or a row a slot."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mac.traffic import Integers, Trace
from overheard.errors import InputError
from overheard.scenario.capture import NS_PER_S
from overheard.scenario.stamps import read_stamps, time_column, words_of
from overheard.tables import Table, read_table

MAX_COUNT = 10**9

# By preference. The second is that of `overheard export`, and "all packets" that of Wireshark's I/O graph.
_COUNT_NAMES = (
    *("arrivals", "pu arrivals", "packets", "all packets", "packet count", "n packets", "num packets"),
    *("pkts", "frames", "count", "counts"),
)
_PACKET_WORDS = {"no", "number", "id", "seq", "index", "slot", "len", "length", "size", "bytes", "port"}
_RISES_OF_A_TOTAL = 8
_BIN_JITTER = 0.25
_GRID_TOLERANCE = 0.01
# Times in no order that would bring packets closer than this are taken for the gaps between them.
_LEAST_PLAUSIBLE_GAP_NS = 10**6


class TraceFile(NamedTuple):
    trace: Trace
    is_timed: bool = True  # its ticks are nanoseconds; otherwise slots
    slot_ns: float | None = None  # what a table with both slots and times says that a slot lasts
    cut_short: bool = False


def read_trace_table(path: Path, bin_s: float | None) -> TraceFile:
    table = _with_names(read_table(path, expect=[*_COUNT_NAMES, "pu_arrivals", "time"]))
    named = {" ".join(words_of(column)): column for column in table.columns}
    counted = next((named[name] for name in _COUNT_NAMES if name in named), None)
    timed = time_column(table)
    if counted is None:
        return TraceFile(_packet_list(table, timed, bin_s))
    counts = _counts(table, counted)
    rises = np.diff(counts)
    if "arrivals" not in words_of(counted) and (rises >= 0).all() and (rises > 0).sum() >= _RISES_OF_A_TOTAL:
        raise InputError(
            f"{table.source}, column {counted!r} never falls, so it may be a running total or a numbering; "
            "name it 'arrivals' if it holds each row's own packets"
        )
    if timed is not None and table.find("slot") is None:
        return TraceFile(_timed_counts(table, timed, counts, bin_s))
    check_every_row_is_there(table, counted)
    width = 1 if bin_s is None else round(bin_s * NS_PER_S)
    if width * len(counts) >= 2**62:
        raise InputError(f"at pu.trace_bin_s = {bin_s:g}, {path} would last over a century")
    trace = _bins(width * np.arange(len(counts)), np.full(len(counts), width), counts)
    if timed is None or bin_s is not None or len(counts) == 1:
        return TraceFile(trace, is_timed=bin_s is not None)
    return TraceFile(trace, is_timed=False, slot_ns=np.ptp(read_stamps(table, timed)) / (len(counts) - 1))


def packets_at(times_ns: Integers, counts: Integers | None = None) -> Trace:
    """Time counts from 0 if that is no further before the first packet than the longest gap between two.

    Otherwise it counts from the first packet. In a loop, the mean gap follows the last.
    """
    starts, totals = _merged(times_ns, np.ones_like(times_ns) if counts is None else counts)
    if not 0 <= starts[0] <= np.diff(starts).max(initial=0):
        starts = starts - starts[0]
    span = int(starts[-1] - starts[0])
    period = max(span + span // max(len(starts) - 1, 1), int(starts[-1]) + 1)
    return Trace(starts, np.zeros_like(starts), np.append(0, np.cumsum(totals)), period)


def _bins(starts: Integers, widths: Integers, counts: Integers) -> Trace:
    starts = starts - starts[0]
    return Trace(starts, widths, np.append(0, np.cumsum(counts)), int(starts[-1] + widths[-1]))


def _merged(times_ns: Integers, counts: Integers) -> tuple[Integers, Integers]:
    starts, rows = np.unique(times_ns, return_inverse=True)
    return starts, np.bincount(rows, counts).astype(np.int64)


def _with_names(table: Table) -> Table:
    """tshark prints no header unless it is asked to. One column of fractions can only be times."""
    [first, *others] = table.columns
    if others or not re.fullmatch(r"\d+\.\d*[1-9]\d*|\d+\.\d{6,}", first):
        return table
    return Table(
        table.source, {"time": [first, *table.columns[first]]}, [table.header_row, *table.row_numbers]
    )


def _counts(table: Table, column: str) -> Integers:
    counts = table.numbers(column)
    is_count = (counts >= 0) & (counts <= MAX_COUNT) & (counts == np.round(counts))
    if not is_count.all():
        raise InputError(
            f"{table.place(int(is_count.argmin()), column)}: each row needs a whole number of packets, "
            f"from 0 to {MAX_COUNT:,}, with 0 where nothing arrives"
        )
    return counts.astype(np.int64)


def check_every_row_is_there(table: Table, counted: str) -> None:
    """Without times, a row that is left out would move all those after it."""
    numbering = next((name for name in ("slot", "bin", "") if table.find(name) is not None), None)
    if numbering is not None and not table.is_text(numbering):
        numbers = table.numbers(numbering)
        if not (in_step := numbers == numbers[0] + np.arange(len(numbers))).all():
            raise InputError(
                f"{table.place(int(in_step.argmin()), numbering)}: a trace needs a row for every slot or "
                "bin, in order, with 0 where nothing arrives; if these are seconds, name the column time"
            )
    elif len(table.columns) == 1:
        rows = np.array([table.header_row, *table.row_numbers])
        if (skips := np.diff(rows) > 1).any():
            raise InputError(
                f"{table.source}, row {rows[skips.argmax()] + 1}, column {counted!r} is empty; "
                "write 0 where nothing arrives, or remove the row"
            )


def _packet_list(table: Table, timed: str | None, bin_s: float | None) -> Trace:
    if timed is None:
        hint = "; tshark needs -E header=y" if all(re.search(r"\d", name) for name in table.columns) else ""
        raise InputError(
            f"{table.source} needs a column 'time' in seconds or a column 'arrivals' of counts; "
            f"it has {', '.join(map(repr, table.columns))[:200]}{hint}"
        )
    if bin_s is not None:
        raise InputError(f"pu.trace_bin_s has no effect on {table.source}, which has no column of counts")
    times_ns = _times(table, timed)
    steps = np.diff(np.sort(times_ns))
    if len(steps) > 1 and np.ptp(steps) <= _GRID_TOLERANCE * steps.min():
        for column in table.columns:
            if column not in (timed, "") and _may_count_packets(table, column):
                raise InputError(
                    f"{table.source} has evenly spaced times, so its rows may be bins and not packets; "
                    f"name the column {column!r} 'arrivals' if it counts packets, or else remove it"
                )
    return packets_at(times_ns)


def _may_count_packets(table: Table, column: str) -> bool:
    try:
        counts = _counts(table, column)
    except InputError:
        return False
    if len(counts) > 1 and (np.diff(counts) == 1).all():
        return False
    words = words_of(column)
    describes_a_packet = _PACKET_WORDS.intersection(words) or "." in column  # as tshark's fields do
    return not describes_a_packet or ("bytes" in words and not counts.all())


def _is_in_no_order(times_ns: Integers) -> bool:
    steps = np.diff(times_ns)
    return bool(min((steps < 0).sum(), (steps > 0).sum()) > max(len(steps) / 4, 2))


def _times(table: Table, column: str) -> Integers:
    times_ns = read_stamps(table, column)
    if _is_in_no_order(times_ns):
        numbering = table.find("No.") or table.find("frame.number")
        is_in_order = numbering is not None and (np.diff(table.numbers(numbering)) > 0).all()
        if is_in_order or np.ptp(times_ns) < len(times_ns) * _LEAST_PLAUSIBLE_GAP_NS:
            raise InputError(
                f"{table.source}, column {column!r} goes back and forth, so it may hold the gaps between "
                "packets; name it 'delta' if so, or else sort the rows by it"
            )
    return times_ns


def _timed_counts(table: Table, timed: str, counts: Integers, bin_s: float | None) -> Trace:
    """Rows are bins if their times are regular or some count is 0, and else packets that came at once."""
    times_ns = read_stamps(table, timed)
    if len(times_ns) > 1 and (_is_in_no_order(times_ns) or not np.ptp(times_ns)):
        raise InputError(
            f"{table.source}, column {timed!r} does not rise from row to row; sort the rows by it if it "
            "holds their times, or else remove it"
        )
    starts, counts = _merged(times_ns, counts)
    steps = np.diff(starts)
    widths = np.zeros_like(starts)
    if len(steps) and (counts != 1).any():
        usual, multiples = int(np.median(steps)), steps / steps.min()
        if (np.abs(multiples - np.round(multiples)) <= _GRID_TOLERANCE).all():  # empty bins may be left out
            widths += steps.min()
        elif not counts.all() or (np.abs(steps - usual) <= _BIN_JITTER * usual).all():
            widths = np.append(steps, usual)
    if bin_s is not None:
        width = round(bin_s * NS_PER_S)
        if len(steps) and abs(steps.min() - width) > _BIN_JITTER * width:
            raise InputError(
                f"pu.trace_bin_s = {bin_s:g}, but the column {timed!r} of {table.source} steps by "
                f"{steps.min() / NS_PER_S:g} s; leave out the key or the column"
            )
        widths = np.minimum(np.append(steps, width), width)
    return _bins(starts, widths, counts) if widths.any() else packets_at(starts, counts)
