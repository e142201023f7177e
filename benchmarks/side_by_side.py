"""Back end `zmq` beside an earlier checkout, such as 14e2ab6: `python benchmarks/side_by_side.py CHECKOUT`.

Both run in turn under this Python, through the command. Figures are medians.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

HERE = Path(__file__).parents[1]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode


def pairs(count: int) -> list[str]:
    return [f"--set=pu.count={count}", f"--set=su.count={count}", f"--set=pu.arrival_rate={0.3 / count}"]


@contextlib.contextmanager
def running(checkout: Path, slots: int, options: list[str]) -> Iterator[tuple[psutil.Popen, Path]]:
    search_path = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "overheard", "run", "--json", "--out", folder]
        command += ["--no-report"] * (checkout == HERE)  # an earlier one writes none
        with psutil.Popen(
            [*command, f"--slots={slots}", *options],
            env=os.environ | {"PYTHONPATH": search_path},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                yield process, Path(folder)
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.terminate()


def await_rows(process: psutil.Popen, run_dir: Path) -> None:
    log = run_dir / "logs/su-tx.bin"
    while not (log.exists() and log.stat().st_size):
        if process.poll():
            sys.exit(f"{' '.join(process.args)} failed")
        time.sleep(0.005)


def start_s(checkout: Path) -> float:
    """From the command to its first slot's row on disk."""
    began = time.perf_counter()
    with running(checkout, 1, []) as (process, run_dir):
        await_rows(process, run_dir)
        return time.perf_counter() - began


def slots_per_s(checkout: Path, count: int, slots: int) -> float:
    with running(checkout, slots, pairs(count)) as (process, _):
        return json.load(process.stdout)["slots_per_s"]


def memory_mb(checkout: Path, count: int, changes: int = 0) -> float:
    """The proportional set size of the command and all under it, two seconds into the slots."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
        for number in range(changes):
            print(f"[[changes]]\nslot = {number + 1}\nlink.path_loss_db = {95 + number / 200}", file=scenario)
        scenario.flush()
        with running(checkout, 10**6, [scenario.name, *pairs(count)]) as (process, run_dir):
            await_rows(process, run_dir)
            time.sleep(2)
            return sum(each.memory_full_info().pss for each in (process, *process.children(True))) / 1e6


FIGURES: dict[str, tuple[str, str, Callable[[Path], float]]] = {
    "start": ("command to first slot, s", "under 1", start_s),
    "one": ("one pair, slots/s", "1 times", lambda checkout: slots_per_s(checkout, 1, 4000)),
    "eight": ("8 pairs, slots/s", "3 times", lambda checkout: slots_per_s(checkout, 8, 500)),
    "sixteen": ("16 pairs, MB", "1,500", lambda checkout: memory_mb(checkout, 16)),
    "steady": ("4 pairs, MB", "", lambda checkout: memory_mb(checkout, 4)),
    "changes": ("4 pairs and 1,000 changes, MB", "as without", lambda checkout: memory_mb(checkout, 4, 1000)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    checkouts = arguments.checkout.resolve(), HERE
    for checkout in checkouts:
        start_s(checkout)  # compiles
    print(f"{'':<32}{'earlier':>9}{'this':>9}{'ratio':>7}  target")
    for label, target, measure in map(FIGURES.get, arguments.only):
        rounds = [[measure(checkout) for checkout in checkouts] for _ in range(arguments.repeats)]
        earlier, this = map(statistics.median, zip(*rounds, strict=True))
        print(f"{label:<32}{earlier:>9.4g}{this:>9.4g}{this / earlier:>7.2f}  {target}", flush=True)
