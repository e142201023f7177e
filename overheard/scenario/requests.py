"""The keys that a scenario asks for: those that are away from their defaults."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sim_backend.network import Settings


class Request(NamedTuple):
    """A key that is away from its default."""

    key: str  # as in changes.2.links.su-tx.su-rx.fading
    parts: tuple[str, ...]  # without the change or a place in a list: links, su-tx, su-rx, fading
    value: Any
    table: Any  # the one that holds it
    slot: int | None  # from which it holds, if it is in a change


def requests(table: Any, path: tuple[str | int, ...] = (), slot: int | None = None) -> Iterator[Request]:
    """Records store every default, so a default is no request. A link's own path loss has no default."""
    fields = {} if isinstance(table, Mapping) else type(table).model_fields
    for name, value in table.items() if isinstance(table, Mapping) else table:
        here = (*path, name)
        if fields and name not in fields:  # a plug-in's own option
            yield Request(".".join(map(str, here)), tuple(map(str, here)), value, table, None)
        elif isinstance(value, Settings | Mapping):
            yield from requests(value, here, slot)
        elif name in ("changes", "interferers") and value:
            for place, item in enumerate(value):
                yield from requests(item, (*here, place), getattr(item, "slot", slot))
        elif value != fields[name].default or (
            name == "path_loss_db" and path[0] in ("links", "changes") and name in table.model_fields_set
        ):
            parts = tuple(part for part in here[slot is not None :] if isinstance(part, str))
            yield Request(".".join(map(str, here)), parts, value, table, slot)
