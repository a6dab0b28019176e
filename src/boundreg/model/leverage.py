"""Directions in which the mean's coefficients answer to only a few rows.

A mixture can set those rows aside. Its likelihood then has a mode for each of them, and a plateau
where it follows none.
"""

import numpy as np

from boundreg.arrays import Floats, Ints, summed
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.regression_starts import on_link_scale
from boundreg.numerics.threads import slices

# That of a level with up to five rows, and that of a level with one.
_HIGH, _WHOLE = 0.19, 0.99
_MOST_RIVALS = 30
_ROWS_AT_ONCE = 10_000
# A residual of this many median residuals is two SDs of a normal distribution.
_FAR = 3.0


def rival_starts(model: Model, layout: Layout, x: Floats) -> list[Floats]:
    """`x`, moved to pass through each row that it misses and that could hold a mode of its own."""
    rows, moves, _ = _levers(model, layout)
    if not rows.size:
        return []
    at, everywhere = layout.places["mean"], np.arange(model.rows)
    misses = on_link_scale(model, everywhere)[0] - x[at] @ layout.linear.design[at, : model.rows]
    sizes = np.abs(misses[rows]) / (np.median(np.abs(misses)) + 1e-300)
    worst = np.argsort(-sizes)[: min(int((sizes > _FAR).sum()), _MOST_RIVALS)]
    return [x + misses[rows[i]] * _among_all(moves[i], at, x.size) for i in worst]


def lookout_directions(model: Model, layout: Layout, size: int) -> Floats:
    """Each of the mean's coefficients, and each row that a direction has to itself, as a reference
    level may: working vectors, (directions, size)."""
    _, moves, leverages = _levers(model, layout)
    axes = np.linalg.inv(layout.scalings["mean"].to_user).T
    lone = moves[leverages > _WHOLE]
    units = [vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in (axes, lone)]
    new = np.abs(units[1] @ units[0].T).max(axis=1, initial=0) < 1 - 1e-6
    return _among_all(np.vstack([axes, lone[new]]), layout.places["mean"], size)


def _levers(model: Model, layout: Layout) -> tuple[Ints, Floats, Floats]:
    """Rows of high leverage, the least-squares move that raises each by one, and the leverages."""
    design = layout.linear.design[layout.places["mean"], : model.rows]
    weights = model.observed.weights
    pieces = slices(model.rows, _ROWS_AT_ONCE)
    gram = summed((design[:, piece] * weights[piece]) @ design[:, piece].T for piece in pieces)
    inverse = np.linalg.pinv(gram, hermitian=True)
    own = np.concatenate([(inverse @ design[:, p] * design[:, p]).sum(axis=0) for p in pieces])
    rows = np.flatnonzero(own * weights > _HIGH)
    return rows, (inverse @ design[:, rows] / own[rows]).T, (own * weights)[rows]


def _among_all(moves: Floats, at: slice, size: int) -> Floats:
    whole = np.zeros((*moves.shape[:-1], size))
    whole[..., at] = moves
    return whole
