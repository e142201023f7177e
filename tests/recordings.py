"""Recordings as other people's programs make them, with none of our reading, tuning or writing code."""

import json
from fractions import Fraction

import numpy as np
from modem_channel import white_noise
from scipy.signal import resample_poly

from radio.modem.transmitter import modulate

GAP_SAMPLES = 300
SIGMF_TYPES = ["ci8", "cu8"] + [
    f"c{part}_{order}" for part in ("f32", "f64", "i32", "i16", "u32", "u16") for order in ("le", "be")
]


def bursts(rng, order=16, frame_bytes=100, frames=3, gap=GAP_SAMPLES):
    """The payloads, and their bursts of unit power at 2 MS/s with `gap` zeros round each."""
    payloads = [rng.bytes(frame_bytes) for _ in range(frames)]
    pieces = [np.pad(modulate(payload, order), (gap, 0)) for payload in payloads]
    return payloads, np.pad(np.concatenate(pieces), (0, gap))


def on_air(samples, rate_hz, offset_hz=0.0):
    """As a receiver at this rate sees them, when it is tuned `offset_hz` below them."""
    ratio = Fraction(rate_hz / 2e6).limit_denominator(2000)
    longer = max(ratio.numerator, ratio.denominator)
    times = np.arange(-32 * longer, 32 * longer + 1)
    taps = np.sinc(times / longer) * np.kaiser(len(times), 9) / longer
    resampled = resample_poly(samples, ratio.numerator, ratio.denominator, window=taps)
    return resampled * np.exp(2j * np.pi * offset_hz / rate_hz * np.arange(len(resampled)))


def noisy(rng, samples, rate_hz, esn0_db):
    return samples + white_noise(rng, len(samples), rate_hz / 1e6 * 10 ** (-esn0_db / 10))


def stored(samples, datatype):
    """The array that holds samples of full scale 1 as this SigMF type."""
    name, _, order = datatype.partition("_")
    kind, bits = name[1], int(name[2:])
    parts = np.asarray(samples, complex).view(float)
    if kind != "f":
        half = 2 ** (bits - 1)
        parts = np.clip(np.round(parts * half), -half, half - 1) + half * (kind == "u")
    return parts.astype(f"{'>' if order == 'be' else '<'}{kind}{bits // 8}")


def sigmf_pair(folder, samples, datatype="cf32_le", rate_hz=2e6, captures=(), annotations=(), **fields):
    """`fields` go into the global object as core: keys, and may give the lie to the data."""
    stored(samples, datatype).tofile(folder / "take.sigmf-data")
    fields = {"datatype": fields.pop("label", datatype), "sample_rate": rate_hz, "version": "1.2.0"} | fields

    def core(entry):
        return {f"core:{key}": value for key, value in entry.items() if value is not None}

    metadata = {
        "global": core(fields),
        "captures": [core(entry) for entry in captures or [{"sample_start": 0}]],
        "annotations": [core(entry) for entry in annotations],
    }
    (folder / "take.sigmf-meta").write_text(json.dumps(metadata, indent=1))
    return folder / "take.sigmf-meta"
