"""What a run on radios adds to its record: the bench, how the channel was made, and the power aired."""

from typing import Any

import numpy as np

from mac.logs import COLUMNS
from overheard.errors import InputError
from overheard.record.block import AIRED_POWER, row_dtype
from overheard.record.reader import Run
from overheard.record.writer import RecordWriter
from overheard.running import notes
from overheard.scenario.model import Scenario
from overheard.wiring.network import slot_plan
from overheard.wiring.radios import realism
from overheard.wiring.radios.rig import Rig

BENCH_COPY = "bench.toml"


def describe_bench(scenario: Scenario, rig: Rig, writer: RecordWriter) -> None:
    writer.append(BENCH_COPY, rig.path.read_bytes())
    writer.update(
        columns=COLUMNS | {"su-tx": _su_columns(rig)},
        hardware={
            "virtual": rig.virtual is not None,
            "clock": "wall" if rig.on_wall_clock else "virtual",
            "roles": rig.roles,
            "turnaround_s": max(rig.turnaround_s, scenario.mac.turnaround_s),
            "collisions": "baseband" if realism.forms_collisions_in_baseband(scenario, rig) else "channel",
            "power": _power_scales(scenario, rig),
            "caveats": realism.caveats(scenario, rig),
        },
    )


def refuse_a_changed_bench(run: Run, rig: Rig) -> None:
    """Addresses may change before a run goes on, but not what its rows mean."""
    for what, then, now in (
        ("turnaround", run.slot_s, slot_plan(run.scenario).slot_s),
        ("power", run.manifest["hardware"]["power"], _power_scales(run.scenario, rig)),
    ):
        if then != now:
            raise InputError(
                f"the {what} of the bench {rig.path} has changed since {run.path} began; "
                f"{run.path / BENCH_COPY} has it as it was"
            )


class RowStore:
    """Writes the nodes' notes. The run's clock spans those notes, so it leaves out the gathering."""

    def __init__(self, scenario: Scenario, rig: Rig, writer: RecordWriter) -> None:
        self._writer, self._started = writer, False
        self._sent, self._stored = row_dtype(COLUMNS["su-tx"]), row_dtype(_su_columns(rig))
        self._offsets_db = {
            node: realism.power_scale(rig, node)["offset_db"]
            for node, (role, _) in scenario.role_nodes().items()
            if role == "su-tx"
        }
        self._partial_rows = dict.fromkeys(self._offsets_db, b"")

    def store(self, node: str, note: bytes) -> None:
        if not self._started:
            self._started = True
            # Not sooner: the nodes of a resumed run read its logs before they join.
            (run := Run(self._writer.path)).rewind(run.first_slot)
            self._writer.start_clock()
        self._writer.stop_clock()
        if node in self._offsets_db and note[:1] == notes.LOG:
            note = notes.LOG + self._with_aired_power(node, self._partial_rows[node] + note[1:])
        notes.store_note(self._writer, node, note)

    def _with_aired_power(self, node: str, data: bytes) -> bytes:
        count = len(data) // self._sent.itemsize
        self._partial_rows[node] = data[count * self._sent.itemsize :]
        sent, stored = np.frombuffer(data, self._sent, count), np.zeros(count, self._stored)
        *names, aired = self._stored.names or ()
        stored[names], stored[aired] = sent, sent["power_dbm"] + self._offsets_db[node]
        return stored.tobytes()


def _power_scales(scenario: Scenario, rig: Rig) -> dict[str, dict[str, Any]]:
    return {node: realism.power_scale(rig, node) for node in scenario.role_nodes()}


def _su_columns(rig: Rig) -> dict[str, str]:
    return COLUMNS["su-tx"] | {AIRED_POWER + realism.power_scale(rig, "su-tx")["unit"]: "f"}
