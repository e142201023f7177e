"""Figures of runs over time: learning curve, PU queue and delay, and a timeline of slots."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mac.observation import Arq, Cqi
from overheard.pages.page import COLOURS
from overheard.record.block import Array, Block
from overheard.record.reader import Run
from overheard.sweeping.curve import delivery_counts

_MAX_BINS = 400
_MAX_BURSTS_SHOWN = 1500
_BINS_PER_WINDOW = 40
_MIN_WINDOW_SLOTS = 100
_BOUNDS = {
    "perfect_sensing": ("perfect sensing", ":"),
    "best_history": ("best policy with history", "-."),
    "best_memoryless": ("best memoryless policy", "--"),
    "su_throughput": ("this policy, exactly", "-"),
}


@dataclass(frozen=True)
class Curves:
    """A run in at most a few hundred bins, however long it is."""

    ends: Array
    su_throughput: Array
    su_throughput_so_far: Array
    su_goodput_bps: Array
    su_goodput_so_far_bps: Array
    peak_queue: Array
    delay_slots: Array
    window_slots: int

    @classmethod
    def of(cls, run: Run) -> "Curves":
        slots = run.slots
        width = -(-slots // _MAX_BINS)
        bins = -(-slots // width)
        counts, queue, arrivals, peak = np.zeros((4, bins))
        deliveries = np.zeros((3, bins))
        for block in run.blocks():
            block = block[: max(slots - int(counts.sum()), 0)]
            place = block.slot // width
            counts += np.bincount(place, minlength=bins)
            deliveries += [np.bincount(place, amounts, bins) for amounts in delivery_counts(block)]
            queue += np.bincount(place, block.pu_queue, bins)
            arrivals += np.bincount(place, block.pu_arrivals, bins)
            np.maximum.at(peak, place, block.pu_queue.astype(float))
        window = max(_BINS_PER_WINDOW, -(-_MIN_WINDOW_SLOTS // width))

        def moving(amounts: Array) -> Array:
            return np.convolve(amounts, np.ones(window))[:bins]

        delivered, su_bytes, invalid = deliveries
        valid = counts - invalid
        bits, valid_s = 8 * su_bytes, valid * run.slot_s
        return cls(
            ends=counts.cumsum(),
            su_throughput=_ratio(moving(delivered), moving(valid)),
            su_throughput_so_far=_ratio(delivered.cumsum(), valid.cumsum()),
            su_goodput_bps=_ratio(moving(bits), moving(valid_s)),
            su_goodput_so_far_bps=_ratio(bits.cumsum(), valid_s.cumsum()),
            peak_queue=peak,
            delay_slots=_ratio(moving(queue), moving(arrivals)),
            window_slots=window * width,
        )


def learning_curve(curves: Mapping[str, Curves], bounds: Mapping[str, Any]) -> Figure:
    """The share of slots against theory, under goodput if that is more than the share in other units."""
    has_goodput = _slots_differ_in_worth(curves.values())
    figure = Figure(figsize=(9, 5 if has_goodput else 3.2))
    panels = figure.subplots(1 + has_goodput, sharex=True, squeeze=False)[:, 0]
    for (label, curve), width in zip(curves.items(), _line_widths(len(curves)), strict=True):
        goodput = curve.su_goodput_bps / 1e3, curve.su_goodput_so_far_bps / 1e3
        series = [goodput] * has_goodput + [(curve.su_throughput, curve.su_throughput_so_far)]
        for axes, (recent, so_far) in zip(panels, series, strict=True):
            axes.plot(curve.ends, recent, linewidth=width, label=f"{label}, last {curve.window_slots} slots")
            if len(curves) == 1:
                axes.plot(curve.ends, so_far, color=COLOURS[1], label="since the start")
    if has_goodput:
        panels[0].set(ylabel="SU goodput (kbit/s)", ylim=(0, None))
    axes = panels[-1]
    for key, (label, style) in _BOUNDS.items():
        if bounds.get(key) is not None:
            axes.axhline(
                bounds[key], color="0.3", linestyle=style, linewidth=0.9, label=f"{label}: {bounds[key]:.3f}"
            )
    _finish(axes, "SU throughput")
    return figure


def queue_and_delay(
    curves: Mapping[str, Curves], exact_delay_slots: float | None, cap_slots: float | None
) -> Figure:
    figure = Figure(figsize=(9, 4))
    queue_axes, delay_axes = figure.subplots(2, sharex=True)
    for (label, curve), width in zip(curves.items(), _line_widths(len(curves)), strict=True):
        queue_axes.plot(curve.ends, curve.peak_queue, linewidth=width / 2, drawstyle="steps-pre", label=label)
        delay_axes.plot(curve.ends, curve.delay_slots, linewidth=width, label=label)
    for level, label, style in (
        (exact_delay_slots, "this policy, exactly", "-"),
        (cap_slots, "the guard's cap", "--"),
    ):
        if level is not None:
            delay_axes.axhline(
                level, color="0.3", linestyle=style, linewidth=0.9, label=f"{label}: {level:.2f}"
            )
    queue_axes.set(ylabel="peak queue (packets)", ylim=(0, None))
    queue_axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _finish(delay_axes, "mean delay (slots)")
    return figure


def recent_queue(block: Block) -> Figure:
    figure = Figure(figsize=(9, 1.6))
    axes = figure.subplots()
    axes.fill_between(block.slot, block.pu_queue, step="post", linewidth=0)
    axes.set(xlabel="slot", ylabel="packets", ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def engine_setting(blocks: Iterable[Block], slots: int) -> Figure:
    """The first SU's bursts that met no PU, thinned to what a page can show."""
    step = -(-slots // _MAX_BURSTS_SHOWN)
    shown = []
    for block in blocks:
        alone = np.flatnonzero(block.su_tx["sent"][0] & ~block.pu_sent)[::step]
        shown.append((block.su_tx[0, alone], block.su_rx[0, alone]))
    sent, heard = (np.concatenate(rows) for rows in zip(*shown, strict=True))
    series = {
        "Es/N0 (dB)": heard["snr_db"],
        "power (dBm)": sent["power_dbm"],
        "bits a symbol": np.log2(sent["modulation_order"]),
        "frame (bytes)": sent["frame_bytes"],
        "delivered (kB)": heard["frames"] * (sent["frame_bytes"] / 1000),
    }
    figure = Figure(figsize=(9, 5.5))
    for axes, (quantity, values) in zip(
        figure.subplots(len(series), sharex=True), series.items(), strict=True
    ):
        axes.plot(sent["slot"], values, ".", markersize=2.5, label="a burst")
        axes.set(ylabel=quantity)
    axes.set(xlabel="slot")
    return figure


def metrics(runs: Mapping[str, Run], names: Sequence[str]) -> Figure:
    """A panel for each metric, with each run's mean in a few hundred bins."""
    figure = Figure(figsize=(9, 0.8 + 1.3 * len(names)))
    panels = dict(zip(names, figure.subplots(len(names), sharex=True, squeeze=False)[:, 0], strict=True))
    for colour, (label, run) in zip(itertools.cycle(COLOURS), runs.items()):
        slots = run.slots
        width = -(-slots // _MAX_BINS)
        sums, counts = np.zeros((2, len(names), -(-slots // width)))
        for block in run.blocks():
            columns = block.metrics()
            for row, name in enumerate(names):
                if name in columns:
                    known = np.isfinite(columns[name]) & (block.slot < slots)
                    np.add.at(sums[row], block.slot[known] // width, columns[name][known])
                    np.add.at(counts[row], block.slot[known] // width, 1)
        for axes, total, count in zip(panels.values(), sums, counts, strict=True):
            if len(bins := np.flatnonzero(count)):
                axes.plot(
                    bins * width, total[bins] / count[bins], ".-", markersize=2, color=colour, label=label
                )
    for name, axes in panels.items():
        axes.set(ylabel=name)
        if len(runs) > 1 and axes.lines:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(xlabel="slot")
    return figure


def timeline(block: Block) -> Figure:
    arq, bad = block.of_owner("arq"), block.of_owner("cqi") == Cqi.BAD
    lanes = {
        "packet arrives": (block.pu_arrivals > 0, "0.55"),
        "channel bad": (bad, "0.2"),
        "PU sends": (block.pu_sent, COLOURS[5]),
        "ACK": (arq == Arq.ACK, COLOURS[0]),
        "NACK": (arq == Arq.NACK, COLOURS[1]),
        "PU drops": (block.pu_dropped > 0, COLOURS[1]),
        "SU misses feedback": ((block.su_tx["heard_arq"] == Arq.MISSED).any(axis=0), COLOURS[3]),
        "guard holds SU back": (block.su_tx["guarded"].any(axis=0), COLOURS[3]),
        "SU sends": (block.su_sent, COLOURS[4]),
        "SU delivers": (block.su_delivered, COLOURS[2]),
        "invalid": (block.invalid, "0"),
    }
    always = ("PU sends", "SU sends")
    lanes = {name: lane for name, lane in lanes.items() if lane[0].any() or name in always}
    figure = Figure(figsize=(9, 0.8 + 0.28 * len(lanes)))
    axes = figure.subplots()
    for row, (happened, colour) in enumerate(lanes.values()):
        axes.broken_barh(
            [(slot - 0.42, 0.84) for slot in block.slot[happened]],
            (row - 0.38, 0.76),
            color=colour,
            linewidth=0,
        )
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.set(xlabel="slot", xlim=(block.slot[0] - 1, block.slot[-1] + 1), ylim=(len(lanes) - 0.4, -0.6))
    return figure


def _ratio(amounts: Array, per: Array) -> Array:
    return np.divide(amounts, per, out=np.full(len(per), np.nan), where=per > 0)


def _slots_differ_in_worth(curves: Iterable[Curves]) -> bool:
    worth_bps = np.concatenate([_ratio(curve.su_goodput_bps, curve.su_throughput) for curve in curves])
    worth_bps = worth_bps[~np.isnan(worth_bps)]
    return not np.allclose(worth_bps, worth_bps[:1])


def _line_widths(runs: int) -> list[float]:
    """Each line is thinner than those under it, since runs with one seed can agree exactly."""
    return [1.5] if runs == 1 else np.linspace(2.2, 0.8, runs).tolist()


def _finish(axes: Axes, quantity: str) -> None:
    axes.set(xlabel="slot", ylabel=quantity, xlim=(0, None), ylim=(0, None))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
