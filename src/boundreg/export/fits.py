"""The coefficients of one or several fits, as grids whose rows match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import pandas as pd

from boundreg.errors import ConvergenceWarning, warn
from boundreg.export.columns import columns_of, number
from boundreg.export.grid import Cell, Grid, Row
from boundreg.export.labels import Wording
from boundreg.export.results import Style, require_distinct, sentence_case
from boundreg.model.model import Model
from boundreg.report.description import method_in_words, title
from boundreg.report.summary import component_heading

_CONSTANTS, _FACTS = "Constants, on their natural scale", "Fit"
# Room is short, and the interval says as much.
_LEFT_OUT_OF_SEVERAL = ("se", "df", "missing_information")


@runtime_checkable
class HasCoefficients(Protocol):
    """A fit, or several that were pooled."""

    @property
    def model(self) -> Model: ...
    @property
    def converged(self) -> bool: ...
    def coefficients(self, level: float = ...) -> pd.DataFrame: ...
    def parameters(self, level: float = ...) -> pd.DataFrame: ...


def grids_of_fits(fits: Mapping[str, HasCoefficients], style: Style) -> dict[str, Grid]:
    models = [fit.model for fit in fits.values()]
    headings = _headings(models)
    alike = len(set(map(_likelihood_basis, models))) == 1
    left_out = _LEFT_OUT_OF_SEVERAL if len(fits) > 1 else ()
    for name, fit in fits.items():
        if not fit.converged:
            which = repr(name) if name else "The fit"
            warn(f"{which} has not converged. Do not report its numbers.", ConvergenceWarning)
    return {name: _grid(fit, headings, style, left_out, alike) for name, fit in fits.items()}


def _headings(models: Sequence[Model]) -> dict[str, str]:
    """For the components to show. One that is a constant in every fit is among the constants."""
    headings = {}
    for name in dict.fromkeys(name for model in models for name in model.family.names):
        having = [model for model in models if name in model.family.names]
        if any(name in m.family.means or not m.design.predictors[name].is_constant for m in having):
            own = {component_heading(model, name) for model in having}
            headings[name] = own.pop() if len(own) == 1 else sentence_case(name)
    return headings


def _likelihood_basis(model: Model) -> tuple[object, ...]:
    """Likelihoods that differ in any of this must not be read against each other."""
    names, rounding = model.design.response_names, model.observed.rounding
    return names, model.rows, model.support.likelihood_words, model.bounds, bool(rounding)


def _grid(
    fit: HasCoefficients,
    headings: Mapping[str, str],
    style: Style,
    left_out: Sequence[str],
    with_likelihood: bool,
) -> Grid:
    model, wording, level = fit.model, style.wording, style.level or 0.95
    coefficients, constants = fit.coefficients(level), fit.parameters(level)
    coefficients = coefficients[coefficients.index.isin(list(headings), level="component")]
    rows = [Row(wording.word(headings[c]), (wording.term(t),)) for c, t in coefficients.index]
    rows += [Row(wording.word(_CONSTANTS), (_constant(n, wording),)) for n in constants.index]
    require_distinct(rows)
    frame = pd.concat([t.reset_index(drop=True) for t in (coefficients, constants) if len(t)])
    frame.attrs = {"level": level, "bayesian": "p_value" not in frame.columns}
    columns = list(columns_of(frame, rows, style.shown(frame, left_out), wording))
    facts = {Row(_FACTS, (wording.word(n),)): cell for n, cell in _facts(fit, with_likelihood)}
    if columns:
        first = columns[0]
        ends = (
            tuple(replace(e, cells={**e.cells, **facts}) for e in first.ends[:1]) + first.ends[1:]
        )
        columns[0] = replace(first, cells={**first.cells, **facts}, ends=ends)
    notes = list(_notes(fit, coefficients, headings, wording))
    if frame["se"].isna().any():
        notes.append("The data do not determine an estimate that is blank or has no interval.")
    if not with_likelihood and hasattr(fit, "aic"):
        notes.append("Likelihoods are left out, as the fits differ in their rows or responses.")
    response = ", ".join(map(wording.word, model.design.response_names))
    return Grid(f"Regression of {response}", ("",), (*rows, *facts), tuple(columns), tuple(notes))


def _constant(name: str, wording: Wording) -> str:
    """`sd(arm[T.pbs] | site)` becomes "SD(arm: pbs | site)"."""
    kind, _, rest = name.partition("(")
    if name in wording.given or not kind.endswith(("sd", "corr")) or " | " not in rest:
        return wording.word(name)
    terms, _, group = rest.removesuffix(")").rpartition(" | ")
    terms = ", ".join(map(wording.term, terms.split(", ") if kind.endswith("corr") else [terms]))
    return wording.word(f"{kind.replace('sd', 'SD')}({terms} | {wording.word(group)})")


def _facts(fit: HasCoefficients, with_likelihood: bool) -> Iterator[tuple[str, Cell]]:
    yield "Rows", number(fit.model.rows, 0)
    for _, block in fit.model.blocks():
        if block.has_groups:
            yield f"Levels of {block.label}", number(len(block.levels), 0)
    if with_likelihood and hasattr(fit, "aic"):
        for label, name in (("Log-likelihood", "log_likelihood"), ("AIC", "aic")):
            yield label, number(getattr(fit, name), 1)


def _notes(
    fit: HasCoefficients, coefficients: pd.DataFrame, headings: Mapping[str, str], wording: Wording
) -> Iterator[str]:
    model = fit.model
    if not fit.converged:
        yield "NOT CONVERGED: do not report these numbers."
    yield f"{title(model)} ({method_in_words(model)})."
    yield from coefficients.attrs.get("notes", ())
    for name in model.family.names:
        if name in headings and (own := component_heading(model, name)) != headings[name]:
            yield f"{own.replace(': ', ', ', 1)}."
    terms = coefficients.index.get_level_values("term")
    references = [
        f"{wording.word(column)} = {wording.word(levels[0])}"
        for column, levels in model.design.factors.items()
        if any(column in term and f"[T.{levels[1]}]" in term for term in terms)
    ]
    if references:
        yield f"Reference {'levels' if len(references) > 1 else 'level'}: {'; '.join(references)}."
