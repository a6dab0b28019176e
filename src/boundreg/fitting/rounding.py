"""Warns where a fit took rounded responses as exact, and that has moved its estimates."""

import numpy as np

from boundreg.families.supports.rounding import as_intervals
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.evaluate import evaluate

# In standard errors. A shift of this size takes a 95% interval's coverage to 92%.
_MATTERS = 0.5
_ROWS_IN_A_LOOK = 5_000
_MOVED = ("mean", "dispersion")


def takes_rounding_as_exact(model: Model) -> bool:
    """Unasked, that is. A mixture takes it as intervals, and a divergence cannot."""
    plain = not model.family.is_mixture and "dispersion" in model.family.names
    return plain and model.support.may_be_rounded and not model.specification.method.is_divergence


def rounding_warnings(model: Model, draws: Points) -> tuple[str, ...]:
    if not takes_rounding_as_exact(model):
        return ()
    given, observed, family = model.specification, model.observed, model.family
    look = slice(None, None, -(-model.rows // _ROWS_IN_A_LOOK))
    weights = observed.frequencies[look]
    ends, rounding = as_intervals(
        observed.ends(look), weights, family.masses, model.bounds, None, heaps=False
    )
    if rounding is None or rounding.grid is None:
        return ()
    centre = draws.map(lambda a: np.median(a, -1, keepdims=True))
    inputs = centre.inputs(model, look)
    as_exact = evaluate(gradient(model.log_density, _MOVED), inputs)[..., 0]
    inputs |= {"response": ends[0, :, None], "upper": ends[1, :, None]}
    as_rounded = evaluate(gradient(model.distribution.log_density(censored=True), _MOVED), inputs)[
        ..., 0
    ]
    # The change in each predictor's score, over that score's SD.
    change, variance = (as_rounded - as_exact) @ weights, np.square(as_rounded) @ weights
    if (look.step * change**2 <= _MATTERS**2 * variance).all():
        return ()
    step, instead = rounding.grid.step * (model.bounds[1] - model.bounds[0]), ""
    if given.squeeze:
        rows = observed.frequencies.sum()
        step, instead = float(f"{step * rows / (rows - 1):.3g}"), " in place of squeeze"
    return (
        f"{model.design.response_names[0]!r} is rounded to steps of {step:.4g}, and taking its "
        f"values as exact biases this fit. Use resolution={step:.4g}{instead}, so that each "
        "stands for the values that round to it; resolution=0 keeps this fit, without the warning.",
    )
