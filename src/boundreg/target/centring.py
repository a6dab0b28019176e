"""Learns from trial draws what the data say about each group effect, for `effects.py`."""

from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.derivatives import index_tuples
from boundreg.target.effects import Effects, Evidence
from boundreg.target.objective import Linear, Objective

# Couplings weaker than this, as a correlation, are not worth their cost at every step.
_NEGLIGIBLE = 1e-3


def recentred(
    effects: Effects,
    likelihood: Objective,
    draws: Floats,
    variances: Floats,
    root: Any,
    sharpness: float,
) -> Effects:
    """`draws` are the model's parameters. A typical prior has the precision Tᵀ D T, where T is
    `root` and D holds the inverses of the effects' `variances`. `sharpness` is the draws' mean."""
    from scipy import sparse
    from scipy.sparse.linalg import splu, spsolve_triangular

    size, first = draws.shape[1], draws.shape[1] - variances.size
    precision = np.concatenate([np.ones(first), 1 / variances])
    weighted = sparse.diags_array(precision) @ root
    data, right = sparse.csr_array((size, size)), np.zeros(size)
    for k, (curvature, working) in _quadratic_rows(likelihood, draws).items():
        design = _sparse_design(likelihood.linear, k, likelihood.rows, size)
        data = data + design.T @ design.multiply(curvature[:, None])
        right += design.T @ working
    # Eliminating from the last position to the first leaves each effect's distribution given the
    # earlier parameters, with the later ones integrated out.
    backward = sparse.csc_array(root.T @ weighted + data)[::-1, ::-1]
    factors = splu(backward, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    pull = spsolve_triangular(factors.L.tocsr(), right[::-1], unit_diagonal=True)[::-1]
    # Less its own prior, that is what the data say of it, directly and through the later levels.
    own = sparse.diags_array(root.diagonal()) @ weighted
    sharpened = np.zeros(size)
    for block in effects.blocks[effects.blocks["sharpens"] > 0]:
        sharpened[block["effects_at"] :][: block["levels"]] = 1.0
    direct = sparse.diags_array(sharpened) @ sparse.tril(data)
    rows = sparse.coo_array(sparse.csr_array(factors.U)[::-1, ::-1] - own - direct)
    pivots = factors.U.diagonal()[::-1]
    strong = np.abs(rows.data) > _NEGLIGIBLE * np.sqrt(np.abs(pivots[rows.row] * pivots[rows.col]))

    def part(kept: np.ndarray) -> sparse.csr_array:
        kept = kept & (rows.row >= first)
        return sparse.csr_array((rows.data[kept], (rows.row[kept], rows.col[kept])), rows.shape)

    weak = ~strong & (rows.col < rows.row)
    pull -= sharpened * right + part(weak) @ draws.mean(axis=0)
    return effects._replace(
        steady=_evidence(part(~weak), pull),
        direct=_evidence(direct / sharpness, sharpened * right / sharpness),
    )


def _evidence(matrix: Any, pull: Floats) -> Evidence:
    from scipy import sparse

    coupling = sparse.tril(matrix, -1, "csr")
    starts, positions = (part.astype(np.int64) for part in (coupling.indptr, coupling.indices))
    return Evidence(np.maximum(matrix.diagonal(), 0), pull, starts, positions, coupling.data)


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
