"""The whole study, from an empty directory to its report."""

import os
from pathlib import Path
from typing import Any

from overheard.errors import InputError
from overheard.reproduce.engines.claims import claims
from overheard.reproduce.engines.grading import grade
from overheard.reproduce.engines.measure import measure
from overheard.reproduce.engines.output import write_all
from overheard.reproduce.folder import Folder

QUICK_PROBES = 60

_CUT_SHORT = (
    f"This run was cut short: each engine had at most {QUICK_PROBES} probes an item. "
    "Its verdicts are a first look, and not the study's."
)


def reproduce_engines(out: str | os.PathLike[str], *, quick: bool = False, seed: int = 0) -> dict[str, Any]:
    """Redraw Tables II to IV and Figures 2 to 5 of the psychometrics paper into a new or empty directory."""
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    out = Path(out)
    folder = Folder(out)
    max_probes = QUICK_PROBES if quick else None
    with folder.claimed():
        answers = measure(seed, max_probes)
        grading = grade(answers)
        tested = claims(answers, grading)
    engines, items = answers.absolute.shape
    lead = f"{engines} engines of our own choosing on the paper's {items} items, with seed {seed}."
    write_all(out, answers, grading, tested, f"{_CUT_SHORT} {lead}" if quick else lead)
    findings = {
        "seed": seed,
        "max_probes": max_probes,
        "engines": engines,
        "items": items,
        **grading.scoring._asdict(),
        "dropped_items": grading.dropped,
        "claims": [claim._asdict() for claim in tested],
        **grading.comparison.to_dict(),
    }
    return folder.finish(findings, _CUT_SHORT if quick else None)
