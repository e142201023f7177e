"""Takes an engine through one item, whatever it does."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from learning.engines.engine import IllegalSettingError, Measurement, Probe, Setting, search
from learning.engines.items.item import Item
from overheard.exams.record import Attempt, Probed
from overheard.items.probing import prober
from overheard.wiring.candidates.candidate import Candidate, draw_seed
from overheard.wiring.candidates.protocol import Fault, illegal
from overheard.wiring.engines import MakeEngine
from overheard.wiring.plugins import describe
from radio.seeding import stream


def attempt(
    make: MakeEngine, item: Item, backend: str, budget: int, seed: int, overrides: Mapping[str, Any]
) -> Attempt:
    """An item has its own part of the seed, so the items before it do not matter. Raises only if the
    testbed fails, which is no fault of the engine's.
    """
    rng = stream(seed, f"engine on item {item.number}")
    if not isinstance(make, Candidate):
        # The generator that the engine would get in a process of its own.
        rng = np.random.default_rng(draw_seed(rng))
    with ExitStack() as stack:
        link = _Link(item, lambda: stack.enter_context(prober(item, backend, seed, overrides)))
        started = time.perf_counter()
        try:
            answer = search(make(replace(item.task, budget=budget), rng), link.probe).answer
            outcome: dict[str, Any] = {"ending": "answered", "answer": answer}
        except (Exception, SystemExit) as error:
            if link.is_probing:
                raise
            fault = _as_fault(error)
            outcome = {"ending": fault.kind, "detail": fault.detail}
        thinking_s = round(max(time.perf_counter() - started - link.busy_s, 0.0), 3)
    if isinstance(make, Candidate):  # any more was a suspension of ours
        thinking_s = min(thinking_s, make.task_time_s)
    return Attempt(item=item.number, thinking_s=thinking_s, probes=tuple(link.probes), **outcome)


def _as_fault(error: BaseException) -> Fault:
    if isinstance(error, IllegalSettingError):
        return illegal(error)
    return error if isinstance(error, Fault) else Fault("crash", f"failed: {describe(error)}")


class _Link:
    """Starts the testbed at the first probe, and notes each. A probe above the power limit is never sent."""

    def __init__(self, item: Item, start: Callable[[], Probe]) -> None:
        self._item, self._start = item, start
        self._send: Probe | None = None
        self.probes: list[Probed] = []
        self.busy_s, self.is_probing = 0.0, False

    def probe(self, setting: Setting) -> Measurement:
        started, self.is_probing = time.perf_counter(), True
        if self._item.breaks_power_limit(setting):
            frames = self._item.task.frames_per_probe
            measured = self._item.task.measurement(setting, frames, frames, None)
        else:
            self._send = self._send or self._start()
            measured = self._send(setting)
        snr_db = None if measured.snr_db is None else round(measured.snr_db, 2)
        self.probes.append(Probed(*setting, round(measured.frame_errors, 4), snr_db))
        self.busy_s, self.is_probing = self.busy_s + time.perf_counter() - started, False
        return measured
