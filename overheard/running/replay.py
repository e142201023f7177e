"""Brings a role to where an interrupted run left it, by telling it again what the logs say that it heard."""

from collections.abc import Iterator, Sequence

import numpy as np

from learning.access.agent import Agent
from mac.frames import Feedback, Packet, Report
from mac.logs import COLUMNS, LoggingRole
from mac.observation import OBSERVATIONS, Arq, Cqi, Sensed
from mac.primary import PuReceiver, PuTransmitter
from mac.secondary import SuReceiver, SuTransmitter
from overheard.errors import InputError
from overheard.record.block import Block, row_dtype
from overheard.record.reader import Run
from overheard.record.writer import installed_versions
from overheard.wiring.checkpoint import FOLDER as CHECKPOINT_FOLDER

_STRETCH_SLOTS = 4096
_DECISIONS = ["access", "sent", "power_dbm", "modulation_order", "frame_bytes"]


def replay(run: Run, slots: int, role: LoggingRole, agents: Sequence[Agent]) -> Feedback | None:
    """A slot's CQI is logged with the next, so the run must have one slot more than `slots`.

    Gives a PU receiver's last feedback, which the other receivers take only with the next slot.
    """
    feedback = None
    for block, logged in _stretches(run, slots):
        if isinstance(role, PuTransmitter):
            _pu_transmitter(block, role)
            check_repeats(run, _rows_of(role), logged.pu_tx[role.index], ["arrivals"])
        elif isinstance(role, PuReceiver):
            feedback = _pu_receiver(block, role)
        elif isinstance(role, SuTransmitter):
            _su_transmitter(block, role, agents)
            check_repeats(run, _rows_of(role), logged.su_tx[role.index], _DECISIONS)
            role.metrics.take_rows()
        elif isinstance(role, SuReceiver):
            _su_receiver(logged, role)
        role.take_rows()
    return feedback


def check_repeats(run: Run, again: np.ndarray, logged: np.ndarray, columns: list[str]) -> None:
    if np.array_equal(again[columns], logged[columns]):
        return
    then, now = run.manifest["versions"], installed_versions()
    if then["overheard"] != now["overheard"]:
        cause = (
            f"it was begun by Overheard {then['overheard']}, and {now['overheard']} would have run its slots "
            f"otherwise. Finish it with {then['overheard']}, or start"
        )
    else:
        changed = "".join(
            f"; {name} was {then[name]} and is {now[name]}" for name in now if then[name] != now[name]
        )
        cause = f"its agent or engine does not repeat its decisions from the seed{changed}. Start"
    learned = f" --set agent.checkpoint={run.path}" if (run.path / CHECKPOINT_FOLDER).exists() else ""
    raise InputError(f"{run.path} cannot go on, as {cause} a new run with: overheard run {run.path}{learned}")


def _rows_of(role: LoggingRole) -> np.ndarray:
    return np.frombuffer(role.take_rows(), row_dtype(COLUMNS[role.role]))


def _stretches(run: Run, slots: int) -> Iterator[tuple[Block, Block]]:
    for start in range(0, slots, _STRETCH_SLOTS):
        with_next = run.block(start, min(start + _STRETCH_SLOTS, slots) + 1)
        yield with_next, with_next[:-1]


def _pu_transmitter(block: Block, role: PuTransmitter) -> None:
    rows, next_cqis = block.pu_tx[role.index, :-1], block.pu_rx["cqi"][role.index, 1:]
    heard = rows[["slot", "heard_arq", "heard_su"]].tolist()
    for (slot, arq, heard_su), cqi in zip(heard, next_cqis.tolist(), strict=True):
        role.send_data(slot)
        role.hear_feedback(
            slot, None if arq == Arq.MISSED else Feedback(role.index, slot, Arq(arq), Cqi(cqi)), heard_su
        )


def _pu_receiver(block: Block, role: PuReceiver) -> Feedback:
    rows = block.pu_rx[role.index]
    for (slot, arq, sequence), cqi in zip(
        rows[["slot", "arq", "sequence"]][:-1].tolist(), rows["cqi"][1:].tolist(), strict=True
    ):
        feedback = role.answer(
            slot, arq == Arq.NACK, Packet(role.index, sequence) if arq == Arq.ACK else None, cqi == Cqi.GOOD
        )
    return feedback


def _su_receiver(block: Block, role: SuReceiver) -> None:
    heard = ["slot", "frames", "snr_db", "heard_pu", "loss", "missed_pilot", "invalid"]
    for row in block.su_rx[role.index][heard].tolist():
        role.answer(*row)


def _su_transmitter(block: Block, role: SuTransmitter, agents: Sequence[Agent]) -> None:
    sent, received = block.su_tx[role.index], block.su_rx[role.index]
    heard = sent[["slot", "state", "heard_arq", "heard_report", "energy_db"]][:-1].tolist()
    # A slot that was spoiled later than the decision is told by its missed feedback alone.
    spoiled = set(sent["slot"][sent["invalid"] & ~sent["sent"] & ~sent["guarded"]].tolist())
    # On the air the SNR has half precision.
    reports = zip(
        received["frames"].tolist(),
        received["snr_db"].astype(np.float16).tolist(),
        received["heard_pu"].tolist(),
        received["pu_hidden"].tolist(),
        strict=True,
    )
    for (slot, state, arq, heard_report, energy_db), next_state, report, pu_delivered in zip(
        heard, sent["state"][1:].tolist(), reports, block.pu_rx["delivered"].T.tolist(), strict=False
    ):
        owner, cqi = slot % len(agents), OBSERVATIONS[next_state].cqi
        agent, invalid = agents[owner], slot in spoiled
        sensed = OBSERVATIONS[state].sensed
        role.send_data(
            agent.act(role.observe(slot, sensed, None if sensed is Sensed.OFF else energy_db)), invalid
        )
        feedback = Feedback(0, slot, Arq(arq), cqi, arq == Arq.ACK and not pu_delivered[owner])
        agent.learn(
            role.hear_feedback(
                feedback, feedback, Report(role.index, slot, *report) if heard_report else None, invalid
            )
        )
