"""Holds a cap on the PU's mean delay. docs/guard.md has the argument; all constants are ours."""

import math

from mac.observation import Arq, Cqi, FeedbackSystem, Observation, Outcome
from mac.protection.forecast import Forecast
from mac.protection.guard import Guard
from mac.protection.meter import WaitingMeter
from mac.protection.waiting_bound import WaitingBound

# A slot is allowed when the savings cover this many times the waiting that each delivery in such slots adds.
_COVER = 8.0
_MAX_SAVED_PACKETS = 1000
_RESERVE_SIGMAS, _MAX_RESERVE_SIGMAS = 2.0, 30.0
_LEAST_SPARE_SHARE = 0.01
# Just under the forecast's threshold, so that an agent with a good forecast of its own is left alone.
_LEAST_ODDS_SHARE = 0.9
_MAX_REFIT_SLOTS = 2048
# Shares of the cap that are staked on unannounced fades: on the error in their estimate, and on reducing it.
_FADE_ERROR_SHARE = 0.035
_PROBE_SHARE = 0.01
_PROBE_SLACK_SHARE = 0.06
_NEAR_CAPACITY_SHARE = 0.2
# Where fades matter little, much caution about them would only starve the estimate of data.
_CAUTION_PER_STRAIN = 0.08
# Beyond this a small error in the fades breaks the cap, so the SU starves rather than risk it.
_SAFE_STRAIN = 0.5

_ACK, _MISSED, _BAD = Arq.ACK, Arq.MISSED, Cqi.BAD


class DelayGuard(Guard):
    """Saves the cap for each packet, pays the measured waiting, and spends the rest on the best slots."""

    def __init__(self, system: FeedbackSystem, max_delay_slots: float, is_bernoulli: bool = True) -> None:
        """The waiting of Bernoulli arrivals is estimated, and that of any others is bounded."""
        super().__init__(system)
        self.meter = WaitingMeter() if is_bernoulli else WaitingBound()
        self._forecast = Forecast(system, self.fades, self.harm)
        self._max_delay_slots = max_delay_slots
        self._packets = self._withheld = self._forfeited = self._probe_credit = 0.0
        self._max_savings = _MAX_SAVED_PACKETS * max_delay_slots
        self._refit_slot = 0
        self._worthwhile = False

    def allows(self, seen: Observation) -> bool:
        if seen.cqi is _BAD:
            return super().allows(seen)
        forecast = self._forecast
        odds, harm = forecast.odds(seen), self.harm.share
        self._worthwhile = odds >= _LEAST_ODDS_SHARE * forecast.threshold * harm
        if not (self._worthwhile and super().allows(seen)):
            return False
        savings = self._savings()
        is_covered = savings > 0 and odds * savings >= _COVER * harm * forecast.collision_delay()
        return is_covered or self._may_probe(odds)

    def learn(self, outcome: Outcome) -> None:
        super().learn(outcome)
        forecast, arq = self._forecast, outcome.arq
        forecast.learn(outcome, self._worthwhile)
        self._worthwhile = False
        if isinstance(self.meter, WaitingBound):
            self.meter.add_slot(outcome, forecast.arrival_rate)
        else:
            self.meter.add_slot(outcome.seen.cqi, forecast.likelihoods)
            if self.fades.entered and self.fades is forecast.fades:
                self.meter.audit()
        if arq is _ACK and not outcome.repeat:
            self._packets += 1
        elif arq is _MISSED:
            self._packets += forecast.arrival_rate
        if self._slot >= self._refit_slot:
            self._refit()

    def _savings(self) -> float:
        return self._max_delay_slots * self._packets - self.meter.packet_slots - self._withheld

    def _may_probe(self, odds: float) -> bool:
        if self._probe_credit < 1:
            return False
        self._probe_credit -= 1 / (1 + odds)
        return True

    def _refit(self) -> None:
        slots = min(self._slot // 8 + 8, _MAX_REFIT_SLOTS)
        self._refit_slot = self._slot + slots
        fades, rate = self._forecast.fades, self._forecast.arrival_rate
        p_enter = fades.p_enter
        faded_share = p_enter / (p_enter + 1 - fades.p_stay)
        # Delay goes about as the inverse of the spare share, so this is its sensitivity to fades.
        strain = faded_share / max(1 - faded_share - rate, _LEAST_SPARE_SHARE)
        if fades is self.fades and p_enter:
            limit = _CAUTION_PER_STRAIN * strain + max(strain - _SAFE_STRAIN, 0)
            p_enter = fades.cautious_p_enter(_FADE_ERROR_SHARE / strain, limit)
            self._probe_credit = min(self._probe_credit, 1) + slots * self._probe_rate(rate)
        if isinstance(self.meter, WaitingMeter):
            self.meter.set_model(rate, p_enter, fades.p_stay)
        self._withhold(strain)

    def _withhold(self, strain: float) -> None:
        # The meter errs as the root of the packets, and a strained PU has long queues of its own.
        spread = max(self._max_delay_slots - 1, 0) * math.sqrt(self._packets)
        reserve = spread * min(_RESERVE_SIGMAS * (1 + strain**2), _MAX_RESERVE_SIGMAS)
        self._withheld = self._forfeited + reserve
        # A quiet spell must not pay for a long bad one.
        self._forfeited += max(self._savings() - self._max_savings, 0)

    def _probe_rate(self, rate: float) -> float:
        """Only collisions reveal unannounced fades, so too high an estimate of them could last for ever.

        It allows a few, unless the PU would miss the cap even alone and with a hopeful estimate. A PU that
        may be near capacity gets fewer, as there a collision costs far more than the estimate suggests.
        """
        doubt = 1 + 2 * self.fades.relative_error
        alone_slots, spare_share = self._alone(rate, self.fades.p_enter / doubt)
        if alone_slots > self._max_delay_slots:
            return 0.0
        if spare_share < _NEAR_CAPACITY_SHARE:
            alone_slots, spare_share = self._alone(rate, min(self.fades.p_enter * doubt, 1.0))
            alone_slots = min(alone_slots, self._max_delay_slots)
        slack_slots = self._max_delay_slots - alone_slots
        stake_slots = _PROBE_SHARE * self._max_delay_slots + _PROBE_SLACK_SHARE * slack_slots
        return stake_slots * rate * spare_share / alone_slots

    def _alone(self, rate: float, p_enter: float) -> tuple[float, float]:
        """The mean delay of a Bernoulli queue that a two-state channel serves, and the slots to spare."""
        switch_rate = p_enter + 1 - self.fades.p_stay
        faded_share = p_enter / switch_rate
        spare_share = max(1 - faded_share - rate, _LEAST_SPARE_SHARE)
        return 1 + faded_share / (switch_rate * spare_share), spare_share
