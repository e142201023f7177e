"""Random streams that depend on the run's seed and a stable name, and on nothing else."""

import hashlib
from collections.abc import Iterator

import numpy as np

_DRAWS_AT_ONCE = 1024


def stream(seed: int, name: str) -> np.random.Generator:
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:16], "little")
    return np.random.default_rng([seed, key])


class _Uniforms(Iterator[float]):
    """A class, as a generator cannot be copied or pickled."""

    __slots__ = ("_ahead", "_rng")

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._ahead: list[float] = []

    def __next__(self) -> float:
        if not self._ahead:
            self._ahead = self._rng.random(_DRAWS_AT_ONCE)[::-1].tolist()
        return self._ahead.pop()


def uniforms(rng: np.random.Generator) -> Iterator[float]:
    """Endless draws on [0, 1), several times as quick as one call of `rng.random()` each."""
    return _Uniforms(rng)
