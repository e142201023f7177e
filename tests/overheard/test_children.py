"""What a child process has of its parent's, whether it is forked or new."""

import subprocess
import sys

import pytest

WORK = """
import os, sys

def report(parent):
    files = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
    held = sorted(os.path.basename(file) for file in files if file.endswith(".lock"))
    parent.tell((held, hasattr(sys, "secret"), os.getsid(0) == os.getpid()))
    parent.hear()
"""
PARENT = """
import sys, threading, work
from overheard import children, processes
{set_up}
sys.secret = 1
shared, private = open("shared.lock", "w"), open("private.lock", "w")
first, second = (children.Child(n, work.report, may_fork=True, pass_fds=[shared.fileno()]) for n in "ab")
print(first.lifeline.recv(), second.lifeline.recv(), sep="\\n")
first.lifeline.close()
print(children.all_end([first], 30), second.poll())
children.stop([second])
"""
COMMAND = "processes.claim_process()\n"


@pytest.mark.parametrize(
    ("set_up", "is_fork"),
    [
        (COMMAND, True),
        ("", False),
        (COMMAND + "processes.users_code.set()", False),
        (COMMAND + "threading.Thread(target=threading.Event().wait, daemon=True).start()", False),
    ],
    ids=["the command", "a user's program", "after a plug-in", "with a thread"],
)
def test_a_child_holds_only_what_it_is_given_and_ends_with_its_own_lifeline(tmp_path, set_up, is_fork):
    (tmp_path / "work.py").write_text(WORK)
    command = [sys.executable, "-c", PARENT.format(set_up=set_up)]
    done = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": tmp_path}, capture_output=True, text=True)
    assert done.stdout.splitlines() == [str((["shared.lock"], is_fork, True))] * 2 + ["True None"], (
        done.stderr
    )
