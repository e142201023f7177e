"""Finds an engine by its name or its file, and makes it the tuner of an SU in a run."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import BaseModel

from learning.engines.costs import FRAME_BYTES, POWERS_DBM
from learning.engines.engine import (
    Engine,
    EngineOptions,
    IllegalSettingError,
    Measurement,
    Setting,
    Task,
    Weights,
)
from learning.engines.tuning import EngineTuner, Restarting
from mac.logs import node_name
from mac.slot_plan import SlotPlan
from mac.tuning import Burst, Tuner
from overheard.errors import InputError
from overheard.inputs.names import EXEC, is_plugin, label, source_of
from overheard.scenario.engine import EngineSettings
from overheard.scenario.keys import keys_of
from overheard.scenario.model import Scenario
from overheard.wiring.agents import watching
from overheard.wiring.blame import EngineError, call_engine
from overheard.wiring.candidates.candidate import Candidate
from overheard.wiring.plugins import checked_options, plugin_class
from radio.modem.layout import ORDERS, burst_samples
from radio.seeding import stream
from radio.units import MAX_POWER_DBM, SAMPLE_RATE_HZ, samples_in

BUILT_IN = {
    "fixed": "learning.engines.baselines:Fixed",
    "model": "learning.engines.model:Model",
    "ga": "learning.engines.ga:Genetic",
    "gps": "learning.engines.gps:PatternSearch",
    "random": "learning.engines.baselines:Random",
    "exhaustive": "learning.engines.baselines:Exhaustive",
}


MakeEngine = Callable[[Task, np.random.Generator], Engine]


def engine_class(name: str) -> type[Engine]:
    """A built-in engine or a user's class, loaded into this process."""
    if source_of(name) is None and name.lower() not in BUILT_IN and os.access(name, os.X_OK):
        raise InputError(f"{name} is a program; give it as exec:{name}")
    forms = "FILE.py:Class, package.module:Class or exec:COMMAND"
    return plugin_class(name, Engine, "engine.name", BUILT_IN, forms)


def engine_maker(name: str, options: Mapping[str, Any], kind: type[Engine] | None = None) -> MakeEngine:
    """Makes that engine with those options. `kind` is its class, if that is at hand."""
    kind = kind or engine_class(name)
    # An engine that declares no options is free to use both names for something else.
    takes_options = isinstance(kind.Options, type) and issubclass(kind.Options, BaseModel)
    model = kind.Options if takes_options else EngineOptions
    for key in model.model_fields.keys() & EngineSettings.model_fields.keys():
        raise InputError(
            f"engine {label(name)}'s option {key} has the name of the key engine.{key}; rename it"
        )
    checked = engine_options(name, options, model)
    return partial(kind.with_options, checked) if model.model_fields else kind


def engine_options(name: str, given: Mapping[str, Any], model: type[BaseModel] = EngineOptions) -> BaseModel:
    """A program takes none, as it has its arguments."""
    return checked_options(model, given, name, "engine.name", keys_of(Scenario))


def refuse_unknown_options(scenario: Scenario) -> None:
    """As far as that runs no code of the user's."""
    name, given = scenario.engine.name, scenario.engine.model_extra
    if given and name.startswith(EXEC):
        engine_options(name, given)
    elif given and not is_plugin(name):
        engine_maker(name, given)


def check_engine(scenario: Scenario) -> None:
    """Refuses a bad engine before anything starts."""
    if scenario.engine.name.lower() != "fixed":
        _loaded(scenario)
        run_task(scenario)


def tuner(scenario: Scenario, plan: SlotPlan, su_index: int) -> Tuner | None:
    """None for engine `fixed`, whose setting the scenario gives."""
    if scenario.engine.name.lower() == "fixed":
        return None
    (maker, follows_link), task = _loaded(scenario), run_task(scenario)
    rng = stream(scenario.run.seed, f"engine {node_name('su-tx', su_index)}")
    make = partial(_Answerable, maker)
    with watching(scenario):
        engine = make(replace(task, budget=None), rng) if follows_link else Restarting(make, task, rng)
    return _Tuner(engine, plan)


def max_power_dbm(scenario: Scenario) -> float:
    """On radios the SU sends no more than the fixed setting would, unless the scenario raises the cap."""
    if scenario.engine.max_power_dbm is not None:
        return scenario.engine.max_power_dbm
    return scenario.su.power_dbm if scenario.backend.has_radios else MAX_POWER_DBM


def run_task(scenario: Scenario) -> Task:
    settings, data_samples, cap_dbm = (
        scenario.engine,
        samples_in(scenario.mac.data_s),
        max_power_dbm(scenario),
    )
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


def _loaded(scenario: Scenario) -> tuple[MakeEngine, bool]:
    """What makes the scenario's engine, and whether that follows the link."""
    name = scenario.engine.name
    if name.startswith(EXEC):
        return Candidate(name), False
    with watching(scenario):
        try:
            kind = call_engine(engine_class, name)
            return call_engine(engine_maker, name, scenario.engine.model_extra or {}, kind), kind.follows_link
        except EngineError as error:
            raise error.__cause__ if isinstance(error.__cause__, InputError) else error from None


class _Answerable(Engine):
    """An engine whose failures and stalls are known for its own, and not for its tuner's."""

    def __init__(self, kind: MakeEngine, task: Task, rng: np.random.Generator) -> None:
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
