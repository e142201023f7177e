import struct
import subprocess
import sys

import numpy as np
import pytest
from emulation import random_samples
from hypothesis import given
from hypothesis import strategies as st

from sim_backend.iq.propagation import REACH_SAMPLES
from sim_backend.zmq_link import wire
from sim_backend.zmq_link.address import checked_address
from sim_backend.zmq_link.wire import Kind, Transfer, WireError

indices = st.integers(0, wire.MAX_INDEX)
bursts = st.lists(
    st.tuples(indices, st.integers(0, 9).map(lambda count: random_samples(count, 1))), max_size=3
)
transfers = st.builds(
    Transfer,
    indices,
    indices,
    st.integers(0, wire.MAX_BLOCK_SAMPLES),
    bursts,
    st.lists(st.binary(max_size=9), max_size=3),
    st.text(max_size=9),
)


def comparable(transfer):
    return transfer._replace(bursts=[(start, samples.tobytes()) for start, samples in transfer.bursts])


@given(transfers)
def test_a_transfer_comes_back_whole(transfer):
    message = wire.pack_transfer(Kind.RECEIVE, transfer)
    assert wire.kind_of(message) is Kind.RECEIVE
    assert comparable(wire.unpack_transfer(message)) == comparable(transfer)


@given(st.lists(st.tuples(st.integers(0, 499), st.binary(max_size=9)), min_size=1, max_size=5))
def test_a_bundle_comes_back_whole_and_is_refused_with_a_frame_more_or_less(messages):
    frames = wire.pack_bundle(messages)
    assert wire.unpack_bundle(frames) == messages
    for spoiled in (frames[:-1], [*frames, b""]):
        with pytest.raises(WireError):
            wire.unpack_bundle(spoiled)


def test_the_layout_is_the_documented_one():
    message = wire.pack_transfer(
        Kind.RECEIVE, Transfer(30, 5, 15, [(7, np.array([1 + 2j], np.complex64))], [b"hi"])
    )
    assert message == b"OH\x01\x03" + struct.pack("<IqqII qqff I2s", 1, 30, 5, 15, 1, 7, 1, 1, 2, 2, b"hi")
    assert wire.pack_samples(9, np.array([3j], np.complex64)) == b"OH\x01\x08" + struct.pack(
        "<Iqff", 1, 9, 0, 3
    )


@given(transfers)
def test_every_truncation_is_refused(transfer):
    message = wire.pack_transfer(Kind.SEND, transfer._replace(reason=""))
    for length in range(len(message)):
        with pytest.raises(WireError):
            wire.unpack_transfer(message[:length])


@given(transfers, st.integers(0, 255))
def test_a_damaged_message_is_refused_or_within_limits(transfer, byte):
    message = wire.pack_transfer(Kind.SEND, transfer)
    for place in range(len(message)):
        damaged = message[:place] + bytes([byte]) + message[place + 1 :]
        try:
            wire.kind_of(damaged)
            read = wire.unpack_transfer(damaged)
        except WireError:
            continue
        assert 0 <= read.start <= wire.MAX_INDEX and read.wanted <= wire.MAX_BLOCK_SAMPLES
        assert sum(samples.nbytes for _, samples in read.bursts) < len(damaged)


@pytest.mark.parametrize(
    "change", [lambda message: message[:-1], lambda message: message + b"0", lambda _: b"OH"]
)
def test_samples_of_the_wrong_length_are_refused(change):
    with pytest.raises(WireError, match="length"):
        wire.unpack_samples(change(wire.pack_samples(0, random_samples(3, 1))))


def test_a_message_at_every_limit_fits():
    piece = np.zeros(wire.MAX_BLOCK_SAMPLES // wire.MAX_BURSTS, np.complex64)
    transfer = Transfer(
        0, 0, 0, [(0, piece)] * wire.MAX_BURSTS, [bytes(wire.MAX_NOTE_BYTES)], "é" * wire.MAX_TEXT_BYTES
    )
    message = wire.pack_transfer(Kind.ABORT, transfer)
    assert wire.kind_of(message) is Kind.ABORT
    assert wire.unpack_transfer(message).reason == "é" * (wire.MAX_TEXT_BYTES // 2)


def test_the_lead_covers_the_interpolator():
    assert REACH_SAMPLES <= wire.LEAD_SAMPLES <= 12


@pytest.mark.parametrize("address", ["ipc:///tmp/a", "ipc://a", "tcp://127.0.0.1:5555", "tcp://[::1]:1"])
def test_local_addresses_pass(address):
    assert checked_address(address) == address


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("tcp://*:5555", "not loopback"),
        ("tcp://0.0.0.0:5555", "not loopback"),
        ("tcp://192.0.2.1:5555", "not loopback"),
        ("tcp://127.0.0.1.invalid:5555", "not loopback"),
        ("tcp://127.0.0.1:1;192.0.2.1:5555", "not loopback"),
        ("tcp://127.0.0.1", "needs a port"),
        ("tcp://localhost:0", "needs a port"),
        ("tcp://localhost:65536", "needs a port"),
        ("127.0.0.1:5555", "not an address"),
        ("inproc://a", "not an address"),
        ("ipc://", "not an address"),
        ("ipc:///" + "a" * 200, "too long"),
    ],
)
def test_other_addresses_are_refused_by_their_text_alone(address, cause):
    with pytest.raises(ValueError, match=cause):
        checked_address(address)


def test_a_node_and_a_scenario_load_no_numba():
    modules = "sim_backend.zmq_link.frontend, sim_backend.zmq_link.flowgraph, sim_backend.presets"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; sys.exit('numba' in sys.modules)"], check=True
    )


def test_a_message_that_an_interrupt_cut_down_to_its_address_is_refused():
    with pytest.raises(wire.WireError, match="ends too soon"):
        wire.unpack_bundle([])
