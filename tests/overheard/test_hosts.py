"""Keys, refusals, and a run across two network namespaces that reach only each other."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
import zmq
from commands import OVERHEARD, overheard, overheard_json

from overheard import InputError, Run, RunError
from overheard import run as run_in_python
from overheard.record.writer import RecordWriter
from overheard.resolving.load import load_scenario
from overheard.running.launch import run_node
from sim_backend.zmq_link import sockets, wire
from sim_backend.zmq_link.address import checked_address, with_keys
from sim_backend.zmq_link.keys import create_keys

EXAMPLES = Path(__file__).parents[2] / "examples"
SCENARIO = 'run.slots = 200\nrun.seed = 8\npu.trace = "trace.csv"\nagent.name = "counting.py:Counting"\n'
ADDRESS = "tcp://192.0.2.1:5555"  # exists only inside the namespaces


@pytest.fixture
def start():
    started = []

    def start(*command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(list(map(str, command)), text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def hosts(start):
    """For each of two hosts, the words that run a command on it. They last as long as their holders."""

    def new_host(*unshare):
        holder = start(*unshare, "--net", "sh", "-c", "echo made; exec cat")
        if not holder.stdout.readline():
            raise OSError(holder.stderr.read())
        return holder.pid, ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]

    def ip(host, commands):
        done = subprocess.run([*host, "ip", "-batch", "-"], input=commands, capture_output=True, text=True)
        if done.returncode:
            raise OSError(done.stderr)

    try:
        _, first = new_host("unshare", "--map-root-user")
        second_pid, second = new_host(*first, "unshare")
        ip(first, f"link add name cable type veth peer name cable netns {second_pid}\n")
        for number, host in enumerate((first, second), start=1):
            ip(host, f"address add 192.0.2.{number}/30 dev cable\nlink set cable up\nlink set lo up\n")
    except OSError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no network namespaces: {error}")
    return first, second


@pytest.fixture
def keys(tmp_path):
    create_keys(tmp_path / "keys")
    return tmp_path / "keys"


@pytest.fixture
def loopback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def folder_with(folder, *files):
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder


def strangers(address, keys):
    """Addresses as they are for peers that lack the node's secret key."""
    other = keys.with_name("other-lab")
    create_keys(other)
    knows_the_emulator = folder_with(
        keys.with_name("mixed"), other / "node.key_secret", keys / "emulator.key"
    )
    return [address, with_keys(address, other), with_keys(address, knows_the_emulator)]


def test_two_hosts_give_the_rows_of_run_with_their_files_at_other_paths(hosts, start, tmp_path):
    keys = tmp_path / "keys"
    needs = overheard_json("keys", keys)
    trace, agent = EXAMPLES / "scenarios/trace.csv", EXAMPLES / "agents/counting.py"
    near = folder_with(tmp_path / "near", trace, *(keys / name for name in needs["emulator"]))
    far = folder_with(tmp_path / "far", trace, agent, *(keys / name for name in needs["nodes"]))
    for folder in (near, far):
        (folder / "run.toml").write_text(SCENARIO)
    create_keys(tmp_path / "other-lab")

    def node(role, *options, keys=far):
        meeting = ["--address", ADDRESS, "--keys", keys]
        return start(*hosts[1], *OVERHEARD, "node", role, far / "run.toml", *meeting, *options)

    command = [*hosts[0], *OVERHEARD, "emulator", near / "run.toml", "--out", tmp_path / "across", "--json"]
    unguarded = start(*command, "--address", ADDRESS)
    assert unguarded.wait(120) == 2 and "--keys" in unguarded.stderr.read()
    assert not (tmp_path / "across").exists()

    emulator = start(*command, "--address", "tcp://0.0.0.0:5555", "--keys", near)
    nodes = [node(role) for role in ("pu-tx", "su-tx", "su-rx")]
    for refused, cause in (
        (node("pu-rx", keys=tmp_path / "other-lab"), "--keys"),
        (node("pu-rx", "--seed", 9), "run.seed is 8 at the emulator and 9 at the node"),
    ):
        assert refused.wait(120) == 1 and cause in refused.stderr.read()
    nodes.append(node("pu-rx"))
    assert [process.wait(120) for process in (*nodes, emulator)] == [0] * 5
    assert json.load(emulator.stdout)["slots"] == 200
    expected = run_in_python(far / "run.toml", backend="slot", out=tmp_path / "run")
    assert Run(tmp_path / "across").table().equals(expected.table())


def test_a_peer_without_the_secret_key_gets_no_connection(keys, loopback):
    with sockets.new_context() as context, ExitStack() as cleanup:
        server = sockets.open_socket(context, zmq.PUSH)
        sockets.bind(server, with_keys(loopback, keys), cleanup)
        for address in strangers(loopback, keys):
            with sockets.open_socket(context, zmq.PULL) as peer:
                hung_up = peer.get_monitor_socket(zmq.EVENT_DISCONNECTED)
                sockets.connect(peer, address)
                assert hung_up.poll(30_000)
                assert not server.poll(0, zmq.POLLOUT)
        member = sockets.open_socket(context, zmq.PULL)
        sockets.connect(member, with_keys(loopback, keys))
        assert server.poll(30_000, zmq.POLLOUT)


@pytest.mark.parametrize("overrides", [{}, {"hardware.bench": "virtual-pluto"}], ids=["zmq", "hardware"])
def test_those_refused_are_told_why_and_do_not_disturb_the_run(
    start, keys, loopback, tmp_path, monkeypatch, overrides
):
    overrides = overrides | {"run.slots": 20, "agent.name": "q-learning", "emulator.join_s": 120}
    scenario, keyed = load_scenario(None, overrides), with_keys(loopback, keys)
    options = [f"--set={key}={value}" for key, value in overrides.items()]
    options += ["--address", loopback, "--keys", keys]
    emulator = start(*OVERHEARD, "emulator", *options, "--out", tmp_path / "run")

    def join(address, scenario=scenario, role="pu-tx"):
        run_node(scenario, role, 0, address, lambda _message: None)

    for address in strangers(loopback, keys):
        with pytest.raises(RunError, match="--keys"):
            join(address)
    public = folder_with(tmp_path / "public", *keys.glob("*.key"))
    with pytest.raises(InputError, match=r"node\.key_secret is missing"):
        join(with_keys(loopback, public))
    with pytest.raises(RunError, match=r"pu\.arrival_rate is 0\.3 at the emulator and 0\.4 at the node"):
        join(keyed, load_scenario(scenario, {"pu.arrival_rate": 0.4}))
    with monkeypatch.context() as newer:
        newer.setattr(wire, "VERSION", 77)
        newer.setattr("overheard.running.radios.link.VERSION", 77)
        with pytest.raises(RunError, match=r"protocol .*1\b.* 77"):
            join(keyed)

    others = [
        threading.Thread(target=join, args=(keyed, scenario, role), daemon=True)
        for role in ("pu-rx", "su-tx", "su-rx")
    ]
    for thread in others:
        thread.start()
    join(keyed)
    for thread in others:
        thread.join(120)
    assert emulator.wait(120) == 0
    assert Run(tmp_path / "run").slots == 20


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "192.0.2.1", "[::]", "lab.example"])
def test_only_an_address_with_keys_may_lie_beyond_loopback(keys, host):
    address = f"tcp://{host}:5555"
    with pytest.raises(ValueError, match="--keys"):
        checked_address(address)
    assert checked_address(with_keys(address, keys)) == address


def test_keys_are_private_and_never_overwritten(keys):
    before = {file: file.read_bytes() for file in keys.iterdir()}
    assert not any(file.stat().st_mode & 0o077 for file in before)
    again = overheard("keys", keys)
    assert again.returncode == 2 and "never overwritten" in again.stderr
    assert {file: file.read_bytes() for file in keys.iterdir()} == before


@pytest.mark.parametrize("text", ["", "public-key\n", f'public-key = "{"~" * 40}"\n'])
def test_a_damaged_key_is_named(keys, loopback, text):
    (keys / "emulator.key").write_text(text)
    with (
        sockets.new_context() as context,
        pytest.raises(ValueError, match=r"emulator\.key is missing or dam"),
    ):
        sockets.connect(sockets.open_socket(context, zmq.DEALER), with_keys(loopback, keys))


def test_a_log_that_missed_a_write_takes_no_later_rows(tmp_path):
    writer, log = RecordWriter(tmp_path), tmp_path / "log"
    log.symlink_to("/dev/full")
    with pytest.raises(OSError, match=str(log)):
        writer.append("log", b"first")
    log.unlink()
    writer.append("log", b"second")
    assert not log.exists()
