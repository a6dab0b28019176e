"""Leaves out a row together with the effect that it has to itself, such as its time's in ar1().

A row decides its own effect, so the posterior without the row is too far off for importance
sampling. Each draw's likelihood is therefore averaged over that effect, given its neighbours. The
nodes are evenly spaced and pass through the drawn effect. They divide its values into classes, and
the average is the exact likelihood given the class: so the weights are valid at any spacing.
"""

from collections.abc import Callable

import numpy as np

from boundreg.analysis.pieces import over_rows
from boundreg.analysis.pointwise import log_mean_exp
from boundreg.arrays import Floats, Ints
from boundreg.design import RandomBlock
from boundreg.families.distribution import evaluate_rows
from boundreg.model.model import BlockKey, Model
from boundreg.model.points import Points
from boundreg.numerics.precision_root import PrecisionRoot

# In SDs of an effect given its neighbours.
_SPACING, _NODES = 0.4, 24


def without_own_effects(
    model: Model, draws: Points, work: Callable[[Floats], Floats]
) -> tuple[Ints, Floats] | None:
    """The rows that have such an effect, and what `work` makes of their averaged log-likelihoods,
    as in `over_log_densities`. None if no row has one."""
    found = [(k, b) for k, b in model.blocks() if b.follows_rows and len(b.columns) == 1]
    if not found:
        return None
    key, block = max(found, key=lambda own: len(own[1].levels))
    codes = np.asarray(block.codes)
    rows = np.flatnonzero(np.bincount(codes, model.observed.frequencies)[codes] == 1)
    if not rows.size:
        return None
    scores, sds = _given_neighbours(key, block, draws)

    def piece(part: slice) -> Floats:
        own = rows[part]
        inputs, z = draws.inputs(model, own), scores[codes[own]]
        nodes = z % _SPACING + _SPACING * np.arange(-_NODES // 2, _NODES // 2)[:, None, None]
        # An effect beyond the nodes is a class by itself.
        nodes = np.where(np.abs(z) < _SPACING * _NODES / 2, nodes, z)
        inputs[key[0]] = inputs[key[0]] + block.values[0, own, None] * sds[codes[own]] * (nodes - z)
        prior = np.moveaxis(-np.square(nodes) / 2, 0, -1)
        joint = prior + np.moveaxis(evaluate_rows([model.log_density], inputs)[0], 0, -1)
        return work(log_mean_exp(joint) - log_mean_exp(prior))

    return rows, np.concatenate(over_rows(rows.size, _NODES * len(draws), piece), axis=1)


def _given_neighbours(key: BlockKey, block: RandomBlock, draws: Points) -> tuple[Floats, Floats]:
    """Each effect's standard score and SD given all the others, as (levels, draws).

    With the precision Q / sd², that SD is sd / √Q[g, g], and the score (Q b)[g] / (sd √Q[g, g]).
    """
    root, effects, sd = block.structure.root, draws.effects[key][:, 0], draws.factors[key][0, 0]
    assert root is not None
    if not root.parameters:
        pulls, lengths = _products(root, np.empty(0), effects)
    else:
        pulls, lengths = np.empty((2, *effects.shape))
        for s, at in enumerate(draws.dependence[key].T):
            pulls[:, s, None], lengths[:, s, None] = _products(root, at, effects[:, s, None])
    return pulls / (sd * lengths), sd / lengths


def _products(root: PrecisionRoot, parameters: Floats, effects: Floats) -> tuple[Floats, Floats]:
    """Q times the effects, and the square roots of its diagonal as a column."""
    matrix = root.matrix(parameters)
    squares = np.bincount(root.columns, np.square(matrix.data))
    return matrix.T @ (matrix @ effects), np.sqrt(squares)[:, None]
