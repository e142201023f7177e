"""`overheard examples`."""

from pathlib import Path
from typing import Annotated

import typer

from overheard.cli.output import JsonFlag, print_json


def examples(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where the copies go.")] = Path("examples"),
    as_json: JsonFlag = False,
) -> None:
    """Copy out the examples and the bench profiles.

    The profiles go to DIR/benches. A file that is already there is never replaced.

    Example: overheard examples
    """
    from overheard.examples import copy_examples

    copies = copy_examples(folder)
    if as_json:
        listed = {key: list(map(str, files)) for key, files in copies._asdict().items()}
        print_json({"out": str(folder)} | listed)
        return
    already = f"; {len(copies.same)} were already there" if copies.same else ""
    print(f"Files copied to {folder}: {len(copies.copied)}{already}")
    print(f"The bench profiles are in {folder / 'benches'}")
    for file in copies.kept:
        print(f"Kept your {file}, which differs from ours; for ours, move it away and repeat the command")
