"""The compiled loop over features. Each feature's result depends on its own cells alone."""

import math
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.newton import ascend, newton_room
from boundreg.numerics.compile import inner, kernel
from boundreg.numerics.vectors import set_scaled
from boundreg.target.objective import Density
from boundreg.target.term import RowSums, log_density

_MOST_STEPS = 300
# Newton's method has all but finished after so many steps, unless a parameter is running off.
_USUAL_STEPS = 4


class Modes(NamedTuple):
    """The fields of a `Mode`, for each feature."""

    x: Floats
    values: Floats
    remaining: Floats
    hessians: Floats


def maximise_all(
    density: Density, columns: Floats, weights: Floats, starts: Floats, tolerances: Floats
) -> Modes:
    """`columns` are the term's, for the features end to end. `starts` are overwritten."""
    terms, (count, size) = density.terms(2), starts.shape
    term = terms.likelihood
    own = term._replace(columns=term.columns.copy(), weights=term.weights.copy())
    modes = Modes(starts, np.empty(count), np.empty(count), np.empty((count, size, size)))
    terms = terms._replace(likelihood=own)
    _maximise_each(terms, columns, weights, tolerances, modes, *newton_room(size))
    return modes


@kernel
def _maximise_each(
    terms: RowSums,
    columns: Floats,
    weights: Floats,
    tolerances: Floats,
    modes: Modes,
    vectors: Floats,
    matrices: Floats,
) -> None:
    term, width = terms.likelihood, weights.shape[1]
    for feature in range(len(weights)):
        at, x, tolerance = feature * width, modes.x[feature], tolerances[feature]
        set_scaled(term.weights, 0, weights, at, 1.0, width)
        for c in range(len(columns)):
            set_scaled(term.columns, c * width, columns, c * columns.shape[1] + at, 1.0, width)
        for steps in (_USUAL_STEPS, _MOST_STEPS):
            value, remaining, finished = ascend(terms, x, tolerance, steps, vectors, matrices)
            if finished or steps == _MOST_STEPS:
                break
            # On the way to a boundary, each step divides what remains by e.
            _leap(terms, x, value, math.log(remaining / tolerance) + 1, vectors, matrices)
        modes.values[feature], modes.remaining[feature] = value, remaining
        for i in range(x.size):
            for j in range(x.size):
                modes.hessians[feature, i, j] = matrices[0, i, j]


@inner
def _leap(
    terms: RowSums, x: Floats, value: float, steps: float, vectors: Floats, matrices: Floats
) -> None:
    """Toward a boundary Newton's steps have a constant length: take many, if it is all uphill."""
    gradient, step, trial = vectors[1], vectors[2], vectors[3]
    running = False
    for i in range(x.size):
        is_long = 0.3 < abs(step[i]) < 1.5
        trial[i] = x[i] + steps * step[i] * is_long
        running |= is_long
    if not running or log_density(terms, 2, trial, gradient, matrices[1]) <= value:
        return
    slope = 0.0
    for i in range(x.size):
        slope += gradient[i] * (trial[i] - x[i])
    if slope > 0:
        for i in range(x.size):
            x[i] = trial[i]
