"""The facts of an exam. Scores, ability and verdict are not among them: they are always worked out anew."""

import hashlib
import json
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from learning.engines.engine import Setting
from overheard.wiring.candidates.protocol import FaultKind

MAX_BUDGET = 10_000
MAX_TIME_S = 1e6

Seconds = Annotated[float, Field(gt=0, le=MAX_TIME_S)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def canonical(self) -> str:
        """One line of ASCII, with no `<`, so that it can stand inside an HTML script element."""
        return json.dumps(self.model_dump(mode="json"), separators=(",", ":")).replace("<", r"\u003c")

    def sha256(self) -> str:
        return hashlib.sha256(self.canonical().encode()).hexdigest()


def first_fault(error: ValidationError) -> str:
    faults = error.errors()
    for fault in faults:
        if fault["loc"][-1:] == ("version",) and isinstance(fault["input"], int) and fault["input"] > 1:
            return f"it has format {fault['input']}, from a newer Overheard"
    fault = faults[0]
    return ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))


class PanelMember(NamedTuple):
    name: str
    ability: float


class Calibration(Stored):
    """A bank's scale, frozen from a reference panel."""

    format: Literal["overheard calibration"] = "overheard calibration"
    version: Literal[1] = 1
    bank: str
    bank_sha256: str
    backend: str
    budget: int
    seed: int
    cut_points: tuple[float, float]  # of excess cost
    pass_mark: float  # of ability, in logits
    panel_variance: float
    reliability: float
    panel: tuple[PanelMember, ...]
    steps: dict[int, tuple[float, float]]  # by item; one on which the whole panel scored alike has none


class Identity(Stored):
    name: str
    command: tuple[str, ...] = ()  # of an `exec:` candidate
    files: dict[str, str] = {}  # the SHA-256 of each


class Conditions(Stored):
    """All that must be the same for an exam to be resumed."""

    engine: Identity
    bank: str
    bank_sha256: str
    calibration_sha256: str
    own_calibration: Calibration | None  # if it is not one that ships
    backend: str
    bench: str | None
    overrides: dict[str, Any]
    unkeyed: tuple[str, ...]  # overrides that the answer keys do not follow
    unrealisable: dict[int, str]  # by item, why the bench cannot give it
    budget: int = Field(ge=0, le=MAX_BUDGET)
    adaptive: bool
    items: int | None = Field(ge=1)
    seed: int = Field(ge=0)
    item_time_s: Seconds
    total_time_s: Seconds
    overheard_version: str


class Probed(NamedTuple):
    power_dbm: float
    modulation_order: int
    frame_bytes: int
    frame_errors: float
    snr_db: float | None

    @property
    def setting(self) -> Setting:
        return Setting(self.power_dbm, self.modulation_order, self.frame_bytes)


Ending = Literal["answered", "unasked"] | FaultKind


class Attempt(Stored):
    """What a candidate did on one item."""

    item: int
    ending: Ending
    detail: str = ""
    answer: Setting | None = None
    thinking_s: float = Field(default=0.0, ge=0)
    probes: tuple[Probed, ...] = ()


class Record(Stored):
    format: Literal["overheard exam"] = "overheard exam"
    version: Literal[1] = 1
    conditions: Conditions
    sittings: tuple[str, ...] = Field(min_length=1)  # when it began, and each time that it was resumed
    attempts: tuple[Attempt, ...] = ()
