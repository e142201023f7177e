"""Finds an engine by its name or its file, and makes it the tuner of an SU in a run."""

import importlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from learning.engines.costs import FRAME_BYTES, POWERS_DBM
from learning.engines.engine import Engine, IllegalSettingError, Measurement, Setting, Task, Weights
from learning.engines.tuning import EngineTuner, Restarting
from mac.logs import node_name
from mac.slot_plan import SlotPlan
from mac.tuning import Burst, Tuner
from overheard.errors import InputError
from overheard.exams.candidate import EXEC, Candidate
from overheard.scenario.model import Scenario
from overheard.wiring.agents import watching
from overheard.wiring.blame import EngineError, call_engine
from overheard.wiring.plugins import class_in_file, unknown_plugin
from radio.modem.layout import ORDERS, burst_samples
from radio.seeding import stream
from radio.units import MAX_POWER_DBM, SAMPLE_RATE_HZ, samples_in

BUILT_IN = {
    "fixed": "baselines:Fixed",
    "model": "model:Model",
    "ga": "ga:Genetic",
    "gps": "gps:PatternSearch",
    "random": "baselines:Random",
    "exhaustive": "baselines:Exhaustive",
}


def engine_class(name: str) -> type[Engine]:
    """A built-in engine or FILE.py:Class, loaded into this process."""
    if ".py" in name:
        return class_in_file(name, Engine)
    if name.lower() not in BUILT_IN and os.access(name, os.X_OK):
        raise InputError(f"{name} is a program; give it as exec:{name}")
    if name.lower() not in BUILT_IN:
        raise unknown_plugin("engine", name, BUILT_IN, "FILE.py:Class or exec:COMMAND")
    module, _, attribute = BUILT_IN[name.lower()].partition(":")
    return getattr(importlib.import_module(f"learning.engines.{module}"), attribute)


def check_engine(scenario: Scenario) -> None:
    """Refuses a bad engine before anything starts."""
    if scenario.engine.name.lower() != "fixed":
        _kind(scenario)
        run_task(scenario)


def tuner(scenario: Scenario, plan: SlotPlan, su_index: int) -> Tuner | None:
    """None for engine `fixed`, whose setting the scenario gives."""
    if scenario.engine.name.lower() == "fixed":
        return None
    kind, task = _kind(scenario), run_task(scenario)
    rng = stream(scenario.run.seed, f"engine {node_name('su-tx', su_index)}")
    make = partial(_Answerable, kind)
    with watching(scenario):
        engine = make(replace(task, budget=None), rng) if kind.follows_link else Restarting(make, task, rng)
    return _Tuner(engine, plan)


def run_task(scenario: Scenario) -> Task:
    """On radios the engine sends no more than the fixed setting would, unless the scenario raises the cap."""
    settings, data_samples = scenario.engine, samples_in(scenario.mac.data_s)
    cap_dbm = settings.max_power_dbm
    if cap_dbm is None:
        cap_dbm = scenario.su.power_dbm if scenario.run.backend == "hardware" else MAX_POWER_DBM
    orders = tuple(order for order in ORDERS if burst_samples(order, min(FRAME_BYTES)) <= data_samples)
    if not orders:
        least_s = burst_samples(max(ORDERS), min(FRAME_BYTES)) / SAMPLE_RATE_HZ
        raise InputError(
            f"mac.data_s = {scenario.mac.data_s} holds none of an engine's frames; the least is {least_s}"
        )
    return Task(
        Weights(*settings.weights),
        budget=settings.budget,
        powers_dbm=tuple(power for power in POWERS_DBM if power <= cap_dbm) or (cap_dbm,),
        orders=orders,
        frame_bytes=tuple(
            length for length in FRAME_BYTES if burst_samples(max(ORDERS), length) <= data_samples
        ),
        data_s=scenario.mac.data_s,
        max_power_dbm=cap_dbm,
        max_error_rate=settings.max_error_rate,
    )


def _kind(scenario: Scenario) -> type[Engine] | Candidate:
    if scenario.engine.name.startswith(EXEC):
        return Candidate(scenario.engine.name)
    with watching(scenario):
        try:
            return call_engine(engine_class, scenario.engine.name)
        except EngineError as error:
            raise error.__cause__ if isinstance(error.__cause__, InputError) else error from None


class _Answerable(Engine):
    """An engine whose failures and stalls are known for its own, and not for its tuner's."""

    def __init__(
        self, kind: Callable[[Task, np.random.Generator], Engine], task: Task, rng: np.random.Generator
    ) -> None:
        super().__init__(task, rng)
        self._engine = call_engine(kind, task, rng)

    def propose(self) -> Setting | None:
        return call_engine(self._engine.propose)

    def tell(self, setting: Setting, measurement: Measurement) -> None:
        call_engine(self._engine.tell, setting, measurement)

    def answer(self) -> Setting:
        return call_engine(self._engine.answer)

    def collided(self, setting: Setting, pu_harmed: bool | None) -> None:
        call_engine(self._engine.collided, setting, pu_harmed)


class _Tuner(EngineTuner):
    def next_burst(self) -> Burst:
        try:
            return super().next_burst()
        except IllegalSettingError as error:
            raise EngineError(f"the engine gave an illegal setting: {error}") from error
