"""A process that does jobs for its parent and never outlives it. A run that crashes it harms no other."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe

from overheard.processes import interrupt_then_exit, kill_and_reap, start_module
from overheard.running.child import GRACE_S
from overheard.sweeping.inputs import Contents
from overheard.sweeping.jobs import Failure, Job, Result, execute
from overheard.wiring.loading import path_without_plugins


class Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self._process = start_module(
                __name__,
                theirs.fileno(),
                env={"PYTHONPATH": os.pathsep.join(path_without_plugins())},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def give(self, job: Job, inputs: Sequence[Contents]) -> None:
        self.job, self.slots_done = job, 0
        # If the process has died, `hear` says so.
        with contextlib.suppress(OSError):
            self.connection.send((job, inputs))

    def hear(self) -> list[Result] | None:
        """Takes one message: the job's results, or else news of `slots_done`."""
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            stop([self])
            status = self._process.returncode
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return [Failure(f"its process died ({cause})")] * len(self.job.scenarios)
        if isinstance(message, int):
            self.slots_done = message
            return None
        return message

    def end_by(self, deadline: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(deadline - time.monotonic(), 0))
        kill_and_reap(self._process)


def stop(workers: Sequence[Worker]) -> None:
    for worker in workers:
        worker.connection.close()
    deadline = time.monotonic() + GRACE_S
    for worker in workers:
        worker.end_by(deadline)


def _serve(connection: Connection) -> None:
    given: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                given.put(connection.recv_bytes())
        interrupt_then_exit(GRACE_S)

    def tell(message: int | list[Result]) -> None:
        # Without a parent to hear it, `listen` is about to end this process.
        with contextlib.suppress(OSError):
            connection.send(message)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        threading.Thread(target=listen, daemon=True).start()
        while True:
            job, inputs = pickle.loads(given.get())
            tell(execute(job, inputs, tell))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
