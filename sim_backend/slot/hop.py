"""Whether one kind of burst gets from one node to another in a slot."""

import math
import statistics
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from mac.frames import Frame, make
from mac.logs import LOSSES
from mac.own_bursts import NO_READING, Reading, tells_sender
from mac.sensing import LeadInSensor
from mac.slot_plan import Setting, SlotPlan, Span
from radio.modem.layout import burst_samples
from radio.seeding import stream, uniforms
from sim_backend.network import Dropout, Network
from sim_backend.slot import curves
from sim_backend.slot.budget import Conditions, LinkBudget, Rivals
from sim_backend.slot.route import Kind, Route

if TYPE_CHECKING:
    from sim_backend.slot.trials import ModemTrials

Situation = tuple[Setting, Rivals, int]  # the last is the count of frames

_CRC_LOSS = LOSSES.index("crc")
_ARRIVED = Reading(1, math.nan, 0)
# A steady situation has this many trials for each cube root of the slots in which it arose, so that its
# sampling error falls as a run grows, at little cost. The second count holds once the trials have differed.
_TRIALS_WHILE_ALIKE, _TRIALS = 10, 64


class DropoutCursor:
    """A dropout's chain, read at samples that never go back, so it keeps no past states."""

    def __init__(self, dropout: Dropout, seed: int) -> None:
        self.dropout = dropout
        self._states = dropout.good_states(seed)
        self._step, self._good = -1, True

    def cuts(self, sample: int) -> bool:
        dropout = self.dropout
        step, into_period = divmod(sample - dropout.first_sample, dropout.period_samples)
        while self._step < step:
            self._good = next(self._states)
            self._step += 1
        return not self._good and into_period < dropout.span_samples


class Air:
    """What all the hops of a run share. Unless it is `physical`, a burst arrives if it has no rival.

    `frames` holds the frame that each node sent last.
    """

    def __init__(
        self,
        network: Network,
        plan: SlotPlan,
        frames: dict[str, Frame],
        sensor: LeadInSensor | None,
        physical: bool,
    ) -> None:
        self.network, self.plan, self.frames = network, plan, frames
        self.sensor, self.physical = sensor, physical
        self.dropouts = [DropoutCursor(dropout, network.seed) for dropout in network.dropouts]
        self._draws: dict[tuple[str, str], Iterator[float]] = {}

    def draws(self, source: str, sink: str) -> Iterator[float]:
        if (source, sink) not in self._draws:
            self._draws[source, sink] = uniforms(stream(self.network.seed, f"errors {source} {sink}"))
        return self._draws[source, sink]

    @cached_property
    def modem(self) -> "ModemTrials":
        """Loading it takes longer than most runs, which never need it."""
        from sim_backend.slot.trials import ModemTrials

        return ModemTrials(self.network, self.plan, self.frames, self.sensor)


class _Odds(NamedTuple):
    """Of one burst."""

    chance: float
    snr_db: float = math.nan
    snr_if_lost_db: float | None = None
    met: Conditions | None = None  # at the energy detector


class _Trials:
    """What the modem has made of one steady situation so far."""

    def __init__(self) -> None:
        self.slots = 0
        self.readings: list[Reading] = []
        self._allowance = _TRIALS_WHILE_ALIKE

    def are_enough(self) -> bool:
        return len(self.readings) ** 3 >= self._allowance**3 * self.slots

    def add(self, reading: Reading) -> None:
        self.readings.append(reading)
        if reading.frames != self.readings[0].frames:
            self._allowance = _TRIALS


class Hop:
    """The modem's tables give each burst's chance where they can. Elsewhere the modem itself is tried."""

    def __init__(self, route: Route, budget: LinkBudget, air: Air) -> None:
        kind, source, sink, span = route
        self._route, self._budget, self._air = route, budget, air
        self._draws = air.draws(source, sink)
        self._dropouts = [
            cursor
            for cursor in air.dropouts
            if (cursor.dropout.source, cursor.dropout.sink) == (source, sink)
        ]
        self._slot_samples, self._middle = air.plan.slot_samples, (span.start + span.stop) // 2
        self._physical = air.physical or kind is Kind.SENSING
        self._fades = self._physical and budget.fades(source, sink)
        self._may_vary = self._fades or (self._physical and budget.has_bursts(sink))
        self._exposed = span.widened(air.plan.margin)
        self._ideal_radios = budget.has_ideal_radios(source, sink)
        self.may_hear_silence = self._physical and budget.has_tones(sink)
        # Once set, a lone burst of the hop's one setting needs no further asking. A fast loop reads it first.
        self.always_arrives = False
        self._sure: dict[Situation, Reading] = {}
        self._unsure: dict[Situation, list[_Odds] | _Trials] = {}

    def arrives(self, slot: int, setting: Setting) -> bool:
        """Of a lone burst, which on one hop always has the same setting."""
        arrived = self.hear(slot, setting).frames > 0
        if arrived and not (self._dropouts or self._may_vary) and (setting, (), 1) in self._sure:
            self.always_arrives = True
        return arrived

    def hear(self, slot: int, setting: Setting, rivals: Rivals = (), frames: int = 1) -> Reading:
        """What the sink makes of `frames` bursts, sent back to back. A detector's SNR is its energy."""
        for dropout in self._dropouts:
            if dropout.cuts(slot * self._slot_samples + self._middle):
                return NO_READING
        situation = setting, rivals, frames
        if self._may_vary and (self._fades or self._is_hit_by_a_burst(slot)):
            return self._hear_afresh(slot, situation)
        return self._sure.get(situation) or self._hear_steady(slot, situation)

    def _is_hit_by_a_burst(self, slot: int) -> bool:
        return self._budget.is_hit_by_a_burst(
            self._route.sink, self._exposed.shifted(slot * self._slot_samples)
        )

    def _hear_afresh(self, slot: int, situation: Situation) -> Reading:
        forecast = self._forecast(slot, *situation)
        if forecast is None:
            return self._air.modem.reading(self._route, slot, *situation)
        return self._drawn(slot, situation[0], forecast)

    def _hear_steady(self, slot: int, situation: Situation) -> Reading:
        known = self._unsure.get(situation)
        if known is None:
            setting, rivals, frames = situation
            if self._physical and any(self._budget.fades(name, self._route.sink) for name, _, _ in rivals):
                return self._hear_afresh(slot, situation)
            # With no rivals, each frame meets the same.
            forecast = self._forecast(slot, setting, rivals, frames if rivals else 1)
            if forecast is not None and not rivals:
                forecast *= frames
            if forecast is not None and all(odds.chance in (0, 1) and not odds.met for odds in forecast):
                sure = self._reading(slot, setting, forecast, [odds.chance == 1 for odds in forecast])
                return self._sure.setdefault(situation, sure)
            known = self._unsure[situation] = forecast or _Trials()
        if isinstance(known, list):
            return self._drawn(slot, situation[0], known)
        known.slots += 1
        if known.are_enough():
            return known.readings[int(next(self._draws) * len(known.readings))]
        known.add(self._air.modem.reading(self._route, slot, *situation))
        return known.readings[-1]

    def _drawn(self, slot: int, setting: Setting, forecast: list[_Odds]) -> Reading:
        if (met := forecast[0].met) is not None:
            assert self._air.sensor is not None
            draw = next(self._draws)
            energy_db = self._air.sensor.energy_db_at(draw, met.signal, met.noise)
            return make(Reading, (draw < forecast[0].chance, energy_db, 0))
        return self._reading(slot, setting, forecast, [next(self._draws) < odds.chance for odds in forecast])

    def _forecast(self, slot: int, setting: Setting, rivals: Rivals, frames: int) -> list[_Odds] | None:
        """None unless the tables settle every burst."""
        kind, source, sink, span = self._route
        first = slot * self._slot_samples + span.start
        length = burst_samples(*setting[1:]) if kind is Kind.DATA else span.samples
        forecast: list[_Odds] = []
        for start in range(first, first + frames * length, length):
            met = self._budget.conditions(
                source, sink, setting.power_dbm, Span(start, start + length), rivals, first
            )
            chance = self._chance(setting, met) if self._physical else float(not rivals)
            if chance is None:
                return None
            if kind is Kind.DATA:
                forecast.append(_Odds(chance, *curves.frame_snrs_db(met)))
            else:
                forecast.append(_Odds(chance, met=met if kind is Kind.SENSING else None))
        return forecast

    def _chance(self, setting: Setting, met: Conditions) -> float | None:
        match self._route.kind:
            case Kind.DATA:
                return curves.data_decoded(setting, met, self._ideal_radios)
            case Kind.CONTROL:
                return curves.frame_decoded(setting, met, self._ideal_radios)
            case Kind.LEAD_IN:
                return curves.lead_in_heard(met)
            case Kind.PILOT:
                return curves.pilot_good(met)
            case Kind.SENSING:
                assert self._air.sensor is not None
                return curves.sensed_busy(self._air.sensor, met)

    def _reading(self, slot: int, setting: Setting, forecast: list[_Odds], arrivals: list[bool]) -> Reading:
        if self._route.kind is not Kind.DATA:
            return _ARRIVED if arrivals[0] else NO_READING
        frames, snrs_db, loss = sum(arrivals), [], 0
        if frames or tells_sender(setting[1:], self._air.frames[self._route.source], self._air.plan, slot):
            for odds, arrived in zip(forecast, arrivals, strict=True):
                if arrived:
                    snrs_db.append(odds.snr_db)
                elif odds.snr_if_lost_db is not None:
                    snrs_db.append(odds.snr_if_lost_db)
                    loss = _CRC_LOSS
        return Reading(frames, statistics.median(snrs_db), loss) if snrs_db else NO_READING
