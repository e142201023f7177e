"""Finds a datatype and a sample rate under which a recording holds bursts, by trying the usual ones."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from radio.modem.layout import MAX_PAYLOAD_BYTES, burst_samples
from radio.playback import levels
from radio.playback.survey import Survey, survey
from radio.recording.datatypes import Datatype
from radio.recording.reader import BLOCK_SAMPLES, Recording
from radio.units import SAMPLE_RATE_HZ

_ROUND_MSPS = (1.4, 1.5, 1.6, 1.8, 2, 2.5, 3, 4, 5, 6, 6.25, 8, 10, 12, 12.5, 16, 20, 25, 40, 50)
_DONGLE_MSPS = (1.536, 2.048, 2.4, 2.56, 2.88, 3.2, 4.096, 8.192)
_LTE_MSPS = (1.92, 3.84, 7.68, 15.36, 23.04, 30.72, 61.44)
USUAL_RATES_HZ = sorted(round(1e6 * rate) for rate in (*_ROUND_MSPS, *_DONGLE_MSPS, *_LTE_MSPS))
_LONGEST_BURST_S = burst_samples(2, MAX_PAYLOAD_BYTES) / SAMPLE_RATE_HZ
_SCANNED_SAMPLES = 1 << 22  # under a datatype that is only a guess


def best_reading(
    recording: Recording, datatypes: Iterable[Datatype], rates_hz: Iterable[float]
) -> tuple[Recording, Survey] | None:
    """The combination under which the loudest part has the cleanest burst, and the survey of that part."""
    best, best_esn0_db = None, -math.inf
    for datatype in datatypes:
        typed = replace(recording, datatype=datatype)
        if (loudest := _loudest(typed, is_guess=datatype != recording.datatype)) is None:
            continue
        for rate_hz in rates_hz:
            reading, margin = replace(typed, sample_rate_hz=rate_hz), round(_LONGEST_BURST_S * rate_hz)
            end = min(loudest + BLOCK_SAMPLES + margin // 8, typed.sample_count)
            if (found := survey(reading, range(max(loudest - margin, 0), end))).esn0_db > best_esn0_db:
                best, best_esn0_db = (reading, found), found.esn0_db
    return best


def _loudest(recording: Recording, is_guess: bool) -> int | None:
    """Where the block with most power starts, or None if the samples rule a guessed datatype out."""
    assert recording.datatype
    span = range(min(recording.sample_count, _SCANNED_SAMPLES) if is_guess else recording.sample_count)
    loudest, most_energy = None, 0.0
    for start, block in zip(span[::BLOCK_SAMPLES], recording.blocks(span), strict=True):
        if is_guess and levels.oddity(block, recording.datatype):
            return None
        with np.errstate(all="ignore"):
            energy = np.abs(block - block.mean()).sum()
        if energy > most_energy:
            loudest, most_energy = start, energy
    return loudest
