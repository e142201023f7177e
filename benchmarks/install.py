"""Installs Overheard as a new user does, with no extras, and tries it outside the checkout.

    python benchmarks/install.py python3.11 python3.13
    python benchmarks/install.py --reuse

The interpreters take a wheel and `git+file://` (the last commit) in turn. A wheel's environment is mounted
read-only before its first use, which needs `unshare`. It downloads the dependencies, and takes some minutes.
With --reuse the wheel borrows this environment's packages, and only the README's two jobs are run.
"""

import argparse
import os
import re
import shlex
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from itertools import cycle
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
MOUNT_READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && ! test -w "$0" && exec "$@"'


def step(label: str, command: list[str | Path], status: int = 0, says: str = "", **options) -> bool:
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    output = done.stdout + done.stderr
    passed = done.returncode == status and says in output and "Traceback" not in output
    print(f"{'ok' if passed else 'FAILED':<8}{time.perf_counter() - began:6.1f} s  {label}", flush=True)
    if not passed:
        print(f"expected status {status} and {says!r}; got {done.returncode} and:\n{output[-2000:]}")
    return passed


def readme_jobs() -> list[tuple[str, int, str]]:
    section = (
        (CHECKOUT / "README.md").read_text(encoding="utf-8").partition("## Two jobs")[2].partition("\n## ")[0]
    )
    return [(use, 0, "") for use in ["examples", *re.findall(r"^overheard (.*)", section, re.MULTILINE)]]


def try_install(interpreter: str, source: str, folder: Path, read_only: bool, reuse: bool) -> bool:
    environment, home = folder / "environment", folder / "home"
    home.mkdir(parents=True)
    python = environment / "bin" / "python"
    subprocess.run([interpreter, "-m", "venv", environment], check=True)
    version = subprocess.check_output([python, "--version"], text=True).strip()
    print(f"\n{version}, from {source}{', read-only' * read_only}")
    pip = [python, "-m", "pip", "install"]
    if not step("pip install", [*pip, source, *["--no-deps"] * reuse], cwd=home):
        return False
    overheard: list[str | Path] = [environment / "bin" / "overheard"]
    if read_only:
        private = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        overheard = [*private, "sh", "-c", MOUNT_READ_ONLY, environment, *overheard]
    variables = {"HOME": str(home), "PATH": f"{python.parent}{os.pathsep}{os.defpath}"}

    def try_each(uses: list[tuple[str, int, str]]) -> bool:
        passed = [
            step(f"overheard {use}", [*overheard, *shlex.split(use)], status, says, cwd=home, env=variables)
            for use, status, says in uses
        ]
        return all(passed)

    if reuse:
        # Python reads no .pth file in a folder that is added this way, so the checkout stays out of reach.
        packages = next(environment.glob("lib/*/site-packages"))
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
        return try_each(readme_jobs())
    install = f"{python} -m pip install"
    # Bound and not listening, so that the address can belong to nothing else.
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        scheduler = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        uses = [
            ("demo --out demo", 0, "certificate.html"),
            ("exam --engine model --items 12 --out exam", 0, "certificate.html"),
            ("verify exam/certificate.html", 0, "Verified"),
            ("run --slots 50", 0, "SU throughput"),
            ("run --backend slot --agent dqn", 2, f"{install} torch"),
            ("run --bench virtual-pluto --slots 10", 2, f"{install} pyadi-iio"),
            (f"sweep --out sweep --scheduler {scheduler}", 2, f"{install} distributed"),
        ]
        passed = try_each(uses)
    has_extra = step("pip install the extra for Plutos", [*pip, f"overheard[pluto] @ {source}"], cwd=home)
    return has_extra and try_each(readme_jobs()) and passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("interpreters", nargs="*", default=[sys.executable] * 2)
    parser.add_argument("--reuse", action="store_true")
    options = parser.parse_args()
    interpreters = [sys.executable] if options.reuse else options.interpreters
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, CHECKOUT]
        if not step("build a wheel", build):
            sys.exit(1)
        sources = [(next(scratch.glob("*.whl")).as_uri(), True), (f"git+{CHECKOUT.as_uri()}", False)]
        passed = [
            try_install(interpreter, source, scratch / str(number), read_only, options.reuse)
            for number, (interpreter, (source, read_only)) in enumerate(zip(interpreters, cycle(sources)))
        ]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
