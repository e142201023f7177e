"""The roles of a scenario, the same on every back end."""

from mac import traffic
from mac.logs import node_name
from mac.primary import PuTransmitter
from mac.secondary import SuTransmitter
from mac.slot_plan import SlotPlan
from mac.tuning import Tuner
from overheard.scenario.model import Scenario
from overheard.scenario.trace import read_trace
from overheard.wiring import engines
from overheard.wiring.guard import guards
from radio.seeding import stream, uniforms


def pu_transmitter(scenario: Scenario, index: int) -> PuTransmitter:
    return PuTransmitter(index, scenario.pu.count, _arrivals(scenario, index))


def su_transmitter(
    scenario: Scenario, plan: SlotPlan, index: int, tuner: Tuner | None = None
) -> SuTransmitter:
    """`tuner` stands in for the scenario's engine."""
    return SuTransmitter(
        index,
        scenario.pu.count,
        scenario.mac.feedback,
        scenario.su.setting,
        uniforms(stream(scenario.run.seed, f"access {node_name('su-tx', index)}")),
        guards(scenario),
        turns=scenario.su.count if scenario.su.sharing == "turns" else 1,
        tuner=tuner or engines.tuner(scenario, plan, index),
    )


def _arrivals(scenario: Scenario, index: int) -> traffic.Arrivals:
    """A slot's arrivals go to the PU that owns the slot."""
    pu = scenario.pu
    if pu.traffic == "trace":
        import numpy as np

        assert pu.trace is not None
        counts = read_trace(pu.trace).astype(np.int64)
        trace = traffic.Trace(np.arange(len(counts)), 0 * counts, np.cumsum([0, *counts]), len(counts))
        return traffic.Replay(index, pu.count, trace, 1, 0, False)
    rates = {0: pu.arrival_rate} | {
        change.slot: change.pu.arrival_rate
        for change in scenario.timeline()
        if change.pu.arrival_rate is not None
    }
    rng = stream(scenario.run.seed, f"arrivals {node_name('pu-tx', index)}")
    if pu.traffic == "bursty":
        return traffic.Bursty(index, pu.count, rates, rng, pu.burst_slots)
    return traffic.Bernoulli(index, pu.count, rates, rng)
