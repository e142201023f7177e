"""What the streaming front end needs of a radio."""

from typing import NamedTuple, Protocol

from radio.frontend import FrontEndError, Samples

# The modem's band, and room for the carrier offset between two radios.
FILTER_BANDWIDTH_HZ = 1_800_000


class RadioError(FrontEndError):
    """A radio or its library cannot be used. The message names the cause and, if there is one, the fix."""


class Tuning(NamedTuple):
    frequency_hz: float
    max_power_db: float  # the output at full scale, relative to the most that the device can give
    rx_gain_db: float
    block_samples: int
    queue_blocks: int


class Radio(Protocol):
    """Opening one mutes it. Nothing leaves it before `start`, or after `close`."""

    serial: str  # empty if the device gives none
    timed: bool  # whether its samples carry the device's time
    block_samples: int  # known after `start`

    def tune(self, tuning: Tuning) -> None:
        """Sets all that can be set in silence, and refuses what the device cannot do."""

    def start(self) -> None:
        """Tunes and calibrates the transmitter, raises its gain to the cap, and starts both streams."""

    def read(self) -> tuple[int | None, Samples]:
        """The next block, with the device's count of its first sample if it is timed."""

    def write(self, samples: Samples, start: int | None) -> None:
        """A burst at the device's count `start` if it is timed, and otherwise the next whole block."""

    def has_slipped(self) -> bool:
        """Whether the device has reported an overflow, an underflow or a late burst since the last call."""

    def close(self) -> None:
        """Mutes the transmitter and lets go of the device. Raises RadioError if it was out of reach."""
