"""What an engine is: it proposes a setting, is told what that probe measured, and gives an answer."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from learning.engines import costs
from learning.engines.costs import Floats
from mac.slot_plan import Setting as Setting
from radio.modem.layout import ORDERS
from radio.units import MAX_POWER_DBM

# Added to the cost for breaking the power limit, and for harming the PU. The objectives sum to at most 1.
PENALTY = 1.0


class IllegalSettingError(ValueError):
    """An engine gave something other than one of the task's settings."""


class Weights(NamedTuple):
    throughput: float
    power: float
    spectral: float


class Measurement(NamedTuple):
    cost: float
    goodput_bps: float
    frames: int
    frame_errors: float  # a whole number, unless the task is exact
    snr_db: float | None  # the receiver's estimate, which may be biased; None if it decoded no header
    pu_harmed: bool = False


@dataclass(frozen=True)
class Task:
    """All that an engine is told. Any combination of the three lists is a legal setting."""

    weights: Weights
    objective: Literal["paper", "link"] = "link"
    budget: int | None = 15  # probes; None in a run, for an engine that follows the link
    frames_per_probe: int = 20
    exact: bool = False  # measurements are expectations, with no noise
    powers_dbm: tuple[float, ...] = costs.POWERS_DBM
    orders: tuple[int, ...] = ORDERS
    frame_bytes: tuple[int, ...] = costs.FRAME_BYTES
    data_s: float = 0.02
    max_power_dbm: float = MAX_POWER_DBM  # binds every probe and the answer
    max_error_rate: float = 1.0  # a link that loses more of its frames does not deliver
    pu_safe_dbm: float = MAX_POWER_DBM  # surely harmless; harm starts at a hidden power above it
    max_harmful_probes: int = 0  # so many probes may harm the PU; the answer may not

    @property
    def allowed_powers_dbm(self) -> tuple[float, ...]:
        """The legal powers that keep to the power limit."""
        return tuple(power for power in self.powers_dbm if power <= self.max_power_dbm)

    def legal(self, proposed: Any) -> Setting:
        """`proposed` as a setting, if it is a legal one. One above the power limit is legal."""
        try:
            values = dict(zip(Setting._fields, proposed, strict=True))
        except (TypeError, ValueError):
            raise IllegalSettingError(
                f"{proposed!r:.80} is not a setting of power_dbm, modulation_order and frame_bytes"
            ) from None
        lists = (self.powers_dbm, self.orders, self.frame_bytes)
        for (name, value), valid in zip(values.items(), lists, strict=True):
            if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
                raise IllegalSettingError(f"{name} = {value!r:.40} is not a number")
            if value not in valid:
                choices = ", ".join(f"{choice:g}" for choice in valid)
                raise IllegalSettingError(f"{name} = {value!r:.40} is not one of {choices}")
        power_dbm, order, frame_bytes = values.values()
        return Setting(float(power_dbm), int(order), int(frame_bytes))

    def weighted_cost(
        self, power_dbm: ArrayLike, order: ArrayLike, frame_bytes: ArrayLike, error_rate: ArrayLike
    ) -> Floats:
        """Eq. 4, which is linear in the error rate."""
        if self.objective == "paper":
            parts = costs.paper_objectives(power_dbm, order, frame_bytes, error_rate)
        else:
            parts = costs.link_objectives(power_dbm, order, frame_bytes, error_rate, self.data_s)
        throughput, power, spectral = self.weights
        return throughput * parts.throughput + power * parts.power + spectral * parts.spectral

    def shortfall(self, error_rate: Any) -> Any:
        """What a link pays for not delivering: 0 up to `max_error_rate`, rising to 1 for a dead link."""
        slope = 1 / (1 - self.max_error_rate) if self.max_error_rate < 1 else 0.0
        return np.maximum(error_rate - self.max_error_rate, 0) * slope

    def cost(
        self,
        power_dbm: ArrayLike,
        order: ArrayLike,
        frame_bytes: ArrayLike,
        error_rate: ArrayLike,
        pu_harmed: ArrayLike = False,
    ) -> Floats:
        """What an engine minimises. The arguments broadcast."""
        breaches = np.add(np.greater(power_dbm, self.max_power_dbm), pu_harmed, dtype=float)
        weighted = self.weighted_cost(power_dbm, order, frame_bytes, error_rate)
        return weighted + self.shortfall(np.asarray(error_rate)) + PENALTY * breaches

    def goodput_bps(self, setting: Setting, error_rate: float) -> float:
        _, order, frame_bytes = setting
        if self.objective == "paper":
            return float(costs.paper_goodput_bps(order, frame_bytes, error_rate))
        return float(costs.link_goodput_bps(order, frame_bytes, error_rate, self.data_s))

    def measurement(
        self,
        setting: Setting,
        frames: int,
        frame_errors: float,
        snr_db: float | None,
        pu_harmed: bool = False,
    ) -> Measurement:
        error_rate = frame_errors / frames
        cost = float(self.cost(*setting, error_rate, pu_harmed))
        return Measurement(
            cost, self.goodput_bps(setting, error_rate), frames, frame_errors, snr_db, pu_harmed
        )

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"weights": self.weights._asdict()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Task":
        lists = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        return cls(**{**fields, **lists, "weights": Weights(**fields["weights"])})


class EngineOptions(BaseModel):
    """The keys of the scenario's `[engine]` table that an engine takes for itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Engine:
    """Subclass this and write `propose`, `tell` and `answer`. Each task gets an instance of its own."""

    Options: ClassVar[type[EngineOptions]] = EngineOptions
    # In a run, an engine that follows the link gets one endless task, and proposes every burst. Any other
    # searches within a budget, its answer is held, and a new instance searches when the link changes.
    follows_link: ClassVar[bool] = False

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self.task, self.rng = task, rng

    @cached_property
    def options(self) -> Any:
        """An instance of `Options`, with the defaults unless others were given. `__init__` can read it."""
        return self.Options()

    @classmethod
    def with_options(cls, options: BaseModel, task: Task, rng: np.random.Generator) -> "Engine":
        engine = cls.__new__(cls)
        engine.options = options
        engine.__init__(task, rng)  # type: ignore[misc]
        return engine

    def propose(self) -> Setting | None:
        """The next setting to probe, or None to stop before the budget ends."""
        raise NotImplementedError(f"{type(self).__name__} has no propose(self) method")

    def tell(self, setting: Setting, measurement: Measurement) -> None:
        """Called once after each `propose` that gave a setting."""

    def answer(self) -> Setting:
        """The setting to be judged on. It need not have been probed."""
        raise NotImplementedError(f"{type(self).__name__} has no answer(self) method")

    def collided(self, setting: Setting, pu_harmed: bool | None) -> None:
        """In place of `tell`, for an engine that follows the link, when its burst met the PU's packet.

        `pu_harmed` is None if the SU overheard no ARQ.
        """


Probe = Callable[[Setting], Measurement]


class Search(NamedTuple):
    answer: Setting
    probes: list[tuple[Setting, Measurement]]


def search(engine: Engine, probe: Probe) -> Search:
    """Takes an engine through its task's budget."""
    task, probes = engine.task, []
    for _ in range(task.budget or 0):
        if (proposed := engine.propose()) is None:
            break
        setting = task.legal(proposed)
        measurement = probe(setting)
        probes.append((setting, measurement))
        engine.tell(setting, measurement)
    return Search(task.legal(engine.answer()), probes)
