"""A likelihood close to one point, where only the few rows that lie near a kink are not smooth."""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.expression import variable
from boundreg.target.objective import Density, Linear, Objective, pad

# Within so much of the point, the parabola of 10,000 rows is out by less than 1e-7.
RADIUS = 3e-4
# Rows are near if their kink is within about this, which a move of `RADIUS` does not span.
_NEAR = 1e-2
_LARGEST_SHARE = 1 / 8


def near_kinks(density: Density, x: Floats) -> Density | None:
    """Those rows as they are, and the others as their parabola at `x`, which takes the place of a
    prior. None if they are many, as where a factor's level lies on a kink."""
    whole = density.likelihood
    exact = whole.by_row(x, 0)[0]
    soft, sharp = (
        np.abs(density.rounded(softness).likelihood.by_row(x, 0)[0] - exact)
        for softness in (_NEAR, _NEAR / 10)
    )
    # What rounding adds to a row is in proportion to the softness on a kink, and to its square
    # away from one. The first row stands in where there is none.
    rows = np.union1d(np.flatnonzero((soft < 80 * sharp) & (soft > 1e-10)), [0])
    if rows.size > _LARGEST_SHARE * whole.rows:
        return None
    near = replace(density, likelihood=whole.take(rows, whole.weights[rows]))
    few = near.second_orders(x[None])
    value, gradient, hessian = (a - b[0] for a, b in zip(density.second_order(x), few, strict=True))
    if not np.isfinite(hessian).all():
        return None
    return replace(near, prior=_parabola(x, value, gradient, hessian))


def _parabola(x: Floats, value: float, gradient: Floats, hessian: Floats) -> Objective:
    """It has a row for each of its axes."""
    curvatures, axes = np.linalg.eigh(hessian)
    move = variable("axis") - variable("centre")
    formula = variable("level") + move * (variable("slope") + move * variable("bend"))
    linear = Linear.dense(("axis",), frozenset(), pad(axes), [0] * x.size, range(x.size))
    columns = {
        "centre": x @ axes,
        "level": np.full(x.size, value / x.size),
        "slope": gradient @ axes,
        "bend": curvatures / 2,
    }
    return Objective(formula, linear, columns, np.ones(x.size))
