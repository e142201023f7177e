import math

import pytest

from mac.slot_plan import Setting
from mac.tuning import Burst
from overheard import RunError, load_scenario
from overheard.running.backends.registry import backend_of

ALWAYS = {"agent.access": [1, 1, 1], "guard.enabled": False, "mac.data_s": 0.02}


@pytest.mark.parametrize("backend", ["slot", "zmq"])
def test_a_burst_is_real_frames_and_its_measurement_comes_back(backend):
    with backend_of(
        load_scenario(ALWAYS | {"run.backend": backend, "pu.arrival_rate": 0})
    ).live_link() as send:
        good = send(Burst(Setting(5, 16, 200), max_frames=7))
        too_dense = send(Burst(Setting(0, 256, 200), max_frames=7))
        unheard = send(Burst(Setting(-30, 2, 200)))
    assert (good.frames_received, too_dense.frames_received, unheard.frames_received) == (7, 0, 0)
    assert good.snr_db == pytest.approx(5 - 100 + 113.975, abs=0.7)
    assert too_dense.snr_db == pytest.approx(13.975, abs=2)
    assert math.isnan(unheard.snr_db)
    assert not (good.collided or too_dense.collided or unheard.collided)


@pytest.mark.parametrize("backend", ["slot", "zmq"])
def test_a_collision_is_known_as_one_even_with_no_arq(backend):
    busy = {"run.backend": backend, "pu.arrival_rate": 1, "mac.feedback": "cqi", "run.slots": 2}
    with backend_of(load_scenario(ALWAYS | busy)).live_link() as send:
        lost = send(Burst(Setting(17, 4, 200)))
        assert (lost.frames_received, lost.collided) == (0, True)
        with pytest.raises(RunError, match="slots ended"):
            send(lost.burst)


@pytest.mark.parametrize(
    "keys", [{"nodes.su-rx.converter_bits": 10}, {"link.echoes": [{"delay_samples": 2, "amplitude": 0.4}]}]
)
def test_the_slot_model_loses_as_much_to_a_converter_or_an_echo_as_the_modem_does(keys):
    def snr_db(backend, keys):
        with backend_of(
            load_scenario(ALWAYS | keys | {"run.backend": backend, "pu.arrival_rate": 0})
        ).live_link() as send:
            return send(Burst(Setting(2, 4, 200))).snr_db

    modelled, measured = (snr_db(backend, {}) - snr_db(backend, keys) for backend in ("slot", "zmq"))
    assert measured > 0.6
    assert modelled == pytest.approx(measured, abs=0.4)
