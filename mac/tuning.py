"""The MAC's side of a cognitive engine: an agent decides when the SU sends, and a tuner decides how."""

import math
from numbers import Real
from typing import NamedTuple, Protocol

from mac.observation import Arq
from mac.slot_plan import Setting, SlotPlan
from radio.modem.layout import MAX_PAYLOAD_BYTES, ORDERS

ALL_THAT_FIT = 65_535
MIN_POWER_DBM = -40.0
_POWER_STEP_DB = 0.25  # a Pluto's


class BadAccessError(ValueError):
    """An agent answered with something other than a probability and a setting that can be sent."""


class SettingLimits(NamedTuple):
    """What an agent's own setting must keep to."""

    max_power_dbm: float
    plan: SlotPlan

    def hold(self, setting: Setting) -> Setting:
        """With its power lowered to the cap, and then to a step of the transmitter."""
        if not (isinstance(setting, tuple) and len(setting) == len(Setting._fields)):
            raise _refused(setting, "a setting is Setting(power_dbm, modulation_order, frame_bytes)")
        power_dbm, order, frame_bytes = setting
        if not (isinstance(power_dbm, Real) and power_dbm >= MIN_POWER_DBM):
            raise _refused(setting, f"its power must be a number from {MIN_POWER_DBM:g} dBm")
        if not (isinstance(order, Real) and order in ORDERS):
            raise _refused(setting, f"its order must be one of {', '.join(map(str, ORDERS))}")
        if not (
            isinstance(frame_bytes, Real) and 1 <= frame_bytes <= MAX_PAYLOAD_BYTES and not frame_bytes % 1
        ):
            raise _refused(setting, f"its frame must have 1 to {MAX_PAYLOAD_BYTES} whole bytes")
        steps = math.floor(min(power_dbm, self.max_power_dbm) / _POWER_STEP_DB)
        held = Setting(steps * _POWER_STEP_DB, int(order), int(frame_bytes))
        if not self.plan.frames_that_fit(held):
            raise _refused(setting, "that frame does not fit the data phase; raise mac.data_s")
        return held


def _refused(setting: object, rule: str) -> BadAccessError:
    return BadAccessError(f"the agent chose {setting!r:.90}, but {rule}")


class Burst(NamedTuple):
    setting: Setting
    max_frames: int = ALL_THAT_FIT


class Transmission(NamedTuple):
    """What the SU has heard, over the channel, of a data phase in which it sent."""

    burst: Burst
    frames_received: int | None  # None if the SU receiver's report was missed, or a host spoiled the slot
    snr_db: float  # NaN if the receiver decoded no header
    collided: bool  # the SU receiver heard a PU's lead-in, or the PU receiver answered a packet
    arq: Arq


class Tuner(Protocol):
    def next_burst(self) -> Burst | None:
        """Asked only when the SU is about to send. None keeps it silent."""

    def learn(self, transmission: Transmission) -> None:
        """Told once for each burst."""
