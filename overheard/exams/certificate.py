"""An exam's certificate.

Verifying one renders it again and compares the text. So it has a template of its own, and its figure is plain
SVG: neither a new style for reports nor a new matplotlib may change a character. Any change to its wording
needs a new version of the record.
"""

from itertools import groupby

import jinja2

from overheard.exams.grader import CONFIDENCE
from overheard.exams.result import Exam

_RECORD_OPENS, _RECORD_CLOSES = '<script type="application/json" id="record">', "</script>"
_AXIS_LEFT, _AXIS_WIDTH = 20, 860


def embedded_record(page: str) -> str | None:
    _, opening, rest = page.partition(_RECORD_OPENS)
    return rest.partition(_RECORD_CLOSES)[0] if opening else None


def render_certificate(exam: Exam) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("overheard.exams"),
        autoescape=True,
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    items = {item.number: item for item in exam.bank.items}
    by_reason = sorted(exam.conditions.unrealisable.items(), key=lambda pair: pair[1])
    page = templates.get_template("certificate.html").render(
        exam=exam,
        conditions=exam.conditions,
        calibration=exam.calibration,
        confidence=f"{CONFIDENCE:.0%}",
        sha256=exam.record.sha256(),
        rows=[(response, items[response.item]) for response in exam.responses],
        unrealisable={
            why: [item for item, _ in pairs] for why, pairs in groupby(by_reason, lambda pair: pair[1])
        },
        ruler=_ruler(exam),
        record=_RECORD_OPENS + exam.record.canonical() + _RECORD_CLOSES,
    )
    # A command may hold a carriage return, which reading the file would turn into a line feed.
    return page.replace("\r", "&#13;")


def _ruler(exam: Exam) -> dict[str, object] | None:
    """Where things stand along the axis of ability, in the figure's units."""
    if exam.ability is None or exam.ability_se is None:
        return None
    ability, reach, mark = exam.ability[0], 2 * exam.ability_se[0], exam.calibration.pass_mark
    panel = [member.ability for member in exam.calibration.panel]
    shown = [*panel, mark, ability - reach, ability + reach]
    low, high = round(min(shown)) - 1, round(max(shown)) + 1

    def place(logits: float) -> int:
        return round(_AXIS_LEFT + _AXIS_WIDTH * (logits - low) / (high - low))

    return {
        "ticks": {logits: place(logits) for logits in range(low, high + 1, (high - low) // 20 + 1)},
        "panel": [place(each) for each in panel],
        "mark": place(mark),
        "ability": [place(ability + side * reach) for side in (-1, 0, 1)],
    }
