"""Learns from trial draws what the data say about each group effect, for `effects.py`."""

from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.target.effects import Effects, Evidence
from boundreg.target.objective import Objective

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

    from boundreg.target.parabolas import as_quadratic

    size, first = draws.shape[1], draws.shape[1] - variances.size
    precision = np.concatenate([np.ones(first), 1 / variances])
    weighted = sparse.diags_array(precision) @ root
    data, right = as_quadratic(likelihood, draws, first)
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
    # A reversed view would have the samplers compiled a second time.
    pull = np.ascontiguousarray(pull)
    return Evidence(np.maximum(matrix.diagonal(), 0), pull, starts, positions, coupling.data)
