"""A hash of all that decides what a class does, which is the same each time that its script is run.

A pickle's own bytes would not serve: they hold addresses, line numbers and the order of sets.
"""

import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

_PLAIN = (type(None), bool, int, float, complex, str)
_HEAP_TYPE = 1 << 9  # the flag of a class that a class statement made
_CODE_FIELDS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags"),
)
# Python's and pydantic's bookkeeping, which follows from the rest of a class or from where it stands.
_DERIVED = (
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__"),
    *("__signature__", "_abc_impl", "__pydantic_"),
)


def is_importable(thing: Any) -> bool:
    """Whether another process can find this class or function by its name."""
    found = sys.modules.get(getattr(thing, "__module__", None) or "")
    if getattr(found, "__name__", "__main__") == "__main__":
        return False
    for part in getattr(thing, "__qualname__", "").split("."):
        found = getattr(found, part, None)
    return found is thing


def fingerprint(value: Any) -> str:
    digest, waiting = hashlib.sha256(), [value]
    seen: dict[int, tuple[int, Any]] = {}  # it keeps each object, so that no other gets its id
    while waiting:
        each = waiting.pop()
        if type(each) in _PLAIN:
            digest.update(f"{each!r};".encode())
        elif type(each) in (bytes, bytearray):
            digest.update(b"%d bytes;" % len(each) + each)
        elif id(each) in seen:
            digest.update(b"again %d;" % seen[id(each)][0])
        else:
            if not isinstance(each, tuple | frozenset):  # equal constants may or may not be one object
                seen[id(each)] = len(seen), each
            parts = _parts(each)
            digest.update(f"{type(each).__name__} of {len(parts)};".encode())
            waiting += parts
    return digest.hexdigest()


def _parts(value: Any) -> list[Any]:
    if type(value) in (tuple, list):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return [getattr(value, name) for name in _CODE_FIELDS]
    is_built_in = isinstance(value, type) and not value.__flags__ & _HEAP_TYPE
    if is_built_in or (callable(value) and is_importable(value)):
        return [value.__module__, value.__qualname__]
    if isinstance(value, type):
        return [value.__name__, value.__bases__, *_attributes(value)]
    if isinstance(value, FunctionType):
        names, known = dict.fromkeys(_names_in(value.__code__)), value.__globals__
        used = {name: known[name] for name in names if name in known}
        return [
            value.__code__,
            value.__defaults__,
            value.__kwdefaults__,
            value.__closure__,
            vars(value),
            used,
        ]
    if callable(value) and hasattr(value, "__wrapped__"):  # a cache, or numba's dispatcher
        return [value.__wrapped__]
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):  # its pickle has addresses
        data = value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
        return [str(value.dtype), tuple(value.shape), value.requires_grad, data]
    return _reduced(value)


def _attributes(kind: type) -> Iterator[tuple[str, Any]]:
    for name, attribute in sorted(vars(kind).items()):
        if name == "__pydantic_fields__" or not name.startswith(_DERIVED):
            yield name, attribute


def _names_in(code: CodeType) -> Iterator[str]:
    for each in dis.get_instructions(code):
        if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield each.argval
        elif isinstance(each.argval, CodeType):
            yield from _names_in(each.argval)


def _reduced(value: Any) -> list[Any]:
    """What a pickle would make it from."""
    import cloudpickle

    reducers: Mapping[type, Any] = cloudpickle.Pickler.dispatch_table
    if isinstance(value, CellType):
        try:
            return [value.cell_contents]
        except ValueError:
            return []
    reduced = reducers[type(value)](value) if type(value) in reducers else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
