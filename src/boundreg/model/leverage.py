"""Directions in which the mean's coefficients answer to only a few rows.

A mixture can set those rows aside. Its likelihood then has a mode for each of them, and a plateau
where it follows none.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats, Ints, summed
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.regression_starts import LinkScale
from boundreg.numerics.threads import slices

# That of a level with up to five rows, and that of a level with one.
_HIGH, _WHOLE = 0.19, 0.99
_MOST_RIVALS = 30
_CELLS_AT_ONCE = 500_000
# A residual of this many median residuals is two SDs of a normal distribution.
_FAR = 3.0


@dataclass(frozen=True, eq=False)
class Leverage:
    model: Model
    layout: Layout

    def rival_starts(self, x: Floats) -> list[Floats]:
        """`x`, moved to pass through each row that it misses and that could hold a mode."""
        if not self._sets_rows_aside or not self._levers[0].size:
            return []
        return list(self.rivals(x[None], LinkScale.of(self.model, slice(None)).values[None])[1])

    def rivals(self, x: Floats, responses: Floats) -> tuple[Ints, Floats]:
        """For many responses on the link's scale, each with its own `x`: whose each start is."""
        (rows, moves, _), at = self._levers, self.layout.places["mean"]
        misses = responses - (x[:, None, at] @ self._design)[:, 0]
        sizes = np.abs(misses[:, rows]) / (np.median(np.abs(misses), 1, keepdims=True) + 1e-300)
        worst = np.argsort(-sizes)[:, : _MOST_RIVALS * self._sets_rows_aside]
        owners, places = np.nonzero(np.take_along_axis(sizes, worst, 1) > _FAR)
        chosen = worst[owners, places]
        steps = misses[owners, rows[chosen], None] * moves[chosen]
        return owners, x[owners] + _among_all(steps, at, x.shape[1])

    def lookout_directions(self, size: int) -> Floats:
        """Each of the mean's coefficients, and each row that a direction has to itself, as a
        reference level may: working vectors, (directions, size)."""
        if not self._sets_rows_aside:
            return np.empty((0, size))
        _, moves, leverages = self._levers
        axes = np.linalg.inv(self.layout.scalings["mean"].to_user).T
        lone = moves[leverages > _WHOLE]
        units = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in (axes, lone)]
        new = np.abs(units[1] @ units[0].T).max(axis=1, initial=0) < 1 - 1e-6
        return _among_all(np.vstack([axes, lone[new]]), self.layout.places["mean"], size)

    @property
    def _sets_rows_aside(self) -> bool:
        return any(part.unusual for part in self.model.distribution.parts)

    @property
    def _design(self) -> Floats:
        return self.layout.linear.design[self.layout.places["mean"], : self.model.rows]

    @cached_property
    def _levers(self) -> tuple[Ints, Floats, Floats]:
        """Rows of high leverage, the least-squares move that raises each by one, the leverages."""
        design, weights = self._design, self.model.observed.weights
        pieces = slices(self.model.rows, _CELLS_AT_ONCE // max(len(design), 50))
        gram = summed((design[:, piece] * weights[piece]) @ design[:, piece].T for piece in pieces)
        inverse = np.linalg.pinv(gram, hermitian=True)
        own = np.concatenate([(inverse @ design[:, p] * design[:, p]).sum(axis=0) for p in pieces])
        rows = np.flatnonzero(own * weights > _HIGH)
        return rows, (inverse @ design[:, rows] / own[rows]).T, (own * weights)[rows]


def _among_all(moves: Floats, at: slice, size: int) -> Floats:
    whole = np.zeros((*moves.shape[:-1], size))
    whole[..., at] = moves
    return whole
