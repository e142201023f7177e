"""The keys that a sweep varies, as typed after `--vary` or given in Python."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from overheard.errors import InputError
from overheard.inputs.names import label, name_of, source_of
from overheard.resolving.load import parse_value

MAX_COMBINATIONS = 10_000

Vary = dict[str, list[Any]]

_TOKEN = re.compile(r"""(?<![^\s,=\[{])(?:"(?:\\.|[^"\\])*"|'[^']*')|.""", re.DOTALL)
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


def parse_vary(options: Iterable[str]) -> Vary:
    vary: Vary = {}
    for option in options:
        key, equals, text = option.partition("=")
        key = key.strip().lower()
        if not equals or not key:
            raise InputError(f"--vary takes KEY=V1,V2,..., such as pu.arrival_rate=0.2,0.4, not {option!r}")
        if key in vary:
            raise InputError(f"--vary names {key} twice; give all its values in one --vary")
        vary[key] = [parse_value(part) for part in _split(key, text)]
    return vary


def plain_vary(vary: Mapping[str, Iterable[Any]]) -> Vary:
    """With values as JSON has them, so that they are the same on any worker and after a resumption."""
    if not isinstance(vary, Mapping):
        raise InputError(f"vary is a dict of lists, such as {{'pu.arrival_rate': [0.2, 0.4]}}, not {vary!r}")
    plain = {}
    for key, values in vary.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"the values of {key} must be in a list, not {values!r}")
        plain[key.lower()] = [plain_value(value) for value in islice(values, MAX_COMBINATIONS + 1)]
        if not plain[key.lower()]:
            raise InputError(f"{key} is given no values")
    return plain


def plain_value(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_as_json))


def labelled(vary: Vary) -> Vary:
    """With a script's class under its own name, and numbered if another of the same name came before."""
    numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def relabel(value: Any) -> Any:
        if isinstance(value, list | dict):
            return (
                list(map(relabel, value))
                if isinstance(value, list)
                else {key: relabel(value[key]) for key in value}
            )
        if not (isinstance(value, str) and (source := source_of(value)) and source.is_pickled):
            return value
        namesakes = numbers[label(value)]
        number = namesakes.setdefault(value, len(namesakes) + 1)
        return label(value) + (f" #{number}" if number > 1 else "")

    return relabel(vary)


def shown(value: Any) -> str:
    """A value much as it is typed."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{','.join(map(shown, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={shown(item)}" for key, item in value.items()) + "}"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def described(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={shown(value)}" for key, value in values.items())


def _split(key: str, text: str) -> Iterator[str]:
    """At the commas that are outside brackets and quotes."""
    depth = start = 0
    for token in _TOKEN.finditer(text + ","):
        depth += _DEPTH_CHANGE.get(token[0], 0)
        if token[0] == "," and not depth:
            if not (part := text[start : token.start()].strip()):
                raise InputError(
                    f"--vary {key} has an empty value; write V1,V2,... with no space or spare comma"
                )
            yield part
            start = token.end()
    if depth:
        raise InputError(f"--vary {key} has a bracket without its partner")


def _as_json(value: Any) -> Any:
    if isinstance(value, type):
        return name_of(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
