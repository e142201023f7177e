"""What the benchmarks of agents share: their cases, and the exact score of a learner's mean policy."""

from typing import Any

import numpy as np

from learning.access.model import AccessModel
from learning.access.theory.memoryless import best_memoryless, evaluate
from overheard.record.block import Block
from overheard.reproduce.access.policy import mean_policy
from overheard.resolving.load import load_scenario
from overheard.scenario.model import Scenario

Keys = dict[str, Any]

TWO_STATE = {"channel.p_stay_good": 0.9, "channel.p_stay_bad": 0.3}
# For each arrival rate, the best throughput with history, computed independently.
ARQ_BEST = {
    0.1: 0.8,
    0.2: 0.6002,
    0.3: 0.4207,
    0.4: 0.2842,
    0.5: 0.1826,
    0.6: 0.1089,
    0.7: 0.0572,
    0.8: 0.0236,
}
HYBRID_BEST = {0.2: 0.715, 0.4: 0.517, 0.6: 0.323, 0.7: 0.233, 0.8: 0.160}
RATES = (0.2, 0.4, 0.6)
FIRST_SCORED_SLOT, SLOTS = 10_000, 20_000
TARGET_SHARE = 0.95


def slot_scenario(keys: Keys, seed: int = 0) -> Scenario:
    return load_scenario(None, {"run.backend": "slot", "run.seed": seed} | keys)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def policy_score(model: AccessModel, block: Block) -> float:
    """The share of the best memoryless throughput that the mean policy earns; 0 if the PU is unstable.

    Slots of `block` before FIRST_SCORED_SLOT are left out.
    """
    learned = evaluate(model, mean_policy(block[int(np.searchsorted(block.slot, FIRST_SCORED_SLOT)) :]))
    return learned.su_throughput / best_memoryless(model)[1].su_throughput if learned.stable else 0.0
