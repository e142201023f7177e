"""`overheard items`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from overheard.cli.options import Assignments, overrides_from
from overheard.cli.output import JsonFlag, note, print_json

if TYPE_CHECKING:
    from learning.engines.items.item import Item

_HEADER = "item  throughput  power  spectral  power_dbm  order  frame_bytes      cost"


def items(
    bank: Annotated[str, typer.Option(metavar="paper|field", help="Which bank to list.")] = "paper",
    backend: Annotated[
        str | None,
        typer.Option(metavar="formula|slot|zmq|hardware", help="Live, the paper's items have other optima."),
    ] = None,
    assignments: Assignments = None,
    as_json: JsonFlag = False,
) -> None:
    """List a bank's test items, with their weights and optima.

    Example: overheard items --bank field
    """
    from overheard.items import banks

    found = banks.bank(bank, overrides_from(assignments), backend)
    if found.unkeyed:
        note(
            f"The optima do not follow {', '.join(found.unkeyed)}, only {', '.join(sorted(banks.ITEM_KEYS))}."
        )
    if as_json:
        rows = [_row(item) for item in found.items]
        print_json({"bank": found.name, "sha256": found.sha256(), "changed": found.changed, "items": rows})
    else:
        print("\n".join([_HEADER, *map(_line, found.items)]))


def _row(item: "Item") -> dict[str, Any]:
    task = item.task
    return {
        "item": item.number,
        "weights": list(task.weights),
        **item.best._asdict(),
        "cost": item.best_cost,
        "cost_uncertainty": item.best_cost_uncertainty,
        "error_rate": item.error_rate(item.best),
        "max_power_dbm": task.max_power_dbm,
        "max_error_rate": task.max_error_rate,
        "pu_safe_dbm": task.pu_safe_dbm,
        "max_harmful_probes": task.max_harmful_probes,
    }


def _line(item: "Item") -> str:
    (throughput, power, spectral), (power_dbm, order, frame_bytes) = item.task.weights, item.best
    return (
        f"{item.number:>4}{throughput:>12.2f}{power:>7.2f}{spectral:>10.2f}"
        f"{power_dbm:>11g}{order:>7}{frame_bytes:>13}{item.best_cost:>10.6f}"
    )
