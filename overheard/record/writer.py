"""Writes a run directory as the run goes. Logs only grow, and the manifest is replaced whole."""

import contextlib
import fcntl
import importlib.metadata
import io
import json
import platform
import tempfile
import time
import zipfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import tomli_w

from mac.logs import COLUMNS
from mac.slot_plan import SlotPlan
from overheard.errors import InputError
from overheard.files import lock_or_refuse, write_whole
from overheard.inputs.watch import LEDGER_VARIABLE, Watch
from overheard.record.inputs import keep_inputs
from overheard.resolving.load import RECORDED_SCENARIO
from overheard.scenario.model import Scenario
from overheard.wiring.checkpoint import FOLDER as CHECKPOINT_FOLDER
from radio.atomic import replacing

FORMAT_VERSION = 1
MANIFEST = "run.json"
DEFAULT_PARENT = Path("runs")

_LOCK = ".lock"
_VERSIONED = ("overheard", "numpy", "scipy", "numba", "pyzmq")


def log_file(node: str) -> str:
    return f"logs/{node}.bin"


def claim_directory(out: Path | None, first_file: str) -> Path:
    """A directory that is new or empty, with `first_file` made in it so that no one else can claim it."""
    try:
        if out is None:
            DEFAULT_PARENT.mkdir(exist_ok=True)
            made = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=DEFAULT_PARENT))
            out = DEFAULT_PARENT / made.name
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise FileExistsError
        (out / first_file).touch(exist_ok=False)
    except FileExistsError:
        raise InputError(
            f"{out} already holds something and is never overwritten; choose another --out"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to {out or DEFAULT_PARENT}: {error.strerror}") from None
    return out


@contextlib.contextmanager
def new_record(
    scenario: Scenario, plan: SlotPlan, out: Path | None, watch: Watch
) -> Iterator["RecordWriter"]:
    """It is locked from before its first byte until the block ends. `watch` has the plug-ins' files."""
    writer = RecordWriter(claim_directory(out, _LOCK))
    with writer.in_use(is_new=True):
        write_whole(writer.path / RECORDED_SCENARIO, tomli_w.dumps(scenario.as_tables()))
        keep_inputs(scenario, watch, writer.path)
        for node in scenario.role_nodes():
            writer.append(log_file(node), b"")
        writer.update(
            format_version=FORMAT_VERSION,
            status="unfinished",
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seed=scenario.run.seed,
            versions=installed_versions(),
            slot_s=plan.slot_s,
            columns=COLUMNS,
        )
        yield writer


def installed_versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _VERSIONED}
    return {"python": platform.python_version()} | libraries


def is_claimed(path: Path) -> bool:
    """Whether a run has begun in it, even if it has no manifest yet."""
    return (path / _LOCK).is_file()


class RecordWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: IO[str] | None = None
        self._started: float | None = None
        self._timing: dict[str, float] = {}
        self._checkpoints: dict[Path, io.BytesIO] = {}
        self._cut_short: set[str] = set()

    def append(self, file: str, data: bytes) -> None:
        """A file that has missed a write takes no more, as later rows would pass for the missing ones."""
        if file in self._cut_short:
            return
        path = self.path / file
        try:
            path.parent.mkdir(exist_ok=True)
            if path.parent.name == CHECKPOINT_FOLDER:
                self._add_to_checkpoint(path, data)
            else:
                with path.open("ab") as stored:
                    stored.write(data)
        except OSError as error:
            self._cut_short.add(file)
            raise OSError(error.errno, error.strerror, str(path)) from None

    def _add_to_checkpoint(self, path: Path, data: bytes) -> None:
        """It comes in pieces, and takes the place of an earlier sitting's only once it is whole."""
        gathered = self._checkpoints.setdefault(path, io.BytesIO())
        gathered.seek(0, io.SEEK_END)
        gathered.write(data)
        if zipfile.is_zipfile(gathered):
            with replacing(path) as draft:
                draft.write_bytes(gathered.getbuffer())

    def update(self, **fields: Any) -> None:
        path = self.path / MANIFEST
        manifest = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        kept = {key: value for key, value in (manifest | fields).items() if value is not None}
        write_whole(path, json.dumps(kept, indent=1) + "\n")

    @contextlib.contextmanager
    def in_use(self, is_new: bool = False) -> Iterator[None]:
        """Holds the directory's lock. Only its maker waits, as another can have it just for a moment."""
        with (self.path / _LOCK).open("a") as lock:
            if is_new:
                fcntl.flock(lock, fcntl.LOCK_EX)
            else:
                lock_or_refuse(lock, f"the run {self.path} is still going")
            self._lock = lock
            yield

    def for_child(self) -> dict[str, Any]:
        """Options for `Child`. The child shares the lock, which lasts until the last has ended."""
        shared = [] if self._lock is None else [self._lock.fileno()]
        return {"pass_fds": shared, "env": {LEDGER_VARIABLE: str(self.path.absolute())}}

    def reopen(self, slot: int) -> None:
        self.update(status="unfinished", error=None, elapsed_s=None, resumed_at_slot=slot)

    def start_clock(self) -> None:
        """The clock times the slots alone, without start-up."""
        self._started = time.perf_counter()

    def stop_clock(self) -> None:
        if self._started is not None:
            self._timing = {"elapsed_s": time.perf_counter() - self._started}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Records how the block ends."""
        try:
            yield
        except BaseException as error:
            self.fail(error)
            raise
        self.update(status="finished", **self._timing)

    def fail(self, error: BaseException) -> None:
        status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        # A full disk must not hide the error that ended the run.
        with contextlib.suppress(OSError):
            self.update(status=status, error=str(error) or status, **self._timing)
