"""The coefficients, constants and predictions of fits to imputed tables, and which fits pool."""

from collections.abc import Iterable, Mapping
from dataclasses import fields

import numpy as np
import pandas as pd

from boundreg.analysis import tables
from boundreg.analysis.categories import by_category
from boundreg.analysis.pieces import Estimate, NotApplicable, over_rows
from boundreg.analysis.pooling import Labelled, Pool, described, gather, require_same_labels
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.scenarios import scenario_of
from boundreg.analysis.refits import respecified
from boundreg.arrays import Floats, TableLike
from boundreg.errors import InputError, fraction, once_each, one_of, some, warn
from boundreg.estimates import PointEstimate, Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model

# Arguments that change how well an estimate is computed, and not what it is of.
_MAY_DIFFER = ("seed", "sampler", "chains", "draws")
_ROWS_COMPARED = 100


def poolable(fits: Iterable[Fitted] | Mapping[object, Fitted]) -> tuple[Fitted, ...]:
    """Two or more fits of one model."""
    given = fits.values() if isinstance(fits, Mapping) else fits
    found = tuple(given) if isinstance(given, Iterable) else (given,)
    if strays := [type(fit).__name__ for fit in found if not isinstance(fit, Fitted)]:
        raise InputError(f"pool() takes a list of fits, one for each table, not of {strays[0]}.")
    if len(found) < 2:
        raise InputError("Pooling needs two or more fits, one for each imputed table.")
    first = _identity(found[0].model)
    for number, fit in enumerate(found[1:], 2):
        for what, own in _identity(fit.model).items():
            if own != first[what]:
                raise InputError(
                    f"Fits 1 and {number} differ in their {what}: {first[what]} against {own}. "
                    "pool() is for one model, fitted to each imputed version of one table; "
                    "compare() is for different models."
                )
    if unsure := [number for number, fit in enumerate(found, 1) if not fit.converged]:
        warn(f"Not every fit has converged (fit {some(unsure)}), so nor has their pool.")
    return found


def _identity(model: Model) -> dict[str, object]:
    given = model.specification
    stated = {f.name: getattr(given, f.name) for f in fields(given) if f.name not in _MAY_DIFFER}
    columns = {name: own.names for name, own in model.design.predictors.items()}
    return stated | {
        "formula": "".join(given.formula.split()),
        "family": model.family.name,
        "support": None,  # It follows from the rest.
        "coefficients": columns,
        "levels": model.design.factors,
        "number of rows": model.rows,
    }


def coefficients(pool: Pool, level: float) -> pd.DataFrame:
    _warn_of_codings(pool)
    estimate, model = pool.estimate, respecified(pool.model, p_values=None)
    table = tables.coefficients(model, estimate, level, None)
    if isinstance(estimate, Posterior):
        each = [tables.coefficients(fit.model, fit.estimate, level, None) for fit in pool.fits]
        _judge_chains(table, each)
    else:
        labelled = estimate.points.labelled_coefficients(model)
        slopes = estimate.slopes(estimate.points.stacked(labelled))
        known = table["se"].notna()
        for name, values in pool.diagnostics(slopes).items():
            table[name] = pd.Series(values, list(labelled)).reindex(table.index).where(known)
    described(table, pool, "coefficients")
    return table


def _judge_chains(table: pd.DataFrame, each: list[pd.DataFrame]) -> None:
    """Chains of different tables should differ, so each fit is judged alone."""
    table["ess"] = len(each) * np.min([own["ess"] for own in each], axis=0)
    table["rhat"] = np.max([own["rhat"] for own in each], axis=0)


def _warn_of_codings(pool: Pool) -> None:
    """Such as scale(x) or a spline, where x was imputed."""
    rows = pool.model.design.frame.iloc[:_ROWS_COMPARED]
    first, *others = (fit.model.design.encode(rows) for fit in pool.fits)
    terms = {
        term: None
        for name, own in first.items()
        for j, term in enumerate(own.terms)
        if not all(np.allclose(own.matrix[j], o[name].matrix[j], equal_nan=True) for o in others)
    }
    if terms:
        warn(
            f"Each table has its own centre, scale or knots for {some(terms)}, so those "
            "coefficients do not mean quite the same in every fit. Fix them in the formula, or "
            "use means(), effects() and predict(), which are not affected."
        )


def parameters(pool: Pool, level: float) -> pd.DataFrame:
    def compute(model: Model, estimate: Estimate) -> Labelled:
        found = {name: v for name, v, _ in tables.natural_parameters(model, estimate.points)}
        return Labelled(pd.Index(found), np.reshape([*found.values()], (-1, len(estimate.points))))

    first, values = pool.fits[0], gather(pool, compute).values
    named = tables.natural_parameters(first.model, first.estimate.points)
    found = [(name, own, scale) for (name, _, scale), own in zip(named, values, strict=True)]
    table = tables.constants(pool.model, pool.estimate, found, level, None)
    if isinstance(pool.estimate, PointEstimate):
        table["p_value"] = np.nan
    else:
        each = [tables.parameters(fit.model, fit.estimate, level, None) for fit in pool.fits]
        _judge_chains(table, each)
    described(table, pool, "parameters")
    return table


def predict(
    pool: Pool, data: TableLike | None, kind: str, level: float, groups: str | None
) -> pd.DataFrame:
    level, estimate = fraction("level", level), pool.estimate

    def of_margin(first: Model) -> pd.DataFrame:
        one_of("kind of pooled prediction", kind, named := quantities(first))
        if kind in ("variance", "icc"):
            tables.require_distribution(first, f"kind={kind!r}", "Predict the mean.")
        quantity = named[kind]
        with once_each():
            each = [scenario_of(fit.model, data, quantity.reads, groups) for fit in pool.fits]
        require_same_labels([own.index for own in each])
        if any(own.has_new_groups().any() for own in each):
            raise NotApplicable(
                "Pooled predictions are for known groups, or for the population. Use "
                "groups='population', or predict from each fit."
            )
        table = np.full((3, len(each[0])), np.nan)
        positions = np.flatnonzero(np.logical_and.reduce([own.complete() for own in each]))

        def at(fit: Fitted, number: int, rows: slice) -> Floats:
            part = each[number].take(positions[rows])
            part.require_precision(fit.estimate.points)
            return quantity.at(part.inputs(fit.estimate.points))

        def piece(rows: slice) -> None:
            values = pool.combine([at(fit, number, rows) for number, fit in enumerate(pool.fits)])
            centre, _, *ends = estimate.summarise(values, level, quantity.scale)
            table[:, positions[rows]] = quantity.to_declared(np.array([centre, *ends]))

        over_rows(len(positions), len(estimate.points), piece)
        return pd.DataFrame(table.T, each[0].index, ["estimate", "lower", "upper"])

    table = by_category(pool.model, of_margin)
    described(table, pool, "predictions", level=level)
    return table
