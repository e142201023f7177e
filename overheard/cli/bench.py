"""The commands that look after radios."""

from typing import Annotated

import typer

from overheard.cli.options import Arm, Assignments, OutDir, Paced, ScenarioFile, scenario_from
from overheard.cli.output import JsonFlag, print_json

_BENCH = typer.Option(metavar="NAME|FILE", help="A bench file, or virtual-pluto or virtual-soapy.")
Bench = Annotated[str | None, _BENCH]


def doctor(
    scenario: ScenarioFile = None,
    bench: Bench = None,
    assignments: Assignments = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the libraries and a bench's radios.

    It says how to fix each fault. Nothing transmits.

    Example: overheard doctor --bench virtual-pluto
    """
    from overheard.bench.doctor import examine

    findings = examine(scenario_from(scenario, assignments, bench=bench))
    all_well = all(finding.ok for finding in findings)
    if as_json:
        print_json({"ok": all_well, "checks": [finding._asdict() for finding in findings]})
    else:
        for subject, ok, detail in findings:
            print(f"{'ok' if ok else 'FAULT':<7}{subject}: {detail}")
    raise typer.Exit(0 if all_well else 1)


def calibrate(
    scenario: ScenarioFile = None,
    bench: Bench = None,
    out: OutDir = None,
    seconds: Annotated[
        float, typer.Option(min=0.5, max=600, help="How long the radios send and listen.")
    ] = 4.0,
    assignments: Assignments = None,
    paced: Paced = False,
    _arm: Arm = False,
    as_json: JsonFlag = False,
) -> None:
    """Measure a bench, for later runs and the emulator.

    It finds the carrier offsets, noise, links and turnaround.

    Example: overheard calibrate --bench virtual-pluto --out cal
    """
    from overheard.bench import calibration

    used = ["sensing.p_false_alarm"]  # it sets the threshold, with sensing on or off
    resolved = scenario_from(
        scenario, assignments, used=used, backend="hardware", bench=bench, paced=paced or None
    )
    measured = calibration.calibrate(resolved, out, seconds)
    if as_json:
        print_json(measured)
    else:
        print("\n".join(calibration.calibration_lines(measured)))
    raise typer.Exit(1 if measured["problems"] else 0)


def off(bench: Bench = None, as_json: JsonFlag = False) -> None:
    """Mute every radio of a bench, whatever left it on.

    It also powers their oscillators down.

    Example: overheard off --bench bench.toml
    """
    from overheard.bench.muting import mute_bench

    faults = mute_bench(bench)
    if as_json:
        muted = [name for name, fault in faults.items() if not fault]
        print_json({"muted": muted, "unreachable": {name: fault for name, fault in faults.items() if fault}})
    else:
        for name, fault in faults.items():
            print(f"{name}: {fault or 'muted'}")
        if not faults:
            print("the bench has no real radios")
    raise typer.Exit(1 if any(faults.values()) else 0)
