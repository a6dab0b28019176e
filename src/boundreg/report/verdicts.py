"""The questions with which a report opens, answered in plain words."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundreg.analysis.checking.trends import FITTED
from boundreg.analysis.checking.unusual import unusual_rows
from boundreg.analysis.prediction.averages import Cohort
from boundreg.analysis.prediction.curves import rough_curve
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.sweeps import Axis
from boundreg.analysis.wording import interval_name, response_name
from boundreg.errors import plural, some
from boundreg.fitting.fitted import Fitted
from boundreg.report.cells import Table
from boundreg.report.evidence import Evidence

# The chance that any check of a right model is as extreme: for some doubt, and for a clear misfit.
_SUSPECT, _MISFIT = 0.05, 0.01
_MOST_SENTENCES = 8
_STATISTICS = {
    "mean": "mean",
    "variance": "variance",
    "zeros": "share of rows at the lower bound",
    "ones": "share of rows at the upper bound",
    "minimum": "smallest value",
    "maximum": "largest value",
    "dispersion": "mean squared Pearson residual",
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
        Answer("What are the effects?", list(_effects(evidence))),
    ]
    if findings.warnings:
        found.append(Answer("Warnings", list(findings.warnings), True))
    return found


def fit_verdict(evidence: Evidence) -> Answer:
    question, table = "Does the model fit?", evidence.checks
    if table is None:
        return Answer(question, ["No predictive check was possible: see the notes."])
    # Bonferroni's bound, over every side on which a check can fail.
    chances = table["tail"] * table["sides"].sum()
    off, clear = table[chances < _SUSPECT], bool((chances < _MISFIT).any())
    rows = "regular rows" if evidence.fit.model.distribution.has_errors else "observed ones"
    if off.empty:
        has_trends = table.index.str.startswith("trend(").any()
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
    if evidence.predictors and (share := evidence.r_squared) is not None and np.isfinite(share):
        if share >= 0:
            sentences.append(f"The fitted means explain {share:.0%} of the variance (Efron's R²).")
        else:
            sentences.append(f"Efron's R² is {share:.2f}: one constant has less squared error.")
    return Answer(question, sentences, clear)


def statistic_in_words(name: str) -> str:
    if name == f"trend({FITTED})":
        return "residual trend along the fitted mean"
    return _STATISTICS.get(name) or f"residual trend along {name.removeprefix('trend(')[:-1]}"


def _misfits(off: pd.DataFrame) -> Iterator[str]:
    """A trend along a predictor says more than the same trend along the fitted mean."""
    trends = off.index.str.startswith("trend(")
    for name, row in pd.concat([off[trends], off[~trends]]).iterrows():
        chance = "p < 0.001" if row["tail"] < 0.001 else f"p = {row['tail']:.3f}"
        words = statistic_in_words(str(name))
        if name not in _STATISTICS:
            if name != f"trend({FITTED})" or trends.sum() == 1:
                yield f"There is a {words} ({chance}). {row['remedy']}"
            continue
        side = "higher" if row["p_value"] < row["p_at_most"] else "lower"
        observed, low, high = distinct_digits(row["observed"], row["lower"], row["upper"])
        yield (
            f"The {words}, {observed}, is {side} than the model expects ({low} to {high}; "
            f"{chance}). {row['remedy']}"
        ).rstrip()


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
    if (residuals := evidence.residuals) is None or residuals.name != "quantile":
        return start
    # Under the model, the largest residual passes this limit in 1 data set in 20.
    limit = -NormalDist().inv_cdf(0.025 / len(residuals))
    beyond = residuals.abs()[residuals.abs() > limit].sort_values(ascending=False)
    if beyond.empty:
        return (
            f"{start} No quantile residual is beyond ±{limit:.1f}, though outliers can hide by "
            "pulling the fit towards them."
        )
    return (
        f"{start} But quantile residuals beyond ±{limit:.1f} are unlikely under it, and there "
        f"{'is one, in row' if len(beyond) == 1 else f'are {len(beyond):,}, in rows'} "
        f"{some(beyond.index, 10)}. Compare with a robust family."
    )


def _effects(evidence: Evidence) -> Iterator[str]:
    fit = evidence.fit
    if not evidence.predictors:
        yield "The mean has no predictors, so there are no effects on it."
        return
    sentences = [s for name, t in evidence.effects.items() for s in _effect(evidence, name, t)]
    if not sentences:
        yield "None is given here: see the notes."
        return
    yield from sentences[:_MOST_SENTENCES]
    if (more := len(sentences) - _MOST_SENTENCES) > 0:
        yield f"The table of effects has {more:,} more."
    groups = " and all groups" if fit.model.design.grouping_columns else ""
    yield (
        f"These are averages over the rows{groups}, with {interval_name(fit, 0.95)}s, in the "
        f"units of {response_name(fit.model)}. They are associations, and need not be causes."
    )


def _effect(evidence: Evidence, variable: str, table: pd.DataFrame) -> Iterator[str]:
    fit = evidence.fit
    outcome, levels = response_name(fit.model), evidence.levels(variable)
    turns = not levels and bool(
        evidence.attempt(f"the shape of {variable}'s effect", lambda: _turns(fit, variable))
    )
    if not levels:
        subjects = [f"For each unit more of {variable}"]
    else:
        subjects = [f"Where {variable} is {level} rather than {levels[0]}" for level in levels[1:]]
    cells = Table("", table).rows()
    for subject, row, (_, size, _, low, high) in zip(
        subjects, table.itertuples(), cells, strict=True
    ):
        if not np.isfinite([row.estimate, row.lower, row.upper]).all():
            yield f"{subject}, the data do not pin down the change in mean {outcome}."
            continue
        side = "lower" if row.estimate < 0 else "higher"
        doubt = " The data leave its direction open." if row.lower <= 0 <= row.upper else ""
        bends = (
            " It both rises and falls, which this average hides: see its curve." if turns else ""
        )
        yield (
            f"{subject}, mean {outcome} is {size.lstrip('-')} {side} "
            f"(a change of {low} to {high}).{doubt}{bends}"
        )


def _turns(fit: Fitted, variable: str) -> bool:
    """Whether its curve both rises and falls, so that its slopes cancel in the average."""
    mean = quantities(fit.model)["mean"]
    _, values = Axis.of(fit.model, variable, mean.reads).grid()
    sample = Cohort.used(fit.model, mean.reads)
    steps = np.diff(rough_curve(sample, fit.estimate, variable, values, mean))
    rise, fall = steps[steps > 0].sum(), -steps[steps < 0].sum()
    return bool(min(rise, fall) > 0.1 * max(rise, fall))
