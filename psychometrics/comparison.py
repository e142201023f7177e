"""Which model fits best: information criteria, and likelihood-ratio tests between nested models."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import permutations
from typing import Any

import numpy as np

from psychometrics.errors import PsychometricsError
from psychometrics.notes import Note
from psychometrics.results import Fit

_GROUP_TERMS = ("", "group", "dif")  # each includes those before it


@dataclass(frozen=True)
class RatioTest:
    """1D lies on the edge of 2D (a correlation of 1), where the p-value errs on the large side."""

    simpler: str
    fuller: str
    chi_squared: float
    df: int
    p_value: float


@dataclass(frozen=True)
class Comparison:
    fits: dict[str, Fit]
    tests: list[RatioTest]

    @property
    def best_aic(self) -> str:
        return min(self.fits, key=lambda model: self.fits[model].aic)

    @property
    def best_bic(self) -> str:
        return min(self.fits, key=lambda model: self.fits[model].bic)

    @property
    def warnings(self) -> list[Note]:
        """Those of the best model by BIC."""
        return self.fits[self.best_bic].warnings

    def to_dict(self) -> dict[str, Any]:
        return {
            "warnings": [vars(note) for note in self.warnings],
            "models": {model: fit.to_dict() for model, fit in self.fits.items()},
            "tests": [asdict(test) for test in self.tests],
            "best_aic": self.best_aic,
            "best_bic": self.best_bic,
        }


def compare(fits: Sequence[Fit]) -> Comparison:
    by_model = {fit.model: fit for fit in fits}
    if len(by_model) < max(len(fits), 2):
        raise PsychometricsError("a comparison needs at least two models, each given once")
    if not all(
        np.array_equal(getattr(fit.responses, part), getattr(fits[0].responses, part))
        for fit in fits
        for part in ("scores", "counts", "reverse")
    ):
        raise PsychometricsError("models can be compared only on the same responses")
    tests = []
    for simpler, fuller in permutations(fits, 2):
        if _is_nested(simpler, fuller):
            gain, degrees = (
                max(simpler.deviance - fuller.deviance, 0.0),
                fuller.n_parameters - simpler.n_parameters,
            )
            tests.append(RatioTest(simpler.model, fuller.model, gain, degrees, _p_value(gain, degrees)))
    return Comparison(by_model, tests)


def _is_nested(simpler: Fit, fuller: Fit) -> bool:
    simple_terms, full_terms = (_GROUP_TERMS.index(fit.model[3:]) for fit in (simpler, fuller))
    return (
        simple_terms <= full_terms
        and (len(simpler.dimensions) == 1 or simpler.dimensions == fuller.dimensions)
        and (not simple_terms or simpler.responses.groups == fuller.responses.groups)
        and simpler.n_parameters < fuller.n_parameters
    )


def _p_value(deviance_gain: float, degrees: int) -> float:
    from scipy.special import chdtrc  # its import takes longer than most fits

    return float(chdtrc(degrees, max(deviance_gain, 0.0)))
