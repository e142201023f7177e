"""How far from its waterfall in white noise the modem can be moved by interference of the same power.

Interference is not Gaussian. Its constellation, phase and timing, a preamble that adds to the wanted one, or
a tone that the equaliser notches, each move the waterfall by decibels. So the table, which
`overheard modem tables --interference` measures, holds the two ends: for each order, the margin above which
no frame was lost, and that below which none arrived. Margins are signal over noise plus interference, in dB
above the level at which white noise loses half the frames.
"""

import bisect
import functools
import json
import math
from pathlib import Path
from typing import NamedTuple

from radio.atomic import replacing
from radio.error_tables import threshold_db
from radio.units import db_to_power

TABLE_PATH = Path(__file__).with_name("margins.json")
COVERED_SHARES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 7 / 8)

_FORMAT_VERSION = 1
_SAFETY_DB = 1.0  # for geometries that the measurement did not draw


class Margins(NamedTuple):
    order: int
    clear_of_bursts_db: float
    clear_of_tones_db: float
    lost_with_header_db: float  # when the preamble and header are covered
    lost_db: list[
        float | None
    ]  # for each of COVERED_SHARES of the payload; None if frames arrived at any level


@functools.cache
def clear_sinr(order: int, payload_bytes: int, under_tones: bool) -> float:
    """At this ratio or more, wherever the interference lies, the frame arrives."""
    margins = _measured()[order]
    margin_db = max(margins.clear_of_bursts_db, margins.clear_of_tones_db if under_tones else -math.inf)
    return db_to_power(threshold_db(order, payload_bytes, 0.5) + margin_db + _SAFETY_DB)


def lost_sinr(order: int, payload_bytes: int, training_share: float, payload_share: float) -> float:
    """Below this ratio over these shares of it, the frame is lost. Tones do not count: it may notch them."""
    with_header, by_share = _lost_sinrs(order, payload_bytes)
    return max(
        with_header * (training_share == 1), by_share[bisect.bisect_right(COVERED_SHARES, payload_share)]
    )


def save(table: list[Margins], seed: int, trials: int, path: Path) -> None:
    lines = ",\n".join(json.dumps(margins._asdict()) for margins in table)
    head = f'"version": {_FORMAT_VERSION}, "seed": {seed}, "trials": {trials}'
    with replacing(path) as draft:
        draft.write_text(f'{{{head}, "orders": [\n{lines}\n]}}\n')
    for cached in (_measured, clear_sinr, _lost_sinrs):
        cached.cache_clear()


@functools.cache
def _lost_sinrs(order: int, payload_bytes: int) -> tuple[float, list[float]]:
    margins, level_db = _measured()[order], threshold_db(order, payload_bytes, 0.5) - _SAFETY_DB
    by_share = [0.0 if each is None else db_to_power(level_db + each) for each in (None, *margins.lost_db)]
    return db_to_power(level_db + margins.lost_with_header_db), by_share


@functools.cache
def _measured() -> dict[int, Margins]:
    table = json.loads(TABLE_PATH.read_bytes())
    if table["version"] != _FORMAT_VERSION:
        raise ValueError(
            f"{TABLE_PATH} has version {table['version']}; run `overheard modem tables --interference`"
        )
    return {row["order"]: Margins(**row) for row in table["orders"]}
