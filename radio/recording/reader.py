"""A recording of any format, as complex64 blocks at its own rate."""

import bisect
import itertools
import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from radio.frontend import Samples
from radio.recording.datatypes import Datatype

BLOCK_SAMPLES = 1 << 15


class RecordingError(ValueError):
    """A recording cannot be used. The message names the file and the cause."""


class Capture(NamedTuple):
    """SigMF's capture segment. `start` counts from the file's first sample."""

    start: int = 0
    header_bytes: int = 0
    frequency_hz: float | None = None


class Band(NamedTuple):
    """Where an annotation puts a signal: samples `start` to `stop`, at this offset from the centre."""

    start: int
    stop: float
    offset_hz: float


class Dataset:
    """The part of an open file that holds the samples. It closes the file when it is dropped."""

    def __init__(self, file: IO[bytes], first_byte: int = 0, size_bytes: int | None = None) -> None:
        self._file, self._first_byte = file, first_byte
        weakref.finalize(self, file.close)
        present = max(file.seek(0, os.SEEK_END) - first_byte, 0)
        self.size_bytes = present if size_bytes is None else min(size_bytes, present)

    def read(self, first_byte: int, count: int) -> NDArray[np.uint8]:
        stored = np.zeros(count, np.uint8)
        self._file.seek(self._first_byte + first_byte)
        self._file.readinto(stored.data)  # type: ignore[attr-defined]
        return stored


@dataclass(frozen=True)
class Recording:
    """One channel of a file. `datatype` and `sample_rate_hz` are None where nothing states them.

    `dataclasses.replace` gives the same bytes under another description.
    """

    path: Path
    dataset: Dataset
    datatype: Datatype | None
    sample_rate_hz: float | None = None
    channels: int = 1
    channel: int = 0
    captures: tuple[Capture, ...] = (Capture(),)  # in order, the first at sample 0
    trailing_bytes: int = 0
    bands: tuple[Band, ...] = ()
    meta_path: Path | None = None  # set if there is a SigMF metadata file outside any archive

    @cached_property
    def sample_count(self) -> int:
        """Whole samples only: a recorder that was killed may have left part of one, or lack captures."""
        size_bytes, stride = self.dataset.size_bytes - self.trailing_bytes, self._stride_bytes
        for capture, skipped in zip(reversed(self.captures), reversed(self._skipped_bytes), strict=True):
            if (count := (size_bytes - skipped) // stride) >= capture.start:
                return count
            size_bytes = min(size_bytes, skipped - capture.header_bytes + capture.start * stride)
        return 0

    def stretches(self) -> list[range]:
        """The samples between retunings."""
        count = self.sample_count
        runs = itertools.groupby(self.captures, key=lambda capture: capture.frequency_hz)
        starts = [min(next(run).start, count) for _, run in runs]
        return [range(*ends) for ends in itertools.pairwise([*starts, count]) if ends[0] < ends[1]]

    def annotated_offsets_hz(self, span: range) -> list[float]:
        """The centres of the bands that are annotated during `span`, in order."""
        starts, stops, offsets_hz = self._band_columns
        is_inside = np.abs(offsets_hz) < (self.sample_rate_hz or np.inf) / 2
        return sorted(set(offsets_hz[is_inside & (starts < span.stop) & (stops > span.start)].tolist()))

    def read(self, start: int, stop: int) -> Samples:
        """Samples `start` to `stop`, or as many of them as there are. Integers come at full scale 1."""
        datatype, stride = self._stated_datatype, self._stride_bytes
        start, stop, pieces = max(start, 0), min(stop, self.sample_count), []
        while start < stop:
            following = bisect.bisect_right(self.captures, start, key=lambda capture: capture.start)
            end = min(stop, self.captures[following].start) if following < len(self.captures) else stop
            first_byte = self._skipped_bytes[following - 1] + start * stride
            pieces.append(self.dataset.read(first_byte, (end - start) * stride))
            start = end
        stored = pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros(0, np.uint8), *pieces])
        if len(stored):
            stored = stored.reshape(-1, self.channels, datatype.sample_bytes)[:, self.channel].ravel()
        return datatype.to_samples(stored)

    def blocks(self, span: range | None = None, size: int = BLOCK_SAMPLES) -> Iterator[Samples]:
        """The samples of `span`, or all of them, `size` at a time."""
        span = range(self.sample_count) if span is None else span
        return (self.read(start, min(start + size, span.stop)) for start in span[::size])

    @cached_property
    def _skipped_bytes(self) -> list[int]:
        return list(itertools.accumulate(capture.header_bytes for capture in self.captures))

    @cached_property
    def _band_columns(self) -> NDArray[np.float64]:
        return np.array(self.bands, float).reshape(-1, 3).T.copy()

    @property
    def _stated_datatype(self) -> Datatype:
        if self.datatype is None:
            raise RecordingError(f"nothing states how the samples of {self.path} are stored")
        return self.datatype

    @property
    def _stride_bytes(self) -> int:
        return self._stated_datatype.sample_bytes * self.channels
