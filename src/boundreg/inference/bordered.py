"""A symmetric matrix [[A, B], [Bᵀ, D]] with a large diagonal D, as crossed groupings give.

Eliminating D leaves S = A − B D⁻¹ Bᵀ, which crossing fills in, so LAPACK is many times quicker
on it than a sparse factor. With W = B D⁻¹, the inverse is [[S⁻¹, −S⁻¹ W], [·, D⁻¹ + Wᵀ S⁻¹ W]].
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from boundreg.arrays import Floats, Ints
from boundreg.inference.sparse import Pattern, SymmetricSystem
from boundreg.numerics.compile import kernel


class BorderedSystem(SymmetricSystem):
    def __init__(self, pattern: Pattern) -> None:
        super().__init__(pattern)
        self._head = head = pattern.border
        self._in_head, self._starts = pattern.starts[head], pattern.starts[head:]
        # LAPACK's lower triangle, in its own order, is this array's upper one.
        self._factor = np.eye(head)
        own = slice(self._in_head, None)
        shape = (pattern.size, pattern.size - head)
        columns = self.entries[own], pattern.rows[own], self._starts - self._in_head
        self._tail = sparse.csc_array(columns, shape=shape, copy=True)
        # It shares the entries.
        self._transposed = self._tail.T
        self._pivots = np.ones(pattern.size - head)

    def factorise(self) -> bool:
        pattern, entries, first = self.pattern, self.entries, slice(self._in_head)
        pivots = entries[self.diagonal[self._head :]]
        if not (np.isfinite(entries).all() and (pivots > 0).all()):
            return False
        self._pivots, self._tail.data[:] = pivots, entries[self._in_head :]
        self._factor[:] = 0.0
        self._factor[pattern.rows[first], pattern.columns[first]] = entries[first]
        _eliminate(self._starts, pattern.rows, entries, self._factor)
        return not lapack.dpotrf(self._factor.T, lower=True, clean=False, overwrite_a=True)[1]

    def solve(self, right: Floats) -> Floats:
        head, tail = right[: self._head], right[self._head :] / self._pivots
        reduced = head - (self._tail @ tail)[: self._head]
        return self._completed(lapack.dpotrs(self._factor.T, reduced, lower=True)[0], tail)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self._pivots).sum() + 2 * np.log(np.abs(self._factor.diagonal())).sum())

    def inverse_entries(self) -> Floats:
        pattern, first = self.pattern, slice(self._in_head)
        upper = lapack.dpotri(self._factor.T, lower=True)[0].T
        inverse = np.zeros(self.entries.size)
        inverse[first] = upper[pattern.rows[first], pattern.columns[first]]
        _invert_border(self._starts, pattern.rows, self.entries, upper, inverse)
        return inverse

    def correlate(self, noise: Floats) -> Floats:
        head = lapack.dtrtrs(self._factor.T, noise[: self._head], lower=True, trans=1)[0]
        return self._completed(head, noise[self._head :] / np.sqrt(self._pivots)[:, None])

    def _completed(self, head: Floats, tail: Floats) -> Floats:
        """`tail` is what the last block would be if the first were 0."""
        whole = np.concatenate([head, np.zeros(tail.shape)])
        whole[self._head :] = tail - ((self._transposed @ whole).T / self._pivots).T
        return whole


@kernel
def _eliminate(starts: Ints, rows: Ints, entries: Floats, upper: Floats) -> None:
    """A column's last entry is its pivot."""
    for j in range(starts.size - 1):
        last = starts[j + 1] - 1
        for a in range(starts[j], last):
            line, scaled = upper[rows[a]], entries[a] / entries[last]
            for b in range(a, last):
                line[np.uint64(rows[b])] -= scaled * entries[b]


@kernel
def _invert_border(starts: Ints, rows: Ints, entries: Floats, upper: Floats, out: Floats) -> None:
    for j in range(starts.size - 1):
        last, form = starts[j + 1] - 1, 0.0
        for a in range(starts[j], last):
            line, own = upper[rows[a]], entries[a] * upper[rows[a], rows[a]]
            for b in range(a + 1, last):
                entry = line[np.uint64(rows[b])]
                own += entry * entries[b]
                out[b] += entry * entries[a]
            out[a] = -(out[a] + own) / entries[last]
            form -= out[a] * entries[a]
        out[last] = (1 + form) / entries[last]
