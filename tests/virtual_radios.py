"""Benches of virtual radios on loopback, and runs on them with every node in this process."""

import functools
import os
import tempfile
import threading
import tomllib
from collections import defaultdict
from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import tomli_w

from hw_configs.catalogue import profiles
from overheard import load_scenario
from overheard.record.block import Block
from overheard.record.summary import Tally
from overheard.running import notes
from overheard.running.radios.in_process import all_playing
from overheard.running.simulation import Simulation, all_agents
from overheard.wiring.network import slot_plan
from overheard.wiring.radios.drivers import load_driver
from overheard.wiring.radios.rig import rig_of
from overheard.wiring.radios.virtual import radios_served
from radio.devices.contract import RadioError

# No driver of a real radio may load, in this process or in those that it starts.
_NO_DRIVERS = tempfile.TemporaryDirectory()
os.environ["SOAPY_SDR_ROOT"] = _NO_DRIVERS.name
os.environ.pop("SOAPY_SDR_PLUGIN_PATH", None)
os.environ.pop("OVERHEARD_ARM", None)

# Slots of a third of the usual length, for tests in which timing is not the point.
QUICK = {"block_s": 0.0025, "turnaround_s": 0.008, "virtual": {"latency_s": 0.002, "jitter_s": 0.0005}}


@functools.cache
def _missing(driver):
    try:
        load_driver(driver, virtual=True)
    except RadioError as error:
        return f"{error} (or run scripts/system-packages)"
    return None


def need(driver):
    if reason := _missing(driver):
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(reason)


def bench_file(folder, profile="virtual-pluto", virtual=None, **keys):
    """A profile with some keys changed. A key set to None is left out."""
    tables = tomllib.loads(profiles()[profile].read_text(encoding="utf-8")) | keys
    if virtual:
        tables["virtual"] = tables.get("virtual", {}) | virtual
    descriptor, path = tempfile.mkstemp(".toml", dir=folder)
    with os.fdopen(descriptor, "wb") as file:
        tomli_w.dump({key: value for key, value in tables.items() if value is not None}, file)
    return Path(path)


def on_bench(bench, keys=None):
    return load_scenario({"run.backend": "hardware", "hardware.bench": str(bench)} | (keys or {}))


@contextmanager
def served(bench, keys=None):
    scenario = on_bench(bench, keys)
    rig = rig_of(scenario)
    need(rig.bench.device)
    with radios_served(scenario, rig) as radios:
        yield scenario, rig, radios


def as_if_real(folder, rig, radios, **keys):
    """A bench file with no [virtual] table, whose addresses are those of virtual radios."""
    tables = rig.bench.model_dump(exclude_unset=True, exclude={"virtual"})
    tables["radios"] = {
        name: {"address": radios.address(name), "roles": list(roles)} for name, roles in rig.roles.items()
    }
    path = Path(tempfile.mkdtemp(dir=folder)) / "real.toml"
    path.write_text(tomli_w.dumps(tables | keys), encoding="utf-8")
    return path


class Played(NamedTuple):
    block: Block
    summary: dict
    figures: dict
    bursts: dict  # for each radio, where its bursts began after slot 0 did, in the beacon's count


def play(bench, keys=None):
    rows, starts, ends = defaultdict(bytes), defaultdict(list), defaultdict(lambda: -1 << 30)

    def keep(node, note):
        rows[node] += note[1:] if note[:1] == notes.LOG else b""

    def watch(radio, start, samples):
        loud = start + np.flatnonzero(samples)
        starts[radio] += loud[np.diff(loud, prepend=ends[radio]) > 50].tolist()
        ends[radio] = loud[-1]

    with served(bench, keys) as (scenario, rig, radios):
        air = radios.virtual.air
        air.watcher = watch
        with all_playing(scenario, rig, radios, keep, threading.Event()) as futures:
            wait(futures.values())
            figures = {name: future.result() for name, future in futures.items()}
    rates = {name: 1 + 1e-6 * node.clock_offset_ppm for name, node in air.network.nodes.items()}
    beacon_rate = rates[rig.radio_of("pu-rx")]
    bursts = {name: np.array(starts[name]) * beacon_rate / rates[name] - air.slot_zero for name in rig.roles}
    block, tally = Block.of_bytes(scenario.role_nodes(), rows), Tally(scenario, slot_plan(scenario).slot_s)
    tally.add(block)
    return Played(block, tally.summary(), figures, bursts)


def on_slot_back_end(keys):
    scenario = load_scenario(keys | {"run.backend": "slot"})
    simulation = Simulation(scenario)
    simulation.advance(all_agents(scenario), scenario.run.slots)
    return simulation.take_block()


def landing_errors(played, plan):
    """How far each burst began from the nearest of its node's places, as the air saw it."""
    places = {
        "pu-tx": [plan.lead_in, plan.data, plan.pilot],
        "su-tx": [plan.data],
        "pu-rx": [plan.feedback[0]],
        "su-rx": [plan.report[0]],
    }
    errors = {}
    for node, spans in places.items():
        starts = np.array([span.start for span in (*spans, plan.markers[node, 0])])
        within_slot = played.bursts[node][played.bursts[node] >= 0] % plan.slot_samples
        errors[node] = np.abs(within_slot[:, None] - starts).min(axis=1)
    return errors
