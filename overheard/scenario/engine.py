"""The scenario's `[engine]` table."""

import math
from typing import Annotated

from pydantic import ConfigDict, Field, field_validator

from radio.units import MAX_POWER_DBM
from sim_backend.network import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class EngineSettings(Settings):
    """Any further keys are the engine's own options, which its class checks."""

    model_config = ConfigDict(extra="allow")

    name: str = "fixed"
    weights: tuple[Share, Share, Share] = (0.9, 0.1, 0.0)  # of throughput, power and spectral efficiency
    max_power_dbm: float | None = Field(None, ge=-40, le=MAX_POWER_DBM)
    max_error_rate: Share = 0.3
    budget: int = Field(
        80, ge=1, le=1_000_000
    )  # probes in each search of an engine that does not follow the link

    @field_validator("weights")
    @classmethod
    def _sum_to_one(cls, weights: tuple[float, float, float]) -> tuple[float, float, float]:
        if not math.isclose(sum(weights), 1, abs_tol=0.011):
            raise ValueError(f"the three must sum to 1, not {sum(weights):g}")
        return weights
