"""Many runs on the `slot` back end that advance together, so that their networks learn in one batch."""

import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from overheard.record.block import Block
from overheard.record.summary import Summary, Tally
from overheard.running.simulation import Simulation, all_agents
from overheard.scenario.model import Scenario
from overheard.wiring.agents import agent_class, agent_options
from overheard.wiring.blame import call_agent

if TYPE_CHECKING:
    from learning.access.deep.learners import Learners

_BATCHED_AGENTS = ("dqn", "ddpg")
_STRETCH_SLOTS = 256


def cohort_key(scenario: Scenario) -> Hashable | None:
    """Scenarios with an equal key can advance together. None if this one would gain nothing by it."""
    name = scenario.agent.name.lower()
    if name not in _BATCHED_AGENTS or scenario.agents or scenario.backend.has_samples:
        return None
    options = agent_options(scenario, agent_class(name)).model_dump(exclude={"reward_weight"})
    if options["training"] == "background":
        return None
    size = scenario.run.slots, scenario.pu.count, scenario.su.count
    return name, size, scenario.agent.checkpoint, tuple(options.items())


def simulate_together(
    scenarios: Sequence[Scenario],
    on_block: Callable[[int, Block], None] | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> list[Summary]:
    """What `simulate` gives for each of `scenarios`. Those with an equal `cohort_key` advance together.

    `on_block` gets a scenario's index and its next block. `on_progress` gets the number of slots simulated
    since its last call, summed over the scenarios. A run's speed counts its equal share of its cohort's time.
    """
    cohorts: dict[Hashable, dict[int, Scenario]] = {}
    for index, scenario in enumerate(scenarios):
        cohorts.setdefault(cohort_key(scenario) or index, {})[index] = scenario
    summaries: dict[int, Summary] = {}
    for cohort in cohorts.values():
        summaries |= _simulate_cohort(cohort, on_block, on_progress)
    return [summaries[index] for index in range(len(scenarios))]


def _simulate_cohort(
    cohort: Mapping[int, Scenario],
    on_block: Callable[[int, Block], None] | None,
    on_progress: Callable[[int], None] | None,
) -> dict[int, Summary]:
    simulations = [Simulation(scenario) for scenario in cohort.values()]
    tallies = [Tally(simulation.scenario, simulation.plan.slot_s) for simulation in simulations]
    advance, first = _stepper(simulations), simulations[0]
    with first.watched():
        started = time.perf_counter()
        for slots in first.stretches() if len(cohort) == 1 else _even_stretches(first.scenario.run.slots):
            advance(slots)
            for index, simulation, tally in zip(cohort, simulations, tallies, strict=True):
                block = simulation.take_block()
                tally.add(block)
                if on_block is not None:
                    on_block(index, block)
            if on_progress is not None:
                on_progress(slots * len(cohort))
    elapsed_s = (time.perf_counter() - started) / len(cohort)
    return {index: tally.summary(elapsed_s) for index, tally in zip(cohort, tallies, strict=True)}


def _even_stretches(slots: int) -> Iterator[int]:
    """Not sized by the clock, which in a large cohort would leave more work in tallies than in slots."""
    return (min(_STRETCH_SLOTS, slots - first) for first in range(0, slots, _STRETCH_SLOTS))


def _stepper(simulations: Sequence[Simulation]) -> Callable[[int], None]:
    """A function that takes all the simulations through a number of slots."""
    agents = [all_agents(simulation.scenario) for simulation in simulations]
    if len(simulations) == 1:
        return lambda slots: simulations[0].advance(agents[0], slots)
    scenario = simulations[0].scenario
    together = agent_class(scenario.agent.name).together  # type: ignore[attr-defined]
    learners = [
        [together([run[su][pu] for run in agents]) for su in range(scenario.su.count)]
        for pu in range(scenario.pu.count)
    ]
    return lambda slots: _advance(simulations, learners, slots)


def _advance(simulations: Sequence[Simulation], by_owner: Sequence[Sequence["Learners"]], slots: int) -> None:
    """`by_owner[pu][su]` has a learner for each channel."""
    channels = [simulation.channel for simulation in simulations]
    for slot in range(channels[0].slot, channels[0].slot + slots):
        simulations[0].slot_in_hand = slot
        deciding = by_owner[slot % len(by_owner)]
        observations = zip(*[channel.open_slot() for channel in channels], strict=True)
        by_su = [call_agent(su.act, seen) for su, seen in zip(deciding, observations, strict=True)]
        accesses = zip(*by_su, strict=True)
        outcomes = [channel.close_slot(access) for channel, access in zip(channels, accesses, strict=True)]
        for su, own_outcomes in zip(deciding, zip(*outcomes, strict=True), strict=True):
            call_agent(su.learn, own_outcomes)
