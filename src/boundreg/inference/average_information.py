"""A rough curvature of the marginal likelihood, for one linear solve a parameter.

Let P = −l″ − l″ Z H⁻¹ Zᵀ l″. The information is about Xᵀ P X for the coefficients, and ½ Wᵀ P W for
the factors, where a column of W is the change in the predictors' covariance, times l′. That is the
average information of Gilmour, Thompson and Cullis (1995).
"""

from collections.abc import Sequence

import numpy as np

from boundreg.arrays import Floats, summed
from boundreg.inference.effect_system import EffectSystem
from boundreg.inference.marginal import Block, RowDerivatives, ascending
from boundreg.target.objective import Objective


def average_information(
    objective: Objective,
    blocks: Sequence[Block],
    system: EffectSystem,
    rows: RowDerivatives,
    x: Floats,
) -> Floats:
    """`system` is factorised at the mode for `x`, where the rows have these derivatives."""
    linear, information = objective.linear, np.zeros((x.size, x.size))

    def bent(moves: dict[int, Floats], m: int) -> Floats:
        return summed(rows[ascending(k, m)] * move for k, move in moves.items())

    def projected(moves: dict[int, Floats]) -> list[Floats]:
        direct = [bent(moves, m) for m in range(len(linear.names))]
        following = system.shifts(system.matrix.solve(system.gathered(dict(enumerate(direct)))))
        return [-own - bent(following, m) for m, own in enumerate(direct)]

    for j in range(blocks[0].dependence.start):
        moves = linear.predictors(np.eye(1, x.size, j)[0], objective.rows).values()
        information[j] = linear.transposed(projected(dict(enumerate(moves))), x.size)
    effects = {block: _effects_of_columns(block, x, rows[block.owner,]) for block in blocks}
    for block in blocks:
        for j, own in enumerate(effects[block], block.parameters.start):
            block.add_to_rows(own, column := np.zeros(objective.rows))
            slopes = projected({block.owner: column})
            for other in blocks:
                by_level = other.from_rows(slopes[other.owner])
                information[j, other.parameters] = np.tensordot(effects[other], by_level, 2) / 2
    return (information + information.T) / 2


def _effects_of_columns(block: Block, x: Floats, scores: Floats) -> Floats:
    """For each parameter of the factor, the effects that give its column of W."""
    halves = block.basis @ block.factor(x).T
    return block.from_rows(scores) @ (halves + halves.transpose(0, 2, 1))
