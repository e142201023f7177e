"""What a slot earned, worked out from what the SU heard of it and from nothing else."""

from typing import NamedTuple

from mac.frames import make
from mac.observation import Arq, Cqi, Outcome, Sensed

ACCESS_LEVELS = tuple(tenths / 10 for tenths in range(11))

_NONE, _NACK, _MISSED, _HIDDEN = Arq.NONE, Arq.NACK, Arq.MISSED, Arq.HIDDEN
_BAD, _IDLE, _BUSY = Cqi.BAD, Sensed.IDLE, Sensed.BUSY
_PRICE_STEP = 0.002


class Payoff(NamedTuple):
    """A reward for each way that a slot can go."""

    success: float  # the SU sent in a free slot
    collision: float
    wasted: float = 0.0  # nobody sent
    gave_way: float = 0.0  # only the PU sent


def paper_payoff(weight: float) -> Payoff:
    """El-Guindy et al., Eq. 6."""
    return Payoff(success=weight, collision=-1.0, wasted=-1.0, gave_way=1.0)


class Lesson(NamedTuple):
    """Any access probability `a` would have earned `a * if_sent + (1 - a) * if_silent`."""

    earned: float
    if_sent: float | None  # None if the slot does not show it: with CQI alone, when the SU was silent
    if_silent: float


def was_free(outcome: Outcome) -> bool | None:
    """Whether the PU left the slot unused; None if the SU cannot tell."""
    if outcome.arq is _MISSED:
        return None
    if outcome.arq is not _HIDDEN:
        return outcome.arq is _NONE
    if outcome.seen.cqi is _BAD:
        return True
    return None if outcome.heard_pu is None else not outcome.heard_pu


class PaperReward:
    """Eq. 6: `weight` for delivering in a free slot, 1 for leaving a busy one alone, and otherwise -1.

    The paper reads the PU's queue. Here the feedback stands in for it, and a bad channel counts as free. With
    CQI alone a silent SU goes by what it sensed, and earns 0 if it does not sense.
    """

    def __init__(self, weight: float) -> None:
        success, collision, wasted, gave_way = paper_payoff(weight)
        self._in_free_slot = Lesson(wasted, success, wasted), Lesson(success, success, wasted)
        self._in_busy_slot = Lesson(gave_way, collision, gave_way), Lesson(collision, collision, gave_way)
        self._undelivered = Lesson(wasted, wasted, wasted)
        self._if_silent_by_sensing = {_IDLE: wasted, _BUSY: gave_way, Sensed.OFF: 0.0}

    def lesson(self, outcome: Outcome) -> Lesson | None:
        """None if the feedback that would tell was missed."""
        free = was_free(outcome)
        if free and outcome.sent and outcome.delivered is False:
            return self._undelivered
        if free is not None:
            return (self._in_free_slot if free else self._in_busy_slot)[outcome.sent]
        if outcome.arq is _MISSED or outcome.sent:
            return None
        earned = self._if_silent_by_sensing[outcome.seen.sensed]
        return Lesson(earned, None, earned)


class PricedReward:
    """Ours: 1 for sending in a free slot, 0 for silence, and minus `collision_price` for a collision.

    A collision makes the PU repeat a packet, which takes away one later free slot. So its price is the share
    of free slots that the SU uses, a running mean that falls by itself as the load rises.
    """

    def __init__(self) -> None:
        self.collision_price = 0.5

    def lesson(self, outcome: Outcome) -> Lesson | None:
        """Call it once for each slot, in order. None if the feedback that would tell was missed."""
        seen, access, sent, _, arq = outcome[:5]
        free = was_free(outcome)
        # With CQI alone most free slots go unnoticed, so all that looked free stand in for them.
        if (seen.sensed is not _BUSY if arq is _HIDDEN else free) and seen.cqi is not _BAD:
            self.collision_price += _PRICE_STEP * (access - self.collision_price)
        if free is None:
            return None if arq is _MISSED or sent else Lesson(0.0, None, 0.0)
        if_sent = 1.0 if free else -self.collision_price
        return make(Lesson, (if_sent if sent else 0.0, if_sent, 0.0))


class DeliveryReward:
    """Ours: 1 for each slot that the SU delivered in, so that a run's rewards add up to its deliveries.

    A collision costs `PricedReward`'s price, which the next slot pays back. This is potential-based shaping
    (Ng, Harada and Russell, 1999): it ranks no policy differently, and tells a learner with a short horizon
    what a collision will cost it later.
    """

    def __init__(self) -> None:
        self._pricing = PricedReward()
        self._deposit = 0.0

    def earned(self, outcome: Outcome, is_last: bool) -> float:
        """Call it once for each slot, in order."""
        self._pricing.lesson(outcome)
        hit_pu = outcome.arq is _NACK if outcome.arq is not _HIDDEN else outcome.heard_pu
        repaid = self._deposit
        self._deposit = self._pricing.collision_price if outcome.sent and hit_pu and not is_last else 0.0
        return bool(outcome.delivered) + repaid - self._deposit


Reward = PaperReward | PricedReward


def make_reward(weight: float | None) -> Reward:
    """Eq. 6 if there is a weight for it, and otherwise the default."""
    return PricedReward() if weight is None else PaperReward(weight)


def gain_and_crowding(outcome: Outcome, lesson: Lesson, reward: Reward) -> tuple[float, float]:
    """Access probability `a` would have earned `a * gain - a**2 * crowding` more than silence.

    A reward that is linear in `a` is best at 0 or 1, and with CQI alone there is no NACK to back off from, so
    always sending jams the PU. But with that system's one state the default price of a collision is a known
    function of `a`: about `a` with sensing, and `a / (1 - a)` without, at which the best `a` is the chance of
    a free slot.
    """
    if lesson.if_sent is None:
        return 0.0, 0.0
    if outcome.arq is not _HIDDEN or not isinstance(reward, PricedReward):
        return lesson.if_sent - lesson.if_silent, 0.0
    free = bool(was_free(outcome))
    return float(free), 0.0 if free and outcome.seen.sensed is not Sensed.OFF else 0.5
