"""A sparse symmetric matrix with a fixed pattern: its factors, and its inverse on that pattern."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import qdldl
from scipy import sparse

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import kernel


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a symmetric matrix has entries in its upper triangle, column after column."""

    rows: Ints
    columns: Ints
    starts: Ints
    # For each (row, column) pair that it was made from, its place among the entries.
    places: Ints

    @staticmethod
    def of(rows: Ints, columns: Ints, size: int) -> "Pattern":
        keys = np.maximum(rows, columns) * size + np.minimum(rows, columns)
        keys, places = np.unique(keys, return_inverse=True)
        columns, rows = np.divmod(keys, size)
        return Pattern(rows, columns, np.searchsorted(columns, np.arange(size + 1)), places)

    @property
    def size(self) -> int:
        return self.starts.size - 1

    @cached_property
    def border(self) -> int:
        """How many leading rows and columns must go, to leave a diagonal matrix."""
        return int(self.rows[self.rows != self.columns].max(initial=-1)) + 1


class SymmetricSystem:
    """Write `entries` at the pattern's places, then call `factorise`."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern, self.diagonal = pattern, np.flatnonzero(pattern.rows == pattern.columns)
        self.entries = np.zeros(pattern.rows.size)

    def factorise(self) -> bool:
        """Whether the matrix is positive definite."""
        raise NotImplementedError

    def solve(self, right: Floats) -> Floats:
        raise NotImplementedError

    @property
    def log_determinant(self) -> float:
        raise NotImplementedError

    def inverse_entries(self) -> Floats:
        """The inverse's values where this matrix has `entries`."""
        raise NotImplementedError

    def correlate(self, noise: Floats) -> Floats:
        """Turn columns with unit covariance into ones whose covariance is the inverse."""
        raise NotImplementedError


class SparseSystem(SymmetricSystem):
    def __init__(self, pattern: Pattern) -> None:
        super().__init__(pattern)
        size = pattern.size
        # The pattern is analysed once, on values that are sure to factorise.
        safe = np.where(pattern.rows == pattern.columns, float(size), 0.5)
        self._upper = sparse.csc_matrix((safe, pattern.rows, pattern.starts), shape=(size, size))
        self._solver, self.entries = qdldl.Solver(self._upper, upper=True), self._upper.data
        self._lower, self._pivots, self._order = self._solver.factors()
        self._in_inverse = self._places_in_factor(size)

    def factorise(self) -> bool:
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
        lower, size = self._lower, self._pivots.size
        starts, rows = lower.indptr.astype(np.int64), lower.indices.astype(np.uint32)
        inverse = np.empty(lower.nnz + size)
        _invert_on_pattern(starts, rows, lower.data, self._pivots, np.zeros((2, size)), inverse)
        return inverse[self._in_inverse]

    def correlate(self, noise: Floats) -> Floats:
        scaled, right = np.sqrt(self._pivots)[:, None] * noise, np.empty(noise.shape)
        right[self._order] = scaled + self._lower @ scaled
        return np.array([self.solve(column) for column in right.T]).T

    def _places_in_factor(self, size: int) -> Ints:
        rank = np.argsort(self._order)
        rows, columns = rank[self.pattern.rows], rank[self.pattern.columns]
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
