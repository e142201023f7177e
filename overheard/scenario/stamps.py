"""Finds a table's column of time stamps, and reads it as nanoseconds."""

import re
from decimal import Decimal
from typing import Any

import numpy as np

from mac.traffic import Integers
from overheard.errors import InputError
from overheard.scenario.capture import NS_PER_S
from overheard.tables import Table

_UNITS_NS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), NS_PER_S),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 10**6),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1000),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1),
    **dict.fromkeys(("min", "minute", "minutes"), 60 * NS_PER_S),
    **dict.fromkeys(("h", "hour", "hours"), 3600 * NS_PER_S),
}
_GAP_WORDS = {"delta", "gap", "dt", "iat", "interarrival", "inter"}
_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "stamp", "datetime", "epoch", "elapsed"}
# These name a time only with nothing but a unit beside them.
_SHORT_WORDS = {"t", "ts", "date", "utc", "start", "interval", "bin", "frame", "arrival", "relative"}
_CLOCK = re.compile(r"\d:\d\d:\d\d")
_ZONE_NAME = re.compile(r"(?<=\d) [A-Za-z][A-Za-z ]*$")
# Wireshark's day of the year, and tshark's frame.time. Anything else must be ISO 8601.
_DATE_FORMATS = {r"\d{4}/\d{3} ": "%Y/%j %H:%M:%S.%f", r"[A-Z][a-z]{2} +\d+, ": "%b %d, %Y %H:%M:%S.%f"}
_DAY_NS = 86_400 * NS_PER_S
_SERIAL_DAYS = range(36_526, 73_051)  # the years 2000 to 2099
_MAX_NS = 4 * 10**18  # the year 2096


def words_of(column: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column).casefold())


def time_column(table: Table) -> str | None:
    """The plainest of the columns that are named like a time, or that hold times of day."""

    def rank(column: str) -> tuple[bool, bool, bool]:
        words = set(words_of(column))
        return bool(words & _GAP_WORDS), not words & _TIME_WORDS, column.casefold() != "time"

    def is_time(column: str) -> bool:
        words = set(words_of(column))
        is_short = words <= {*_SHORT_WORDS, *_UNITS_NS} and words - {"interval", "bin", "frame", "arrival"}
        return bool(words & (_TIME_WORDS | _GAP_WORDS) or is_short or _CLOCK.search(table.columns[column][0]))

    return min(filter(is_time, table.columns), key=rank, default=None)


def read_stamps(table: Table, column: str) -> Integers:
    """In the order of the rows. A column of gaps between packets is summed."""
    texts = table.texts(column)
    if ":" in texts[0] and table.find("date") not in (None, column) and len(set(table.texts("date"))) > 1:
        texts = list(map(" ".join, zip(table.texts("date"), texts, strict=True)))
    stamps = _clock_times(table, column, texts) if ":" in texts[0] else _numbers(table, column, texts)
    return np.cumsum(stamps) if _GAP_WORDS.intersection(words_of(column)) else stamps


def _numbers(table: Table, column: str, texts: list[str]) -> Integers:
    unit_ns = next((_UNITS_NS[word] for word in words_of(column) if word in _UNITS_NS), NS_PER_S)
    values = table.numbers(column)
    if np.isnan(values).any():
        raise InputError(f"{table.place(int(np.isnan(values).argmax()), column)}: each row needs a time")
    if (too_late := np.abs(values) > _MAX_NS / unit_ns).any():
        raise InputError(
            f"{table.place(int(too_late.argmax()), column)}: {texts[too_late.argmax()][:40]} is too large "
            "for a time; name the column time_ms, time_us or time_ns if it is not in seconds"
        )
    are_days = values.min() > _SERIAL_DAYS.start and values.max() < _SERIAL_DAYS.stop
    if unit_ns == NS_PER_S and are_days and 0 < np.ptp(values) < len(values) * 1e-3:
        raise InputError(
            f"{table.place(0, column)}: {texts[0]} looks like a spreadsheet's count of days; show the column "
            "as date and time, or give seconds from the first packet"
        )
    if np.abs(values).max() * unit_ns < 2**50:
        return np.rint(values * unit_ns).astype(np.int64)
    # A float holds a time since 1970 only to a quarter of a microsecond.
    plain = str.maketrans(",\u2212", ".-")
    return np.array([int(Decimal(text.translate(plain)) * unit_ns) for text in texts], np.int64)


def _clock_times(table: Table, column: str, texts: list[str]) -> Integers:
    import pandas as pd

    zone = match[0] if (match := _ZONE_NAME.search(texts[0])) and match[0] not in (" AM", " PM") else ""
    cells = pd.Series(texts).str.removesuffix(zone).str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    has_date = not re.match(r"(\d+ days? )?\d+:\d\d:", texts[0])
    times: Any  # dates, or spans from midnight
    if has_date:
        form = next((form for start, form in _DATE_FORMATS.items() if re.match(start, texts[0])), "ISO8601")
        times = pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)
    else:
        times = pd.to_timedelta(cells.where(cells.str.fullmatch(r"[\d days:.]+")), errors="coerce")
    if (unread := times.isna().to_numpy()).any():
        raise InputError(
            f"{table.place(int(unread.argmax()), column)}: cannot be sure what time "
            f"{texts[unread.argmax()][:40]!r} is; write seconds, or as in 2027-01-31 14:05:09.25"
        )
    stamps = (times - times.min()).to_numpy().astype("timedelta64[ns]").astype(np.int64)
    if has_date:
        return stamps
    midnights = np.cumsum(np.diff(stamps, prepend=stamps[0]) < -_DAY_NS // 2)
    stamps = stamps + _DAY_NS * midnights
    return stamps - stamps.min()
