"""What the text of a plug-in says about the files that it needs."""

import ast
import functools
import importlib.util
import os
import re
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from overheard.clashes import PACKAGES

OURS = ("overheard", *PACKAGES)
_NOT_USERS = tuple(
    os.path.realpath(folder) + os.sep
    for folder in (
        *(str(Path(__file__).parents[2] / package) for package in OURS),
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
        *(folder for folder in sys.path if folder and any(Path(folder).glob("*.dist-info"))),
        site.getusersitepackages(),
        *("/dev", "/proc", "/sys", "/etc", "/bin", "/sbin", "/lib", "/lib64"),
        *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/share"),
    )
)
_INSTALLED = re.compile(r"/(site-packages|dist-packages|__pycache__|[^/]*\.egg-info)/|/python[\d.]*$")
_WORD = re.compile(r"[\w.~/+-]*\w")
_COMMENT = re.compile(r"(^|\s)(#|//).*", re.MULTILINE)
_MAX_SCRIPT_BYTES = 1 << 20


def is_users(path: str | Path) -> bool:
    """False for the system's files, Python's, those of installed libraries, and our own."""
    real = os.path.realpath(path)
    return not (real.startswith(_NOT_USERS) or _INSTALLED.search(real))


def modules_of(file: Path, root: Path | None = None, packages: Iterable[Path] = ()) -> list[Path]:
    """`file`, then the user's modules that its import statements reach, even from inside a function.

    Imports count from `root`, or else from the file's folder. `packages` are imported on the way to it.
    """
    found = {file, *packages}
    unread = list(found)
    while unread:
        new = set(_imported(unread.pop(), root or file.parent)) - found
        found |= new
        unread += new
    return [file, *sorted(found - {file})]


def files_of_module(name: str, root: Path) -> list[Path]:
    """Those that importing it from `root` runs: its packages', then its own."""
    parts = name.split(".")
    places = (root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))
    return [
        file for place in places for file in (Path(f"{place}.py"), place / "__init__.py") if file.is_file()
    ]


def imported_names(modules: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """Each top-level name that one of them imports, with who does."""
    for module in modules:
        yield from ((module, name.partition(".")[0]) for level, name in _parsed(module)[0] if not level)


def mentioned_in(script: Path) -> Iterator[str]:
    """The strings of a Python file, or the words of any other script, without its comments."""
    if _is_python(script):
        yield from _parsed(script)[1]
    elif _is_script(script):
        text = _COMMENT.sub("", script.read_text(encoding="utf-8", errors="replace"))
        # A path that a shell builds, as in "$HERE/weights.npy", ends in what counts from the script.
        yield from (word.lstrip("/") for word in _WORD.findall(re.sub(r"\$\w+", "", text)))
        yield from _WORD.findall(text)


def files_named(words: Iterable[str], folders: Iterable[Path] = ()) -> list[str]:
    """The user's files that `words` name, from the working directory or from any of `folders`."""
    starts = ["", *map(str, folders)]
    paths = (os.path.join(start, word) for word in words for start in starts)  # noqa: PTH118
    return list(dict.fromkeys(filter(is_users, filter(os.path.isfile, paths))))


def files_of_command(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """The user's code that a command runs, and the other files that the command or that code names."""
    program, *arguments = command
    words = [shutil.which(program) or program, *arguments, *(each.partition("=")[2] for each in arguments)]
    if "-m" in arguments[:-1]:
        module = arguments[arguments.index("-m") + 1].replace(".", os.sep)
        words += [f"{module}.py", f"{module}/__main__.py", f"{module}/__init__.py"]
    files = files_named([*words, *(word for each in arguments if " " in each for word in each.split())])
    # An interpreter is not the user's, so the first file is the program or its script.
    code = files[:1] if files and (files[0] == words[0] or files[0] in arguments[:1]) else []
    for file in files:
        path = Path(file)
        if file in code or _is_python(path) or _starts_with(path, b"#!"):
            scripts = modules_of(path) if _is_python(path) else [path]
            named = (word for script in scripts for word in mentioned_in(script))
            code += [file, *map(str, scripts[1:])]
            reached = files_named(named, [path.parent])
            files += [each for each in reached if not any(map(Path(each).samefile, files))]
    return list(dict.fromkeys(code)), [file for file in files if file not in code]


def _is_python(file: Path) -> bool:
    return file.suffix == ".py" or _starts_with(file, rb"#!.*python")


def _is_script(file: Path) -> bool:
    return file.stat().st_size <= _MAX_SCRIPT_BYTES and _starts_with(file, rb"[^\0]*\Z")


def _starts_with(file: Path, pattern: bytes) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return bool(re.match(pattern, opened.read(256)))
    return False


def _imported(file: Path, folder: Path) -> Iterator[Path]:
    """The files of the modules that `file` imports."""
    for level, name in _parsed(file)[0]:
        parts = name.split(".")
        if level:
            places = [file.parents[min(level, len(file.parents)) - 1]]
        else:
            places = [] if parts[0] in OURS else [folder, *_home_of(parts[0], folder)]
        for place in places:
            yield from files_of_module(name, place)


def _home_of(name: str, folder: Path) -> list[Path]:
    """The folder of a user's module that is not beside the plug-in, but on Python's search path."""
    if name in sys.stdlib_module_names or (folder / f"{name}.py").exists() or (folder / name).exists():
        return []
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    places = spec and (spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else []))
    return [Path(place).parent for place in places or () if is_users(f"{place}/__init__.py")]


def _parsed(file: Path) -> tuple[list[tuple[int, str]], list[str]]:
    try:
        return _imports_and_strings(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return [], []  # loading the plug-in reports it


@functools.lru_cache(maxsize=1024)
def _imports_and_strings(source: bytes) -> tuple[list[tuple[int, str]], list[str]]:
    """An import is the number of its leading dots, and its dotted name."""
    imports, strings = [], []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None)
            imports += [(level, f"{package}.{each.name}" if package else each.name) for each in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.append(node.value)
    return imports, strings
