"""A process that does jobs for its parent and never outlives it. A run that crashes it harms no other."""

import contextlib
import os
import signal
from collections.abc import Sequence

from overheard.children import Child, Parent
from overheard.children import stop as stop
from overheard.sweeping.inputs import Contents
from overheard.sweeping.jobs import Failure, Job, Result, execute
from overheard.wiring.loading import path_without_plugins


class Worker(Child):
    def __init__(self) -> None:
        search_path = {"PYTHONPATH": os.pathsep.join(path_without_plugins())}
        super().__init__("worker", _serve, may_fork=True, env=search_path)
        self.connection = self.lifeline

    @property
    def is_alive(self) -> bool:
        return self.poll() is None

    def give(self, job: Job, inputs: Sequence[Contents]) -> None:
        self.job, self.slots_done = job, 0
        self.tell((job, inputs))

    def hear(self) -> list[Result] | None:
        """Takes one message: the job's results, or else news of `slots_done`."""
        message = ""
        with contextlib.suppress(EOFError, OSError):
            message = self.lifeline.recv()
        if isinstance(message, int):
            self.slots_done = message
            return None
        if not isinstance(message, str):
            return message
        stop([self])
        status = self.status or 0
        cause = message or (signal.strsignal(-status) if status < 0 else f"exit status {status}")
        return [Failure(f"its process died ({cause})")] * len(self.job.scenarios)


def _serve(parent: Parent) -> None:
    while True:
        job, inputs = parent.hear()
        parent.tell(execute(job, inputs, parent.tell))
