"""Weighted least squares on one design, with other weights for each feature. Rows are padded."""

import math
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import inner, kernel
from boundreg.numerics.machine import padded
from boundreg.numerics.vectors import add_scaled, dot, multiply, set_scaled

# A column is determined by the earlier ones if they leave less of its squared length than this.
_ALIASED = 1e-10


class Regression(NamedTuple):
    coefficients: Floats
    squares: Floats
    ranks: Ints


def widened(values: np.ndarray, filler: float = 0.0) -> Floats:
    """Features × rows, padded to whole vectors."""
    count, rows = values.shape
    result = np.empty((count, padded(rows)))
    result[:, :rows], result[:, rows:] = values, filler
    return result


def regress(design: Floats, responses: Floats, weights: Floats) -> Regression:
    """An aliased column gets a coefficient of 0."""
    count, (size, width) = len(weights), design.shape
    found = Regression(np.empty((count, size)), np.empty(count), np.empty(count, np.int64))
    _regress_each(design, responses, weights, *found, np.empty((size, size)), np.empty(width))
    return found


@inner
def _factorise(design: Floats, weights: Floats, at: int, factor: Floats, scratch: Floats) -> int:
    """Cholesky's factor of the weighted cross-products, infinite where aliased; and their rank."""
    (size, width), rank = design.shape, 0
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
                rank += is_new
    return rank


@kernel
def _regress_each(
    design: Floats,
    responses: Floats,
    weights: Floats,
    coefficients: Floats,
    squares: Floats,
    ranks: Ints,
    factor: Floats,
    scratch: Floats,
) -> None:
    size, width = design.shape
    for feature in range(len(weights)):
        at, x = feature * width, coefficients[feature]
        ranks[feature] = _factorise(design, weights, at, factor, scratch)
        multiply(scratch, 0, responses, at, weights, at, width)
        for i in range(size):
            x[i] = dot(scratch, 0, design, i * width, width)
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
