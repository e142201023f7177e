"""Dotted keys, and messages that name the key that is wrong and the nearest that is right."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

_MAX_SHOWN_CHARACTERS = 60


def flatten(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tables.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def matching(keys: Mapping[str, Any], patterns: Iterable[str]) -> dict[str, str]:
    """The dotted keys with text for a value that fit one of `patterns`, in which * is a node's name."""
    fits = re.compile("|".join(re.escape(each).replace(r"\*", "[^.]+") for each in patterns)).fullmatch
    return {key: value for key, value in keys.items() if isinstance(value, str) and fits(key)}


def nearest(word: str, valid: Iterable[str]) -> str:
    """The likeliest of `valid`. A key's last part counts most, so one in the wrong table is found too."""
    word = word[:_MAX_SHOWN_CHARACTERS]

    def likeness(candidate: str) -> float:
        whole = difflib.SequenceMatcher(None, word, candidate).ratio()
        last = difflib.SequenceMatcher(None, word.rpartition(".")[2], candidate.rpartition(".")[2]).ratio()
        return whole + last

    return max(valid, key=likeness)


def keys_of(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if _is_table(field.annotation):
            yield from keys_of(field.annotation, f"{prefix}{name}.")  # type: ignore[arg-type]
        else:
            yield prefix + name


def may_be_left_out(model: type[BaseModel], key: str) -> bool:
    """Whether a dotted key has no default. TOML has no null, so an override says none for it."""
    *path, name = key.split(".")
    try:
        return _table_at(model, tuple(path)).model_fields[name].default is None
    except (KeyError, IndexError, AttributeError):
        return False


def unknown_key(key: str, valid: Iterable[str]) -> str:
    return f"unknown key {shown(key)}; the nearest valid key is {nearest(key, valid)}"


def explain(error: ValidationError, model: type[BaseModel], prefix: str = "") -> str:
    """One sentence on the first fault. An unknown key comes first, as it may be why another is missing."""
    faults = error.errors(include_url=False)
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    path, given = fault["loc"], fault["input"]
    key = prefix + ".".join(map(str, path))
    if fault["type"] == "extra_forbidden":
        siblings = keys_of(_table_at(model, path[:-1]), key.removesuffix(str(path[-1])))
        return unknown_key(next(iter(flatten({key: given}))), [*siblings, *keys_of(model, prefix)])
    if fault["type"] == "missing" and isinstance(path[-1], int):
        return f"{key.rpartition('.')[0]} = {shown(given)} is not valid: the list is too short"
    if fault["type"] == "missing":
        return f"{key} must be set"
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} is a table of keys, not a value such as {shown(given)}"
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    reason = reason.replace("a valid tuple", "a list in brackets").replace("Tuple should", "the list must")
    if fault["type"] == "literal_error":
        choices = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        reason += f"; the nearest is '{nearest(str(given), choices)}'"
    return f"{key} = {shown(given)} is not valid: {reason.replace(' after validation', '')}"


def shown(value: object) -> str:
    text = str(value) or '""'
    return text if len(text) <= _MAX_SHOWN_CHARACTERS else text[:_MAX_SHOWN_CHARACTERS] + "..."


def _is_table(annotation: Any) -> bool:
    return (
        get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel)
    )


def _table_at(annotation: Any, path: tuple[int | str, ...]) -> type[BaseModel]:
    for step in path:
        if _is_table(annotation):
            annotation = annotation.model_fields[step].annotation
        else:
            if type(None) in get_args(annotation):
                annotation = get_args(annotation)[0]
            annotation = get_args(annotation)[get_origin(annotation) is dict]
    return annotation
