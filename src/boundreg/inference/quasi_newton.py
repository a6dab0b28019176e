"""Maximises a function that gives its gradient but no Hessian."""

from collections.abc import Callable

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.newton import step_up

Function = Callable[[Floats], tuple[float, Floats]]

# Log-likelihood, for a step of one standard error.
_DISAGREEMENT = 0.1
# Towards a boundary the function levels out, and far along it only rounding is left. So a step is
# at most this long, or this share of a coordinate; and one that is far out stops once it is level.
_LONGEST, _LONGEST_SHARE = 3.0, 0.25
_FAR, _LEVEL = 10.0, 5e-5


def ascend(
    function: Function, x: Floats, hessian: Floats, tolerance: float, most_steps: int = 200
) -> tuple[Floats, float, Floats]:
    """BFGS from a rough Hessian. Returns the point, its value, and the Hessian as learnt."""
    curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian))
    hessian = -(axes * np.maximum(np.abs(curvatures), 1e-8)) @ axes.T
    value, gradient = function(x)
    for _ in range(most_steps if np.isfinite(value) and x.size else 0):
        free, step = (np.abs(x) < _FAR) | (np.abs(gradient * x) > _LEVEL), np.zeros(x.size)
        step[free], remaining = step_up(x[free], gradient[free], hessian[np.ix_(free, free)])
        if not tolerance < remaining < np.inf:
            break
        excess = np.abs(step / np.maximum(_LONGEST, _LONGEST_SHARE * np.abs(x))).max()
        for length in 0.3 ** np.arange(12) / max(excess, 1):
            reached, new_gradient = function(x + length * step)
            if reached >= value + 1e-3 * length * remaining - 1e-13 * abs(value):
                break
            # Near the top, a quadrature's value and gradient disagree a little. The gradient leads.
            slack = _DISAGREEMENT * length * np.sqrt(remaining) if remaining < 1 else 0.0
            if reached > value - slack and abs(new_gradient @ step) < 0.9 * remaining:
                break
        else:
            break
        step, change = length * step, new_gradient - gradient
        # Powell's damping keeps the estimate concave where the function is not.
        expected = hessian @ step
        if (ratio := (step @ change) / (step @ expected)) < 0.2:
            change = expected + 0.8 / (1 - ratio) * (change - expected)
        hessian = hessian + np.outer(change, change) / (step @ change)
        hessian -= np.outer(expected, expected) / (step @ expected)
        x, value, gradient = x + step, reached, new_gradient
    return x, value, hessian


def differences(
    vector: Callable[[Floats], Floats], x: Floats, steps: Floats, *, central: bool = True
) -> Floats:
    """The Jacobian of a vector function, one column for each element of `x`."""
    if central:
        return np.array([(vector(x + move) - vector(x - move)) for move in np.diag(steps)]).T / (
            2 * steps
        )
    here = vector(x)
    return np.array([vector(x + move) - here for move in np.diag(steps)]).T / steps


def rough_hessian(function: Function, x: Floats) -> Floats:
    found = differences(
        lambda at: function(at)[1], x, 1e-4 * np.maximum(1, np.abs(x)), central=False
    )
    return (found + found.T) / 2
