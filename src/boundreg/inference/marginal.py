"""What the two ways of integrating out group effects have in common.

A level's effects are its block's factor times a standard normal vector. The factors' entries are
unconstrained, so that a variance of zero is an ordinary point. They follow the coefficients in
the parameter vector.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats, Ints, summed
from boundreg.model.objective import Objective
from boundreg.numerics.derivatives import index_tuples
from boundreg.numerics.evaluate import evaluate


@dataclass(frozen=True, eq=False)
class Block:
    owner: int
    levels: int
    codes: Ints
    values: Floats
    # The factor is the sum of these matrices, each times a parameter.
    basis: Floats
    # Where its parameters sit in the parameter vector, and its standard effects among all.
    parameters: slice
    effects: slice

    def factor(self, x: Floats) -> Floats:
        return np.tensordot(x[self.parameters], self.basis, 1)

    def by_level(self, effects: Floats) -> Floats:
        return effects[self.effects].reshape(self.levels, len(self.values), *effects.shape[1:])

    def to_rows(self, by_level: Floats) -> Floats:
        """What effects (levels, columns) add to each row's linear predictor."""
        if self.levels == 1:
            return by_level[0] @ self.values
        return summed(v * b.take(self.codes) for v, b in zip(self.values, by_level.T, strict=True))

    def from_rows(self, by_row: Floats) -> Floats:
        """The transpose of `to_rows`."""
        if self.levels == 1:
            return (self.values @ by_row)[None]
        sums = [np.bincount(self.codes, values * by_row, self.levels) for values in self.values]
        return np.array(sums, dtype=np.float64).T


class Marginal:
    """The log-likelihood with the effects integrated out, as a function of the other parameters."""

    def __init__(self, objective: Objective, blocks: Sequence[Block]) -> None:
        self.objective, self.blocks = objective, blocks
        self.size = blocks[-1].parameters.stop
        # The standard effects' conditional modes or means, at the last point evaluated.
        self.effects = np.zeros(blocks[-1].effects.stop)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The value, −∞ where it is undefined, and the gradient."""
        raise NotImplementedError

    def conditional_axes(self) -> Floats:
        """Columns whose outer products give each row's effects their conditional covariance."""
        raise NotImplementedError

    def _derivatives(
        self, inputs: Mapping[str, Floats], wanted: Sequence[tuple[int, ...]]
    ) -> dict[tuple[int, ...], Floats]:
        """Each row's derivatives, by the ascending numbers of their linear predictors."""
        order = max(map(len, wanted))
        listed = index_tuples(len(self.objective.linear.names), order)
        formulas = dict(zip(listed, self.objective.row_formulas(order), strict=True))
        return dict(zip(wanted, evaluate([formulas[key] for key in wanted], inputs), strict=True))

    def _gradient(self, by_predictor: Sequence[Floats], by_factor: Sequence[Floats]) -> Floats:
        """From the derivatives with respect to each row's predictors, and each block's factor."""
        gradient = self.objective.linear.transposed(by_predictor, self.size)
        for block, slopes in zip(self.blocks, by_factor, strict=True):
            gradient[block.parameters] = np.tensordot(block.basis, slopes, 2)
        return gradient
