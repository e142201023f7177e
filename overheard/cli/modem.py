"""`overheard modem`: bursts in recordings, and the frame-error table."""

import hashlib
import itertools
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overheard.cli.output import JsonFlag, note, print_json
from overheard.errors import InputError

if TYPE_CHECKING:
    from radio.modem.reception import Reception

app = typer.Typer(help="Write and read bursts in IQ recordings.", no_args_is_help=True)

_JSON_BATCH = 1000


@app.command()
def tx(
    path: Annotated[Path, typer.Argument(metavar="FILE.sigmf-meta", help="The recording's metadata file.")],
    order: Annotated[int, typer.Option(help="Modulation order: 2, 4, 8, 16, 32, 64, 128 or 256.")] = 4,
    frame_bytes: Annotated[int, typer.Option(help="Payload bytes in each frame, 1 to 1500.")] = 100,
    frames: Annotated[int, typer.Option(help="How many bursts to write.")] = 10,
    seed: Annotated[int, typer.Option(help="Seed of the random payloads.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing recording.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write bursts of random payloads as cf32_le at 2 MS/s.

    Example: overheard modem tx link.sigmf-meta --order 64 --frames 20
    """
    from overheard import modem

    digests = modem.tx(path, order, frame_bytes, frames, seed, overwrite)
    if as_json:
        print_json({"frames": [{"sha256": digest} for digest in digests]})
    else:
        print(f"Wrote {frames} frames of {frame_bytes} bytes at order {order} to {path}")


@app.command()
def rx(
    path: Annotated[
        Path, typer.Argument(metavar="FILE", help="A SigMF recording or archive, or a WAV, .npy or raw file.")
    ],
    datatype: Annotated[
        str | None, typer.Option(help="How samples are stored, such as cf32_le, ci16_le, ci8 or cu8.")
    ] = None,
    sample_rate_hz: Annotated[
        float | None, typer.Option("--sample-rate-hz", "--sample-rate", help="Such as 2.4e6.")
    ] = None,
    offset_hz: Annotated[
        float | None, typer.Option(help="Decode only the signal this far above the recording's centre.")
    ] = None,
    channel: Annotated[int | None, typer.Option(help="Which of several channels, from 0.")] = None,
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Also mark the frames in the SigMF metadata.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find and decode the bursts in a recording.

    What no option gives is taken from the file, or found by decoding.

    Example: overheard modem rx link.sigmf-meta
    """
    from overheard import modem

    options: dict[str, Any] = {
        "datatype": datatype,
        "sample_rate_hz": sample_rate_hz,
        "offset_hz": offset_hz,
        "channel": channel,
    }
    modem.compile_kernels()
    if annotate:  # first, so that a refusal comes before any result
        note(f"Wrote {modem.annotate_frames(path, notify=lambda _: None, **options)} annotations to {path}")
    began = time.perf_counter()
    receptions = modem.rx(path, notify=lambda text: note(f"note: {text}"), **options)
    if as_json:
        _print_as_json(receptions, time.perf_counter() - began)
        return
    print("      start order bytes Es/N0 dB  EVM % offset Hz   dBFS  result")
    outcomes: Counter[str] = Counter()
    for reception in receptions:
        print(_line(_row(reception)))
        outcomes[f"lost ({reception.loss.value})" if reception.loss else "good"] += 1
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()) or "No burst found")


@app.command()
def tables(
    out: Annotated[
        Path | None, typer.Option(help="A new file to write, instead of the installed table.")
    ] = None,
    trials: Annotated[int, typer.Option(min=100, help="Most frames to send for one point.")] = 2000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    interference: Annotated[
        bool, typer.Option("--interference", help="Measure the margins under bursts and tones instead.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Measure this modem's frame errors in white noise.

    Back end slot decides losses from the installed table.

    Example: overheard modem tables --trials 200 --out errors.json
    """
    from radio import error_tables
    from radio.modem.layout import ORDERS
    from radio.modem.measurement import measure_curve

    if out is not None and out.exists():
        raise InputError(f"{out} already exists")
    if out is not None and not out.parent.is_dir():
        raise InputError(f"the directory {out.parent} does not exist")
    if interference:
        _measure_margins(out, trials, seed, as_json)
        return
    curves = []
    for order in ORDERS:
        note(f"Measuring order {order}")
        curves += [measure_curve(order, size, trials, seed) for size in error_tables.MEASURED_BYTES]
    path = out or error_tables.TABLE_PATH
    error_tables.save(curves, seed, path)
    frames = sum(sum(curve.trials) for curve in curves)
    if as_json:
        print_json({"path": str(path), "curves": len(curves), "frames": frames})
    else:
        print(f"Wrote {len(curves)} curves from {frames} frames to {path}")


def _measure_margins(out: Path | None, trials: int, seed: int, as_json: bool) -> None:
    from radio.modem.layout import ORDERS
    from sim_backend.slot import margins
    from sim_backend.slot.margin_measurement import measure_margins

    path = out or margins.TABLE_PATH
    margins.save([measure_margins(order, trials, seed) for order in ORDERS], seed, trials, path)
    if as_json:
        print_json({"path": str(path), "orders": len(ORDERS)})
    else:
        print(f"Wrote the margins of {len(ORDERS)} orders to {path}")


def _print_as_json(receptions: Iterator["Reception"], decode_s: float) -> None:
    """Rows wait in temporary files, as a long recording has more of them than memory should hold."""
    with tempfile.TemporaryFile("w+") as frames, tempfile.TemporaryFile("w+") as unreadable:
        while True:
            began = time.perf_counter()
            rows = [_row(reception) for reception in itertools.islice(receptions, _JSON_BATCH)]
            decode_s += time.perf_counter() - began
            if not rows:
                break
            for spool, has_header in ((frames, True), (unreadable, False)):
                if batch := [row for row in rows if bool(row["order"]) == has_header]:
                    spool.write(", " * bool(spool.tell()) + json.dumps(batch, allow_nan=False)[1:-1])
        for opening, spool in (('{"frames": [', frames), ('], "unreadable": [', unreadable)):
            sys.stdout.write(opening)
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout)
    print(f'], "decode_s": {decode_s}}}', flush=True)


def _row(reception: "Reception") -> dict[str, Any]:
    return {
        "start": reception.start,
        "sha256": reception.payload and hashlib.sha256(reception.payload).hexdigest(),
        "crc_ok": reception.loss is None,
        "loss": reception.loss and reception.loss.value,
        "order": reception.order,
        "frame_bytes": reception.payload_bytes,
        "snr_db": reception.snr_db,
        "evm": reception.evm,
        "cfo_hz": reception.cfo_hz,
        "level_dbfs": reception.level_dbfs,
    }


def _line(row: dict[str, Any]) -> str:
    def cell(key: str, width: int, decimals: int = 0, scale: int = 1) -> str:
        return "-".rjust(width) if row[key] is None else f"{row[key] * scale:{width}.{decimals}f}"

    cells = [cell("start", 11), cell("order", 5), cell("frame_bytes", 5), cell("snr_db", 8, 1)]
    cells += [cell("evm", 6, 1, 100), cell("cfo_hz", 9), cell("level_dbfs", 6, 1)]
    return " ".join(cells) + (f"  lost: {row['loss']}" if row["loss"] else f"  sha256 {row['sha256'][:16]}")
