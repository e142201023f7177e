"""Shows a run as it goes. It reads the run directory from a thread, so no node waits for it."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from overheard.children import Child
from overheard.errors import RunError
from overheard.record.block import Array
from overheard.record.policy import observed_policy
from overheard.record.reader import Run

if TYPE_CHECKING:
    from rich.console import RenderableType

_RECENT_SLOTS = 500
_REFRESHES_PER_S = 4
_PLAIN_INTERVAL_S = 2.0
_WIDTH = 40
_BARS = " ▁▂▃▄▅▆▇█"


@contextmanager
def shown(run_dir: Path, progress: bool, in_browser: bool = False) -> Iterator[None]:
    with kept(run_dir, progress), viewed(run_dir, progress, in_browser):
        yield


@contextmanager
def viewed(run_dir: Path, progress: bool, in_browser: bool) -> Iterator[None]:
    """Shows the run while it lasts."""
    with ExitStack() as views:
        if in_browser:
            views.enter_context(_in_browser(run_dir))
        if progress:
            views.enter_context((_in_terminal if sys.stderr.isatty() else _in_plain_lines)(Run(run_dir)))
        yield


@contextmanager
def kept(run_dir: Path, progress: bool) -> Iterator[None]:
    """Says where the run's record is if it ends early."""
    try:
        yield
    except KeyboardInterrupt:
        if progress:
            print(f"interrupted; {_kept(run_dir)}", file=sys.stderr)
        raise
    except (RunError, OSError) as error:
        raise RunError(f"{error}; {_kept(run_dir)}") from error


def _kept(run_dir: Path) -> str:
    return f"the record of {Run(run_dir).slots} slots is in {run_dir}"


@contextmanager
def _in_browser(run_dir: Path) -> Iterator[None]:
    command = [sys.executable, "-P", "-m", "overheard", "watch", "--until-input-ends", str(run_dir)]
    reading, writing = os.pipe()
    with os.fdopen(reading) as output, ExitStack() as cleanup:
        with os.fdopen(writing, "w"):
            cleanup.callback(Child("watch", command, stdout=writing).kill)
        print(f"follow the run at {output.readline().strip()}", file=sys.stderr)
        yield


def view(run: Run) -> "RenderableType":
    from rich.panel import Panel
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    scenario, done = run.scenario, run.slots
    grid = Table.grid(padding=(0, 2))
    grid.add_row("slots", ProgressBar(scenario.run.slots, done, _WIDTH), f"{done} of {scenario.run.slots}")
    if done:
        recent = run.block(max(done - _RECENT_SLOTS, 0), done)
        for label, delivered in (
            ("SU throughput", recent.su_delivered),
            ("PU throughput", recent.pu_delivered),
        ):
            grid.add_row(label, ProgressBar(1, delivered.mean(), _WIDTH), f"{delivered.mean():.3f}")
        queue = recent.pu_queue
        grid.add_row("PU queue", _sparkline(queue), f"{queue[-1]}, peak {queue.max()}")
        if scenario.engine.name != "fixed":
            power_dbm, order, frame_bytes = recent.su_tx[0, -1][
                ["power_dbm", "modulation_order", "frame_bytes"]
            ].tolist()
            grid.add_row("engine's setting", f"{power_dbm:g} dBm, order {order}, {frame_bytes} bytes", "")
        grid.add_row("", "", "")
        grid.add_row(Text("SU sends", style="bold"), "", "")
        for row in observed_policy(recent):
            bar = ProgressBar(1, row.mean_access, _WIDTH, complete_style="cyan", finished_style="cyan")
            grid.add_row(f"  {row.situation}", bar, f"{row.mean_access:.2f}")
    title = Text(f"{scenario.agent_label()} on {scenario.run.backend}, {scenario.mac.feedback} feedback")
    return Panel(
        grid, title=title, subtitle=f"last {_RECENT_SLOTS} slots" if done else "starting", expand=False
    )


@contextmanager
def _in_terminal(run: Run) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True)
    with Live(get_renderable=lambda: view(run), console=console, refresh_per_second=_REFRESHES_PER_S):
        yield


@contextmanager
def _in_plain_lines(run: Run) -> Iterator[None]:
    ended = threading.Event()

    def report() -> None:
        shown = 0
        while not ended.wait(_PLAIN_INTERVAL_S):
            if (done := run.slots) > shown:
                print(f"slot {done} of {run.scenario.run.slots}", file=sys.stderr, flush=True)
                shown = done

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _sparkline(values: Array) -> str:
    peaks = np.array([part.max() for part in np.array_split(values, min(_WIDTH, len(values)))])
    levels = np.ceil(peaks / max(peaks.max(), 1) * (len(_BARS) - 1)).astype(int)
    return "".join(_BARS[level] for level in levels)
