import json
import resource
import tracemalloc

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st
from modem_channel import white_noise

from radio.modem.transmitter import modulate
from radio.playback.annotation import annotate_frames
from radio.recording import RecordingError, RecordingWriter, read_blocks

SAMPLES = white_noise(np.random.default_rng(0), 100_001, 0.01)


def record(folder, samples=SAMPLES, **fields):
    path = folder / "take.sigmf-meta"
    with RecordingWriter(path, "a test", overwrite=True) as writer:
        writer.write(samples)
    metadata = json.loads(path.read_text())
    metadata["global"] |= {f"core:{key}": value for key, value in fields.items()}
    path.write_text(json.dumps(metadata))
    return path


def read(path):
    return np.concatenate(list(read_blocks(path)))


def test_sigmf_reads_and_validates_what_was_written(tmp_path):
    with RecordingWriter(tmp_path / "take.v2", "für später") as writer:
        writer.write(SAMPLES[:7])
        writer.write(SAMPLES[7:].astype(np.complex128))
        writer.annotate(np.int64(500), 10, "late", "b")
        writer.annotate(3, 20, "early", "a")
    peer = sigmf.fromfile(tmp_path / "take.v2.sigmf-meta")
    peer.validate()
    np.testing.assert_array_equal(peer.read_samples(), SAMPLES)
    assert [annotation["core:label"] for annotation in peer.get_annotations()] == ["early", "late"]
    assert peer.get_global_field("core:description") == "für später"


def test_a_recording_that_was_never_closed_opens_even_with_half_a_sample(tmp_path):
    writer = RecordingWriter(tmp_path / "take.sigmf-meta", "killed")
    assert list(read_blocks(tmp_path / "take.sigmf-meta")) == []
    writer.write(SAMPLES[:50])
    sigmf.fromfile(tmp_path / "take.sigmf-meta").validate()
    with (tmp_path / "take.sigmf-data").open("ab") as data:
        data.write(b"123")
    np.testing.assert_array_equal(read(tmp_path / "take.sigmf-meta"), SAMPLES[:50])
    writer.close()


def test_integers_are_scaled_as_sigmf_scales_them(tmp_path):
    path = record(tmp_path, datatype="ci16_le")
    np.arange(-32768, 32768).astype("<i2").tofile(tmp_path / "take.sigmf-data")
    np.testing.assert_array_equal(read(path), sigmf.fromfile(path).read_samples())


def test_reading_takes_bounded_memory(tmp_path):
    path = record(tmp_path, np.zeros(4_000_000, np.complex64))
    tracemalloc.start()
    count = sum(len(block) for block in read_blocks(path))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 4_000_000
    assert peak_bytes < 2e6


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"sample_rate": "fast"}, 'sample_rate must be a number, but is "fast"'),
        ({"sample_rate": -1}, "sample rate must be above 0"),
        ({"datatype": "rf32_le"}, "rf32_le, which is real-valued"),
        ({"datatype": "cf16_le"}, "must be a complex SigMF type .* 'cf16_le'"),
        ({"datatype": None}, "nothing states how the samples"),
        ({"num_channels": 0}, "num_channels must be 1 to"),
        ({"trailing_bytes": -4}, "trailing_bytes must not be negative"),
        ({"dataset": "elsewhere.bin"}, "elsewhere.bin"),
    ],
)
def test_unusable_recordings_are_refused_before_any_block(tmp_path, fields, cause):
    with pytest.raises(RecordingError, match=cause):
        read_blocks(record(tmp_path, **fields))


def test_missing_and_broken_files_are_named(tmp_path):
    path = record(tmp_path)
    (tmp_path / "take.sigmf-data").unlink()
    with pytest.raises(RecordingError, match=r"take\.sigmf-data is missing"):
        read_blocks(path)
    path.write_text("{")
    with pytest.raises(RecordingError, match="not JSON"):
        read_blocks(path)
    with pytest.raises(RecordingError, match=r"cannot read .*other\.sigmf-meta"):
        read_blocks(tmp_path / "other.sigmf-meta")


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from(["datatype", "sample_rate", "num_channels", "dataset", "offset"]), JSON_VALUES)
def test_any_value_of_a_field_is_read_rightly_or_refused(tmp_path_factory, key, value):
    path = record(tmp_path_factory.mktemp("fields"), SAMPLES[:9], **{key: value})
    try:
        samples = read(path)
    except RecordingError as error:
        assert "take.sigmf-meta" in str(error)
    else:
        channels = round(float(value)) if key == "num_channels" and value is not None else 1
        np.testing.assert_array_equal(samples, SAMPLES[: 9 // channels * channels : channels])


def test_an_existing_recording_is_kept(tmp_path):
    path = record(tmp_path)
    with pytest.raises(RecordingError, match="already exists"):
        RecordingWriter(path, "again")
    np.testing.assert_array_equal(read(path), SAMPLES)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_overwritten_recording_stays_whole_until_the_new_one_is(tmp_path):
    path = record(tmp_path, SAMPLES[:50])
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), RecordingWriter(path, "new", overwrite=True) as writer:
        writer.write(SAMPLES[50:70])
        assert before.items() <= contents(tmp_path).items()  # what a kill would leave
        raise KeyboardInterrupt
    assert contents(tmp_path) == before
    record(tmp_path, SAMPLES[50:70])
    np.testing.assert_array_equal(read(path), SAMPLES[50:70])
    assert contents(tmp_path).keys() == before.keys()


@pytest.mark.parametrize("full", ["data", "metadata"])
def test_a_full_disk_leaves_the_old_recording(tmp_path, full):
    path = record(tmp_path, SAMPLES[:50])
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        try:
            with RecordingWriter(path, "new", overwrite=True) as writer:
                resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
                writer.write(SAMPLES if full == "data" else SAMPLES[:9])
                writer.annotate(0, 1, "long", "x" * 20_000)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_frames_are_annotated_once_beside_the_users_annotations(tmp_path):
    good, bad = modulate(b"good", 16), modulate(bytes(99), 4)
    bad[400:] = 0
    with RecordingWriter(tmp_path / "take", "two bursts") as writer:
        writer.write(0.1 * np.concatenate([np.zeros(300), good, bad]))
        writer.annotate(400, 1, "mine", "")
    assert annotate_frames(tmp_path / "take") == annotate_frames(tmp_path / "take") == 2
    peer = sigmf.fromfile(tmp_path / "take")
    peer.validate()
    keys = ("core:sample_start", "core:sample_count", "core:label")
    assert [tuple(annotation[key] for key in keys) for annotation in peer.get_annotations()] == [
        (300, len(good), "frame"),
        (400, 1, "mine"),
        (300 + len(good), len(bad), "lost: crc"),
    ]
