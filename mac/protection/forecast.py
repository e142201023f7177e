"""The odds that the PU leaves a slot free, and the least odds at which sending pays, from feedback alone.

The delay guard ranks slots by it, and the belief agent follows it. See docs/belief.md; constants are ours.
"""

import math
from dataclasses import dataclass

from mac.observation import Arq, Cqi, FeedbackSystem, Observation, Outcome, Sensed
from mac.protection.fades import Fades
from mac.protection.harm import Harm

MEMORY_SLOTS = 1000
_FIRST_REFIT_SLOTS, _MAX_REFIT_SLOTS = 8, 96
# A collision uses up a spare slot, and also blurs when the queue will empty.
_BLUR_FACTOR = 1.3
_BURST_SIGMAS = 3.0
_MIN_RATE, _MAX_RATE = 0.002, 0.98
_PRIOR_SENSING_ERROR = 0.1
_ROUNDING = 1e-9

_NONE, _ACK, _NACK = Arq.NONE, Arq.ACK, Arq.NACK
_BAD, _UNKNOWN = Cqi.BAD, Cqi.UNKNOWN
_BUSY, _OFF = Sensed.BUSY, Sensed.OFF

# How likely what was heard is if the PU was silent, if it was served, and if it sent in vain.
Likelihoods = tuple[float, float, float]
_SILENT, _FAILED = (1.0, 0.0, 0.0), (0.0, 0.0, 1.0)


@dataclass(slots=True)
class Evidence:
    """Counts of slots, which fade with age. A slot whose state is unsure counts by its probability."""

    heard: float = 0.0
    acks: float = 0.0
    repeats: float = 0.0  # ACKs of packets that had been acknowledged before
    undisturbed: float = 0.0  # the PU sent and this SU did not
    undisturbed_nacks: float = 0.0
    busy: float = 0.0
    empty: float = 0.0
    wanted_busy: float = 0.0
    wanted_empty: float = 0.0
    after_empty: float = 0.0
    busy_after_empty: float = 0.0
    sensed_while_busy: float = 0.0
    missed_detections: float = 0.0
    sensed_while_free: float = 0.0
    false_alarms: float = 0.0
    foreseen_free: float = 0.0  # CQI alone: what was expected of the slots that were then sensed or tried

    def age(self, slots: int) -> None:
        keep = 1 - slots / MEMORY_SLOTS
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) * keep)

    def is_consistent(self) -> bool:
        shares = (
            (self.acks, self.heard),
            (self.repeats, self.acks),
            (self.undisturbed_nacks, self.undisturbed),
            (self.wanted_busy, self.busy),
            (self.wanted_empty, self.empty),
            (self.missed_detections, self.sensed_while_busy),
            (self.false_alarms, self.sensed_while_free),
            (0, self.after_empty),
            (0, self.foreseen_free),
        )
        return all(-_ROUNDING <= part <= whole + _ROUNDING for part, whole in shares)


class Forecast:
    """A Bayesian filter on the PU's queue length: exact up to 4 packets, with a geometric tail beyond.

    Call `odds`, then `learn`, once a slot. `unannounced_fades` and `harm` are a guard's, which keeps them up.
    """

    def __init__(self, system: FeedbackSystem, unannounced_fades: Fades, harm: Harm) -> None:
        self._harm = harm
        self.evidence = Evidence()
        self.fades = unannounced_fades if system == "arq" else Fades()
        self.arrival_rate = 0.5
        self.likelihoods: Likelihoods = _SILENT  # of the last slot
        self._hears_arq = system != "cqi"
        # The chances of 0 to 4 packets and of more, and the mean number beyond 5.
        self._queue = (0.5, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0)
        # Kept apart, since taking it as 1 - empty would let rounding errors grow through a long busy spell.
        self._busy = 0.5
        self._last_cqi = _UNKNOWN
        self._next_fade = self._was_empty = self._surprise = 0.0
        self._slots_to_refit = self._refit_slots = _FIRST_REFIT_SLOTS
        self.refit()

    def odds(self, seen: Observation) -> float:
        cqi = seen.cqi
        if cqi is _BAD:
            return math.inf
        busy = self._busy
        if self._next_fade and cqi is _UNKNOWN:
            busy *= 1.0 - self._next_fade
        odds = (1.0 - busy) / busy
        return odds if seen.sensed is _OFF else odds * self._sensing_ratios[seen.sensed]

    def collision_delay(self) -> float:
        """About how many packet-slots of waiting a collision now would add: one for each slot to drain."""
        _, one, two, three, four, more, beyond = self._queue
        mean_if_busy = (one + 2 * two + 3 * three + 4 * four + 5 * more + beyond) / self._busy
        return mean_if_busy / self._spare_share

    def learn(self, outcome: Outcome, wanted: bool) -> None:
        """`wanted` is whether the SU chose the slot, even if it was then overruled."""
        seen = outcome.seen
        arq, cqi, evidence = outcome.arq, seen.cqi, self.evidence
        if cqi is _UNKNOWN:
            fade = self._next_fade
        else:
            fade = 1.0 if cqi is _BAD else 0.0
            if self._last_cqi is not _UNKNOWN:
                self.fades.count(self._last_cqi is _BAD, cqi is _BAD)
        self._last_cqi = cqi

        if arq is _ACK or arq is _NACK:
            evidence.heard += 1.0
            if outcome.repeat:
                evidence.repeats += 1.0
            busy = self._hear_packet(arq is _ACK, outcome.sent, fade, wanted)
        elif arq is _NONE:
            evidence.heard += 1.0
            busy = self._weigh(_SILENT, fade, wanted) if fade else self._hear_empty(wanted)
        else:
            busy = self._infer(outcome, fade, wanted)

        if seen.sensed is not _OFF:
            evidence.sensed_while_busy += busy
            evidence.sensed_while_free += 1.0 - busy
            if seen.sensed is _BUSY:
                evidence.false_alarms += 1.0 - busy
            else:
                evidence.missed_detections += busy
        self._slots_to_refit -= 1
        if not self._slots_to_refit:
            self.refit()
            evidence.age(self._refit_slots)
            self._slots_to_refit = self._refit_slots = min(self._refit_slots + 4, _MAX_REFIT_SLOTS)

    def _hear_empty(self, wanted: bool) -> float:
        """`_weigh` for a slot that is known to have been empty."""
        evidence = self.evidence
        evidence.empty += 1.0
        if wanted:
            evidence.wanted_empty += 1.0
        if self._was_empty == 1.0:
            evidence.after_empty += 1.0
        elif self._was_empty:
            self._count_start(1.0, 0.0)
        self.likelihoods, self._queue, self._busy = _SILENT, self._after_empty, self._rate_if_empty
        self._next_fade, self._was_empty = self._p_enter, 1.0
        return 0.0

    def _hear_packet(self, acked: bool, sent: bool, fade: float, wanted: bool) -> float:
        """`_weigh` for a slot that is known to have been busy."""
        evidence = self.evidence
        evidence.busy += 1.0
        if wanted:
            evidence.wanted_busy += 1.0
        if not sent:
            evidence.undisturbed += 1.0
        if self._was_empty:
            self._count_start(1.0 - fade, 1.0)
        self._next_fade, self._was_empty = self._p_enter, 0.0
        scale = 1.0 / self._busy
        if acked:
            evidence.acks += 1.0
            _, if_served, if_failed = self.likelihoods = self._acknowledged
            self._advance(0.0, scale * if_served, scale * if_failed)
        else:
            if not sent:
                evidence.undisturbed_nacks += 1.0
            self.likelihoods = _FAILED
            self._advance(0.0, 0.0, scale)
        return 1.0

    def _infer(self, outcome: Outcome, fade: float, wanted: bool) -> float:
        """Without ARQ, only sensing and the lead-in that its receiver reports tell the SU anything."""
        seen, heard_pu = outcome.seen, outcome.heard_pu
        if heard_pu is False:
            likelihoods = _SILENT
        else:
            served = self._p_served * (1.0 - self._harm.share * outcome.sent)
            if_silent = self._sensing_ratios[seen.sensed] * (_ROUNDING if heard_pu else 1.0)
            likelihoods = if_silent, served, 1.0 - served
        if seen.sensed is _OFF and heard_pu is None:
            self._was_empty = 0.0
            return self._weigh(likelihoods, fade, wanted)
        foreseen_busy = (1.0 - fade) * self._busy
        busy = self._weigh(likelihoods, fade, wanted)
        if seen.cqi is not _BAD:
            self.evidence.foreseen_free += 1.0 - foreseen_busy
            self._surprise += foreseen_busy - busy
        return busy

    def _weigh(self, likelihoods: Likelihoods, fade: float, wanted: bool) -> float:
        """Bayes' rule over a faded, an empty and a busy slot. Returns the probability that it was busy."""
        if likelihoods is _SILENT and not fade:
            return self._hear_empty(wanted)
        if_silent, if_served, if_failed = self.likelihoods = likelihoods
        evidence, prior_empty, clear = self.evidence, self._queue[0], 1.0 - fade
        busy = clear * self._busy * (if_served + if_failed)
        scale = 1.0 / ((fade + clear * prior_empty) * if_silent + busy)
        busy *= scale
        faded, stayed_empty = fade * if_silent * scale, prior_empty * if_silent * scale
        self._advance(stayed_empty, clear * if_served * scale, faded + clear * if_failed * scale)
        evidence.busy += busy
        evidence.empty += clear * stayed_empty
        if wanted:
            evidence.wanted_busy += busy
            evidence.wanted_empty += clear * stayed_empty
        if self._was_empty:
            self._count_start(clear, busy)
        self._next_fade = self._p_enter + self._fade_memory * faded
        self._was_empty = 0.0 if busy else stayed_empty
        return busy

    def _count_start(self, clear: float, busy: float) -> None:
        """After a silent slot, a busy one shows an arrival, unless the packet had been waiting out a fade."""
        self.evidence.after_empty += clear * self._was_empty
        self.evidence.busy_after_empty += busy - clear * (1.0 - self._was_empty)

    def _advance(self, stayed_empty: float, served: float, kept: float) -> None:
        """Weighs each queue length by the likelihoods that a packet left or stayed, then adds an arrival."""
        _, one, two, three, four, more, beyond = self._queue
        rate = self._rate_if_busy
        pause = 1.0 - rate
        started = stayed_empty * self._rate_if_empty
        drained = one * served
        one = one * kept + two * served
        if not (three or more):
            # The best policies keep the queue this short nearly always, and it takes half the arithmetic.
            two *= kept
            self._busy = started + drained * rate + one + two
            empty, lone = stayed_empty - started + drained * pause, started + drained * rate + one * pause
            self._queue = empty, lone, one * rate + two * pause, two * rate, 0.0, 0.0, 0.0
            return
        five = more * more / (more + beyond) if more > 1e-12 else more
        two = two * kept + three * served
        three = three * kept + four * served
        four = four * kept + five * served
        beyond = beyond * kept + (beyond - more + five) * served
        more = more * kept + (more - five) * served
        self._busy = started + drained * rate + one + two + three + four + more
        self._queue = (
            stayed_empty - started + drained * pause,
            started + drained * rate + one * pause,
            one * rate + two * pause,
            two * rate + three * pause,
            three * rate + four * pause,
            four * rate + more,
            beyond + more * rate,
        )

    def refit(self) -> None:
        """Turns the evidence into the model's parameters and the threshold."""
        evidence = self.evidence
        self._p_enter = self.fades.p_enter
        self._fade_memory = self.fades.p_stay - self._p_enter
        # A packet whose ACK the PU misses stays in its queue.
        ack_loss = evidence.repeats / (evidence.acks + 1)
        self._acknowledged: Likelihoods = (0.0, 1 - ack_loss, ack_loss)
        self._p_served = (1 - evidence.undisturbed_nacks / (evidence.undisturbed + 1)) * (1 - ack_loss)
        self._fit_arrivals()
        prior_slots = 4 if self._hears_arq else 30
        prior_errors = prior_slots * _PRIOR_SENSING_ERROR
        p_miss = (evidence.missed_detections + prior_errors) / (evidence.sensed_while_busy + prior_slots)
        p_alarm = (evidence.false_alarms + prior_errors) / (evidence.sensed_while_free + prior_slots)
        self._sensing_ratios = ((1 - p_alarm) / p_miss, p_alarm / (1 - p_miss), 1.0)

        spare_slots = evidence.empty + evidence.wanted_busy
        self._spare_share = (spare_slots + 1) / (evidence.empty + evidence.busy + 2)
        # In a long busy spell nothing is earned, which must not make collisions look free.
        least_worth = 0.4 * (1 - self.arrival_rate)
        self.threshold = _BLUR_FACTOR * max(evidence.wanted_empty / (spare_slots + 1), least_worth)

    def _fit_arrivals(self) -> None:
        evidence = self.evidence
        if self._hears_arq:
            rate = (evidence.acks - evidence.repeats + 1) / (evidence.heard + 2)
        else:
            # No departures are heard, so the rate moves until free slots turn up as often as foreseen.
            step = self._surprise / (evidence.foreseen_free + 2)
            rate = 1 - (1 - self.arrival_rate) * math.exp(min(step, 0.5))
            self._surprise = 0.0
        self.arrival_rate = rate = _valid_rate(rate)

        # Traffic counts as bursty only as far as arrivals after an empty slot differ beyond chance.
        excess = (evidence.busy_after_empty - rate * evidence.after_empty) / (evidence.after_empty + 1)
        chance = _BURST_SIGMAS**2 * rate * (1 - rate) / (evidence.after_empty + 1)
        excess = excess - chance / excess if excess * excess > chance else 0.0
        self._rate_if_empty = _valid_rate(rate + excess)
        self._rate_if_busy = _valid_rate(rate - excess * evidence.empty / (evidence.busy + 1))
        self._after_empty = (1 - self._rate_if_empty, self._rate_if_empty, 0.0, 0.0, 0.0, 0.0, 0.0)


def _valid_rate(rate: float) -> float:
    return min(max(rate, _MIN_RATE), _MAX_RATE)
