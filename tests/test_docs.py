"""The manual's commands and code run as shown, or, if slow or in need of radios or hosts, at least parse."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
import typer
from commands import overheard
from markdown_it import MarkdownIt

from overheard.cli.app import app
from overheard.examples import copy_examples

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# A block is run only if all its lines are these commands, and none names a radio or an address.
LOCAL = re.compile(
    r"overheard (examples|run|sweep|check|report|inspect|export"
    r"|theory|items|exam|verify|compare|irt|modem [tr]x)\b"
)
ELSEWHERE = re.compile(r"--arm|--address|--scheduler|--keys|://|hardware|--bench(?! virtual-)")
SLOW = re.compile(r"dqn|ddpg|stable_baselines3|--seeds 20|seeds=20")
# Python that stands for the reader's own code, and cannot run alone.
FRAGMENT = re.compile(r"give_item|\Aclass ")
SHELL_OPERATORS = (">", "|", "&", "&&", ";")


def tokens(page):
    for token in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield from (token, *(token.children or ()))


def shell_lines(block):
    lines = block.content.replace("\\\n", " ").splitlines()
    if block.info == "console":
        return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    return [line for line in lines if line and not line.startswith("#")] if block.info == "sh" else []


def arguments_of(line):
    return list(takewhile(lambda word: word not in SHELL_OPERATORS, shlex.split(line, comments=True)))[1:]


def parse(line):
    """Raises for an unknown command or option. It calls no option's callback, so `--arm` arms nothing."""
    command, arguments = typer.main.get_command(app), arguments_of(line)
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        command = command.commands[arguments.pop(0)]
    _, left_over, _ = command.make_parser(typer.Context(command)).parse_args(arguments)
    assert not left_over, line


def leaves(command, name="overheard"):
    if not hasattr(command, "commands"):
        yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from leaves(child, f"{name} {word}")


@each_page
def test_every_command_parses(page):
    for token in tokens(page):
        if token.type == "fence" and token.info == "python":
            ast.parse(token.content)
        for line in [token.content] if token.type == "code_inline" else shell_lines(token):
            if line.startswith("overheard "):
                parse(re.sub(r" \[(--[^]]*)\]", r" \1", line))  # a synopsis brackets its options


@pytest.mark.parametrize("line", ["overheard rnu", "overheard run --slot 5", "overheard irt fit a.csv b.csv"])
def test_a_wrong_command_does_not_parse(line):
    with pytest.raises(Exception, match=r"rnu|--slot|b\.csv"):
        parse(line)


@each_page
def test_links_and_named_files_exist(page):
    for token in tokens(page):
        target = token.attrs.get("href") or token.attrs.get("src")
        if target and "://" not in target:
            file, _, anchor = target.partition("#")
            linked = page.parent / (file or page.name)
            assert linked.exists(), target
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], target
    for path in re.findall(r"\b(?:examples|benchmarks|scripts)/[\w/.-]*\w", page.read_text(encoding="utf-8")):
        # `overheard examples` puts the profiles there.
        assert (ROOT / path.replace("examples/benches", "hw_configs/benches")).exists(), path


@each_page
def test_the_quick_blocks_run(page, tmp_path):
    """With fewer slots and items than shown, and on `slot` where a run gives no length."""
    copy_examples(tmp_path / "examples")
    (tmp_path / "overheard").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -Pm overheard "$@"\n')
    (tmp_path / "overheard").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.defpath])
    for block in tokens(page):
        if block.type != "fence" or ELSEWHERE.search(block.content) or SLOW.search(block.content):
            continue
        lines = shell_lines(block)
        if block.info == "python" and not FRAGMENT.search(block.content):
            # A page's later commands may name the class, in a file called after it.
            named = re.search(r"^class (\w+)", block.content, re.MULTILINE)
            name = re.sub(r"\B(?=[A-Z])", "_", named[1]).lower() if named else "block"
            (tmp_path / f"{name}.py").write_text(block.content, encoding="utf-8")
            lines = [f"{shlex.quote(sys.executable)} {name}.py"]
        elif not all(map(LOCAL.match, lines)):
            continue
        for line in lines:
            if line.startswith("overheard irt fit"):
                # The Python block writes a report of the same name.
                line = line.replace("report.html", "from-the-shell.html")
            if line.startswith("overheard irt equate"):
                shutil.copy(tmp_path / "bank.json", tmp_path / "new.json")
            if line.startswith("overheard run") and not re.search("--slots|--backend slot", line):
                line = line.replace("overheard run", "overheard run --backend slot")
            if line.startswith("overheard exam "):
                line = line.replace("overheard exam", "overheard exam --items 8")
            line = re.sub(r"--slots \d+", "--slots 130" if "--bench" not in line else "--slots 10", line)
            done = subprocess.run(
                line,
                shell=True,
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{line}\n{done.stderr}"
            assert "\x1b" not in done.stdout + done.stderr, line


def test_every_command_has_an_example_in_its_help():
    for name, command in leaves(typer.main.get_command(app)):
        example = command.help.partition("Example: ")[2].strip()
        assert example.startswith(name), name
        parse(example)


@pytest.mark.parametrize("group", [[], ["irt"], ["modem"], ["reproduce"]])
def test_no_summary_is_cut_off(group):
    listing = overheard(*group, "--help", env=os.environ | {"COLUMNS": "80"}).stdout
    assert "..." not in listing.partition("Commands:")[2]
    assert "Commands:" in listing


def test_the_shell_completes_commands():
    asked = {"_OVERHEARD_COMPLETE": "complete_bash", "COMP_WORDS": "overheard ins", "COMP_CWORD": "1"}
    assert overheard(env=os.environ | asked).stdout.split() == ["inspect"]
