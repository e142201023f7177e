"""The banks by name, under the scenario keys that `--set` gives."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from learning.engines.costs import FRAME_BYTES
from learning.engines.fades import RAYLEIGH_K_DB
from learning.engines.items.field import frozen_items
from learning.engines.items.item import Item
from learning.engines.items.paper import paper_items
from overheard.errors import InputError
from overheard.resolving.implied import ENGINE_DATA_S
from overheard.resolving.load import load_scenario
from overheard.scenario.keys import flatten, nearest
from overheard.scenario.model import Scenario
from radio.modem.layout import ORDERS, burst_samples
from radio.units import SAMPLE_RATE_HZ

BANKS = ("paper", "field")
BACKENDS = ("formula", "slot", "zmq", "hardware")
DEFAULT_BACKEND = {"paper": "formula", "field": "slot"}

# The keys that items take in, so that their answer keys follow.
_FADING_KEYS = {"link.fading", "link.k_factor_db", "link.doppler_hz"}
ITEM_KEYS = {"link.path_loss_db", "mac.data_s", *_FADING_KEYS}
# These say where and by whom an item is taken, and leave it the same item.
_NEUTRAL_KEYS = (
    "run.",
    "hardware.",
    "emulator.",
    "engine.",
    "su.power_dbm",
    "su.modulation_order",
    "su.frame_bytes",
)


@dataclass(frozen=True)
class Bank:
    name: str
    items: tuple[Item, ...]
    changed: bool  # by the overrides, so that no frozen difficulty holds
    unkeyed: tuple[str, ...]  # overrides that reach a live testbed, and that the answer keys do not follow

    def sha256(self) -> str:
        """Of every item's task and hidden link."""
        rows = [(item.number, item.task.as_json(), asdict(item.link)) for item in self.items]
        return hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()


def bank(name: str, overrides: Mapping[str, Any] | None = None, backend: str | None = None) -> Bank:
    """`backend` matters to `paper`, whose items are exact on `formula` and have measured keys elsewhere."""
    name = one_of(BANKS, name, "bank")
    live = one_of(BACKENDS, backend or DEFAULT_BACKEND[name], "back end") != "formula"
    shipped = tuple(paper_items(live=live) if name == "paper" else frozen_items())

    given = scenario_keys(overrides)
    scenario = load_scenario({"mac.data_s": ENGINE_DATA_S}, given, used=ITEM_KEYS)
    items = tuple(_overridden(item, scenario, given) for item in shipped)
    unkeyed = tuple(key for key in given if key not in ITEM_KEYS and not key.startswith(_NEUTRAL_KEYS))
    return Bank(name, items, items != shipped or bool(unkeyed), unkeyed)


def scenario_keys(overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """Dotted and in lower case, without the back end, which may be `formula` here."""
    given = {key.lower(): value for key, value in flatten(overrides or {}).items()}
    return {key: value for key, value in given.items() if key != "run.backend"}


def one_of(valid: tuple[str, ...], name: str, kind: str) -> str:
    if name.lower() not in valid:
        raise InputError(
            f"unknown {kind} {name}; the nearest is {nearest(name, valid)}. Choose from {', '.join(valid)}"
        )
    return name.lower()


def _overridden(item: Item, scenario: Scenario, given: Mapping[str, Any]) -> Item:
    longest_s = burst_samples(min(ORDERS), max(FRAME_BYTES)) / SAMPLE_RATE_HZ
    if scenario.mac.data_s < longest_s:
        raise InputError(
            f"mac.data_s = {scenario.mac.data_s} cannot hold an item's longest frame; "
            f"the least is {longest_s}"
        )
    link, wanted = item.link, scenario.link
    if "link.path_loss_db" in given:
        link = replace(link, path_loss_db=wanted.path_loss_db)
    if "link.fading" in given:
        k_factors_db = {"none": None, "rayleigh": RAYLEIGH_K_DB, "rician": wanted.k_factor_db}
        link = replace(link, k_factor_db=k_factors_db[wanted.fading])
    elif "link.k_factor_db" in given and link.k_factor_db is not None:
        link = replace(link, k_factor_db=wanted.k_factor_db)
    if "link.doppler_hz" in given:
        link = replace(link, doppler_hz=wanted.doppler_hz)
    if item.task.exact and link.k_factor_db is not None:
        raise InputError("the paper's formula has no fading; leave link.fading out, or use a live back end")
    return Item(item.number, replace(item.task, data_s=scenario.mac.data_s), link)
