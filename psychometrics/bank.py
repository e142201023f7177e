"""Items frozen at their calibrated difficulties, with the population that they were calibrated on."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from psychometrics.arrays import Floats, Integers
from psychometrics.errors import PsychometricsError, listing
from psychometrics.model import SMALLEST_SD
from psychometrics.responses import MAX_SCORE, MISSING, Responses

FORMAT, VERSION = "overheard-item-bank", 1
LARGEST_LOGIT, LARGEST_SD = 1000.0, 200.0


@dataclass(frozen=True)
class ItemBank:
    """Only `steps` is needed; the population is then standard normal, in one dimension."""

    steps: Mapping[str, Sequence[float]]
    covariance: Sequence[Sequence[float]] = ((1.0,),)
    second_dimension: Sequence[str] = ()
    means: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by group; "" if there are none
    dif: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by group, then item
    steps_se: Mapping[str, Sequence[float]] = field(default_factory=dict)
    set_aside: Sequence[str] = ()  # items that the calibration could not use; scoring passes over them
    reverse: Sequence[str] = ()  # items whose recorded scores are turned round before use

    def __post_init__(self) -> None:
        try:
            plain = {
                "steps": _vectors(self.steps),
                "covariance": [_vector(row) for row in self.covariance],
                "second_dimension": list(map(str, self.second_dimension)),
                "means": _vectors(self.means) or {"": [0.0] * len(self.covariance)},
                "dif": {
                    str(group): dict(zip(map(str, shifts), _vector(shifts.values()), strict=True))
                    for group, shifts in self.dif.items()
                },
                "steps_se": _vectors(self.steps_se),
                "set_aside": list(map(str, self.set_aside)),
                "reverse": list(map(str, self.reverse)),
            }
        except (TypeError, ValueError, AttributeError) as error:
            raise PsychometricsError(f"the item bank is malformed: {error}") from None
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        self._check()

    def _check(self) -> None:
        if not self.steps or not all(1 <= len(steps) <= MAX_SCORE for steps in self.steps.values()):
            raise PsychometricsError(f"an item bank needs items, each with 1 to {MAX_SCORE} steps")
        self._check_known([*self.second_dimension, *self.reverse])
        size = 2 if self.second_dimension else 1
        if len(set(self.second_dimension)) == len(self.steps):
            raise PsychometricsError("the bank has no item in its first dimension")
        if len(self.covariance) != size or any(
            len(row) != size for row in (*self.covariance, *self.means.values())
        ):
            raise PsychometricsError(
                f"the bank's items have {size} dimension(s); its covariance or means do not"
            )
        covariance = np.array(self.covariance)
        if not np.allclose(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] < -1e-9:
            raise PsychometricsError("the bank's covariance must be symmetric, with no negative variance")
        if covariance.max() > LARGEST_SD**2:
            raise PsychometricsError(f"the bank's standard deviation is above the limit of {LARGEST_SD:g}")

    def _check_known(self, items: Iterable[str]) -> None:
        if unknown := [item for item in items if item not in self.steps]:
            raise PsychometricsError(f"the bank has no item {listing(unknown)}; it has {listing(self.steps)}")

    @property
    def dimensions(self) -> list[list[str]]:
        second = set(self.second_dimension)
        parts = [[item for item in self.steps if (item in second) == flag] for flag in (False, True)]
        return parts[: len(self.covariance)]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(json.dumps(self.to_dict(), sort_keys=True).encode()).hexdigest()

    def to_dict(self) -> dict[str, Any]:
        """An empty `reverse` is left out, so that it does not enter the `sha256`."""
        fields = {key: value for key, value in asdict(self).items() if key != "reverse" or value}
        return {"format": FORMAT, "version": VERSION, **fields}

    @classmethod
    def from_dict(cls, stored: object) -> "ItemBank":
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise PsychometricsError("this is not an item bank; `irt fit --bank FILE` writes one")
        if stored.get("version") != VERSION:
            raise PsychometricsError(f"the bank has version {stored.get('version')}; only {VERSION} is known")
        try:
            return cls(**{key: value for key, value in stored.items() if key not in ("format", "version")})
        except TypeError as error:
            raise PsychometricsError(f"the item bank is malformed: {error}") from None

    def for_group(self, group: str | None) -> "ItemBank":
        """The bank as one group meets it. With no group: the groups' average, and their joint spread."""
        if list(self.means) == [""]:
            return self
        if group and group not in self.means:
            raise PsychometricsError(f"the bank has no group {group!r}; it has {listing(self.means)}")
        groups = [group] if group else list(self.means)
        means = np.array([self.means[name] for name in groups])
        spread = means - means.mean(axis=0)
        steps = {}
        for item, values in self.steps.items():
            shift = sum(self.dif.get(name, {}).get(item, 0.0) for name in groups) / len(groups)
            steps[item] = [value + shift for value in values]
        covariance = np.array(self.covariance) + spread.T @ spread / len(groups)
        return replace(
            self, steps=steps, covariance=covariance.tolist(), means={"": means.mean(axis=0)}, dif={}
        )

    def step_table(self, items: Sequence[str]) -> Floats:
        """Item x step, +inf where an item has fewer."""
        self._check_known(items)
        table = np.full((len(items), max(len(self.steps[item]) for item in items)), np.inf)
        for row, item in zip(table, items, strict=True):
            row[: len(self.steps[item])] = self.steps[item]
        return table

    def scores_of(self, responses: Responses) -> Integers:
        """Row x item in the bank's order, MISSING where not given, and turned round where either says so."""
        top_score = np.array([len(self.steps.get(item, ())) for item in responses.items])
        turned = responses.turned(top_score, {*self.reverse, *responses.reverse})
        position = {item: index for index, item in enumerate(responses.items)}
        given = [index for index, item in enumerate(self.steps) if item in position]
        scores = np.full((len(turned), len(self.steps)), MISSING, np.int8)
        scores[:, given] = turned[:, [position[item] for item in self.steps if item in position]]
        return scores

    def centred(self) -> tuple[list[Floats], Floats, Floats]:
        """With no groups: each dimension's steps less the mean, the mean, and a Cholesky factor."""
        mean = np.array(self.means[""])
        steps = [self.step_table(items) - centre for items, centre in zip(self.dimensions, mean, strict=True)]
        return (
            steps,
            mean,
            np.linalg.cholesky(np.array(self.covariance) + 100 * SMALLEST_SD**2 * np.eye(len(mean))),
        )


def _vector(values: Iterable[float]) -> list[float]:
    numbers = [float(value) for value in values]
    if isinstance(values, str) or not all(math.isfinite(number) for number in numbers):
        raise ValueError(f"{values!r} is not a list of finite numbers")
    return numbers


def _vectors(table: Mapping[str, Sequence[float]]) -> dict[str, list[float]]:
    vectors = {str(name): _vector(values) for name, values in table.items()}
    if huge := [
        name for name, values in vectors.items() if any(abs(value) > LARGEST_LOGIT for value in values)
    ]:
        raise ValueError(f"{listing(huge)} lies beyond {LARGEST_LOGIT:g} logits")
    return vectors
