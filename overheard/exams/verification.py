"""Works a certificate out again from the record inside it, and compares the two pages."""

import os
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

from pydantic import ValidationError

from learning.engines.engine import IllegalSettingError
from overheard.errors import InputError, RunError
from overheard.exams.calibration import shipped_calibration
from overheard.exams.certificate import embedded_record, render_certificate
from overheard.exams.grader import Grader
from overheard.exams.record import Attempt, Conditions, Record, first_fault
from overheard.exams.result import Exam
from overheard.exams.store import CERTIFICATE, JOURNAL, MANIFEST, RESULT, read_record, result_text
from overheard.items.banks import ITEM_KEYS, bank

MAX_CERTIFICATE_BYTES = 128 << 20
_SHOWN_CHARACTERS = 30


class NotVerifiedError(RunError):
    """A certificate is not what its own responses give."""


def verify(path: str | os.PathLike[str]) -> Exam:
    """The exam of a certificate or of an exam's directory. Raises RunError if it does not hold.

    It runs nothing that the certificate names, and opens no file that it names.
    """
    path = Path(path)
    file = path / CERTIFICATE if path.is_dir() else path
    if path.is_dir() and not file.exists() and (path / JOURNAL).exists():
        raise InputError(f"the exam in {path} is unfinished; repeat its command with --out {path} to go on")
    page = _read(file)
    if (embedded := embedded_record(page)) is None:
        raise InputError(f"{file} is no certificate from overheard exam: it holds no record")
    try:
        exam = _regraded(embedded, page, file)
        _compare(page, render_certificate(exam), file)
        if path.is_dir():
            if read_record(path) != exam.record:
                raise NotVerifiedError(f"{MANIFEST} or {JOURNAL} differs from the certificate's record")
            _compare(_read(path / RESULT), result_text(exam), path / RESULT)
    except (NotVerifiedError, InputError) as error:
        raise NotVerifiedError(f"{path} does not verify: {error}") from None
    return exam


def replay(grader: Grader, attempts: Iterable[Attempt]) -> None:
    """Each attempt must be a possible one, at the item that the exam would have set."""
    for attempt in attempts:
        item = grader.next_item()
        if item is None or item.number != attempt.item:
            wanted = "no more" if item is None else f"item {item.number}"
            raise NotVerifiedError(f"the record has item {attempt.item} where the exam sets {wanted}")
        if len(attempt.probes) > grader.conditions.budget:
            raise NotVerifiedError(f"item {attempt.item} has more probes than the budget")
        if (attempt.answer is None) == (attempt.ending == "answered"):
            raise NotVerifiedError(f"item {attempt.item} must have either an answer or a fault")
        try:
            for setting in {attempt.answer, *(probed.setting for probed in attempt.probes)} - {None}:
                item.task.legal(setting)
        except IllegalSettingError as error:
            raise NotVerifiedError(f"in item {attempt.item}, {error}") from None
        grader.add(attempt)


def _regraded(embedded: str, page: str, file: Path) -> Exam:
    try:
        record = Record.model_validate_json(embedded)
    except ValidationError as error:
        raise NotVerifiedError(
            f"its record is damaged, or of another version: {first_fault(error)}"
        ) from None
    if record.sha256() not in page:
        raise NotVerifiedError("its record does not have the SHA-256 that the page states")
    grader = _grader(record.conditions)
    replay(grader, record.attempts)
    if (item := grader.next_item()) is not None or not record.attempts:
        raise NotVerifiedError(f"the record ends before item {item.number if item else 1}")
    return Exam(record, grader, file)


def _grader(conditions: Conditions) -> Grader:
    item_keys = {key: value for key, value in conditions.overrides.items() if key in ITEM_KEYS}
    items = bank(conditions.bank, item_keys, conditions.backend)
    calibration = conditions.own_calibration or shipped_calibration(items.name, conditions.backend)
    hashes = {
        "bank": (items.sha256(), conditions.bank_sha256),
        "calibration": (calibration.sha256(), conditions.calibration_sha256),
    }
    for what, (here, there) in hashes.items():
        if here != there:
            raise NotVerifiedError(
                f"its {what} is not the one installed here; it says that Overheard "
                f"{conditions.overheard_version:.20} made it"
            )
    if (conditions.items or 0) > len(items.items) or {item.number for item in items.items} <= set(
        conditions.unrealisable
    ):
        raise NotVerifiedError("its record asks for items that the bank does not have")
    return Grader(conditions, items, calibration)


def _read(file: Path) -> str:
    """Line endings and a byte-order mark are no edit."""
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(MAX_CERTIFICATE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if len(text) > MAX_CERTIFICATE_BYTES:
        raise InputError(f"{file} is larger than the limit of {MAX_CERTIFICATE_BYTES >> 20} MiB")
    return text


def _compare(found: str, expected: str, file: Path) -> None:
    pairs = zip_longest(found.splitlines(keepends=True), expected.splitlines(keepends=True), fillvalue="")
    for number, (line, wanted) in enumerate(pairs, start=1):
        if line != wanted:
            column = next(
                place for place, (one, other) in enumerate(zip_longest(line, wanted)) if one != other
            )
            span = slice(max(column - _SHOWN_CHARACTERS, 0), column + _SHOWN_CHARACTERS)
            raise NotVerifiedError(
                f"line {number} of {file.name} reads {line[span]!r}, and its responses give {wanted[span]!r}"
            )
