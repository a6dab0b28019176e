"""A report's tables, as cells of plain text."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundreg.analysis.checking.at_a_glance import fitted_means
from boundreg.analysis.checking.unusual import unusual_rows
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.analysis.wording import response_name
from boundreg.report.cells import Table
from boundreg.report.evidence import Evidence
from boundreg.report.verdicts import distinct_digits, statistic_in_words

_MOST_ROWS = 20


class Listing(NamedTuple):
    title: str
    header: list[str]
    # Each row's name, then its cells.
    rows: list[list[str]]
    note: str = ""


def estimates(evidence: Evidence) -> list[Listing]:
    tables = list(evidence.summary.tables)
    if evidence.effects:
        stacked = pd.concat(evidence.effects)
        frame = stacked.set_axis(
            [f"{variable}: {contrast}" for variable, contrast in stacked.index]
        )
        tables.insert(0, Table(f"Average effects on {response_name(evidence.fit.model)}", frame))
    return [Listing(t.title, t.header(evidence.summary.level), t.rows()) for t in tables]


def checks(evidence: Evidence) -> list[Listing]:
    return [*_predictive(evidence), *_unusual(evidence)]


def _predictive(evidence: Evidence) -> Iterator[Listing]:
    if (table := evidence.checks) is None:
        return
    rows = [
        [
            (words := statistic_in_words(str(name)))[0].upper() + words[1:],
            *distinct_digits(*row[["observed", "replicated", "lower", "upper"]]),
            f"{row['tail']:.3f}",
        ]
        for name, row in table.iterrows()
    ]
    note = (
        "p is the share of simulated data sets that are at least as extreme as the observed one, "
        "on its side. A trend is a z-score. Among so many checks a p of 0.02 is no surprise, and "
        "the verdict allows for that."
    )
    if evidence.fit.model.distribution.has_errors:
        note += " Outliers are left out."
    yield Listing(
        f"Predictive checks of {response_name(evidence.fit.model, as_share=False)}",
        ["observed", "simulated", "2.5%", "97.5%", "p"],
        rows,
        note,
    )


def _unusual(evidence: Evidence) -> Iterator[Listing]:
    flags, scores, score_name, _ = unusual_rows(evidence.fit)
    if scores is None or not flags.any():
        return
    model, flagged = evidence.fit.model, np.flatnonzero(flags)
    # Both probabilities and weights are flagged at 0.5, from opposite sides.
    worst = flagged[np.argsort(-np.abs(scores[flagged] - 0.5), kind="stable")][:_MOST_ROWS]
    observed = in_declared_units(model, model.observed.shares[worst])
    fitted = fitted_means(evidence.fit)[worst]
    rows = [
        [f"Row {name}", f"{y:.4g}", f"{mean:.4g}", f"{score:.2f}"]
        for name, mean, y, score in zip(
            model.design.frame.index[worst], fitted, observed, scores[worst], strict=True
        )
    ]
    note = "Rows are named by their labels in the table's index."
    if len(flagged) > _MOST_ROWS:
        note = f"The {_MOST_ROWS} clearest cases. {note}"
    yield Listing(
        "Rows that stand out", [response_name(model), "fitted mean", score_name], rows, note
    )
