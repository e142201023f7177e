"""A transmitter's calibration radiates a tone, so nothing may set one off before the radio is armed."""

import pytest
from virtual_radios import as_if_real, bench_file, on_bench, served

from overheard import InputError
from overheard.bench.doctor import examine
from overheard.bench.muting import mute_bench
from overheard.wiring.radios.preflight import ready_rig
from overheard.wiring.radios.transmitting import streaming
from radio.devices import pluto
from sim_backend.virtual import pluto_attributes

# Far from where the virtual radios were left, so that tuning their transmitters calls for a calibration.
ALONE = {
    "band": "ism-915",
    "frequency_hz": 915e6,
    "radios": {"one": {"roles": ["pu-tx", "pu-rx", "su-tx", "su-rx"]}},
}


@pytest.mark.parametrize("device", ["pluto", "soapy"])
def test_doctor_off_and_a_preflight_radiate_nothing(tmp_path, monkeypatch, device):
    with served(bench_file(tmp_path, device=device, **ALONE)) as (_, rig, radios):
        real = as_if_real(tmp_path, rig, radios)
        assert all(finding.ok for finding in examine(on_bench(real)))
        assert mute_bench(str(real)) == {"one": ""}
        with pytest.raises(InputError, match="--arm"):
            ready_rig(on_bench(real))
        monkeypatch.setenv("OVERHEARD_ARM", "1")
        ready_rig(on_bench(real))
        assert radios.virtual.radios["one"].calibration_tones == []


@pytest.mark.parametrize("device", ["pluto", "soapy"])
def test_a_radio_that_starts_is_calibrated_once_in_its_band_at_the_least_gain(tmp_path, device):
    with served(bench_file(tmp_path, device=device, **ALONE)) as (_, rig, radios):
        with streaming(rig, "one", radios.address("one"), 60_000) as stream:
            stream.start()
        (tone,) = radios.virtual.radios["one"].calibration_tones
    assert (tone.tx_frequency_hz, tone.tx_gain_db, tone.sample_rate_hz) == (915e6, -89.75, 2e6)


def test_the_next_program_finds_a_pluto_that_calibrates_itself(tmp_path):
    with served(bench_file(tmp_path, **ALONE)) as (_, rig, radios):
        examine(on_bench(as_if_real(tmp_path, rig, radios)))
        tones = radios.virtual.radios["one"].calibration_tones
        assert not tones
        pluto.load_library()[0].Pluto(uri=radios.address("one")).rx_rf_bandwidth = 5_000_000
        assert len(tones) == 1


def test_firmware_that_cannot_put_its_calibration_off_is_not_tuned(tmp_path, monkeypatch):
    monkeypatch.setattr(pluto_attributes, "_CALIBRATION_MODES", ("auto", "manual"))
    with served(bench_file(tmp_path, **ALONE)) as (_, rig, radios):
        _, radio = examine(on_bench(as_if_real(tmp_path, rig, radios)))
        assert not radio.ok and "update its firmware" in radio.detail
        assert radios.virtual.radios["one"].calibration_tones == []
