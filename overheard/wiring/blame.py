"""Tells a failure of an agent or engine from one of our own: theirs come out of the calls here."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from mac.tuning import BadAccessError
from overheard.errors import InputError, RunError
from overheard.wiring.plugins import describe
from radio.frontend import FrontEndError

OUR_FAULT = "Overheard itself failed"

Argument = TypeVar("Argument")
Result = TypeVar("Result")


class AgentError(RunError):
    def __init__(self, cause: BaseException) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"the agent failed: {describe(self.cause)}"


class EngineError(RunError):
    """The message says what the engine did."""


def call_agent(method: Callable[[Argument], Result], argument: Argument) -> Result:
    try:
        return method(argument)
    except (Exception, SystemExit) as error:
        raise AgentError(error) from error


def call_engine(method: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return method(*arguments)
    except RunError as error:  # a program's fault, already worded
        raise EngineError(str(error)) from error
    except (Exception, SystemExit) as error:
        raise EngineError(f"the engine failed: {describe(error)}") from error


def call_primary(method: Callable[[Argument], Result], argument: Argument) -> Result:
    """Marks the stack, so that a hang is known for the PU's. Its caller words any failure."""
    return method(argument)


@contextmanager
def blaming(slot: Callable[[], int] | None = None) -> Iterator[None]:
    """Makes any failure in the block a RunError that says whose it was, and in which slot."""
    try:
        yield
    except (AgentError, EngineError, BadAccessError) as error:
        if slot is None:
            raise
        if isinstance(error, AgentError):
            raise RunError(f"the agent failed in slot {slot()}: {describe(error.cause)}") from error.cause
        raise RunError(f"in slot {slot()} {error}") from error
    except (FrontEndError, InputError, RunError, OSError):
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise RunError(
            f"{OUR_FAULT}{'' if slot is None else f' in slot {slot()}'}: "
            f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno}); please report this bug"
        ) from error
