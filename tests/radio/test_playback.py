"""`modem rx` on recordings as users have them."""

import hashlib
import json
import tracemalloc

import numpy as np
import pytest
import sigmf
from commands import overheard, overheard_json
from hypothesis import given, settings
from hypothesis import strategies as st
from modem_channel import white_noise
from recordings import GAP_SAMPLES, SIGMF_TYPES, bursts, noisy, on_air, sigmf_pair, stored
from scipy.io import wavfile

from overheard import modem
from overheard.errors import InputError

RATES_HZ = [1.4e6, 1.92e6, 2e6, 2.048e6, 2.4e6, 1e8 / 33, 10e6, 61.44e6]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rx(path, **options):
    """The receptions, and the notes as one text."""
    notes = []
    return list(modem.rx(path, notify=notes.append, **options)), "\n".join(notes)


def payloads_of(path, **options):
    return [found.payload for found in rx(path, **options)[0]]


def losses_of(path, **options):
    return [found.loss and found.loss.value for found in rx(path, **options)[0]]


def link(rng, rate_hz=2e6, offset_hz=0.0, esn0_db=30, **burst):
    """Payloads, and their samples at about -20 dBFS."""
    payloads, samples = bursts(rng, **burst)
    return payloads, 0.1 * noisy(rng, on_air(samples, rate_hz, offset_hz), rate_hz, esn0_db)


@settings(max_examples=100)
@given(
    rate_hz=st.sampled_from(RATES_HZ),
    datatype=st.sampled_from(SIGMF_TYPES),
    order=st.sampled_from(modem.ORDERS[1:]),
    place=st.floats(-1, 1),
    esn0_db=st.sampled_from([30, 200]),
    is_inverted=st.booleans(),
    dc=st.sampled_from([0, 0.2 - 0.1j]),
)
def test_any_recording_gives_its_frames_where_they_are_in_the_file(
    tmp_path_factory, rate_hz, datatype, order, place, esn0_db, is_inverted, dc
):
    offset_hz = place * (rate_hz - 1.35e6) / 2
    payloads, samples = link(np.random.default_rng(order), rate_hz, offset_hz, esn0_db, order=order)
    samples = (samples.conj() if is_inverted else samples) + dc
    found, notes = rx(sigmf_pair(tmp_path_factory.mktemp("any"), samples, datatype, rate_hz))
    assert [frame.payload for frame in found] == payloads
    assert ("inverted" in notes) == is_inverted
    for number, frame in enumerate(found):
        start = GAP_SAMPLES + number * (GAP_SAMPLES + modem.burst_samples(order, 100))
        assert frame.start == pytest.approx(start * rate_hz / 2e6, abs=1 + rate_hz / 2e6)
        assert frame.cfo_hz == pytest.approx(-offset_hz if is_inverted else offset_hz, abs=200)
        assert frame.level_dbfs == pytest.approx(-20, abs=1.5)


@pytest.mark.parametrize(("rate_hz", "offset_hz"), [(1.92e6, 0), (2.4e6, 300e3), (10e6, -3.1e6)])
def test_256_qam_loses_next_to_nothing(tmp_path, rng, rate_hz, offset_hz):
    payloads, samples = link(
        rng, rate_hz, offset_hz, esn0_db=24, order=256, frame_bytes=1500, frames=20, gap=0
    )
    found, _ = rx(sigmf_pair(tmp_path, samples + 0.3, rate_hz=rate_hz))
    assert [frame.payload for frame in found] == payloads
    assert np.mean([frame.snr_db for frame in found]) == pytest.approx(24, abs=0.25)


def test_one_weak_burst_is_found_late_in_a_wide_recording_beside_stronger_signals(tmp_path, rng):
    payloads, burst = bursts(rng, order=2, frames=1)
    count, burst = 1_000_000, on_air(burst, 10e6, 2.2e6)
    foreign = on_air(white_noise(rng, count // 10), 20e6, -4e6)[:count]  # 1 MHz wide, as ours is
    samples = noisy(rng, 30 * foreign + 30 * np.exp(2j * np.pi * 0.41 * np.arange(count)), 10e6, 4)
    samples[876_543:][: len(burst)] += burst
    assert payloads_of(sigmf_pair(tmp_path, samples / 300, "ci16_le", 10e6)) == payloads


@pytest.mark.parametrize("offsets_hz", [(-3e6, 0, 1.6e6), (100e3, 250e3, 400e3)])
def test_links_at_several_offsets_are_each_reported_once(tmp_path, rng, offsets_hz):
    links = [link(rng, 10e6, offset_hz, frames=2) for offset_hz in offsets_hz]
    path = sigmf_pair(tmp_path, np.concatenate([samples for _, samples in links]), rate_hz=10e6)
    assert payloads_of(path) == [payload for payloads, _ in links for payload in payloads]


def test_a_carrier_that_drifts_across_a_narrow_recording_is_followed(tmp_path, rng):
    payloads, samples = link(rng, 2.4e6, order=4, frames=200)
    seconds = np.arange(len(samples)) / 2.4e6
    samples *= np.exp(1j * np.pi * 450e3 / seconds[-1] * seconds**2)
    assert payloads_of(sigmf_pair(tmp_path, samples, "cu8", 2.4e6)) == payloads


def test_a_late_transmitter_off_centre_is_found_in_a_narrow_recording(tmp_path, rng):
    links = [link(rng, frames=40), link(rng, offset_hz=300e3, frames=1), link(rng)]
    path = sigmf_pair(tmp_path, np.concatenate([samples for _, samples in links]))
    assert payloads_of(path) == [payload for payloads, _ in links for payload in payloads]


def test_links_that_send_at_once_are_all_decoded_unless_one_is_picked(tmp_path, rng):
    (low, strong), (high, weak) = link(rng, 10e6, -2e6, 60), link(rng, 10e6, 1e6)
    path = sigmf_pair(tmp_path, strong + weak / 20, rate_hz=10e6)
    assert sorted(payloads_of(path)) == sorted(low + high)
    assert payloads_of(path, offset_hz=1e6) == high
    found, notes = rx(path, offset_hz=3.5e6)
    assert not found
    assert "some do at -2000, +1000 kHz" in notes


@pytest.mark.parametrize("order", [2, 4, 64])
def test_the_image_of_an_iq_imbalance_is_no_second_link(tmp_path, rng, order):
    payloads, samples = link(rng, 10e6, 2e6, esn0_db=45, order=order)
    assert payloads_of(sigmf_pair(tmp_path, samples + 0.03 * samples.conj(), rate_hz=10e6)) == payloads


@pytest.mark.parametrize("centre_hz", [915e6, 0])
def test_an_annotations_band_finds_a_signal_that_the_spectrum_hides(tmp_path, rng, centre_hz):
    payloads, samples = link(rng, 10e6, 2e6, order=4)
    for side_hz in (-750e3, 750e3):
        samples += np.exp(2j * np.pi * (2e6 + side_hz) / 10e6 * np.arange(len(samples)))
    captures = [{"sample_start": 0, "frequency": 915e6}]
    assert not any(payloads_of(sigmf_pair(tmp_path, samples, rate_hz=10e6, captures=captures)))
    band = {"sample_start": 0, "freq_lower_edge": centre_hz + 1.3e6, "freq_upper_edge": centre_hz + 2.7e6}
    path = sigmf_pair(tmp_path, samples, rate_hz=10e6, captures=captures, annotations=[band])
    assert list(filter(None, payloads_of(path))) == payloads


def test_a_band_that_marks_another_signal_hides_nothing(tmp_path, rng):
    payloads, samples = link(rng, 10e6, 2e6)
    band = {"sample_start": 0, "freq_lower_edge": -4e6, "freq_upper_edge": -3e6}
    assert payloads_of(sigmf_pair(tmp_path, samples, rate_hz=10e6, annotations=[band])) == payloads


def test_a_retuned_recording_is_followed_and_annotated_in_its_own_indices(tmp_path, rng):
    (first, before), (second, after) = link(rng, 2.4e6, 400e3), link(rng, 2.4e6, -400e3)
    captures = [
        {"sample_start": 1000, "frequency": 914.6e6},
        {"sample_start": 1000 + len(before), "frequency": 915.4e6},
    ]
    path = sigmf_pair(tmp_path, np.append(before, after), "cu8", 2.4e6, captures, offset=1000)
    assert payloads_of(path) == first + second
    with pytest.warns(modem.RecordingWarning, match="-400, [+]400 kHz"):
        assert modem.annotate_frames(path) == 6
    fourth = json.loads(path.read_text())["annotations"][3]
    assert fourth["core:sample_start"] == pytest.approx(1000 + len(before) + 1.2 * GAP_SAMPLES, abs=1)
    assert fourth["core:sample_count"] == round(1.2 * modem.burst_samples(16, 100))


def test_an_inverted_spectrum_is_noticed_after_frames_that_cannot_show_it(tmp_path, rng):
    (first, bpsk), (second, qam) = link(rng, order=2, frames=40), link(rng, gap=0)
    samples = np.append(bpsk, qam)
    assert payloads_of(sigmf_pair(tmp_path, samples.imag + 1j * samples.real)) == first + second


def test_the_channel_with_bursts_is_read_unless_another_is_picked(tmp_path, rng):
    (first, one), (second, other) = link(rng), link(rng)
    columns = np.stack([white_noise(rng, len(one), 1e-4), one, other], axis=1)
    path = sigmf_pair(tmp_path, columns.ravel(), "ci16_le", num_channels=3)
    assert payloads_of(path) == first
    assert "channel 1 of 0 to 2 was read" in rx(path)[1]
    assert payloads_of(path, channel=2) == second


@pytest.mark.parametrize("scale", [1e-20, 1e-6, 2047, 2**23, 1e25])
@pytest.mark.parametrize("rate_hz", [2e6, 2.4e6])
def test_scale_changes_only_the_level(tmp_path, rng, scale, rate_hz):
    payloads, good = link(rng, rate_hz)
    samples = np.append(good, link(rng, rate_hz, esn0_db=7, frames=1, gap=0)[1])
    found, notes = rx(sigmf_pair(tmp_path, scale * samples, rate_hz=rate_hz))
    assert [frame.payload or frame.loss for frame in found] == [*payloads, modem.Loss.CRC]
    assert found[0].level_dbfs == pytest.approx(20 * np.log10(0.1 * scale), abs=0.5)
    assert not notes


def test_nans_and_glitches_cost_only_the_frames_that_they_hit(tmp_path, rng):
    payloads, samples = link(rng, 2.4e6, 300e3)
    samples[[5, 50, -20]] = np.nan, 1e30, np.inf
    samples[900:1200] = np.nan
    found, _ = rx(sigmf_pair(tmp_path, samples, rate_hz=2.4e6))
    assert [frame.payload or frame.loss for frame in found] == [modem.Loss.CRC, *payloads[1:]]


@pytest.mark.parametrize(("rate_hz", "offset_hz"), [(2e6, 0), (10e6, 2e6)])
@pytest.mark.parametrize(
    ("datatype", "rail"), [("ci16_le", 2047 / 32768), ("cf32_le", 2047), ("cf32_le", 0.3), ("cu8", 1)]
)
def test_clipping_is_judged_from_the_samples(tmp_path, rng, datatype, rail, rate_hz, offset_hz):
    _, loud = link(rng, rate_hz, offset_hz, order=256)
    clipped = np.clip(15 * loud.view(float), -1, 1).view(complex)
    path = sigmf_pair(tmp_path, rail * clipped, datatype, rate_hz)
    assert losses_of(path) == ["clipping"] * 3
    for level in (1, 0.1):  # the second spans only a few steps of 8 bits
        _, weak = link(rng, rate_hz, offset_hz, esn0_db=12, order=256, frames=20)
        assert losses_of(sigmf_pair(tmp_path, level * rail * weak, datatype, rate_hz)) == ["crc"] * 20


@pytest.mark.parametrize(
    ("datatype", "label"),
    [
        ("cf64_le", "cf32_le"),
        ("cf32_le", "ci16_le"),
        ("cf32_le", "ci32_le"),
        ("ci16_le", "cf32_le"),
        ("ci16_be", "ci16_le"),
        ("ci8", "ci16_le"),
        ("cu8", "ci8"),
        ("ci8", "cu8"),
    ],
)
def test_a_wrong_datatype_is_named_and_put_right(tmp_path, rng, datatype, label):
    payloads, samples = link(rng, 2.4e6, order=64)
    found, notes = rx(sigmf_pair(tmp_path, samples, datatype, 2.4e6, label=label))
    assert [frame.payload for frame in found] == payloads
    assert f"datatype says {label}, but it decodes as {datatype}" in notes


def test_a_wrong_rate_is_put_right_unless_an_option_gives_it(tmp_path, rng):
    payloads, samples = link(rng, 2.048e6)
    path = sigmf_pair(tmp_path, samples, rate_hz=2e6)
    assert payloads_of(path) == payloads
    assert "says 2 MS/s, but it decodes at 2.048 MS/s" in rx(path)[1]
    found, notes = rx(path, sample_rate_hz=4e6)
    assert not any(frame.payload for frame in found)
    assert "as the options say, but its bursts decode as cf32_le at 2.048 MS/s" in notes


def test_an_empty_result_comes_with_its_cause(tmp_path, rng):
    noise = white_noise(rng, 5000, 0.01)
    for samples, options, cause in [
        ([], {}, "no samples"),
        (np.zeros(500), {}, "all zero"),
        (noise, {}, "no header of this modem"),
        (noise.astype(complex) / 3, {"datatype": "cf64_le", "label": "cf32_le"}, "likely not cf32_le"),
    ]:
        assert cause in rx(sigmf_pair(tmp_path, samples, **options))[1]


@pytest.mark.parametrize(
    ("name", "datatype", "rate_hz"),
    [("r.cfile", "cf32_le", 2e6), ("r.cs8", "ci8", 10e6), ("r.iq", "cu8", 2.4e6)],
)
def test_decoding_proves_a_raw_files_type_and_rate(tmp_path, rng, name, datatype, rate_hz):
    payloads, samples = link(rng, rate_hz, rate_hz / 8)
    stored(np.append(np.resize(samples[:250], 300_000), samples), datatype).tofile(tmp_path / name)
    found, notes = rx(tmp_path / name)
    assert [frame.payload for frame in found] == payloads
    assert f"read as {datatype} at {rate_hz / 1e6:g} MS/s" in notes


def test_a_rate_that_no_frame_proves_is_asked_for(tmp_path, rng):
    payloads, samples = link(rng, 2.006e6, frame_bytes=1500)  # near enough to 2 MS/s for the headers
    stored(samples, "ci16_le").tofile(path := tmp_path / "r.cs16")
    with pytest.raises(InputError, match=r"nothing states the sample rate .* --sample-rate-hz"):
        modem.rx(path)
    assert payloads_of(path, sample_rate_hz=2.006e6) == payloads


def test_memory_does_not_grow_with_the_recording(tmp_path, rng):
    _, samples = link(rng, 10e6, 2e6, frames=10)
    path = sigmf_pair(tmp_path, samples, "ci8", 10e6)
    rx(path)
    (tmp_path / "take.sigmf-data").write_bytes(stored(samples, "ci8").tobytes() * 200)
    tracemalloc.start()
    good = sum(found.loss is None for found in modem.rx(path, notify=print))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert good == 2000
    assert peak_bytes < 15e6  # the samples alone would take 94 MB


def test_the_command_takes_a_description_and_keeps_notes_out_of_its_json(tmp_path, rng):
    payloads, samples = link(rng, 3.3e6, -700e3, frame_bytes=8, frames=1200)
    stored(samples, "ci16_be").tofile(tmp_path / "r.bin")
    options = ["--datatype", "ci16_be", "--sample-rate-hz", "3.3e6", "--offset-hz", "-700e3"]
    wavfile.write(tmp_path / "r.wav", 3_300_000, stored(samples, "ci16_le").reshape(-1, 2))
    for arguments in (["r.bin", *options], ["r.wav"]):
        frames = overheard_json("modem", "rx", *arguments, cwd=tmp_path)["frames"]
        assert [frame["sha256"] for frame in frames] == [
            hashlib.sha256(each).hexdigest() for each in payloads
        ]


def test_the_command_refuses_to_annotate_an_archive_before_any_result(tmp_path, rng):
    sigmf.fromfile(sigmf_pair(tmp_path, link(rng)[1])).tofile(tmp_path / "packed.sigmf")
    done = overheard("modem", "rx", "packed.sigmf", "--annotate", cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "cannot be annotated" in done.stderr


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("take", {"sample_rate_hz": 1.024e6}, "1024000 S/s cannot hold the signal"),
        ("take", {"sample_rate_hz": float("nan")}, "sample rate must be above 0"),
        ("take", {"offset_hz": 915e6}, "counts from the recording's centre"),
        ("take", {"datatype": "ri16_le"}, "real-valued"),
        ("take", {"channel": 1}, "no channel 1"),
        ("notes.txt", {}, "nothing states the datatype or sample rate"),
        ("gone.wav", {}, r"cannot read \S*gone.wav: No such file"),
        ("", {}, "is a directory"),
    ],
)
def test_what_cannot_be_read_is_refused_at_once(tmp_path, rng, name, options, cause):
    sigmf_pair(tmp_path, link(rng)[1])
    (tmp_path / "notes.txt").write_text("not samples\n" * 100)
    with pytest.raises(InputError, match=cause):
        modem.rx(tmp_path / name, **options)
