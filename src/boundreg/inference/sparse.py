"""A sparse symmetric matrix with a fixed pattern: its factors, and its inverse on that pattern."""

import numpy as np
import qdldl
from scipy import sparse

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import kernel


class SparseSystem:
    """Write `entries` at the `places` of the (row, column) pairs given, then call `factorise`."""

    def __init__(self, rows: Ints, columns: Ints, size: int) -> None:
        keys = np.maximum(rows, columns) * size + np.minimum(rows, columns)
        keys, self.places = np.unique(keys, return_inverse=True)
        self._columns, self._rows = np.divmod(keys, size)
        self.diagonal = np.flatnonzero(self._rows == self._columns)
        starts = np.searchsorted(self._columns, np.arange(size + 1))
        # The pattern is analysed once, on values that are sure to factorise.
        safe = np.where(self._rows == self._columns, float(size), 0.5)
        self._upper = sparse.csc_matrix((safe, self._rows, starts), shape=(size, size))
        self._solver = qdldl.Solver(self._upper, upper=True)
        self._lower, self._pivots, self._order = self._solver.factors()
        self._in_inverse = self._places_in_factor(size)

    @property
    def entries(self) -> Floats:
        return self._upper.data

    def factorise(self) -> bool:
        """Whether the matrix is positive definite."""
        if not np.isfinite(self.entries).all():
            return False
        self._solver.update(self._upper, upper=True)
        self._lower, self._pivots, _ = self._solver.factors()
        return bool((self._pivots > 0).all())

    def solve(self, right: Floats) -> Floats:
        return self._solver.solve(right)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self._pivots).sum())

    def inverse_entries(self) -> Floats:
        """The inverse's values where this matrix has `entries`."""
        lower, size = self._lower, self._pivots.size
        starts, rows = lower.indptr.astype(np.int64), lower.indices.astype(np.uint32)
        inverse = np.empty(lower.nnz + size)
        _invert_on_pattern(starts, rows, lower.data, self._pivots, np.zeros((2, size)), inverse)
        return inverse[self._in_inverse]

    def correlate(self, noise: Floats) -> Floats:
        """Turn a vector with unit covariance into one whose covariance is the inverse."""
        scaled, right = np.sqrt(self._pivots) * noise, np.empty(noise.size)
        right[self._order] = scaled + self._lower @ scaled
        return self.solve(right)

    def _places_in_factor(self, size: int) -> Ints:
        rank = np.argsort(self._order)
        rows, columns = rank[self._rows], rank[self._columns]
        factor_columns = np.repeat(np.arange(size), np.diff(self._lower.indptr))
        keys = np.minimum(rows, columns) * size + np.maximum(rows, columns)
        below = np.searchsorted(factor_columns * size + self._lower.indices, keys)
        return np.where(rows == columns, self._lower.nnz + rows, below)


@kernel
def _invert_on_pattern(
    starts: Ints, rows: np.ndarray, lower: Floats, pivots: Floats, work: Floats, inverse: Floats
) -> None:
    """Takahashi's recurrence for the inverse S of (I + L) D (I + L)ᵀ, from the last column back:

        S[i, j] = −Σₖ S[i, k] L[k, j] for i > j,     S[j, j] = 1 / D[j] − Σₖ S[k, j] L[k, j].

    The inverse's diagonal follows its entries below the diagonal.
    """
    column, sums, diagonal = work[0], work[1], inverse[lower.size :]
    for j in range(pivots.size - 1, -1, -1):
        for at in range(starts[j], starts[j + 1]):
            column[rows[at]], sums[rows[at]] = lower[at], 0.0
        for at in range(starts[j], starts[j + 1]):
            k, factor = rows[at], lower[at]
            own = factor * diagonal[k]
            below, entries = rows[starts[k] : starts[k + 1]], inverse[starts[k] : starts[k + 1]]
            if below.size == pivots.size - k - 1:
                # A full column, as crossed factors leave, can be read at just the rows needed.
                later, factors = rows[at + 1 : starts[j + 1]], lower[at + 1 : starts[j + 1]]
                for i in range(later.size):
                    entry = entries[np.uint64(later[i] - k - 1)]
                    sums[later[i]] -= factor * entry
                    own += factors[i] * entry
            else:
                for i in range(below.size):
                    sums[below[i]] -= factor * entries[i]
                    own += column[below[i]] * entries[i]
            sums[k] -= own
        diagonal[j] = 1 / pivots[j]
        for at in range(starts[j], starts[j + 1]):
            inverse[at], column[rows[at]] = sums[rows[at]], 0.0
            diagonal[j] -= lower[at] * inverse[at]
