"""A candidate's process, spoken to under limits of time and output."""

import contextlib
import os
import selectors
import signal
import sys
import time
import weakref
from collections.abc import Callable, Sequence
from io import FileIO
from pathlib import Path

from overheard.children import Child, all_end, stop
from overheard.processes import users_code
from overheard.wiring.candidates.protocol import CannotRun, Fault, Lines

MAX_OUTPUT_BYTES = 1 << 20  # for one task, the replies themselves aside

_WARDEN = (sys.executable, "-I", "-S", str(Path(__file__).with_name("warden.py")))
_CHUNK_BYTES = 1 << 16
_TAIL_BYTES = 1000
_TICK_S = 0.1
_EXIT_S = 1.0
_SWEEP_S = 5.0
_CANNOT_RUN = (126, 127)


class Program:
    """`log` is given what the program writes to standard error."""

    def __init__(self, command: Sequence[str], log: Callable[[bytes], object]) -> None:
        users_code.set()
        (source, stdin), (stdout, replies), (stderr, notes) = os.pipe(), os.pipe(), os.pipe()
        pipes = [FileIO(stdin, "w"), FileIO(stdout), FileIO(stderr)]
        with FileIO(source), FileIO(replies, "w"), FileIO(notes, "w"):
            guarded = [*_WARDEN, str(source), *command]
            self._warden = Child("candidate", guarded, pass_fds=[source], stdout=replies, stderr=notes)
        self._stdin, self._stdout, self._stderr = pipes
        self._selector = selectors.DefaultSelector()
        for pipe in pipes:
            os.set_blocking(pipe.fileno(), False)
        for pipe in (self._stdout, self._stderr):
            self._selector.register(pipe, selectors.EVENT_READ)
        self.kill = weakref.finalize(self, _kill, self._warden, [self._selector, *pipes])
        self._log, self._lines, self._stderr_tail = log, Lines(), b""
        self.allow(0.0, "")

    def allow(self, time_s: float, lateness: str) -> None:
        """Renews the limits. Only time spent waiting for the program counts; `lateness` words its end."""
        self._left_s, self._lateness, self._output_bytes = time_s, lateness, 0

    def ask(self, message: bytes) -> bytes:
        """The one line that answers `message`."""
        self._read(0)
        self.refuse_more()
        while message:
            try:
                message = message[os.write(self._stdin.fileno(), message) :]
            except BlockingIOError:
                self._wait(0.01)
            except BrokenPipeError:
                raise self._death() from None
        return self.next_line()

    def next_line(self) -> bytes:
        while (line := self._lines.take()) is None:
            if self._stdout not in self._selector.get_map():
                raise self._death()
            self._wait(self._left_s)
        self._output_bytes -= len(line) + 1
        return line

    def close(self) -> None:
        """The end of its input tells the program to exit, and it has a moment to do so."""
        self._stdin.close()
        self._await_exit()
        self.kill()

    def refuse_more(self) -> None:
        if not self._lines.is_empty:
            raise Fault("flood", "wrote more than one line in reply; notes belong on standard error")

    def _wait(self, longest_s: float) -> None:
        if self._left_s <= 0:
            raise Fault("hang", self._lateness)
        start = time.monotonic()
        self._read(min(longest_s, _TICK_S))
        # A wait that lasted longer was a suspension of ours, for which the program is not late.
        self._left_s -= min(time.monotonic() - start, 2 * _TICK_S)

    def _read(self, timeout_s: float) -> None:
        for key, _ in self._selector.select(timeout_s):
            data = os.read(key.fd, _CHUNK_BYTES)
            self._output_bytes += len(data)
            if not data:
                self._selector.unregister(key.fileobj)
            elif key.fileobj is self._stdout:
                self._lines.feed(data)
            else:
                self._stderr_tail = (self._stderr_tail + data)[-_TAIL_BYTES:]
                self._log(data)
        if self._output_bytes > MAX_OUTPUT_BYTES:
            raise Fault("flood", f"wrote more than the limit of {MAX_OUTPUT_BYTES >> 20} MiB for one task")

    def _await_exit(self) -> int | None:
        """Standard error closes when the warden exits."""
        deadline = time.monotonic() + _EXIT_S
        with contextlib.suppress(Fault):
            while self._selector.get_map() and (left_s := deadline - time.monotonic()) > 0:
                self._read(left_s)
            all_end([self._warden], deadline - time.monotonic())
        return self._warden.poll()

    def _death(self) -> Fault:
        status = self._await_exit()
        if status is None:
            ending = "closed its standard input or output"
        elif status - 128 in signal.valid_signals():
            ending = f"died of signal {status - 128} ({signal.strsignal(status - 128)})"
        elif status == 0:
            ending = "exited with status 0, but must take task after task until its input ends"
        else:
            ending = f"exited with status {status}"
        last_words = self._stderr_tail.decode(errors="replace").strip().rpartition("\n")[2]
        kind = CannotRun if status in _CANNOT_RUN else Fault
        return kind("crash", f"{ending}: {last_words}" if last_words else ending)


def _kill(warden: Child, opened: list[selectors.BaseSelector | FileIO]) -> None:
    stop([warden], patience_s=_SWEEP_S)
    for each in opened:
        each.close()
