"""Puts a new calibration on an older one's scale, through the items that they share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psychometrics.bank import ItemBank
from psychometrics.errors import PsychometricsError, listing

# An anchor has drifted if it moved this far and by this many standard errors. Both constants are ours.
DRIFT_LOGITS, DRIFT_ERRORS = 0.5, 2.58


@dataclass(frozen=True)
class Equating:
    bank: ItemBank  # the reference's items and the new ones, with the new population, on the reference scale
    shift: list[float]  # add to a new ability or step, by dimension
    shift_se: list[float]
    displacement: dict[str, float]  # how much harder each anchor has become, after the shift
    drifted: list[str]  # anchors left out of the link; they take their new steps

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "bank"}


def equate(new: ItemBank, reference: ItemBank, anchors: list[str] | None = None) -> Equating:
    """Mean-mean linking. Rasch scales share their unit, so one shift a dimension is all there is."""
    shared = [item for item in new.steps if item in reference.steps]
    anchors = shared if anchors is None else anchors
    if unshared := [item for item in anchors if item not in shared]:
        raise PsychometricsError(f"anchors must be in both banks, and these are not: {listing(unshared)}")
    if len(new.dimensions) != len(reference.dimensions):
        raise PsychometricsError("the banks have different numbers of dimensions")
    if unlike := [
        item
        for item in anchors
        if len(new.steps[item]) != len(reference.steps[item])
        or (item in new.second_dimension) != (item in reference.second_dimension)
    ]:
        raise PsychometricsError(
            f"the banks differ in the categories or dimension of {listing(unlike)}; name the other anchors"
        )

    shifts, errors, drifted = [], [], []
    displacement: dict[str, float] = {}
    steps = dict(reference.steps)
    for dimension, items in enumerate(new.dimensions, 1):
        own = [item for item in items if item in anchors]
        if len(own) < 2:
            raise PsychometricsError(
                f"dimension {dimension} needs at least two anchor items; it has {len(own)}"
            )
        gaps = np.array([np.mean(reference.steps[item]) - np.mean(new.steps[item]) for item in own])
        noise = np.array([np.hypot(_location_se(new, item), _location_se(reference, item)) for item in own])
        moved = np.abs(gaps - np.median(gaps)) > np.maximum(DRIFT_LOGITS, DRIFT_ERRORS * noise)
        if len(own) - moved.sum() < 2:
            raise PsychometricsError(f"the anchors disagree too much to link the scales: {listing(own)}")
        shift = float(gaps[~moved].mean())
        shifts.append(shift)
        errors.append(float(gaps[~moved].std(ddof=1) / np.sqrt(np.count_nonzero(~moved))))
        displacement |= dict(zip(own, (shift - gaps).tolist(), strict=True))
        drifted += [item for item, flag in zip(own, moved, strict=True) if flag]
        steps |= {
            item: [step + shift for step in new.steps[item]]
            for item in items
            if item not in own or item in drifted
        }
    kept = [
        item for item in reference.steps if item not in new.steps or (item in anchors and item not in drifted)
    ]
    bank = replace(
        new,
        steps=steps,
        steps_se={
            **new.steps_se,
            **{item: reference.steps_se[item] for item in kept if item in reference.steps_se},
        },
        second_dimension=[
            *new.second_dimension,
            *(item for item in reference.second_dimension if item not in new.steps),
        ],
        reverse=[item for item in steps if item in (reference if item in kept else new).reverse],
        means={group: np.add(mean, shifts).tolist() for group, mean in new.means.items()},
        set_aside=[
            item for item in dict.fromkeys([*reference.set_aside, *new.set_aside]) if item not in steps
        ],
    )
    return Equating(bank, shifts, errors, displacement, drifted)


def _location_se(bank: ItemBank, item: str) -> float:
    """As if the steps' errors were independent. Neighbours' are opposed, so this errs on the large side."""
    errors = bank.steps_se.get(item, [0.0])
    return float(np.linalg.norm(errors) / len(errors))
