"""What a node sends to the recorder: a byte that says which of its files grows, then the bytes to add."""

from collections.abc import Callable

from overheard.record.metrics import metrics_file
from overheard.record.sync import sync_file
from overheard.record.writer import RecordWriter, log_file
from overheard.wiring.checkpoint import checkpoint_file

LOG, CHECKPOINT, SYNC, METRICS = b"L", b"C", b"Y", b"M"
STARTED = b"S"  # adds to no file: on radios, it says that the nodes have gathered
SAMPLES, SNAPSHOT = b"I", b"P"  # from radios; overheard/running/radios/samples.py has their layout
_FILES = {LOG: log_file, CHECKPOINT: checkpoint_file, SYNC: sync_file, METRICS: metrics_file}
_MAX_NOTE_BYTES = 1 << 16


def send(note: Callable[[bytes], None], kind: bytes, data: bytes) -> None:
    for start in range(0, len(data), _MAX_NOTE_BYTES):
        note(kind + data[start : start + _MAX_NOTE_BYTES])


def store_note(writer: RecordWriter, node: str, note: bytes) -> None:
    if note[:1] in _FILES:
        writer.append(_FILES[note[:1]](node), note[1:])
