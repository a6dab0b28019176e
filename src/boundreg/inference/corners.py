"""Finishes a climb that has stalled on a kink, where the gradient jumps."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from boundreg.inference.newton import Peak, climb
from boundreg.model.objective import Density
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.functions import round_corners

_SOFTNESSES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


def polish(density: Density, peak: Peak) -> Peak:
    """Follow the optimum as ever less rounded corners tend to the real ones."""
    likelihood = density.likelihood
    if peak.converged or _rounded(likelihood.formula) is likelihood.formula:
        return peak

    def rounded(softness: float) -> Density:
        columns = {**likelihood.columns, "softness": np.full(likelihood.rows, softness)}
        objective = replace(likelihood, formula=_rounded(likelihood.formula), columns=columns)
        return replace(density, likelihood=objective)

    path = [peak]
    for softness in _SOFTNESSES:
        path.append(climb(rounded(softness), path[-1].x))
    exact = climb(density, path[-1].x, most_steps=0)
    # A sharp corner's curvature would claim certainty along it. That of either side is the honest
    # one; where it is indefinite, the corner itself holds the optimum, and the softest one stands in.
    concave = np.linalg.eigvalsh(np.nan_to_num(exact.hessian)).max() < 1e-6
    hessian = exact.hessian if concave else path[1].hessian
    return Peak(exact.x, exact.value, hessian, path[-1].remaining)


@lru_cache(maxsize=64)
def _rounded(formula: Expression) -> Expression:
    return round_corners(formula, variable("softness"))
