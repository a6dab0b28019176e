"""What each row brings to the linear model that mimics a fit at its estimate."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.families.atoms import TRIALS
from boundreg.families.law import RESPONSE, Law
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


class Rows(NamedTuple):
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


def working_rows(model: Model, inputs: Mapping[str, Floats]) -> Rows:
    """`inputs` are the linear predictors, with their offsets, and the observed columns."""
    law, regular = model.law, ONE
    if len(law.parts) > 1:
        parts = zip(law.parts, model.membership, strict=True)
        regular = total(
            share for part, share in parts if part in law.spread_parts and not part.errors
        )
    # In one layout for any number of features, so that sums round alike.
    rows = Rows(*np.ascontiguousarray(evaluate(_formulas(law, regular), inputs)))
    if law.counts:
        at_bound = np.nonzero((inputs["response"] == 0) | (inputs["response"] == inputs["trials"]))
        own = {name: np.broadcast_to(v, rows.worth.shape)[at_bound] for name, v in inputs.items()}
        rows.worth[at_bound] *= -np.expm1(_CERTAINTY * evaluate_one(law.log_density(), own))
    return rows


def relative_variance(law: Law) -> Expression:
    """A regular row's variance over μ (1 − μ)."""
    rho = law.values.get("rho", ZERO if law.counts else ONE)
    return rho + (1 - rho) / TRIALS if law.counts else rho


@lru_cache(maxsize=64)
def unit_information(law: Law) -> Expression:
    """What a single yes or no would say about the mean's linear predictor: μ′² / μ (1 − μ)."""
    (slope,) = derivatives.gradient(law.values["mu"], ["mean"])
    return slope * slope / _spread(law)


def _spread(law: Law) -> Expression:
    return f.at_least(law.values["mu"] * (1 - law.values["mu"]), 1e-300)


@lru_cache(maxsize=64)
def _formulas(law: Law, regular: Expression) -> list[Expression]:
    variance, rho = relative_variance(law), law.values.get("rho", ZERO)
    weight = regular * f.at_least(unit_information(law) / variance, LEAST_WEIGHT)
    if not law.counts:
        return [weight, ONE, regular, ZERO, ZERO]
    at_zero = f.greater(_NO_DISPERSION, rho * TRIALS)
    # Below ρ = 0 the variance is taken to shrink by one factor, as in a quasi-binomial model.
    exposure = f.where(at_zero, f.greater(TRIALS, 1), 1 - 1 / (TRIALS * variance))
    # Where other parts add to the variance, Pearson's residuals do not speak for ρ.
    held = at_zero if len(law.parts) == 1 else lift(0)
    gap = RESPONSE / TRIALS - law.values["mu"]
    return [weight, exposure, regular, held, held * gap * gap / (variance * _spread(law))]
