"""The likelihood as a quadratic in the parameters, fitted where trial draws lie."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from boundreg.arrays import Floats, summed
from boundreg.numerics.derivatives import index_tuples
from boundreg.target.objective import Linear, Objective


def as_quadratic(likelihood: Objective, draws: Floats, first: int) -> tuple[Any, Floats]:
    """(S, r) such that the log-likelihood is about r x − xᵀ S x / 2, as far as it bears on the
    effects, which are the parameters from `first` on."""
    linear, rows, size = likelihood.linear, likelihood.rows, draws.shape[1]
    system, right = sparse.csr_array((size, size)), np.zeros(size)
    at = linear.predictors(draws.mean(axis=0), rows)
    for chosen, slopes, bends in _averages(likelihood, draws, first):
        etas = np.array([np.broadcast_to(at[linear.names[k]], rows) for k in chosen]).T
        curvatures = _positive(-bends, likelihood.weights) * likelihood.weights[:, None, None]
        pulls = (curvatures @ etas[..., None])[..., 0] + slopes * likelihood.weights[:, None]
        design = sparse.vstack([_sparse_design(linear, k, rows, size) for k in chosen], "csr")
        design = design[np.arange(design.shape[0]).reshape(-1, rows).T.ravel()]
        blocks = sparse.bsr_array((curvatures, np.arange(rows), np.arange(rows + 1)))
        system = system + design.T @ (blocks.tocsr() @ design)
        right += design.T @ pulls.ravel()
    return system, right


def _averages(
    likelihood: Objective, draws: Floats, first: int
) -> Iterator[tuple[list[int], Floats, Floats]]:
    """For each set of predictors that go together: their slopes, (rows, predictors), and their
    second derivatives, (rows, predictors, predictors).

    A composition's go together, since moving them all alike changes nothing. Others go alone.
    """
    linear = likelihood.linear
    chosen = np.union1d(linear.group_owners, linear.owners[linear.positions >= first]).tolist()
    if likelihood.has_pools:
        slopes, bends = likelihood.row_matrices(draws[0], chosen)
        for x in draws[1:]:
            more = likelihood.row_matrices(x, chosen)
            slopes, bends = slopes + more[0], bends + more[1]
        yield chosen, np.nan_to_num(slopes / len(draws)), np.nan_to_num(bends / len(draws))
        return
    listed = index_tuples(len(linear.names), 2)
    found = np.nan_to_num(summed(likelihood.by_row(x, 2) for x in draws) / len(draws))
    for k in chosen:
        yield [k], found[1 + k, :, None], found[listed.index((k, k)), :, None, None]


def _positive(curvatures: Floats, weights: Floats) -> Floats:
    """Outside the mean, single rows often curve the wrong way, though their sum does not."""
    if curvatures.shape[1] == 1:
        positive = np.maximum(curvatures, 0)
    else:
        sizes, axes = np.linalg.eigh(curvatures)
        positive = (axes * np.maximum(sizes, 0)[:, None]) @ axes.mT
    whole, kept = (each.trace(axis1=1, axis2=2) @ weights for each in (curvatures, positive))
    return positive * (max(whole, 0) / max(kept, 1e-300))


def _sparse_design(linear: Linear, predictor: int, rows: int, size: int) -> Any:
    own, grouped = linear.rows_of(predictor), linear.group_owners == predictor
    values = np.concatenate([linear.design[own, :rows], linear.group_values[grouped, :rows]])
    dense_positions = np.repeat(linear.positions[own, None], rows, axis=1)
    positions = np.concatenate([dense_positions, linear.group_positions[grouped, :rows]])
    starts = np.arange(rows + 1) * len(values)
    return sparse.csr_array((values.T.ravel(), positions.T.ravel(), starts), (rows, size))
