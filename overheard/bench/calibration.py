"""Measures a bench, and writes its timing for later runs and its links for the emulator."""

import json
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import tomli_w

from hw_configs.diagnosis import carrier_offsets_hz, measured_link, problems
from mac.sensing import MeasuringSensor
from overheard.errors import RunError
from overheard.files import write_whole
from overheard.record.writer import claim_directory
from overheard.resolving.load import load_scenario
from overheard.scenario.model import Scenario
from overheard.wiring import network
from overheard.wiring.radios.preflight import ready_rig
from overheard.wiring.radios.rig import Rig
from overheard.wiring.radios.transmitting import streaming
from overheard.wiring.radios.virtual import radios_served
from radio.frontend import FrontEndError
from radio.modem.warmup import compile_kernels
from radio.streaming.stream import MAX_TURNAROUND_S
from radio.streaming.survey import Survey, take_survey
from radio.streaming.threads import in_threads
from radio.units import SAMPLE_RATE_HZ, power_to_db
from sim_backend.network import MAX_PATH_LOSS_DB, Link

FORMAT_VERSION = 1
MEASUREMENTS, BENCH, EMULATOR = "calibration.json", "bench.toml", "emulator.toml"

# A run's host does more than a survey's, and for longer.
_SPARE_BLOCKS = 2

Calibration = dict[str, Any]


def calibrate(scenario: Scenario, out: Path | None, duration_s: float) -> Calibration:
    # Whether the bench can give the SU's link is known only afterwards.
    rig = ready_rig(scenario.model_copy(update={"link": Link(), "changes": ()}))
    folder = claim_directory(out, MEASUREMENTS)
    window_samples, p_false_alarm = network.slot_plan(scenario).window_samples, scenario.sensing.p_false_alarm
    sensors = {name: MeasuringSensor(window_samples, p_false_alarm) for name in rig.roles}
    surveys = _survey_all(scenario, rig, sensors, duration_s)
    spare_samples = _SPARE_BLOCKS * rig.block_samples
    longest = max(survey.least_turnaround_samples for survey in surveys.values()) + spare_samples
    turnaround_s = min(longest / SAMPLE_RATE_HZ, MAX_TURNAROUND_S)
    links = {
        source: {
            sink: link
            for sink in surveys
            if (link := measured_link(surveys[sink], source, _noise_power(sensors[sink])))
        }
        for source in surveys
    }
    offsets_hz = carrier_offsets_hz(links, rig.radio_of("pu-rx"))
    measured: Calibration = {
        "format_version": FORMAT_VERSION,
        "turnaround_s": turnaround_s,
        "radios": {
            name: _radio(survey, sensors[name], offsets_hz.get(name)) for name, survey in surveys.items()
        },
        "links": links,
        "problems": list(problems(rig.bench, rig.roles, surveys, links)),
    }
    bench = rig.bench.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    bench = {"format_version": rig.bench.format_version, **bench, "turnaround_s": turnaround_s}
    if su_link := links[rig.radio_of("su-tx")].get(rig.radio_of("su-rx")):
        bench["su_link_loss_db"] = max(su_link["path_loss_db"], 0.0)
    write_whole(folder / BENCH, tomli_w.dumps(bench))
    write_whole(folder / EMULATOR, tomli_w.dumps(_emulator_scenario(scenario, rig, measured)))
    slot_s = network.slot_plan(load_scenario(scenario, {"hardware.bench": folder / BENCH})).slot_s
    measured |= {"slot_s": slot_s, "bench": str(folder / BENCH), "emulator": str(folder / EMULATOR)}
    write_whole(folder / MEASUREMENTS, json.dumps(measured, indent=1) + "\n")
    return measured


def calibration_lines(measured: Calibration) -> Iterator[str]:
    radios = measured["radios"]
    width = max(map(len, [*radios, "from/to"])) + 2
    yield f"{'radio':<{width}}  carrier offset  noise floor  sensing threshold  least turnaround"
    for name, radio in radios.items():
        offset = "unheard" if radio["carrier_offset_hz"] is None else f"{radio['carrier_offset_hz']:.0f} Hz"
        yield (
            f"{name:<{width}}{offset:>16}{radio['noise_dbfs']:>8.1f} dBFS"
            f"{radio['threshold_dbfs']:>14.1f} dBFS{1000 * radio['least_turnaround_s']:>15.0f} ms"
        )
    yield "\nEs/N0 in dB at the most power"
    yield f"{'from/to':<{width}}" + "".join(f"{sink:>{width}}" for sink in radios)
    for source, sinks in measured["links"].items():
        cells = (f"{sinks[sink]['esn0_db']:.1f}" if sink in sinks else "-" for sink in radios)
        yield f"{source:<{width}}" + "".join(f"{cell:>{width}}" for cell in cells)
    turnaround_ms = 1000 * measured["turnaround_s"]
    yield f"\nA turnaround of {turnaround_ms:.0f} ms gives {1 / measured['slot_s']:.1f} slots/s."
    yield f"On the radios:    overheard run --bench {measured['bench']}"
    yield f"On the emulator:  overheard run {measured['emulator']}"
    yield from (f"problem: {problem}" for problem in measured["problems"])


def _survey_all(
    scenario: Scenario, rig: Rig, sensors: dict[str, MeasuringSensor], duration_s: float
) -> dict[str, Survey]:
    compile_kernels()
    stop = threading.Event()

    def survey(name: str, address: str | None) -> Survey:
        try:
            with streaming(rig, name, address, None) as stream:
                return take_survey(stream, rig.roles, sensors[name].hear_quiet, duration_s, stop)
        except FrontEndError as error:
            if stop.is_set():  # another radio has failed, and says why
                return Survey()
            raise RunError(f"{name}: {error}") from None

    with radios_served(scenario, rig) as served:
        jobs = {name: partial(survey, name, served.address(name)) for name in rig.roles}
        with in_threads(jobs, stop, served.release) as futures:
            wait(futures.values())
            return {name: future.result() for name, future in futures.items()}


def _noise_power(sensor: MeasuringSensor) -> float:
    """A receiver whose gain is too low gives constant samples; rounding to 12 bits is then its noise."""
    return sensor.noise_power or 2.0**-22 / 6


def _radio(survey: Survey, sensor: MeasuringSensor, offset_hz: float | None) -> dict[str, Any]:
    return {
        "carrier_offset_hz": offset_hz,
        "noise_dbfs": round(power_to_db(_noise_power(sensor)), 2),
        "threshold_dbfs": round(power_to_db(max(sensor.threshold, 0.0) or _noise_power(sensor)), 2),
        "least_turnaround_s": survey.least_turnaround_samples / SAMPLE_RATE_HZ,
        "hears_itself": survey.hears_itself,
    }


def _emulator_scenario(scenario: Scenario, rig: Rig, measured: Calibration) -> dict[str, Any]:
    tables: dict[str, Any] = {
        "pu": {"count": scenario.pu.count},
        "su": {"count": scenario.su.count},
        "mac": {"turnaround_s": measured["turnaround_s"]},
        "nodes": {},
        "links": {node: {} for node in scenario.role_nodes()},
    }
    for node in scenario.role_nodes():
        offset_hz = measured["radios"][rig.radio_of(node)]["carrier_offset_hz"] or 0
        ppm = round(1e6 * offset_hz / rig.bench.frequency_hz, 3)
        tables["nodes"][node] = {"carrier_offset_hz": offset_hz, "clock_offset_ppm": ppm}
    for source, sink in permutations(scenario.role_nodes(), 2):
        link = measured["links"][rig.radio_of(source)].get(rig.radio_of(sink), {})
        tables["links"][source][sink] = {"path_loss_db": max(link.get("path_loss_db", MAX_PATH_LOSS_DB), 0.0)}
    # Left to `link`, so that `--set link.path_loss_db` and exams still reach it.
    tables["link"] = tables["links"]["su-tx"].pop("su-rx")
    return tables
