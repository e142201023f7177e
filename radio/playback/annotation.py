"""Marks a recording's frames and losses in its SigMF metadata."""

from pathlib import Path

from radio.playback.merging import length_samples
from radio.playback.playback import Playback
from radio.recording.datatypes import datatype_named
from radio.recording.reader import RecordingError
from radio.recording.sigmf_metadata import annotation, first_index, parse_metadata
from radio.recording.writer import save_metadata

_GENERATOR = "overheard receiver"


def annotate_frames(source: Path | str | Playback) -> int:
    """Writes the annotations, in place of any from before. Returns how many."""
    playback = source if isinstance(source, Playback) else Playback(source)
    recording = playback.recording
    assert recording.sample_rate_hz and recording.datatype
    if (meta_path := recording.meta_path) is None:
        raise RecordingError(
            f"{recording.path} cannot be annotated: that needs a .sigmf-meta file outside any archive"
        )
    metadata = parse_metadata(meta_path.read_bytes(), meta_path)
    labelled = datatype_named(str(metadata["global"].get("core:datatype")))
    if labelled and labelled.bits != recording.datatype.bits:
        raise RecordingError(
            f"{meta_path}: set core:datatype to {recording.datatype} before annotating it,"
            f" as {labelled} counts the samples otherwise"
        )
    found, origin = [], first_index(metadata)
    for reception in playback:
        comment = f"{reception.level_dbfs:.1f} dBFS"
        if reception.order:
            comment += (
                f", order {reception.order}, {reception.payload_bytes} bytes,"
                f" Es/N0 {reception.snr_db:.1f} dB, offset {reception.cfo_hz:.0f} Hz"
            )
        label = f"lost: {reception.loss.value}" if reception.loss else "frame"
        count = length_samples(reception, recording.sample_rate_hz)
        entry = annotation(origin + max(reception.start, 0), count, label, comment)
        found.append(entry | {"core:generator": _GENERATOR})
    kept = [old for old in metadata["annotations"] if old.get("core:generator") != _GENERATOR]
    save_metadata(metadata | {"annotations": kept + found}, meta_path)
    return len(found)
