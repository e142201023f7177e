"""Jobs on a Dask cluster. Each of its threads hands its job to a `Worker`, as a local sweep does."""

import contextlib
import importlib.metadata
import logging
import pickle
import queue
import re
import secrets
import sys
import threading
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from overheard.errors import InputError, RunError
from overheard.sweeping.inputs import Contents, Inputs
from overheard.sweeping.jobs import Failure, Job, Result
from overheard.sweeping.worker import Worker, stop

CONNECT_S = 4.0
NO_WORKERS_S = 60.0

_ADDRESS = re.compile(r"((tcp|tls)://)?[^/\s]+:\d{1,5}")
_TICK_S = 0.25
_FETCH_S = 5.0
_IDLE_S = 2.0
_ASK_EVERY_S = 1.0
_MAX_SUBMITTED = 2000

# On a Dask worker: the processes that are between jobs, by sweep.
_idle: defaultdict[str, list[Worker]] = defaultdict(list)


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._sweep_id = secrets.token_hex(8)
        self._version = importlib.metadata.version("overheard")
        self._shipped: dict[tuple[str, ...], Any] = {}

    def threads(self) -> int:
        with self._watching_the_scheduler():
            return sum(self._client.nthreads(callback_timeout=NO_WORKERS_S).values())

    def run(
        self,
        jobs: Sequence[Job],
        inputs: Inputs,
        on_done: Callable[[Job, list[Result]], None],
        on_tick: Callable[[int], None],
    ) -> None:
        waiting = deque(jobs)
        submitted: dict[Any, Job] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        staffed_at = time.monotonic()
        while waiting or submitted:
            if waiting and len(submitted) < _MAX_SUBMITTED and finished.empty():
                job = waiting.popleft()
                future = self._submit(job, inputs)
                submitted[future] = job
                future.add_done_callback(finished.put)
            elif done := self._next_done(finished, submitted):
                on_done(*done)
                staffed_at = time.monotonic()
            elif self.threads():
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > NO_WORKERS_S:
                raise RunError(f"the scheduler at {self._address} had no workers for {NO_WORKERS_S:.0f} s")
            on_tick(0)

    def _submit(self, job: Job, inputs: Inputs) -> Any:
        """Arguments go as bytes, as Dask would search each field of a scenario for tasks."""
        with self._watching_the_scheduler():
            files = [self._ship(contents) for contents in inputs.of(job.scenarios)]
            token = secrets.token_hex(16)
            arguments = token, self._sweep_id, self._version, pickle.dumps(job), *files
            return self._client.submit(_do_job, *arguments, key=_key(token))

    def _ship(self, contents: Contents) -> Any:
        """As a task, which unlike scattered data the cluster can make again when a worker is lost."""
        if (paths := tuple(contents)) not in self._shipped:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._shipped[paths] = self._client.submit(bytes, pickle.dumps(contents), pure=False)
        return self._shipped[paths]

    def _next_done(
        self, finished: queue.SimpleQueue[Any], submitted: dict[Any, Job]
    ) -> tuple[Job, list[Result]] | None:
        try:
            future = finished.get(timeout=_TICK_S)
        except queue.Empty:
            return None
        try:
            results = future.result(_FETCH_S)
        except TimeoutError:  # its worker was lost with the result, which the cluster now makes again
            finished.put(future)
            return None
        except CancelledError:
            raise self._lost() from None
        except RunError:
            raise
        except Exception as error:
            reason = f"Dask could not run it ({type(error).__name__}: {error})"
            results = [Failure(reason)] * len(submitted[future].scenarios)
        future.release()
        return submitted.pop(future), results

    @contextlib.contextmanager
    def _watching_the_scheduler(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except (OSError, CancelledError):
            raise self._lost() from None

    def _lost(self) -> RunError:
        return RunError(f"lost the Dask scheduler at {self._address}")


@contextlib.contextmanager
def connected(address: str) -> Iterator[Cluster]:
    if not _ADDRESS.fullmatch(address):
        # Dask would take an empty address as a wish for a cluster of its own.
        raise InputError(f"--scheduler takes an address such as tcp://HOST:8786, not {address!r}")
    try:
        import dask
        import distributed
    except ModuleNotFoundError:
        raise InputError(f"--scheduler needs Dask: {sys.executable} -m pip install distributed") from None
    # Each fault is reported once, by us, and not again as a traceback from Dask's thread.
    with contextlib.ExitStack() as stack:
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        stack.enter_context(dask.config.set({"distributed.comm.timeouts.connect": f"{CONNECT_S}s"}))
        client = _client_in_time(lambda: distributed.Client(address, timeout=CONNECT_S, set_as_default=False))
        if client is None:
            raise InputError(f"no Dask scheduler answered at {address} within {CONNECT_S:.0f} s")
        try:
            yield Cluster(client, address)
        finally:
            with contextlib.suppress(OSError, CancelledError):
                client.close()


def _client_in_time(connect: Callable[[], Any]) -> Any:
    """None if it fails. Dask's own timeout does not cover a port that accepts and then says nothing."""
    made = []

    def attempt() -> None:
        # A port of some other service, such as Dask's dashboard, can raise nearly anything.
        with contextlib.suppress(Exception):
            made.append(connect())

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(CONNECT_S)
    return made[0] if made else None


def _key(token: str) -> str:
    """The task is told only the token, as Dask would take its key among the arguments for a dependency."""
    return f"overheard-{token}"


def _is_wanted(key: str, address: str) -> bool:
    """Dask cannot stop a thread. Its scheduler drops the task when the sweep is interrupted or killed."""
    from distributed import get_client

    with contextlib.suppress(OSError, CancelledError, KeyError):
        return key in get_client().processing(address)[address]
    return False


def _do_job(token: str, sweep_id: str, version: str, job: bytes, *inputs: bytes) -> list[Result]:
    from distributed import get_worker

    host = get_worker()
    if (installed := importlib.metadata.version("overheard")) != version:
        raise RunError(f"the Dask worker at {host.address} has Overheard {installed}, not {version}")
    try:
        worker = _idle[sweep_id].pop()
    except IndexError:
        worker = Worker()
    worker.give(pickle.loads(job), [pickle.loads(contents) for contents in inputs])
    asked_at = time.monotonic()
    while True:
        if worker.connection.poll(_TICK_S) and (results := worker.hear()) is not None:
            if worker.is_alive:
                _rest(worker, _idle[sweep_id])
            return results
        if time.monotonic() - asked_at > _ASK_EVERY_S:
            if not _is_wanted(_key(token), host.address):
                break
            asked_at = time.monotonic()
    stop([worker])
    return [Failure("it was cancelled")] * len(worker.job.scenarios)


def _rest(worker: Worker, idle: list[Worker]) -> None:
    """Keeps the process for a next job that comes soon, which then need not import everything again."""
    job = worker.job

    def retire() -> None:
        with contextlib.suppress(ValueError):
            if worker.job is job:
                idle.remove(worker)
                stop([worker])

    idle.append(worker)
    timer = threading.Timer(_IDLE_S, retire)
    timer.daemon = True
    timer.start()
