"""The JSON lines between an examiner and a candidate. Nothing here owns a pipe or a clock.

The candidate first says `{"protocol": 1}`. After that it gives one reply to each message.
"""

import json
from typing import Any, Literal, NamedTuple

from learning.engines.engine import IllegalSettingError, Measurement, Setting, Task
from overheard.errors import RunError

VERSION = 1
GREETING = {"protocol": VERSION}
MAX_LINE_BYTES = 1 << 16
MAX_DETAIL_CHARACTERS = 300

FaultKind = Literal["crash", "hang", "flood", "malformed", "illegal"]


class Fault(RunError):
    """What a candidate did wrong. An exam scores it, and a run ends on it."""

    def __init__(self, kind: FaultKind, detail: str) -> None:
        text = " ".join(detail.split())[:MAX_DETAIL_CHARACTERS]
        self.kind, self.detail = kind, "".join(each if each.isprintable() else "?" for each in text)
        super().__init__(f"the engine {self.detail}")


class CannotRun(Fault):
    """It ended as shells and loaders do when a program, its interpreter or a library is not to be had."""


class Reply(NamedTuple):
    setting: Setting
    is_answer: bool


class Lines:
    """Cuts bytes into lines, however they arrive. Blank lines are passed over."""

    def __init__(self) -> None:
        self._waiting = b""

    def feed(self, data: bytes) -> None:
        self._waiting = (self._waiting + data).lstrip()

    @property
    def is_empty(self) -> bool:
        return not self._waiting

    def take(self) -> bytes | None:
        line, newline, rest = self._waiting.partition(b"\n")
        if len(line) > MAX_LINE_BYTES:
            raise Fault("flood", f"wrote a line longer than the limit of {MAX_LINE_BYTES >> 10} KiB")
        if not newline:
            return None
        self._waiting = rest.lstrip()
        return line


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def task_message(task: Task, seed: int) -> dict[str, Any]:
    return {"type": "task", "probes_left": task.budget, "seed": seed, "task": task.as_json()}


def measurement_message(setting: Setting, measurement: Measurement, probes_left: int) -> dict[str, Any]:
    return {
        "type": "measurement",
        "probes_left": probes_left,
        "setting": setting._asdict(),
        "measurement": measurement._asdict(),
    }


def decode(line: bytes) -> dict[str, Any]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise Fault("malformed", f"wrote a line that is no JSON object: {_excerpt(line)}")
    return message


def check_greeting(message: dict[str, Any]) -> None:
    if message.get("protocol") != VERSION:
        raise Fault("malformed", f"must begin with {json.dumps(GREETING)}, not {_excerpt(encode(message))}")


def read_reply(message: dict[str, Any], task: Task) -> Reply:
    """Other keys are ignored."""
    kinds = [key for key in ("probe", "answer", "error") if key in message]
    if len(kinds) != 1:
        raise Fault(
            "malformed",
            f'must reply with one of "probe", "answer" and "error", not {_excerpt(encode(message))}',
        )
    body = message[kinds[0]]
    if kinds == ["error"]:
        raise Fault("crash", f"failed: {body}")
    if isinstance(body, dict):
        if missing := [name for name in Setting._fields if name not in body]:
            raise Fault("illegal", f"gave a setting with no {missing[0]}")
        body = [body[name] for name in Setting._fields]
    try:
        return Reply(task.legal(body), kinds == ["answer"])
    except IllegalSettingError as error:
        raise illegal(error) from None


def illegal(error: IllegalSettingError) -> Fault:
    return Fault("illegal", f"gave an illegal setting: {error}")


def _excerpt(line: bytes) -> str:
    return line[:80].decode(errors="replace").strip()
