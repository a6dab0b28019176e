"""Whether a continuous distribution has become a spike on rows that the formula happens to fit."""

from collections.abc import Mapping
from enum import Enum

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.families.distribution import evaluate_rows
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import Expression, total

# One over the variance of logit(y), past which the spread is only that of floating point.
_SHARPEST = 1e12
# Distinct responses for each mean coefficient that vouch for a part, however many it leaves out.
_VALUES_FOR_A_PARAMETER = 10
_NARROW, _MOST = 1 / 3, 2 / 3
_ROWS_IN_A_LOOK, _DRAWS_IN_A_LOOK = 2_000, 9


class Collapse(Enum):
    # Nothing of the fit can be trusted.
    VANISHED = "Its spread has shrunk to nothing."
    # As an optimum this is spurious. A posterior weighs it by its volume, and stands.
    FEW_ROWS = (
        "The regular part is narrow and rests on few rows, which the formula may fit by chance. "
        "Compare with a family that is not a mixture."
    )


def find_collapse(model: Model, draws: Points) -> Collapse | None:
    if "phi" not in model.distribution.values:
        return None
    draws = draws.thinned(_DRAWS_IN_A_LOOK)
    if _has_vanished(model, draws):
        return Collapse.VANISHED
    return Collapse.FEW_ROWS if _rests_on_few(model, draws) else None


def collapse_message(model: Model) -> str:
    ties = " If responses are tied, leave out resolution=0." * (model.specification.resolution == 0)
    simpler = f", or use family={model.family.plain.name!r}" if model.family.plain else ""
    return (
        "The fit has collapsed onto a spike: the formula fits some rows exactly, or nearly so, and "
        f"their spread shrinks towards zero. Do not report these numbers.{ties} Check that no "
        f"predictor is a copy of the response, and simplify the formula{simpler}."
    )


def may_have_vanished(model: Model, dispersion: Floats) -> Flags:
    """From the dispersion's linear predictor. Many responses have an axis before its rows."""
    least = {"dispersion": dispersion.min(axis=-1)}
    sharp = ~(evaluate([model.distribution.values["phi"]], least)[0] < _SHARPEST)
    if not sharp.any():
        return sharp
    return sharp & ~model.support.has_probability(model.observed.columns).all(axis=-1)


def _has_vanished(model: Model, draws: Points) -> bool:
    spread = model.design.predictors["dispersion"]
    if not spread.blocks:
        eta = draws.fixed_part("dispersion", spread)
        if not may_have_vanished(model, eta.min(keepdims=True)):
            return False
    # A probability, of an interval or of a count, has no spike.
    if (bounded := model.support.has_probability(model.observed.columns)).all():
        return False
    return any(_is_sharp(response, ~bounded, draws) for response in model.responses)


def _is_sharp(model: Model, among: Flags, draws: Points) -> bool:
    exact = np.flatnonzero(np.equal(*model.observed.ends()) & among)
    mean, phi = model.distribution.values["mu"], model.distribution.values["phi"]
    (sharpness,) = evaluate([phi * mean * (1 - mean)], draws.inputs(model, exact))
    return bool(exact.size and np.median(sharpness.max(axis=0)) > _SHARPEST)


def _regular_part(model: Model) -> list[Expression]:
    """A row's chances of it and of any part with a spread, and its mean and variance; or none."""
    distribution = model.distribution
    regular, *others = distribution.spread_parts
    if regular.unusual or not any(part.unusual for part in others):
        return []
    memberships = dict(zip(distribution.parts, model.membership, strict=True))
    inside = total(memberships[part] for part in distribution.spread_parts)
    return [memberships[regular], inside, regular.elementary.mean, regular.elementary.variance]


def may_rest_on_few(model: Model, inputs: Mapping[str, Floats]) -> Flags | bool:
    """For many responses, each at one estimate: False where `_rests_on_few` is sure to be."""
    if not (formulas := _regular_part(model)):
        return False
    (own, inside, mean, variance), observed = evaluate(formulas, inputs), model.observed
    parts = own, inside, inside * variance, inside * np.square(observed.shares - mean)
    held, rows, spread, misses = np.vecdot(parts, observed.frequencies)
    free = len(model.design.predictors["mean"].names)
    return (held - free < _MOST * (rows - free)) & (spread < _NARROW**2 * misses)


def _rests_on_few(model: Model, draws: Points) -> bool:
    if not (formulas := _regular_part(model)):
        return False
    look = slice(None, None, -(-model.rows // _ROWS_IN_A_LOOK))
    own, inside, mean, variance = evaluate_rows(formulas, draws.inputs(model, look))
    weights = model.observed.frequencies[look] * look.step
    # The coefficients can fit as many rows exactly, so those say nothing of the spread.
    free = len(model.design.predictors["mean"].names)
    held, rows = (np.median(weights @ share) - free for share in (own, inside))
    if held >= _MOST * rows:
        return False
    _, places, copies = np.unique(
        model.observed.ends(look)[0], return_inverse=True, return_counts=True
    )
    if np.median(1 / copies[places] @ own) - free >= _VALUES_FOR_A_PARAMETER * (free + 1):
        return False
    misses = weights @ (inside * np.square(model.observed.shares[look, None] - mean))
    return bool(np.median(weights @ (inside * variance) / misses) < _NARROW**2)
