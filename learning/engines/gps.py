"""`gps`: generalised pattern search, after Torczon, on the indices of the task's lists."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from learning.engines.cost_search import CostSearch, Walk
from learning.engines.engine import EngineOptions

_AXES = np.eye(3, dtype=int)
MAXIMAL_BASIS = np.concatenate((_AXES, -_AXES))  # 2N directions
MINIMAL_BASIS = np.concatenate((_AXES, [[-1, -1, -1]]))  # N + 1 directions


class PatternSearch(CostSearch):
    """Polls around the best of a few random starts, until a poll of the nearest settings fails.

    The mesh doubles after a success and halves after a failure.
    """

    class Options(EngineOptions):
        starts: int | None = Field(None, ge=1)
        first_mesh: float | None = Field(None, gt=0, le=1)
        complete_poll: bool | None = None
        shuffled_poll: bool | None = None

    starts: ClassVar[int] = 4
    first_mesh: ClassVar[float] = 0.5  # as a share of each list
    basis: ClassVar[np.ndarray] = MAXIMAL_BASIS
    complete_poll: ClassVar[bool] = False  # otherwise a poll stops at its first improvement
    shuffled_poll: ClassVar[bool] = False

    def walk(self) -> Walk:
        starts = []
        for _ in range(self.starts):
            point = tuple(self.rng.integers(self.last_indices + 1).tolist())
            starts.append(((yield point), point))
        lowest, centre = min(starts)
        mesh = self.first_mesh
        while True:
            steps = np.maximum(np.rint(mesh * self.last_indices), 1).astype(int)
            directions = self.rng.permutation(self.basis) if self.shuffled_poll else self.basis
            best = centre
            for point in map(tuple, np.clip(centre + directions * steps, 0, self.last_indices).tolist()):
                if point != centre and (cost := (yield point)) < lowest:
                    best, lowest = point, cost
                    if not self.complete_poll:
                        break
            if best != centre:
                centre, mesh = best, min(2 * mesh, 1.0)
            elif steps.max() > 1:
                mesh /= 2
            else:
                return
