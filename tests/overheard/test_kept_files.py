"""A repeat, a resume or an extension uses the files that the first sitting used, or refuses."""

import shutil
import sys

import numpy as np
import pytest
from commands import overheard
from examinees import EXAMPLES
from killing import killed_copy
from sweeps import untimed

from overheard import InputError, SweepError, exam, resume, run, sweep

AGENT = """
import importlib, pathlib
import numpy as np
import overheard
HERE = pathlib.Path(__file__).parent
class Mine(overheard.Agent):
    access = None
    def act(self, seen):
        if self.access is None:
            with (HERE / "mine.log").open("a") as log:
                print("started", file=log)
            (HERE / "mine.log").read_text()
            self.access = float({})
        return self.access
"""
# How the agent comes by its access probability in its first slot, and the file that holds it.
SOURCES = {
    "module": ("importlib.import_module('late').ACCESS", "code/late.py"),
    "package": ("importlib.import_module('tools.deep').ACCESS", "code/tools/deep.py"),
    "text": ("(HERE / 'access.txt').read_text()", "code/access.txt"),
    "numpy": ("np.load(HERE.parent / 'weights.npy')", "weights.npy"),
    "working directory": ("np.loadtxt('here.txt')", "here.txt"),
}
SMALL = {"slots": 40, "workers": 1, "figures": False}


def save(path, access):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, access)
    else:
        path.write_text(f"ACCESS = {access}" if path.suffix == ".py" else str(access))


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "code").mkdir()

    def write(expression, file=None):
        (tmp_path / "code/mine.py").write_text(AGENT.format(expression))
        if file:
            save(tmp_path / file, 0.25)
        return "code/mine.py:Mine"

    return write


def access_of(finished):
    return set(finished.table().su_access)


@pytest.mark.parametrize("source", SOURCES)
def test_a_repeat_or_resume_refuses_a_changed_file_by_name_and_no_other(tmp_path, agent, source):
    file = tmp_path / SOURCES[source][1]
    first = run(agent=agent(*SOURCES[source]), backend="slot", slots=40)
    killed = killed_copy(first, tmp_path / "killed", 0.5)
    (tmp_path / "code/notes.py").write_text("unrelated")
    assert run(first.path).table().equals(first.table())

    save(file, 0.75)
    for again in (lambda: run(first.path), lambda: resume(killed), lambda: sweep(first.path, out="out")):
        with pytest.raises(InputError, match=rf"{file.name} has changed; put back the copy in") as refusal:
            again()
    assert access_of(run(first.path, agent="code/mine.py:Mine")) == {0.75}

    shutil.copy(str(refusal.value).split("the copy in ")[1].split(". To ")[0], file)
    assert resume(killed).table().equals(first.table())


def test_an_edited_agents_copy_finds_its_module_and_weights_even_once_they_are_gone(tmp_path, agent):
    save(tmp_path / "code/late.py", 2)
    name = agent("importlib.import_module('late').ACCESS * np.load(HERE / 'w.npy')", "code/w.npy")
    first = run(agent=name, backend="slot", slots=40)
    agent("1")
    assert access_of(run(first.path)) == {0.5}
    shutil.rmtree(tmp_path / "code")
    assert access_of(run(run(first.path).path)) == {0.5}


def test_weights_that_torch_loads_count(tmp_path, agent):
    torch = pytest.importorskip("torch")
    torch.save(torch.tensor(0.25), "net.bin")
    first = run(agent=agent("importlib.import_module('torch').load('net.bin')"), backend="slot", slots=9)
    torch.save(torch.tensor(0.75), "net.bin")
    with pytest.raises(InputError, match=r"net\.bin has changed"):
        run(first.path)


def test_a_file_that_torch_saves_and_loads_again_within_a_run_does_not(agent):
    pytest.importorskip("torch")
    name = agent("((t := __import__('torch')).save(t.rand(1), 'net.pt'), t.load('net.pt'), 0.5)[2]")
    first = run(agent=name, backend="slot", slots=9)
    for _ in range(2):
        assert access_of(run(first.path)) == {0.5}


def test_weights_that_were_not_there_at_first_count(tmp_path, agent):
    name = agent("W")
    with (tmp_path / "code/mine.py").open("a") as file:
        file.write("W = np.load(HERE / 'w.npy') if (HERE / 'w.npy').exists() else 0.5")
    first = run(agent=name, backend="slot", slots=9)
    sweep(agent=name, seeds=1, out="out", **SMALL)
    save(tmp_path / "code/w.npy", 0.25)
    for again in (lambda: run(first.path), lambda: sweep(agent=name, seeds=2, out="out", **SMALL)):
        with pytest.raises(InputError, match=r"w\.npy was not read then"):
            again()


def test_weights_that_a_run_has_overwritten_are_not_taken_for_those_it_began_with(agent):
    name = agent("(access := np.load('w.npy'), np.save('w.npy', access / 2))[0]", "w.npy")
    first = run(agent=name, backend="slot", slots=9)
    with pytest.raises(InputError, match=r"w\.npy has changed; put back"):
        run(first.path)


def test_a_hidden_file_is_checked_but_never_copied(tmp_path, agent):
    first = run(agent=agent("(HERE / '.token').read_text()", "code/.token"), backend="slot", slots=9)
    assert not list(first.path.rglob(".token"))
    save(tmp_path / "code/.token", 0.75)
    with pytest.raises(InputError, match=r"\.token has changed"):
        run(first.path)


def test_what_the_su_process_alone_reads_counts_on_zmq(tmp_path, agent):
    first = run(agent=agent(*SOURCES["numpy"]), slots=5)
    save(tmp_path / "weights.npy", 0.75)
    done = overheard("run", first.path, "--out", "again")
    assert (done.returncode, done.stderr.count("weights.npy has changed")) == (2, 1)
    assert not (tmp_path / "again").exists()


def test_a_sweep_extends_after_its_code_has_moved_but_not_after_its_data_has_changed(tmp_path, agent):
    first = sweep(agent=agent(*SOURCES["text"]), seeds=1, out="out", **SMALL)
    shutil.copytree("code", "moved")
    second = sweep(agent="moved/mine.py:Mine", seeds=2, out="out", **SMALL)
    assert (second.resumed, second.runs[0]["su_throughput"]) == (1, first.runs[0]["su_throughput"])
    save(tmp_path / "moved/access.txt", 0.75)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(InputError, match=r"moved/access\.txt has changed"):
        sweep(agent="moved/mine.py:Mine", seeds=3, out="out", **SMALL)
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}


def test_a_sweep_keeps_no_run_whose_data_changed_under_it(agent):
    editor = "__import__('os').system('echo 0.75 > here.txt')"
    with pytest.raises(SweepError, match=r"here\.txt has changed since the sweep began") as error:
        sweep(agent=agent(f"(np.loadtxt('here.txt'), {editor})[0]", "here.txt"), seeds=2, out="out", **SMALL)
    assert [each["seed"] for each in error.value.sweep.failed] == [0, 1]


def test_a_sweep_goes_on_with_the_code_it_began_with_and_finds_its_data(tmp_path, agent):
    name = agent(*SOURCES["text"])
    expected = sweep(agent=name, seeds=2, out="whole", **SMALL)
    editor = f"__import__('os').system('echo raise > {tmp_path}/code/mine.py')"
    agent(f"({SOURCES['text'][0]}, {editor})[0]")
    assert untimed(sweep(agent=name, seeds=2, out="edited", **SMALL).runs) == untimed(expected.runs)


@pytest.mark.parametrize("changed", ["start.sh", "stepper.py", "steps.py", "table.txt", "given.txt"])
def test_an_exec_engine_is_held_to_its_files_but_not_to_its_log(tmp_path, monkeypatch, changed):
    monkeypatch.chdir(tmp_path)
    opening = (
        "import sys, steps\nopen('table.txt').read()\nprint(1, file=open(sys.argv[2], 'a'), flush=True)\n"
    )
    (tmp_path / "stepper.py").write_text(opening + (EXAMPLES / "stepper.py").read_text())
    (tmp_path / "start.sh").write_text(
        f'#!/bin/sh\n# see notes.txt\nexec {sys.executable} -S stepper.py "$@"\n'
    )
    (tmp_path / "start.sh").chmod(0o755)
    for name in ("steps.py", "table.txt", "given.txt", "engine.log", "notes.txt"):
        (tmp_path / name).touch()
    engine = "exec:./start.sh --weights=given.txt engine.log"
    first = run(engine=engine, backend="slot", slots=20)
    (tmp_path / "notes.txt").write_text("more")
    assert run(first.path).table().equals(first.table())
    if with_sweep := changed == "given.txt":
        sweep(engine=engine, seeds=2, out="out", **SMALL)
        assert sweep(engine=engine, seeds=3, out="out", **SMALL).resumed == 2

    with (tmp_path / changed).open("a") as file:
        file.write("# changed\n")
    with pytest.raises(InputError, match=f"{changed} has changed"):
        run(first.path)
    if with_sweep:
        with pytest.raises(InputError, match=f"{changed} has changed"):
            sweep(engine=engine, seeds=4, out="out", **SMALL)


def test_an_exam_goes_on_only_with_the_weights_that_it_began_with(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import overheard\nclass Mine(overheard.Engine):\n    def propose(self): return None\n"
        "    def answer(self): return overheard.Setting(float(open('power.txt').read()), 4, 100)"
    )
    save(tmp_path / "power.txt", 3)
    options = {"engine": "mine.py:Mine", "bank": "paper", "items": 4, "out": "out"}
    exam(**options)
    (tmp_path / "out/certificate.html").unlink()
    journal = tmp_path / "out/attempts.jsonl"
    journal.write_bytes(journal.read_bytes()[:-9])
    save(tmp_path / "power.txt", 5)
    with pytest.raises(InputError, match=r"power\.txt has changed"):
        exam(**options)
    save(tmp_path / "power.txt", 3)
    assert {each["power_dbm"] for each in exam(**options).as_json()["responses"]} == {3}
