"""Bench files: what is refused, and why. No radio is opened here."""

import sys
import tomllib
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st
from virtual_radios import bench_file, need, on_bench

from hw_configs.catalogue import profiles
from overheard import InputError, load_scenario
from overheard.running.backends.registry import backend_of
from overheard.running.radios.radio_node import RadioNode
from overheard.wiring.network import slot_plan
from overheard.wiring.radios.preflight import feasible_rig, ready_rig
from overheard.wiring.radios.realism import caveats
from overheard.wiring.radios.rig import rig_of
from radio.devices import pluto
from radio.devices.contract import RadioError

NODES = ["pu-tx", "pu-rx", "su-tx", "su-rx"]
REAL_PROFILES = [name for name in profiles() if not name.startswith("virtual")]


def radios(form="ip:127.0.0.1:{}", **changes):
    return {name: {"address": form.format(port)} for port, name in enumerate(NODES, 1)} | changes


def real(folder, profile="pluto-cabled", **keys):
    return bench_file(folder, profile, **{"radios": radios()} | keys)


@pytest.mark.parametrize("profile", REAL_PROFILES)
def test_a_shipped_profile_lacks_only_its_addresses(tmp_path, profile):
    with pytest.raises(InputError, match="address is empty"):
        rig_of(on_bench(profile))
    listed = tomllib.loads(profiles()[profile].read_text())["radios"]
    form = "ip:127.0.0.1:{}" if "pluto" in profile else "driver=none,serial={}"
    filled = {name: radio | {"address": form.format(n)} for n, (name, radio) in enumerate(listed.items())}
    assert len(feasible_rig(on_bench(bench_file(tmp_path, profile, radios=filled))).roles) == len(listed)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"band": None}, "band must be set"),
        ({"max_power_db": None}, "max_power_db must be set"),
        ({"max_power_db": 3}, "max_power_db = 3 is not valid"),
        ({"max_power": -3}, "nearest valid key is max_power_db"),
        ({"format_version": 0}, "format_version = 0 is not valid"),
        ({"format_version": 2, "a_later_key": 1}, "format_version 2, from a newer Overheard"),
        ({"frequency_hz": 2400.2e6}, "outside band ism-2400"),
        ({"frequency_hz": 2450}, "from 2400.85e6 to 2482.65e6"),
        ({"attenuation_db": None}, "needs attenuation_db"),
        ({"attenuation_db": 10}, r"damaged at 2\.5 dBm; fit at least 13\.5 dB"),
        ({"attenuation_db": 20, "max_power_db": 0}, r"fit at least 25\.5 dB"),
        ({"connection": "air", "max_power_db": -5}, r"lower max_power_db by 9\.2"),
        ({"device": "hackrf"}, "half duplex"),
        ({"device": "RTLSDR"}, "no transmitter"),
        (
            {"device": "soapy", "attenuation_db": 60, "radios": radios("driver=hackrf,serial={}")},
            "half duplex",
        ),
        (
            {"device": "soapy", "attenuation_db": 60, "radios": radios("driver=plutosdr,uri={}")},
            "second Pluto",
        ),
        ({"device": "soapy", "attenuation_db": 60, "radios": radios("serial={}")}, "names no driver"),
        ({"radios": radios(**{"su-rx": {"address": "ip:"}})}, "whole address"),
        ({"radios": radios(**{"su-rx": {"address": "usb:"}})}, "whole address"),
        ({"radios": radios("ip:127.0.0.1:1")}, "have one address"),
        ({"radios": radios(spare={"address": "ip:127.0.0.1:5", "roles": "su-tx"})}, "both radios"),
        ({"radios": radios(spare={"address": "ip:127.0.0.1:5"})}, "unknown role spare"),
        ({"radios": {"pu-tx": {"address": "ip:127.0.0.1:5"}}}, "no radio has the role pu-rx"),
        ({"virtual": {"latency_s": 0.01}}, "has an address, but"),
        ({"turnaround_s": 0.01}, "at least 0.015"),
        ({"max_duty_cycle": 0.01}, "the bench's cap is 1.0%"),
    ],
)
def test_a_bad_bench_is_refused_with_its_cause(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        feasible_rig(on_bench(real(tmp_path, **keys)))


@pytest.mark.parametrize(
    ("device", "peak_dbm", "others", "cause"),
    [
        (
            "usrp-b2xx",
            10,
            {},
            r"-5\.0 dBm into its own receiver, which is damaged at -15 dBm.* more than 10\.0",
        ),
        ("usrp-b2xx", -0.5, {}, None),
        ("limesdr", 2, {}, "damaged at -15"),
        ("bladerf", 10, {}, "damaged at -5"),
        ("bladerf", 9, {}, None),
        ("bladerf", 9, {"device": "limesdr", "max_power_db": -40}, "into the receiver of su-rx"),
        ("usrp-b2xx", -20, {"full_scale_dbm": 40, "max_power_db": -35}, "su-rx could put -10.0 dBm"),
    ],
)
def test_over_the_air_no_receiver_can_be_damaged_through_the_antennas(
    tmp_path, device, peak_dbm, others, cause
):
    listed = radios("driver=none,serial={}")
    listed["su-rx"] |= others
    air = {"connection": "air", "band": "ism-433", "frequency_hz": 433.92e6, "antenna_gain_dbi": 0}
    power_db = peak_dbm - {"bladerf": 15}.get(device, 20)
    scenario = on_bench(real(tmp_path, device=device, max_power_db=power_db, radios=listed, **air))
    with pytest.raises(InputError, match=cause) if cause else nullcontext():
        assert rig_of(scenario).bench.connection == "air"


@pytest.mark.parametrize(
    ("bench", "keys", "cause"),
    [
        ({}, {"sensing.enabled": True, "sensing.p_detect": 0.7}, "sensing.p_detect"),
        ({}, {"channel.preset": "pluto"}, "channel.preset"),
        ({}, {"link.path_loss_db": 110}, "calibrate measures it"),
        ({"su_link_loss_db": 104}, {"link.path_loss_db": 90}, "less than the bench's own 104"),
        ({"turnaround_s": 0.05}, {"mac.turnaround_s": 0.02}, "less than the bench's own 0.05"),
    ],
)
def test_a_key_that_a_real_bench_would_ignore_is_refused(tmp_path, bench, keys, cause):
    feasible_rig(on_bench(real(tmp_path, **bench)))
    with pytest.raises(InputError, match=cause):
        feasible_rig(on_bench(real(tmp_path, **bench), keys))


KEYS = st.sampled_from(
    ["device", "band", "radios", "virtual", "block_s", "turnaround_s", "roles", "faults", "pu-tx"]
)
VALUES = st.recursive(
    st.one_of(st.booleans(), st.integers(-5, 5), st.floats(), st.sampled_from(["", "pluto", "pu-tx"])),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(
    st.dictionaries(KEYS.filter(lambda key: key != "virtual"), VALUES, max_size=2),
    st.dictionaries(KEYS, VALUES),
)
def test_any_bench_is_either_usable_or_refused(tmp_path_factory, keys, virtual):
    try:
        rig = rig_of(on_bench(bench_file(tmp_path_factory.getbasetemp(), virtual=virtual, **keys)))
    except InputError as error:
        assert "the bench" in str(error)
    else:
        assert sorted(node for nodes in rig.roles.values() for node in nodes) == sorted(NODES)


def test_real_radios_are_not_even_opened_until_armed(tmp_path):
    with pytest.raises(InputError, match=r"2450 MHz into its cables.*--arm"):
        ready_rig(on_bench(real(tmp_path)))


def test_a_bands_duty_cycle_binds_over_the_air(tmp_path):
    bench = real(tmp_path, "pluto-air", band="ism-433", frequency_hz=433.92e6, turnaround_s=0.03)
    feasible_rig(on_bench(bench))
    with pytest.raises(InputError, match=r"cap is 10\.0%"):
        feasible_rig(on_bench(bench, {"mac.data_s": 0.02}))


def test_phases_follow_the_benchs_turnaround(tmp_path):
    def slot_s(turnaround_s, **keys):
        return slot_plan(on_bench(real(tmp_path, turnaround_s=turnaround_s), keys)).slot_s

    assert 0.062 < slot_s(0.03) < 0.067
    assert slot_s(0.05) - slot_s(0.03) == pytest.approx(0.04, abs=0.002)
    assert slot_s(0.03, **{"sensing.enabled": True}) - slot_s(0.03) == pytest.approx(0.03, abs=1e-6)


def test_a_real_bench_says_what_it_cannot_realise(tmp_path):
    calibrated = real(tmp_path, su_link_loss_db=104, turnaround_s=0.03)
    far, fading = {"link.path_loss_db": 120}, {"link.fading": "rayleigh"}
    assert backend_of(on_bench(calibrated, far)).unrealisable() is None
    assert "less than the bench's own 104" in backend_of(on_bench(calibrated)).unrealisable()
    assert "fading" in backend_of(on_bench(calibrated, far | fading)).unrealisable()
    assert (
        "interferers"
        in backend_of(
            on_bench(calibrated, {"interferers": [{"kind": "tone", "received_dbm": -90}]})
        ).unrealisable()
    )
    assert "calibrate" in backend_of(on_bench(real(tmp_path))).unrealisable()
    assert (
        backend_of(on_bench("virtual-pluto", fading)).unrealisable()
        is backend_of(load_scenario(fading)).unrealisable()
        is None
    )
    scenario = on_bench(calibrated, far | {"channel.p_stay_good": 0.5})
    assert [("baseband" in said) for said in caveats(scenario, rig_of(scenario))] == [True, True]


@pytest.mark.parametrize(
    "error", ["AttributeError('undefined symbol')", "OSError('no libiio.so.1')", "ImportError()"]
)
def test_a_binding_that_does_not_fit_libiio_gives_the_fix(tmp_path, monkeypatch, error):
    (tmp_path / "adi.py").write_text(f"raise {error}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "adi", raising=False)
    with pytest.raises(RadioError, match=r"pip install pyadi-iio 'pylibiio>=0\.25,<1'"):
        pluto.load_library()


@pytest.mark.parametrize(
    ("keys", "training"),
    [
        ({}, "synchronous"),
        ({"hardware.paced": True}, "background"),
        ({"hardware.paced": True, "agent.training": "synchronous"}, "synchronous"),
    ],
)
def test_an_agent_that_can_trains_in_the_background_on_the_wall_clock(tmp_path, keys, training):
    need("pluto")
    (tmp_path / "deep.py").write_text(
        "from learning.access.agent import Agent, AgentOptions\n"
        "class Deep(Agent):\n"
        "    class Options(AgentOptions):\n"
        "        training: str = 'synchronous'\n"
        "    def __init__(self, context):\n"
        "        raise ValueError('trains ' + context.options.training)\n"
    )
    scenario = on_bench("virtual-pluto", keys | {"agent.name": f"{tmp_path}/deep.py:Deep"})
    with pytest.raises(InputError, match=f"trains {training}"):
        RadioNode(scenario, rig_of(scenario), "su-tx", print)
