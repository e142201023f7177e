"""`overheard theory` against the reference tables and against the slot back end, and how long it takes.

The memoryless references come from a grid of 0.02, those with history from dynamic programming 18 slots deep,
and the hybrid ones with history from a simulated threshold policy. So ours may be a little higher, not lower.
"""

import os
import subprocess
import sys
import time

from policy_score import ARQ_BEST, HYBRID_BEST, verdict

from overheard.bounds import theory
from overheard.reproduce.access.curves import SYSTEMS
from overheard.reproduce.verdicts import Estimate
from overheard.resolving.load import load_scenario
from overheard.running.simulation import simulate
from overheard.scenario.model import Scenario

ARQ_RATES, FADING_RATES = tuple(ARQ_BEST), tuple(HYBRID_BEST)
# System, key, how far above the reference ours may be, half the reference's last digit, and the references.
TABLES = [
    ("arq", "perfect_sensing", 0, 5e-5, (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2)),
    ("arq", "nack_backoff", 0, 5e-5, (0.8, 0.6, 0.4, 0.225, 0.125, 0.0667, 0.0321, 0.0125)),
    ("arq", "best_memoryless", 0, 5e-5, (0.8, 0.6, 0.4091, 0.2702, 0.1716, 0.1016, 0.0534, 0.0223)),
    ("arq", "best_history", 4e-4, 5e-5, tuple(ARQ_BEST.values())),
    ("cqi", "best_memoryless", 0, 5e-5, (0.7125, 0.5125, 0.3125, 0.2125, 0.1401)),
    ("hybrid", "best_memoryless", 0, 5e-5, (0.7143, 0.5161, 0.3180, 0.2189, 0.1419)),
    ("hybrid", "best_history", 1e-3, 1e-3, tuple(HYBRID_BEST.values())),
]
SPOT_VALUES = [
    ("arq", 0.3, [1, 1, 0], 0.40000, 2.75000),
    ("arq", 0.4, [1, 0, 0], 0.25714, 1.71429),
    ("arq", 0.25, [0.5, 0.5, 0.5], 0.25000, 3.00000),
    ("hybrid", 0.6, [1, 1, 0], 0.31795, 2.17424),
    ("hybrid", 0.6, [0.44, 0.44, 0], 0.22340, 1.80243),
]
# A threshold on the belief is not the best policy with history, but it comes close.
THRESHOLD_POLICIES = [("arq", 0.5, 0.45), ("cqi", 0.75, 0.7), ("hybrid", 0.75, 0.7)]
SEEDS, SLOTS = 10, 40_000
FIGURES = ("su_throughput", "pu_mean_delay_slots")


def keys(system: str, rate: float) -> dict[str, object]:
    run = {"run.backend": "slot", "run.slots": SLOTS, "guard.enabled": False}
    return {**SYSTEMS[system], "pu.arrival_rate": rate, **run}


def check_tables() -> bool:
    print("ours (reference) at each rate")
    results, all_met = {}, True
    for system, key, above, rounding, references in TABLES:
        rates = ARQ_RATES if system == "arq" else FADING_RATES
        results |= {(system, r): theory(keys(system, r)) for r in rates if (system, r) not in results}
        pairs = [(results[system, r][key], ref) for r, ref in zip(rates, references, strict=True)]
        met = all(-rounding <= ours - reference <= above + rounding for ours, reference in pairs)
        shown = " ".join(f"{ours:.4f} ({reference})" for ours, reference in pairs)
        print(f"{system:7}{key:16}{verdict(met):7}{shown}", flush=True)
        all_met &= met
    return all_met


def on_slot(scenario: Scenario) -> list[Estimate]:
    runs = [simulate(load_scenario(scenario, {"run.seed": seed})) for seed in range(SEEDS)]
    return [Estimate.of([run[key] for run in runs]) for key in FIGURES]


def check_spot_values() -> bool:
    print("\nthroughput, then delay: ours, the reference, and back end slot with its 95% interval")
    all_met = True
    for system, rate, access, *references in SPOT_VALUES:
        scenario = load_scenario(keys(system, rate) | {"agent.access": access})
        exact, line, met = theory(scenario), f"{system:7}{rate:<5}{access!s:17}", True
        for key, reference, simulated in zip(FIGURES, references, on_slot(scenario), strict=True):
            line += f"{exact[key]:.5f} {reference:.5f} {simulated:.4f}   "
            met &= abs(exact[key] - reference) <= 5e-6
        print(line + verdict(met), flush=True)
        all_met &= met
    return all_met


def show_threshold_policies() -> None:
    print("\nbest memoryless, best with history, and agent greedy on back end slot")
    for system, rate, weight in THRESHOLD_POLICIES:
        scenario = load_scenario(
            keys(system, rate), {"agent.name": "greedy", "agent.collision_weight": weight}
        )
        exact, simulated = theory(scenario), on_slot(scenario)[0]
        line = (
            f"{system:7}{rate:<5}{exact['best_memoryless']:.4f} {exact['best_history']:.4f} {simulated:.4f}"
        )
        print(line, flush=True)


def show_times() -> None:
    print("\nseconds for the whole command (target: about 1)")
    for system, rate in (("arq", 0.3), ("arq", 0.8), ("hybrid", 0.6), ("hybrid", 0.87)):
        assignments = [f"--set={key}={str(value).lower()}" for key, value in keys(system, rate).items()]
        started, cpu_s = time.perf_counter(), os.times().children_user
        subprocess.run(
            [sys.executable, "-m", "overheard", "theory", *assignments], check=True, capture_output=True
        )
        elapsed_s, cpu_s = time.perf_counter() - started, os.times().children_user - cpu_s
        print(f"{system:7}{rate:<5}{elapsed_s:.2f}, of CPU {cpu_s:.2f}", flush=True)


if __name__ == "__main__":
    matches = check_tables() & check_spot_values()
    show_threshold_policies()
    show_times()
    sys.exit(not matches)
