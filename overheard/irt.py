"""Rasch-family models on files, data frames and arrays.

from overheard import irt

fit = irt.fit("responses.csv", "2d-dif", second_dimension=["item20", "item21"])
candidate = irt.score_one(fit.bank, {"item01": 2, "item20": 0})
test = irt.AdaptiveTest(fit.bank, target_se=0.3).run(give_item)
"""

import functools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from overheard import irt_input
from overheard.errors import InputError
from overheard.irt_input import name_list
from overheard.tables import save_csv
from psychometrics import adaptive, comparison, dimensionality, equating, estimation, scoring
from psychometrics.bank import ItemBank
from psychometrics.comparison import Comparison
from psychometrics.dimensionality import Split
from psychometrics.equating import Equating
from psychometrics.errors import PsychometricsError
from psychometrics.responses import Responses
from psychometrics.results import Fit
from psychometrics.scoring import Candidate, Scores
from psychometrics.screening import MODELS, group_names
from radio.atomic import replacing

__all__ = [
    "MODELS",
    "AdaptiveTest",
    "Candidate",
    "Comparison",
    "Equating",
    "Fit",
    "ItemBank",
    "Responses",
    "Scores",
    "Split",
    "compare",
    "equate",
    "find_second_dimension",
    "fit",
    "load_bank",
    "make_bank",
    "read",
    "save_bank",
    "save_persons",
    "save_report",
    "score",
    "score_one",
]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
FilePath = str | os.PathLike[str]
MaxScore = int | Mapping[str, int] | None
_THREAD_POOLS = ThreadpoolController()


def _public(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Refusals become InputError. BLAS keeps to one thread: on a busy machine more are far slower."""

    @functools.wraps(function, updated=())
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            with _THREAD_POOLS.limit(limits=1, user_api="blas"):
                return function(*arguments, **options)
        except PsychometricsError as error:
            raise InputError(str(error)) from None

    return call


read = _public(irt_input.read)


@_public
def fit(
    data: Any,
    model: str | None = None,
    *,
    second_dimension: str | Sequence[str] = (),
    max_score: MaxScore = None,
    **reading: Any,
) -> Fit:
    """Fit one of `MODELS`: by default 1d, or 2d if there is a second dimension.

    `max_score` declares categories that nobody may have reached.
    """
    second = name_list(second_dimension)
    return estimation.fit(read(data, **reading), model or ("2d" if second else "1d"), second, max_score)


@_public
def compare(
    data: Any,
    models: str | Sequence[str] = (),
    *,
    second_dimension: str | Sequence[str] = (),
    max_score: MaxScore = None,
    **reading: Any,
) -> Comparison:
    """Fit and compare models: by default, all that the groups and `second_dimension` allow."""
    responses, second = read(data, **reading), name_list(second_dimension)
    grouped = len(group_names(responses.groups or [])) > 1
    possible = [model for model in MODELS if (second or model[0] == "1") and (grouped or "-" not in model)]
    if not models and len(possible) < 2:
        raise InputError(
            "only model 1d applies: give groups (a column 'group', or --group-column) or --second-dimension"
        )
    return comparison.compare(
        [estimation.fit(responses, model, second, max_score) for model in name_list(models) or possible]
    )


@_public
def find_second_dimension(data: Any, *, max_score: MaxScore = None, **reading: Any) -> Split:
    """The best split of the items in two, and whether the data support it."""
    return dimensionality.find_second_dimension(read(data, **reading), max_score)


@_public
def score(bank: ItemBank | FilePath, data: Any, **reading: Any) -> Scores:
    """Score any number of candidates against frozen items. An unnamed array is in the bank's order."""
    bank = _bank(bank)
    if isinstance(data, np.ndarray | list | tuple) and "items" not in reading:
        reading["items"] = list(bank.steps)
    return scoring.score(bank, read(data, bank=bank, **reading))


def score_one(
    bank: ItemBank | FilePath, scores: Mapping[str, float | None], group: str | None = None
) -> Candidate:
    """Ability and person fit of one candidate, from a score for each item given."""
    if not scores:
        raise InputError("the candidate has no scores")
    columns = {item: [value] for item, value in scores.items()}
    return score(bank, columns, items=list(columns), groups=[group]).candidates()[0]


@_public
def equate(
    new: ItemBank | FilePath, reference: ItemBank | FilePath, anchors: str | Sequence[str] = ()
) -> Equating:
    """Put `new` on the scale of `reference`. The anchors are by default all items that they share."""
    return equating.equate(_bank(new), _bank(reference), name_list(anchors) or None)


class AdaptiveTest(adaptive.AdaptiveTest):
    __doc__ = adaptive.AdaptiveTest.__doc__

    @_public
    def __init__(self, bank: ItemBank | FilePath, **rules: Any) -> None:
        super().__init__(_bank(bank), **rules)

    next_item = _public(adaptive.AdaptiveTest.next_item)
    record = _public(adaptive.AdaptiveTest.record)
    skip = _public(adaptive.AdaptiveTest.skip)
    candidate = _public(adaptive.AdaptiveTest.candidate)


make_bank = _public(ItemBank)


def load_bank(path: FilePath) -> ItemBank:
    try:
        return ItemBank.from_dict(json.loads(Path(path).read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except PsychometricsError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not an item bank in JSON: {error}") from None


def _bank(bank: ItemBank | FilePath) -> ItemBank:
    return bank if isinstance(bank, ItemBank) else load_bank(bank)


def writable(path: FilePath, overwrite: bool) -> Path:
    """The path, if a new file may go there."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or use --overwrite (overwrite=True in Python)")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    return path


def save_bank(bank: ItemBank, path: FilePath, *, overwrite: bool = False) -> None:
    with replacing(writable(path, overwrite)) as draft:
        draft.write_text(json.dumps(bank.to_dict(), indent=1) + "\n", encoding="utf-8")


def save_persons(result: Fit | Scores, path: FilePath, *, overwrite: bool = False) -> None:
    """Abilities, errors and person fit as CSV, a row a person."""
    columns = result.persons.columns() if isinstance(result, Fit) else result.columns()
    save_csv(writable(path, overwrite), list(columns), zip(*columns.values(), strict=True))


def save_report(result: Fit | Comparison, path: FilePath, *, overwrite: bool = False) -> None:
    """One HTML page. For a comparison it shows the model with the best BIC."""
    from overheard.irt_report.report import write_report

    write_report(result, writable(path, overwrite))
