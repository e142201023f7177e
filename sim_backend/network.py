"""What lies between the nodes. The slot-level channel and the IQ channel read the same description."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from radio.seeding import stream, uniforms
from radio.two_state import steady_good_share

MAX_DELAY_SAMPLES = 1000.0
MAX_PATH_LOSS_DB = 300.0


class Settings(BaseModel):
    """A table of a scenario file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_type_it(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("true and false are not values of this key")
        return value.lower() if isinstance(value, str) and get_origin(kind) is Literal else value


class Echo(Settings):
    """A multipath tap, relative to the direct path."""

    delay_samples: float = Field(gt=0, le=MAX_DELAY_SAMPLES)
    amplitude: float = Field(ge=0, le=10)
    phase_deg: float = 0.0


class Link(Settings):
    """One direction between two nodes. Each path fades by itself; only the direct one can be Rician."""

    path_loss_db: float = Field(100.0, ge=0, le=MAX_PATH_LOSS_DB)
    delay_samples: float = Field(0.0, ge=0, le=MAX_DELAY_SAMPLES)
    echoes: tuple[Echo, ...] = Field((), max_length=32)
    fading: Literal["none", "rayleigh", "rician"] = "none"
    doppler_hz: float = Field(5.0, ge=0, le=10_000)
    k_factor_db: float = Field(10.0, ge=-30, le=60)


class Node(Settings):
    """One radio's flaws. Its transmitter and receiver share the oscillator and the sample clock."""

    carrier_offset_hz: float = Field(0.0, ge=-500_000, le=500_000)
    clock_offset_ppm: float = Field(0.0, ge=-200, le=200)
    phase_noise_deg: float = Field(0.0, ge=0, le=30)
    phase_noise_bandwidth_hz: float = Field(100_000.0, ge=100, le=500_000)
    iq_gain_db: float = Field(0.0, ge=-3, le=3)
    iq_phase_deg: float = Field(0.0, ge=-20, le=20)
    dc_offset_dbfs: float | None = Field(None, le=0)
    converter_bits: int | None = Field(None, ge=2, le=24)
    block_samples: int = Field(1 << 17, ge=16, le=1 << 20)

    @property
    def is_ideal(self) -> bool:
        return not self.model_dump(exclude_defaults=True, exclude={"block_samples"})


class Interferer(Settings):
    """A signal from outside: a steady tone, or white noise that comes and goes."""

    kind: Literal["tone", "bursty"]
    received_dbm: float = Field(le=0)
    at: tuple[str, ...] = ()  # the nodes that hear it; all, if empty
    offset_hz: float = Field(250_000.0, ge=-1_000_000, le=1_000_000)
    duty: float = Field(0.1, gt=0, le=1)
    mean_burst_s: float = Field(0.005, ge=1e-5, le=100)


@dataclass(frozen=True)
class Dropout:
    """A two-state chain that cuts a link while it is bad.

    State k holds for `span_samples` from the sink's sample `first_sample + k * period_samples`.
    """

    name: str
    source: str
    sink: str
    p_stay_good: float
    p_stay_bad: float
    first_sample: int
    period_samples: int
    span_samples: int

    def good_states(self, seed: int) -> Iterator[bool]:
        """States 0, 1, 2 and so on, starting from the steady state."""
        return _GoodStates(self, uniforms(stream(seed, f"dropout {self.name} {self.source} {self.sink}")))


class _GoodStates(Iterator[bool]):
    """Not a generator, which could be neither copied nor pickled."""

    def __init__(self, dropout: Dropout, draws: Iterator[float]) -> None:
        self._draws = draws
        self._stay_good, self._recover = dropout.p_stay_good, 1.0 - dropout.p_stay_bad
        self._p_good = steady_good_share(dropout.p_stay_good, dropout.p_stay_bad)

    def __next__(self) -> bool:
        good = next(self._draws) < self._p_good
        self._p_good = self._stay_good if good else self._recover
        return good


@dataclass(frozen=True)
class Epoch:
    """The links and interferers in force from a sample on. A pair with no link hears nothing."""

    first_sample: int
    links: Mapping[tuple[str, str], Link]
    interferers: tuple[Interferer, ...] = ()


@dataclass(frozen=True)
class Network:
    seed: int
    nodes: Mapping[str, Node]
    epochs: tuple[Epoch, ...]  # in order, the first from sample 0
    dropouts: tuple[Dropout, ...] = ()

    def epoch_at(self, sample: int) -> Epoch:
        return self.epochs[bisect_right(self.epochs, sample, key=lambda epoch: epoch.first_sample) - 1]
