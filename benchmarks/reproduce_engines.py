"""`ga` and `gps` against pymoo's stock algorithms, then the engine study on several seeds.

python benchmarks/reproduce_engines.py [SEEDS]
"""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pattern import PatternSearch
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM
from pymoo.operators.repair.rounding import RoundingRepair
from pymoo.operators.sampling.rnd import IntegerRandomSampling
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem

from learning.engines.engine import search
from learning.engines.items.paper import paper_items
from overheard.items.probing import prober
from overheard.reproduce.engines.reproduce import reproduce_engines
from overheard.wiring.engines import engine_class

BUDGETS = (15, 30, 60, 120, 500)
SEEDS_AN_ITEM = 3
SOLVED = 1e-4
TARGET_S = 120


def our_costs(name, item, seed):
    engine = engine_class(name)(replace(item.task, budget=max(BUDGETS)), np.random.default_rng(seed))
    with prober(item, "formula", seed) as probe:
        return [measurement.cost for _, measurement in search(engine, probe).probes]


def pymoo_costs(make_algorithm, item, seed):
    seen = []

    def cost(indices):
        seen.append(item.costs[tuple(np.rint(indices).astype(int))])
        return seen[-1]

    problem = FunctionalProblem(3, cost, xl=np.zeros(3), xu=np.subtract(item.costs.shape, 1))
    minimize(problem, make_algorithm(), ("n_eval", max(BUDGETS)), seed=seed)
    return seen


def pymoo_ga():
    """pymoo's recipe for integer variables."""
    rounded = {"prob": 1.0, "eta": 3.0, "vtype": float, "repair": RoundingRepair()}
    return GA(20, IntegerRandomSampling(), crossover=SBX(**rounded), mutation=PM(**rounded))


def compare_optimizers():
    optimizers = {
        "ga": partial(our_costs, "ga"),
        "pymoo GA, population 20": partial(pymoo_costs, pymoo_ga),
        "gps": partial(our_costs, "gps"),
        "pymoo pattern search": partial(pymoo_costs, PatternSearch),
    }
    print(f"Share of runs within {SOLVED:g} of the minimum, by probes. Target: no less than pymoo's.")
    print(f"{'':<24}", *(f"{budget:>5}" for budget in BUDGETS), "CPU s")
    for name, costs_of in optimizers.items():
        started, solved = time.process_time(), []
        for item in paper_items():
            for repeat in range(SEEDS_AN_ITEM):
                costs = costs_of(item, 100 * item.number + repeat)
                solved.append([min(costs[:budget]) - item.best_cost <= SOLVED for budget in BUDGETS])
        shares = (f"{share:5.2f}" for share in np.mean(solved, axis=0))
        print(f"{name:<24}", *shares, f"{time.process_time() - started:5.1f}", flush=True)


def repeat_study(seeds):
    verdicts = defaultdict(Counter)
    print(f"\nThe study. Target: {TARGET_S} s. The paper: 2d-dif, reliabilities 0.97 0.89, correlation 0.65.")
    for seed in range(seeds):
        started = time.process_time()
        with tempfile.TemporaryDirectory() as out:
            result = reproduce_engines(out, seed=seed)
        fit = result["models"]["2d-dif"]
        means = [group["mean"] for group in fit["group_comparison"]]
        print(
            f"seed {seed}: dropped {result['dropped_items']}, best by AIC {result['best_aic']} and by BIC "
            f"{result['best_bic']}, reliabilities {np.round(fit['wle_reliability'], 2)}, correlation "
            f"{fit['correlation']:.2f}, GA's lead {np.subtract(means[::2], means[1::2]).round(2)}, "
            f"{time.process_time() - started:.1f} s of CPU",
            flush=True,
        )
        for claim in result["claims"]:
            verdicts[claim["claim"]][claim["verdict"]] += 1
    print("\nagrees unclear disagrees")
    for claim, counts in verdicts.items():
        print(f"{counts['agrees']:>6} {counts['unclear']:>7} {counts['disagrees']:>9}  {claim}")


if __name__ == "__main__":
    compare_optimizers()
    repeat_study(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
