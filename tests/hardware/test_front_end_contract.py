"""One contract, on the ZMQ front end and on each kind of virtual radio through its real library."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import numpy as np
import pytest
from virtual_radios import bench_file, served

from overheard.running.rendezvous import private_address
from overheard.wiring.radios.transmitting import streaming
from radio.frontend import FrontEndError
from radio.modem.receiver import receive_all
from radio.modem.transmitter import modulate
from radio.streaming.shared import SharedRadio
from radio.streaming.threads import in_threads
from radio.units import tx_amplitude
from sim_backend.network import Epoch, Link, Network, Node
from sim_backend.zmq_link.broker import Broker
from sim_backend.zmq_link.frontend import ZmqFrontEnd

TURNAROUND = 60_000
LATER = 400_000  # by when both ends are up
KINDS = {
    "zmq": None,
    "pluto": ("virtual-pluto-pair", "pluto", {}),
    "soapy-timed": ("virtual-pluto-pair", "soapy", {"mtu_samples": 333}),
    "soapy-streaming": ("virtual-pluto-pair", "soapy", {"hardware_time": False, "mtu_samples": 4096}),
}


def ignore(*_):
    pass


@contextmanager
def zmq_ends():
    network = Network(0, {"a": Node(), "b": Node()}, (Epoch(0, {("a", "b"): Link(), ("b", "a"): Link()}),))
    terms = {"fingerprint": "", "join_s": 60, "on_wait": ignore}
    with (
        private_address() as address,
        Broker(network, address, stall_s=60, on_start=ignore, on_note=ignore, **terms) as broker,
        ThreadPoolExecutor(1) as pool,
    ):
        pool.submit(broker.serve)
        yield [partial(ZmqFrontEnd, address, name, block_samples=1 << 17, **terms) for name in "ab"]


@contextmanager
def radio_ends(folder, profile, device, virtual):
    crystals = {"crystal_ppm": {"transmitters": 0, "receivers": 0}}
    with (
        served(bench_file(folder, profile, virtual | crystals, device=device)) as (_, rig, radios),
        ExitStack() as opened,
    ):
        stop, jobs, ends = threading.Event(), {}, []

        def pump(shared, closer):
            with closer:
                shared.pump(stop)

        for name in rig.roles:
            closer = opened.enter_context(ExitStack())
            shared = SharedRadio(
                closer.enter_context(streaming(rig, name, radios.address(name), TURNAROUND)), 60
            )
            ends.append(lambda end=shared.front_end(name): end)  # noqa: B008
            jobs[name] = partial(pump, shared, closer)
        with in_threads(jobs, stop, radios.release):
            yield ends


@pytest.fixture(params=KINDS)
def converse(request, tmp_path):
    """Runs two scripts, each with a front end, and returns what they return."""

    def play(script, open_end):
        with closing(open_end()) as end:
            return script(end)

    def run(*scripts):
        kind = KINDS[request.param]
        with (
            zmq_ends() if kind is None else radio_ends(tmp_path, *kind) as ends,
            ThreadPoolExecutor(2) as pool,
        ):
            return list(pool.map(play, scripts, ends))

    return run


def burst(text, power_dbm=17):
    return modulate(text.ljust(400), 16) * np.float32(tx_amplitude(power_dbm))


def frames_in(end, start, count):
    samples, intact = end.receive(start, count)
    assert intact and samples.dtype == np.complex64 and samples.shape == (count,)
    return {
        heard.payload.strip(): heard._replace(start=start + heard.start)
        for heard in receive_all([samples])
        if heard.payload and len(heard.payload) == 400
    }


def test_lone_bursts_air_whole_at_their_samples_and_levels_even_across_blocks(converse):
    starts = [LATER + number * 21_111 for number in range(12)]

    def send(end):
        for number, start in enumerate(starts):
            end.send(start, burst(b"%d" % number, 17 - number))
        # Closing at once must still air them all.

    _, heard = converse(send, lambda end: frames_in(end, 0, 2 * LATER))
    assert list(heard) == [b"%d" % number for number in range(12)]
    assert np.ptp([frame.start - start for frame, start in zip(heard.values(), starts, strict=True)]) <= 1
    # 17 dBm over 100 dB is 28 dB above the noise floor of -60 dBFS.
    assert [frame.level_dbfs for frame in heard.values()] == pytest.approx(-32 - np.arange(12), abs=0.6)


def test_an_answer_at_the_stated_lead_lands_on_its_sample(converse):
    step, delay = 47_111, 200_000

    def ask(end):
        end.send(LATER, burst(b"question"))
        return frames_in(end, LATER + delay // 2, delay)[b"answer"].start

    def answer(end):
        position, heard = 0, {}
        while b"question" not in heard:
            assert position < 2 * LATER
            heard, position = frames_in(end, position, step), position + step
        assert 0 <= end.lead_samples <= TURNAROUND
        end.send(position + end.lead_samples, burst(b"at once"))
        end.send(heard[b"question"].start + delay, burst(b"answer"))
        assert end.receive(position, 2 * delay).intact

    assert converse(ask, answer)[0] == pytest.approx(LATER + delay, abs=2)


def test_calls_out_of_order_or_after_closing_are_refused(converse):
    def misuse(end):
        end.send(LATER, burst(b""))
        with pytest.raises(ValueError, match="too late"):
            end.send(LATER + 1, burst(b""))
        assert len(end.receive(1000, 0).samples) == 0
        with pytest.raises(ValueError, match="gone"):
            end.receive(999, 10)
        end.close()
        with pytest.raises(FrontEndError, match="closed"):
            end.receive(1000, 10)

    converse(misuse, ignore)
