"""The demo: the whole testbed in one short run, then a short exam of its engine."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from overheard.exams.result import Exam
from overheard.exams.sitting import exam
from overheard.record.reader import Run
from overheard.reporting.run_report import write_report
from overheard.resolving.load import load_scenario
from overheard.running.launch import launch

SCENARIO = {
    "run.slots": 900,
    "pu.arrival_rate": 0.4,
    "mac.feedback": "hybrid",
    "channel.p_stay_good": 0.9,
    "channel.p_stay_bad": 0.3,
    "sensing.enabled": True,
    "engine.name": "model",
    "changes": [{"slot": 300, "link.path_loss_db": 122}, {"slot": 600, "link.path_loss_db": 100}],
}


class Demo(NamedTuple):
    run: Run
    report: Path
    exam: Exam


def demo(
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
    live: bool = False,
) -> Demo:
    """An SU learns when to send from hybrid feedback, while its engine follows a fade of 22 dB and back."""
    scenario = load_scenario(SCENARIO, overrides)
    finished = launch(scenario, None if out is None else Path(out), progress=progress, live=live)
    if progress:
        print("grading the engine, and writing the report", file=sys.stderr)
    graded = exam(scenario.engine.name, adaptive=True, out=finished.path / "exam")
    return Demo(finished, write_report(finished), graded)
