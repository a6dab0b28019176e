"""Carries each row's sparse and low-rank second derivatives back to the coefficients."""

from collections.abc import Sequence

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.low_rank import LowRank


def summed_derivatives(
    shape: LowRank, by_row: Floats, design: Floats, owners: Ints, weights: Floats
) -> tuple[float, Floats, Floats]:
    """The value, and the gradient and Hessian along the design's rows, from `shape.formulas`."""
    weighted, starts = design * weights, np.searchsorted(owners, np.arange(shape.inputs + 1))
    slopes, partners, pool_slopes, entries = shape.split(by_row)
    # The Hessian is this and its transpose.
    half = np.zeros((len(design), len(design)))
    for partner, pool_slope in zip(partners, pool_slopes, strict=True):
        half += (partner[owners] * weighted) @ (pool_slope[owners] * design).T
    for (k, m), entry in zip(shape.pairs, entries, strict=True):
        first, second = slice(starts[k], starts[k + 1]), slice(starts[m], starts[m + 1])
        half[first, second] += (weighted[first] * entry) @ design[second].T / (1 + (k == m))
    gradient = np.einsum("jr,jr->j", slopes[owners], weighted)
    return float(by_row[0] @ weights), gradient, half + half.T


def row_matrices(shape: LowRank, by_row: Floats, chosen: Sequence[int]) -> tuple[Floats, Floats]:
    """Each row's gradient and Hessian along some inputs, with the rows first."""
    slopes, partners, pool_slopes, entries = shape.split(by_row)
    half, places = partners[:, chosen].T @ pool_slopes[:, chosen].T.mT, list(chosen)
    for (k, m), entry in zip(shape.pairs, entries, strict=True):
        if k in places and m in places:
            half[:, places.index(k), places.index(m)] += entry / (1 + (k == m))
    return slopes[chosen].T, half + half.mT
