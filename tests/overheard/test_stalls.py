"""Agents and engines that hang or fail, and failures of our own that are not theirs."""

import signal
import subprocess
import sys
import threading
import time

import pytest
from commands import OVERHEARD, overheard
from virtual_radios import QUICK, bench_file, play

import overheard as api
from mac.secondary import SuTransmitter
from mac.slot_plan import SlotPlan
from overheard import Run, RunError
from overheard.wiring.candidates.program import Program
from overheard.wiring.candidates.protocol import Fault
from sim_backend.iq.channel import IqChannel
from sim_backend.slot.channel import SlotChannel

PLUG_INS = """
import ctypes, re, time
import overheard

def hang():
    {hang}

class Counting:
    calls = 0

    def sixth(self, method):
        self.calls += method == {method!r}
        if self.calls == 6:
            self.calls += 1
            hang()

class MyAgent(overheard.Agent, Counting):
    def __init__(self, context):
        {method!r} == "__init__" and hang()

    def act(self, seen):
        self.sixth("act")
        return 1.0

    def learn(self, outcome):
        self.sixth("learn")

    def state(self):
        {method!r} == "state" and hang()
        return {{}}

class MyEngine(overheard.Engine, Counting):
    def __init__(self, task, rng):
        {method!r} == "start" and hang()

    def propose(self):
        self.sixth("propose")
        return 10, 4, 100
"""
SLEEP, SPIN = "time.sleep(600)", "while True: pass"
KEEPS_THE_INTERPRETER = "re.match('(a+)+b', 'a' * 80)"
CATCHES_ALL = "while True:\n        try: time.sleep(600)\n        except: pass"
KEYS = {"emulator.stall_s": 1, "guard.enabled": False, "pu.arrival_rate": 0, "run.slots": 20}
OPTIONS = [f"--set={key}={str(value).lower()}" for key, value in KEYS.items()]


def plug_ins(folder, method, hang):
    (folder / "mine.py").write_text(PLUG_INS.format(method=method, hang=hang))
    engine = f"{folder}/mine.py:MyEngine" if method in ("start", "propose") else "fixed"
    return {"agent.name": f"{folder}/mine.py:MyAgent", "engine.name": engine}


@pytest.mark.parametrize(
    ("method", "hang", "said", "slots"),
    [
        ("act", SLEEP, r"agent hung in slot 5: no answer from act \(.*mine.py, line 22\)", 5),
        ("learn", SPIN, "agent hung in slot 5: no answer from learn", 6),
        ("act", KEEPS_THE_INTERPRETER, "agent hung in slot 5: no answer from act", 5),
        ("state", SLEEP, "agent hung in slot 19: no answer from state", 20),
        ("__init__", SLEEP, "agent hung before the first slot: no answer from __init__", None),
        ("propose", SLEEP, "engine hung in slot 5: no answer from propose", 5),
        ("start", SLEEP, "engine hung before the first slot: no answer from __init__", None),
    ],
)
def test_a_hang_on_slot_ends_the_run_and_keeps_its_record(tmp_path, method, hang, said, slots):
    with pytest.raises(RunError, match=said):
        api.run(KEYS | plug_ins(tmp_path, method, hang), backend="slot", out=tmp_path / "run")
    if slots is not None:
        assert (Run(tmp_path / "run").manifest["status"], Run(tmp_path / "run").slots) == ("failed", slots)


def test_a_loop_is_ended_in_any_thread(tmp_path):
    errors = []

    def run():
        try:
            api.run(KEYS | plug_ins(tmp_path, "act", SPIN), backend="slot", out=tmp_path / "run")
        except RunError as error:
            errors.append(str(error))

    (thread := threading.Thread(target=run, daemon=True)).start()
    thread.join(60)
    assert "agent hung in slot 5" in errors[0]


def test_a_slow_channel_is_not_taken_for_a_hung_agent(tmp_path, monkeypatch):
    close_slot = SlotChannel.close_slot
    slow = eval(
        "lambda self, accesses: sleep(1.6 * (self.slot == 3)) or close_slot(self, accesses)",
        {"__name__": SlotChannel.__module__, "sleep": time.sleep, "close_slot": close_slot},
    )
    monkeypatch.setattr(SlotChannel, "close_slot", slow)
    assert api.run(KEYS, backend="slot", out=tmp_path).slots == 20


def test_calls_that_are_each_in_time_may_add_up_to_more(tmp_path):
    class Slow(api.Agent):
        def act(self, seen):
            time.sleep(0.08)
            return 0.0

    assert api.run(KEYS, backend="slot", agent=Slow, out=tmp_path).slots == 20


@pytest.mark.parametrize(
    ("backend", "hang", "status", "said"),
    [
        ("zmq", SLEEP, 1, "the agent hung in slot 5"),
        ("slot", CATCHES_ALL, 1, "the agent hung in slot 5"),
        ("slot", "ctypes.PyDLL(None).sleep(600); ctypes.PyDLL(None).sleep(600)", 1, "hung in slot 5"),
        ("slot", "ctypes.PyDLL(None).system(b'sleep 7')", -signal.SIGKILL, "the agent or engine hung in"),
    ],
)
def test_the_command_ends_with_one_message(tmp_path, backend, hang, status, said):
    agent = plug_ins(tmp_path, "act", hang)["agent.name"]
    done = overheard("run", "--backend", backend, "--agent", agent, *OPTIONS, "--out", tmp_path / "run")
    assert (done.returncode, done.stderr.count("error:")) == (status, 1), done.stderr
    assert said in done.stderr and "Traceback" not in done.stderr


def test_a_suspension_inside_a_call_is_no_stall(tmp_path):
    agent = plug_ins(tmp_path, "act", "print('in', flush=True); time.sleep(0.4); input()")["agent.name"]
    options = [
        "--backend",
        "slot",
        "--agent",
        agent,
        *OPTIONS,
        "--set=emulator.stall_s=2",
        "--out",
        tmp_path / "run",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*OVERHEARD, "run", *options], text=True, **pipes) as run:
        next(line for line in run.stderr if line == "in\n")
        run.send_signal(signal.SIGSTOP)
        time.sleep(3)
        run.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        said = run.communicate("\n")[1]
    assert run.returncode == 0, said


def test_a_suspension_is_not_charged_to_a_candidate(monkeypatch):
    program = Program([sys.executable, "-S", "-c", "print(input(), flush=True); input()"], lambda _: None)
    program.allow(30, "was late")
    real, jumps = time.monotonic, iter(range(0, 10**9, 600))
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: real() + next(jumps))
        assert program.ask(b"one\n") == b"one"
    with pytest.raises(Fault, match="exited"):
        program.ask(b"two\n")
    program.kill()


def test_a_sweep_goes_on_without_the_run_that_hangs(tmp_path):
    agent = plug_ins(tmp_path, "act", SLEEP)["agent.name"]
    with pytest.raises(RunError, match=r"1 of 2 runs failed.*agent hung in slot 5") as caught:
        api.sweep(
            KEYS, vary={"agent": [agent, "silent"]}, seeds=1, workers=1, figures=False, out=tmp_path / "s"
        )
    assert len(caught.value.sweep.finished) == 1


def test_a_hang_on_virtual_time_ends_the_run(tmp_path):
    with pytest.raises(RunError, match="agent hung in slot 5"):
        play(bench_file(tmp_path, "virtual-pluto-pair", **QUICK), KEYS | plug_ins(tmp_path, "learn", SLEEP))


@pytest.mark.parametrize(
    ("owner", "method", "backend"),
    [
        (SlotChannel, "close_slot", "slot"),
        (SuTransmitter, "hear_feedback", "slot"),
        (SlotPlan, "frames_that_fit", "slot"),
        (SuTransmitter, "hear_feedback", "hardware"),
        (IqChannel, "render", "hardware"),
    ],
)
def test_our_own_error_is_reported_as_ours(tmp_path, monkeypatch, owner, method, backend):
    sound = getattr(owner, method)
    caller = {"frames_that_fit": "tuning.py", "render": "air.py"}.get(method, "")

    def broken(*arguments):
        if not sys._getframe(1).f_code.co_filename.endswith(caller):
            return sound(*arguments)
        raise KeyError("planted")

    monkeypatch.setattr(owner, method, broken)
    keys = KEYS | {"agent.access": [1, 1, 1], "engine.name": "random"}
    with pytest.raises(
        RunError, match=r"^Overheard itself failed( in slot \d)?: KeyError: 'planted' \(.*, line"
    ):
        if backend == "hardware":
            play(bench_file(tmp_path, "virtual-pluto-pair", **QUICK), keys)
        else:
            api.run(keys, backend="slot", out=tmp_path / "run")


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"act": lambda self: 1.0}, "the agent failed in slot 0: TypeError"),
        ({"act": lambda self, seen: 1.0, "learn": lambda *_: 1 / 0}, "the agent failed in slot 0: ZeroDiv"),
        ({"act": lambda *_: sys.exit(), "state": lambda _: 1 / 0}, "the agent failed in slot 0: SystemExit"),
        ({"act": lambda *_: None}, r"in slot 0 the agent's act\(\) returned None"),
    ],
)
def test_an_agents_error_is_reported_as_its_own(tmp_path, methods, said):
    with pytest.raises(RunError, match=said):
        api.run(KEYS, backend="slot", agent=type("Mine", (api.Agent,), methods), out=tmp_path)
