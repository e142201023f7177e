"""The HTML report of a fit, or of a comparison and its best model."""

from pathlib import Path

import numpy as np

from overheard.irt_report import figures as irt_figures
from overheard.irt_report import tables as irt_tables
from overheard.pages.page import Section, Table, figure_style, write_page
from psychometrics.comparison import Comparison
from psychometrics.results import Fit

MOST_CURVES = 60
MOST_PERSONS = 100


def write_report(result: Fit | Comparison, path: Path) -> Path:
    sections: list[Section] = []
    if isinstance(result, Comparison):
        fit = result.fits[result.best_bic]
        lead = f"{irt_tables.comparison_lead(result)} {irt_tables.fit_lead(fit)}"
        sections += map(_section, irt_tables.comparison_listings(result))
    else:
        fit, lead = result, irt_tables.fit_lead(result)
    dimensions, *details = map(_section, irt_tables.fit_listings(fit))
    sections.append(dimensions)
    if notes := [[note.message] for note in fit.notes if not note.is_warning]:
        sections.append(Section("Notes", table=Table(["What was found and done"], notes)))
    lead = " ".join([*(f"Warning: {note.message}." for note in fit.warnings), lead])
    with figure_style():
        sections += [*_figures(fit), *details, _persons(fit)]
        return write_page(path, "Item response analysis", lead, sections)


def _section(listing: irt_tables.Listing, text: str = "") -> Section:
    return Section(listing.title, text, table=Table(listing.header, listing.rows))


def _figures(fit: Fit) -> list[Section]:
    whose = f" Steps are those of group {next(iter(fit.group_means))}." if fit.dif_tests else ""
    items, which = list(fit.steps), ""
    if len(items) > MOST_CURVES:
        items = sorted(items, key=lambda item: -abs(fit.infit[item] - 1))[:MOST_CURVES]
        which = f" These are the {MOST_CURVES} items whose infit is furthest from 1."
    sections = [
        Section(
            "Wright map",
            f"Persons (WLE) and item steps on one scale. An item measures best near its steps.{whose}",
            irt_figures.wright_map(fit),
        ),
        Section(
            "Test information",
            f"How precisely all the items together measure each ability.{whose}",
            irt_figures.information_curves(fit),
        ),
        Section(
            "Category curves",
            f"The chance of each score. Neighbouring curves cross at a step.{whose}{which}",
            irt_figures.category_curves(fit, items),
        ),
    ]
    if fit.dif_tests:
        text = (
            f"{irt_tables.dif_lead(fit)} These are the filled points, and the table's moderate and large "
            "effects. DIF within the grey band is negligible. Bars are 95% intervals for one item alone."
        )
        sections.append(Section("Differential item functioning", text, irt_figures.dif_plot(fit)))
    return sections


def _persons(fit: Fit) -> Section:
    columns, text = fit.persons.columns(), ""
    if len(fit.persons.ids) > MOST_PERSONS:
        worst = np.argsort(-fit.persons.outfit)[:MOST_PERSONS]
        columns = {name: [values[row] for row in worst] for name, values in columns.items()}
        text = f"The {MOST_PERSONS} persons with the largest outfit."
    return _section(irt_tables.person_listing(columns), text)
