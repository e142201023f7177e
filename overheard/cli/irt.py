"""`overheard irt`: fit, compare, score, equate and look for a second dimension."""

import inspect
import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer

from overheard.cli.output import JsonFlag, note, print_json
from overheard.errors import InputError

app = typer.Typer(help="Fit Rasch-family models to a table of responses.", no_args_is_help=True)

File = Annotated[
    Path,
    typer.Argument(
        help="CSV, xlsx, JSON lines or fixed width, with a row a person, a counted pattern or a response."
    ),
]
SecondDimension = Annotated[str, typer.Option(metavar="ITEM,ITEM,...", help="The items of dimension 2.")]
MaxScore = Annotated[
    int | None, typer.Option(help="Every item's highest score, counted from 0. By default, the highest seen.")
]
Report = Annotated[Path | None, typer.Option(help="Write an HTML report here.")]
PersonsFile = Annotated[Path | None, typer.Option(help="Write abilities and person fit here, as CSV.")]
BankFile = Annotated[Path | None, typer.Option(help="Write the frozen items here, as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]


def _reading(
    items: Annotated[
        str | None, typer.Option(metavar="ITEM,ITEM,...", help="Use only these columns.")
    ] = None,
    ignore: Annotated[str, typer.Option(metavar="COLUMN,COLUMN,...", help="Columns that are no items.")] = "",
    as_item: Annotated[
        str, typer.Option(metavar="COLUMN,COLUMN,...", help="Items that are named like covariates.")
    ] = "",
    reverse: Annotated[
        str, typer.Option(metavar="ITEM,ITEM,...", help="Items keyed the other way round.")
    ] = "",
    id_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="By default, id.")] = None,
    group_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="By default, group.")] = None,
    count_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The number of persons in each row, such as freq.")
    ] = None,
    item_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="With a row a response: the one that names the item.")
    ] = None,
    score_column: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="With a row a response: the one that holds the score."),
    ] = None,
    na_is_group: Annotated[
        bool | None, typer.Option("--na-is-group/--na-is-missing", help="What NA means in the group column.")
    ] = None,
    lowest_score: Annotated[
        int, typer.Option(min=0, max=100, help="Where scores start; subtracted from each.")
    ] = 0,
    missing: Annotated[
        list[float] | None, typer.Option(help="A code that means 'not answered'. May repeat.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet, if several hold tables.")] = None,
) -> None:
    """The options of `irt.read`."""


def _reads_a_table(command: Any) -> Any:
    """Puts the options of `_reading` in place of `**reading`, as typer has no groups of options."""
    *own, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*own, *inspect.signature(_reading).parameters.values()])
    command.__annotations__ |= _reading.__annotations__
    return command


@app.command()
@_reads_a_table
def fit(
    file: File,
    model: Annotated[
        str | None,
        typer.Option(
            help="1d, 1d-group, 1d-dif, 2d, 2d-group or 2d-dif. By default 1d, or 2d with --second-dimension."
        ),
    ] = None,
    second_dimension: SecondDimension = "",
    max_score: MaxScore = None,
    report: Report = None,
    persons: PersonsFile = None,
    bank: BankFile = None,
    overwrite: Overwrite = False,
    as_json: JsonFlag = False,
    **reading: Any,
) -> None:
    """Estimate item steps and abilities.

    Example: overheard irt fit scores.csv --report fit.html --bank bank.json
    """
    irt = _api([file], [report, persons, bank], overwrite)
    result = irt.fit(file, model, second_dimension=second_dimension, max_score=max_score, **reading)
    if bank:
        irt.save_bank(result.bank, bank, overwrite=overwrite)
    if persons:
        irt.save_persons(result, persons, overwrite=overwrite)
    if report:
        irt.save_report(result, report, overwrite=overwrite)
    _show(result, result.notes, as_json)


@app.command()
@_reads_a_table
def compare(
    file: File,
    models: Annotated[str, typer.Option(metavar="MODEL,MODEL,...", help="By default, all that apply.")] = "",
    second_dimension: SecondDimension = "",
    max_score: MaxScore = None,
    report: Report = None,
    overwrite: Overwrite = False,
    as_json: JsonFlag = False,
    **reading: Any,
) -> None:
    """Compare models by AIC, BIC and likelihood ratio.

    Example: overheard irt compare scores.csv --models 1d,1d-group,1d-dif
    """
    irt = _api([file], [report], overwrite)
    result = irt.compare(file, models, second_dimension=second_dimension, max_score=max_score, **reading)
    if report:
        irt.save_report(result, report, overwrite=overwrite)
    _show(result, [entry for each in result.fits.values() for entry in each.notes], as_json)


@app.command()
@_reads_a_table
def score(
    file: File,
    bank: Annotated[Path, typer.Option(help="Frozen items, as `irt fit --bank` writes them.")],
    persons: PersonsFile = None,
    overwrite: Overwrite = False,
    as_json: JsonFlag = False,
    **reading: Any,
) -> None:
    """Score new candidates, even just one, against frozen items.

    Example: overheard irt score newcomers.csv --bank bank.json
    """
    irt = _api([file, bank], [persons], overwrite)
    result = irt.score(bank, file, **reading)
    if persons:
        irt.save_persons(result, persons, overwrite=overwrite)
    _show(result, result.notes, as_json)


@app.command()
@_reads_a_table
def dimensions(
    file: File,
    max_score: MaxScore = None,
    as_json: JsonFlag = False,
    **reading: Any,
) -> None:
    """Find which items form a second dimension.

    Example: overheard irt dimensions scores.csv
    """
    irt = _api([file], [], False)
    responses = irt.read(file, **reading)
    _show(irt.find_second_dimension(responses, max_score=max_score), responses.notes, as_json)


@app.command()
def equate(
    new: Annotated[Path, typer.Argument(help="The bank to move.")],
    reference: Annotated[Path, typer.Argument(help="The bank whose scale is kept.")],
    anchors: Annotated[str, typer.Option(metavar="ITEM,ITEM,...", help="By default, all shared items.")] = "",
    bank: BankFile = None,
    overwrite: Overwrite = False,
    as_json: JsonFlag = False,
) -> None:
    """Put one bank on another's scale, and join them.

    The items that they share are the anchors.

    Example: overheard irt equate new.json bank.json --bank joined.json
    """
    irt = _api([new, reference], [bank], overwrite)
    result = irt.equate(new, reference, anchors)
    if bank:
        irt.save_bank(result.bank, bank, overwrite=overwrite)
    _show(result, [], as_json)


def _api(inputs: list[Path], outputs: list[Path | None], overwrite: bool) -> ModuleType:
    """The Python API, once it is clear that the outputs can be written."""
    # Fits use one thread, so BLAS need not start any more.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from overheard import irt

    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice; each output needs a file of its own")
        taken.add(irt.writable(path, overwrite).resolve())
    return irt


def _show(result: Any, notes: Iterable[Any], as_json: bool) -> None:
    for message in dict.fromkeys(entry.message for entry in notes if not entry.is_warning):
        note(f"note: {message}")
    if as_json:
        for entry in getattr(result, "warnings", ()):
            note(f"warning: {entry.message}")
        print_json(result.to_dict())
    else:
        from overheard.irt_report.tables import as_text

        print(as_text(result))
