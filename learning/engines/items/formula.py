"""What a probe of an item measures when its answer key stands in for a testbed."""

import numpy as np

from learning.engines.engine import Measurement, Setting
from learning.engines.items.item import Item
from radio.error_tables import HEADER_ESN0_DB

_SNR_NOISE_DB = 0.3


def exact_probe(item: Item, setting: Setting) -> Measurement:
    frames, error_rate = item.task.frames_per_probe, item.error_rate(setting)
    goodput_bps, snr_db = item.task.goodput_bps(setting, error_rate), setting.power_dbm + item.link.gain_db
    return Measurement(item.true_cost(setting), goodput_bps, frames, frames * error_rate, snr_db)


def drawn_probe(item: Item, rng: np.random.Generator, setting: Setting) -> Measurement:
    """Each frame is lost by itself, at the answer key's rate."""
    link, frames = item.link, item.task.frames_per_probe
    errors = int(rng.binomial(frames, item.error_rate(setting)))
    snr_db = setting.power_dbm + link.gain_db + _SNR_NOISE_DB * rng.standard_normal()
    heard = errors < frames or snr_db - link.shift_db(setting.modulation_order) > HEADER_ESN0_DB
    reading_db = snr_db + link.snr_bias_db if heard else None
    return item.task.measurement(setting, frames, errors, reading_db, item.harms_pu(setting))
