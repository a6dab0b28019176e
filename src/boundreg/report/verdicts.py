"""The questions with which a report opens, answered in plain words."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundreg.analysis.checking.dependence import CORRELATION
from boundreg.analysis.checking.trends import FITTED
from boundreg.analysis.checking.unusual import unusual_rows
from boundreg.errors import plural, some
from boundreg.report.cells import p_in_words
from boundreg.report.effect_words import effect_sentences, term_sentences
from boundreg.report.evidence import Evidence

# The chance that any check of a right model is as extreme: for some doubt, and for a clear misfit.
_SUSPECT, _MISFIT = 0.05, 0.01
# The largest p-value for a statistic that no simulation reaches.
_UNSEEN = 1 / 4_000
_STATISTICS = {
    "mean": "mean",
    "variance": "variance",
    "zeros": "share of rows at the lower bound",
    "ones": "share of rows at the upper bound",
    "minimum": "smallest value",
    "maximum": "largest value",
    "dispersion": "mean squared Pearson residual",
    CORRELATION: "largest residual correlation",
}


class Answer(NamedTuple):
    question: str
    sentences: list[str]
    needs_care: bool = False


def answers(evidence: Evidence) -> list[Answer]:
    findings = evidence.summary.findings
    found = [
        Answer("Did it converge?", [findings.convergence], not evidence.fit.converged),
        fit_verdict(evidence),
        Answer("Which rows are outliers?", [findings.outliers or _extreme_rows(evidence)]),
        Answer("What are the effects?", list(effect_sentences(evidence))),
    ]
    if evidence.tests is not None and (
        tests := list(term_sentences(evidence.fit.model, evidence.tests))
    ):
        found.append(Answer("Which terms matter?", tests))
    if findings.warnings:
        found.append(Answer("Warnings", list(findings.warnings), True))
    return found


def fit_verdict(evidence: Evidence) -> Answer:
    question, table = "Does the model fit?", evidence.checks
    if table is None:
        return Answer(question, ["No predictive check was possible: see the notes."])
    chances = _chances(table)
    off, clear = table[chances < _SUSPECT], bool((chances < _MISFIT).any())
    rows = "regular rows" if evidence.fit.model.distribution.has_errors else "observed ones"
    if off.empty:
        has_trends = table.index.get_level_values(0).str.startswith("trend(").any()
        trends = ", and the residuals show no trend" if has_trends else ""
        sentences = [
            f"No sign of misfit in {plural(len(table), 'check')}: data simulated from the fit "
            f"match the {rows} in mean, spread and extremes{trends}. Look at the residual plots "
            "too, for a pattern that these would miss."
        ]
    else:
        sentences = [
            f"{'Not in every respect' if clear else 'There is some doubt'}: simulated data differ "
            f"from the {rows} in {len(off)} of {plural(len(table), 'check')}.",
            *_misfits(off),
            *_allowances(evidence),
        ]
    if evidence.comparisons.predictors and (shares := evidence.r_squared):
        sentences.append(_explained(min(shares), max(shares)))
    return Answer(question, sentences, clear)


def _explained(least: float, most: float) -> str:
    if least == most < 0:
        return f"Efron's R² is {least:.2f}: one constant has less squared error."
    if least == most:
        return f"The fitted means explain {least:.0%} of the variance (Efron's R²)."
    return f"By category, Efron's R² runs from {least:.2f} to {most:.2f}."


def statistic_in_words(name: str, category: str = "") -> str:
    along = "the fitted mean" if name == f"trend({FITTED})" else name.removeprefix("trend(")[:-1]
    words = _STATISTICS.get(name, f"residual trend along {along}")
    return f"{words} for {category}" if category else words


def _chances(table: pd.DataFrame) -> pd.Series:
    """Bonferroni's bound, over every side on which a check can fail.

    Among very many checks, some lie beyond all their simulations by chance. A normal tail, fitted
    to the simulations' central 95%, tells how far beyond.
    """
    from scipy.special import ndtr

    gap = table["observed"] - table["replicated"]
    reach = table["upper"].where(gap > 0, table["lower"]) - table["replicated"]
    beyond = np.minimum(ndtr(-1.96 * (gap / reach).abs()), _UNSEEN)
    return table["tail"].where(table["tail"] > 0, beyond) * table["sides"].sum()


def _misfits(off: pd.DataFrame) -> Iterator[str]:
    """A trend along a predictor says more than the same trend along the fitted mean."""
    names = off.index.get_level_values(0)
    along_predictors = names.str.startswith("trend(") & (names != f"trend({FITTED})")
    if along_predictors.any():
        off = pd.concat([off[along_predictors], off[~names.str.startswith("trend(")]])
    # Of the categories that fail one check, the worst stands for all.
    for name, rows in off.groupby(level=0, sort=False):
        (_, category), row = next(rows.sort_values("tail", kind="stable").iterrows())
        chance, words = p_in_words(row["tail"]), statistic_in_words(str(name), category)
        if name in _STATISTICS:
            side = "higher" if row["p_value"] < row["p_at_most"] else "lower"
            observed, low, high = distinct_digits(row["observed"], row["lower"], row["upper"])
            found = f"The {words}, {observed}, is {side} than the model expects"
            sentences = [f"{found} ({low} to {high}; {chance})."]
        else:
            sentences = [f"There is a {words} ({chance})."]
        if others := [other for _, other in rows.index if other != category]:
            sentences.append(f"This check also fails for {some(others, 8)}.")
        yield " ".join([*sentences, row["remedy"]]).rstrip()


def distinct_digits(*values: float) -> list[str]:
    """Three significant digits, or as many more as keep different values apart."""
    for digits in range(3, 8):
        texts = [f"{v:,.0f}" if 1e3 <= abs(v) < 1e12 else f"{v:.{digits}g}" for v in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _allowances(evidence: Evidence) -> Iterator[str]:
    if (unusual := unusual_rows(evidence.fit)).flags.any() and unusual.score_name == "weight":
        yield "This method sets outliers aside, so the simulated data are expected to lack them."
    if evidence.fit.model.observed.sampling_weights is not None:
        yield "The checks ignore the sampling weights, which alone can cause a difference."
    if evidence.fit.rows >= 10_000:
        yield "With so many rows a small misfit is detected too: judge its size."


def _extreme_rows(evidence: Evidence) -> str:
    start = f"The family {evidence.fit.family} has no part for outliers, so it flags none."
    if evidence.residuals is None or not evidence.fit.model.family.has_distribution:
        return start
    # Under the model, the largest residual passes this limit in 1 data set in 20.
    sizes = np.abs(list(evidence.residuals.values()))
    limit = -NormalDist().inv_cdf(0.025 / sizes.size)
    largest = pd.Series(sizes.max(axis=0), evidence.fit.model.design.frame.index)
    beyond = largest[largest > limit].sort_values(ascending=False)
    if beyond.empty:
        return (
            f"{start} No quantile residual is beyond ±{limit:.1f}, though outliers can hide by "
            "pulling the fit towards them."
        )
    return (
        f"{start} But quantile residuals beyond ±{limit:.1f} are unlikely under it, and there "
        f"{'is one, in row' if len(beyond) == 1 else f'are {len(beyond):,}, in rows'} "
        f"{some(beyond.index, 10)}. Compare with a "
        f"{evidence.fit.model.support.sturdier_words} family."
    )
