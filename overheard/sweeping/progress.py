"""Shows on standard error how far many runs have got: a bar in a terminal, and else a line now and then."""

import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from overheard.scenario.model import Scenario

_BAR_INTERVAL_S = 0.2
_LINE_INTERVAL_S = 2.0
_BAR_WIDTH = 24
# Before either, an estimate of the time left would be all start-up.
_ESTIMATE_FROM_SHARE, _ESTIMATE_FROM_S = 0.01, 30.0


class Progress:
    def __init__(self, scenarios: Sequence[Scenario], shown: bool) -> None:
        self._runs, self._slots = len(scenarios), sum(scenario.run.slots for scenario in scenarios)
        self._shown = shown and bool(scenarios)
        self._runs_done = self._slots_done = self._failed = 0
        self._line = ""
        self._in_terminal = sys.stderr.isatty()
        self._started = self._shown_at = time.monotonic()

    def count(self, scenario: Scenario, failed: bool) -> None:
        self._runs_done += 1
        self._slots_done += scenario.run.slots
        self._failed += failed

    def tick(self, slots_in_hand: int) -> None:
        if time.monotonic() - self._shown_at >= (_BAR_INTERVAL_S if self._in_terminal else _LINE_INTERVAL_S):
            self._show(slots_in_hand, last=False)

    def close(self) -> None:
        self._show(0, last=True)

    def note(self, message: str) -> None:
        if self._shown:
            print(message, file=sys.stderr, flush=True)

    def _show(self, slots_in_hand: int, last: bool) -> None:
        if not self._shown:
            return
        self._shown_at = time.monotonic()
        share, elapsed_s = (self._slots_done + slots_in_hand) / self._slots, self._shown_at - self._started
        line = f"{self._runs_done} of {self._runs} runs, {share:.0%}"
        if self._failed:
            line += f", {self._failed} failed"
        if last:
            line += f", in {elapsed_s:.1f} s"
        elif share and (share >= _ESTIMATE_FROM_SHARE or elapsed_s >= _ESTIMATE_FROM_S):
            line += f", about {timedelta(seconds=round(elapsed_s * (1 - share) / share))} left"
        if self._in_terminal:
            line = f"\r{'━' * round(share * _BAR_WIDTH):·<{_BAR_WIDTH}} {line}\x1b[K"
        if line != self._line:
            self._line = line
            print(line, end="" if self._in_terminal and not last else "\n", file=sys.stderr, flush=True)
