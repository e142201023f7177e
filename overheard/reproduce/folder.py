"""The directory that a reproduction fills."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from overheard.files import write_whole
from overheard.record.writer import claim_directory

FORMAT_VERSION = 1
REPORT = "report.html"
_RESULT = "reproduction.json"


class Folder:
    def __init__(self, path: Path) -> None:
        self._path, self._started = path, time.perf_counter()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """If the block fails, the directory is left empty, so that the same command can be given again."""
        claim_directory(self._path, _RESULT)
        try:
            yield
        except BaseException:
            (self._path / _RESULT).unlink()
            raise

    def finish(self, findings: Mapping[str, Any], cut_short: str | None) -> dict[str, Any]:
        """Stores and returns what `--json` prints. `cut_short` says how, unless this was the whole study."""
        result = {
            "format_version": FORMAT_VERSION,
            "cut_short": cut_short,
            "out": str(self._path),
            "report": str(self._path / REPORT),
            "figures": sorted(map(str, self._path.glob("figure-*.pdf"))),
            **findings,
            "elapsed_s": time.perf_counter() - self._started,
        }
        write_whole(self._path / _RESULT, json.dumps(result, indent=1))
        return result
