"""The IQ channel between virtual radios, and the time that they share."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from mac.frames import Feedback, decode
from mac.slot_plan import SlotPlan
from mac.sync.joining import COUNTDOWN_SLOTS
from radio.frontend import Samples
from radio.modem.receiver import Receiver
from radio.units import NOISE_FLOOR_DBFS, SAMPLE_RATE_HZ, TX_FULL_SCALE_DBM, db_to_amplitude, received_dbfs
from sim_backend.iq import kernels
from sim_backend.iq.addressing import clock_rate, phase_step
from sim_backend.iq.channel import IqChannel
from sim_backend.network import Network

FOR_EVER = 1 << 61
# Told of each stretch that a radio airs: its name, its own count of the first sample, and the samples.
Watcher = Callable[[str, int, Samples], None]

_FAINTEST_LEAK_DBFS = NOISE_FLOOR_DBFS - 20


class _TimelineChannel(IqChannel):
    """Its later epochs wait for slot 0, whose place the nodes settle among themselves."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._later_starts = self._epoch_starts[1:]
        del self._epoch_starts[1:]

    def begin_timeline(self, origin: int) -> None:
        self._epoch_starts += [max(origin + start, 0) for start in self._later_starts]


class Air:
    """Indices are in the count of the radio that a call names. Callers hold `changed`.

    On virtual time a radio promises to air nothing more before some index, and a block is rendered once
    all have promised past it. On the wall clock, time itself makes that promise.
    """

    def __init__(
        self,
        network: Network,
        plan: SlotPlan,
        beacon: str,
        paced: bool,
        leakage_dbfs: float,
        first_slot: int = 0,
    ) -> None:
        self.paced, self.network, self.first_slot = paced, network, first_slot
        self.changed = threading.Condition()
        self.watcher: Watcher | None = None
        self.leaking: set[str] = set()
        self.listening: set[str] = set()
        self.slot_zero: int | None = None
        self.bug: Exception | None = None  # what the channel raised, which a driver sees as a broken cable
        self._plan, self._beacon = plan, beacon
        self._channel = _TimelineChannel(network)
        self._promises = dict.fromkeys(network.nodes, FOR_EVER if paced else 0)
        self._rates_hz = {
            name: float(clock_rate(node)) * SAMPLE_RATE_HZ for name, node in network.nodes.items()
        }
        self._leaks = {sink: _leaks_at(network, sink, leakage_dbfs) for sink in network.nodes}
        self._born_s = time.monotonic()
        self._closed = False
        self._receiver = Receiver()

    def wall_index(self, radio: str) -> int:
        return int((time.monotonic() - self._born_s) * self._rates_hz[radio])

    def slot_index(self, slot: float) -> int:
        """Roughly where a slot lies in any radio's count; never, before the nodes have gathered."""
        return FOR_EVER if self.slot_zero is None else self.slot_zero + round(slot * self._plan.slot_samples)

    def promise(self, radio: str, index: int) -> None:
        if not self.paced and index != self._promises[radio]:
            self._promises[radio] = index
            self.changed.notify_all()

    def wait_until(self, radio: str, index: int) -> None:
        """Sleeps on the wall clock; on virtual time a radio's own clock just jumps."""
        while self.paced and not self._closed and (left := index - self.wall_index(radio)) > 0:
            self.changed.wait(left / SAMPLE_RATE_HZ)

    def send(self, radio: str, start: int, samples: Samples) -> None:
        with self._keeping_any_bug():
            self._channel.send(radio, start, samples)
        if self.paced:
            for idle in self._promises.keys() - self.listening:
                self._channel.release(idle, self.wall_index(idle))
        if self.watcher is not None:
            self.watcher(radio, start, samples)

    def overhear(self, radio: str, start: int, samples: Samples) -> None:
        """Reads the beacon's countdown, to learn where slot 0 will be."""
        if self.slot_zero is not None or radio != self._beacon:
            return
        self._receiver.reset(start)
        for reception in self._receiver.flush(samples):
            frame = decode(reception.payload or b"")
            if isinstance(frame, Feedback) and frame.slot > self.first_slot - COUNTDOWN_SLOTS:
                plan = self._plan
                self.slot_zero = reception.start - plan.feedback[0].start - frame.slot * plan.slot_samples
                self._channel.begin_timeline(self.slot_zero - plan.turnaround_samples // 2)
                return

    def render(self, radio: str, start: int, count: int) -> Samples:
        needs = self._channel.needs(radio, start + count)
        self.changed.wait_for(
            lambda: self._closed or all(self._promises[source] >= index for source, index in needs)
        )
        if self._closed:
            return np.zeros(count, np.complex64)
        with self._keeping_any_bug():
            samples = self._channel.render(radio, start, count)
        for source, (amplitude, step) in self._leaks[radio].items():
            if source in self.leaking and (source in self.listening or not self.paced):
                kernels.add_shifted(samples, np.ones(count, np.complex64), amplitude, start, step)
        self._channel.release(radio, start + count)
        return samples

    def close(self) -> None:
        """From now on a read gives silence at once, so that a node which is stopping waits for no other."""
        with self.changed:
            self._closed = True
            self.changed.notify_all()

    @contextmanager
    def _keeping_any_bug(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.bug = self.bug or error
            raise ConnectionError from error


def _leaks_at(network: Network, sink: str, leakage_dbfs: float) -> Mapping[str, tuple[complex, int]]:
    """Each oscillator that can be heard there, as a tone's amplitude and phase step."""
    leaks, receiver = {}, network.nodes[sink]
    for (source, end), link in network.epochs[0].links.items():
        level_dbfs = received_dbfs(TX_FULL_SCALE_DBM + leakage_dbfs - link.path_loss_db)
        if end == sink and level_dbfs > _FAINTEST_LEAK_DBFS:
            offset_hz = network.nodes[source].carrier_offset_hz - receiver.carrier_offset_hz
            leaks[source] = complex(db_to_amplitude(level_dbfs)), phase_step(offset_hz, clock_rate(receiver))
    return leaks
