"""The `field` bank: items drawn from a seed, and the draw that ships frozen."""

import itertools
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from learning.engines.costs import MIN_POWER_DBM
from learning.engines.engine import Task, Weights
from learning.engines.items.item import Item
from learning.engines.items.link import MAX_SHIFT_DB, HiddenLink
from radio.atomic import replacing
from radio.modem.layout import ORDERS
from radio.seeding import stream
from radio.units import MAX_POWER_DBM

FROZEN_PATH = Path(__file__).with_name("field.json")
FROZEN_SEED, FROZEN_COUNT = 0, 240
_FORMAT_VERSION = 1
_DRAWN_TASK_FIELDS = ("weights", "max_power_dbm", "max_error_rate", "pu_safe_dbm", "max_harmful_probes")

_MAX_KEY_UNCERTAINTY = 0.01


def draw_items(seed: int, count: int) -> list[Item]:
    """A longer draw from the same seed starts with the same items."""
    return [_draw_valid_item(seed, number) for number in range(1, count + 1)]


def frozen_items() -> list[Item]:
    stored = json.loads(FROZEN_PATH.read_bytes())
    if stored["version"] != _FORMAT_VERSION:
        raise ValueError(f"{FROZEN_PATH} has version {stored['version']}, not {_FORMAT_VERSION}")
    return [
        Item(
            row["item"],
            Task.from_json(row["task"]),
            HiddenLink(**row["link"] | {"shifts_db": tuple(row["link"]["shifts_db"])}),
        )
        for row in stored["items"]
    ]


def freeze() -> None:
    """Writes the shipped bank. It is stored because numpy does not promise the same draws in each release."""
    rows = [
        {
            "item": item.number,
            "task": {name: item.task.as_json()[name] for name in _DRAWN_TASK_FIELDS},
            "link": asdict(item.link),
        }
        for item in draw_items(FROZEN_SEED, FROZEN_COUNT)
    ]
    lines = ",\n".join(map(json.dumps, rows))
    with replacing(FROZEN_PATH) as draft:
        draft.write_text(f'{{"version": {_FORMAT_VERSION}, "seed": {FROZEN_SEED}, "items": [\n{lines}\n]}}\n')


def _draw_valid_item(seed: int, number: int) -> Item:
    """Conditions are drawn once, so that the redraws do not make the hard ones rare."""
    rng = stream(seed, f"field item {number}")
    fades, bursts, noisy, limited, protected = rng.random(5) < (0.3, 0.25, 0.25, 0.4, 0.3)
    draws = (
        _draw_item(rng, number, fades=fades, bursts=bursts, noisy=noisy, limited=limited, protected=protected)
        for _ in itertools.count()
    )
    return next(filter(_is_valid, draws))


def _is_valid(item: Item) -> bool:
    """Its optimum delivers and has a sure cost, and power matters."""
    return (
        item.delivers(item.best)
        and item.best.power_dbm > MIN_POWER_DBM
        and item.best_cost_uncertainty <= _MAX_KEY_UNCERTAINTY
    )


def _draw_item(
    rng: np.random.Generator,
    number: int,
    *,
    fades: bool,
    bursts: bool,
    noisy: bool,
    limited: bool,
    protected: bool,
) -> Item:
    def between(low: float, high: float, digits: int = 2) -> float:
        return round(rng.uniform(low, high), digits)

    throughput, power = between(0.15, 0.6), between(0.15, 0.75)
    spectral = between(0.0, 0.25)
    total = throughput + power + spectral
    throughput, power = round(throughput / total, 2), round(power / total, 2)
    weights = Weights(
        throughput, min(power, round(1 - throughput, 2)), max(round(1 - throughput - power, 2), 0.0)
    )
    pu_limit_dbm = between(0, 18, 0) if protected else MAX_POWER_DBM
    task = Task(
        weights,
        max_power_dbm=between(2, 20, 0) if limited else MAX_POWER_DBM,
        max_error_rate=float(rng.choice((0.2, 0.3) if bursts else (0.1, 0.2))),
        pu_safe_dbm=pu_limit_dbm - between(0, 8, 0) if protected else MAX_POWER_DBM,
        max_harmful_probes=int(rng.integers(2, 4)) if protected else 0,
    )
    link = HiddenLink(
        path_loss_db=between(96, 126),
        shifts_db=tuple(between(-MAX_SHIFT_DB, MAX_SHIFT_DB) for _ in ORDERS),
        snr_bias_db=between(-3, 3),
        k_factor_db=between(9, 18, 0) if fades else None,
        noise_rise_db=between(1, 8) if noisy else 0.0,
        burst_duty=between(0.01, 0.05, 3) if bursts else 0.0,
        burst_s=between(0.0005, 0.001, 5) if bursts else HiddenLink.burst_s,
        pu_limit_dbm=pu_limit_dbm,
    )
    return Item(number, task, link)
