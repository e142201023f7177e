"""The PU's two-state channel, as far as the SU has seen it."""

import math

_MEMORY_SLOTS = 8192
_CAUTION_SIGMAS = 2.0
_MAX_CAUTION = 0.25
_MAX_P_ENTER = 0.99
# Imagined good slots, so that a fade among the first few does not look like a dead channel.
_PRIOR_GOOD_SLOTS = 15
# Fades assumed on top of those seen, so that a lucky start does not pass for a good channel.
_UNSEEN_FADES = 3.5


class Fades:
    """Counts pairs of slots whose channel state is known. Until it sees a fade, it takes there to be none."""

    __slots__ = ("after_bad", "after_good", "entered", "stayed")

    def __init__(self) -> None:
        self.after_good = self.entered = self.after_bad = self.stayed = 0.0

    def count(self, was_bad: bool, is_bad: bool) -> None:
        if was_bad:
            self.after_bad += 1
            self.stayed += is_bad
            return
        self.after_good += 1
        self.entered += is_bad
        if self.after_good > _MEMORY_SLOTS:
            for name in self.__slots__:
                setattr(self, name, getattr(self, name) / 2)

    def is_consistent(self) -> bool:
        return 0 <= self.entered <= self.after_good and 0 <= self.stayed <= self.after_bad

    @property
    def p_enter(self) -> float:
        return self.entered / (self.after_good + _PRIOR_GOOD_SLOTS)

    @property
    def p_stay(self) -> float:
        return self.stayed / (self.after_bad + 1)

    @property
    def relative_error(self) -> float:
        """The standard error of the share of faded slots: fades are Poisson, and their lengths geometric."""
        return math.sqrt((1 + self.p_stay) / max(self.entered, 1))

    def cautious_p_enter(self, harmless_error: float = 0.0, limit: float = _MAX_CAUTION) -> float:
        """Raised by as much of its relative error as could do harm.

        There is a limit, because only collisions bring the data that would lower it again.
        """
        caution = min(_CAUTION_SIGMAS * self.relative_error - harmless_error, limit)
        fades = self.entered * (1 + max(caution, 0)) + _UNSEEN_FADES
        return min(fades / (self.after_good + _PRIOR_GOOD_SLOTS), _MAX_P_ENTER)
