"""Takes an agent through real slots in which all that is rare happens often."""

import math
import numbers
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from learning.access.agent import Agent, AgentOptions, Context
from learning.access.model import AccessModel
from mac.observation import Arq, Cqi, Decision, Observation, Outcome, Sensed
from mac.tuning import BadAccessError
from overheard.checking.findings import Broken, Stuck
from overheard.checking.shape import hidden_methods
from overheard.errors import InputError
from overheard.resolving.load import layers_of
from overheard.running.simulation import Simulation
from overheard.scenario.model import Scenario
from overheard.wiring.agents import make_agents
from overheard.wiring.plugins import describe
from radio.frontend import Samples
from radio.seeding import stream, uniforms
from sim_backend.slot.channel import SlotChannel

SLOTS = 600
STUCK_S = 30.0
WHEN_GIVEN = ", when given "

_BUDGET_S = 1.0
_MIN_SLOTS = 5
_RARE_SHARE = 0.1
_NOISE_AMPLITUDE = 1e-4
_SUPER_FIX = "Start __init__ with `super().__init__(context)`."
_CONTEXT_FIELDS = {each.name for each in fields(Context)}
_MODEL_FIELDS = {each.name for each in fields(AccessModel)}
_ARQ_MEANINGS = {
    Arq.MISSED: "the PU's feedback was not heard, as before the first slot",
    Arq.HIDDEN: "with mac.feedback = cqi the SU is told no ARQ",
}


@dataclass
class Trial:
    agent: Agent
    accesses: list[float] = field(default_factory=list)
    slot_times_s: list[float] = field(default_factory=list)


def trial_scenario(scenario: Scenario, system: str, sensing: bool, seed: int = 0) -> Scenario:
    """The scenario's agent, on a channel that is often bad and often loses feedback."""
    keys = {
        "run": {"backend": "slot", "slots": SLOTS, "seed": seed},
        "agent": scenario.as_tables()["agent"],
        "mac.feedback": system,
        "mac.data_s": scenario.mac.data_s,  # which an agent's own settings must fit
        "sensing.enabled": sensing,
        "channel": {"p_stay_good": 1 - _RARE_SHARE, "p_stay_bad": 0.3, "feedback_loss": _RARE_SHARE},
        "guard.enabled": False,
    }
    return layers_of(keys).scenario()


def make_agent(kind: type[Agent], scenario: Scenario) -> Agent:
    try:
        with _deadline():
            agent = make_agents(scenario, kind=kind)[0]
    except InputError as error:
        cause = error.__cause__
        if cause is None:
            raise
        if isinstance(cause, AttributeError) and cause.name == "context":
            raise Broken("__init__ uses self.context before it is set.", _SUPER_FIX) from None
        fix = "Mend that line. A context has rng, system, sensing and options; super().__init__ takes it."
        raise Broken(f"__init__ raised {describe(cause)}.", fix) from None
    if not hasattr(agent, "context"):
        raise Broken("__init__ does not call Agent's, so self.context is missing.", _SUPER_FIX)
    return agent


def play(agent: Agent, scenario: Scenario, slots: int | None = None) -> Trial:
    """Without `slots`, a slow agent gets fewer than SLOTS."""
    simulation = Simulation(scenario)
    channel, trial = simulation.channel, Trial(agent)
    draws = uniforms(stream(scenario.run.seed, "check"))
    spent_s, rng = 0.0, stream(scenario.run.seed, "check noise")
    with _deadline():
        for slot in range(slots or SLOTS):
            [seen] = channel.open_slot()
            if agent.needs_iq:
                seen = seen._replace(iq=_noise(rng, simulation.plan.window_samples))
            started = time.perf_counter()
            answer = _call(agent, "act", seen)
            access = _probability(answer.access if isinstance(answer, Decision) else answer, seen)
            acting_s = time.perf_counter() - started
            # As when the guard overrules the agent, and when the SU receiver's report is lost.
            allowed = access if next(draws) > _RARE_SHARE else 0.0
            outcome = _closed(
                channel, answer._replace(access=allowed) if isinstance(answer, Decision) else allowed
            )
            if next(draws) < _RARE_SHARE and outcome.sent:
                outcome = outcome._replace(delivered=None, heard_pu=None)
            started = time.perf_counter()
            _call(agent, "learn", outcome)
            trial.slot_times_s.append(acting_s + time.perf_counter() - started)
            trial.accesses.append(access)
            # The first slot may compile or load something, so it is not held against the agent.
            spent_s += trial.slot_times_s[-1] if slot else 0.0
            if slots is None and slot >= _MIN_SLOTS and spent_s > _BUDGET_S:
                break
    for finding in hidden_methods(agent):
        raise Broken(*finding)
    return trial


def _noise(rng: np.random.Generator, count: int) -> Samples:
    """Stands in for the sensed IQ, which back end slot does not have."""
    return (_NOISE_AMPLITUDE * rng.standard_normal(2 * count, np.float32)).view(np.complex64)


def _closed(channel: SlotChannel, answer: float | Decision) -> Outcome:
    try:
        return channel.close_slot([answer])[0]
    except BadAccessError as error:
        fix = (
            "Give a Decision a `Setting(power_dbm, modulation_order, frame_bytes)` that fits the data phase."
        )
        raise Broken(f"act() gave a setting that cannot be sent{WHEN_GIVEN}its slot: {error}.", fix) from None


def _call(agent: Agent, method: str, argument: Observation | Outcome) -> Any:
    try:
        return getattr(agent, method)(argument)
    except (Exception, SystemExit) as error:
        for finding in hidden_methods(agent):
            raise Broken(*finding) from None
        raise Broken(
            f"{method}() raised {describe(error)}{WHEN_GIVEN}{_worded(argument)}.", _advice(error, argument)
        ) from None


def _advice(error: BaseException, argument: Observation | Outcome) -> str:
    seen = argument.seen if isinstance(argument, Outcome) else argument
    if isinstance(error, AttributeError) and error.obj is seen:
        return f"An observation has {', '.join(Observation._fields)}."
    if isinstance(error, AttributeError) and error.obj is argument:
        return f"An outcome has {', '.join(Outcome._fields)}. There is no reward: work one out from these."
    if isinstance(error, AttributeError) and isinstance(error.obj, Agent):
        if error.name in _CONTEXT_FIELDS:
            return f"Write self.context.{error.name}."
        return f"Set self.{error.name} in __init__, or mend its spelling."
    if _misuses_options(error):
        return "Read an option as self.context.options.NAME, and declare it in Options as `NAME: float = 1`."
    if isinstance(error, AttributeError) and error.obj is None and error.name in _MODEL_FIELDS:
        return "An agent is not told the PU's parameters, so context.model is None. Learn them from outcomes."
    arqs = {seen.arq, argument.arq}
    rare = [f"arq {arq.name} ({meaning})" for arq, meaning in _ARQ_MEANINGS.items() if arq in arqs]
    if isinstance(argument, Outcome) and argument.delivered is None:
        rare.append("delivered None (the SU receiver's report was lost)")
    if isinstance(argument, Outcome) and not argument.access:
        rare.append("access 0 (the agent's choice, or the guard overruled it)")
    if seen.cqi is Cqi.UNKNOWN:
        rare.append("cqi UNKNOWN (feedback was missed, or mac.feedback = arq)")
    if seen.sensed is Sensed.OFF:
        rare.append("sensed OFF (sensing.enabled is false)")
    return "Mend that line." + (f" It must cope with {'; '.join(rare)}." if rare else "")


def _misuses_options(error: BaseException) -> bool:
    if isinstance(error, AttributeError):
        owner = error.obj if isinstance(error.obj, type) else type(error.obj)
        return issubclass(owner, AgentOptions)
    return isinstance(error, TypeError) and "Options' object is not subscriptable" in str(error)


def _probability(answer: Any, seen: Observation) -> float:
    is_number = isinstance(answer, numbers.Real) or (
        isinstance(answer, np.ndarray | np.generic) and answer.ndim == 0 and answer.dtype.kind in "biuf"
    )
    if is_number and 0 <= answer <= 1:
        return float(answer)
    if answer is None:
        fix = "Every path through act() must end in `return` with a number; 0 stays silent."
    elif not is_number and hasattr(answer, "shape"):
        fix = "Return one number and not an array or tensor, such as `values[0].item()`."
    elif not is_number:
        fix = "Return one number: the probability of sending."
    elif isinstance(answer, float | np.floating) and math.isnan(answer):
        fix = "Look for 0 / 0, such as a mean over a count that is still 0, or for weights that diverged."
    else:
        fix = "Return the probability itself, not an index or a score, and clip it: `min(max(p, 0.0), 1.0)`."
    raise Broken(
        f"act() returned no probability from 0 to 1{WHEN_GIVEN}{_worded(seen)}: {answer!r:.60}.", fix
    )


def _worded(argument: Observation | Outcome) -> str:
    if isinstance(argument, Observation):
        return f"arq {argument.arq.name}, cqi {argument.cqi.name}, sensed {argument.sensed.name}"
    seen, access, sent, delivered, arq, *_ = argument
    return f"access {access:.3g}, sent {sent}, delivered {delivered}, arq {arq.name}, after {_worded(seen)}"


class _Interrupt(BaseException):
    """Not an Exception, so that the agent's own handlers let it through."""


@contextmanager
def _deadline() -> Iterator[None]:
    """Only the main thread can be interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(_signal: int, _frame: object) -> None:
        raise _Interrupt(f"no answer in {STUCK_S:.0f} s")

    before = signal.signal(signal.SIGUSR1, interrupt)
    timer = threading.Timer(STUCK_S, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    timer.start()
    try:
        yield
    except _Interrupt as interruption:
        where = describe(interruption).removeprefix("_Interrupt: ")
        raise Stuck(f"The agent gave {where}.", "End the loop or the wait there.") from None
    finally:
        timer.cancel()
        signal.signal(signal.SIGUSR1, before)
