"""Runs a candidate and leaves none of its processes behind: `python warden.py INPUT_FD COMMAND...`.

It ends them all when the candidate exits or its own input, the lifeline, closes, as it does even if the
examiner is killed.
It runs as a bare script, and imports little, as a faulty candidate is restarted for every item.
"""

import ctypes
import errno
import os
import select
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_RUN = 127
_LIKELY_CAUSES = {
    errno.ENOEXEC: "it has no #! line, or was built for another kind of machine",
    errno.ENOENT: "the interpreter that it names is missing, or its #! line has a Windows line ending",
}


def main(candidates_input: int, command: list[str]) -> int:
    lifeline = os.dup(0)
    os.dup2(candidates_input, 0)
    os.close(candidates_input)
    if sys.platform == "linux":
        # Descendants that leave the process group become our children when their parents die.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        candidate = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=[signal.SIGPIPE])
    except OSError as error:
        print(f"{command[0]}: {_LIKELY_CAUSES.get(error.errno or 0, error.strerror)}", file=sys.stderr)
        return _CANNOT_RUN
    os.close(0)
    os.close(1)

    status = None
    while status is None and lifeline not in select.select([lifeline, woken], [], [])[0]:
        if set(os.read(woken, 4096)) != {signal.SIGCHLD}:
            break
        ended, wait_status = os.waitpid(candidate, os.WNOHANG)
        status = os.waitstatus_to_exitcode(wait_status) if ended else None
    _end_all(candidate)
    return 0 if status is None else status if status >= 0 else 128 - status


def _end_all(group: int) -> None:
    _kill(-group)
    while children := _children():
        for child in children:
            _kill(child)
        for child in children:
            os.waitpid(child, 0)


def _kill(target: int) -> None:
    try:  # noqa: SIM105
        os.kill(target, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def _children() -> list[int]:
    """Empty where there is no /proc."""
    children = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(name))
        except (OSError, IndexError):
            continue
    return children


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
