"""Whether what an agent has learned survives a checkpoint."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from learning.access.agent import Agent, State
from overheard.checking.findings import Broken, Finding
from overheard.checking.shape import overrides
from overheard.checking.trial import make_agent, play
from overheard.scenario.model import Scenario
from overheard.wiring.checkpoint import checkpoint_bytes, restore_checkpoint
from overheard.wiring.plugins import describe

_ROUNDING = 1e-6
_STATE_FIX = "Return a dict of arrays of numbers by name, such as `{'counts': self.counts}`."
_RESTORE_FIX = (
    "restore() gets each value of state() as an array, and must take up all: `self.n = int(state['n'])`."
)


def checkpoint_findings(trained: Agent, scenario: Scenario, notes: list[str]) -> Iterator[Finding]:
    kind, saved = type(trained), _state(trained)
    if not saved:
        if overrides(kind, "restore"):
            yield Finding("There is a restore(), but state() gives it nothing.", _STATE_FIX)
        return
    if not overrides(kind, "restore"):
        yield Finding("There is a state() but no restore(), so a checkpoint would be ignored.", _RESTORE_FIX)
        return
    fresh = make_agent(kind, scenario)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "checkpoint.npz"
        path.write_bytes(checkpoint_bytes([trained]))
        try:
            restore_checkpoint(path, "su-tx", [fresh])
        except Exception as error:
            cause = describe(error.__context__ or error)
            raise Broken(f"restore() refused what state() gave, with {cause}.", _RESTORE_FIX) from None
    restored = _state(fresh)
    if lost := [key for key in saved | restored if not _same(saved.get(key), restored.get(key))]:
        yield Finding(f"After restore(), state() gives something else for {', '.join(lost)}.", _RESTORE_FIX)
        return
    if left_out := _tables_left_out(trained, fresh):
        notes.append(f"A checkpoint does not bring back {left_out}. If that is learned, add it to state().")
    try:
        play(fresh, scenario)
    except Broken as broken:
        yield Finding(f"After restore(), {broken.finding.problem}", _RESTORE_FIX)


def _tables_left_out(trained: Agent, restored: Agent) -> str:
    """No fault, as an agent may well keep something that belongs to one run."""
    return ", ".join(
        f"self.{name}"
        for name, table in vars(trained).items()
        if isinstance(table, np.ndarray | list)
        and not name.startswith("_")
        and _is_plain(table)
        and _is_plain(again := getattr(restored, name, None))
        and not _same(np.asarray(table), np.asarray(again))
    )


def _state(agent: Agent) -> State:
    try:
        state = agent.state()
    except Exception as error:
        raise Broken(f"state() raised {describe(error)}.", _STATE_FIX) from None
    if not isinstance(state, Mapping):
        raise Broken(f"state() returned {state!r:.60}, not a dict.", _STATE_FIX)
    for key, value in state.items():
        if not isinstance(key, str):
            raise Broken(f"state() has the key {key!r:.60}, which is not a string.", _STATE_FIX)
        if not _is_plain(value):
            raise Broken(
                f"state()[{key!r}] holds Python objects ({value!r:.60}), and a checkpoint never pickles.",
                _STATE_FIX,
            )
    return {key: np.asarray(value).copy() for key, value in state.items()}


def _is_plain(value: Any) -> bool:
    try:
        return not np.asarray(value).dtype.hasobject
    except (ValueError, TypeError, RuntimeError):  # ragged lists, and tensors that track gradients
        return False


def _same(saved: Any, restored: Any) -> bool:
    if saved is None or restored is None or saved.shape != restored.shape:
        return False
    if saved.dtype.kind == restored.dtype.kind == "f":
        return np.allclose(saved, restored, rtol=_ROUNDING, atol=0, equal_nan=True)
    return np.array_equal(saved, restored)
