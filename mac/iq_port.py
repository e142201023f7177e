"""Moves frames over a front end, and keeps a node's slots in step with the beacon."""

import math
from typing import NamedTuple

import numpy as np

from mac.frames import Feedback, Frame, Packet, SuData, decode, encode
from mac.logs import LoggingRole
from mac.own_bursts import reading_of
from mac.slot_plan import CONTROL_ORDER, Setting, SlotPlan, Span
from mac.trains import TrainMaker
from radio.frontend import FrontEnd, Samples
from radio.modem.chirp_meter import ChirpMeter
from radio.modem.receiver import Receiver, Reception
from radio.modem.transmitter import modulate
from radio.units import tx_amplitude

# The modem places a burst to about a sample, so a smaller error is not drift.
MIN_CORRECTION_SAMPLES = 2


class Heard(NamedTuple):
    """What the modem made of some bursts. The last two are as in `Reading`, and for the data phase only."""

    frames: list[Frame]  # anyone's
    snr_db: float  # of the node's own sender
    loss: int


class Sync(NamedTuple):
    """All that a port carries from the end of one slot into the next."""

    origin: int
    slots_since_beacon: int
    heard_samples: int  # from the start of the slot


class IqPort:
    """Spans count from the start of `slot`, which the station sets.

    A node that has not heard the beacon for longer than its clock can be trusted falls silent, and
    searches all that it hears until it finds the beacon again.
    """

    def __init__(
        self, front_end: FrontEnd, plan: SlotPlan, role: LoggingRole, payloads: np.random.Generator
    ) -> None:
        self.slot = 0
        self._front_end, self._plan, self._role = front_end, plan, role
        self._trains = TrainMaker(payloads)
        self._receiver, self._chirp_meter = Receiver(), ChirpMeter(plan.chirp)
        self._chirps: dict[float, Samples] = {}
        self._is_beacon = role.role == "pu-rx" and role.index == 0
        self._sender = Packet(role.index, 0) if role.role == "pu-rx" else SuData(role.index)
        self._origin = 0
        self._last_beacon_slot = 0
        self._heard = np.zeros(0, np.complex64)
        self._heard_from = self._heard_until = self._sent_until = 0

    @property
    def locked(self) -> bool:
        return self._is_beacon or self.slot - self._last_beacon_slot <= self._plan.holdover_slots

    def start_at(self, slot: int, origin: int) -> None:
        """For a run that goes on from `slot`, by which the node's count has drifted by `origin`."""
        self.slot = self._last_beacon_slot = slot
        self._origin = origin
        self._heard_until = max(self._index(-self._plan.slot_samples), 0)

    @property
    def sync(self) -> Sync:
        since_beacon = 0 if self._is_beacon else self.slot - self._last_beacon_slot
        return Sync(self._origin, since_beacon, self._heard_until - self._index(0))

    def restore(self, slot: int, sync: Sync) -> None:
        """Puts the port as it was at the end of `slot`."""
        self.slot, self._origin, self._last_beacon_slot = slot, sync.origin, slot - sync.slots_since_beacon
        self._heard_until = self._index(sync.heard_samples)

    def begin_slot(self) -> None:
        """Spoil the slot if the node cannot send in it."""

    def vouch(self) -> None:
        """Tell the others that this node's part of the slot is sound. On the emulator it always is."""

    def check_others(self) -> None:
        """Spoil the slot unless the others have vouched for it."""

    def send_chirp(self, span: Span, power_dbm: float) -> None:
        if power_dbm not in self._chirps:
            self._chirps[power_dbm] = self._plan.chirp.waveform * np.float32(tx_amplitude(power_dbm))
        self._send(span, self._chirps[power_dbm])

    def send_control(self, span: Span, frame: Frame, power_dbm: float) -> None:
        self._send(span, modulate(encode(frame), CONTROL_ORDER, tx_amplitude(power_dbm)))

    def send_data(self, frame: Frame, copies: int, setting: Setting) -> None:
        self._send(self._plan.data, self._trains.train(self.slot, frame, copies, setting))

    def listen(self, first: Span, last: Span) -> None:
        """Wait for the samples that hold these bursts and all between them."""
        start = self._index(first.start - self._plan.margin) if self.locked else 0
        start = max(start, self._heard_until)
        stop = max(self._index(last.stop + self._plan.margin), start)
        self._heard, intact = self._front_end.receive(start, stop - start)
        self._heard_from, self._heard_until = start, stop
        self._role.spoiled |= not intact

    def chirp_window(self, span: Span) -> Samples:
        """The middle of a chirp, which holds nothing else however the node's timing errs."""
        start = self._index(span.start + self._plan.margin) - self._heard_from
        window = self._heard[max(start, 0) : max(start + self._plan.window_samples, 0)]
        complete = len(window) == self._plan.window_samples
        return window if complete else np.zeros(self._plan.window_samples, np.complex64)

    def chirp_esn0_db(self, span: Span) -> float:
        return self._chirp_meter.esn0_db(self.chirp_window(span))

    def demodulate(self, first: Span, last: Span) -> Heard:
        """From the first of these bursts to the last."""
        start, stop = self._heard_from, self._heard_until
        if self.locked:
            start = max(start, self._index(first.start - self._plan.margin))
            stop = max(start, self._index(last.stop + self._plan.margin))
        receptions, frames = self._receptions(start, stop), []
        for reception in receptions:
            if (frame := decode(reception.payload or b"")) is not None:
                frames.append(frame)
                if isinstance(frame, Feedback) and frame.node == 0:
                    self._follow_beacon(frame.slot, reception.start)
        if first != self._plan.data:
            return Heard(frames, math.nan, 0)
        _, snr_db, loss = reading_of(
            receptions, self._sender, self._plan, self.slot, self._index(first.start)
        )
        # In the logs' precision, so that a replay rounds it for the report as the receiver did.
        return Heard(frames, float(np.float32(snr_db)), loss)

    def _receptions(self, start: int, stop: int) -> list[Reception]:
        self._receiver.reset(start)
        samples = self._heard[start - self._heard_from : stop - self._heard_from]
        return self._receiver.flush(samples)

    def _follow_beacon(self, slot: int, start: int) -> None:
        self._last_beacon_slot = self.slot
        origin = start - self._plan.feedback[0].start - slot * self._plan.slot_samples
        if abs(origin - self._origin) >= MIN_CORRECTION_SAMPLES:
            self._origin = origin

    def _send(self, span: Span, samples: Samples) -> None:
        start = self._index(span.start)
        if self._can_send(start):
            self._front_end.send(start, samples)
            self._sent_until = start + len(samples)
        else:
            self._role.spoiled = True

    def _can_send(self, start: int) -> bool:
        earliest = max(self._heard_until + self._front_end.lead_samples, self._sent_until)
        return start >= earliest and (self._is_beacon or self.locked)

    def _index(self, offset: int) -> int:
        return self._origin + self.slot * self._plan.slot_samples + offset
