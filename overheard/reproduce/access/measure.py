"""Runs each curve at each arrival rate and seed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from overheard.record.block import Array
from overheard.record.summary import Summary
from overheard.reproduce.access.curves import CURVES, SYSTEMS, Curve, model_of
from overheard.reproduce.access.policy import PolicyWatcher
from overheard.resolving.load import load_scenario
from overheard.scenario.model import Scenario
from overheard.sweeping.grid import run_grid


@dataclass(frozen=True)
class Effort:
    """The first half of each run is left out of its figures. The claims need rates 0, 0.6 and 0.9."""

    rates: tuple[float, ...]
    slots: int
    seeds: dict[str, int]  # at each rate, for each family of agents

    @property
    def cut_short(self) -> str | None:
        if self == FULL:
            return None
        return (
            f"This run was cut short: {self.slots:,} slots a run in place of {FULL.slots:,}, too few for the "
            "learners to settle. Its verdicts are a first look, and not the study's."
        )

    def describe(self, curves: Iterable[Curve]) -> str:
        families = dict.fromkeys(curve.family for curve in curves if curve.exact is None)
        seeds = ", ".join(f"{self.seeds[family]} for {family}" for family in families)
        return f"slots {self.slots // 2:,} to {self.slots:,}, guard off, 95% intervals over seeds ({seeds})"


FULL = Effort(
    tuple(tenths / 10 for tenths in range(10)), 30_000, {"Q-learning": 12, "DQN": 6, "DDPG": 4, "greedy": 4}
)
QUICK = Effort((0.0, 0.2, 0.4, 0.6, 0.75, 0.9), 4_000, {"Q-learning": 4, "DQN": 3, "DDPG": 3, "greedy": 3})

# Each rate has seeds of its own, so that their luck averages out along a curve.
_SEEDS_BETWEEN_RATES = 100


@dataclass(frozen=True)
class Measurements:
    effort: Effort
    runs: dict[Curve, list[Summary]]  # by rate, then by seed; an exact curve has one for each rate

    def of(self, curve: Curve, key: str = "su_throughput") -> Array:
        """A row for each rate and a column for each seed."""
        return np.array([run[key] for run in self.runs[curve]], float).reshape(len(self.effort.rates), -1)


def measure(effort: Effort, progress: bool) -> Measurements:
    runs: dict[Curve, list[Summary]] = defaultdict(list)
    planned: list[tuple[Curve, Scenario]] = []
    for curve in CURVES:
        for place, rate in enumerate(effort.rates):
            if curve.exact is not None:
                runs[curve].append({"su_throughput": curve.exact(model_of(curve.system, rate))})
            else:
                first_seed = place * _SEEDS_BETWEEN_RATES
                seeds = range(first_seed, first_seed + effort.seeds[curve.family])
                planned += [(curve, _scenario(curve, effort, rate, seed)) for seed in seeds]
    summaries = run_grid([scenario for _, scenario in planned], watchers=[PolicyWatcher], progress=progress)
    for (curve, scenario), summary in zip(planned, summaries, strict=True):
        runs[curve].append(summary | {"arrival_rate": scenario.pu.arrival_rate})
    return Measurements(effort, dict(runs))


def _scenario(curve: Curve, effort: Effort, rate: float, seed: int) -> Scenario:
    run = {"backend": "slot", "slots": effort.slots, "warmup_slots": effort.slots // 2, "seed": seed}
    common = {"run": run, "pu.arrival_rate": rate, "guard.enabled": False}
    return load_scenario(None, {**common, **SYSTEMS[curve.system], **curve.overrides})
