"""Laplace's approximation for very large crossed groupings, without a factorisation at each step.

With d the diagonal of H and r its entries scaled to a unit diagonal, log det H is about
Σ log d − Σ r² over the pairs. Where each level meets many others, the rest is small and changes
slowly. So it is measured at the optimum, by one exact factorisation, and added as a plane.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from boundreg.arrays import Floats
from boundreg.inference.bordered import BorderedSystem
from boundreg.inference.effect_system import crossed_entries
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Block
from boundreg.inference.sparse import Pattern, SymmetricSystem
from boundreg.target.objective import Objective

# The rest, for each level of the smaller groupings, at which it moves standard errors by about 1%.
_LARGEST_REST = 0.004
# Up to so many entries, a dense factorisation costs less than the iterations that replace it.
_LARGEST_FACTOR = 400_000
# The plane serves this far from where it was measured, in the working units.
_NEARBY = 0.01


class ExpandedSystem(SymmetricSystem):
    """Its `inverse_entries` are the derivatives of its own `log_determinant`."""

    def __init__(self, pattern: Pattern) -> None:
        super().__init__(pattern)
        self.entries[self.diagonal] = 1.0
        self.factorise()

    def factorise(self) -> bool:
        pattern, pivots = self.pattern, self.entries[self.diagonal]
        if not (np.isfinite(self.entries).all() and (pivots > 0).all()):
            return False
        self._scales = 1 / np.sqrt(pivots)
        self._products = self._scales[pattern.rows] * self._scales[pattern.columns]
        self._links = self.entries * self._products
        self._links[self.diagonal] = 0.0
        upper = sparse.csc_array((self._links, pattern.rows, pattern.starts))
        self._scaled = (upper + upper.T + sparse.eye_array(pattern.size)).tocsr()
        return True

    def solve(self, right: Floats) -> Floats:
        return self._scales * cg(self._scaled, self._scales * right, rtol=1e-7, maxiter=500)[0]

    @property
    def log_determinant(self) -> float:
        return float(-2 * np.log(self._scales).sum() - self._links @ self._links)

    def inverse_entries(self) -> Floats:
        pattern, squares = self.pattern, np.square(self._links)
        sums = sum(
            np.bincount(own, squares, pattern.size) for own in (pattern.rows, pattern.columns)
        )
        inverse = -self._links * self._products
        inverse[self.diagonal] = (1 + sums) * np.square(self._scales)
        return inverse


def laplace_of(objective: Objective, blocks: Sequence[Block]) -> LaplaceApproximation:
    """Expanded where groupings of single effects would fill a large factor in."""
    simple = all(block.root is None and len(block.values) == 1 for block in blocks)
    large = simple and crossed_entries(blocks) > _LARGEST_FACTOR
    return (ExpandedLaplace if large else LaplaceApproximation)(objective, blocks)


class ExpandedLaplace(LaplaceApproximation):
    def __init__(self, objective: Objective, blocks: Sequence[Block]) -> None:
        super().__init__(objective, blocks)
        self._exact = self.system.matrix
        if isinstance(self._exact, BorderedSystem):
            self.system.matrix = ExpandedSystem(self._exact.pattern)
        self._measured_at = np.full(self.size, np.inf)
        # The rest is a plane: its value at zero, and its slopes.
        self._rest = 0.0, np.zeros(self.size)

    def rest(self, x: Floats) -> tuple[float, Floats]:
        at_zero, slopes = self._rest
        return at_zero + float(slopes @ x), slopes

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        (value, gradient), (extra, slopes) = super()._evaluate(x), self.rest(x)
        return value + extra, gradient + slopes

    def refine(self, x: Floats) -> bool:
        quick = self.system.matrix
        if quick is self._exact or np.abs(x - self._measured_at).max() < _NEARBY:
            return False
        self._use(quick)
        value, gradient = self(x)
        self._use(self._exact)
        exact_value, exact_gradient = self(x)
        if abs(exact_value - value) < _LARGEST_REST * self._exact.pattern.border:
            self._use(quick)
            slopes = exact_gradient - gradient
            self._measured_at = x.copy()
            self._rest = exact_value - value - float(slopes @ x), slopes
        return True

    def _use(self, matrix: SymmetricSystem) -> None:
        self.system.matrix, self.at_mode = matrix, None
        self._rest = 0.0, np.zeros(self.size)
        self.forget()

    def conditional_axes(self) -> Floats:
        """From the factor at which the rest was measured, a fraction of a standard error away."""
        current, self.system.matrix = self.system.matrix, self._exact
        axes, self.system.matrix = super().conditional_axes(), current
        return axes
