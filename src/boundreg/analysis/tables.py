"""The tables of estimates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, NotApplicable, require_posterior
from boundreg.arrays import Floats
from boundreg.errors import one_of
from boundreg.estimates import (
    CORRELATION,
    LINEAR,
    POSITIVE,
    PRECISION,
    SHARE,
    PointEstimate,
    Posterior,
    Scale,
)
from boundreg.families.fractional import no_distribution
from boundreg.inference.convergence import assess
from boundreg.inference.reference import plain_p_value
from boundreg.model.model import Model
from boundreg.model.points import Label, Points, parameter_name
from boundreg.numerics.evaluate import evaluate

_LEVELS = ["component", "term"]
_COLUMNS = ["estimate", "se", "lower", "upper"]


def coefficients(
    model: Model, estimate: Estimate, level: float, interval: str | None
) -> pd.DataFrame:
    labelled = estimate.points.labelled_coefficients(model)
    values = estimate.points.stacked(labelled)
    estimate = _as_asked(estimate, interval)
    columns = estimate.summarise(values, level, hdi=_is_hdi(estimate, interval))._asdict()
    if isinstance(estimate, Posterior):
        convergence = estimate.convergence
        columns |= {
            "ess": convergence.bulk_ess[: len(values)],
            "rhat": convergence.rhat[: len(values)],
        }
    else:
        columns["p_value"] = estimate.p_values(values)
        if by_ratio := model.specification.p_values == "likelihood_ratio" and interval != "wald":
            tests = partial(_tested_by_ratio, model, estimate, list(labelled), columns["p_value"])
            columns["p_value"] = model.design.aggregate("likelihood-ratio tests", tests)
        if (interval == "profile" or by_ratio) and labelled:
            from boundreg.fitting.profile import profile_intervals

            ends = partial(profile_intervals, model, estimate, list(labelled), level)
            columns["lower"], columns["upper"] = model.design.aggregate(
                f"profiles at {level}", ends
            )
    table = pd.DataFrame(columns, index=pd.MultiIndex.from_tuples(labelled, names=_LEVELS))
    return _with_level(_with_aliased(model, table, "index"), estimate, level)


def _with_level(table: pd.DataFrame, estimate: Estimate, level: float) -> pd.DataFrame:
    table.attrs.update(level=level, bayesian=isinstance(estimate, Posterior))
    return table


def _as_asked(estimate: Estimate, interval: str | None) -> Estimate:
    if isinstance(estimate, PointEstimate) and interval == "wald":
        return replace(estimate, correction=None)
    return estimate


def _tested_by_ratio(
    model: Model, estimate: PointEstimate, labels: list[Label], p_values: Floats
) -> Floats:
    """Overwrites Wald's `p_values`, and returns them."""
    from boundreg.fitting.hypotheses import Hypothesis, likelihood_ratio

    for j, label in enumerate(labels):
        if (null := Hypothesis.of(model.design, label)).is_worth_a_refit(model.design):
            ratio = likelihood_ratio(model, estimate, null)
            p_values[j] = plain_p_value(ratio, 1 + null.lost(model))
    return p_values


def _with_aliased(model: Model, table: pd.DataFrame, *axes: str) -> pd.DataFrame:
    """Coefficients that the design cannot estimate are listed in their places, as NaN."""
    predictors = model.design.predictors
    if not any(predictor.aliased for predictor in predictors.values()):
        return table
    listed = (c.name for c in model.family.components if c.kind != "cutpoint")
    labels = [(name, term) for name in listed for term in predictors[name].all_names]
    return table.reindex(**dict.fromkeys(axes, pd.MultiIndex.from_tuples(labels, names=_LEVELS)))


def parameters(
    model: Model, estimate: Estimate, level: float, interval: str | None
) -> pd.DataFrame:
    if interval == "profile":
        raise NotApplicable("Profile intervals are for coefficients(). Leave interval out here.")
    found = list(natural_parameters(model, estimate.points))
    table = constants(model, estimate, found, level, interval)
    if isinstance(estimate, PointEstimate):
        # A test against 0 says nothing about a precision, and is invalid on a boundary.
        return table.assign(p_value=np.nan)
    if not found:
        return table.assign(ess=np.nan, rhat=np.nan)
    convergence = assess(np.array([v.reshape(estimate.chains, -1) for _, v, _ in found]))
    return table.assign(ess=convergence.bulk_ess, rhat=convergence.rhat)


def constants(
    model: Model,
    estimate: Estimate,
    found: Sequence[tuple[str, Floats, Scale]],
    level: float,
    interval: str | None,
) -> pd.DataFrame:
    """The estimates and intervals of `natural_parameters`."""
    hdi, estimate = _is_hdi(estimate, interval), _as_asked(estimate, interval)
    rows = [
        np.concatenate(estimate.summarise(v[None], level, scale, hdi=hdi)) for _, v, scale in found
    ]
    index = pd.Index([name for name, _, _ in found], name="parameter", dtype=object)
    table = pd.DataFrame(np.reshape(rows, (-1, 4)), index, _COLUMNS)
    wald = "wald" in (interval, model.specification.p_values)
    if isinstance(estimate, PointEstimate) and not wald:
        _reach_zero(table, estimate, [(n, v) for n, v, s in found if s is POSITIVE], level)
    return _with_level(table, estimate, level)


def _reach_zero(
    table: pd.DataFrame, estimate: PointEstimate, sds: list[tuple[str, Floats]], level: float
) -> None:
    """Where the data allow an SD of 0, its logarithm has no useful interval, but its square has."""
    for name, values in sds:
        variance = estimate.summarise(np.square(values)[None], level)
        if table.at[name, "se"] * estimate.reach(values[None], level)[0] > values[0] > 0:
            # At the change of scale, the logarithm's upper end is e times the estimate.
            upper = max(math.e * values[0], math.sqrt(variance.upper[0]))
            table.loc[name, ["lower", "upper"]] = 0.0, upper


def natural_parameters(model: Model, points: Points) -> Iterator[tuple[str, Floats, Scale]]:
    """Each constant's name, its values at the points, and the scale for its interval."""
    constant = {
        n: points.coefficients[n][0] for n, p in model.design.predictors.items() if p.is_constant
    }
    formulas = {
        n: value
        for n, value in model.distribution.values.items()
        if value.inputs <= constant.keys()
    }
    for name, values in zip(formulas, evaluate(list(formulas.values()), constant), strict=True):
        yield name, values, scale_of(model, name)
    for label, values in points.spreads(model):
        yield parameter_name(label), values, POSITIVE if label[1].startswith("sd") else CORRELATION
    for label, values in points.hyperparameters.items():
        yield parameter_name(label), values, POSITIVE


def scale_of(model: Model, name: str) -> Scale:
    """The scale for the interval of one of the distribution's named values."""
    kind = next((c.kind for c in model.family.components if c.name == name), None)
    if kind in ("cutpoint", "real"):
        return LINEAR
    if kind == "positive":
        return PRECISION
    return PRECISION if name == "phi" else SHARE


def draws(model: Model, estimate: Estimate) -> pd.DataFrame:
    posterior = require_posterior(
        estimate, "draws()", "This fit has coefficients() and covariance()."
    )
    labelled = posterior.points.labelled(model)
    labels = pd.MultiIndex.from_tuples(labelled, names=_LEVELS)
    return draws_table(posterior, labels, posterior.points.stacked(labelled))


def draws_table(posterior: Posterior, labels: pd.Index, values: Floats) -> pd.DataFrame:
    """By chain and draw, with a column for each row of `values`."""
    lengths = range(posterior.chains), range(len(posterior.points) // posterior.chains)
    index = pd.MultiIndex.from_product(lengths, names=["chain", "draw"])
    return pd.DataFrame(values.T, index, labels)


def covariance(model: Model, estimate: Estimate) -> pd.DataFrame:
    labelled = estimate.points.labelled_coefficients(model)
    values = estimate.points.stacked(labelled)
    if isinstance(estimate, Posterior):
        matrix = np.atleast_2d(np.cov(values))
    else:
        slopes = estimate.slopes(values)
        slopes[np.isnan(estimate.summarise(values).se)] = np.nan
        matrix = slopes @ slopes.T
    index = pd.MultiIndex.from_tuples(labelled, names=_LEVELS)
    return _with_aliased(model, pd.DataFrame(matrix, index, index), "index", "columns")


def require_distribution(model: Model, what: str, instead: str = "") -> None:
    if not model.family.has_distribution:
        raise NotApplicable(*no_distribution(what, instead).args)


def log_likelihood(estimate: Estimate) -> float:
    if isinstance(estimate, Posterior) or estimate.log_likelihood is None:
        raise NotApplicable(
            "log_likelihood, aic and bic belong to fits with method='ml'. Compare Bayesian fits "
            "with loo() or waic(), and any fits with kfold()."
        )
    return estimate.log_likelihood


def information_criterion(model: Model, estimate: Estimate, name: str) -> float:
    require_distribution(model, name, "Use the p-values of coefficients().")
    deviance = -2 * log_likelihood(estimate)
    assert isinstance(estimate, PointEstimate)
    if model.observed.sampling_weights is not None:
        raise NotApplicable(
            f"With sampling weights the likelihood is a pseudo-likelihood, so {name} does not "
            "apply. Use the p-values of coefficients()."
        )
    cost = 2.0 if name == "aic" else math.log(model.total_frequency)
    return deviance + cost * estimate.parameters


def _is_hdi(estimate: Estimate, interval: str | None) -> bool:
    valid = ("equal_tailed", "hdi") if isinstance(estimate, Posterior) else ("wald", "profile")
    return interval is not None and one_of("interval for this method", interval, valid) == "hdi"
