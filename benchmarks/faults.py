"""Kills, freezes, full disks and bad messages, on Linux: `python benchmarks/faults.py`.

After each fault, everything must end within 10 s, name the cause, and leave a record that opens with all
but its last second. The agent keeps its own list of when it acted, against which the record is judged.
"""

import argparse
import contextlib
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
import zmq

from mac.logs import ROLES
from overheard import InputError, Run
from overheard.resolving.load import load_scenario
from sim_backend.zmq_link import sockets, wire
from sim_backend.zmq_link.wire import Kind, Transfer

OVERHEARD = [sys.executable, "-P", "-m", "overheard"]
STOP_WITHIN_S = 10.0
MAY_LOSE_S = 1.0
START_UP_CPU_S = 3.5
PATIENCE_S = 120.0
NO_SPACE = "No space left on device"
AGENT = """
import time
import overheard

class Witness(overheard.Agent):
    def act(self, seen):
        with open({acts!r}, "a") as acts:
            print(time.monotonic(), file=acts)
        time.sleep({pause_s})
        return 0.5
"""


class Failed(Exception):
    pass


class Result(NamedTuple):
    stop_s: float
    lost_s: float = 0.0


class Stage:
    """One trial's folder and processes."""

    def __init__(self, folder: Path, out: Path | None = None, pause_s: float = 0.02) -> None:
        self.out, self.scenario, self._acts = out or folder / "out", folder / "run.toml", folder / "acts"
        self.address = f"ipc://{folder}/socket"
        self.started: dict[str, psutil.Popen] = {}
        self._known: set[psutil.Process] = set()
        self._acts.touch()
        (folder / "witness.py").write_text(AGENT.format(acts=str(self._acts), pause_s=pause_s))
        self.scenario.write_text('run.slots = 100000000\nagent.name = "witness.py:Witness"\n')

    def start(self, name: str, *arguments: object) -> None:
        """In a session of its own, as from a terminal of its own."""
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        command = [*OVERHEARD, *map(str, arguments)]
        self.started[name] = psutil.Popen(command, text=True, start_new_session=True, **pipes)

    def start_by_hand(self, roles: Sequence[str] = ROLES) -> None:
        self.start("emulator", "emulator", self.scenario, "--address", self.address, "--out", self.out)
        for role in roles:
            self.start(role, "node", role, self.scenario, "--address", self.address)

    def family(self) -> list[psutil.Process]:
        for process in self.started.values():
            with contextlib.suppress(psutil.Error):
                self._known.update([psutil.Process(process.pid), *process.children(recursive=True)])
        return [process for process in self._known if _lives(process)]

    def find(self, name: str) -> psutil.Process | None:
        if name in self.started:
            return self.started[name] if (self.out / "run.json").exists() else None
        return next((each for each in self.family() if each.cmdline()[:1] == [f"overheard {name}"]), None)

    def cpu_s(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.family())

    def acts(self) -> list[float]:
        return [float(line) for line in self._acts.read_text().split("\n")[:-1]]

    def until(self, condition: Callable[[], object], what: str, within_s: float = PATIENCE_S) -> None:
        deadline = time.monotonic() + within_s
        while not condition():
            if time.monotonic() > deadline or not self.family():
                raise Failed(f"it never {what}")
            time.sleep(0.1)

    def ends(self, since: float, cause: str, spared: str = "", status: int = 1) -> float:
        """Seconds until the last process has gone. `spared` need not say anything."""
        while (left := self.family()) and time.monotonic() < since + STOP_WITHIN_S:
            time.sleep(0.1)
        stop_s = time.monotonic() - since
        if left:
            hung = any(process.poll() is None for process in self.started.values())
            raise Failed(f"{'hang' if hung else 'orphan'}: {[each.cmdline()[:5] for each in left]}")
        for name, process in self.started.items():
            said = process.communicate(timeout=STOP_WITHIN_S)[1]
            names_cause = cause in said.strip().rpartition("\n")[2] and process.returncode == status
            if "Traceback" in said or not (names_cause or name == spared):
                raise Failed(f"{name} ended with status {process.returncode} and said: {said[-1500:]}")
        return stop_s

    def lost_s(self, struck: float) -> float:
        """How long before the fault the first slot that the record lacks began."""
        try:
            slots = Run(self.out).summary()["slots"]
        except InputError as error:
            raise Failed(f"the record does not open: {error}") from None
        lost_s = max(struck - min([*self.acts()[slots:], struck]), 0.0)
        if lost_s > MAY_LOSE_S:
            raise Failed(f"the record lacks its last {lost_s:.1f} s")
        return lost_s

    def clear(self) -> None:
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                process.kill()
        for process in self.started.values():
            process.wait()


def _lives(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextlib.contextmanager
def staged(out: Path | None = None, pause_s: float = 0.02) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder), out, pause_s)
        try:
            yield stage
        finally:
            stage.clear()


def strike(how: str, victim: str, freeze: bool, at_start_up: bool, moment: float) -> Result:
    """`moment`, from 0 to 1, counts start-up in CPU time, so that it means the same on a busy machine."""
    with staged() as stage:
        if how == "by hand":
            stage.start_by_hand()
        else:
            stage.start("run", "run", stage.scenario, "--backend", how, "--out", stage.out)
        stage.until(lambda: stage.find(victim), f"started {victim}")
        process = stage.find(victim)
        due_cpu_s = stage.cpu_s() + moment * START_UP_CPU_S
        stage.until(lambda: stage.acts() or (at_start_up and stage.cpu_s() >= due_cpu_s), "began")
        time.sleep(0 if at_start_up else 2.5 * moment)
        stage.family()
        process.send_signal(signal.SIGSTOP if freeze else signal.SIGKILL)
        struck = time.monotonic()
        if freeze and victim == "run":
            # The others need nothing from it, so the run must go on, and still obey Ctrl-C afterwards.
            time.sleep(sockets.FROZEN_AFTER_S + 2)
            process.send_signal(signal.SIGCONT)
            process.send_signal(signal.SIGINT)
            struck = time.monotonic()
            return Result(stage.ends(struck, "interrupted", status=130), stage.lost_s(struck))
        if freeze and how == "by hand":
            # Nobody but its owner may end a process that was started by hand.
            with contextlib.suppress(Failed):
                stage.until(lambda: len(stage.family()) == 1, "stopped", STOP_WITHIN_S)
            process.kill()
        return Result(stage.ends(struck, victim, spared=victim), stage.lost_s(struck))


def strikes(count: int, seed: int) -> list[tuple[str, Callable[[], Result]]]:
    five, draw = ["emulator", *ROLES], random.Random(seed)
    kinds = [
        ("zmq", victim, freeze, at_start_up)
        for victim in ["run", *five]
        for freeze in (False, True)
        for at_start_up in (False, True, True)
    ]
    kinds += [("by hand", victim, freeze, False) for victim in five for freeze in (False, True)]
    kinds += [("slot", "run", False, False)] * 4
    draw.shuffle(kinds)
    trials = []
    for number in range(count):
        how, _, freeze, at_start_up = kind = kinds[number % len(kinds)]
        label = f"{'freeze' if freeze else 'kill'}, {how}{', in start-up' if at_start_up else ''}"
        trials.append((label, partial(strike, *kind, draw.random())))
    return trials


def _transfer(**fields: object) -> bytes:
    return wire.pack_transfer(Kind.RECEIVE, Transfer(0, 0, 0)._replace(**fields))


BAD_MESSAGES = {
    "not in Overheard's protocol": b"\xff" * 100,
    "protocol version 9": b"OH\x09\x03",
    "unknown kind": wire.pack_text(99),
    "ends too soon": _transfer()[:10],
    "a request for": _transfer(wanted=wire.MAX_BLOCK_SAMPLES + 1),
    "where the limit is": _transfer().ljust(wire.MAX_MESSAGE_BYTES + 1),
}


@contextlib.contextmanager
def caller(address: str) -> Iterator[zmq.Socket]:
    with sockets.new_context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, round(STOP_WITHIN_S * 1000)
        socket.connect(address)
        yield socket


def from_a_stranger() -> Result:
    """Each message is refused with its cause, and the run goes on."""
    with staged() as stage:
        stage.start_by_hand()
        stage.until(stage.acts, "began")
        with caller(stage.address) as flooder, caller(stage.address) as socket:
            flooder.send(bytes(5 * wire.MAX_MESSAGE_BYTES))
            for frames in [*([message] for message in BAD_MESSAGES.values()), [b""], [b"two", b"frames"]]:
                socket.send_multipart(frames)
                if not wire.unpack_text(socket.recv()).startswith("the emulator refused a message"):
                    raise Failed(f"{frames[0][:20]!r} was not refused")
            before = len(stage.acts())
            stage.until(lambda: len(stage.acts()) > before + 50, "went on")
        stage.started["emulator"].send_signal(signal.SIGINT)
        struck = time.monotonic()
        return Result(stage.ends(struck, "was interrupted", spared="emulator"), stage.lost_s(struck))


def from_a_node(cause: str) -> Result:
    with staged() as stage, contextlib.ExitStack() as cleanup:
        stage.start_by_hand(roles=[])
        stage.until(lambda: stage.find("emulator"), "listened")
        nodes = {role: cleanup.enter_context(caller(stage.address)) for role in ROLES}
        for role, socket in nodes.items():
            socket.send(wire.pack_hello(role, load_scenario(stage.scenario).terms()))
        while wire.kind_of(nodes["su-tx"].recv()) is not Kind.START:
            pass
        nodes["su-tx"].send(BAD_MESSAGES[cause])
        struck = time.monotonic()
        return Result(stage.ends(struck, cause), stage.lost_s(struck))


@contextlib.contextmanager
def small_disk() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "small", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk: Path) -> float:
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(4 << 20))
    return time.monotonic()


def run_on_a_full_disk(backend: str) -> Result:
    with small_disk() as disk, staged(disk / "out", pause_s=0.001) as stage:
        stage.start("run", "run", stage.scenario, "--backend", backend, "--out", stage.out)
        stage.until(lambda: len(stage.acts()) > 600, "began")
        return Result(stage.ends(fill(disk), NO_SPACE), stage.lost_s(stage.acts()[-1]))


def journal_on_a_full_disk(journal_name: str, *command: str) -> Result:
    """Once there is room again, the same command must finish the job, and keep what was done."""
    with small_disk() as disk, staged(disk / "out") as stage:
        journal = stage.out / journal_name
        stage.start("first", *command, "--out", stage.out)
        stage.until(lambda: journal.exists() and journal.stat().st_size, "began")
        stop_s = stage.ends(fill(disk), NO_SPACE)
        done = journal.read_bytes().rpartition(b"\n")[0]
        (disk / "filler").unlink()
        again = subprocess.run([*OVERHEARD, *command, "--out", stage.out], capture_output=True, text=True)
        if again.returncode or not (done and journal.read_bytes().startswith(done)):
            raise Failed(f"it did not go on from its journal: {again.stderr[-500:]}")
        return Result(stop_s)


SWEEP = (
    "sweep",
    "--agent",
    "q-learning",
    "--seeds",
    "30",
    "--slots",
    "5000",
    "--workers",
    "2",
    "--no-figures",
)
EXAM = ("exam", "--engine", "model", "--items", "16")
DISK_TRIALS = [
    ("full disk, slot", partial(run_on_a_full_disk, "slot")),
    ("full disk, zmq", partial(run_on_a_full_disk, "zmq")),
    ("full disk, sweep", partial(journal_on_a_full_disk, "finished.jsonl", *SWEEP)),
    ("full disk, exam", partial(journal_on_a_full_disk, "attempts.jsonl", *EXAM)),
]
MESSAGE_TRIALS = [
    ("bad messages from a stranger", from_a_stranger),
    *(("a bad message from a node", partial(from_a_node, cause)) for cause in BAD_MESSAGES),
]


def attempt(trial: Callable[[], Result]) -> Result | None:
    try:
        return trial()
    except (Failed, psutil.Error, zmq.Again, subprocess.TimeoutExpired) as error:
        print(f"FAILED {getattr(trial, 'args', '')}: {error}", flush=True)
        return None


def report(trials: Sequence[tuple[str, Callable[[], Result]]], at_a_time: int) -> bool:
    by_label, started = defaultdict(list), time.monotonic()
    with ThreadPoolExecutor(at_a_time) as pool:
        results = pool.map(attempt, [trial for _, trial in trials])
        for number, ((label, _), result) in enumerate(zip(trials, results, strict=True), start=1):
            by_label[label].append(result)
            if number % 20 == 0:
                print(f"{number} of {len(trials)} after {time.monotonic() - started:.0f} s", file=sys.stderr)
    for label, outcomes in sorted(by_label.items()):
        line = f"{label:<30}{sum(map(bool, outcomes)):>3} of {len(outcomes):<3} passed"
        if any(outcomes):
            stops_s, losses_s = zip(*filter(None, outcomes), strict=True)
            line += (
                f"; ended in {statistics.median(stops_s):.1f} s, at worst {max(stops_s):.1f} "
                f"(limit {STOP_WITHIN_S:g}); lost at most {max(losses_s):.2f} s (limit {MAY_LOSE_S:g})"
            )
        print(line, flush=True)
    return all(all(outcomes) for outcomes in by_label.values())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="kills and freezes")
    parser.add_argument("--at-a-time", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["strikes", "messages", "disk"])
    parser.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    # As an interrupt, it lets each trial clear its processes away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.in_namespace:
        return report(DISK_TRIALS, at_a_time=2)
    in_namespace = ["unshare", "--map-root-user", "--mount", sys.executable, __file__, "--in-namespace"]
    parts = {
        "strikes": lambda: report(strikes(options.trials, options.seed), options.at_a_time),
        "messages": lambda: report(MESSAGE_TRIALS, options.at_a_time),
        "disk": lambda: subprocess.run(in_namespace).returncode == 0,
    }
    passed = [part() for name, part in parts.items() if options.only in (None, name)]
    return all(passed)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
