"""The `overheard` command and its exit statuses."""

import gc
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from overheard.cli import (
    bench,
    check,
    demo,
    exam,
    examples,
    inspection,
    irt,
    items,
    keys,
    modem,
    reproduce,
    runs,
    sweep,
    theory,
)
from overheard.cli.output import note, signs_of_life
from overheard.errors import InputError, RunError
from overheard.processes import claim_process, repeat_lost_interrupts

app = typer.Typer(
    help="A cognitive-radio testbed: a secondary user learns when to send from overheard feedback.",
    epilog="Start with: overheard demo. Each command's --help has an example.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    examples.examples,
    runs.run,
    runs.resume,
    runs.node,
    runs.emulator,
    runs.export,
    runs.report,
    inspection.inspect,
    inspection.watch,
    keys.keys,
    sweep.sweep,
    theory.theory,
    items.items,
    exam.exam,
    exam.verify,
    exam.compare,
    exam.recalibrate,
    check.check,
    bench.doctor,
    bench.calibrate,
    bench.off,
)
_WITH_THEIR_OWN_PROGRESS = (
    *("demo", "run", "resume", "node", "emulator", "watch"),
    *("sweep", "exam", "recalibrate", "reproduce"),
)
# At Python's own 700, a command spends much of its start looking for garbage among its libraries.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
for command in COMMANDS:
    # Given outright, a long summary wraps; otherwise it would be cut off.
    app.command(short_help=(command.__doc__ or "").partition(".\n")[0].partition(". ")[0] + ".")(command)
app.add_typer(reproduce.app, name="reproduce")
app.add_typer(modem.app, name="modem")
app.add_typer(irt.app, name="irt")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"overheard {version('overheard')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand not in _WITH_THEIR_OWN_PROGRESS:
        context.with_resource(signs_of_life(str(context.invoked_subcommand)))


def main() -> None:
    # Set here because a shell leaves SIGINT ignored in a job that it starts in the background.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    repeat_lost_interrupts()
    claim_process()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="overheard")
    except InputError as error:
        note(f"error: {error}")
        sys.exit(2)
    except (RunError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
