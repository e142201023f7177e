"""The file that `pu.trace` names: a packet capture or a table."""

import functools
from pathlib import Path

from overheard.errors import InputError
from overheard.scenario.capture import is_capture, read_capture
from overheard.scenario.trace_table import TraceFile, packets_at, read_trace_table


def read_trace(path: str, bin_s: float | None = None) -> TraceFile:
    """The file is parsed again only if it has changed."""
    try:
        status = Path(path).stat()
        if not Path(path).is_file():
            raise InputError(f"pu.trace = {path} is not a file")
        return _parse(Path(path), bin_s, (status.st_mtime_ns, status.st_size))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


@functools.lru_cache(maxsize=8)
def _parse(path: Path, bin_s: float | None, _stamp: object) -> TraceFile:
    if not is_capture(path):
        return read_trace_table(path, bin_s)
    if bin_s is not None:
        raise InputError(
            f"pu.trace_bin_s has no effect on the capture {path}, whose packets have their times"
        )
    times_ns, cut_short = read_capture(path)
    return TraceFile(packets_at(times_ns - times_ns.min()), cut_short=cut_short)
