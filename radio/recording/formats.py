"""Opens a recording in whichever format its name and first bytes show."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sigmf.sigmffile import get_sigmf_filenames

from radio.frontend import Samples
from radio.recording.datatypes import Datatype, datatype_named, parse_datatype
from radio.recording.reader import Dataset, Recording, RecordingError
from radio.recording.sigmf_archive import ARCHIVE_ENDINGS, SIGMF_ENDINGS, open_archive
from radio.recording.sigmf_metadata import described, parse_metadata

MAX_SAMPLE_RATE_HZ = 1e9
_WAV_MARKS = (b"RIFF", b"RIFX", b"RF64", b"riff")  # the last is Wave64
_WAV_TYPES = {
    "PCM_U8": ("u", 8),
    "PCM_16": ("i", 16),
    "PCM_24": ("i", 24),
    "PCM_32": ("i", 32),
    "FLOAT": ("f", 32),
    "DOUBLE": ("f", 64),
}
_RIFF_LIMIT_BYTES = 1 << 32


def open_recording(
    path: Path | str, datatype: str | None = None, sample_rate_hz: float | None = None, channel: int = 0
) -> Recording:
    """A SigMF pair or archive, or a WAV, .npy or raw file. A given type or rate overrides its own."""
    path = Path(path)
    try:
        given = None if datatype is None else parse_datatype(datatype)
    except ValueError as error:
        raise RecordingError(f"the datatype {error}") from error
    try:
        recording = _open(path, datatype)
    except OSError as error:
        raise RecordingError(f"cannot read {error.filename or path}: {error.strerror or error}") from error
    rate_hz = recording.sample_rate_hz if sample_rate_hz is None else sample_rate_hz
    if rate_hz is not None and not 0 < rate_hz <= MAX_SAMPLE_RATE_HZ:
        raise RecordingError(
            f"{recording.path}: the sample rate must be above 0 and at most 1 GS/s, but is {rate_hz:g} S/s"
        )
    if not 0 <= channel < recording.channels:
        last = recording.channels - 1
        raise RecordingError(f"{path} has no channel {channel}, only {f'0 to {last}' if last else 0}")
    return replace(recording, datatype=given or recording.datatype, sample_rate_hz=rate_hz, channel=channel)


def read_blocks(path: Path | str) -> Iterator[Samples]:
    """The samples at the recording's own rate. One that cannot be used raises RecordingError at once."""
    return open_recording(path).blocks()


def _open(path: Path, datatype: str | None) -> Recording:
    if not path.name or (path.is_dir() and not get_sigmf_filenames(path)["meta_fn"].exists()):
        raise RecordingError(f"{path} is a directory; name a recording in it")
    if path.suffix == ".sigmf-collection":
        raise RecordingError(f"{path} is a SigMF collection; name one of its recordings")
    names = get_sigmf_filenames(path)
    if path.name.lower().endswith(ARCHIVE_ENDINGS) and (path.exists() or path.suffix == ".sigmf"):
        return described(path, *open_archive(path), datatype)
    if path == names["meta_fn"] or names["meta_fn"].exists():
        return _open_pair(names["meta_fn"], datatype)
    if not path.exists():
        archives = [path.with_name(path.name + ending) for ending in SIGMF_ENDINGS]
        if archive := next(filter(Path.exists, archives), None):
            return _open(archive, datatype)
    elif not path.is_file():
        raise RecordingError(f"{path} is a pipe or a device; save its samples to a file first")
    with path.open("rb") as file:
        mark = file.read(6)
    if _is_dataset_of(beside := path.with_suffix(".sigmf-meta"), path):
        return _open_pair(beside, datatype)
    if mark.startswith(_WAV_MARKS):
        return _open_wav(path)
    if mark == np.lib.format.MAGIC_PREFIX:
        return _open_npy(path)
    return Recording(path, Dataset(path.open("rb")), datatype_named(path.suffix[1:]))


def _is_dataset_of(meta_path: Path, path: Path) -> bool:
    if not meta_path.is_file():
        return False
    return parse_metadata(meta_path.read_bytes(), meta_path)["global"].get("core:dataset") == path.name


def _open_pair(meta_path: Path, datatype: str | None) -> Recording:
    metadata = parse_metadata(meta_path.read_bytes(), meta_path)
    name = metadata["global"].get("core:dataset") or get_sigmf_filenames(meta_path)["data_fn"].name
    if not (data_path := meta_path.parent / name).is_file():
        raise RecordingError(f"{meta_path}: the data file {data_path} is missing")
    recording = described(meta_path, metadata, Dataset(data_path.open("rb")), datatype)
    return replace(recording, meta_path=meta_path)


def _open_wav(path: Path) -> Recording:
    import soundfile

    with path.open("rb") as file:
        try:
            with soundfile.SoundFile(file) as wav:
                first_byte = file.tell()  # libsndfile stops at the first sample
                frames, channels, rate_hz = wav.frames, wav.channels, wav.samplerate
                encoding, is_big_endian, is_riff = wav.subtype, wav.endian == "BIG", "WAV" in wav.format
        except soundfile.LibsndfileError as error:
            raise RecordingError(f"{path} is not a readable WAV file: {error.error_string}") from error
    if encoding not in _WAV_TYPES:
        raise RecordingError(f"{path} is a WAV file in the encoding {encoding}; IQ must be PCM or float")
    if channels % 2:
        raise RecordingError(
            f"{path} is a real-valued WAV file: I and Q need two channels, and it has {channels}"
        )
    kind, bits = _WAV_TYPES[encoding]
    datatype = Datatype(kind, bits, is_big_endian and bits > 8)
    # A recorder that was killed leaves a length of zero, and one that passed 4 GiB a wrapped one.
    is_length_true = frames and not (is_riff and path.stat().st_size > _RIFF_LIMIT_BYTES)
    size_bytes = frames * channels // 2 * datatype.sample_bytes if is_length_true else None
    return Recording(path, Dataset(path.open("rb"), first_byte, size_bytes), datatype, rate_hz, channels // 2)


def _open_npy(path: Path) -> Recording:
    try:
        array = np.load(path, mmap_mode="r")
    except ValueError as error:
        raise RecordingError(f"{path} is not a readable .npy file: {error}") from error
    if array.dtype.kind != "c" or array.itemsize > 16 or array.squeeze().ndim > 1:
        raise RecordingError(
            f"{path} must hold one row of complex numbers, but holds {array.dtype} of shape {array.shape}"
        )
    datatype = Datatype("f", 4 * array.itemsize, array.dtype.str.startswith(">"))
    return Recording(path, Dataset(path.open("rb"), array.offset, array.nbytes), datatype)
