"""A summary in words, for the terminal and the report."""

from pathlib import Path

from overheard.record.metrics import PREFIX
from overheard.record.protection import CAP_TOLERANCE
from overheard.record.summary import Summary
from overheard.scenario.model import Scenario


def medium(scenario: Scenario) -> str:
    """The back end, or on radios the bench, so that virtual ones do not pass for hardware."""
    bench = scenario.hardware.bench
    return f"bench {Path(bench).name}" if scenario.backend.has_radios and bench else scenario.run.backend


def summary_lines(summary: Summary, scenario: Scenario) -> list[tuple[str, str]]:
    def shown(key: str, form: str, scale: float = 1.0) -> str:
        return "n/a" if summary.get(key) is None else format(summary[key] * scale, form)

    agent = Path(summary["agent"]).name
    among_sus = f", {summary['su_collisions']} of them between SUs" if summary.get("su_collisions") else ""
    dropped = f"{summary['pu_dropped']} given up, " if scenario.pu.may_drop else ""
    lines = [
        ("run", f"{summary['slots']} slots, {agent} on {medium(scenario)}, seed {summary['seed']}"),
        (
            "SU throughput",
            f"{shown('su_throughput', '.4f')} of slots, {shown('su_goodput_bps', '.1f', 1e-3)} kbit/s",
        ),
        ("PU throughput", f"{shown('pu_throughput', '.4f')} packets a slot"),
        ("PU mean delay", f"{shown('pu_mean_delay_slots', '.2f')} slots"),
        ("PU packets", f"{summary['pu_final_queue']} still queued, {dropped}{summary['pu_lost']} lost"),
        ("PU protected", "yes" if summary["pu_protected"] else f"NO: {_harm(summary, scenario)}"),
        ("collisions", f"{summary['collisions']} slots{among_sus}"),
        ("guard held back", f"{summary['guarded_slots']} slots"),
        ("feedback missed", f"{summary['feedback_missed']} frames"),
        ("invalid slots", str(summary["invalid_slots"])),
    ]
    for user in ("pu", "su"):
        if f"{user}_fairness" in summary:
            lines.append((f"{user.upper()} fairness", f"{shown(f'{user}_fairness', '.3f')} (Jain's index)"))
    lines += [(name, shown(name, ".4g")) for name in summary if name.startswith(PREFIX)]
    speed = f"{shown('slots_per_s', ',.0f')} slots/s, {shown('realtime_factor', '.2f')} times real time"
    return [*lines, ("speed", speed)]


def _harm(summary: Summary, scenario: Scenario) -> str:
    cap = scenario.guard.max_pu_delay_slots
    if summary["pu_dropped"]:
        return f"the SU made it lose over {scenario.guard.max_pu_loss:.1%} of its packets, or fall behind"
    if cap is None:
        return "the SU keeps its queue from draining"
    if (summary["pu_mean_delay_slots"] or 0) > CAP_TOLERANCE * cap:
        return f"its mean delay is over the cap of {cap:g} slots"
    return f"a queue does not drain, or one PU's mean delay is over the cap of {cap:g} slots"
