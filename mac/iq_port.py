"""Moves a node's frames and chirps through the modem. Its sync says where they lie in the samples."""

import math
from typing import NamedTuple

import numpy as np

from mac.frames import Frame, Packet, SuData
from mac.own_bursts import reading_of
from mac.slot_plan import Setting, Span
from mac.sync.synchroniser import Synchroniser
from mac.trains import TrainMaker
from radio.frontend import Samples
from radio.modem.chirp_meter import ChirpMeter
from radio.units import tx_amplitude


class Heard(NamedTuple):
    """What the modem made of some bursts. The last two are as in `Reading`, and for the data phase only."""

    frames: list[Frame]  # anyone's
    snr_db: float  # of the node's own sender
    loss: int


class IqPort:
    """Spans count from the start of `slot`. The station sets that, and then calls `begin_slot`."""

    def __init__(self, sync: Synchroniser, payloads: np.random.Generator) -> None:
        self._sync, self._plan = sync, sync.plan
        self._trains, self._chirp_meter = TrainMaker(payloads), ChirpMeter(sync.plan.chirp)
        self._chirps: dict[float, Samples] = {}
        role, index = sync.node
        self._sender = Packet(index, 0) if role == "pu-rx" else SuData(index)

    @property
    def slot(self) -> int:
        return self._sync.slot

    @slot.setter
    def slot(self, slot: int) -> None:
        self._sync.slot = slot

    @property
    def locked(self) -> bool:
        return self._sync.locked

    @property
    def invalid(self) -> bool:
        return self._sync.invalid

    @property
    def unheard(self) -> int:
        return self._sync.unheard

    def begin_slot(self) -> None:
        self._sync.begin_slot()

    def send_marker(self) -> None:
        self._sync.send_marker()

    def check_markers(self) -> None:
        self._sync.check_markers()

    def send_chirp(self, span: Span, power_dbm: float) -> None:
        if power_dbm not in self._chirps:
            self._chirps[power_dbm] = self._plan.chirp.waveform * np.float32(tx_amplitude(power_dbm))
        self._sync.send(span, self._chirps[power_dbm])

    def send_control(self, span: Span, frame: Frame, power_dbm: float) -> None:
        self._sync.answer(span, frame, power_dbm)

    def send_data(self, frame: Frame, copies: int, setting: Setting) -> None:
        self._sync.send(self._plan.data, self._trains.train(self._sync.slot, frame, copies, setting))

    def listen(self, first: Span, last: Span) -> None:
        """Wait for the samples that hold these bursts and all between them."""
        self._sync.listen(first, last)

    def chirp_window(self, span: Span) -> Samples:
        """The middle of a chirp, which holds nothing else however the node's timing errs."""
        start, count = self._sync.index(span.start + self._plan.margin), self._plan.window_samples
        window = self._sync.capture.between(start, start + count)
        return window if len(window) == count else np.zeros(count, np.complex64)

    def chirp_esn0_db(self, span: Span) -> float:
        return self._chirp_meter.esn0_db(self.chirp_window(span))

    def demodulate(self, first: Span, last: Span) -> Heard:
        """From the first of these bursts to the last."""
        sync = self._sync
        receptions, frames = sync.demodulate(first, last)
        if first != self._plan.data:
            return Heard(frames, math.nan, 0)
        _, snr_db, loss = reading_of(receptions, self._sender, self._plan, sync.slot, sync.index(first.start))
        # In the logs' precision, so that a replay rounds it for the report as the receiver did.
        return Heard(frames, float(np.float32(snr_db)), loss)
