"""The slot model's error tables, fading and interference against the IQ path that they stand for."""

import pytest
from sampling import binomial_error

from mac.slot_plan import Setting
from mac.tuning import Burst
from overheard import load_scenario
from overheard.running.backends.registry import backend_of
from radio.error_tables import threshold_db
from radio.units import esn0_db

LONE_SU = {"agent.access": [1, 1, 1], "guard.enabled": False, "pu.arrival_rate": 0, "mac.data_s": 0.02}
TOLERANCE_DB = 0.5


def delivered_share(backend, overrides, setting, slots, frames):
    with backend_of(load_scenario(LONE_SU | overrides | {"run.backend": backend})).live_link() as send:
        received = [send(Burst(setting, frames)).frames_received or 0 for _ in range(slots)]
    return sum(received) / (slots * frames)


def assert_within_tolerance(overrides, setting, slots, frames):
    measured = delivered_share("zmq", overrides, setting, slots, frames)
    weaker, stronger = (
        delivered_share(
            "slot", overrides, setting._replace(power_dbm=setting.power_dbm + step), slots, frames
        )
        for step in (-TOLERANCE_DB, TOLERANCE_DB)
    )
    chance = binomial_error(0.5, slots * frames, sigmas=2)
    assert weaker - chance <= measured <= stronger + chance
    assert 0.02 < measured < 0.98


@pytest.mark.parametrize(
    ("order", "frame_bytes", "frames"), [(2, 20, 40), (4, 100, 25), (32, 700, 10), (256, 1500, 8)]
)
def test_the_waterfall_lies_within_half_a_decibel(order, frame_bytes, frames):
    power_dbm = threshold_db(order, frame_bytes, 0.5) - esn0_db(-100)
    assert_within_tolerance({}, Setting(power_dbm, order, frame_bytes), 400 // frames, frames)


@pytest.mark.parametrize(
    "overrides",
    [
        {"link.fading": "rayleigh", "link.doppler_hz": 5},
        {"interferers": [{"kind": "bursty", "received_dbm": -100, "duty": 0.4, "at": ["su-rx"]}]},
    ],
    ids=["fading", "bursty interferer"],
)
@pytest.mark.parametrize(("slots", "frames"), [(60, 20), (150, 1)])
def test_fades_and_interference_strike_the_same_frames(overrides, slots, frames):
    assert_within_tolerance(overrides, Setting(1.0, 16, 200), slots, frames)
