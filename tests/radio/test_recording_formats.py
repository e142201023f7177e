import io
import shutil
import struct
import tarfile
import tracemalloc
import wave

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st
from modem_channel import white_noise
from recordings import SIGMF_TYPES, sigmf_pair, stored
from scipy.io import wavfile
from sigmf.convert.wav import wav_to_sigmf

from radio.recording import RecordingError, open_recording

SAMPLES = white_noise(np.random.default_rng(0), 1001, 0.05)


def read(path, **options):
    return np.concatenate([np.zeros(0), *open_recording(path, **options).blocks(size=300)])


def assert_holds(path, expected=SAMPLES, bits=24, **options):
    np.testing.assert_allclose(read(path, **options), expected, rtol=0, atol=2.0 ** (1 - bits))


@pytest.mark.parametrize("datatype", SIGMF_TYPES)
def test_every_complex_type_is_read_as_the_sigmf_library_reads_it(tmp_path, datatype):
    path = sigmf_pair(tmp_path, SAMPLES, datatype, 1.92e6)
    assert_holds(path, bits=8)
    assert_holds(path, sigmf.fromfile(path).read_samples(), bits=22)
    assert open_recording(path).sample_rate_hz == 1.92e6


@pytest.mark.parametrize("name", ["take", "take.sigmf-data"])
def test_either_file_or_the_bare_name_will_do(tmp_path, name):
    sigmf_pair(tmp_path, SAMPLES)
    assert_holds(tmp_path / name)


@pytest.mark.parametrize("ending", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_the_sigmf_librarys_archives_are_read(tmp_path, ending):
    sigmf.fromfile(sigmf_pair(tmp_path, SAMPLES, "ci16_be")).tofile(tmp_path / f"packed{ending}")
    assert_holds(tmp_path / f"packed{ending}", bits=16)
    assert_holds(tmp_path / "packed", bits=16)
    whole = (tmp_path / f"packed{ending}").read_bytes()
    (tmp_path / f"packed{ending}").write_bytes(whole[:3000])
    with pytest.raises(RecordingError, match=r"not a whole tar or zip archive"):
        open_recording(tmp_path / f"packed{ending}")


def test_an_archive_of_several_recordings_or_none_is_refused(tmp_path):
    meta = sigmf_pair(tmp_path, SAMPLES)
    for names, cause in [([], "no .sigmf-meta"), (["a"], "lacks the data"), (["a", "b"], "2 recordings")]:
        with tarfile.open(tmp_path / "all.sigmf", "w") as tar:
            for name in ["._a", *names]:
                tar.add(meta, f"all/{name}.sigmf-meta")
        with pytest.raises(RecordingError, match=cause):
            open_recording(tmp_path / "all.sigmf")


@pytest.mark.parametrize("packing", ["gztar", "zip", "wav"])
def test_long_files_are_not_held_in_memory(tmp_path, packing):
    (tmp_path / "in").mkdir()
    if packing == "wav":
        path = write_24_bits(tmp_path / "long.wav", np.zeros(2_000_000))
    else:
        sigmf_pair(tmp_path / "in", np.zeros(2_000_000))
        path = shutil.make_archive(tmp_path / "long", packing, tmp_path / "in")
    open_recording(path)  # for its imports
    tracemalloc.start()
    count = sum(map(len, open_recording(path).blocks()))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 2_000_000
    assert peak_bytes < 3e6


@given(
    headers=st.dictionaries(st.integers(0, 1000), st.integers(0, 9), max_size=4),
    trailing=st.integers(0, 9),
    channels=st.integers(1, 3),
    first_index=st.sampled_from([0, 5000]),
)
def test_headers_trailers_and_other_channels_are_left_out(
    tmp_path_factory, headers, trailing, channels, first_index
):
    folder = tmp_path_factory.mktemp("dataset")
    captures = [{"sample_start": first_index + at, "header_bytes": size} for at, size in headers.items()]
    fields = {"trailing_bytes": trailing, "num_channels": channels, "offset": first_index}
    meta = sigmf_pair(folder, [], "ci16_le", captures=captures, dataset="take.dat", **fields)
    rows = stored(np.outer(SAMPLES, np.arange(1, channels + 1) / channels), "ci16_le")
    body = b"".join(b"h" * headers.get(index, 0) + row.tobytes() for index, row in enumerate(rows))
    (folder / "take.dat").write_bytes(body + b"t" * trailing)
    assert_holds(meta, SAMPLES / channels, bits=16)
    assert_holds(folder / "take.dat", bits=16, channel=channels - 1)
    with pytest.raises(RecordingError, match=f"no channel {channels}"):
        open_recording(meta, channel=channels)


def test_captures_that_a_cut_file_lacks_are_passed_over(tmp_path):
    captures = [{"sample_start": 0}, {"sample_start": 2000, "header_bytes": 64, "frequency": 1e9}]
    path = sigmf_pair(tmp_path, SAMPLES, captures=captures)
    assert_holds(path)
    assert open_recording(path).stretches() == [range(len(SAMPLES))]


def write_24_bits(path, samples):
    with wave.open(str(path), "wb") as wav:
        wav.setparams((2, 3, 2_400_000, 0, "NONE", ""))
        wav.writeframes(stored(samples, "ci32_le").view("u1").reshape(-1, 4)[:, 1:].tobytes())
    return path


@pytest.mark.parametrize("datatype", ["cu8", "ci16_le", "ci32_le", "cf32_le", "cf64_le"])
def test_scipys_wav_files_are_read(tmp_path, datatype):
    wavfile.write(tmp_path / "take.WAV", 61_440_000, stored(SAMPLES, datatype).reshape(-1, 2))
    assert_holds(tmp_path / "take.WAV", bits=min(int(datatype.partition("_")[0][2:]), 24))
    assert open_recording(tmp_path / "take.WAV").sample_rate_hz == 61.44e6


def test_24_bits_are_read(tmp_path):
    assert_holds(write_24_bits(tmp_path / "take.wav", SAMPLES), bits=23)


def chunk(name, body, size=None, order="<"):
    return name + struct.pack(f"{order}I", len(body) if size is None else size) + body + bytes(len(body) % 2)


@pytest.mark.parametrize("form", ["extra chunks", "RF64", "RIFX", "no length", "endless", "cut short"])
def test_wav_as_sdr_programs_leave_it(tmp_path, form):
    order = ">" if form == "RIFX" else "<"
    data = stored(SAMPLES, "ci16_be" if form == "RIFX" else "ci16_le").tobytes()
    size = {"no length": 0, "RF64": 2**32 - 1, "endless": 2**32 - 1, "cut short": 10**6}.get(form)
    body = chunk(b"fmt ", struct.pack(f"{order}HHIIHH", 1, 2, 2_048_000, 8_192_000, 4, 16), order=order)
    body += chunk(b"auxi", bytes(164), order=order) + chunk(b"data", data, size, order)
    if form == "extra chunks":
        body += chunk(b"LIST", b"INFO" + chunk(b"ISFT", b"an SDR\0"))
    if form == "RF64":
        body = chunk(b"ds64", struct.pack("<QQQI", len(body) + 40, len(data), len(SAMPLES), 0)) + body
    mark = form.encode() if form in ("RF64", "RIFX") else b"RIFF"
    (tmp_path / "take.wav").write_bytes(chunk(mark, b"WAVE" + body, size, order))
    assert_holds(tmp_path / "take.wav", bits=16)


def test_a_wav_file_that_sigmf_converted_is_i_and_q(tmp_path):
    wavfile.write(tmp_path / "take.wav", 2_000_000, stored(SAMPLES, "ci16_le").reshape(-1, 2))
    wav_to_sigmf(tmp_path / "take.wav", tmp_path / "converted", create_ncd=True)
    assert_holds(tmp_path / "converted.sigmf-meta", bits=16)


@given(st.integers(0, 59), st.integers(0, 255), st.integers(0, 100))
def test_a_damaged_wav_file_is_read_or_refused(tmp_path_factory, place, value, length):
    wavfile.write(whole := io.BytesIO(), 2_000_000, stored(SAMPLES[:20], "ci16_le").reshape(-1, 2))
    damaged, path = bytearray(whole.getvalue()), tmp_path_factory.mktemp("wav") / "take.wav"
    damaged[place] = value
    path.write_bytes(damaged[:length])
    try:
        assert len(read(path)) <= length // 2
    except RecordingError as error:
        assert "take.wav" in str(error)


@pytest.mark.parametrize(
    ("suffix", "datatype"),
    [
        *[(suffix, "cf32_le") for suffix in ("cfile", "cf32", "fc32")],
        *[(suffix, "ci16_le") for suffix in ("cs16", "sc16", "CI16")],
        ("cs8", "ci8"),
        ("cu8", "cu8"),
    ],
)
def test_a_raw_files_suffix_gives_its_type_and_no_rate(tmp_path, suffix, datatype):
    stored(SAMPLES, datatype).tofile(path := tmp_path / f"take.{suffix}")
    assert_holds(path, bits=8)
    assert open_recording(path).sample_rate_hz is None


@pytest.mark.parametrize("dtype", ["<c8", "<c16", ">c8"])
def test_numpys_files_are_read(tmp_path, dtype):
    np.save(tmp_path / "take.npy", SAMPLES.astype(dtype))
    assert_holds(tmp_path / "take.npy")


def test_real_samples_are_refused_by_name(tmp_path):
    wavfile.write(tmp_path / "mono.wav", 4_000_000, SAMPLES.real)
    np.save(tmp_path / "real.npy", SAMPLES.real)
    with pytest.raises(RecordingError, match="real-valued WAV"):
        open_recording(tmp_path / "mono.wav")
    with pytest.raises(RecordingError, match="complex numbers, but holds float32"):
        open_recording(tmp_path / "real.npy")
