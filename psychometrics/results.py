"""What a fit found."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psychometrics.abilities import Persons
from psychometrics.arrays import Floats, moments
from psychometrics.bank import ItemBank
from psychometrics.inference import DifTest, GroupSummary, compare_groups
from psychometrics.notes import Note
from psychometrics.responses import Responses


@dataclass(frozen=True)
class Convergence:
    converged: bool
    iterations: int
    max_gradient: float  # of the log likelihood
    max_step: float  # the largest change that one more Newton step would make, in logits
    integration_error: float  # the change in deviance on a finer, wider grid


@dataclass(frozen=True, repr=False)
class Fit:
    model: str
    responses: Responses
    deviance: float
    n_parameters: int
    dimensions: list[list[str]]
    steps: dict[str, list[float]]
    steps_se: dict[str, list[float]]
    covariance: Floats  # within groups, where the model has them
    group_means: dict[str, list[float]]
    group_means_se: dict[str, list[float]]
    dif_tests: list[DifTest]
    infit: dict[str, float]
    outfit: dict[str, float]
    persons: Persons
    convergence: Convergence
    notes: list[Note]
    fit_s: float

    def __repr__(self) -> str:
        return (
            f"Fit({self.model}, {self.n_persons} persons x {len(self.steps)} items, "
            f"deviance {self.deviance:.2f}, {self.n_parameters} parameters, {len(self.notes)} notes)"
        )

    @property
    def n_persons(self) -> int:
        """Those with a response."""
        return int(self.persons.counts @ self.persons.answered.any(axis=1))

    @property
    def warnings(self) -> list[Note]:
        """The notes that name items which do not go with the rest."""
        return [note for note in self.notes if note.is_warning]

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return self.deviance + math.log(self.n_persons) * self.n_parameters

    @property
    def correlation(self) -> float | None:
        if len(self.covariance) == 1:
            return None
        return float(np.clip(self.covariance[0, 1] / np.sqrt(self.covariance.diagonal().prod()), -1, 1))

    @property
    def eap_reliability(self) -> list[float]:
        """The variance of the EAPs, over that plus the mean posterior variance."""
        return self.persons.eap_reliability()

    @property
    def wle_reliability(self) -> list[float | None]:
        """Separation: 1 - mean squared error / variance of the WLEs. None if the WLEs are all alike."""
        values = []
        for wle, error in zip(self.persons.wle.T, self.persons.wle_se.T, strict=True):
            known = np.isfinite(wle)
            counts = self.persons.counts[known]
            variance = moments(wle[known], counts)[1] * counts.sum() / max(counts.sum() - 1, 1)
            noise = moments(error[known] ** 2, counts)[0]
            values.append(float(1 - noise / variance) if variance > 1e-12 else None)
        return values

    @property
    def dif(self) -> dict[str, Any]:
        """By item: the second group's shift, or with more groups a shift for each later group."""
        if len(self.group_means) == 2:
            return {test.item: test.dif for test in self.dif_tests}
        shifts: dict[str, dict[str, float]] = {}
        for test in self.dif_tests:
            shifts.setdefault(test.item, {})[test.group] = test.dif
        return shifts

    @property
    def dif_items(self) -> list[str]:
        """Those whose DIF is moderate or large in some group."""
        return list(dict.fromkeys(test.item for test in self.dif_tests if test.shows_dif))

    @cached_property
    def group_comparison(self) -> list[GroupSummary]:
        """Means, SDs and t tests of the WLEs, wherever persons have groups, whatever the model."""
        groups = self.responses.groups
        return compare_groups(self.persons.wle, groups, self.persons.counts) if groups else []

    @cached_property
    def bank(self) -> ItemBank:
        """The items, frozen for scoring and adaptive testing."""
        dif: dict[str, dict[str, float]] = {}
        for test in self.dif_tests:
            dif.setdefault(test.group, {})[test.item] = test.dif
        return ItemBank(
            steps=self.steps,
            covariance=self.covariance.tolist(),
            second_dimension=self.dimensions[1] if len(self.dimensions) == 2 else (),
            means=self.group_means,
            dif=dif,
            steps_se=self.steps_se,
            set_aside=[item for item in self.responses.items if item not in self.steps],
            reverse=[item for item in self.steps if item in self.responses.reverse],
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything but the full table of persons, ready for JSON."""
        only_some_models = {
            "correlation": self.correlation,
            "groups": list(self.group_means),
            "group_means": self.group_means,
            "group_means_se": self.group_means_se,
            "dif": self.dif,
            "dif_tests": [asdict(test) for test in self.dif_tests],
            "group_comparison": [asdict(summary) for summary in self.group_comparison],
        }
        return {
            "warnings": [vars(note) for note in self.warnings],
            "model": self.model,
            "n_persons": self.n_persons,
            "n_items": len(self.steps),
            "dimensions": self.dimensions,
            "deviance": self.deviance,
            "n_parameters": self.n_parameters,
            "aic": self.aic,
            "bic": self.bic,
            "covariance": self.covariance.tolist(),
            "steps": self.steps,
            "steps_se": self.steps_se,
            "eap_reliability": self.eap_reliability,
            "wle_reliability": self.wle_reliability,
            **{key: value for key, value in only_some_models.items() if value not in (None, [], {})},
            **({"dif_items": self.dif_items} if self.dif_tests else {}),
            "first_persons": {
                name: nullable(getattr(self.persons, name)[:5]) for name in ("wle", "wle_se", "eap", "eap_se")
            },
            "infit": self.infit,
            "outfit": self.outfit,
            "check": asdict(self.convergence),
            "notes": [vars(note) for note in self.notes],
            "fit_s": self.fit_s,
        }


def nullable(values: Floats) -> Any:
    """Nested lists with None for NaN, which JSON lacks."""
    return np.where(np.isnan(values), np.array(None), values).tolist()
