"""A report's tables, as cells of plain text."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundreg.analysis.checking.at_a_glance import fitted_means
from boundreg.analysis.checking.unusual import unusual_rows
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.analysis.wording import response_name
from boundreg.report.cells import Table, cell_text
from boundreg.report.effect_words import term_name
from boundreg.report.evidence import Evidence
from boundreg.report.verdicts import distinct_digits, statistic_in_words

_MOST_ROWS, _MOST_CHECKS, _LONGEST = 20, 40, 400


class Listing(NamedTuple):
    title: str
    header: list[str]
    # Each row's name, then its cells.
    rows: list[list[str]]
    note: str = ""


def comparisons(evidence: Evidence) -> list[Listing]:
    return [*_effects(evidence), *_means(evidence)]


def estimates(evidence: Evidence) -> list[Listing]:
    return [Listing(t.title, t.header(0.95), t.rows()) for t in evidence.summary.tables]


def _listing(title: str, frame: pd.DataFrame, *notes: str, same_units: bool = True) -> Listing:
    if len(frame) > _LONGEST:
        notes += (f"The first {_LONGEST} of {len(frame):,} lines.",)
    table = Table(title, frame[:_LONGEST], same_units)
    return Listing(title, table.header(0.95), table.rows(), " ".join(notes))


def tests(evidence: Evidence) -> Iterator[Listing]:
    if (table := evidence.tests) is None:
        return
    rows = [
        [term_name(*label), cell_text("", statistic, 2), f"{df:.4g}", cell_text("p_value", p, 3)]
        for label, statistic, df, p in table[["statistic", "df", "p_value"]].itertuples()
    ]
    header, note = ["statistic", "df", "p-value"], " ".join(table.attrs["notes"])
    yield Listing("Tests of terms", header, rows, note)


def _effects(evidence: Evidence) -> Iterator[Listing]:
    if not (effects := evidence.comparisons.effects):
        return
    yield _listing(
        f"Average effects on {response_name(evidence.fit.model)}",
        pd.concat([effect.overall for effect in effects]),
        "Each line has its own interval, not adjusted for the others.",
        same_units=len(effects) == 1,
    )
    for effect in effects:
        for table in effect.by_level:
            title = f"The effect of {effect.variable}, by level"
            yield _listing(title, table.rename(lambda words: f"where {words}", level="where"))


def _means(evidence: Evidence) -> Iterator[Listing]:
    model = evidence.fit.model
    outcome = response_name(model)
    if (table := evidence.comparisons.overall) is not None:
        yield _listing(f"Mean {outcome}", table, *table.attrs["notes"])
    for names, table in evidence.comparisons.means.items():
        yield _listing(f"Mean {outcome} by {' and '.join(names)}", table, *table.attrs["notes"])


def checks(evidence: Evidence) -> list[Listing]:
    return [*_predictive(evidence), *_unusual(evidence)]


def _predictive(evidence: Evidence) -> Iterator[Listing]:
    if (table := evidence.checks) is None:
        return
    shown = table[table["tail"].rank(method="first", na_option="bottom") <= _MOST_CHECKS]
    rows = [
        [
            (words := statistic_in_words(*label))[0].upper() + words[1:],
            *distinct_digits(*row[["observed", "replicated", "lower", "upper"]]),
            f"{row['tail']:.3f}",
        ]
        for label, row in shown.iterrows()
    ]
    note = (
        "p is the share of simulated data sets that are at least as extreme as the observed one, "
        "on its side. A trend is a z-score. Among so many checks a p of 0.02 is no surprise, and "
        "the verdict allows for that."
    )
    if evidence.fit.model.distribution.has_errors:
        note += " Outliers are left out."
    if len(shown) < len(table):
        note += f" These are the {len(shown)} of {len(table):,} checks with the smallest p."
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
