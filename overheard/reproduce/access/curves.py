"""What Figures 2 to 8 show. Reward weight 100 and the greedy weights above 0 are our choice."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from learning.access.baselines import nack_backoff_access
from learning.access.model import AccessModel
from learning.access.theory import memoryless
from overheard.reproduce.access import true_queue
from overheard.resolving.load import load_scenario

REWARD_WEIGHTS = (1, 2, 10, 50, 100)
COLLISION_WEIGHTS = (0, 0.5, 1, 2)

_FADING = {"channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3, "sensing.enabled": True}
SYSTEMS: dict[str, dict[str, Any]] = {
    "arq": {},
    "cqi": {"mac.feedback": "cqi", **_FADING},
    "hybrid": {"mac.feedback": "hybrid", **_FADING},
}


@dataclass(frozen=True, eq=False)
class Curve:
    """Simulated with `overrides`, or computed by `exact`."""

    label: str
    system: str
    family: str = "exact"  # or Q-learning, DQN, DDPG or greedy
    overrides: Mapping[str, Any] = field(default_factory=dict)
    exact: Callable[[AccessModel], float] | None = None

    @property
    def learns(self) -> bool:
        return "agent.preset" in self.overrides


class Plot(NamedTuple):
    title: str
    curves: tuple[Curve, ...]


def model_of(system: str, rate: float) -> AccessModel:
    return load_scenario(None, {**SYSTEMS[system], "pu.arrival_rate": rate}).access_model()


def _learner(family: str, weight: float, system: str = "arq", remark: str = "", agent: str = "") -> Curve:
    overrides = {
        "agent.name": agent or family.lower(),
        "agent.preset": "paper",
        "agent.reward_weight": weight,
    }
    return Curve(f"{family}, r = {weight}{remark}", system, family, overrides)


Q_LEARNING = {weight: _learner("Q-learning", weight) for weight in REWARD_WEIGHTS}
DQN = {weight: _learner("DQN", weight) for weight in REWARD_WEIGHTS}
GREEDY = {
    weight: Curve(
        f"greedy [7], w = {weight}",
        "arq",
        "greedy",
        {"agent.name": "greedy", "agent.collision_weight": weight},
    )
    for weight in COLLISION_WEIGHTS
}
NACK_BACKOFF = Curve(
    "NACK back-off [5]",
    "arq",
    exact=lambda model: memoryless.evaluate(model, nack_backoff_access(model.arrival_rate)).su_throughput,
)
CQI_Q_LEARNING = _learner("Q-learning", 50, "cqi", ", live reward")
CQI_TRUE_QUEUE = _learner(
    "Q-learning",
    50,
    "hybrid",
    ", paid by the true queue (slot only)",
    f"{true_queue.__file__}:PaidByTrueQueue",
)
CQI_DDPG = _learner("DDPG", 10, "cqi", ", live reward")
HD_CQI = Curve(
    "HD-CQI [8], reconstructed", "cqi", exact=lambda model: memoryless.hd_cqi(model)[1].su_throughput
)
HYBRID_Q_LEARNING = _learner("Q-learning", 50, "hybrid")
HYBRID_DDPG = _learner("DDPG", 10, "hybrid")
HD_HYBRID = Curve(
    "HD-Hybrid [9], reconstructed", "hybrid", exact=lambda model: memoryless.hd_hybrid(model)[1].su_throughput
)
_PERFECT_SENSING = Curve("perfect sensing", "hybrid", exact=memoryless.perfect_sensing)
_ARQ_CEILING = Curve(
    "best memoryless (ours)", "arq", exact=lambda model: memoryless.best_memoryless(model)[1].su_throughput
)
_KNOWN_RATE = (*GREEDY.values(), NACK_BACKOFF)

FIGURES = {
    2: Plot("ARQ: Q-learning with different rewards", (*Q_LEARNING.values(), _ARQ_CEILING)),
    3: Plot("ARQ: Q-learning and schemes that know the rate", (Q_LEARNING[50], *_KNOWN_RATE)),
    4: Plot("ARQ: DQN with different rewards", (*DQN.values(), _ARQ_CEILING)),
    5: Plot("ARQ: DQN and schemes that know the rate", (DQN[10], *_KNOWN_RATE)),
    6: Plot("ARQ: DQN and Q-learning", (Q_LEARNING[50], DQN[10], _ARQ_CEILING)),
    7: Plot("CQI with sensing", (CQI_Q_LEARNING, CQI_DDPG, CQI_TRUE_QUEUE, HD_CQI, _PERFECT_SENSING)),
    8: Plot("Hybrid with sensing", (HYBRID_Q_LEARNING, HYBRID_DDPG, HD_HYBRID, _PERFECT_SENSING)),
}
CURVES = tuple(dict.fromkeys(curve for plot in FIGURES.values() for curve in plot.curves))
