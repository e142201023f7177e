"""Starting by hand, deaths, signals and neighbours."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest
from commands import OVERHEARD, overheard

from overheard import InputError, Run
from overheard import run as run_in_python

ROLES = ["pu-tx", "pu-rx", "su-tx", "su-rx"]
ENDLESS = ["--slots", "100000000"]
STOP_WITHIN_S = 10


@pytest.fixture
def start(tmp_path_factory):
    """Each test has a meeting place of its own, and leaves nothing running even if it fails."""
    environment = os.environ | {"TMPDIR": str(tmp_path_factory.mktemp("t"))}
    started = []

    def start(*arguments):
        command = [*OVERHEARD, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, env=environment, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def wait_for_slots(run_dir, slots=50):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if (done := Run(run_dir).slots) >= slots:
                return done
        except InputError:
            pass
        time.sleep(0.05)
    pytest.fail(f"{run_dir} never reached {slots} slots")


def children_of(process):
    return {child.cmdline()[0].split()[-1]: child for child in psutil.Process(process.pid).children()}


def left_behind(children, within_s=0.0):
    _, alive = psutil.wait_procs(children.values(), timeout=within_s)
    return [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]


def line_with(process, words):
    return next(line for line in process.stderr if words in line)


def test_roles_started_by_hand_say_for_whom_they_wait_and_match_run(start, tmp_path):
    scenario = tmp_path / "scenario.toml"
    scenario.write_text("[run]\nslots = 300\nseed = 8\n")
    nodes = [start("node", role, scenario) for role in ("su-rx", "pu-tx")]
    assert line_with(nodes[0], "waiting for").startswith("su-rx: waiting for the emulator")
    emulator = start("emulator", scenario, "--out", tmp_path / "by-hand", "--json")
    nodes.append(start("node", "su-tx", scenario))
    assert line_with(emulator, "waiting for pu-rx to join")

    stray, twin = (
        start("node", "pu-rx", scenario, "--seed", 9),
        start("emulator", scenario, "--out", tmp_path / "twin"),
    )
    assert "run.seed is 8 there and 9 here" in line_with(stray, "another scenario")
    assert twin.wait(60) == 2
    assert not (tmp_path / "twin").exists()

    nodes.append(start("node", "pu-rx", scenario))
    assert [process.wait(120) for process in (*nodes, emulator)] == [0] * 5
    assert json.load(emulator.stdout)["slots"] == 300
    expected = run_in_python(scenario, backend="slot", out=tmp_path / "run")
    assert Run(tmp_path / "by-hand").table().equals(expected.table())


@pytest.mark.parametrize("victim", ["pu-rx", "emulator"])
def test_those_started_by_hand_name_the_one_that_dies(start, tmp_path, victim):
    processes = {role: start("node", role, *ENDLESS) for role in ROLES}
    processes["emulator"] = start("emulator", *ENDLESS, "--out", tmp_path)
    recorded = wait_for_slots(tmp_path)
    processes.pop(victim).kill()
    for process in processes.values():
        last_line = process.communicate(timeout=STOP_WITHIN_S)[1].splitlines()[-1]
        assert process.returncode == 1
        assert last_line.startswith("error: ") and victim in last_line
    assert Run(tmp_path).summary()["slots"] >= recorded


@pytest.mark.parametrize(
    ("victim", "blow"), [("su-tx", signal.SIGKILL), ("emulator", signal.SIGKILL), ("su-rx", signal.SIGSTOP)]
)
def test_run_names_a_process_that_dies_or_freezes_and_keeps_the_record(start, tmp_path, victim, blow):
    run = start("run", *ENDLESS, "--out", tmp_path, "--json")
    recorded = wait_for_slots(tmp_path)
    children = children_of(run)
    assert sorted(children) == sorted([*ROLES, "emulator"])
    children[victim].send_signal(blow)
    output, errors = run.communicate(timeout=STOP_WITHIN_S)
    assert (run.returncode, output) == (1, "")
    assert errors.count("error:") == 1 and f"{victim} died" in errors and "Traceback" not in errors
    assert not left_behind(children)
    summary = Run(tmp_path).summary()
    assert (summary["status"], summary["pu_lost"]) == ("failed", 0)
    assert summary["slots"] >= recorded


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_stopping_run_leaves_no_process_behind(start, tmp_path, blow):
    run = start("run", *ENDLESS, "--out", tmp_path)
    recorded = wait_for_slots(tmp_path)
    children = children_of(run)
    os.killpg(run.pid, blow)
    errors = run.communicate(timeout=STOP_WITHIN_S)[1]
    assert "Traceback" not in errors
    assert not left_behind(children, within_s=5)
    assert Run(tmp_path).summary()["status"] == "interrupted"
    assert Run(tmp_path).slots >= recorded
    assert (tmp_path / "checkpoints/su-tx.npz").exists()


@pytest.mark.parametrize("victim", ["run", "su-tx"])
def test_many_pairs_are_five_processes_and_an_interrupt_keeps_each_ones_rows(start, tmp_path, victim):
    keys = {"pu.count": 3, "su.count": 2, "pu.arrival_rate": 0.1}
    options = [f"--set={key}={value}" for key, value in keys.items()]
    run = start("run", *ENDLESS, *options, "--out", tmp_path / "zmq")
    recorded = wait_for_slots(tmp_path / "zmq")
    children = children_of(run)
    assert sorted(children) == sorted([*ROLES, "emulator"])
    children.get(victim, run).send_signal(signal.SIGINT)
    errors = run.communicate(timeout=STOP_WITHIN_S)[1]
    assert "interrupted" in errors and "Traceback" not in errors and not left_behind(children)
    kept = Run(tmp_path / "zmq")
    assert kept.slots >= recorded
    assert len(list((kept.path / "checkpoints").iterdir())) == 2
    expected = run_in_python(keys, backend="slot", slots=kept.slots, out=tmp_path / "slot")
    assert kept.table().equals(expected.table())


def test_users_agents_have_a_process_each_that_ends_as_python_does(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, numpy, overheard\n"
        f"log = open(f'{tmp_path}/{{os.getpid()}}.log', 'w')\n"
        "class Mine(overheard.Agent):\n"
        "    def act(self, seen):\n"
        "        print(numpy.random.random(), file=log)\n"
        "        return 0.0\n"
    )
    options = ["--agent", "mine.py:Mine", "--set=su.count=2", "--slots=1", "--no-report"]
    assert overheard("run", *options, cwd=tmp_path).returncode == 0
    draws = [log.read_text() for log in tmp_path.glob("*.log") if log.stat().st_size]
    assert len(set(draws)) == 2


def test_a_killed_slot_run_opens(start, tmp_path):
    run = start("run", "--backend", "slot", *ENDLESS, "--out", tmp_path)
    recorded = wait_for_slots(tmp_path)
    run.kill()
    run.wait()
    assert len(overheard("export", tmp_path).stdout.splitlines()) > recorded


def test_two_runs_at_once_do_not_clash(start, tmp_path):
    runs = [start("run", "--slots", 400, "--out", tmp_path / name) for name in "ab"]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert Run(tmp_path / "a").table().equals(Run(tmp_path / "b").table())


@pytest.mark.parametrize("backend", ["slot", "zmq"])
def test_an_agent_that_fails_is_named_with_its_line(tmp_path, backend):
    agent = tmp_path / "mine.py"
    agent.write_text(
        "import overheard\n"
        "class Mine(overheard.Agent):\n"
        "    left = 20\n"
        "    def act(self, seen):\n"
        "        print('chatter')\n"
        "        self.left -= 1\n"
        "        return 0 / self.left\n"
    )
    done = overheard(
        "run", "--backend", backend, "--agent", f"{agent}:Mine", "--out", tmp_path / "run", "--json"
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert f"in slot 19: ZeroDivisionError: division by zero ({agent}, line 7)" in done.stderr
    assert Run(tmp_path / "run").slots == 19
