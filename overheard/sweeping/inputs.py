"""A sweep's files: those that it sends to its workers, and the content that all its runs must agree on."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from overheard.errors import InputError
from overheard.inputs.ledger import Agreement, Input, rested_on
from overheard.inputs.sources import modules_of
from overheard.inputs.watch import is_plugin
from overheard.record import inputs as recorded
from overheard.scenario.model import Scenario
from overheard.wiring.loading import loading_once

MAX_BYTES = 1 << 30

# By absolute path.
Contents = Mapping[str, bytes]


def named_paths(scenario: Scenario) -> dict[str, str]:
    """By scenario key. The path of an agent or engine is without its class."""
    return recorded.named_paths(scenario.model_dump(include={"pu", "agent", "engine"}))


class Inputs:
    """Reads each file that a scenario names when it is first asked for, and never again."""

    def __init__(self) -> None:
        self.agreement = Agreement()
        self._contents: dict[str, Contents] = {}
        self._digests: dict[str, str] = {}
        self._at_start: dict[str, list[Input]] = {}

    def contents(self, key: str, path: str) -> Contents:
        """The file with those that belong to it: a run's checkpoints, or the neighbours an agent imports."""
        if path not in self._contents:
            try:
                files = _files(key, Path(path))
                if sum(file.stat().st_size for file in files) > MAX_BYTES:
                    raise InputError(f"{key}: {path} is larger than the limit of {MAX_BYTES >> 30} GiB")
                self._contents[path] = {str(file): file.read_bytes() for file in files}
            except OSError as error:
                raise InputError(f"{key}: cannot read {path}: {error.strerror}") from None
        return self._contents[path]

    def digest(self, key: str, path: str) -> str:
        if path not in self._digests:
            each = (hashlib.sha256(content).digest() for content in self.contents(key, path).values())
            self._digests[path] = hashlib.sha256(b"".join(each)).hexdigest()[:16]
        return self._digests[path]

    def of(self, scenarios: Sequence[Scenario]) -> list[Contents]:
        named = dict.fromkeys(item for scenario in scenarios for item in named_paths(scenario).items())
        return [self.contents(key, path) for key, path in named]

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
        has_plugin = is_plugin(scenario.agent.name) or is_plugin(scenario.engine.name)
        return self._at_start.get(_without_seed(scenario), []) if has_plugin else []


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
    for key in named_paths(scenario) if root else ():
        table_name, field = key.split(".")
        table = getattr(scenario, table_name)
        table = table.model_copy(update={field: root + getattr(table, field)})
        scenario = scenario.model_copy(update={table_name: table})
    return scenario


def _link_the_rest(folders: set[Path], root: str) -> None:
    """So that a plug-in's copy still finds the data and logs that it keeps near its file."""
    for folder in folders:
        with suppress(OSError):
            for entry in folder.iterdir():
                if entry.name != "__pycache__" and not (link := Path(f"{root}{entry}")).exists():
                    link.symlink_to(entry)


def _files(key: str, path: Path) -> list[Path]:
    if key not in recorded.PLUGIN_KEYS:
        return recorded.files_at(path)
    return [file for file in modules_of(path) if file.is_relative_to(path.parent)]


def _without_seed(scenario: Scenario) -> str:
    return scenario.model_dump_json(exclude={"run": {"seed"}})


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False
