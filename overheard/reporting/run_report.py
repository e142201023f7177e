"""A run's report.html."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mac.observation import Setting
from overheard.bounds import outside_the_model, theory
from overheard.files import write_whole
from overheard.pages.column import save_for_a_column
from overheard.pages.page import Section, Table, figure_style, render_page
from overheard.record.block import Block
from overheard.record.iq import read_snapshot
from overheard.record.policy import observed_policy
from overheard.record.reader import Run
from overheard.record.slot_view import count_losses
from overheard.record.wording import medium, summary_lines
from overheard.reporting import run_curves
from overheard.reporting.destination import Destination, make_way
from overheard.resolving.load import layers_of
from overheard.scenario.keys import flatten
from overheard.scenario.model import Scenario
from radio.units import samples_in

_TIMELINE_SLOTS = 120
_MAX_METRICS_DRAWN = 8
_PU_KEYS = ("pu.arrival_rate", "mac.feedback", "channel.p_stay_", "sensing.")
_MAX_POLICY_SLOTS = 100_000
_FOR_PAPERS = {
    "Learning curve": "learning_curve",
    "PU queue and delay": "pu_queue",
    "Engine setting": "engine",
    "Agent metrics": "metrics",
}


def write_report(
    first: Run | str | os.PathLike[str],
    *others: Run | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
) -> Path:
    """Writes report.html and figures/, and gives the page's path. Other runs join the first one's curves.

    `out` is a directory or an .html file. By default they go into the first run's directory, where a
    comparison with other runs first moves to earlier-reports/.
    """
    return report_runs([run if isinstance(run, Run) else Run(run) for run in (first, *others)], out).page


def report_runs(runs: list[Run], out: str | os.PathLike[str] | None = None) -> Destination:
    run, manifest = runs[0], runs[0].manifest
    lead = f"{run.path.resolve().name}, started {manifest['created']}."
    if manifest["status"] != "finished":
        lead += f" It did not finish: {manifest.get('error', 'it was killed, or is still going')}."
    for version, slot in manifest.get("continued_by", {}).items():
        lead += f" Begun by Overheard {manifest['versions']['overheard']}, from slot {slot} by {version}."
    if len(releases := dict.fromkeys(each.manifest["versions"]["overheard"] for each in runs)) > 1:
        lead += f" These runs are of different releases of Overheard: {', '.join(releases)}."
    for caveat in manifest.get("hardware", {}).get("caveats", ()):
        lead += f" Note: {caveat}."
    with figure_style():
        sections = [_summaries(runs), *_over_time(runs), *signal_sections(run), _provenance(run)]
    page = render_page("Overheard run", lead, sections)
    destination = make_way(runs, out, _FOR_PAPERS.values())
    write_whole(destination.page, page + destination.mark)
    for section in sections:
        if section.figure is not None and section.title in _FOR_PAPERS:
            save_for_a_column(section.figure, destination.figures / _FOR_PAPERS[section.title])
    return destination


def _labels(runs: list[Run]) -> list[str]:
    if len(runs) == 1:
        return [" + ".join(dict.fromkeys(Path(each).name for each in runs[0].scenario.agent_labels()))]
    names = [run.path.resolve().name for run in runs]
    return [
        f"{name if names.count(name) == 1 else run.path} ({medium(run.scenario)})"
        for name, run in zip(names, runs, strict=True)
    ]


def _summaries(runs: list[Run]) -> Section:
    columns = [dict(summary_lines(run.summary(), run.scenario)) for run in runs]
    figures = dict.fromkeys(label for column in columns for label in column)
    rows = [[label, *(column.get(label, "") for column in columns)] for label in figures]
    return Section("Summary", table=Table(["", *_labels(runs)], rows))


def _over_time(runs: list[Run]) -> Iterator[Section]:
    run, slots = runs[0], runs[0].slots
    if not slots:
        return
    curves = {
        label: run_curves.Curves.of(each)
        for label, each in zip(_labels(runs), runs, strict=True)
        if each.slots
    }
    bounds, text = _theory_lines(run.scenario)
    yield Section("Learning curve", text, run_curves.learning_curve(curves, bounds))

    recent = run.block(max(slots // 2, slots - _MAX_POLICY_SLOTS), slots)
    yield policy_section(recent)
    cap_slots = run.scenario.guard.max_pu_delay_slots
    figure = run_curves.queue_and_delay(curves, bounds.get("pu_mean_delay_slots"), cap_slots)
    yield Section("PU queue and delay", "Delay is over the same window as the learning curve.", figure)
    yield from engine_sections(run, run.blocks(), slots)
    if names := sorted({name for each in runs for name in each.metric_names()}):
        text = "What the agents logged, averaged over equal stretches."
        if len(names) > _MAX_METRICS_DRAWN:
            text += f" These are the first {_MAX_METRICS_DRAWN} of {len(names)}; the export has them all."
        drawn = {label: each for label, each in zip(_labels(runs), runs, strict=True) if each.slots}
        yield Section("Agent metrics", text, run_curves.metrics(drawn, names[:_MAX_METRICS_DRAWN]))
    yield timeline_section(run.block(max(slots - _TIMELINE_SLOTS, 0), slots))
    losses = [[*list(loss.values())[:-1], ", ".join(map(str, loss["first"]))] for loss in count_losses(run)]
    if losses:
        text = "To see one slot, run: overheard inspect RUN_DIR --slot N"
        yield Section(
            "Lost frames", text, table=Table(["sender", "cause", "slots", "first in slots"], losses)
        )


def _theory_lines(scenario: Scenario) -> tuple[dict[str, Any], str]:
    if not (outside := outside_the_model(scenario)):
        is_fixed = (
            scenario.agent.name.lower() == "fixed"
            and scenario.engine.name.lower() == "fixed"
            and not scenario.agents
        )
        text = "The lines of theory assume no guard."
        if scenario.engine.name.lower() != "fixed":
            text += " An engine can pass them, by sending so softly that the PU survives a collision."
        return theory(scenario, {} if is_fixed else {"agent.access": None}), text
    tables = flatten(scenario.as_tables())
    same_pu = {key: value for key, value in tables.items() if key.startswith(_PU_KEYS)}
    load_changes = any(change.pu.arrival_rate is not None for change in scenario.changes)
    if not scenario.pu.is_bernoulli or load_changes or scenario.pu.may_drop or scenario.pu.mac != "arq":
        return {}, f"No theory is drawn: {outside}."
    text = f"The lines of theory are for one such PU on clean links, with no guard: {outside}."
    return theory(layers_of(same_pu).scenario()), text


def policy_section(recent: Block) -> Section:
    rows = [[row.situation, row.slots, f"{row.mean_access:.3f}"] for row in observed_policy(recent)]
    return Section(
        "Policy",
        f"What the agent asked for in the last {len(recent)} slots, before the guard.",
        table=Table(["situation", "slots", "mean access probability"], rows),
    )


def timeline_section(recent: Block) -> Section:
    last = recent[-_TIMELINE_SLOTS:]
    return Section("Slot timeline", f"The last {len(last)} slots.", run_curves.timeline(last))


def engine_sections(run: Run, blocks: Iterable[Block], slots: int) -> Iterator[Section]:
    first = run.block(0, min(run.slots, _MAX_POLICY_SLOTS)).su_tx[0][list(Setting._fields)]
    if run.scenario.engine.name != "fixed" or (first != first[:1]).any():
        text = "Each point is a burst that met no PU: what was chosen, and what arrived."
        yield Section("Engine setting", text, run_curves.engine_setting(blocks, slots))


def signal_sections(run: Run) -> Iterator[Section]:
    if (snapshot := read_snapshot(run.path)) is None:
        return
    from overheard.reporting import run_signals

    samples, first_slot = snapshot
    heard = f"What reached the SU receiver from slot {first_slot} on"
    slot_samples = samples_in(run.slot_s)
    logged = run.block(min(first_slot, run.slots), min(first_slot + len(samples) // slot_samples, run.slots))
    collisions = set(np.flatnonzero(logged.pu_sent & logged.su_sent).tolist())
    if figure := run_signals.constellations(samples, lambda sample: sample // slot_samples in collisions):
        yield Section("Constellations", f"{heard}, after equalisation.", figure)
    if figure := run_signals.waterfall(samples, first_slot, run.slot_s):
        yield Section("Waterfall", f"{heard}.", figure)


def _provenance(run: Run) -> Section:
    versions = {f"version of {name}": version for name, version in run.manifest["versions"].items()}
    rows = list((flatten(run.scenario.as_tables()) | versions).items())
    return Section("Scenario", table=Table(["key", "value"], rows))
