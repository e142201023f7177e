"""How many of the PU's losses are the SU's doing. All constants are ours."""

import math

# The same slots for every SU, so that none takes another's collisions for the PU's own losses.
CONTROL_PERIOD_SLOTS = 8
_MEMORY_CONTROLS = 512
_MEMORY_OVERLAPS = 256
_MAX_OWN_LOSS = 0.75


class Harm:
    """Compares the PU's loss rate under the SU with its loss rate in control slots, where the SU is silent.

    The PU's own rate is taken one standard error high, and that error shrinks for as long as a busy
    period lasts. So doubt favours the SU, but cannot hide a lasting share of the PU's capacity.
    """

    __slots__ = (
        "_control_losses",
        "_controls",
        "_overlap_loss",
        "_overlaps",
        "least_own_loss",
        "own_loss",
        "share",
    )

    def __init__(self) -> None:
        self.own_loss = 0.0  # 0 until a packet has survived an overlap, as the SU then has no excuse
        self.least_own_loss = 0.0  # one standard error low
        self.share = 1.0  # of the packets that would have arrived, those that an overlap destroys
        self._controls = self._control_losses = 0.0
        self._overlaps, self._overlap_loss = 0, 1.0

    def count(self, slot: int, lost: bool, overlapped: bool) -> None:
        """For each packet that the PU was heard to send."""
        if overlapped:
            self._overlaps += self._overlaps < _MEMORY_OVERLAPS
            self._overlap_loss += (lost - self._overlap_loss) / self._overlaps
        elif slot % CONTROL_PERIOD_SLOTS:
            return
        else:
            self._controls += 1
            self._control_losses += lost
        if self._overlap_loss < 1:
            self._estimate()

    def forget(self) -> None:
        """For when harm cannot have added up, as at the end of a busy period."""
        if self._controls > _MEMORY_CONTROLS:
            self._controls /= 2
            self._control_losses /= 2

    def _estimate(self) -> None:
        losses, error, controls = self._control_losses, math.sqrt(self._control_losses), self._controls + 1
        self.own_loss = min((losses + error) / controls, _MAX_OWN_LOSS)
        self.least_own_loss = min(max(losses - error, 0.0) / controls, _MAX_OWN_LOSS)
        doubt = math.sqrt(self.own_loss * (1 - self.own_loss) / self._overlaps)
        self.share = max(self._overlap_loss - doubt - self.own_loss, 0.0) / (1 - self.own_loss)
