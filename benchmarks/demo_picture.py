"""Draws the README's picture: python benchmarks/demo_picture.py DEMO_RUN_DIR docs/demo.png"""

import sys

import numpy as np
from matplotlib.figure import Figure

import overheard
from overheard.pages.page import COLOURS, figure_style
from overheard.reporting.run_curves import Curves

run = overheard.Run(sys.argv[1])
curves, rows = Curves.of(run), run.table()
bounds = overheard.theory(run.scenario, {"changes": [], "engine.name": "fixed"})
bursts = rows[rows.su_sent == 1]
fade, recovery = run.scenario.changes
depth_db = fade.link.path_loss_db - recovery.link.path_loss_db

with figure_style():
    figure = Figure(figsize=(9, 3))
    axes = figure.subplot_mosaic([["learning", "power"], ["learning", "order"]])
    learning = axes["learning"]
    learning.plot(curves.ends, curves.su_throughput, linewidth=1, label=f"last {curves.window_slots} slots")
    learning.plot(curves.ends, curves.su_throughput_so_far, label="since the start")
    for key, label, style in (
        ("perfect_sensing", "perfect sensing", ":"),
        ("best_history", "best policy", "--"),
    ):
        learning.axhline(bounds[key], color="0.3", linestyle=style, linewidth=0.9, label=f"theory: {label}")
    learning.set(title="The SU learns when to send", xlabel="slot", ylabel="SU throughput", ylim=(0, None))
    learning.legend(loc="lower right")
    for name, values in (("power", bursts.su_power_dbm), ("order", np.log2(bursts.su_modulation_order))):
        axes[name].axvspan(fade.slot, recovery.slot, color="0.92")
        axes[name].plot(bursts.slot, values, ".", markersize=2.5, color=COLOURS[2])
        axes[name].margins(y=0.12)
    axes["power"].set(title=f"Its engine follows a fade of {depth_db:g} dB", ylabel="power (dBm)")
    axes["power"].tick_params(labelbottom=False)
    axes["order"].set(xlabel="slot", ylabel="bits a symbol", yticks=[2, 4, 6, 8])
    figure.align_ylabels()
    figure.savefig(sys.argv[2], dpi=150)
