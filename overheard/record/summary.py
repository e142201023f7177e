"""A run's figures, gathered block by block so that memory does not grow with its length."""

from collections import Counter
from typing import Any

import numpy as np

from mac.frames import SEQUENCE_MODULUS
from mac.observation import Arq
from overheard.record.block import Array, Block
from overheard.record.protection import CAP_TOLERANCE, Protection
from overheard.scenario.model import Scenario

Summary = dict[str, Any]


class Tally:
    """`add` each block in order, then ask for the `summary`. Rates leave out the warm-up; counts do not."""

    def __init__(self, scenario: Scenario, slot_s: float) -> None:
        self.slots = 0
        self._scenario, self._slot_s = scenario, slot_s
        self._counts: Counter[str] = Counter()
        pus = scenario.pu.count
        self._arrived, self._acked, self._delivered, self._queue = np.zeros((4, pus), np.int64)
        self._counted_pu_delivered, self._counted_queue, self._counted_packets = np.zeros((3, pus), np.int64)
        self._dropped, self._last_admitted, self._last_sequence = np.zeros((3, pus), np.int64)
        self._last_sequence -= 1
        self._metric_sums: Counter[str] = Counter()
        self._metric_counts: Counter[str] = Counter()
        self._protection = Protection(scenario)
        self._counted_su_delivered = np.zeros(scenario.su.count, np.int64)

    def add(self, block: Block) -> None:
        if len(block):
            self._add_counts(block)
            self._protection.add(block)
            counted = block[max(self._scenario.run.warmup_slots - self.slots, 0) :]
            if len(counted):
                self._add_rates(counted)
            self.slots += len(block)

    def summary(self, elapsed_s: float | None = None, timed_from_slot: int = 0) -> Summary:
        timed_slots = self.slots - timed_from_slot
        counts, counted = self._counts, self._counts["slots"]
        waiting = self._queue - np.clip(self._delivered - self._acked, 0, 1)
        summary: Summary = {
            "slots": self.slots,
            "su_throughput": _ratio(counts["su_delivered"], counts["valid_slots"]),
            "su_goodput_bps": _ratio(8 * counts["su_bytes"], counts["valid_slots"] * self._slot_s),
            "pu_throughput": _ratio(self._counted_pu_delivered.sum(), counted),
            "pu_mean_delay_slots": _ratio(self._counted_queue.sum(), self._queued_packets().sum()),
            "pu_final_queue": int(self._queue.sum()),
            "pu_lost": int(np.maximum(self._arrived - self._delivered - self._dropped - waiting, 0).sum()),
            "pu_dropped": int(self._dropped.sum()),
            "pu_misordered": counts["pu_misordered"],
            "pu_protected": self._is_protected(),
            "collisions": counts["collisions"],
            "feedback_missed": counts["feedback_missed"],
            "guarded_slots": counts["guarded_slots"],
            "invalid_slots": counts["invalid_slots"],
            "slot_s": self._slot_s,
            "slots_per_s": _ratio(timed_slots, elapsed_s),
            "realtime_factor": _ratio(timed_slots * self._slot_s, elapsed_s),
        }
        if self._scenario.su.count > 1:
            summary["su_collisions"] = counts["su_collisions"]
        for user, delivered, slots in (
            ("pu", self._counted_pu_delivered, counted),
            ("su", self._counted_su_delivered, counts["valid_slots"]),
        ):
            if len(delivered) > 1:
                summary[f"{user}_throughputs"] = [_ratio(each, slots) for each in delivered]
                summary[f"{user}_fairness"] = _jain_index(delivered)
        return summary | {
            name: _ratio(self._metric_sums[name], count)
            for name, count in sorted(self._metric_counts.items())
        }

    def _add_counts(self, block: Block) -> None:
        tx, rx = block.pu_tx, block.pu_rx
        for pu, rows in enumerate(rx):
            sequences = rows["sequence"][rows["delivered"]]
            if self._scenario.pu.may_drop:  # a packet that was given up leaves a gap, so only repeats show
                sequences = np.append(self._last_sequence[pu], sequences)
                misordered, self._last_sequence[pu] = np.diff(sequences) == 0, sequences[-1]
            else:
                misordered = sequences != (self._delivered[pu] + np.arange(len(sequences))) % SEQUENCE_MODULUS
            self._counts["pu_misordered"] += int(misordered.sum())
        self._dropped += tx["dropped"].sum(axis=1, dtype=np.int64)
        self._arrived += tx["arrivals"].sum(axis=1, dtype=np.int64)
        self._acked += tx["acked"].sum(axis=1)
        self._delivered += rx["delivered"].sum(axis=1)
        last = {name: tx[name][:, -1].astype(np.int64) for name in ("queue", "arrivals", "acked", "dropped")}
        self._queue = last["queue"] + last["arrivals"] - last["acked"] - last["dropped"]
        self._last_admitted = np.minimum(last["arrivals"], self._queue)
        sus_on_air = block.su_tx["sent"].sum(axis=0) * ~block.invalid
        self._counts.update(
            collisions=int((sus_on_air + block.pu_sent > 1).sum()),
            su_collisions=int((sus_on_air > 1).sum()),
            feedback_missed=int((block.su_tx["heard_arq"] == Arq.MISSED).sum()),
            guarded_slots=int(block.su_tx["guarded"].any(axis=0).sum()),
            invalid_slots=int(block.invalid.sum()),
        )

    def _add_rates(self, block: Block) -> None:
        if not self._counts["slots"]:
            self._counted_packets += block.pu_tx["queue"][:, 0].astype(np.int64)
        admitted = block.pu_tx["arrivals"].astype(np.int64)
        if (buffer_packets := self._scenario.pu.buffer_packets) is not None:
            # A packet that a full buffer turned away never waited.
            tx = block.pu_tx
            overflow = tx["queue"].astype(np.int64) + admitted - tx["acked"] - buffer_packets
            admitted -= np.clip(np.minimum(overflow, tx["dropped"]), 0, admitted)
        self._counted_packets += admitted.sum(axis=1)
        self._counted_queue += block.pu_waiting.sum(axis=1)
        for name, column in block.metrics().items():
            values = column[np.isfinite(column)]
            self._metric_sums.update({name: values.sum()})
            self._metric_counts.update({name: len(values)})
        self._counted_pu_delivered += block.pu_rx["delivered"].sum(axis=1)
        # A host's fault says nothing of the SU's policy, but the PU's packets go on arriving through it.
        valid = ~block.invalid
        self._counted_su_delivered += ((block.su_rx["frames"] > 0) & valid).sum(axis=1)
        self._counts.update(
            slots=len(block),
            valid_slots=int(valid.sum()),
            su_delivered=int((block.su_delivered & valid).sum()),
            su_bytes=int(block.su_bytes[valid].sum()),
        )

    def _queued_packets(self) -> Array:
        """The divisor in Little's law: packets that were in a queue at the start of a counted slot."""
        return np.maximum(self._counted_packets - self._last_admitted, 0)

    def _is_protected(self) -> bool:
        cap, protection = self._scenario.guard.max_pu_delay_slots, self._protection
        for pu, (waiting, packets) in enumerate(
            zip(self._counted_queue, self._queued_packets(), strict=True)
        ):
            is_late = cap is not None and waiting > CAP_TOLERANCE * cap * packets
            if (
                protection.destabilised(pu)
                or protection.lost_too_many(pu)
                or (is_late and protection.harmed(pu))
            ):
                return False
        return True


def _ratio(amount: float, per: float | None) -> float | None:
    return float(amount / per) if per else None


def _jain_index(shares: Array) -> float | None:
    """1 when all get the same, and 1/n when one of n gets everything."""
    return _ratio(float(shares.sum()) ** 2, len(shares) * float((shares.astype(float) ** 2).sum()))
