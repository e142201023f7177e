"""An exam's directory: a manifest, a journal that gains a line an item, and at the end the certificate."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from overheard.errors import InputError
from overheard.exams.certificate import render_certificate
from overheard.exams.record import Attempt, Conditions, Record, first_fault
from overheard.exams.result import Exam
from overheard.files import lock_or_refuse, write_whole
from overheard.inputs.ledger import Input, Ledger, first_change, rested_on
from overheard.inputs.pickled import SUFFIX
from overheard.inputs.watch import LEDGER_VARIABLE, Watch
from overheard.record.writer import claim_directory

MANIFEST = "exam.json"
JOURNAL = "attempts.jsonl"
LOG = "candidate.log"
RESULT = "result.json"
CERTIFICATE = "certificate.html"
MAX_LOG_BYTES = 4 << 20


# Gives the files that the engine has used so far.
EngineInputs = Callable[[], Sequence[Input]]


@contextmanager
def engine_inputs(name: str) -> Iterator[EngineInputs]:
    """Follows the engine in this process, and in any that is started within the block."""
    with (
        tempfile.TemporaryDirectory(prefix="overheard-exam-") as folder,
        Watch({"engine.name": name}) as watch,
    ):

        def used() -> list[Input]:
            watch.note_alterations()
            files = [*watch.inputs, *(each._replace(copy="") for each in Ledger(Path(folder)).read())]
            # A pickled class is known by its fingerprint, which the exam's conditions hold.
            return [each for each in files if not each.path.endswith(SUFFIX)]

        os.environ[LEDGER_VARIABLE] = folder
        try:
            yield used
        finally:
            os.environ.pop(LEDGER_VARIABLE, None)


class Store:
    def __init__(self, path: Path, record: Record, inputs: EngineInputs) -> None:
        self._inputs, self._ledger = inputs, Ledger(path)
        self._known = self._ledger.read()
        self.path, self._manifest, self.attempts = path, record, list(record.attempts)

    @property
    def record(self) -> Record:
        return self._manifest.model_copy(update={"attempts": tuple(self.attempts)})

    def add(self, attempt: Attempt, said: bytes) -> None:
        """`said` is what the candidate wrote to standard error."""
        self._note_inputs(has_restarted=any(each.ending != "answered" for each in self.attempts[-1:]))
        with (self.path / JOURNAL).open("a", encoding="ascii") as journal:
            journal.write(attempt.canonical() + "\n")
        self.attempts.append(attempt)
        if said:
            with (self.path / LOG).open("ab") as log:
                log.write(
                    (f"--- item {attempt.item}\n".encode() + said)[: max(MAX_LOG_BYTES - log.tell(), 0)]
                )

    def _note_inputs(self, has_restarted: bool) -> None:
        """Data may be read anew for any item, but code only when the engine's process starts again."""
        for file in self._inputs():
            if file not in self._known:
                self._known.append(file)
                self._ledger.add(file)
        if change := first_change(
            each for each in rested_on(self._known) if has_restarted or each.kind == "data"
        ):
            raise InputError(
                f"{change} since the exam began. To go on, put it back and repeat the command with "
                f"--out {self.path}"
            )

    def finish(self, exam: Exam) -> None:
        write_whole(self.path / RESULT, result_text(exam))
        write_whole(self.path / CERTIFICATE, render_certificate(exam))


def result_text(exam: Exam) -> str:
    return json.dumps(exam.as_json(), indent=1) + "\n"


@contextmanager
def opened(out: Path | None, conditions: Conditions, inputs: EngineInputs = list) -> Iterator[Store]:
    """Takes a directory that is new or empty, or that holds this same exam unfinished."""
    if out is not None:
        _refuse_finished(out)
    path = out if out is not None and (out / JOURNAL).is_file() else claim_directory(out, JOURNAL)
    with (path / JOURNAL).open("r+b") as journal:
        lock_or_refuse(journal, f"another exam is running in {path}; wait for it, or choose another --out")
        _refuse_finished(path)  # it may have finished since
        lines, now = journal.read(), datetime.now(UTC).isoformat(timespec="seconds")
        record = Record(conditions=conditions, sittings=(now,))
        if lines or (path / MANIFEST).exists():
            earlier = read_record(path)
            _refuse_another(path, earlier.conditions, conditions)
            if change := first_change(rested_on(Ledger(path).read())):
                raise InputError(
                    f"{path} holds an exam that began with other files: {change}. "
                    "Put them back as they were, or choose another --out"
                )
            record = earlier.model_copy(update={"sittings": (*earlier.sittings, now)})
            journal.truncate(lines.rfind(b"\n") + 1)
        write_whole(path / MANIFEST, record.model_dump_json(indent=1, exclude={"attempts"}) + "\n")
        yield Store(path, record, inputs)


def read_record(path: Path) -> Record:
    """A last line that a kill or a full disk cut short is an item still to do."""
    file = path / MANIFEST
    try:
        manifest = Record.model_validate_json(file.read_bytes())
        file = path / JOURNAL
        attempts = tuple(map(Attempt.model_validate_json, file.read_bytes().split(b"\n")[:-1]))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except ValidationError as error:
        raise InputError(f"{file} is damaged, or from another version: {first_fault(error)}") from None
    return manifest.model_copy(update={"attempts": attempts})


def _refuse_finished(path: Path) -> None:
    if (path / CERTIFICATE).exists():
        raise InputError(f"{path} holds a finished exam, which is never overwritten; choose another --out")


def _refuse_another(path: Path, there: Conditions, here: Conditions) -> None:
    if there.overheard_version != here.overheard_version:
        raise InputError(
            f"{path} holds an exam that Overheard {there.overheard_version} began, and this is "
            f"{here.overheard_version}. Finish it with that release, or choose another --out"
        )
    if there.engine.command and there.engine.command == here.engine.command and Ledger(path).read():
        # The ledger judges a command's files, as it knows which of them the program writes.
        here = here.model_copy(update={"engine": there.engine})
    for name, earlier in there:
        if earlier != (wanted := getattr(here, name)):
            if name == "engine" and earlier.name == wanted.name:
                difference = "the engine's files have changed since"
            else:
                earlier, wanted = (
                    "not given" if each is None else getattr(each, "name", each) for each in (earlier, wanted)
                )
                difference = f"{name} is {earlier!s:.70} there and {wanted!s:.70} here"
            raise InputError(
                f"{path} holds a different exam: {difference}. "
                "Repeat that exam's command, or choose another --out"
            )
