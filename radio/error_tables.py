"""The modem's frame error rate in white noise, from a table that `overheard modem tables` measures.

Curves are nearly straight in probits against decibels, so that is how they are interpolated. Parity comes
in steps, which makes the code rate a sawtooth of the payload. So the table has the shortest and the longest
payload of selected code sizes, and other payloads are blended along both directions.
"""

import functools
import json
import math
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from radio.atomic import replacing
from radio.modem.layout import CRC_BYTES, MESSAGE_COLUMNS, burst_samples, lifting_size

TABLE_PATH = Path(__file__).with_name("error_tables.json")
# About where the modem starts to decode headers, and so to measure the SNR of frames that it then loses.
HEADER_ESN0_DB = 0.0

_FORMAT_VERSION = 1

_MEASURED_SIZES = (8, 16, 24, 32, 48, 72, 120, 200, 360, 664)
# Past five standard deviations, 3e-7, a rate is exactly 0 or 1.
_PROBITS = np.linspace(5, -5, 41)
_NORMAL = NormalDist()


class Curve(NamedTuple):
    order: int
    payload_bytes: int
    esn0_db: list[float]
    errors: list[int]
    trials: list[int]


@functools.cache
def _payload_range(size: int) -> tuple[int, int]:
    longest = MESSAGE_COLUMNS * size // 8 - CRC_BYTES
    return next(length for length in range(1, longest) if lifting_size(length) == size), longest


MEASURED_BYTES = tuple(length for size in _MEASURED_SIZES for length in _payload_range(size))


def frame_error_rate(order: int, payload_bytes: int, esn0_db: float) -> float:
    """The chance that a lone burst is lost, to any cause, acquisition and header included."""
    levels_db = _waterfall(order, payload_bytes)
    if esn0_db <= levels_db[0]:
        return 1.0
    if esn0_db >= levels_db[-1]:
        return 0.0
    return _NORMAL.cdf(float(np.interp(esn0_db, levels_db, _PROBITS)))


def threshold_db(order: int, payload_bytes: int, error_rate: float = 0.1) -> float:
    """The Es/N0 at which `frame_error_rate` is `error_rate`."""
    return float(np.interp(-_NORMAL.inv_cdf(error_rate), -_PROBITS, _waterfall(order, payload_bytes)))


def save(curves: list[Curve], seed: int, path: Path) -> None:
    lines = ",\n".join(json.dumps(curve._asdict()) for curve in curves)
    with replacing(path) as draft:
        draft.write_text(f'{{"version": {_FORMAT_VERSION}, "seed": {seed}, "curves": [\n{lines}\n]}}\n')
    _measured_curves.cache_clear()
    _waterfall.cache_clear()


@functools.cache
def _measured_curves() -> dict[tuple[int, int], Curve]:
    table = json.loads(TABLE_PATH.read_bytes())
    if table["version"] != _FORMAT_VERSION:
        raise ValueError(f"{TABLE_PATH} has version {table['version']}; run `overheard modem tables`")
    return {(curve["order"], curve["payload_bytes"]): Curve(**curve) for curve in table["curves"]}


@functools.cache
def _waterfall(order: int, payload_bytes: int) -> NDArray[np.float64]:
    """The Es/N0 in dB at each of _PROBITS."""
    burst_samples(order, payload_bytes)  # refuses what the modem does not have
    size = lifting_size(payload_bytes)
    shortest, longest = _payload_range(size)
    # The threshold follows the code rate, which is closer to linear in this than in the length.
    fill = math.log((payload_bytes + CRC_BYTES) / (shortest + CRC_BYTES)) / math.log(
        (longest + CRC_BYTES) / (shortest + CRC_BYTES)
    )
    place = float(np.interp(math.log(size), np.log(_MEASURED_SIZES), range(len(_MEASURED_SIZES))))
    blend = np.zeros(len(_PROBITS))
    for index, size_weight in ((math.floor(place), 1 - place % 1), (math.ceil(place), place % 1)):
        for length, weight in zip(_payload_range(_MEASURED_SIZES[index]), (1 - fill, fill), strict=True):
            blend += size_weight * weight * _levels_db(_measured_curves()[order, length])
    return blend


def _levels_db(curve: Curve) -> NDArray[np.float64]:
    levels_db: list[float] = []
    probits: list[float] = []
    for level_db, errors, trials in zip(curve.esn0_db, curve.errors, curve.trials, strict=True):
        if 0 < errors < trials and (probit := _NORMAL.inv_cdf(errors / trials)) < min(
            probits, default=math.inf
        ):
            levels_db.append(level_db)
            probits.append(probit)
    # Beyond the last points that had both outcomes, the curve keeps its mean slope.
    slope = (levels_db[-1] - levels_db[0]) / (probits[-1] - probits[0])
    beyond = _PROBITS - np.clip(_PROBITS, probits[-1], probits[0])
    return np.interp(-_PROBITS, np.negative(probits), levels_db) + slope * beyond
