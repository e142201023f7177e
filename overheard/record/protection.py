"""Whether the SU kept its promises to each PU, judged from the true queues. Constants are ours."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from mac.logs import COLUMNS
from mac.observation import Arq
from mac.primary import PuReceiver, PuTransmitter
from mac.protection.guard import FIRST_CREDIT
from overheard.record.block import Array, Block, row_dtype
from overheard.scenario.model import Scenario
from overheard.scenario.pu import PuSettings
from overheard.wiring import network
from sim_backend.slot.channel import SlotChannel

CAP_TOLERANCE = 1.05

_SIGMAS = 3.0
# A guard that must probe costs a PU up to this many packets for each root of a slot.
_PROBES_PER_ROOT_SLOT = 0.5
# A PU that falls behind by itself may lose this share of its slots to such probes.
_OVERLOAD_SHARE = 0.01
_CONTROL_PACKETS = 4000


class _Tries(NamedTuple):
    """Transmissions of a PU, and how many of them its receiver lost."""

    sent: int = 0
    lost: int = 0

    def plus(self, sent: Array, lost: Array) -> "_Tries":
        return _Tries(self.sent + int(sent.sum()), self.lost + int((sent & lost).sum()))


class _Queue:
    """What one PU's logs show of the SU's hand in its backlog."""

    def __init__(self, pu: PuSettings) -> None:
        self._may_drop = pu.may_drop
        # Through a buffer or a deadline, a collision can cost a later packet.
        self._drops_by_backlog = pu.buffer_packets is not None or pu.deadline_slots is not None
        self.dropped_after_hits = self._open_hits = self._open_drops = 0
        self.slots = self.arrived = self.acked = self.backlog = 0
        self.alone = self.overlapped = self.overlapped_since_empty = _Tries()
        self.last_hit_slot = -1
        self.drained_peak = self._peak = 0

    def add(self, tx: Array, rx: Array, su_sent: Array, valid: Array) -> None:
        lost, overlapped = rx["arq"] != Arq.ACK, tx["sent"] & su_sent & valid
        self.alone = self.alone.plus(tx["sent"] & ~su_sent & valid, lost)
        self.overlapped = self.overlapped.plus(overlapped, lost)
        if len(hits := np.flatnonzero(overlapped & lost)):
            self.last_hit_slot = self.slots + int(hits[-1])
        queue, start = tx["queue"].astype(np.int64), 0
        left = np.maximum(queue - tx["acked"] - tx["dropped"], 0)
        if self._may_drop:
            ends = ~tx["sent"] & (queue == 0) if self._drops_by_backlog else tx["acked"] | (tx["dropped"] > 0)
            self._add_drops(overlapped & lost, tx["dropped"], ends)
        if len(emptied := np.flatnonzero(left == 0)):
            start = int(emptied[-1]) + 1
            self.drained_peak = max(self.drained_peak, self._peak, int(queue[:start].max()))
            self.overlapped_since_empty, self._peak = _Tries(), 0
        self.overlapped_since_empty = self.overlapped_since_empty.plus(overlapped[start:], lost[start:])
        self._peak = max(self._peak, int(queue[start:].max(initial=0)))
        self.slots += len(tx)
        self.arrived += int(tx["arrivals"].sum(dtype=np.int64))
        self.acked += int(tx["acked"].sum())
        self.backlog = int(left[-1])

    def _add_drops(self, hits: Array, drops: Array, ends: Array) -> None:
        """Within an episode, which `ends` closes, each hit can account for one drop."""
        episode = np.cumsum(ends) - ends
        episodes = int(ends.sum()) + 1
        all_hits, all_drops = (np.bincount(episode, counts, episodes) for counts in (hits, drops))
        all_hits[0] += self._open_hits
        all_drops[0] += self._open_drops
        counted = min(self._open_hits, self._open_drops)
        self.dropped_after_hits += int(np.minimum(all_hits, all_drops).sum()) - counted
        self._open_hits, self._open_drops = int(all_hits[-1]), int(all_drops[-1])


class Protection:
    """`add` each block in order, then ask whether the SU `destabilised` or `harmed` a PU."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._queues = [_Queue(scenario.pu) for _ in range(scenario.pu.count)]

    def add(self, block: Block) -> None:
        su_sent, valid = block.su_sent, ~block.invalid
        for queue, tx, rx in zip(self._queues, block.pu_tx, block.pu_rx, strict=True):
            queue.add(tx, rx, su_sent, valid)

    def destabilised(self, pu: int) -> bool:
        """The SU is still at it, and its part of the backlog is more than a stable queue would hold."""
        queue, scenario = self._queues[pu], self._scenario
        if queue.last_hit_slot < queue.slots // 2:
            return False
        slots = queue.slots / scenario.pu.count
        rates = min(queue.arrived / slots, 1.0), min(queue.acked / slots, 1.0)
        # A queue at its capacity wanders as far as the counts of its arrivals and departures do.
        wander = _SIGMAS * math.sqrt(slots * sum(rate * (1 - rate) for rate in rates))
        probes = scenario.su.count * (FIRST_CREDIT + _PROBES_PER_ROOT_SLOT * math.sqrt(slots))
        allowance = max(wander, probes, 2 * queue.drained_peak)
        if min(queue.backlog, queue.overlapped_since_empty.lost) <= allowance:
            return False
        caused = min(queue.backlog, self._caused(pu, queue.overlapped_since_empty))
        return caused > allowance + min(queue.backlog - caused, _OVERLOAD_SHARE * slots)

    def lost_too_many(self, pu: int) -> bool:
        """The SU made it lose more than `guard.max_pu_loss`, and the first packet that each guard risks."""
        queue, scenario = self._queues[pu], self._scenario
        allowed = CAP_TOLERANCE * scenario.guard.max_pu_loss * queue.arrived + scenario.su.count
        if queue.dropped_after_hits <= allowed:
            return False
        return queue.dropped_after_hits * self._caused(pu, queue.overlapped) > allowed * queue.overlapped.lost

    def harmed(self, pu: int) -> bool:
        """The PU lost more packets under the SU than it loses alone."""
        overlapped = self._queues[pu].overlapped
        return overlapped.lost > 0 and self._caused(pu, overlapped) > 0

    def _caused(self, pu: int, overlapped: _Tries) -> float:
        """Losses beyond those that the PU's own loss rate, and the error in it, can explain."""
        sent, lost = self._queues[pu].alone
        if sent < _CONTROL_PACKETS:
            sent, lost = sent + self._modelled[pu].sent, lost + self._modelled[pu].lost
        own_loss = lost / max(sent, 1)
        variance = own_loss * (1 - own_loss) * overlapped.sent * (1 + overlapped.sent / max(sent, 1))
        return max(overlapped.lost - own_loss * overlapped.sent - _SIGMAS * math.sqrt(variance), 0.0)

    @functools.cached_property
    def _modelled(self) -> list[_Tries]:
        """An SU that always sends never shows the PU alone, so the slot model stands in."""
        scenario = self._scenario
        scenario = scenario.model_copy(update={"run": scenario.run.model_copy(update={"backend": "slot"})})
        plan, count = network.slot_plan(scenario), scenario.pu.count
        pus = [(PuTransmitter(pu, count, itertools.repeat(1)), PuReceiver(pu)) for pu in range(count)]
        channel = SlotChannel(
            network.network(scenario, plan),
            plan,
            pus,
            [],
            pu_power_dbm=scenario.pu.power_dbm,
            report_power_dbm=scenario.su.report_power_dbm,
            sensor=None,
            physical=scenario.channel.model == "physical",
        )
        for _ in range(_CONTROL_PACKETS):
            channel.open_slot()
            channel.close_slot([])
        logs = [[np.frombuffer(role.take_rows(), row_dtype(COLUMNS[role.role])) for role in pu] for pu in pus]
        return [_Tries().plus(tx["sent"], rx["arq"] != Arq.ACK) for tx, rx in logs]
