import json
import shutil
import socket
import subprocess
import sys

import psutil
import pytest
from sweeps import eventually, is_gone, starts, untimed, waiting_agent

from overheard import Agent, InputError, run
from overheard.sweeping import cluster
from overheard.sweeping.sweep import sweep

# Runs a module, and ends the process before it can bind, connect or look up anything but loopback.
LOOPBACK_ONLY = """
import os, runpy, sys

def watch(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        print("left loopback:", event, host, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(watch)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def start(tmp_path):
    processes = []

    def start(module, *arguments, **options):
        command = [sys.executable, "-P", "-c", LOOPBACK_ONLY, module, *map(str, arguments)]
        processes.append(subprocess.Popen(command, text=True, cwd=tmp_path, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def address_in(file):
    try:
        return json.loads(file.read_text())["address"]
    except (OSError, ValueError):
        return None


def test_a_cluster_without_the_users_files_loses_a_worker_and_gives_the_local_results(start, tmp_path):
    notice, home = tmp_path / "scheduler.json", tmp_path / "home"
    start("distributed.cli.dask_scheduler", *PRIVATE, "--port", 0, "--scheduler-file", notice)
    agent = waiting_agent(tmp_path, home)
    with (home / "waiting.py").open("a") as file:
        file.write("\n    def state(self): return {'n': 1}\n")
    (home / "trace.csv").write_text("arrivals\n" + "0\n1\n0\n" * 40)
    run(backend="slot", agent=agent, slots=1, out=home / "trained")
    keys = {"pu.trace": home / "trace.csv", "agent.checkpoint": home / "trained"}
    keys["emulator.stall_s"] = 1000  # so that nothing but the sweep's end frees a held worker
    (tmp_path / "hold").unlink()
    local = sweep(None, keys, agent=agent, seeds=8, out=tmp_path / "local", workers=1, figures=False)
    (tmp_path / "hold").touch()
    (tmp_path / "starts").write_text("")

    address = eventually(lambda: address_in(notice))
    options = [f"--set={key}={value}" for key, value in keys.items()]
    options += ["--agent", agent, "--scheduler", address, "--out", "out", "--no-figures", "--json"]
    client = start("overheard", "sweep", *options, "--seeds", 8, stdout=subprocess.PIPE)
    eventually((tmp_path / "out/sweep.json").exists)
    shutil.move(home, tmp_path / "away")
    own = ["--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    workers = [start("distributed.cli.dask_worker", address, *PRIVATE, *own) for _ in range(2)]

    def held_on_both():
        return len({psutil.Process(pid).ppid() for pid in starts(tmp_path)[2:]}) == 2

    eventually(held_on_both)
    [orphan] = psutil.Process(workers[0].pid).children()
    workers[0].kill()
    eventually(lambda: is_gone(orphan.pid))
    (tmp_path / "hold").unlink()
    output, _ = client.communicate(timeout=120)
    assert client.returncode == 0
    assert untimed(json.loads(output)["runs"]) == untimed(local.runs)
    assert len(starts(tmp_path)) > 8

    shutil.move(tmp_path / "away", home)
    (tmp_path / "hold").touch()
    earlier = len(starts(tmp_path))
    client = start("overheard", "sweep", *options, "--seeds", 9)
    eventually(lambda: len(starts(tmp_path)) > earlier)
    client.kill()
    eventually(lambda: not psutil.Process(workers[1].pid).children())
    assert workers[1].poll() is None

    class Local(Agent):
        def act(self, seen):
            return 0.5

    swept = sweep(agent=Local, seeds=1, slots=50, scheduler=address, out=tmp_path / "class", figures=False)
    alone = run(agent=Local, backend="slot", slots=50, out=tmp_path / "alone").summary()
    assert swept.runs[0]["su_throughput"] == alone["su_throughput"] > 0


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch, listens):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.3)
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answered at {address}"):
            sweep(agent="silent", scheduler=address, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_without_dask_the_message_has_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=f"{sys.executable} -m pip install distributed"):
        sweep(agent="silent", scheduler="tcp://127.0.0.1:1", out=tmp_path)
