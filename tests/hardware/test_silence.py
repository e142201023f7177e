"""Armed radios fall silent however their process ends. The drivers are real, and the radios virtual."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from commands import OVERHEARD, overheard_json
from virtual_radios import as_if_real, bench_file, on_bench, served

from mac.secondary import SuTransmitter
from mac.slot_plan import Setting
from mac.tuning import Burst
from overheard import Run, RunError
from overheard.running.backends.registry import backend_of
from overheard.running.launch import launch
from sim_backend.virtual.soapy import VirtualSoapy, build_module

ONE_RADIO = {"radios": {"one": {"roles": ["pu-tx", "pu-rx", "su-tx", "su-rx"]}}}
# A turnaround that a busy machine can hold on the wall clock.
ROOMY = {"turnaround_s": 0.25, "block_s": 0.025}
# A user's program, with no handler for any signal. SIGUSR1 makes it hang in native code.
HOLDER = """
import ctypes, signal, sys, overheard
from overheard.wiring.radios import permit
from overheard.wiring.radios import transmitting as radios
from overheard.wiring.radios import rig
permit._HUNG_S = 2.0
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGUSR1, lambda *_: ctypes.PyDLL(None).sleep(600))
bench = rig.rig_of(overheard.load_scenario({"run.backend": "hardware", "hardware.bench": sys.argv[1]}))
with radios.streaming(bench, "one", None, 500_000) as stream:
    stream.start()
    while True:
        stream.feed()
        stream.read()
"""


@contextmanager
def armed(tmp_path, monkeypatch, device="pluto"):
    """Gives the bench's file, its radio, and the list of the times at which that aired something."""
    monkeypatch.setenv("OVERHEARD_ARM", "1")
    virtual = bench_file(tmp_path, device=device, **ONE_RADIO, **ROOMY)
    with served(virtual, {"hardware.paced": True}) as (_, rig, radios):
        if device == "soapy":
            monkeypatch.setenv("SOAPY_SDR_PLUGIN_PATH", str(build_module().parent))
        aired = []
        radios.virtual.air.watcher = lambda *_: aired.append(time.monotonic())
        yield as_if_real(tmp_path, rig, radios), radios.virtual.radios["one"], aired


@contextmanager
def started(*command, cwd):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "process_group": 0, "cwd": cwd}
    with psutil.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_muted(radio):
    return radio.is_silent and radio.knobs.tx_gain_db == -89.75


@pytest.mark.parametrize(
    ("device", "blow"),
    [
        ("pluto", signal.SIGKILL),
        ("pluto", signal.SIGTSTP),
        ("pluto", signal.SIGUSR1),
        ("soapy", signal.SIGQUIT),
        ("soapy", signal.SIGSTOP),
    ],
)
def test_a_process_that_dies_hangs_or_is_suspended_has_its_radio_muted(tmp_path, monkeypatch, device, blow):
    with (
        armed(tmp_path, monkeypatch, device) as (bench, radio, aired),
        started(sys.executable, "-c", HOLDER, bench, cwd=tmp_path) as holder,
    ):
        wait_for(lambda: aired)
        assert not radio.is_silent and not holder.children()
        holder.send_signal(blow)
        wait_for(lambda: is_muted(radio))
        if blow in (signal.SIGTSTP, signal.SIGSTOP):
            count = len(aired)
            holder.resume()
            assert "muted, as its process was suspended" in holder.communicate()[1]
            assert is_muted(radio) and len(aired) == count


def test_a_suspended_process_is_woken_to_close_a_radio_that_no_other_can_open(tmp_path, monkeypatch):
    """So it is with every radio on USB."""
    answer = VirtualSoapy.answer

    def one_at_a_time(self, words, peer):
        if words == ["HELLO"] and not radio.is_silent:
            raise ConnectionError
        answer(self, words, peer)

    monkeypatch.setattr(VirtualSoapy, "answer", one_at_a_time)
    program = f"import atexit, time; atexit.register(time.sleep, 600){HOLDER}"
    with (
        armed(tmp_path, monkeypatch, "soapy") as (bench, radio, aired),
        started(sys.executable, "-c", program, bench, cwd=tmp_path) as holder,
    ):
        wait_for(lambda: aired)
        holder.suspend()
        wait_for(lambda: is_muted(radio))
        wait_for(lambda: holder.status() == psutil.STATUS_STOPPED)


def test_ctrl_z_on_a_run_mutes_its_nodes_and_ends_it_for_resume(tmp_path, monkeypatch):
    out = tmp_path / "run"
    with armed(tmp_path, monkeypatch) as (bench, radio, aired):
        with started(*OVERHEARD, "run", "--bench", bench, "--slots", 6, "--out", out, cwd=tmp_path) as run:
            wait_for(lambda: aired and Run(out).slots)
            os.killpg(run.pid, signal.SIGTSTP)
            wait_for(lambda: is_muted(radio))
            count = len(aired)
            os.killpg(run.pid, signal.SIGCONT)
            assert "muted, as the command was suspended" in run.communicate()[1]
            assert run.returncode == 1 and len(aired) == count and Run(out).slots < 6
        assert overheard_json("resume", out)["slots"] == 6 and is_muted(radio)


def test_an_agent_that_sleeps_on_the_wall_clock_ends_the_run_muted(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import time, overheard\nclass Mine(overheard.Agent):\n    left = 2\n    def act(self, seen):\n"
        "        self.left -= 1\n        time.sleep(0 if self.left else 600)\n        return 0.5\n"
    )
    keys = {"agent.name": f"{tmp_path}/mine.py:Mine", "emulator.stall_s": 1}
    with armed(tmp_path, monkeypatch) as (bench, radio, aired):
        with pytest.raises(RunError, match=r"agent hung in slot 1: no answer from act \(.*mine.py, line 6"):
            launch(on_bench(bench, keys), tmp_path / "run")
        assert aired and is_muted(radio) and Run(tmp_path / "run").slots == 1


@pytest.mark.parametrize(
    ("hangs", "said"), [("caller", "the engine asked for no probe"), ("role", "su-tx has not answered")]
)
def test_radios_do_not_stream_on_for_an_exam_that_hangs(tmp_path, monkeypatch, hangs, said):
    if hangs == "role":
        monkeypatch.setattr(SuTransmitter, "send_data", lambda *_: time.sleep(600))
    keys = {"agent.access": [1, 1, 1], "guard.enabled": False, "emulator.stall_s": 1}
    with (
        armed(tmp_path, monkeypatch) as (bench, radio, aired),
        backend_of(on_bench(bench, keys)).live_link() as send,
    ):
        wait_for(lambda: aired and is_muted(radio))
        with pytest.raises(RunError, match=said):
            send(Burst(Setting(17, 4, 100)))
