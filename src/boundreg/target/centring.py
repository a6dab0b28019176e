"""Learns from trial draws what the data say about each group effect, for `effects.py`."""

from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.derivatives import index_tuples
from boundreg.target.effects import Effects
from boundreg.target.objective import Linear, Objective

# Couplings weaker than this, as a correlation, are not worth their cost at every step.
_NEGLIGIBLE = 1e-3


def recentred(effects: Effects, likelihood: Objective, draws: Floats, variances: Floats) -> Effects:
    """`draws` are the model's parameters; `variances` are typical prior ones of the effects."""
    from scipy import sparse
    from scipy.sparse.linalg import splu, spsolve_triangular

    size, first = draws.shape[1], draws.shape[1] - variances.size
    precision = np.concatenate([np.ones(first), 1 / variances])
    system, right = sparse.diags_array(precision), np.zeros(size)
    for k, (curvature, working) in _quadratic_rows(likelihood, draws).items():
        design = _sparse_design(likelihood.linear, k, likelihood.rows, size)
        system = system + design.T @ design.multiply(curvature[:, None])
        right += design.T @ working
    # Eliminating from the last position to the first leaves each effect's distribution given the
    # earlier parameters, with the later ones integrated out.
    backward = sparse.csc_array(system)[::-1, ::-1]
    factors = splu(backward, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    pull = spsolve_triangular(factors.L.tocsr(), right[::-1], unit_diagonal=True)[::-1]
    rows = sparse.coo_array(factors.U.tocsr()[::-1, ::-1])
    pivots = rows.diagonal()
    strong = np.abs(rows.data) > _NEGLIGIBLE * np.sqrt(np.abs(pivots[rows.row] * pivots[rows.col]))
    earlier = (rows.row >= first) & (rows.col < rows.row)

    def part(kept: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((rows.data[kept], (rows.row[kept], rows.col[kept])), rows.shape)

    coupling = part(earlier & strong)
    return effects._replace(
        information=np.maximum(pivots - precision, 0),
        pull=pull - part(earlier & ~strong) @ draws.mean(axis=0),
        coupling_starts=coupling.indptr.astype(np.int64),
        coupling_positions=coupling.indices.astype(np.int64),
        coupling=coupling.data,
    )


def _quadratic_rows(likelihood: Objective, draws: Floats) -> dict[int, tuple[Floats, Floats]]:
    """For each predictor, (w, r) such that a row's log-likelihood is about r η − w η² / 2."""
    names, rows = likelihood.linear.names, likelihood.rows
    listed = index_tuples(len(names), 2)
    sums = np.zeros((len(names), 3, rows))
    for x in draws:
        derivatives, etas = likelihood.by_row(x, 2), likelihood.linear.predictors(x, rows)
        for k, name in enumerate(names):
            sums[k, 0] -= derivatives[listed.index((k, k))]
            sums[k, 1] += derivatives[1 + k]
            sums[k, 2] += etas[name]
    found = {}
    for k, (curvature, slope, eta) in enumerate(np.nan_to_num(sums / len(draws))):
        # Outside the mean, single rows often curve the wrong way, though their sum does not.
        positive = np.maximum(curvature, 0)
        kept = max(curvature @ likelihood.weights, 0) / max(positive @ likelihood.weights, 1e-300)
        weight = kept * positive
        found[k] = likelihood.weights * weight, likelihood.weights * (weight * eta + slope)
    return found


def _sparse_design(linear: Linear, predictor: int, rows: int, size: int) -> Any:
    from scipy import sparse

    own, grouped = linear.rows_of(predictor), linear.group_owners == predictor
    values = np.concatenate([linear.design[own, :rows], linear.group_values[grouped, :rows]])
    dense_positions = np.repeat(linear.positions[own, None], rows, axis=1)
    positions = np.concatenate([dense_positions, linear.group_positions[grouped, :rows]])
    starts = np.arange(rows + 1) * len(values)
    return sparse.csr_array((values.T.ravel(), positions.T.ravel(), starts), (rows, size))
