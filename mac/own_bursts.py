"""Which bursts of a data phase came from the receiver's own sender, and what the receiver logs of them.

A decoded frame names its sender. A damaged one shows only its place and its shape, which is its order and
length. It counts as the own sender's only if no other node sends that shape in this slot, and if it is
stronger than all else that was heard with its header.
"""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from mac.frames import Frame, Packet, decode
from mac.logs import LOSSES
from mac.slot_plan import PU_ORDER, SlotPlan
from radio.error_tables import HEADER_ESN0_DB
from radio.modem.layout import burst_samples
from radio.modem.reception import Reception

Shape = tuple[int, int]

_HEADER_LOSS = LOSSES.index("header")


class Reading(NamedTuple):
    frames: int
    snr_db: float  # the median over the bursts whose header was decoded; NaN if none was
    loss: int  # the first cause of loss, as its place in LOSSES


NO_READING = Reading(0, math.nan, 0)


def reading_of(
    receptions: Iterable[Reception], sender: Frame, plan: SlotPlan, slot: int, data_start: int
) -> Reading:
    """`sender` is any data frame of the own sender. The data phase starts at stream index `data_start`."""
    with_header = [
        (reception, (reception.order, reception.payload_bytes), reception.snr_db)
        for reception in receptions
        if reception.order and reception.payload_bytes and reception.snr_db is not None
    ]
    decoded_shapes = {shape for reception, shape, _ in with_header if _names(reception, sender)}
    frames, snrs_db, loss = 0, [], 0
    for reception, shape, snr_db in with_header:
        if reception.loss is None:
            is_own = _names(reception, sender)
            frames += is_own
        else:
            in_place = (reception.start - data_start + plan.margin) % burst_samples(*shape) <= 2 * plan.margin
            is_told = shape in decoded_shapes or tells_sender(shape, sender, plan, slot)
            is_own = in_place and is_told and snr_db > HEADER_ESN0_DB
            if is_own:
                loss = loss or LOSSES.index(reception.loss.value)
        if is_own:
            snrs_db.append(snr_db)
    return Reading(frames, statistics.median(snrs_db), loss) if snrs_db else NO_READING


def tells_sender(shape: Shape, sender: Frame, plan: SlotPlan, slot: int) -> bool:
    """Whether a damaged burst of this shape must be `sender`'s."""
    is_pu_fragment = shape == (PU_ORDER, plan.pu_fragment_bytes)
    if isinstance(sender, Packet):
        return is_pu_fragment
    return not is_pu_fragment and plan.sole_su(slot) == sender.node


def of_lost_packet(snr_db: float, loss: int, lead_in: bool) -> tuple[float, int]:
    """What a PU receiver logs when it has no whole packet. Only the lead-in shows that one was sent."""
    return (snr_db, loss or _HEADER_LOSS) if lead_in else (math.nan, 0)


def _names(reception: Reception, sender: Frame) -> bool:
    frame = decode(reception.payload or b"")
    return isinstance(frame, type(sender)) and frame.node == sender.node
