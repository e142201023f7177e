"""A scenario's traffic, laid on slots of the length that its run will have."""

import math
from dataclasses import dataclass

import numpy as np

from mac import traffic
from mac.logs import node_name
from overheard.errors import InputError
from overheard.scenario.capture import NS_PER_S
from overheard.scenario.model import Scenario
from overheard.scenario.trace import read_trace
from overheard.wiring.network import slot_plan
from radio.seeding import stream

# 2^64 over the golden ratio. Its multiples spread evenly, however many seeds are run.
_GOLDEN_STEP = 0x9E3779B97F4A7C15
_SLOT_TOLERANCE = 0.01


@dataclass(frozen=True)
class SlottedTrace:
    trace: traffic.Trace
    slot_ticks: int
    start: int
    wraps: bool  # it loops, or may start anywhere

    @property
    def slots(self) -> int:
        """The fewest that offer each packet once, and every bin."""
        trace = self.trace
        end = trace.period if self.wraps else int(trace.starts[-1] + max(trace.widths[-1], 1))
        return -(-end // self.slot_ticks)

    @property
    def load(self) -> float:
        """Packets a slot."""
        return self.trace.packets / (self.trace.period / self.slot_ticks if self.wraps else self.slots)

    def most_in_a_slot(self) -> int:
        """A trace that wraps may meet the slots' edges anywhere."""
        trace, ticks = self.trace, self.slot_ticks
        edges = trace.starts if self.wraps else trace.starts // ticks * ticks
        ends = edges + ticks if self.wraps else np.minimum(edges + ticks, trace.period)
        at_starts = trace.packets_before(ends) - trace.packets_before(edges)
        counts = np.diff(trace.totals)
        inside_bins = np.minimum(np.ceil(counts * float(ticks) / np.maximum(trace.widths, 1)), counts)
        return int(max(at_starts.max(), inside_bins.max()))


def slotted_trace(scenario: Scenario) -> SlottedTrace:
    pu = scenario.pu
    if pu.trace is None:
        raise InputError("pu.traffic = trace needs pu.trace: a packet capture, or a table of times or counts")
    file = read_trace(pu.trace, pu.trace_bin_s)
    slot_ns = round(slot_plan(scenario).slot_s * NS_PER_S) if file.is_timed or file.slot_ns else 1
    if file.slot_ns and not math.isclose(file.slot_ns, slot_ns, rel_tol=_SLOT_TOLERANCE):
        raise InputError(
            f"{pu.trace} has both slots and times, by which a slot lasts {file.slot_ns / NS_PER_S:g} s, "
            f"and this run's lasts {slot_ns / NS_PER_S:g} s; remove the column that is not meant"
        )
    by_seed = pu.trace_start == "seed"
    start = (scenario.run.seed * _GOLDEN_STEP % 2**64 * file.trace.period) >> 64 if by_seed else 0
    return SlottedTrace(file.trace, slot_ns if file.is_timed else 1, start, pu.trace_loop or by_seed)


def load(scenario: Scenario) -> float:
    """The mean packets a slot at the run's start, which may be over 1."""
    pu = scenario.pu
    if pu.traffic == "trace":
        return slotted_trace(scenario).load
    if pu.traffic == "periodic" and pu.period_s is not None:
        return slot_plan(scenario).slot_s / pu.period_s
    return pu.arrival_rate


def arrivals(scenario: Scenario, index: int) -> traffic.Arrivals:
    """A slot's arrivals go to the PU that owns the slot."""
    pu = scenario.pu
    if pu.traffic == "trace":
        slotted = slotted_trace(scenario)
        return traffic.Replay(
            index, pu.count, slotted.trace, slotted.slot_ticks, slotted.start, pu.trace_loop
        )
    rates = {0: load(scenario)}
    for change in scenario.timeline() if pu.follows_arrival_rate else ():
        if change.pu.arrival_rate is not None:
            rates[change.slot] = change.pu.arrival_rate
    rng = stream(scenario.run.seed, f"arrivals {node_name('pu-tx', index)}")
    if pu.traffic == "bursty":
        return traffic.Bursty(index, pu.count, rates, rng, pu.burst_slots)
    kind = {"bernoulli": traffic.Bernoulli, "poisson": traffic.Poisson, "periodic": traffic.Periodic}
    return kind[pu.traffic](index, pu.count, rates, rng)


def batch_key(scenario: Scenario) -> str | None:
    """The key by which several packets can arrive in one slot, if they can."""
    pu = scenario.pu
    if pu.traffic == "periodic" and load(scenario) > 1:
        return f"pu.period_s = {pu.period_s}"
    if pu.traffic == "trace" and slotted_trace(scenario).most_in_a_slot() > 1:
        return "pu.trace"
    return "pu.traffic = poisson" if pu.traffic == "poisson" else None


def has_unannounced_fades(scenario: Scenario) -> bool:
    """Whether the PU's channel can fade with no CQI to say so, which then sounds like an empty queue."""
    if scenario.mac.feedback != "arq":
        return False
    pairs = [(node_name("pu-tx", pu), node_name("pu-rx", pu)) for pu in range(scenario.pu.count)]
    links = (part.links.get(tx, {}).get(rx) for part in scenario.timeline() for tx, rx in pairs)
    return scenario.channel.p_stay_good < 1 or any(link and link.fading != "none" for link in links)
