"""What theory says of a scenario, and whether the access paper's model covers it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from learning.access.baselines import nack_backoff_access
from learning.access.theory.history import best_history
from learning.access.theory.memoryless import best_memoryless, evaluate, hd_cqi, hd_hybrid, perfect_sensing
from overheard.errors import InputError
from overheard.resolving.load import ScenarioSource, layers_of, load_scenario
from overheard.scenario.keys import flatten
from overheard.scenario.model import Scenario

USED_KEYS = ("channel.model",)  # theory has no back end
_DEFAULTS = flatten(Scenario().as_tables())
_MUST_BE_DEFAULT = {
    "pu.traffic": "arrivals are Bernoulli",
    "pu.mac": "the PU sends whenever it can",
    "pu.retry_limit": "the PU drops no packet",
    "pu.buffer_packets": "the PU drops no packet",
    "pu.deadline_slots": "the PU drops no packet",
    "pu.count": "there is one PU",
    "su.count": "there is one SU",
    "channel.feedback_loss": "feedback is never lost",
    "channel.ack_loss": "feedback is never lost",
    "channel.pu_error_rate": "only a collision loses a frame",
    "changes": "nothing changes during a run",
    "interferers": "only a collision loses a frame",
    "flowgraphs": "nothing else is on the air",
}
_RADIO_KEYS = (
    "link.",
    "links.",
    "nodes.",
    "su.",
    "pu.power_dbm",
    "pu.path_loss_db",
    "mac.data_s",
    "channel.preset",
    "channel.model",
)
_TRIAL = {
    "run.backend": "slot",
    "run.slots": 4000,
    "mac.feedback": "hybrid",
    "agent.access": [0.5, 0.5, 0.5],
    "guard.enabled": False,
}


def theory(scenario: ScenarioSource = None, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The SU's throughput under each reference policy, with the guard off.

    With `agent.access` set, also that policy's exact figures; its delay is None if the PU is unstable.
    """
    resolved = load_scenario(scenario, overrides, used=USED_KEYS)
    if reason := outside_the_model(resolved):
        raise InputError(reason)
    model = resolved.access_model()
    access, best = best_memoryless(model)
    result = {
        "perfect_sensing": perfect_sensing(model),
        "nack_backoff": evaluate(model, nack_backoff_access(model.arrival_rate)).su_throughput,
        "best_memoryless": best.su_throughput,
        "best_memoryless_access": [round(each, 4) for each in access],
        "best_history": best_history(model),
        "pu_stable_alone": evaluate(model, (0, 0, 0)).stable,
    }
    if model.system != "arq":
        access, best = hd_cqi(model) if model.system == "cqi" else hd_hybrid(model)
        result[f"hd_{model.system}"] = best.su_throughput
        result[f"hd_{model.system}_access"] = [round(each, 4) for each in access]
    if resolved.agent.access is not None:
        throughput, delay_slots, stable = evaluate(model, resolved.agent.access)
        result["su_throughput"] = throughput
        result["pu_mean_delay_slots"] = delay_slots if math.isfinite(delay_slots) else None
        result["pu_stable"] = stable
    return result


def outside_the_model(scenario: Scenario) -> str | None:
    """A sentence naming the key that puts the scenario outside the paper's model; None if it is inside."""
    changed = {
        key: value for key, value in flatten(scenario.as_tables()).items() if value != _DEFAULTS.get(key)
    }
    for key, value in changed.items():
        if key in _MUST_BE_DEFAULT:
            return _refusal({key: value}, _MUST_BE_DEFAULT[key])
        if key.endswith(".fading") and value != "none":
            return _refusal({key: value}, "the only fading is the PU's two-state channel")
    radio = {key: value for key, value in changed.items() if key.startswith(_RADIO_KEYS)}
    if not radio:
        return None
    sensing = {key: value for key, value in changed.items() if key.startswith("sensing.")}
    clean = _trial_run(sensing)

    def is_clean(without: str | None = None) -> bool:
        keys = {key: value for key, value in radio.items() if key != without}
        return np.array_equal(_trial_run(sensing | keys), clean)

    if is_clean():
        return None
    to_blame = {key: value for key, value in radio.items() if is_clean(without=key)}
    return _refusal(to_blame or radio, "a lone frame always arrives and a collision loses both")


def _trial_run(keys: Mapping[str, Any]) -> list[Any]:
    """How each slot of a short run goes. Powers and losses that change none are inside the model."""
    from overheard.running.simulation import Simulation, all_agents

    try:
        scenario = layers_of(None, {**_TRIAL, **keys}).scenario()
    except InputError:  # a frame no longer fits once a key is left out
        return []
    simulation = Simulation(scenario)
    simulation.advance(all_agents(scenario), scenario.run.slots)
    block = simulation.take_block()
    return [block.pu_queue, block.su_delivered, block.su_tx["state"][0]]


def _refusal(keys: Mapping[str, Any], assumption: str) -> str:
    named = " with ".join(
        key if isinstance(value, list) else f"{key} = {value}" for key, value in keys.items()
    )
    return f"{named} puts the scenario outside the access paper's model, in which {assumption}"
