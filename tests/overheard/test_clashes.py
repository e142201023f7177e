"""A user's own radio.py, mac.py or learning/ works beside Overheard, or is named in one message."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from commands import overheard

from overheard import InputError, run
from overheard.clashes import PACKAGES

AGENT = (
    "from overheard import Agent\nclass A(Agent):\n    def act(self, seen):\n        {}\n        return 1\n"
)
USE = "from overheard import Observation, Setting"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def python(folder, *arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def test_every_package_is_checked():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    shipped = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    assert {*PACKAGES, "overheard", "examples"} == set(shipped)


@pytest.mark.parametrize("first", ["", "import {}"])
@pytest.mark.parametrize("file", [*(f"{name}.py" for name in PACKAGES), "learning/__init__.py"])
def test_a_script_is_told_which_file_clashes(tmp_path, file, first):
    place = file.removesuffix("/__init__.py")
    write(tmp_path, {file: "", "script.py": f"{first.format(place.removesuffix('.py'))}\n{USE}"})
    said = python("/", tmp_path / "script.py").stderr
    assert said.splitlines()[-1].startswith(f"ImportError: {tmp_path / place} clashes")
    assert said.count("Traceback") == 1
    assert ("start Python again" in said) == bool(first)


def test_a_notebook_is_told_of_a_file_that_came_after_the_import(tmp_path):
    done = python(tmp_path, "-c", f"import overheard; open('mac.py', 'w').close(); {USE}")
    assert f"{tmp_path / 'mac.py'} clashes" in done.stderr


@pytest.mark.parametrize("lines", ["{use}\n{own}", "{own}\n{use}"])
@pytest.mark.parametrize("name", PACKAGES)
def test_a_plain_folder_works_beside_our_package(tmp_path, name, lines):
    write(tmp_path, {f"{name}/mine.py": "print('mine')", f"{name}/notes.txt": ""})
    done = python(tmp_path, "-c", lines.format(use="import overheard", own=f"from {name} import mine"))
    assert (done.stdout, done.stderr) == ("mine\n", "")


def test_a_file_in_a_plain_folder_that_ours_would_hide_is_named(tmp_path):
    write(tmp_path, {"radio/units.py": "", "learning/engines/results.csv": ""})
    assert f"{tmp_path / 'radio/units.py'} clashes" in python(tmp_path, "-c", USE).stderr
    (tmp_path / "radio/units.py").unlink()
    assert python(tmp_path, "-c", USE).returncode == 0


def test_the_command_works_in_such_a_folder_with_an_agent_from_it(tmp_path):
    write(tmp_path, {f"{name}.py": "raise SystemExit(9)" for name in PACKAGES})
    write(tmp_path, {"learning.py": AGENT.format("import helper"), "helper.py": ""})
    options = ["--agent=learning.py:A", "--slots=20", "--seeds=1", "--no-figures", "--out=out", "--json"]
    done = python(tmp_path, "-m", "overheard", "sweep", *options)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["runs"][0]["su_throughput"] > 0


def test_the_command_names_a_clash_on_pythonpath(tmp_path):
    write(tmp_path, {"mac.py": ""})
    done = overheard("theory", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 2
    assert (
        done.stderr == f"error: {tmp_path / 'mac.py'} clashes with Overheard's own module mac; rename yours\n"
    )


@pytest.mark.parametrize(
    ("statement", "files", "place"),
    [
        ("import radio", {"radio.py": ""}, "radio.py"),
        ("from learning.nets import small", {"learning/nets/small.py": ""}, "learning"),
        ("import helper", {"helper.py": "from mac import X", "mac/__init__.py": "X = 1"}, "mac"),
    ],
)
def test_an_agent_that_imports_such_a_neighbour_is_refused(tmp_path, statement, files, place):
    write(tmp_path, files | {"agent.py": AGENT.format(statement)})
    with pytest.raises(InputError, match=f"{tmp_path / place} clashes"):
        run(agent=f"{tmp_path}/agent.py:A", backend="slot", slots=5, out=tmp_path / "out")


def test_the_import_survives_a_working_folder_that_is_gone(tmp_path):
    (tmp_path / "gone").mkdir()
    assert (
        python(tmp_path / "gone", "-c", "import os; os.rmdir(os.getcwd()); import overheard").returncode == 0
    )
