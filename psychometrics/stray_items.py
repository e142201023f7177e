"""Names the items that do not go with the rest.

The constants are ours; benchmarks/irt_screening.py measures them.
"""

import numpy as np

from psychometrics.arrays import Floats
from psychometrics.errors import listing
from psychometrics.notes import Note
from psychometrics.screening import Design

WEAK_SHARE = 0.4  # of the correlation that an item should have
SPARSE_SHARE = 0.75  # of cells answered
MISFIT_PER_RELIABILITY = 0.15


def stray_items(design: Design, infit: Floats, reliability: float) -> list[Note]:
    """An item strays if its correlation with the rest is both far and significantly below the others'."""
    items, rest, dimension = design.items, design.rest, design.dimension
    correlation, varies = rest.correlation, rest.score_sd > 1e-4
    expected = np.zeros(len(items))
    for index in range(dimension.max() + 1):
        own = (dimension == index) & varies
        if own.any():
            # In a Rasch model an item that few pass or fail correlates less, in step with its SD.
            size, sd = np.abs(correlation[own]), rest.score_sd[own]
            expected[own] = np.minimum(_median(size), _median(size / sd) * sd)
    # About Bonferroni's bound for 0.5% over all items.
    margin = np.sqrt(2 * np.log(20 * len(items)) / np.maximum(rest.responses, 1))
    strays = (correlation < WEAK_SHARE * expected) & (correlation < expected - margin)
    strays &= (expected > margin / 2) | (correlation < -margin)
    if rest.answered.mean() < SPARSE_SHARE:
        # Where an adaptive test chose the items, raw scores mislead, so the fit must find misfit as well.
        strays &= infit > 0.98 + MISFIT_PER_RELIABILITY * reliability
    against = correlation < -np.maximum(WEAK_SHARE * expected, 0.7 * margin)
    notes = []
    for kind, flagged, message in (
        (
            "reversed_item",
            strays & against,
            "running against the other items: {0}. If worded or keyed the other way round, use "
            "--reverse {1} (reverse=)",
        ),
        (
            "unrelated_item",
            strays & ~against,
            "not going with the other items: {0}. Check the key, or use --ignore {1} (ignore=)",
        ),
    ):
        if names := [items[index] for index in np.flatnonzero(flagged)]:
            pairs = zip(names, correlation[flagged], strict=True)
            found = listing(f"{name} (correlation {value:z.2f})" for name, value in pairs)
            text = message.format(found, ",".join(names))
            notes.append(Note(kind, names, f"{text}. Until then the results below are distorted"))
    return notes


def _median(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])  # np.median loads numpy.ma, which takes longer than a fit
