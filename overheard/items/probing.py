"""What a probe of an item measures on each back end."""

import math
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from learning.engines.engine import Measurement, Probe, Setting
from learning.engines.items.formula import drawn_probe, exact_probe
from learning.engines.items.item import Item
from mac.observation import Arq
from mac.slot_plan import SlotPlan
from mac.tuning import Burst, Transmission
from overheard.errors import RunError
from overheard.items.banks import BACKENDS, one_of
from overheard.items.testbed import item_scenario, sent_power_dbm
from overheard.running.backends.registry import backend_of
from overheard.running.handover import Send
from overheard.wiring.network import slot_plan
from radio.seeding import stream

_FRAMES_PER_FADE = 2
_MAX_TRIES = 200


@contextmanager
def prober(
    item: Item, backend: str, seed: int, overrides: Mapping[str, Any] | None = None
) -> Iterator[Probe]:
    """Take the item from `bank(name, overrides, backend)`. Each item draws from its own part of the seed.

    A probe takes any legal setting. On radios its caller must hold back one that breaks the power limit.
    """
    rng = stream(seed, f"probes of item {item.number}")
    if one_of(BACKENDS, backend, "back end") == "formula":
        yield partial(exact_probe, item) if item.task.exact else partial(drawn_probe, item, rng)
        return
    if item.task.exact:
        raise ValueError(
            f"item {item.number} has the formula's answer key; take it from the bank for {backend}"
        )
    scenario = item_scenario(item, backend.lower(), int(rng.integers(1 << 62)), overrides)
    with backend_of(scenario).live_link() as send:
        yield partial(_live_probe, item, slot_plan(scenario), send)


def unrealisable(item: Item, overrides: Mapping[str, Any] | None) -> str | None:
    """Why the bench that `overrides` names in `hardware.bench` cannot give this item. None if it can."""
    return backend_of(item_scenario(item, "hardware", 0, overrides)).unrealisable()


def _live_probe(item: Item, plan: SlotPlan, send: Send, setting: Setting) -> Measurement:
    """The frames are shared evenly among slots. On a fading link they take more slots, to meet more fades."""
    link, frames = item.link, item.task.frames_per_probe
    on_air = setting._replace(power_dbm=sent_power_dbm(link, setting))
    per_slot = min(plan.frames_that_fit(setting), frames if link.k_factor_db is None else _FRAMES_PER_FADE)
    received, readings_db, pu_harmed = 0, [], item.harms_pu(setting)
    for share in np.array_split(range(frames), math.ceil(frames / per_slot)):
        transmission = _reported(item, send, Burst(on_air, len(share)))
        pu_harmed |= transmission.arq is Arq.NACK
        received += transmission.frames_received or 0
        if not math.isnan(transmission.snr_db):
            readings_db.append(transmission.snr_db)
    # The reading must not give the order's shift away.
    hidden_db = link.shift_db(setting.modulation_order) + link.snr_bias_db
    snr_db = statistics.median(readings_db) + hidden_db if readings_db else None
    return item.task.measurement(setting, frames, frames - received, snr_db, pu_harmed)


def _reported(item: Item, send: Send, burst: Burst) -> Transmission:
    """A missed report says nothing of the link, nor does a collision with a PU from outside the item."""
    for _ in range(_MAX_TRIES):
        transmission = send(burst)
        if transmission.frames_received is not None and (item.protects_pu or not transmission.collided):
            return transmission
    raise RunError(f"in item {item.number}, {_MAX_TRIES} bursts in a row collided or got no report")
