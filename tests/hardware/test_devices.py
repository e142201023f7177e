"""The drivers against virtual radios, one at a time, and the caps below them."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from virtual_radios import bench_file, on_bench, served

from hw_configs.radios import tuned
from mac.sensing import MeasuringSensor
from overheard.bench.doctor import examine
from overheard.wiring.radios.transmitting import streaming
from radio.devices import soapy
from radio.devices.contract import RadioError
from radio.streaming.limits import DUTY_WINDOW_SAMPLES, TransmitLimits

ALONE = {"radios": {"one": {"roles": ["pu-tx", "pu-rx", "su-tx", "su-rx"]}}}
TURNAROUND = 60_000


@pytest.mark.parametrize("device", ["pluto", "soapy"])
def test_no_sample_airs_above_the_cap_and_closing_leaves_the_radio_silent(tmp_path, device):
    aired = []
    with served(bench_file(tmp_path, device=device, max_power_db=-20.1, **ALONE)) as (_, rig, radios):
        radios.virtual.air.watcher = lambda _radio, _start, samples: aired.append(samples)
        transceiver = radios.virtual.radios["one"]
        with streaming(rig, "one", radios.address("one"), TURNAROUND) as stream:
            assert transceiver.knobs.tx_gain_db == -89.75 and transceiver.is_silent
            stream.start()
            sent = False
            while not (sent and stream.is_drained):
                if not sent and stream.received_until > stream.valid_from:
                    aired.clear()
                    shout = np.repeat(np.complex64([0.001, 0.5j, 40, -3 - 4j, np.nan, np.inf, 0.5]), 10)
                    assert not stream.schedule(stream.writable_from - 1, shout)
                    assert stream.schedule(stream.writable_from, shout)
                    sent = True
                stream.feed()
                stream.read()
            assert transceiver.knobs.tx_gain_db == -20.25 and not transceiver.is_silent
        assert transceiver.is_silent and transceiver.knobs.tx_gain_db == -89.75
    below_cap = 10 ** (-0.15 / 20)
    assert aired[0][::10] == pytest.approx(
        below_cap * np.array([0.001, 0.5j, 1, -0.6 - 0.8j, 0, 0, 0.5]), abs=1e-3
    )
    assert stream.limits.clipped_samples == 40


def test_a_pluto_works_again_after_our_own_muting_and_leaks_while_it_is_on(tmp_path):
    bench = bench_file(tmp_path, virtual={"lo_leakage_dbfs": -30}, **ALONE)
    with served(bench) as (_, rig, radios):
        for _ in range(2):
            with streaming(rig, "one", radios.address("one"), TURNAROUND) as stream:
                stream.start()
                while stream.received_until < stream.valid_from:
                    stream.feed()
                    _, block = stream.read()
                # 5 dBm over 100 dB, beside the receiver's own offset of -50 dBFS.
                assert -50 < 20 * np.log10(abs(block.mean())) < -40


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"band": "ism-5800", "frequency_hz": 5800e6}, "refused to tune to 5800 MHz"),
        ({"rx_gain_db": 72}, "from -3 to 71"),
        ({"max_power_db": -95}, "cannot go below"),
        ({"device": "soapy", "rx_gain_db": 80}, "from 0 to 76"),
        ({"device": "soapy", "virtual": {"duplex": "half"}}, "half duplex"),
        ({"device": "soapy", "virtual": {"duplex": "receive-only"}}, "cannot both transmit and receive"),
    ],
)
def test_what_a_device_cannot_do_is_refused_and_leaves_it_silent(tmp_path, keys, cause):
    with served(bench_file(tmp_path, **ALONE, **keys)) as (_, rig, radios):
        with (
            pytest.raises(RadioError, match=cause),
            tuned(rig.bench, "one", radios.address("one"), TURNAROUND),
        ):
            pass
        assert radios.virtual.radios["one"].is_silent


def test_doctor_finds_a_missing_radio_and_two_addresses_of_one(tmp_path):
    with served("virtual-pluto") as (_, rig, radios):
        addresses = {name: {"address": radios.address(name)} for name in rig.roles}
        addresses["su-tx"]["address"] = radios.address("pu-tx").replace("127.0.0.1", "127.000.0.1")
        with served("virtual-pluto") as (_, _, gone):
            addresses["su-rx"]["address"] = gone.address("su-rx")
        findings = examine(on_bench(bench_file(tmp_path, "pluto-cabled", radios=addresses)))
    assert [finding.ok for finding in findings] == [True, True, True, False, False]
    assert "same radio as pu-tx" in findings[3].detail
    assert "no Pluto answers" in findings[4].detail and "refused" in findings[4].detail


@given(st.lists(st.tuples(st.integers(0, 3_000_000), st.integers(1, 1_500_000)), max_size=60))
def test_no_window_holds_more_than_the_duty_cycle(gaps_and_lengths):
    limits, position, aired = TransmitLimits(0.1), 0, []
    for gap, length in gaps_and_lengths:
        if limits.admit(position + gap, length):
            aired.append((position + gap, position + gap + length))
        position += gap + length
    assert len(aired) >= min(len(gaps_and_lengths), 1)
    for _, end in aired:
        begin = end - DUTY_WINDOW_SAMPLES
        assert (
            sum(max(min(stop, end) - max(start, begin), 0) for start, stop in aired)
            <= DUTY_WINDOW_SAMPLES / 10
        )


def test_the_measured_threshold_holds_its_false_alarms_in_coloured_noise():
    rng, windows = np.random.default_rng(0), 4000

    def noise():
        white = rng.standard_normal(2 * 200 * windows + 6, np.float32).view(np.complex64)
        return 0.3 + 7e-3 * (white[3:] + white[2:-1] + white[1:-2] + white[:-3])

    sensor = MeasuringSensor(200, 0.1)
    sensor.hear_quiet(noise())
    alarms = np.mean([sensor.is_busy(window) for window in noise().reshape(windows, -1)])
    # Both the threshold and the count come from samples.
    assert alarms == pytest.approx(0.1, abs=4 * np.sqrt(2 * 0.1 * 0.9 / windows))


def test_soapy_gets_its_arguments_as_one_string(monkeypatch):
    def device(arguments):
        raise RuntimeError(f"no match for {arguments!r}")

    monkeypatch.setattr(soapy, "load_library", lambda: SimpleNamespace(Device=device))
    with pytest.raises(
        RadioError, match=r"module for none is installed \(no match for 'driver=none,serial=7'"
    ):
        soapy.Soapy("driver=none,serial=7", timeout_s=1)


def test_a_plutos_queue_is_set_deep_enough_that_a_stall_loses_nothing_received(tmp_path):
    faults = [{"radio": "one", "kind": "stall", "slot": 0}]
    with (
        served(bench_file(tmp_path, virtual={"faults": faults}, **ALONE)) as (_, rig, radios),
        streaming(rig, "one", radios.address("one"), TURNAROUND) as stream,
    ):
        radios.virtual.air.slot_zero = 0
        stream.start()
        transceiver = radios.virtual.radios["one"]
        assert not transceiver.overflowed(clear=False)
        # The stall's twelve blocks wait in the queue, where libiio's default would have kept four.
        assert [transceiver.read()[0] for _ in range(14)] == list(range(10_000, 150_000, 10_000))
