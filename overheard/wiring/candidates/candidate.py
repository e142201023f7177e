"""An engine in a process of its own: `exec:COMMAND`, or FILE.py:Class behind the same protocol."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from learning.engines.engine import Engine, Measurement, Setting, Task
from overheard.errors import InputError
from overheard.inputs.names import EXEC, split_command
from overheard.wiring.candidates import protocol
from overheard.wiring.candidates.program import Program
from overheard.wiring.candidates.protocol import CannotRun, Fault, Reply

TASK_TIME_S = 5.0
START_TIME_S = 10.0


def command_of(name: str, options: Mapping[str, Any] | None = None) -> list[str]:
    """Refuses a program that does not exist."""
    if name.startswith(EXEC):
        return split_command(name)
    return [
        sys.executable,
        "-P",
        "-u",
        "-m",
        "overheard.wiring.candidates.host",
        name,
        json.dumps(dict(options or {})),
    ]


def is_bare_program(name: str) -> bool:
    """Whether it names a program, but without `exec:`."""
    if not (os.access(name, os.X_OK | os.R_OK) and Path(name).is_file()):
        return False
    with Path(name).open("rb") as file:
        return file.read(4).startswith((b"#!", b"\x7fELF"))


def draw_seed(rng: np.random.Generator) -> int:
    """Small enough for any language's integers."""
    return int(rng.integers(1 << 31))


def _to_stderr(data: bytes) -> None:
    sys.stderr.write(data.decode(errors="replace"))


class Candidate:
    """Stands in for an engine's class: `candidate(task, rng)` is an engine whose methods may raise `Fault`.

    One process takes task after task, and a new task ends the one before. It starts when first needed, and
    again after a fault that leaves it in doubt. It ends on `close`, or with this object or this process.
    """

    follows_link = False

    def __init__(
        self,
        name: str,
        task_time_s: float = TASK_TIME_S,
        log: Callable[[bytes], object] = _to_stderr,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._name, self._command = name, command_of(name, options)
        self.task_time_s, self._log = task_time_s, log
        self._program: Program | None = None
        self._first_fault: Fault | None = None

    def __call__(self, task: Task, rng: np.random.Generator) -> Engine:
        return _Remote(task, rng, self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def admit(self) -> None:
        """Refuses a candidate that cannot be run or loaded. Any other fault is left for its first task."""
        try:
            self._start()
        except CannotRun as fault:
            raise InputError(f"the engine's program cannot run on this machine: it {fault.detail}") from None
        except Fault as fault:
            self._first_fault = fault

    def _start(self) -> Program:
        fault, self._first_fault = self._first_fault, None
        if fault:
            raise fault
        if self._program is None:
            self._program = Program(self._command, self._log)
            time_s = max(START_TIME_S, self.task_time_s)
            self._program.allow(time_s, f"wrote no greeting within {time_s:g} s; it must flush each line")
            with self._killed_on_error():
                greeting = protocol.decode(self._program.next_line())
                if "error" in greeting and not self._name.startswith(EXEC):
                    raise InputError(greeting["error"])
                protocol.check_greeting(greeting)
        return self._program

    def ask(self, message: dict[str, Any], task: Task) -> Reply:
        program = self._start()
        if message["type"] == "task":
            program.allow(self.task_time_s, f"took more than the limit of {self.task_time_s:g} s for a task")
        with self._killed_on_error():
            reply = protocol.decode(program.ask(protocol.encode(message)))
            program.refuse_more()
        try:
            return protocol.read_reply(reply, task)
        except Fault as fault:
            # After an illegal setting or a reported error the two sides are still in step.
            if fault.kind == "malformed":
                self._kill()
            raise

    def close(self) -> None:
        if self._program is not None:
            self._program.close()
            self._program = None

    def _kill(self) -> None:
        if self._program is not None:
            self._program.kill()
            self._program = None

    @contextmanager
    def _killed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._kill()
            raise


class _Remote(Engine):
    def __init__(self, task: Task, rng: np.random.Generator, candidate: Candidate) -> None:
        super().__init__(task, rng)
        self._candidate, self._probes_left = candidate, task.budget or 0
        self._reply = candidate.ask(protocol.task_message(task, draw_seed(rng)), task)

    def propose(self) -> Setting | None:
        return None if self._reply.is_answer else self._reply.setting

    def tell(self, setting: Setting, measurement: Measurement) -> None:
        self._probes_left -= 1
        message = protocol.measurement_message(setting, measurement, self._probes_left)
        self._reply = self._candidate.ask(message, self.task)

    def answer(self) -> Setting:
        if not self._reply.is_answer:
            raise Fault("illegal", "asked for a probe when probes_left was 0")
        return self._reply.setting
