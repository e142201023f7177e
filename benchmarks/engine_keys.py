"""Holds the field bank's answer keys against real frames on zmq, at each optimum and 1 dB below it.

A measured error rate agrees if the key reaches it within the tables' uncertainty and three standard errors.
Frames that share a fade or a burst are not independent, so on such links a quarter of them count.
"""

import argparse
import math
from dataclasses import replace

import numpy as np

from learning.engines.items.item import TABLE_UNCERTAINTY_DB
from overheard.items.banks import bank
from overheard.items.probing import prober


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=60)
    parser.add_argument("--frames", type=int, default=200)
    arguments = parser.parse_args()

    agreed, cost_gaps = [], []
    for shipped in bank("field").items[: arguments.items]:
        item = replace(shipped, task=replace(shipped.task, frames_per_probe=arguments.frames))
        link = item.link
        off = [
            replace(item, link=replace(link, path_loss_db=link.path_loss_db + sign * TABLE_UNCERTAINTY_DB))
            for sign in (-1, 1)
        ]
        counted = arguments.frames / (4 if link.k_factor_db or link.burst_duty else 1)
        with prober(item, "zmq", seed=0) as probe:
            for setting in (item.best, item.best._replace(power_dbm=item.best.power_dbm - 1)):
                measured = probe(setting)
                rate = measured.frame_errors / measured.frames
                nearest = float(np.clip(rate, *(each.error_rate(setting) for each in off)))
                agreed.append(
                    abs(rate - nearest) <= 3 * math.sqrt(nearest * (1 - nearest) / counted) + 1 / counted
                )
                if setting == item.best:
                    cost_gaps.append(abs(measured.cost - item.best_cost))
                if not agreed[-1]:
                    print(
                        f"item {item.number} at {setting}: key {item.error_rate(setting):.3f}, zmq {rate:.3f}"
                    )
    print(f"{sum(agreed)} of {len(agreed)} error rates agree (target: 98%)")
    print(f"gap in cost at the optimum: median {np.median(cost_gaps):.4f}, mean {np.mean(cost_gaps):.4f}")


if __name__ == "__main__":
    main()
