"""The prior of a block whose levels depend on each other: each column has the precision Tᵀ T."""

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.marginal import Block


class LevelPrior:
    """Call `move_to` first. Q is the precision of one column of the block's standard effects."""

    def __init__(self, block: Block) -> None:
        assert block.root is not None
        self.block, self._root = block, block.root
        self._rows, self._diagonal = self._root.rows, self._root.starts[1:] - 1
        self._matrix = self._root.matrix(self._root.guesses[0])
        self._transposed = self._matrix.T  # It shares the entries.
        joined = self._pair_entries() if self._root.parameters else self._multiply_once()
        # The effects that each entry of Q joins, as (entries, columns).
        places = block.by_level(np.arange(block.effects.stop))
        self.rows, self.columns = (places[levels] for levels in joined)
        self._halves = np.where(self.rows == self.columns, 0.5, 1)

    def _pair_entries(self) -> tuple[np.ndarray, ...]:
        """Each pair of entries in a row of T adds its product to one entry of Q."""
        root = self._root
        before = np.arange(root.columns.size) - root.starts[self._rows]
        later = [np.flatnonzero(before >= gap) for gap in range(before.max() + 1)]
        self._later = np.concatenate(later)
        self._earlier = np.concatenate([own - gap for gap, own in enumerate(later)])
        keys = root.columns[self._earlier] * root.size + root.columns[self._later]
        keys, self._places = np.unique(keys, return_inverse=True)
        self._at = np.full(len(root.parameters), np.nan)
        return np.divmod(keys, root.size)

    def _multiply_once(self) -> tuple[np.ndarray, ...]:
        """A root without parameters may be dense, and its pairs too many to list."""
        dense = self._matrix.toarray()
        upper = np.triu(dense.T @ dense)
        self.entries, self._at = upper[joined := upper.nonzero()], np.empty(0)
        self._measure()
        return joined

    def move_to(self, x: Floats) -> None:
        if not np.array_equal(self._at, x[self.block.dependence]):
            self._at = x[self.block.dependence].copy()
            entries, *self._slopes = self._root.entries(self._at)
            self._matrix.data[:] = entries
            self._factors = entries.take(self._earlier), entries.take(self._later)
            self.entries = np.bincount(self._places, np.multiply(*self._factors))
            self._measure()

    def _measure(self) -> None:
        diagonal = self._matrix.data.take(self._diagonal)
        self.log_determinant = 2 * len(self.block.values) * np.log(diagonal).sum()

    def times(self, effects: Floats) -> Floats:
        """Q times the block's effects."""
        return (self._transposed @ (self._matrix @ self.block.by_level(effects))).ravel()

    def gradient(self, effects: Floats, drift: Floats, inverse: Floats) -> Floats:
        """Along the root's parameters. With `inverse` the entries of H⁻¹ where Q has any, it is

        ½ d log det Q − ½ tr(H⁻¹ dQ) − ½ uᵀ dQ u − driftᵀ dQ u,     where dQ = dTᵀ T + Tᵀ dT.
        """
        if not self._root.parameters:
            return np.empty(0)
        rows, columns = self.rows, self.columns
        moments = inverse + effects.take(rows) * (effects + drift).take(columns)
        if drift.any():
            moments += drift.take(rows) * effects.take(columns)
        # An entry above Q's diagonal stands for two.
        weights = np.einsum("ec,ec->e", moments, self._halves).take(self._places)
        by_entry = -np.bincount(self._earlier, weights * self._factors[1])
        by_entry -= np.bincount(self._later, weights * self._factors[0])
        by_entry[self._diagonal] += rows.shape[1] / self._matrix.data.take(self._diagonal)
        return np.array([slopes @ by_entry for slopes in self._slopes])
