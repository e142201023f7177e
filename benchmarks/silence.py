"""How soon radios fall silent when an armed command is struck, on Linux: `python benchmarks/silence.py`.

The command takes the radios for real ones. They are virtual, on the wall clock, and served by this process,
which sees each one's gain and oscillator and all that it airs.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
import tomli_w

from hw_configs.catalogue import profiles
from overheard import Run, load_scenario
from overheard.wiring.radios.rig import rig_of
from overheard.wiring.radios.virtual import radios_served
from sim_backend.virtual.bench import VirtualBench
from sim_backend.virtual.soapy import build_module

OVERHEARD = [sys.executable, "-P", "-m", "overheard"]
BENCH = ["--bench", "bench.toml"]
SCRIPT = "import overheard; overheard.{}"
COMMANDS = {
    "run": [*OVERHEARD, "run", *BENCH, "--out", "out"],
    "resume": [*OVERHEARD, "resume", "out"],
    "node": [*OVERHEARD, "node", "pu-tx", *BENCH],
    "calibrate": [*OVERHEARD, "calibrate", *BENCH, "--seconds", "600", "--out", "out"],
    "exam": [*OVERHEARD, "exam", "--engine", "random", "--budget", "200", *BENCH, "--out", "out"],
    "recalibrate": [*OVERHEARD, "recalibrate", "--budget", "200", *BENCH, "--out", "scale.json"],
    "sweep": [
        *OVERHEARD,
        "sweep",
        "--backend",
        "hardware",
        "--set=hardware.bench=bench.toml",
        "--seeds",
        "2",
        "--out",
        "out",
    ],
    "python-run": [sys.executable, "-c", SCRIPT.format("run(bench='bench.toml', out='out')")],
    "python-exam": [
        *(sys.executable, "-c"),
        SCRIPT.format("exam('random', budget=200, overrides={'hardware.bench': 'bench.toml'}, out='out')"),
    ],
}
# Each goes to the command alone, or to it and all its descendants.
BLOWS = [(name, False) for name in ("SIGTSTP", "SIGSTOP", "SIGQUIT", "SIGHUP", "SIGTERM", "SIGKILL")]
BLOWS += [("SIGSTOP", True), ("SIGKILL", True)]
MUTED_DB = -89.75
PATIENCE_S, SILENT_WITHIN_S = 120.0, 10.0


class Failed(Exception):
    pass


@contextlib.contextmanager
def bench_in(folder: Path, device: str) -> Iterator[VirtualBench]:
    """Writes bench.toml, with a turnaround that a busy machine can hold."""
    tables = tomllib.loads(profiles()["virtual-pluto-pair"].read_text())
    tables |= {"device": device, "turnaround_s": 0.25, "block_s": 0.025}
    (folder / "virtual.toml").write_text(tomli_w.dumps(tables))
    keys = {"run.backend": "hardware", "hardware.bench": str(folder / "virtual.toml"), "hardware.paced": True}
    scenario = load_scenario(keys)
    with radios_served(scenario, rig_of(scenario)) as served:
        del tables["virtual"]
        for name, radio in tables["radios"].items():
            radio["address"] = served.address(name)
        (folder / "bench.toml").write_text(tomli_w.dumps(tables | {"su_link_loss_db": 100}))
        yield served.virtual


def until(condition: Callable[[], object], what: str, within_s: float = PATIENCE_S) -> None:
    deadline = time.monotonic() + within_s
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"it never {what}")
        time.sleep(0.02)


def trial(folder: Path, device: str, command: str, blow: str, whole_tree: bool) -> str:
    family: list[psutil.Process] = []
    environment = os.environ | {"OVERHEARD_ARM": "1", "SOAPY_SDR_ROOT": str(folder)}
    if device == "soapy":
        environment["SOAPY_SDR_PLUGIN_PATH"] = str(build_module().parent)

    def start(arguments: list[str]) -> psutil.Popen:
        """In a process group of its own, as a shell starts a job."""
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        family.append(
            psutil.Popen(arguments, cwd=folder, env=environment, process_group=0, text=True, **pipes)
        )
        return family[-1]

    with bench_in(folder, device) as bench, contextlib.ExitStack() as cleanup:
        cleanup.callback(_signal_all, family, signal.SIGKILL)
        aired_at: dict[str, float] = {}
        bench.air.watcher = lambda radio, *_: aired_at.update({radio: time.monotonic()})
        if command == "resume":
            first = start(COMMANDS["run"])
            until(lambda: first.poll() is not None or (aired_at and Run(folder / "out").slots > 2), "began")
            if first.poll() is not None:
                raise Failed(f"it ended by itself: {first.communicate()[1]}")
            first.terminate()
            first.communicate()
            aired_at.clear()
        if command == "node":
            start([*OVERHEARD, "emulator", *BENCH, "--out", "out"])
            start([*OVERHEARD, "node", "pu-rx", *BENCH])
        process = start(COMMANDS[command])
        until(lambda: len(aired_at) == len(bench.radios) or process.poll() is not None, "transmitted")
        time.sleep(2)
        if process.poll() is not None:
            raise Failed(f"it ended by itself: {process.communicate()[1]}")
        family += process.children(recursive=True)
        struck_ones = [process, *process.children(recursive=True)] if whole_tree else [process]
        radios = [bench.radios["transmitters"]] if command == "node" else list(bench.radios.values())

        def is_silent() -> bool:
            return all(radio.is_silent and radio.knobs.tx_gain_db == MUTED_DB for radio in radios)

        if is_silent():
            raise Failed("it was silent already")
        _signal_all(struck_ones, signal.Signals[blow])
        struck = time.monotonic()
        until(is_silent, "fell silent", SILENT_WITHIN_S)
        silent = time.monotonic()
        time.sleep(1)
        if not is_silent() or any(aired_at[radio.name] > silent for radio in radios):
            raise Failed("it came on again")
        _signal_all(struck_ones, signal.SIGCONT)
        if command == "sweep" and blow in ("SIGTSTP", "SIGSTOP"):  # it goes on to its next run
            return f"{silent - struck:.1f} s"
        last_line = process.communicate(timeout=PATIENCE_S)[1].strip().rpartition("\n")[2]
        until(is_silent, "stayed silent", SILENT_WITHIN_S)
        return f"{silent - struck:.1f} s, status {process.returncode}  {last_line[:150]}"


def _signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["pluto", "soapy"], default="pluto")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--signals", nargs="+", default=[name for name, _ in BLOWS])
    options, passed = parser.parse_args(), True
    for number in (signal.SIGQUIT, signal.SIGHUP):  # a shell leaves them ignored in the background
        signal.signal(number, signal.SIG_DFL)
    for command in options.commands:
        for blow, whole_tree in BLOWS:
            if blow in options.signals:
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                    try:
                        result = trial(Path(folder), options.device, command, blow, whole_tree)
                    except (Failed, subprocess.TimeoutExpired) as failure:
                        result, passed = f"FAILED: {failure}", False
                print(f"{command:<12}{blow + ' to all' * whole_tree:<16}{result}", flush=True)
    return passed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
