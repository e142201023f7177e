"""Takes one burst through the IQ channel and the real receiver, in this process."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mac.frames import Frame, encode
from mac.own_bursts import Reading, reading_of
from mac.sensing import LeadInSensor, energy_db
from mac.slot_plan import GOOD_CQI_ESN0_DB, LEAD_IN_ESN0_DB, Setting, SlotPlan
from mac.sync.emulator import MIN_CORRECTION_SAMPLES
from mac.trains import TrainMaker
from radio.frontend import Samples
from radio.modem.chirp_meter import ChirpMeter
from radio.modem.receiver import Receiver
from radio.modem.transmitter import modulate
from radio.seeding import stream
from radio.units import tx_amplitude
from sim_backend.iq.channel import IqChannel
from sim_backend.iq.propagation import Clocks
from sim_backend.network import Network
from sim_backend.slot.budget import Rivals
from sim_backend.slot.route import Kind, Route

_BEACON = "pu-rx"


class ModemTrials:
    """A trial meets the noise, fades and interference that `zmq` has in that slot. None affects the next."""

    def __init__(
        self, network: Network, plan: SlotPlan, frames: Mapping[str, Frame], sensor: LeadInSensor | None
    ) -> None:
        self._network, self._plan, self._frames, self._sensor = network, plan, frames, sensor
        self._channel = IqChannel(replace(network, dropouts=()))
        self._receiver, self._chirp_meter = Receiver(), ChirpMeter(plan.chirp)
        self._makers = {name: TrainMaker(stream(network.seed, f"payloads {name}")) for name in network.nodes}
        self._clocks: dict[tuple[str, str], Clocks] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is built afresh, which spares it megabytes of working memory."""
        return ModemTrials, (self._network, self._plan, self._frames, self._sensor)

    def reading(self, route: Route, slot: int, setting: Setting, rivals: Rivals, frames: int) -> Reading:
        if route.kind is Kind.DATA:
            return self._data(route, slot, ((route.source, setting, frames), *rivals))
        amplitude = tx_amplitude(setting.power_dbm)
        if route.kind is Kind.CONTROL:
            payload = encode(self._frames[route.source])
            burst = modulate(payload, setting.modulation_order, amplitude)
            receptions = self._receiver.flush(self._heard(route, slot, {route.source: burst}))
            arrived = any(reception.payload == payload for reception in receptions)
            return Reading(int(arrived), math.nan, 0)
        return self._chirp(route, slot, self._plan.chirp.waveform * np.float32(amplitude))

    def _data(self, route: Route, slot: int, trains: Rivals) -> Reading:
        bursts = {
            name: self._makers[name].train(slot, self._frames[name], frames, setting)
            for name, setting, frames in trains
        }
        self._receiver.reset(-self._plan.margin)
        receptions = self._receiver.flush(self._heard(route, slot, bursts, len(bursts[route.source])))
        return reading_of(receptions, self._frames[route.source], self._plan, slot, data_start=0)

    def _chirp(self, route: Route, slot: int, chirp: Samples) -> Reading:
        edge = 2 * self._plan.margin
        window = self._heard(route, slot, {route.source: chirp})[edge:-edge]
        if route.kind is Kind.SENSING:
            assert self._sensor is not None
            return Reading(int(self._sensor.is_busy(window)), energy_db(window), 0)
        least_db = LEAD_IN_ESN0_DB if route.kind is Kind.LEAD_IN else GOOD_CQI_ESN0_DB
        return Reading(int(self._chirp_meter.esn0_db(window) >= least_db), math.nan, 0)

    def _heard(self, route: Route, slot: int, bursts: dict[str, Samples], samples: int = 0) -> Samples:
        """The route's span with its margins, or only its first `samples`."""
        sink, margin = route.sink, self._plan.margin
        start = slot * self._plan.slot_samples + route.span.start
        placed = {name: (self._start_at(name, sink, start), burst) for name, burst in bursts.items()}
        return self._channel.render_only(
            placed, sink, start - margin, (samples or route.span.samples) + 2 * margin
        )

    def _start_at(self, source: str, sink: str, start: int) -> int:
        """Where `source`, by its own count, starts a burst that `sink` expects at `start`."""
        if (source, sink) not in self._clocks:
            self._clocks[source, sink] = Clocks(self._network.nodes[source], self._network.nodes[sink])
        late = self._late_samples(source, start) - self._late_samples(sink, start)
        return max(self._clocks[source, sink].at_source(start) + round(late), 0)

    def _late_samples(self, name: str, start: int) -> float:
        """A node keeps time by the beacon, which is delayed, and follows its drift only in steps."""
        if name == _BEACON:
            return 0.0
        nodes, epoch = self._network.nodes, self._network.epoch_at(start)
        delay = round(epoch.links[_BEACON, name].delay_samples)
        drift = start * (nodes[name].clock_offset_ppm - nodes[_BEACON].clock_offset_ppm) * 1e-6
        return delay * (delay >= MIN_CORRECTION_SAMPLES) - math.fmod(drift, MIN_CORRECTION_SAMPLES)
