"""A report's effects and tests of terms, in sentences."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from boundreg.analysis.comparison.model_terms import terms_of
from boundreg.analysis.margins import responses
from boundreg.analysis.shapes import turns
from boundreg.analysis.wording import interval_name, response_name, shown
from boundreg.errors import some
from boundreg.model.model import Model
from boundreg.report.cells import cell_text, p_in_words, supported_decimals
from boundreg.report.comparisons import Effect
from boundreg.report.evidence import Evidence

_MOST_PREDICTORS, _MOST_CHANGES = 5, 3


def effect_sentences(evidence: Evidence) -> Iterator[str]:
    fit, effects = evidence.fit, evidence.comparisons.effects
    if not evidence.comparisons.predictors:
        yield "The mean has no predictors, so there are no effects on it."
        return
    if not effects:
        yield "None is given here: see the notes."
        return
    for effect in effects[:_MOST_PREDICTORS]:
        yield " ".join(_effect(evidence, effect))
    if rest := [effect.variable for effect in effects[_MOST_PREDICTORS:]]:
        yield f"The table of effects also has {some(rest, 15)}."
    comparisons = evidence.comparisons
    if long := [name for name in comparisons.predictors if name not in comparisons.given]:
        first = ", the largest predictor," if long == comparisons.predictors[:1] else ""
        yield f"The effects of {some(long)}{first} are too many to give here."
    order = "The predictors that move the mean most come first. " if len(effects) > 1 else ""
    groups = " and all groups" if fit.model.design.grouping_columns else ""
    units = f"units of {response_name(fit.model)}"
    yield (
        f"{order}These are averages over the rows{groups}, in {units}, with "
        f"{interval_name(fit)}s in brackets. They are associations, and need not be causes."
    )


def _effect(evidence: Evidence, effect: Effect) -> Iterator[str]:
    """Its largest changes, the first of them by level too."""
    table = effect.overall.sort_values("estimate", key=np.abs, ascending=False, kind="stable")
    count = len(table) if len(table) <= _MOST_CHANGES + 1 else _MOST_CHANGES
    means = evidence.comparisons.means.get((effect.variable,))
    if count < len(table) and means is not None and means.index.nlevels == 1:
        yield from _range_of_means(evidence, effect.variable, means)
        count = 1
    previous = None
    for (change, _, category), row in table[:count].iterrows():
        response = responses(evidence.fit)[category]
        outcome = (
            f"the mean share of {category}" if category else f"mean {response_name(response.model)}"
        )
        words = f"the data do not pin down the change in {outcome}"
        if _is_known(row):
            words = f"{outcome} is {change_in_words(row)}"
        if change == previous:
            yield f"{words[0].upper()}{words[1:]}."
        else:
            yield f"{effect.openings[change]}, {words}."
        if row["lower"] < 0 < row["upper"]:
            yield "The data leave its direction open."
        if not evidence.comparisons.levels(effect.variable) and evidence.omissions.attempt(
            f"the shape of {effect.variable}'s effect", partial(turns, response, effect.variable)
        ):
            yield "It both rises and falls, which this average hides: see its curve."
        for by_level in effect.by_level if previous is None else ():
            yield from _by_level(by_level.xs((change, category), level=(0, 2)))
        previous = change
    if more := len(table) - count:
        yield f"The table has {more:,} smaller changes for {effect.variable}."


def _range_of_means(evidence: Evidence, variable: str, means: pd.DataFrame) -> Iterator[str]:
    if len(known := means.dropna(subset="estimate").sort_values("estimate")) > 1:
        low, high = (f"{_digits(r, 'estimate')} ({shown(r.name)})" for r in _ends(known))
        yield (
            f"Over the {len(means)} levels of {variable}, mean "
            f"{response_name(evidence.fit.model)} runs from {low} to {high}."
        )


def _by_level(table: pd.DataFrame) -> Iterator[str]:
    known = table[table.apply(_is_known, axis=1)]

    def said(row: pd.Series) -> str:
        return f"{change_in_words(row)} where {row.name}"

    if len(known) > _MOST_CHANGES:
        low, high = map(said, _ends(known.sort_values("estimate")))
        yield f"By level, that runs from {low} to {high}."
    elif len(known):
        yield f"It is {'; '.join(said(row) for _, row in known.iterrows())}."


def _ends(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    return table.iloc[0], table.iloc[-1]


def _is_known(row: pd.Series) -> bool:
    return bool(np.isfinite(row[["estimate", "lower", "upper"]]).all())


def _digits(row: pd.Series, column: str) -> str:
    return cell_text(column, row[column], supported_decimals(dict(row)))


def change_in_words(row: pd.Series) -> str:
    """'0.27 lower (0.10 to 0.40 lower)': words give every direction, so no number has a sign."""
    if not row[["estimate", "lower", "upper"]].any():
        return "the same"
    size, low, high = (_digits(row, end).lstrip("-") for end in ("estimate", "lower", "upper"))
    if row["upper"] < 0:
        interval = f"{high} to {low} lower"
    elif row["lower"] < 0:
        interval = f"{low} lower to {high} higher"
    else:
        interval = f"{low} to {high} higher"
    return f"{size} {'lower' if row['estimate'] < 0 else 'higher'} ({interval})"


def term_sentences(model: Model, tests: pd.DataFrame) -> Iterator[str]:
    """A term is not called idle where it matters through an interaction."""
    terms, p_values = terms_of(model), tests["p_value"]
    acting = [term for term, p in zip(terms, p_values, strict=True) if p < 0.05]
    within = np.array([any(other.contains(term) for other in acting) for term in terms])
    p_values = p_values[(p_values < 0.05) | ~within].dropna().sort_values(kind="stable")

    def listed(chosen: pd.Series) -> str:
        return some((f"{term_name(*label)} ({p_in_words(p)})" for label, p in chosen.items()), 8)

    if len(clear := p_values[p_values < 0.05]):
        yield f"There is evidence of an effect of {listed(clear)}."
    if len(unclear := p_values[p_values >= 0.05]):
        yield f"There is no clear sign of an effect of {listed(unclear)}, though there may be one."
    if len(p_values) > 1:
        yield "The p-values are not adjusted for their number."


def term_name(component: str, term: str) -> str:
    return term if component == "mean" else f"{term} in the {component}"
