"""A sweep's files: those that it sends to its workers, and the content that all its runs must agree on."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from overheard.errors import InputError
from overheard.inputs.ledger import Agreement, Input, rested_on
from overheard.inputs.names import source_of
from overheard.inputs.pickled import SUFFIX, heading_of
from overheard.inputs.sources import is_users
from overheard.record import inputs as recorded
from overheard.scenario import paths
from overheard.scenario.keys import flatten
from overheard.scenario.model import Scenario
from overheard.wiring.loading import loading_once

MAX_BYTES = 1 << 30

# By absolute path.
Contents = Mapping[str, bytes]


def named_paths(scenario: Scenario) -> dict[str, str]:
    """By scenario key. The path of a plug-in is that of its file."""
    return paths.named_paths(paths.naming_tables(scenario))


def named_values(scenario: Scenario) -> dict[str, str]:
    """The keys that name a file, with their values."""
    values = flatten(paths.naming_tables(scenario))
    return {key: values[key] for key in named_paths(scenario)}


class Inputs:
    """Reads each file that a scenario names when it is first asked for, and never again."""

    def __init__(self) -> None:
        self.agreement = Agreement()
        self._contents: dict[str, Contents] = {}
        self._digests: dict[str, str] = {}
        self._at_start: dict[str, list[Input]] = {}

    def contents(self, key: str, value: str) -> Contents:
        """The file with those that belong to it: a run's checkpoints, or the neighbours an agent imports."""
        if value not in self._contents:
            path = paths.named_paths({key: value})[key]
            try:
                files = _files(key, value)
                if sum(file.stat().st_size for file in files) > MAX_BYTES:
                    raise InputError(f"{key}: {path} is larger than the limit of {MAX_BYTES >> 30} GiB")
                self._contents[value] = {str(file): file.read_bytes() for file in files}
            except OSError as error:
                raise InputError(f"{key}: cannot read {path}: {error.strerror}") from None
        return self._contents[value]

    def digest(self, key: str, value: str) -> str:
        if value not in self._digests:
            each = (
                heading_of(Path(path)).fingerprint.encode() if path.endswith(SUFFIX) else _sha256(content)
                for path, content in self.contents(key, value).items()
            )
            self._digests[value] = _sha256(b"".join(each)).hex()[:16]
        return self._digests[value]

    def of(self, scenarios: Sequence[Scenario]) -> list[Contents]:
        named = dict.fromkeys(item for scenario in scenarios for item in named_values(scenario).items())
        return [self.contents(key, value) for key, value in named]

    @contextmanager
    def starting(self, scenario: Scenario) -> Iterator[None]:
        """Around a trial start of the scenario's plug-ins, to learn what they read."""
        self.of([scenario])
        with loading_once(), recorded.watch_of(scenario) as watch:
            yield
        if watch.inputs:
            # Only a run can show whether a file that is merely mentioned is an output.
            seen = [each for each in watch.inputs if each.kind not in ("mentioned", "altered")]
            self._at_start[_without_seed(scenario)] = seen
            self.agreement.admit(seen)

    def at_start(self, scenario: Scenario) -> list[Input]:
        """What its plug-ins used in their trial start."""
        return self._at_start.get(_without_seed(scenario), []) if self._at_start else []

    def differing(self, scenario: Scenario, used: Sequence[Input]) -> Input | None:
        """A file that a run saw otherwise than the sweep. Installed code may lie anywhere on a worker."""
        seen = {each.sha256 for each in used}
        lacked = (each for each in self.at_start(scenario) if each.kind == "code" and each.sha256 not in seen)
        return self.agreement.admit(used) or next((each for each in lacked if not is_users(each.path)), None)


def worth_keeping(inputs: Sequence[Input]) -> list[Input]:
    """What a later sitting must know of a run. A named file is known by the sweep's manifest."""
    return [
        *(each for each in rested_on(inputs) if each.kind != "named"),
        *(each for each in inputs if each.kind == "written"),
    ]


@contextmanager
def placed(inputs: Sequence[Contents]) -> Iterator[str]:
    """Gives the folder that paths count from: "" if the files are here unchanged, else one with copies."""
    files = {path: content for contents in inputs for path, content in contents.items()}
    if all(_holds(Path(path), content) for path, content in files.items()):
        yield ""
        return
    with tempfile.TemporaryDirectory(prefix="overheard-inputs-") as folder:
        root = str(Path(folder).resolve())
        for path, content in files.items():
            copy = Path(root + path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        _link_the_rest(
            {parent for path in files if path.endswith(".py") for parent in Path(path).parents}, root
        )
        yield root


def moved(scenario: Scenario, root: str) -> Scenario:
    """The scenario with its files under `root`."""
    for key, value in named_values(scenario).items() if root else ():
        scenario = _with_value(scenario, key.split("."), root + value)
    return scenario


def _with_value(table: Any, path: Sequence[str], value: str) -> Any:
    name, *rest = path
    if isinstance(table, dict):
        return table | {name: _with_value(table[name], rest, value)}
    return table.model_copy(update={name: _with_value(getattr(table, name), rest, value) if rest else value})


def _link_the_rest(folders: set[Path], root: str) -> None:
    """So that a plug-in's copy still finds the data and logs that it keeps near its file."""
    for folder in folders:
        with suppress(OSError):
            for entry in folder.iterdir():
                if entry.name != "__pycache__" and not (link := Path(f"{root}{entry}")).exists():
                    link.symlink_to(entry)


def _files(key: str, value: str) -> list[Path]:
    if (source := source_of(value) if paths.plugin_names({key: value}) else None) is None:
        return recorded.files_at(Path(value))
    own, *others = source.files()
    return [own, *(file for file in others if any(map(file.is_relative_to, source.folders())))]


def _sha256(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _without_seed(scenario: Scenario) -> str:
    return scenario.model_dump_json(exclude={"run": {"seed"}})


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False
