"""One slot in words: what each node sent, heard and decided, and why frames were lost."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mac.logs import LOSSES, ROLES, node_name
from mac.observation import OBSERVATIONS, Arq, Cqi
from mac.slot_plan import PU_ORDER, Setting, SlotPlan
from overheard.errors import InputError
from overheard.record.block import Array, Block
from overheard.record.policy import situation
from overheard.record.reader import Run
from overheard.scenario.model import Scenario
from overheard.wiring.network import slot_plan
from radio.error_tables import threshold_db

_EXAMPLES = 5
_SPOILED, _COLLISION, _RIVAL = (
    "the slot was invalid",
    "collision of PU and SU",
    "collision with another SU",
)
_CLIPPED, _UNHEARD, _WEAK = "the receiver clipped", "no header was decoded", "too little SNR for the setting"
_HIDDEN_PU = "missed the PU's pilot, so with CQI alone no slot could be known to be free"


def describe_slot(run: Run, slot: int) -> dict[str, Any]:
    """`nodes` maps each node to its sentences; `losses` has one for each transmitter that lost frames."""
    if not 0 <= slot < run.slots:
        raise InputError(f"{run.path} has {run.slots} slots, counted from 0; it has no slot {slot}")
    block, plan = run.block(slot, slot + 1), slot_plan(run.scenario)
    nodes = {}
    for pu, (tx, rx) in enumerate(zip(block.pu_tx[:, 0], block.pu_rx[:, 0], strict=True)):
        nodes[node_name("pu-tx", pu)] = [*_pu_transmitter(tx)]
        nodes[node_name("pu-rx", pu)] = [*_pu_receiver(rx)]
    for su, (tx, rx) in enumerate(zip(block.su_tx[:, 0], block.su_rx[:, 0], strict=True)):
        nodes[node_name("su-tx", su)] = [*_su_transmitter(tx, plan)]
        nodes[node_name("su-rx", su)] = [*_su_receiver(rx)]
    losses = [
        f"{sender}: {cause}{_shortfall(block, plan, sender) if cause == _WEAK else ''}"
        for sender, causes in _causes(block, plan).items()
        for cause in causes[causes != ""]
    ]
    return {"slot": slot, "nodes": nodes, "losses": losses}


def count_losses(run: Run) -> list[dict[str, Any]]:
    """For each node and cause, in how many slots it lost or missed frames, and the first few."""
    plan = slot_plan(run.scenario)
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for block in run.blocks():
        losses = (
            (sender, str(cause), causes == cause)
            for sender, causes in _causes(block, plan).items()
            for cause in np.unique(causes[causes != ""])
        )
        for node, cause, happened in itertools.chain(losses, _misses(block, run.scenario)):
            if len(slots := block.slot[happened]):
                entry = found.setdefault(
                    (node, cause), {"node": node, "cause": cause, "slots": 0, "first": []}
                )
                entry["slots"] += len(slots)
                entry["first"] += slots[: _EXAMPLES - len(entry["first"])].tolist()
    return [found[key] for key in sorted(found)]


def _causes(block: Block, plan: SlotPlan) -> dict[str, Array]:
    """For each transmitter, the cause of its loss in each slot; empty where it lost nothing."""
    senders = block.su_tx["sent"].sum(axis=0)

    def likeliest(lost: Array, heard: Array, collided: Array, rivalled: Array | bool) -> Array:
        reasons = {
            "": ~lost,
            _SPOILED: block.invalid,
            _COLLISION: collided,
            _RIVAL: rivalled,
            _CLIPPED: heard["loss"] == LOSSES.index("clipping"),
            _UNHEARD: np.isnan(heard["snr_db"]),
        }
        return np.select(list(reasons.values()), list(reasons), _WEAK)

    causes = {}
    for pu, (tx, rx) in enumerate(zip(block.pu_tx, block.pu_rx, strict=True)):
        causes[node_name("pu-tx", pu)] = likeliest(
            tx["sent"] & (rx["arq"] != Arq.ACK), rx, senders > 0, False
        )
    for su, (tx, rx) in enumerate(zip(block.su_tx, block.su_rx, strict=True)):
        causes[node_name("su-tx", su)] = likeliest(
            rx["frames"] < _frames_sent(tx, plan), rx, block.pu_sent, senders > 1
        )
    return causes


def _misses(block: Block, scenario: Scenario) -> Iterator[tuple[str, str, Array]]:
    """What a node should have heard and did not: its name, the cause, and in which slots."""
    valid = ~block.invalid
    for name, (role, index) in scenario.role_nodes().items():
        rows = getattr(block, role.replace("-", "_"))[index]
        unheard = _unheard(rows)
        for roles in np.unique(unheard[rows["invalid"]]).tolist():
            yield name, _invalidity(roles), rows["invalid"] & (unheard == roles)
        if role.endswith("tx"):
            yield name, "missed the PU receiver's feedback", valid & (rows["heard_arq"] == Arq.MISSED)
        if role == "su-tx":
            yield name, "missed its receiver's report", valid & rows["sent"] & ~rows["heard_report"]
        if role == "su-rx" and scenario.mac.feedback == "cqi":
            yield name, _HIDDEN_PU, rows["pu_hidden"]


def _unheard(rows: Array) -> Array:
    """A PU's transmitter waits for no one's marker, and so has no such column."""
    return rows["unheard"] if "unheard" in (rows.dtype.names or ()) else np.zeros(len(rows), int)


def _invalidity(unheard: int) -> str:
    roles = " or ".join(role for bit, role in enumerate(ROLES) if unheard >> bit & 1)
    why = f"it did not hear {roles}" if roles else "its host was late or it had lost the beacon"
    return f"made the slot invalid, as {why}"


def _frames_sent(rows: Array, plan: SlotPlan) -> Array:
    shapes, places = np.unique(rows[["modulation_order", "frame_bytes"]], return_inverse=True)
    fit = np.array([plan.frames_that_fit(Setting(0.0, *shape)) for shape in shapes.tolist()], int)
    return np.minimum(fit[places], rows["max_frames"]) * rows["sent"]


def _shortfall(block: Block, plan: SlotPlan, sender: str) -> str:
    index = int(sender[len("pu-tx-") :] or 0)
    if sender.startswith("pu"):
        heard, needed_db = block.pu_rx[index, 0], threshold_db(PU_ORDER, plan.pu_fragment_bytes)
    else:
        sent, heard = block.su_tx[index, 0], block.su_rx[index, 0]
        needed_db = threshold_db(int(sent["modulation_order"]), int(sent["frame_bytes"]))
    return f": {heard['snr_db']:.1f} dB Es/N0, where one frame in ten is lost at {needed_db:.1f} dB"


def _pu_transmitter(row: np.void) -> Iterator[str]:
    yield f"had {row['queue']} queued"
    yield "sent a packet" if row["sent"] else "sent no packet"
    yield _overheard(Arq(row["heard_arq"]))
    if row["heard_su"]:
        yield "sensed the SU"
    yield f"took {row['arrivals']} new"
    if row["dropped"]:
        yield f"gave up {row['dropped']}"
    yield from _spoiled(row)


def _pu_receiver(row: np.void) -> Iterator[str]:
    yield f"had called the channel {Cqi(row['cqi']).name.lower()}"
    yield from _reception(row)
    if row["arq"] == Arq.ACK:
        yield f"{'delivered' if row['delivered'] else 'dropped a repeat of'} packet {row['sequence']}"
    yield f"answered {Arq(row['arq']).name}"
    yield from _spoiled(row)


def _su_transmitter(row: np.void, plan: SlotPlan) -> Iterator[str]:
    yield f"agent chose {row['access']:.2f} ({situation(OBSERVATIONS[row['state']])})"
    if row["sent"]:
        frames = _frames_sent(np.array([row]), plan)[0]
        size, order, power_dbm = row["frame_bytes"], row["modulation_order"], row["power_dbm"]
        yield f"sent {frames} x {size} bytes, order {order}, {power_dbm:g} dBm"
        yield "heard its receiver's report" if row["heard_report"] else "missed its receiver's report"
    else:
        yield "held back by the guard" if row["guarded"] else "stayed silent"
    yield _overheard(Arq(row["heard_arq"]))
    yield from _spoiled(row)


def _su_receiver(row: np.void) -> Iterator[str]:
    if row["heard_pu"]:
        yield "heard a PU's lead-in"
    yield from _reception(row)
    yield f"received {row['frames']} frames"
    yield from _spoiled(row)


def _reception(row: np.void) -> Iterator[str]:
    if not math.isnan(row["snr_db"]):
        yield f"measured {row['snr_db']:.1f} dB Es/N0"
    if row["loss"]:
        yield f"lost a burst ({LOSSES[row['loss']]})"


def _overheard(arq: Arq) -> str:
    return {Arq.MISSED: "missed the feedback", Arq.HIDDEN: "heard the CQI"}.get(arq, f"heard {arq.name}")


def _spoiled(row: np.void) -> Iterator[str]:
    if row["invalid"]:
        yield _invalidity(int(_unheard(np.array([row]))[0]))
