"""What each row brings to the linear model that mimics a fit at its estimate."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.families.distribution import RESPONSE, Distribution
from boundreg.model.model import Model
from boundreg.numerics import derivatives
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate, evaluate_one
from boundreg.numerics.expression import ONE, ZERO, Expression, lift, total

# A count at a bound, of fitted probability P, is worth 1 − P to this power rows: none if certain.
_CERTAINTY = 10
# Where ρ times the trials is below this, ρ has run off to 0.
_NO_DISPERSION = 1e-4
# Under separation a row's weight is all but 0. This keeps it apart from that of an absent row.
LEAST_WEIGHT = 1e-4


class WorkingRows(NamedTuple):
    """Arrays end with an axis of rows."""

    # One over the row's variance, on the scale of the mean's linear predictor.
    weight: Floats
    # The share of that variance that the dispersion governs.
    exposure: Floats
    # How much of a row it is to an estimate of the dispersion, from 0 to 1.
    worth: Floats
    # 1 where ρ is held at 0, and there the squared Pearson residual.
    held: Floats
    square: Floats


def working_rows(model: Model, inputs: Mapping[str, Floats]) -> WorkingRows:
    """`inputs` are the linear predictors, with their offsets, and the observed columns."""
    distribution, regular = model.distribution, ONE
    if len(distribution.parts) > 1:
        parts = zip(distribution.parts, model.membership, strict=True)
        regular = total(
            share for part, share in parts if part in distribution.spread_parts and not part.errors
        )
    # In one layout for any number of features, so that sums round alike.
    rows = WorkingRows(*np.ascontiguousarray(evaluate(_formulas(distribution, regular), inputs)))
    if (certain := model.support.may_be_certain(inputs)).any():
        at_bound = np.nonzero(certain)
        own = {name: np.broadcast_to(v, rows.worth.shape)[at_bound] for name, v in inputs.items()}
        rows.worth[at_bound] *= -np.expm1(
            _CERTAINTY * evaluate_one(distribution.log_density(), own)
        )
    return rows


def relative_variance(distribution: Distribution) -> Expression:
    """A regular row's variance over μ (1 − μ)."""
    return distribution.rho + (1 - distribution.rho) * distribution.support.sampling


@lru_cache(maxsize=64)
def unit_information(distribution: Distribution, name: str = "mean") -> Expression:
    """What a single yes or no would say about a component's linear predictor: μ′² / μ (1 − μ)."""
    moves = distribution.rising if name == "mean" else {name: 1.0}
    slopes = derivatives.gradient(distribution.values["mu"], [*moves])
    slope = total(own * by for own, by in zip(slopes, moves.values(), strict=True))
    return slope * slope / _spread(distribution)


def _spread(distribution: Distribution) -> Expression:
    return f.at_least(distribution.values["mu"] * (1 - distribution.values["mu"]), 1e-300)


@lru_cache(maxsize=64)
def _formulas(distribution: Distribution, regular: Expression) -> list[Expression]:
    variance, sampling = relative_variance(distribution), distribution.support.sampling
    weight = regular * f.at_least(unit_information(distribution) / variance, LEAST_WEIGHT)
    if sampling is ZERO:
        return [weight, ONE, regular, ZERO, ZERO]
    at_zero = f.greater(_NO_DISPERSION * sampling, distribution.rho)
    # Below ρ = 0 the variance is taken to shrink by one factor, as in a quasi-binomial model.
    exposure = f.where(at_zero, f.greater(1, sampling), 1 - sampling / variance)
    # Where other parts add to the variance, Pearson's residuals do not speak for ρ.
    held = at_zero if len(distribution.parts) == 1 else lift(0)
    gap = RESPONSE * sampling - distribution.values["mu"]
    return [weight, exposure, regular, held, held * gap * gap / (variance * _spread(distribution))]
