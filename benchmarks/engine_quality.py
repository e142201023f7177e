"""`model` after 15 probes, beside GA, pattern search and Optuna's TPE after 120. Needs `pip install optuna`.

The peers use only the cost of each probe. TPE is not held to the allowance of probes that harm the PU.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import optuna

from learning.engines.baselines import BestSeen
from learning.engines.engine import Setting, search
from learning.engines.items.field import draw_items
from overheard.items.banks import bank
from overheard.items.probing import prober
from overheard.wiring.engines import engine_class
from radio.seeding import stream

MODEL_PROBES, PEER_PROBES = 15, 120
PEERS = ("ga", "gps", "tpe")
PATH_LOSSES_DB = np.linspace(85, 110, 12).round(1)


class Tpe(BestSeen):
    def __init__(self, task, rng):
        super().__init__(task, rng)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=int(rng.integers(1 << 31))))

    def propose(self):
        self._trial = self._study.ask()
        lists = (self.task.allowed_powers_dbm, self.task.orders, self.task.frame_bytes)
        return Setting._make(
            values[self._trial.suggest_int(name, 0, len(values) - 1)]
            for name, values in zip(Setting._fields, lists, strict=True)
        )

    def tell(self, setting, measurement):
        super().tell(setting, measurement)
        self._study.tell(self._trial, measurement.cost)


def budget_of(name):
    return MODEL_PROBES if name == "model" else PEER_PROBES


def attempt(job):
    """The answer's excess true cost, and the CPU time of a probe."""
    name, item, backend, seed = job
    kind = Tpe if name == "tpe" else engine_class(name)
    task = replace(item.task, budget=budget_of(name))
    item.best  # noqa: B018  so that the answer key is not timed
    started = time.process_time()
    with prober(item, backend, seed) as probe:
        found = search(kind(task, stream(seed, f"{name} {item.number}")), probe)
    return item.excess_cost(found.answer), (time.process_time() - started) / len(found.probes)


def compare(pool, items, backend, seed, peers):
    print(
        f"\n{len(items)} fresh field items on {backend}\n"
        "engine  probes  mean excess cost   median   CPU a probe"
    )
    means = {}
    for name in ("model", *peers):
        excess, probe_s = np.transpose(
            list(pool.map(attempt, [(name, item, backend, seed) for item in items]))
        )
        means[name], error = excess.mean(), excess.std(ddof=1) / np.sqrt(len(excess))
        print(
            f"{name:<8}{budget_of(name):<8}{means[name]:.4f} +- {error:<9.4f}"
            f"{np.median(excess):<9.4f}{np.median(probe_s) * 1e3:.1f} ms",
            flush=True,
        )
    print(f"model over the best peer: {means.pop('model') / min(means.values()):.2f} (target: 1 or less)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument(
        "--zmq-runs", type=int, default=0, help="about 8 s of CPU each, nearly all of it the peers'"
    )
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    with ProcessPoolExecutor(arguments.workers) as pool:
        if arguments.runs:
            items = [
                item for loss in PATH_LOSSES_DB for item in bank("paper", {"link.path_loss_db": loss}).items
            ]
            jobs = [("model", item, "formula", arguments.seed) for item in items]
            excess, probe_s = np.transpose(list(pool.map(attempt, jobs)))
            print(
                f"paper items at 85 to 110 dB: {(excess <= 1e-4).sum()} of {len(excess)} within 1e-4 "
                f"(target: 95%), {np.median(probe_s) * 1e3:.1f} ms a probe"
            )
        for backend, runs in (("slot", arguments.runs), ("zmq", arguments.zmq_runs)):
            if runs:
                compare(pool, draw_items(arguments.seed, runs), backend, arguments.seed, PEERS)


if __name__ == "__main__":
    main()
