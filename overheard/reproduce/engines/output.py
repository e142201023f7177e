"""Writes the tables, the figures with their numbers, and a page that holds them all."""

from collections.abc import Sequence
from pathlib import Path

from overheard.pages.bands import save_figure
from overheard.pages.page import Section, Table, figure_style, write_page
from overheard.reproduce.engines import tables
from overheard.reproduce.engines.claims import RULE, listed
from overheard.reproduce.engines.figures import draw_all
from overheard.reproduce.engines.grading import UNIFORM_SHARE, Grading
from overheard.reproduce.engines.measure import Answers
from overheard.reproduce.folder import REPORT
from overheard.reproduce.verdicts import Claim
from overheard.tables import save_csv


def write_all(out: Path, answers: Answers, grading: Grading, claims: Sequence[Claim], lead: str) -> None:
    shown = {"claims": Section("Claims", RULE, table=Table(Claim._fields, claims))}
    shown |= _tables(answers, grading)
    written = {name: section.table for name, section in shown.items() if section.table}
    written |= {"scores": tables.scores(answers, grading), "responses": tables.responses(answers, grading)}
    with figure_style():
        drawings = draw_all(answers, grading)
    claims_section, *table_sections = map(_with_empty_cells, shown.values())
    figure_sections = []
    for number, (figure, numbers) in drawings.items():
        save_figure(figure, out / f"figure-{number}")
        written[f"figure-{number}"] = numbers
        figure_sections.append(Section(f"Figure {number}", figure=figure))
    for name, table in written.items():
        save_csv(out / f"{name}.csv", table.header, table.rows)
    sections = [claims_section, *figure_sections, *table_sections]
    write_page(out / REPORT, "Cognitive engines graded with Rasch models, reproduced", lead, sections)


def _tables(answers: Answers, grading: Grading) -> dict[str, Section]:
    """By the name of the table's file."""
    bounded = sorted(
        {name for note in grading.fit.notes if note.kind == "extreme_group" for name in note.names}
    )
    return {
        "table-ii": Section(
            "Table II. Weights and optima",
            "Each optimum is the best of all 3,840 settings. The constants that the paper leaves out were "
            "fitted to this table, so it shows that they suffice, not that they are the authors'.",
            table=tables.optima(answers),
        ),
        "table-iii": Section(
            "Table III. Correlations of optima with weights",
            "Our copy of the paper lacks the empty cell.",
            table=tables.correlations(answers),
        ),
        "table-iv": Section(
            "Table IV. GA against GPS",
            "Warm's estimates under 2D-DIF, in logits. Here, as in the paper, low is good. Our zero is "
            f"midway between the families, so compare the differences. On {len(bounded)} items a family's "
            "scores are extreme, and only a weak prior keeps their DIF finite. The size of a gap rests "
            "partly on that, so the gap under 2D is given too.",
            table=tables.families(grading),
        ),
        "models": Section(
            "The four models",
            f"Scores are 2, 1 or 0 by {grading.scoring}. An item is dropped if {UNIFORM_SHARE:.0%} of the "
            f"engines have one score on it. Dropped: {listed(grading.dropped)}. The dimensions are the "
            "paper's, with item 14 in the first.",
            table=tables.models(grading),
        ),
        "ratio-tests": Section("Likelihood-ratio tests", table=tables.ratio_tests(grading)),
        "scorings": Section(
            "The same answers under other scorings",
            "The first row is the study's. Reliabilities, correlation and GA's lead in logits are of 2D-DIF.",
            table=tables.scorings(answers, grading),
        ),
        "panel": Section("The panel", "Here a high ability is good.", table=tables.panel(answers, grading)),
    }


def _with_empty_cells(section: Section) -> Section:
    assert section.table
    rows = [["" if cell is None else cell for cell in row] for row in section.table.rows]
    return Section(section.title, section.text, table=Table(section.table.header, rows))
