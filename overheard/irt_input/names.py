"""What a column's name says about its contents."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


PERSON = _set(
    "id pid sid uid person subject subj participant student pupil respondent examinee candidate user testee "
    "taker testtaker patient case engine model"
)
ITEM = _set("item question itm qid iid")
LOOSE_ITEM = _set("variable var name key task problem exercise stimulus")  # in a wide table, anything
SCORE = _set(
    "resp response score scored value answer correct rating y result outcome points mark grade "
    "acc accuracy itemscore itemresponse answeredcorrectly"
)
PACKED = _set("pattern patterns responses responsepattern responsestring string answers")
COUNT = _set(
    "freq frequency frequencies count counts n cases observed obs nobs persons people students respondents"
)
# Any name that holds one of these; the others must make up the whole name.
_PLAIN_COVARIATE = _set("gender sex age ethnicity cov covariate")
_COVARIATE = COUNT | _set(
    "female male woman man girl boy race ethnic nationality country cnt region state city language lang "
    "native school class classroom teacher grade year birth education educ edu income ses marital employment "
    "occupation religion treatment treat treated control condition arm cohort site centre center cluster "
    "stratum wave time timepoint occasion session semester booklet form version rater group grp subgroup "
    "focal weight weights wt wgt total sum raw mean score theta ability rt duration date "
    "pattern percent expected"
)
_FILLER = _set(
    "id ids no nr num number code name label idx index is of in level type status years cat category"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_FEWEST_IN_A_SERIES = 3


def words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def named(kind: frozenset[str], columns: Iterable[str]) -> list[str]:
    """The columns with a name of this kind: `item`, `Item ID` and `itemid` alike, but not `item1`."""

    def stem(name: str) -> str:
        joined = "".join(word for word in words(name) if word not in _FILLER or word == name.casefold())
        return joined if joined in kind else joined.removesuffix("id")

    return [name for name in columns if stem(name) in kind]


def covariates(columns: Sequence[str]) -> list[str]:
    """The columns named like something other than an item. A series, such as age1 to age5, is items."""
    telling = {name: {w for w in words(name) if w not in _FILLER} for name in columns}
    uses = Counter(word for own in telling.values() for word in own)
    uses["cov"] = 0  # the Item Response Warehouse's prefix
    lettered = sum(len(name) == 1 for name in columns) >= _FEWEST_IN_A_SERIES
    return [
        name
        for name, own in telling.items()
        if any(
            uses[word] < _FEWEST_IN_A_SERIES
            for word in (own if own <= _COVARIATE else own & _PLAIN_COVARIATE)
        )
        and not (lettered and len(name) == 1)
    ]
