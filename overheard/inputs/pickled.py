"""A class that no other process can import, such as a script's or a notebook's, as a file.

The file is a line of JSON, which can be read without running anything, and then the class by cloudpickle.
"""

import atexit
import dis
import functools
import hashlib
import io
import json
import os
import pickle
import pickletools
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from overheard.errors import InputError
from overheard.inputs.fingerprint import fingerprint, is_importable
from overheard.inputs.sources import is_users
from radio.atomic import replacing

SUFFIX = ".cloudpickle"
FORMAT_VERSION = 1

_TRACKING_ID = re.compile("[0-9a-f]{32}")


class Heading(NamedTuple):
    format_version: int
    python: str  # bytecode holds for one minor version
    fingerprint: str
    origin: str  # the folder that the file was made in
    folders: list[str]  # the user's, on Python's search path
    modules: list[str]  # that the class refers to by name
    code_files: list[str]  # as its functions name them, such as the script or a notebook's cell
    fault: str  # why the class could not be pickled


def save_class(kind: type) -> Path:
    """The file lasts as long as this process. A run directory keeps a copy."""
    folder, fault = _folder(os.getpid()), ""
    modules: set[str] = set()
    code_files: set[str] = set()
    try:
        data = _pickled(kind, modules, code_files)
    except Exception as error:  # it can still run in this process
        data, fault = b"", f"{kind.__name__} cannot be sent to another process or stored: {error}"
    # The bytes' own hash errs only by taking equal classes for unequal.
    digest = hashlib.sha256(data).hexdigest() if data else ""
    with suppress(Exception):
        digest = digest and fingerprint(kind)
    search_path = dict.fromkeys(str(Path(each).resolve()) for each in [*sys.path, *map(str, _roots(modules))])
    folders = [each for each in search_path if Path(each).is_dir() and is_users(f"{each}/__init__.py")]
    heading = Heading(
        FORMAT_VERSION, _python(), digest, str(folder), folders, sorted(modules), sorted(code_files), fault
    )
    content = json.dumps(heading._asdict()).encode() + b"\n" + data
    file = folder / f"{hashlib.sha256(content).hexdigest()[:16]}{SUFFIX}"
    folder.mkdir(mode=0o700, exist_ok=True)  # a notebook may outlast a clearing of temporary files
    with replacing(file, durable=False) as draft:
        draft.write_bytes(content)
    return file


def heading_of(file: Path) -> Heading:
    try:
        with file.open("rb") as opened:
            fields = json.loads(opened.readline())
        if fields["format_version"] > FORMAT_VERSION:
            raise InputError(f"{file} has format {fields['format_version']}, from a newer Overheard")
        return Heading(**fields)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged, or holds no class that Overheard stored") from None


def folders_of(file: Path) -> list[Path]:
    """Where the class's modules are. Beside a copy of the file lie copies of them, which come first."""
    heading = heading_of(file)
    root = str(file.parent).removesuffix(heading.origin)
    folders = dict.fromkeys(Path(start + folder) for start in (root, "") for folder in heading.folders)
    return [folder for folder in folders if folder.is_dir()]


def strings_in(file: Path) -> list[str]:
    with suppress(ValueError), file.open("rb") as opened:
        opened.readline()
        return [word for _, word, _ in pickletools.genops(opened) if isinstance(word, str)]
    return []


def unpickle_into(module: ModuleType, file: Path) -> None:
    """The classes become the module's own, so that `pickle` can find those of their instances."""
    heading = heading_of(file)
    if heading.fault:
        raise InputError(f"{heading.fault}. Make that object in __init__, or put the class in a file")
    if heading.python != _python():
        raise InputError(
            f"the class in {file} was stored by Python {heading.python}, and this is {_python()}"
        )
    with file.open("rb") as opened:
        opened.readline()
        kind, parts = pickle.load(opened)
    for each in (*parts, kind):
        each.__module__ = module.__name__
        setattr(module, each.__name__, each)


def _pickled(kind: type, modules: set[str], code_files: set[str]) -> bytes:
    """Adds to the two sets what the class rests on."""
    import cloudpickle

    by_value: list[type] = []

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, ModuleType):
                modules.add(value.__name__)
            elif isinstance(value, CodeType):
                code_files.add(value.co_filename)
                modules.update(_imported_by(value))
            elif callable(value) and is_importable(value):
                modules.add(value.__module__)
            elif hasattr(type(value), "cache_info"):  # it would be looked for in the script
                return _cached, (value.__wrapped__, value.cache_parameters())
            reduced = super().reducer_override(value)
            if not isinstance(value, type) or reduced is NotImplemented or len(reduced) < 3:
                return reduced
            by_value.append(value)
            # With its id, loading it in this process would rewrite the user's class and not make another.
            make, arguments, *rest = reduced
            return make, tuple(None if _is_tracking_id(each) else each for each in arguments), *rest

    file = io.BytesIO()
    # The list is full by the time that its turn comes.
    Pickler(file).dump((kind, by_value))
    return file.getvalue()


def _imported_by(code: CodeType) -> list[str]:
    names, package = [], ""
    for each in dis.get_instructions(code):
        if each.opname == "IMPORT_NAME":
            names.append(package := each.argval)
        elif each.opname == "IMPORT_FROM":
            names.append(f"{package}.{each.argval}")
    return names


def _roots(modules: set[str]) -> list[Path]:
    """The folders that they were imported from, which need not be on the search path any more."""
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in sorted(modules)}
    return [
        Path(file).parents[name.count(".") + (Path(file).stem == "__init__")]
        for name, file in files.items()
        if file and is_users(file) and len(Path(file).parents) > name.count(".") + 1
    ]


def _is_tracking_id(argument: Any) -> bool:
    return isinstance(argument, str) and bool(_TRACKING_ID.fullmatch(argument))


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    """Stored classes name this function."""
    return functools.lru_cache(**parameters)(function)


def _python() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


@functools.cache
def _folder(pid: int) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="overheard-classes-")).resolve()
    # A fork inherits the handler.
    atexit.register(lambda: shutil.rmtree(folder, ignore_errors=True) if os.getpid() == pid else None)
    return folder
