"""From an engine's name to something that makes it, and to what identifies it."""

import hashlib
import inspect
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from learning.engines.baselines import Fixed
from learning.engines.engine import Engine, Setting
from overheard.errors import InputError
from overheard.exams.record import Identity
from overheard.inputs.names import EXEC, anchored, is_plugin, name_of, source_of, split_command
from overheard.inputs.pickled import heading_of
from overheard.items.banks import scenario_keys
from overheard.scenario.engine import EngineSettings
from overheard.scenario.nesting import nested
from overheard.wiring.candidates.candidate import Candidate, is_bare_program
from overheard.wiring.engines import BUILT_IN, MakeEngine, engine_class, engine_maker, engine_options

EngineSource = str | type[Engine]


class Entrant(NamedTuple):
    identity: Identity
    make: MakeEngine


def split_options(overrides: Mapping[str, Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The dotted keys for the bank and the testbed, and those of the engine's own options."""
    given = scenario_keys(overrides)
    options = {
        key: json.loads(json.dumps(value, default=_plain))
        for key, value in given.items()
        if key.startswith("engine.") and key.split(".")[1] not in EngineSettings.model_fields
    }
    return {key: value for key, value in given.items() if key not in options}, options


def name_for_processes(engine: EngineSource) -> str:
    if isinstance(engine, str):
        return anchored(engine, Path.cwd())
    if not (isinstance(engine, type) and issubclass(engine, Engine)):
        raise InputError(f"an engine is a name or a subclass of overheard.Engine, not {engine!r}")
    return name_of(engine)


@contextmanager
def entered(
    engine: EngineSource, overrides: Mapping[str, Any], item_time_s: float, log: Callable[[bytes], object]
) -> Iterator[Entrant]:
    """A built-in engine, or a class given as such, runs in this process. `overrides` has its options."""
    name, options = name_for_processes(engine), nested(split_options(overrides)[1]).get("engine", {})
    if not isinstance(engine, str):
        identity = Identity(name=f"class {engine.__name__}", files=_content_of(engine, name))
        yield Entrant(identity, engine_maker(engine.__name__, options, engine))
    elif engine.lower() not in BUILT_IN and is_bare_program(engine):
        raise InputError(f"{engine} is a program; give it as {EXEC}{'./' * ('/' not in engine)}{engine}")
    elif is_plugin(engine):
        if engine.startswith(EXEC):
            engine_options(engine, options)
        with Candidate(name, item_time_s, log, options) as candidate:
            identity = _identity(engine, name)
            candidate.admit()
            yield Entrant(identity, candidate)
    else:
        kind = engine_class(engine)
        if kind is Fixed:
            fields = Fixed.setting._asdict().items()
            kind = Fixed.at(Setting._make(overrides.get(f"su.{key}", value) for key, value in fields))
        yield Entrant(Identity(name=engine.lower()), engine_maker(engine, options, kind))


def _identity(given: str, name: str) -> Identity:
    if (source := source_of(name)) is None:
        program, *arguments = command = split_command(name)
        files = _hashes([shutil.which(program) or program, *arguments])
        return Identity(name=given, command=tuple(command), files=files)
    if not source.module:
        return Identity(name=given, files=_hashes([given.rpartition(":")[0]]))
    place = os.sep + source.module.replace(".", os.sep)
    own = (
        file for file in map(str, source.files()) if file.endswith((f"{place}.py", f"{place}/__init__.py"))
    )
    return Identity(name=given, files=_hashes(own))


def _content_of(kind: type[Engine], name: str) -> dict[str, str]:
    """A script's class is known by its code and the values that it uses, which the script may not fix."""
    source = source_of(name)
    if source and source.file and source.is_pickled and (digest := heading_of(source.file).fingerprint):
        return {f"class {kind.__name__}": digest}
    with suppress(TypeError, OSError):
        return _hashes([inspect.getfile(kind)])
    return {}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _hashes(words: Iterable[str]) -> dict[str, str]:
    """Of those words that name a readable file."""
    hashes = {}
    for word in filter(os.path.isfile, words):
        with suppress(OSError), Path(word).open("rb") as file:
            hashes[word] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
