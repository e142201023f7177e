"""The scenario that realises an item on a live back end."""

from collections.abc import Mapping
from typing import Any

from learning.engines.engine import Setting
from learning.engines.items.item import Item
from learning.engines.items.link import MAX_SHIFT_DB, HiddenLink
from overheard.items.banks import ITEM_KEYS, scenario_keys
from overheard.resolving.load import load_scenario
from overheard.scenario.model import MAX_SLOTS, Scenario
from overheard.scenario.pu import PuSettings
from radio.units import MAX_POWER_DBM, NOISE_DBM, SAMPLES_PER_SYMBOL, db_to_power, power_to_db
from sim_backend.network import MAX_PATH_LOSS_DB

# At its protection level the PU keeps this much over the SU, whatever the order's shift. It needs about 4.
_PROTECTED_SIR_DB = 10.0
_BURST_OVER_SIGNAL_DB = 10.0
_REPORT_LOSS_DB = 100.0


def sent_power_dbm(link: HiddenLink, setting: Setting) -> float:
    """An order's shift is realised by sending that much less."""
    return setting.power_dbm - _headroom_db(link) - link.shift_db(setting.modulation_order)


def item_scenario(item: Item, backend: str, seed: int, overrides: Mapping[str, Any] | None) -> Scenario:
    """The SU sends whenever it is asked. It asks no more of a bench than the item needs."""
    link = item.link
    tables: dict[str, Any] = {
        "agent.access": [1, 1, int(item.protects_pu)],  # a PU that `overrides` adds must be able to drain
        "guard.enabled": False,
        "mac.data_s": item.task.data_s,
        "pu.arrival_rate": 0,
        "link.path_loss_db": max(link.path_loss_db - _headroom_db(link), 0.0),
        "interferers": _interferers(link),
    }
    if backend != "hardware":
        tables["links.su-rx.su-tx.path_loss_db"] = _REPORT_LOSS_DB
    if link.k_factor_db is not None:
        fading = {"fading": "rician", "k_factor_db": link.k_factor_db, "doppler_hz": link.doppler_hz}
        tables["links.su-tx.su-rx"] = fading
    if item.protects_pu:
        # The PU is always on the air, and out of the SU receiver's range.
        pu = PuSettings()
        tables |= {
            "pu.arrival_rate": 1,
            "links.su-tx.pu-rx.path_loss_db": link.pu_limit_dbm
            + _PROTECTED_SIR_DB
            - (pu.power_dbm - pu.path_loss_db),
            "links.pu-tx.su-rx.path_loss_db": MAX_PATH_LOSS_DB,
        }
    given = {
        key: value
        for key, value in scenario_keys(overrides).items()
        if key not in ITEM_KEYS and not key.startswith(("engine.", "run."))
    }
    return load_scenario(tables, given | {"run.backend": backend, "run.seed": seed, "run.slots": MAX_SLOTS})


def _headroom_db(link: HiddenLink) -> float:
    """The link's loss and every power are lower by this, so that nothing goes out stronger than was asked."""
    return max(0.0, -min(link.shifts_db))


def _interferers(link: HiddenLink) -> list[dict[str, Any]]:
    white = {"kind": "bursty", "at": ["su-rx"]}
    interferers = []
    if link.noise_rise_db:
        # The matched filter passes only part of noise that is white across the sample rate.
        level_db = power_to_db((db_to_power(link.noise_rise_db) - 1) * SAMPLES_PER_SYMBOL)
        interferers.append(white | {"received_dbm": NOISE_DBM + level_db, "duty": 1})
    if link.burst_duty:
        level_dbm = min(MAX_POWER_DBM + MAX_SHIFT_DB - link.path_loss_db + _BURST_OVER_SIGNAL_DB, 0.0)
        interferers.append(
            white | {"received_dbm": level_dbm, "duty": link.burst_duty, "mean_burst_s": link.burst_s}
        )
    return interferers
