"""Interrupts that land where Python and its libraries mishandle them."""

import subprocess
import sys


def child_ends(set_up):
    """The status and standard error of a forked child that does the `work` which `set_up` defines."""
    program = (
        "import ctypes, signal, sys, time\n"
        "from overheard import children, processes\n"
        f"{set_up}"
        "processes.claim_process()\n"
        "child = children.Child('su-tx', work, may_fork=True)\n"
        "children.all_end([child], 30)\n"
        "sys.exit(child.status)\n"
    )
    done = subprocess.run([sys.executable, "-c", program], input="", capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_child_obeys_an_interrupt_that_python_drops():
    set_up = (
        "class Finaliser:\n"
        "    def __del__(self):\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "work = lambda *_: [bool(Finaliser()), time.sleep(60)]\n"
    )
    assert child_ends(set_up) == (1, "")


def test_llvmlite_is_quiet_about_an_object_that_an_interrupt_left_half_made():
    program = (
        "from llvmlite.binding.ffi import ObjectRef\n"
        "from overheard.processes import repeat_lost_interrupts\n"
        "repeat_lost_interrupts()\n"
        "class Ours:\n"
        "    def __del__(self):\n"
        "        raise KeyError\n"
        "ObjectRef.__new__(ObjectRef), Ours()\n"
    )
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "KeyError" in said
    assert "llvmlite" not in said


def test_a_child_is_quiet_about_an_interrupt_that_an_extension_prints():
    """As numpy's `import_array` does, before it raises an ImportError."""
    set_up = (
        "def work(parent):\n"
        "    ctypes.pythonapi.PyRun_SimpleString(b'import signal; signal.raise_signal(signal.SIGINT)')\n"
        "    raise ImportError\n"
    )
    assert child_ends(set_up) == (1, "")


def test_a_run_ends_after_an_interrupt_inside_a_poll_of_its_children(tmp_path):
    program = (
        "import sys, psutil, overheard\n"
        "def strike(frame, event, called):\n"
        "    in_poll = frame.f_code.co_qualname == 'Child.poll'\n"
        "    if in_poll and event == 'c_return' and called.__name__ == 'waitpid':\n"
        "        raise KeyboardInterrupt\n"
        "sys.setprofile(strike)\n"
        "try:\n"
        "    overheard.run(out=sys.argv[1])\n"
        "except KeyboardInterrupt:\n"
        "    print(overheard.Run(sys.argv[1]).manifest['status'], psutil.Process().children())\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path], capture_output=True, text=True, timeout=90
    )
    assert done.stdout == "interrupted []\n", done.stderr
