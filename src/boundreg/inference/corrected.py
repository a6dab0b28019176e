"""Expectation propagation, corrected by quadrature for each grouping in turn.

Propagation misses the skewness that the rows of one group share. With the other effects held at
their conditional means, a grouping can be integrated both ways, and the difference added:

    log L ≈ propagation + Σ over groupings (quadrature − propagation).

That is exact for a single grouping. Levels that depend on each other have no such correction.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import ConvergenceError
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Block, Marginal, by_grouping, in_sequence
from boundreg.inference.propagation import Propagation
from boundreg.inference.quadrature import Quadrature
from boundreg.numerics.expression import substitute, variable
from boundreg.target.objective import Objective

# Past this many effects for each group, quadrature has too many nodes.
_MOST_EFFECTS = 8
# The held effects are renewed once the standard effects' means have moved by this much.
_STALE = 0.02


class CorrectedPropagation(Marginal):
    """Plain propagation, until `refine` holds the effects and sets the corrections up."""

    name = "propagation"

    def __init__(self, laplace: LaplaceApproximation) -> None:
        super().__init__(laplace.objective, laplace.blocks)
        self._whole, self._laplace = Propagation(laplace), laplace
        self._groupings = by_grouping([b for b in self.blocks if b.levels > 1 and b.root is None])
        if any(sum(len(b.values) for b in blocks) > _MOST_EFFECTS for blocks in self._groupings):
            raise ConvergenceError(f"Quadrature takes at most {_MOST_EFFECTS} effects of a group.")
        self._held: Floats | None = None
        # For each grouping: the places of its parameters, and its two integrals.
        self._parts: list[tuple[np.ndarray, Quadrature, Propagation]] = []

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        (value, gradient), (extra, pull) = self._whole(x), self.correction(x)
        self.effects = self._whole.effects
        if not np.isfinite(value + extra):
            return -np.inf, np.zeros(x.size)
        return value + extra, gradient + pull

    def correction(self, x: Floats) -> tuple[float, Floats]:
        """What quadrature adds to the value and the gradient."""
        value, gradient = 0.0, np.zeros(x.size)
        for own, *integrals in self._parts:
            exact, approximate = (integral(x[own]) for integral in integrals)
            value += exact[0] - approximate[0]
            gradient[own] += exact[1] - approximate[1]
        return value, gradient

    def add_nodes(self, x: Floats) -> bool:
        if moved := self._whole.add_nodes(x):
            self.forget()
        return moved

    def refine(self, x: Floats) -> bool:
        if self._laplace.refine(x):
            self._whole.forget()
            self._held = None
        if self._whole(x)[0] == -np.inf:
            return False
        means, coefficients = self._whole.effects, self.blocks[0].dependence.start
        if self._held is not None and np.sqrt(np.mean((means - self._held) ** 2)) < _STALE:
            return False
        self._held, self._parts = means, []
        for blocks in self._groupings:
            own = np.r_[:coefficients, *(block.parameters for block in blocks)]
            problem = self._holding_others(blocks), in_sequence(blocks, coefficients)
            exact = Quadrature(*problem)
            exact.refine(x[own])
            self._parts.append((own, exact, Propagation(LaplaceApproximation(*problem))))
        self.remainder = sum(exact.remainder for _, exact, _ in self._parts)
        self.forget()
        return True

    def _holding_others(self, blocks: Sequence[Block]) -> Objective:
        effects, whole = self._whole.effects.copy(), self.objective
        for block in blocks:
            effects[block.effects] = 0.0
        shifts = self._laplace.system.shifts(effects)
        held = {whole.linear.names[k]: shift for k, shift in shifts.items()}
        shifted = {name: variable(name) + variable(f"{name} held") for name in held}
        columns = {**whole.columns, **{f"{name} held": shift for name, shift in held.items()}}
        return replace(whole, formula=substitute(whole.formula, shifted), columns=columns)

    def conditional_axes(self) -> Floats:
        return self._whole.conditional_axes()
