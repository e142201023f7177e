"""SigMF archives. Compressed ones go to a temporary file, as the sigmf library would hold them in memory."""

import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

from radio.recording.reader import Dataset, RecordingError
from radio.recording.sigmf_metadata import Metadata, parse_metadata

SIGMF_ENDINGS = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
ARCHIVE_ENDINGS = (*SIGMF_ENDINGS, ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")


def open_archive(path: Path) -> tuple[Metadata, Dataset]:
    try:
        if not tarfile.is_tarfile(path):
            with zipfile.ZipFile(path) as zipped:
                metadata, name = _recording_among(path, zipped.namelist(), zipped.open)
                return metadata, _unpacked(zipped.open(name))
        with tarfile.open(path) as tar:
            members = {member.name: member for member in tar if member.isfile()}
            metadata, name = _recording_among(path, list(members), tar.extractfile)
            member = members[name]
            if isinstance(tar.fileobj, io.BufferedReader) and not member.issparse():  # not compressed
                return metadata, Dataset(path.open("rb"), member.offset_data, member.size)
            return metadata, _unpacked(tar.extractfile(member))
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        RuntimeError,
    ) as error:
        raise RecordingError(f"{path} is not a whole tar or zip archive: {error}") from error


def _recording_among(path: Path, names: list[str], open_member: Callable[[str], Any]) -> tuple[Metadata, str]:
    """The metadata, and the name of its data file."""
    # macOS adds a "._" file beside each.
    metas = [name for name in names if name.endswith(".sigmf-meta") and "/._" not in f"/{name}"]
    if not metas:
        raise RecordingError(f"{path} holds no .sigmf-meta file")
    if len(metas) > 1:
        raise RecordingError(
            f"{path} holds {len(metas)} recordings; unpack it and name one, such as {metas[0]}"
        )
    metadata = parse_metadata(open_member(metas[0]).read(), path)
    conforming = metas[0].removesuffix("meta") + "data"
    named = PurePosixPath(metas[0]).parent / metadata["global"].get("core:dataset", "")
    for wanted in (named, PurePosixPath(conforming)):
        for name in names:
            if PurePosixPath(name) == wanted and not name.endswith("/"):
                return metadata, name
    raise RecordingError(f"{path} lacks the data file of {metas[0]}")


def _unpacked(member: Any) -> Dataset:
    copy: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 - the dataset closes it
    try:
        shutil.copyfileobj(member, copy)
        copy.flush()
    except OSError as error:
        raise OSError(
            error.errno, f"{error.strerror or error} (unpacking into {tempfile.gettempdir()})"
        ) from error
    return Dataset(copy)
