"""The compiled loops over features. Each feature's result depends on its own cells alone."""

import math

from boundreg.arrays import Floats, Ints
from boundreg.inference.newton import ascend
from boundreg.model.term import Terms, log_density
from boundreg.numerics.compile import inner, kernel
from boundreg.numerics.vectors import add_scaled, dot, multiply, set_scaled

# A column is determined by the earlier ones if they leave less of its squared length than this.
_ALIASED = 1e-10
_MOST_STEPS = 300
# Newton's method has all but finished after so many steps, unless a parameter is running off.
_USUAL_STEPS = 5
_LEAP = 10.0


@kernel
def climb_each(
    terms: Terms,
    columns: Floats,
    weights: Floats,
    x: Floats,
    tolerance: float,
    values: Floats,
    remaining: Floats,
    hessians: Floats,
    vectors: Floats,
    matrices: Floats,
) -> None:
    """Move each row of `x` to its feature's peak. `columns` holds the features end to end."""
    term, width = terms.likelihood, weights.shape[1]
    for feature in range(len(x)):
        set_scaled(term.weights, 0, weights, feature * width, 1.0, width)
        for c in range(len(columns)):
            set_scaled(
                term.columns, c * width, columns, c * columns.shape[1] + feature * width, 1.0, width
            )
        steps, finished = _USUAL_STEPS, False
        while not finished and steps <= _MOST_STEPS:
            values[feature], remaining[feature], finished = ascend(
                terms, x[feature], tolerance, steps, vectors, matrices
            )
            if not finished and steps == _USUAL_STEPS:
                _leap(terms, x[feature], values[feature], vectors, matrices)
            steps = _MOST_STEPS + (steps == _MOST_STEPS)
        for i in range(x.shape[1]):
            for j in range(x.shape[1]):
                hessians[feature, i, j] = matrices[0, i, j]


@inner
def _leap(terms: Terms, x: Floats, value: float, vectors: Floats, matrices: Floats) -> None:
    """Toward a boundary Newton's steps have a constant length: take many, if it is all uphill."""
    gradient, step, trial = vectors[1], vectors[2], vectors[3]
    running = False
    for i in range(x.size):
        is_long = 0.3 < abs(step[i]) < 1.5
        trial[i] = x[i] + _LEAP * step[i] * is_long
        running |= is_long
    if running and log_density(terms, 1, trial, gradient, matrices[1]) > value:
        slope = 0.0
        for i in range(x.size):
            slope += gradient[i] * (trial[i] - x[i])
        for i in range(x.size if slope > 0 else 0):
            x[i] = trial[i]


@kernel
def regress_each(
    design: Floats,
    responses: Floats,
    weights: Floats,
    coefficients: Floats,
    squares: Floats,
    ranks: Ints,
    factor: Floats,
    scratch: Floats,
) -> None:
    """Weighted least squares by Cholesky's method. An aliased column gets a coefficient of 0."""
    size, width = design.shape
    for feature in range(len(responses)):
        at, x = feature * width, coefficients[feature]
        ranks[feature] = 0
        for i in range(size):
            multiply(scratch, 0, design, i * width, weights, at, width)
            for j in range(i + 1):
                entry = product = dot(scratch, 0, design, j * width, width)
                for k in range(j):
                    entry -= factor[i, k] * factor[j, k]
                if j < i:
                    factor[i, j] = entry / factor[j, j]
                else:
                    is_new = entry > _ALIASED * max(product, 1.0)
                    factor[i, i] = math.sqrt(entry) if is_new else math.inf
                    ranks[feature] += is_new
            x[i] = dot(scratch, 0, responses, at, width)
            for k in range(i):
                x[i] -= factor[i, k] * x[k]
            x[i] /= factor[i, i]
        set_scaled(scratch, 0, responses, at, 1.0, width)
        for i in range(size - 1, -1, -1):
            x[i] /= factor[i, i]
            for k in range(i):
                x[k] -= factor[i, k] * x[i]
            add_scaled(scratch, 0, design, i * width, -x[i], width)
        multiply(scratch, 0, scratch, 0, scratch, 0, width)
        squares[feature] = dot(scratch, 0, weights, at, width)
