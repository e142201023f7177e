"""Reads SigMF metadata into a recording's description, and writes it back."""

import bisect
import json
import math
from pathlib import Path
from typing import Any

from sigmf import SigMFFile

from radio.recording.datatypes import parse_datatype
from radio.recording.reader import Band, Capture, Dataset, Recording, RecordingError

Metadata = dict[str, Any]
_MOST_CHANNELS = 256


def parse_metadata(text: bytes, path: Path) -> Metadata:
    """With all three sections in place. The schema is not enforced, as recorders often depart from it."""
    try:
        metadata = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RecordingError(f"{path} is not JSON: {error}") from error
    if not isinstance(metadata, dict) or not isinstance(metadata.get("global"), dict):
        raise RecordingError(f'{path}: this is not SigMF metadata, as it has no "global" object')
    for section in ("captures", "annotations"):
        entries = metadata.setdefault(section, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise RecordingError(f'{path}: "{section}" must be a list of objects')
    if not isinstance(metadata["global"].get("core:dataset", ""), str):
        raise RecordingError(f"{path}: core:dataset must be a file name")
    return metadata


def metadata_text(metadata: Metadata) -> str:
    # SigMFFile.add_annotation sorts at every call, which is quadratic over a run.
    annotations = sorted(metadata["annotations"], key=lambda entry: _count(entry, "core:sample_start"))
    return SigMFFile(json.dumps(metadata | {"annotations": annotations})).dumps() + "\n"


def annotation(start: int, count: int, label: str, comment: str) -> dict[str, Any]:
    return {
        "core:sample_start": int(start),
        "core:sample_count": int(count),
        "core:label": label,
        "core:comment": comment,
    }


def first_index(metadata: Metadata) -> int:
    """The index that the metadata gives to the file's first sample."""
    return _count(metadata["global"], "core:offset")


def described(path: Path, metadata: Metadata, dataset: Dataset, datatype_name: str | None) -> Recording:
    """`datatype_name` stands in for core:datatype."""
    fields = metadata["global"]
    try:
        channels = _count(fields, "core:num_channels", default=1)
        if not 1 <= channels <= _MOST_CHANNELS:
            raise ValueError(f"core:num_channels must be 1 to {_MOST_CHANNELS}, but is {channels}")
        name = fields.get("core:datatype")
        if channels == 2 and isinstance(name, str) and name.startswith("r"):
            name, channels = "c" + name[1:], 1  # I and Q, as sigmf_convert describes a WAV file
        name = datatype_name or name
        try:
            datatype = None if name is None else parse_datatype(name)
        except ValueError as error:
            raise ValueError(f"core:datatype {error}") from error
        rate_hz, captures = _number(fields, "core:sample_rate"), _captures(metadata)
        return Recording(
            path,
            dataset,
            datatype,
            rate_hz,
            channels,
            captures=captures,
            trailing_bytes=_count(fields, "core:trailing_bytes"),
            bands=_bands(metadata, captures),
        )
    except ValueError as error:
        raise RecordingError(f"{path}: {error}") from error


def _captures(metadata: Metadata) -> tuple[Capture, ...]:
    entries = sorted(metadata["captures"], key=lambda entry: _count(entry, "core:sample_start"))
    starts, origin = [_count(entry, "core:sample_start") for entry in entries], first_index(metadata)
    if starts and starts[0] < origin:  # the standard lets captures count from either
        origin = 0
    captures = [
        Capture(start - origin, _count(entry, "core:header_bytes"), _number(entry, "core:frequency"))
        for start, entry in zip(starts, entries, strict=True)
    ] or [Capture()]
    lead = [Capture(frequency_hz=captures[0].frequency_hz)] if captures[0].start else []
    return (*lead, *captures)


def _bands(metadata: Metadata, captures: tuple[Capture, ...]) -> tuple[Band, ...]:
    bands, origin = [], first_index(metadata)
    for entry in metadata["annotations"]:
        start = max(_count(entry, "core:sample_start") - origin, 0)
        low_hz, high_hz = _number(entry, "core:freq_lower_edge"), _number(entry, "core:freq_upper_edge")
        if low_hz is None or high_hz is None:
            continue
        capture = captures[bisect.bisect_right(captures, start, key=lambda capture: capture.start) - 1]
        middle_hz = (low_hz + high_hz) / 2
        # Edges are at RF or at baseband, whichever lies nearer.
        offset_hz = min(middle_hz, middle_hz - (capture.frequency_hz or 0), key=abs)
        bands.append(Band(start, start + (_number(entry, "core:sample_count") or math.inf), offset_hz))
    return tuple(bands)


def _number(entry: dict[str, Any], key: str) -> float | None:
    """A number in quotes is taken as the number."""
    if (value := entry.get(key)) is None:
        return None
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{key} must be a number, but is {json.dumps(value)}")


def _count(entry: dict[str, Any], key: str, default: int = 0) -> int:
    if (number := _number(entry, key)) is None:
        return default
    if number < 0:
        raise ValueError(f"{key} must not be negative, but is {json.dumps(entry[key])}")
    return entry[key] if isinstance(entry[key], int) else round(number)
