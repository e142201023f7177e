from hypothesis import given
from hypothesis import strategies as st

from mac.frames import Feedback, Packet, Report, SuData, decode, encode
from mac.observation import Arq, Cqi

nodes, slots, shorts = st.integers(0, 63), st.integers(0, 2**31 - 1), st.integers(0, 2**16 - 1)
cqis = st.sampled_from([Cqi.GOOD, Cqi.BAD])
frames = st.one_of(
    st.builds(Packet, nodes, shorts),
    st.builds(SuData, nodes),
    st.builds(Feedback, nodes, slots, st.sampled_from(list(Arq)[:4]), cqis, st.just(False)),
    st.builds(Feedback, nodes, slots, st.just(Arq.ACK), cqis, st.just(True)),
    st.builds(
        Report, nodes, slots, shorts, st.floats(width=16, allow_nan=False), st.booleans(), st.booleans()
    ),
)


@given(frames, st.binary(max_size=20))
def test_a_frame_survives_its_bytes_and_any_payload(frame, payload):
    decoded = decode(encode(frame) + payload)
    assert (type(decoded), decoded) == (type(frame), frame)


@given(frames, st.data())
def test_a_cut_frame_is_no_frame(frame, data):
    assert decode(encode(frame)[: data.draw(st.integers(0, len(encode(frame)) - 1))]) is None


@given(st.binary(min_size=7, max_size=7))
def test_foreign_bytes_are_refused_or_mean_exactly_what_they_say(payload):
    frame = decode(payload)
    assert frame is None or payload.startswith(encode(frame))


def test_the_bytes_on_the_air():
    assert encode(Feedback(1, 258, Arq.NACK, Cqi.BAD)) == bytes([0b10_000001, 2, 1, 0, 0, 2, 1])
