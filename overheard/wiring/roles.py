"""The roles of a scenario, the same on every back end."""

from mac.logs import node_name
from mac.primary import PuTransmitter
from mac.secondary import SuTransmitter
from mac.slot_plan import SlotPlan
from mac.tuning import SettingLimits, Tuner
from overheard.scenario.model import Scenario
from overheard.wiring import engines
from overheard.wiring.guard import guards
from overheard.wiring.primaries import limits, primary_user
from overheard.wiring.traffic import arrivals
from radio.seeding import stream, uniforms


def pu_transmitter(scenario: Scenario, index: int) -> PuTransmitter:
    return PuTransmitter(
        index, scenario.pu.count, arrivals(scenario, index), primary_user(scenario, index), limits(scenario)
    )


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
        limits=SettingLimits(engines.max_power_dbm(scenario), plan),
    )
