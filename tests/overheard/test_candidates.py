"""Candidates in their own process: the protocol, their faults, and what they leave behind."""

import json
import subprocess
import time

import psutil
import pytest
from commands import OVERHEARD, overheard, overheard_json
from examinees import CLIMBER, STEPPER, program
from hypothesis import given
from hypothesis import strategies as st

from learning.engines.engine import Engine, Setting, Task, Weights
from overheard import InputError, exam, verify
from overheard.wiring.candidates import candidate, protocol
from overheard.wiring.candidates.protocol import Fault, Lines
from overheard.wiring.plugins import class_in_file

TASK = Task(Weights(0.5, 0.3, 0.2))
LEGAL = st.builds(Setting, *map(st.sampled_from, (TASK.powers_dbm, TASK.orders, TASK.frame_bytes)))
KEYS = st.sampled_from(["probe", "answer", "error", *Setting._fields]) | st.text(max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from([2, 100]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(
    st.lists(st.tuples(LEGAL, st.booleans(), st.sampled_from([b"\n", b"\r\n", b"\n \n"]))), st.integers(1, 90)
)
def test_replies_survive_any_chunking_and_line_ending(sent, chunk):
    stream = b"".join(
        json.dumps({"answer" if final else "probe": setting._asdict()}).encode() + ending
        for setting, final, ending in sent
    )
    lines, replies = Lines(), []
    for start in range(0, len(stream), chunk):
        lines.feed(stream[start : start + chunk])
        while (line := lines.take()) is not None:
            replies.append(protocol.read_reply(protocol.decode(line), TASK))
    assert replies == [(setting, final) for setting, final, _ in sent]
    assert lines.is_empty


@given(st.binary(max_size=40) | st.dictionaries(KEYS, JSON, min_size=1, max_size=2).map(protocol.encode))
def test_any_line_is_a_legal_reply_or_a_printable_fault(line):
    try:
        reply = protocol.read_reply(protocol.decode(line), TASK)
    except Fault as fault:
        assert fault.detail.isprintable() and len(fault.detail) <= protocol.MAX_DETAIL_CHARACTERS
    else:
        assert reply.setting.power_dbm in TASK.powers_dbm and reply.setting.frame_bytes in TASK.frame_bytes


@pytest.mark.parametrize(
    "line",
    [
        b"[" * 60_000,
        b'{"answer": [NaN, 2, 100]}',
        b'{"answer": [true, 2, 100]}',
        b'{"answer": [%s, 2, 100]}' % (b"9" * 5000),
    ],
    ids=["deep", "nan", "bool", "huge"],
)
def test_awkward_lines_are_faults(line):
    with pytest.raises(Fault):
        protocol.read_reply(protocol.decode(line), TASK)


FAULTS = {
    "sys.exit('out of luck')": ("crash", "status 1: out of luck"),
    "os.kill(os.getpid(), signal.SIGKILL)": ("crash", "signal 9"),
    "say({'error': 'no licence'}); continue": ("crash", "no licence"),
    "time.sleep(600)": ("hang", "limit of 2 s"),
    "[os.write(1, b'x' * 4096) for _ in iter(int, 1)]": ("flood", "line longer"),
    "[os.write(2, b'x' * 4096) for _ in iter(int, 1)]": ("flood", "1 MiB"),
    "[os.write(1, b'\\n' * 4096) for _ in iter(int, 1)]": ("flood", "1 MiB"),
    "os.write(1, 2 * (json.dumps({'answer': LOW}) + '\\n').encode()); continue": ("flood", "more than one"),
    "print('thinking', flush=True)": ("malformed", "thinking"),
    "say({'answer': LOW | {'modulation_order': 3}}); continue": ("illegal", "modulation_order = 3"),
    "say({'probe': LOW}); continue": ("illegal", "probes_left was 0"),
}


@pytest.mark.parametrize("act", FAULTS)
def test_a_fault_costs_its_item_and_no_other(tmp_path, act):
    engine = program(tmp_path, f"if weights == (0.1, 0.6, 0.3): {act}")
    result = exam(engine, "paper", item_time_s=2, out=tmp_path / "exam")
    (faulty,) = [response for response in result.responses if response.outcome != "answered"]
    assert (faulty.item, faulty.score, faulty.outcome) == (3, 0, FAULTS[act][0])
    assert FAULTS[act][1] in faulty.detail
    # The paper's Table II gives this constant as the optimum of items 7, 8 and 15.
    assert [result.responses[item - 1].score for item in (7, 8, 15)] == [2, 2, 2]
    assert verify(result.certificate).responses == result.responses


def test_the_exam_gives_up_on_a_candidate_that_always_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(candidate, "START_TIME_S", 0.1)
    result = exam("exec:sleep 600", item_time_s=0.1, out=tmp_path)
    assert result.faults == {"hang": 5, "unasked": 235}
    assert result.verdict == "fail"


def test_items_after_the_total_time_are_not_asked(tmp_path):
    result = exam(program(tmp_path, "time.sleep(0.1)"), "paper", total_time_s=0.25, out=tmp_path / "exam")
    assert 33 <= result.faults["unasked"] <= 35


SPAWN = """
if not os.path.exists(sys.argv[0] + ".pids"):
    hidden = subprocess.run("sleep 600 >/dev/null & echo $!", shell=True, stdout=-1, start_new_session=True)
    pids = [os.getpid(), subprocess.Popen(["sleep", "600"]).pid, int(hidden.stdout)]
    open(sys.argv[0] + ".new", "w").write(json.dumps(pids))
    os.rename(sys.argv[0] + ".new", sys.argv[0] + ".pids")
    {then}
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def survivors(folder):
    return list(filter(psutil.pid_exists, json.loads((folder / "their engine.py.pids").read_text())))


@pytest.mark.parametrize("then", ["pass", "os._exit(3)"])
def test_no_descendant_outlives_the_exam(tmp_path, then):
    exam(program(tmp_path, SPAWN.format(then=then)), "paper", items=2, out=tmp_path / "exam")
    assert survivors(tmp_path) == []


def test_a_killed_exam_leaves_no_process_and_resumes(tmp_path):
    spawn = SPAWN.format(then="time.sleep(600)").replace("if not", "if weights[0] == 0.3 and not")
    engine, out = program(tmp_path, spawn), tmp_path / "exam"
    arguments = ["exam", "--engine", engine, "--bank", "paper", "--item-time", "200", "--out", str(out)]
    with subprocess.Popen([*OVERHEARD, *arguments]) as examiner:
        try:
            wait_until((tmp_path / "their engine.py.pids").exists)
            with pytest.raises(InputError, match="another exam is running"):
                exam(engine, "paper", item_time_s=200, out=out)
        finally:
            examiner.kill()
    wait_until(lambda: not survivors(tmp_path))
    before = (out / "attempts.jsonl").read_bytes()
    (out / "attempts.jsonl").write_bytes(before + b'{"item":16,"end')
    with pytest.raises(InputError, match="unfinished"):
        verify(out)
    with pytest.raises(InputError, match="seed is 0 there and 1 here"):
        exam(engine, "paper", item_time_s=200, seed=1, out=out)

    resumed = exam(engine, "paper", item_time_s=200, out=out)
    assert before.count(b"\n") == 15 and (out / "attempts.jsonl").read_bytes().startswith(before)
    assert resumed.responses == exam(engine, "paper", out=tmp_path / "whole").responses
    assert "2 sittings" in verify(out).caveats[-1]


def test_a_class_answers_alike_in_its_own_process_and_in_this_one(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import os, overheard\n"
        "from learning.engines.baselines import Random\n"
        "class Noisy(Random):\n"
        "    def answer(self):\n"
        "        print('from Python'); os.write(1, b'from C')\n"
        "        return super().answer()\n"
    )
    apart = exam(f"{tmp_path}/noisy.py:Noisy", items=8, out=tmp_path / "apart")
    assert apart.responses == exam("random", items=8, out=tmp_path / "here").responses
    assert (tmp_path / "apart" / "candidate.log").read_text().count("from Python\nfrom C") == 8


def test_an_exception_in_a_class_names_its_line(tmp_path):
    path = tmp_path / "broken.py"
    path.write_text(
        "import overheard\nclass Broken(overheard.Engine):\n    def propose(self):\n        1 / 0\n"
    )
    for place, engine in enumerate((f"{path}:Broken", class_in_file(f"{path}:Broken", Engine))):
        result = exam(engine, "paper", out=tmp_path / str(place))
        assert result.faults == {"crash": 36} and result.verdict == "fail"
        assert "ZeroDivisionError" in result.responses[0].detail and "line 4" in result.responses[0].detail


@pytest.mark.parametrize(
    ("engine", "cause"),
    [
        ("exec:./absent", "does not exist"),
        ("exec:", "needs a command"),
        ("absent.py:A", "does not exist"),
        ("modle", "model"),
    ],
)
def test_an_engine_that_is_not_there_is_refused_before_a_directory_is_made(tmp_path, engine, cause):
    with pytest.raises(InputError, match=cause):
        exam(engine, out=tmp_path / "exam")
    assert not (tmp_path / "exam").exists()


@pytest.mark.parametrize("engine", [CLIMBER, STEPPER], ids=["class", "program"])
def test_the_examples_pass_the_check(engine):
    report = overheard_json("check", engine)
    assert report["ok"] and report["engine"] == engine and len(report["notes"]) == 1


def test_the_check_explains_a_breach(tmp_path):
    done = overheard("check", program(tmp_path, "LOW['power_dbm'] = 23"))
    assert done.returncode == 2 and "answered 23 dBm" in done.stderr and "Fix: Keep to" in done.stderr


def script(folder, text, name="engine"):
    path = folder / name
    path.write_text(text, newline="")
    path.chmod(0o755)
    return path


ONE_ANSWER = """#!/bin/sh
echo '{"protocol": 1}'
read line
echo '{"answer": {"power_dbm": -8, "modulation_order": 4, "frame_bytes": 500}}'
"""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ONE_ANSWER.replace("\n", "\r\n"), "Windows line ending"),
        (ONE_ANSWER.partition("\n")[2], "no #! line"),
        ("#!/usr/bin/env absent-interpreter\n", "absent-interpreter"),
    ],
    ids=["windows", "no-first-line", "no-interpreter"],
)
def test_a_program_that_cannot_run_here_gets_no_certificate(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"cannot run.*{cause}"):
        exam(f"exec:{script(tmp_path, text)}", out=tmp_path / "exam")
    assert not (tmp_path / "exam").exists()


def test_a_program_that_dies_at_once_is_started_once_an_item_and_fails_for_that(tmp_path):
    engine = script(tmp_path, '#!/bin/sh\necho >> "$0.starts"\nexit 1\n')
    result = exam(f"exec:{engine}", backend="formula", items=8, out=tmp_path / "exam")
    assert result.reason.startswith("It gave no answer on 8 of 8 items.")
    assert len((tmp_path / "engine.starts").read_text()) == 8
    assert not any("rare breach" in caveat for caveat in result.caveats)


def test_a_program_under_the_home_folder_that_takes_one_task_is_told_to_take_more(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    script(tmp_path, ONE_ANSWER)
    result = exam("exec:~/engine", "paper", items=2, out=tmp_path / "exam")
    assert result.responses[0].outcome == "answered" and "task after task" in result.responses[1].detail


def test_a_misnamed_program_is_told_how_to_name_it(tmp_path):
    with pytest.raises(InputError, match="needs quotes"):
        exam(f"exec:{script(tmp_path, ONE_ANSWER, 'their engine')}")
    with pytest.raises(InputError, match="is a folder"):
        exam(f"exec:{tmp_path}")
    with pytest.raises(InputError, match="give it as exec:"):
        exam(str(script(tmp_path, ONE_ANSWER, "engine.py")))
    script(tmp_path, ONE_ANSWER)
    assert "give it as exec:./engine" in overheard("check", "engine", cwd=tmp_path).stderr


def test_a_number_in_quotes_is_called_no_number():
    with pytest.raises(Fault, match="'0' is not a number"):
        protocol.read_reply({"answer": ["0", 4, 500]}, TASK)
