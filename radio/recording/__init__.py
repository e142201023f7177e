"""IQ recordings, read and written a block at a time. Nothing here knows what signal they hold."""

from radio.recording.formats import open_recording, read_blocks
from radio.recording.reader import Recording, RecordingError
from radio.recording.writer import RecordingWriter

__all__ = ["Recording", "RecordingError", "RecordingWriter", "open_recording", "read_blocks"]
