import itertools

import numpy as np
import pytest
from sampling import batch_mean

from mac import traffic
from radio.seeding import stream

SLOTS = 100_000


def first(arrivals, slots=SLOTS):
    return np.array(list(itertools.islice(arrivals, slots)))


def on_off(rate, mean_burst_slots):
    return first(traffic.Bursty(0, 1, {0: rate}, stream(1, "test"), mean_burst_slots))


@pytest.mark.parametrize("rate", [0.0, 0.1, 0.4, 0.95, 1.0])
def test_bursty_traffic_keeps_its_rate(rate):
    mean, error = batch_mean(on_off(rate, 10))
    assert mean == pytest.approx(rate, abs=error)


def test_bursts_have_their_mean_length():
    arrivals = on_off(0.4, 10)
    bursts = (np.diff(arrivals) == 1).sum()
    geometric_deviation = np.sqrt(10 * 9)
    assert arrivals.sum() / bursts == pytest.approx(10, abs=4 * geometric_deviation / np.sqrt(bursts))
