"""A cognitive-radio testbed. All that users need is here; each name loads when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

from overheard.clashes import check_at_start, check_imports

if TYPE_CHECKING:
    from learning.access.agent import Agent as Agent
    from learning.access.agent import AgentOptions as AgentOptions
    from learning.access.agent import Context as Context
    from learning.access.deep.background import Background as Background
    from learning.engines.engine import Engine as Engine
    from learning.engines.engine import EngineOptions as EngineOptions
    from learning.engines.engine import Measurement as Measurement
    from learning.engines.engine import Setting as Setting
    from learning.engines.engine import Task as Task
    from learning.engines.engine import Weights as Weights
    from mac.observation import Arq as Arq
    from mac.observation import Cqi as Cqi
    from mac.observation import Decision as Decision
    from mac.observation import Observation as Observation
    from mac.observation import Outcome as Outcome
    from mac.observation import Sensed as Sensed
    from mac.protocols import PrimaryUser as PrimaryUser
    from mac.protocols import PuContext as PuContext
    from mac.protocols import PuObservation as PuObservation
    from mac.protocols import PuOptions as PuOptions
    from overheard.bounds import theory as theory
    from overheard.checking.check import check_agent as check_agent
    from overheard.environment import AccessEnv as AccessEnv
    from overheard.errors import InputError as InputError
    from overheard.errors import RunError as RunError
    from overheard.exams.comparison import compare_exams as compare_exams
    from overheard.exams.result import Exam as Exam
    from overheard.exams.sitting import exam as exam
    from overheard.exams.verification import verify as verify
    from overheard.record.reader import Run as Run
    from overheard.record.slot_view import count_losses as count_losses
    from overheard.record.slot_view import describe_slot as describe_slot
    from overheard.reporting.run_report import write_report as write_report
    from overheard.reproduce.access.reproduce import reproduce_access as reproduce_access
    from overheard.reproduce.engines.reproduce import reproduce_engines as reproduce_engines
    from overheard.resolving.load import load_scenario as load_scenario
    from overheard.running.launch import run as run
    from overheard.running.resumption import resume as resume
    from overheard.scenario.model import Scenario as Scenario
    from overheard.sweeping.results import Sweep as Sweep
    from overheard.sweeping.sweep import SweepError as SweepError
    from overheard.sweeping.sweep import sweep as sweep
    from overheard.tour import demo as demo

_NAMES = {
    "learning.access.agent": ("Agent", "AgentOptions", "Context"),
    "learning.access.deep.background": ("Background",),
    "learning.engines.engine": ("Engine", "EngineOptions", "Measurement", "Setting", "Task", "Weights"),
    "mac.observation": ("Arq", "Cqi", "Decision", "Observation", "Outcome", "Sensed"),
    "mac.protocols": ("PrimaryUser", "PuContext", "PuObservation", "PuOptions"),
    "overheard.bounds": ("theory",),
    "overheard.checking.check": ("check_agent",),
    "overheard.environment": ("AccessEnv",),
    "overheard.errors": ("InputError", "RunError"),
    "overheard.exams.comparison": ("compare_exams",),
    "overheard.exams.result": ("Exam",),
    "overheard.exams.sitting": ("exam",),
    "overheard.exams.verification": ("verify",),
    "overheard.record.reader": ("Run",),
    "overheard.record.slot_view": ("count_losses", "describe_slot"),
    "overheard.reporting.run_report": ("write_report",),
    "overheard.reproduce.access.reproduce": ("reproduce_access",),
    "overheard.reproduce.engines.reproduce": ("reproduce_engines",),
    "overheard.running.launch": ("run",),
    "overheard.running.resumption": ("resume",),
    "overheard.resolving.load": ("load_scenario",),
    "overheard.scenario.model": ("Scenario",),
    "overheard.sweeping.results": ("Sweep",),
    "overheard.sweeping.sweep": ("SweepError", "sweep"),
    "overheard.tour": ("demo",),
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}
_SUBMODULES = ("irt", "modem")

__all__ = [*_MODULE_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    check_imports()  # a notebook may have gained a file, or changed its folder, since the import
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    value = globals()[name] = getattr(importlib.import_module(_MODULE_OF[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)


check_at_start()
