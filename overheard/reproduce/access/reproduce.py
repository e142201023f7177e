"""The whole reproduction, from an empty directory to its report."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from overheard.reproduce.access.claims import claims
from overheard.reproduce.access.measure import FULL, QUICK, Effort, measure
from overheard.reproduce.access.output import write_all
from overheard.reproduce.folder import Folder
from overheard.wiring.agents import agent_class


def reproduce_access(
    out: str | os.PathLike[str], *, quick: bool = False, progress: bool = False
) -> dict[str, Any]:
    """Redraw Figures 2 to 8 of the access paper into a new or empty directory, and test its claims."""
    return reproduce_with(QUICK if quick else FULL, Path(out), progress)


def reproduce_with(effort: Effort, out: Path, progress: bool = False) -> dict[str, Any]:
    folder = Folder(out)
    with folder.claimed():
        agent_class("dqn")  # refuses at once if torch is missing
        found = measure(effort, progress)
    tested = claims(found)
    write_all(out, found, tested)
    return folder.finish(
        {**asdict(effort), "claims": [claim._asdict() for claim in tested]}, effort.cut_short
    )
