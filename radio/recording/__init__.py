"""IQ recordings, read and written a block at a time. Nothing here knows what signal they hold."""

from pathlib import Path

from radio.recording.formats import open_recording, read_blocks
from radio.recording.reader import Recording, RecordingError
from radio.recording.writer import RecordingWriter

__all__ = ["Recording", "RecordingError", "RecordingWriter", "open_recording", "read_blocks"]


def annotate_frames(path: Path | str) -> int:
    from radio.playback.annotation import annotate_frames

    return annotate_frames(path)
