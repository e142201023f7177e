"""The port on a radio, which does for its node what the emulator does for all: it cuts links and records."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mac.frames import Feedback, Frame, Packet
from mac.iq_port import Heard, IqPort
from mac.logs import node_name
from mac.sensing import MeasuringSensor
from mac.slot_plan import Setting, Span
from mac.sync.beacon import Node
from mac.sync.synchroniser import Synchroniser
from radio.frontend import Samples


class Baseband(NamedTuple):
    """The parts of a scenario's channel that a node makes for itself, as no bench can."""

    # Whether the link from a node is cut, so many samples after slot 0 began.
    is_cut: Callable[[str, int], bool]
    data_loss_db: Callable[[int], float]  # taken off the data bursts of a slot


class RadioPort(IqPort):
    """`sensor` gets the quiet before each slot, and `tap` all that is heard, with its place after slot 0."""

    def __init__(
        self,
        sync: Synchroniser,
        payloads: np.random.Generator,
        baseband: Baseband,
        sensor: MeasuringSensor | None,
        tap: Callable[[int, Samples], None],
    ) -> None:
        super().__init__(sync, payloads)
        self._baseband, self._sensor, self._tap = baseband, sensor, tap
        self._own_pu: Node = ("pu-tx", sync.node[1])

    def send_data(self, frame: Frame, copies: int, setting: Setting) -> None:
        power_dbm = setting.power_dbm - self._baseband.data_loss_db(self._sync.slot)
        super().send_data(frame, copies, setting._replace(power_dbm=power_dbm))

    def listen(self, first: Span, last: Span) -> None:
        super().listen(first, last)
        sync, plan, capture = self._sync, self._plan, self._sync.capture
        before_slot = sync.index(0) - capture.start
        self._tap(sync.slot * plan.slot_samples - before_slot, capture.samples)
        if self._sensor is not None and last == plan.lead_in and not sync.invalid:
            self._sensor.hear_quiet(capture.samples[plan.margin : before_slot])

    def chirp_window(self, span: Span) -> Samples:
        window = super().chirp_window(span)
        return np.zeros_like(window) if self._is_cut(self._own_pu, span) else window

    def demodulate(self, first: Span, last: Span) -> Heard:
        if self._sync.node[0] == "pu-rx" and first == self._plan.data and self._is_cut(self._own_pu, first):
            return Heard([], np.nan, 0)
        frames, snr_db, loss = super().demodulate(first, last)
        return Heard([frame for frame in frames if not self._is_lost(frame)], snr_db, loss)

    def _is_lost(self, frame: Frame) -> bool:
        if isinstance(frame, Feedback) and frame.node < self._plan.pu_count:
            return self._is_cut(("pu-rx", frame.node), self._plan.feedback[frame.node])
        return isinstance(frame, Packet) and self._is_cut(("pu-tx", frame.node), self._plan.data)

    def _is_cut(self, source: Node, span: Span) -> bool:
        position = self._sync.slot * self._plan.slot_samples + span.start
        return self._baseband.is_cut(node_name(*source), position)
