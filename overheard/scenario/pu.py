"""The scenario's `[pu]` and `[guard]` tables."""

from typing import Literal

from pydantic import ConfigDict, Field, field_validator

from learning.access.baselines import Probability
from mac.frames import MAX_PAIRS
from radio.units import MAX_POWER_DBM
from sim_backend.network import MAX_PATH_LOSS_DB, Settings

BUILT_IN_MACS = ("arq", "aloha", "schedule", "markov", "jammer")
_WITHOUT_A_QUEUE = ("schedule", "markov", "jammer")


class PuSettings(Settings):
    """Any further keys are the options of a user's own class."""

    model_config = ConfigDict(extra="allow")

    mac: str = "arq"
    arrival_rate: Probability = 0.3
    traffic: Literal["bernoulli", "bursty", "poisson", "periodic", "trace"] = "bernoulli"
    burst_slots: float = Field(10.0, ge=1, le=1e6)
    period_s: float | None = Field(None, ge=1e-4, le=86_400)
    trace: str | None = None
    trace_bin_s: float | None = Field(None, ge=1e-6, le=86_400)
    trace_loop: bool = False
    trace_start: Literal["beginning", "seed"] = "beginning"
    retry_limit: int | None = Field(None, ge=0, le=1_000_000)
    buffer_packets: int | None = Field(None, ge=1, le=1_000_000_000)
    deadline_slots: int | None = Field(None, ge=1, le=1_000_000)
    access: Probability | None = None
    schedule: str | None = None
    jam_slots: int = Field(1, ge=1, le=1_000_000)
    count: int = Field(1, ge=1, le=MAX_PAIRS)
    power_dbm: float = Field(17.0, ge=-40, le=MAX_POWER_DBM)
    path_loss_db: float = Field(100.0, ge=0, le=MAX_PATH_LOSS_DB)

    @field_validator("mac")
    @classmethod
    def _in_any_case(cls, mac: str) -> str:
        return mac.lower() if mac.lower() in BUILT_IN_MACS else mac

    @property
    def is_own_class(self) -> bool:
        return self.mac not in BUILT_IN_MACS

    @property
    def has_traffic(self) -> bool:
        """Whether packets arrive in a queue. A user's class is taken to have one until it is loaded."""
        return self.mac not in _WITHOUT_A_QUEUE

    @property
    def has_limits(self) -> bool:
        return (self.retry_limit, self.buffer_packets, self.deadline_slots) != (None, None, None)

    @property
    def may_drop(self) -> bool:
        return self.has_limits or self.is_own_class or not self.has_traffic

    @property
    def is_bernoulli(self) -> bool:
        """Whether slots bring at most one packet, each by itself. `changes` may still move the rate."""
        return self.traffic == "bernoulli"

    @property
    def follows_arrival_rate(self) -> bool:
        """Otherwise a trace or a period gives the arrivals, and `arrival_rate` only tells their mean."""
        return self.traffic != "trace" and (self.traffic != "periodic" or self.period_s is None)


class GuardSettings(Settings):
    enabled: bool = True
    max_pu_delay_slots: float | None = Field(None, ge=1)
    max_pu_loss: Probability = 0.05
