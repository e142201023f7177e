"""`overheard theory`."""

from typing import Any

from overheard.cli.options import Assignments, ScenarioFile, scenario_from
from overheard.cli.output import JsonFlag, note, print_json

_THROUGHPUTS = {
    "perfect_sensing": "perfect sensing",
    "best_history": "best with history",
    "best_memoryless": "best memoryless",
    "hd_cqi": "HD-CQI",
    "hd_hybrid": "HD-Hybrid",
    "nack_backoff": "NACK back-off",
    "su_throughput": "agent.access",
}


def theory(file: ScenarioFile = None, assignments: Assignments = None, as_json: JsonFlag = False) -> None:
    """Compute the SU's throughput under the best policies.

    If agent.access is set, that policy is evaluated too.

    Example: overheard theory --set pu.arrival_rate=0.4
    """
    from overheard import bounds

    scenario = scenario_from(file, assignments, used=bounds.USED_KEYS)
    result = bounds.theory(scenario)
    if scenario.guard.enabled and scenario.guard.max_pu_delay_slots is not None:
        note("These figures are with the guard off: they keep the PU stable, not within its delay cap.")
    if as_json:
        print_json(result)
    else:
        print("\n".join(_lines(result)))


def _lines(result: dict[str, Any]) -> list[str]:
    lines = [f"{'policy':<19}SU throughput  access after none, ACK, NACK"]
    for key, label in _THROUGHPUTS.items():
        if key in result:
            lines.append(f"{label:<19}{result[key]:<15.4f}{result.get(f'{key}_access', '')}".rstrip())
    if not result["pu_stable_alone"]:
        lines.append("The PU's queue grows without end even if the SU never collides with it.")
    elif result.get("pu_stable") is False:
        lines.append("Under agent.access the PU's queue grows without end.")
    elif result.get("pu_mean_delay_slots") is not None:
        lines.append(f"Under agent.access the PU's mean delay is {result['pu_mean_delay_slots']:.4f} slots.")
    return lines
