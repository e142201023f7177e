"""The commands that look into a run."""

import os
import sys
import threading
from typing import Annotated

import typer

from overheard.cli.options import RunDir
from overheard.cli.output import JsonFlag, print_json

_LOWEST_PRIORITY = 19


def inspect(
    run_dir: RunDir,
    slot: Annotated[
        int | None, typer.Option(help="Show what each node sent, heard and decided in it.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say why frames were lost or slots invalid, or show one slot.

    Example: overheard inspect runs/first --slot 120
    """
    from overheard.record.reader import Run
    from overheard.record.slot_view import count_losses, describe_slot

    if slot is None:
        losses = count_losses(Run(run_dir))
        result = {"losses": losses}
        lines = [
            "{node:<10}{slots:>9} slots  {cause}; first in ".format(**loss)
            + ", ".join(map(str, loss["first"]))
            for loss in losses
        ]
    else:
        result = view = describe_slot(Run(run_dir), slot)
        lines = [f"{node:<10}{'; '.join(deeds)}" for node, deeds in view["nodes"].items()]
        lines += [f"{'lost':<10}{loss}" for loss in view["losses"]]
    if as_json:
        print_json(result)
    else:
        print("\n".join(lines) or "no frame was lost")


def watch(
    run_dir: RunDir,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free one.")] = 0,
    until_input_ends: Annotated[bool, typer.Option("--until-input-ends", hidden=True)] = False,
    as_json: JsonFlag = False,
) -> None:
    """Follow a run in the browser, until Ctrl-C.

    Example: overheard watch runs/first
    """
    # The run's processes always get the cores first. A run that starts this page waits for its address, so
    # until then there is no slot to slow.
    if not until_input_ends:
        os.nice(_LOWEST_PRIORITY)
    from overheard.record.reader import Run
    from overheard.reporting.live_page import LivePage

    with LivePage(Run(run_dir), port) as page:
        if until_input_ends:
            page.warm_up()
            os.nice(_LOWEST_PRIORITY)
        if as_json:
            print_json({"url": page.url})
        else:
            print(page.url, flush=True)
        if until_input_ends:
            threading.Thread(target=page.serve_forever, daemon=True).start()
            sys.stdin.read()
        else:
            page.serve_forever()
