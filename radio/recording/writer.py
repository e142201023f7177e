"""Writes a SigMF recording a block at a time."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
from sigmf.sigmffile import get_sigmf_filenames

from radio.atomic import replacing
from radio.frontend import Samples
from radio.recording.reader import RecordingError
from radio.recording.sigmf_metadata import Metadata, annotation, metadata_text
from radio.units import SAMPLE_RATE_HZ


class RecordingWriter:
    """Streams cf32_le samples to a recording. Annotations reach the disk on `close`.

    A new recording opens even if `close` is never reached. An existing one is refused unless `overwrite` is
    set, and then stays whole until the new one is.
    """

    def __init__(
        self, path: Path | str, description: str, overwrite: bool = False, frequency_hz: float | None = None
    ) -> None:
        if Path(path).is_dir():
            raise RecordingError(f"{path} is a directory; name a .sigmf-meta file")
        if Path(path).suffix == ".sigmf":
            raise RecordingError(f"{path} names an archive, and those are only read; name a .sigmf-meta file")
        names = get_sigmf_filenames(path)
        self._meta_path, data_path = names["meta_fn"], names["data_fn"]
        existing = [target for target in (self._meta_path, data_path) if target.exists()]
        if existing and not overwrite:
            raise RecordingError(f"{existing[0]} already exists")
        self._metadata: Metadata = {
            "global": {
                "core:datatype": "cf32_le",
                "core:sample_rate": SAMPLE_RATE_HZ,
                "core:description": description,
                "core:recorder": "overheard",
            },
            "captures": [
                {"core:sample_start": 0} | ({"core:frequency": frequency_hz} if frequency_hz else {})
            ],
            "annotations": [],
        }
        self._is_replacing = bool(existing)
        try:
            with ExitStack() as files:
                self._meta_path.parent.mkdir(parents=True, exist_ok=True)
                if existing:
                    self._meta_path = files.enter_context(replacing(self._meta_path))
                    data_path = files.enter_context(replacing(data_path))
                self._data = files.enter_context(data_path.open("wb"))
                save_metadata(self._metadata, self._meta_path)
                self._files = files.pop_all()
        except OSError as error:
            raise RecordingError(f"cannot write {names['data_fn']}: {error.strerror}") from error

    def write(self, samples: Samples) -> None:
        self._data.write(np.ascontiguousarray(samples, "<c8").data)
        self._data.flush()

    def annotate(self, start: int, count: int, label: str, comment: str = "") -> None:
        self._metadata["annotations"].append(annotation(start, count, label, comment))

    def close(self) -> None:
        if self._data.closed:
            return
        with self._files:
            if self._is_replacing:  # both drafts are on the disk before either takes its place
                os.fsync(self._data.fileno())
            save_metadata(self._metadata, self._meta_path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        if self._is_replacing and failure[0] is not None:
            self._files.__exit__(*failure)
        else:
            self.close()


def save_metadata(metadata: Metadata, meta_path: Path) -> None:
    with replacing(meta_path) as draft:
        draft.write_text(metadata_text(metadata), encoding="utf-8")
