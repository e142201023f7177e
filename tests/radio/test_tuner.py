import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radio.tuner import tune


def tone(frequency_hz, rate_hz, count):
    return np.exp(2j * np.pi * frequency_hz / rate_hz * np.arange(count)).astype(np.complex64)


def tuned(samples, pieces, *settings):
    return np.concatenate(list(tune(np.array_split(samples, pieces), *settings)))


@given(
    rate_hz=st.floats(1.4e6, 62e6),
    new_rate_hz=st.sampled_from([2e6, 1.92e6, 7.68e6]),
    share=st.floats(-0.45, 0.45),
    pieces=st.integers(1, 9),
)
def test_a_tone_comes_out_as_its_formula_says_at_any_ratio(rate_hz, new_rate_hz, share, pieces):
    frequency_hz, count = share * min(rate_hz, new_rate_hz), round(2e-3 * rate_hz)
    result = tuned(tone(frequency_hz, rate_hz, count), pieces, rate_hz, 0, new_rate_hz)
    assert len(result) == pytest.approx(count * new_rate_hz / rate_hz, abs=1)
    error = result - tone(frequency_hz, new_rate_hz, len(result))
    assert np.abs(error[800:-800]).max() < 2e-3


@pytest.mark.parametrize("offset_hz", [-3.3e6, 412_345.6])
def test_tuning_keeps_phase_and_drops_dc_and_what_lies_outside(offset_hz):
    wanted, outside = (tone(offset_hz + apart_hz, 10e6, 200_000) for apart_hz in (330e3, 1.02e6))
    result = tuned(0.1 * wanted + outside + (2 - 1j), 7, 10e6, offset_hz, 2e6)
    assert np.abs(result - 0.1 * tone(330e3, 2e6, 40_000))[500:-500].max() < 2e-3


def test_reading_and_tuning_serve_other_decoders_without_our_modem():
    code = "import sys, radio.recording, radio.tuner; assert 'radio.modem' not in sys.modules"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
