"""What a wheel brings, and what `make test` may do to the system."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from commands import overheard, overheard_json

from hw_configs.catalogue import profiles

ROOT = Path(__file__).parent.parent


def contents(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"]
    return {str(file.relative_to(folder)): (file.read_bytes(), os.access(file, os.X_OK)) for file in files}


def test_a_wheel_made_from_the_sdist_copies_out_the_examples_and_profiles(tmp_path):
    def python(*arguments, cwd=tmp_path, **options):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    python("-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=next(tmp_path.glob("source/*")))
    [wheel] = tmp_path.glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", "site", wheel)
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert python("-c", "import overheard; print(overheard.__file__)", env=installed).startswith(
        str(tmp_path)
    )
    python("-m", "overheard", "examples", env=installed)
    benches = {f"benches/{file.name}": (file.read_bytes(), False) for file in profiles().values()}
    copied = contents(tmp_path / "examples")
    assert copied == contents(ROOT / "examples") | benches
    assert copied["engines/stepper.py"][1]


def test_copying_again_keeps_what_the_user_changed(tmp_path):
    first = overheard_json("examples", tmp_path)
    changed, lost, link = (
        tmp_path / name for name in ("benches/pluto-cabled.toml", "agents/counting.py", "irt/engines.csv")
    )
    changed.write_text("mine")
    lost.unlink()
    link.unlink()
    link.symlink_to(tmp_path / "nowhere")
    second = overheard_json("examples", tmp_path)
    assert (second["copied"], set(second["kept"])) == ([str(lost)], {str(changed), str(link)})
    assert len(second["same"]) == len(first["copied"]) - 3
    assert (changed.read_text(), link.exists()) == ("mine", False)
    assert f"Kept your {changed}" in overheard("examples", tmp_path).stdout


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "examples").write_text("mine")
    done = overheard("examples", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (
        2,
        "error: cannot write examples/agents/adapting.py: Not a directory\n",
    )


@pytest.mark.parametrize(
    ("user_id", "ci", "installs"),
    [(1000, "", False), (0, "", False), (1000, "true", False), (0, "true", True)],
)
def test_make_test_installs_system_packages_only_as_root_in_ci(tmp_path, user_id, ci, installs):
    log = tmp_path / "log"
    log.touch()
    mocks = {"id": f"echo {user_id}", "dpkg-query": "exit 1"}
    for name, body in (
        mocks | dict.fromkeys(("sudo", "apt-get"), f'echo "${{0##*/}} $*" >> "{log}"')
    ).items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    variables = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "CI": ci}
    planned = subprocess.check_output(["make", "--dry-run", "test"], cwd=ROOT, env=variables, text=True)
    [step] = [
        line for line in planned.splitlines() if any(word in line for word in ("scripts/", "sudo", "apt"))
    ]
    done = subprocess.run(
        step, shell=True, cwd=ROOT, env=variables, capture_output=True, text=True, check=True
    )
    assert "sudo" not in log.read_text()
    assert ("apt-get install" in log.read_text(), "libiio0" in done.stderr) == (installs, not installs)
