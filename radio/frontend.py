"""The contract between the modem and whatever moves its samples."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complex64]


class FrontEndError(RuntimeError):
    """The stream has ended for good. The message names who or what ended it."""


class Received(NamedTuple):
    samples: Samples
    intact: bool  # False if the host lost samples or sent late since the last `receive`


class FrontEnd(Protocol):
    """A transmitter and a receiver on one sample count, which starts at 0. Full scale is 1."""

    @property
    def lead_samples(self) -> int:
        """How far beyond the end of the last `receive` a burst must start."""

    def send(self, start: int, samples: Samples) -> None:
        """Air `samples` from index `start`. Bursts come in order, and all else is silence."""

    def receive(self, start: int, count: int) -> Received:
        """Wait for `count` samples from index `start`. Ranges come in order; what is skipped is gone."""

    def close(self) -> None:
        """Air what was sent, then fall silent."""


class SlippingFrontEnd(FrontEnd, Protocol):
    """One on a radio, where the host can lose samples and the two streams can slip against each other."""

    @property
    def valid_from(self) -> int:
        """The index since which nothing was lost. It lies far in the future while the radio times itself."""

    @property
    def hears_itself(self) -> bool:
        """Whether its own bursts can be decoded from what it receives."""

    def resync(self) -> None:
        """Have the radio time itself again."""
