"""`overheard reproduce`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from overheard.cli.output import JsonFlag, print_json, signs_of_life

app = typer.Typer(help="Redraw a paper's figures and test its claims.", no_args_is_help=True)

Out = Annotated[Path, typer.Option(metavar="DIR", help="A new or empty directory.")]
Quick = Annotated[bool, typer.Option("--quick", help="Short runs on few seeds, for a first look.")]


@app.command()
def access(out: Out, quick: Quick = False, as_json: JsonFlag = False) -> None:
    """Redraw the paper on feedback-based access.

    It writes Figures 2 to 8 as PDF, PNG and CSV, and needs torch.

    Example: overheard reproduce access --quick --out first-look
    """
    from overheard.reproduce.access.reproduce import reproduce_access

    _show(reproduce_access(out, quick=quick, progress=True), as_json)


@app.command()
def engines(
    out: Out,
    quick: Annotated[bool, typer.Option("--quick", help="Few probes an engine, for a first look.")] = False,
    seed: Annotated[int, typer.Option(help="Of the engines' random choices.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Redo the paper that grades 50 engines on 36 items.

    It writes Tables II to IV and Figures 2 to 5.

    Example: overheard reproduce engines --quick --out study
    """
    from overheard.reproduce.engines.reproduce import reproduce_engines

    with signs_of_life("reproduce engines"):
        result = reproduce_engines(out, quick=quick, seed=seed)
    _show(result, as_json)


def _show(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    for claim in result["claims"]:
        print(f"{claim['verdict']:<10} {claim['source']}: {claim['claim']}\n{'':<10} {claim['found']}")
    if result["cut_short"]:
        print(f"\n{result['cut_short']} For those, leave out --quick.")
    print(f"\nThe figures and this table are in {result['report']}")
