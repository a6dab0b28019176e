"""Quadrature rules for a standard normal prior, placed at each group's centre and spread."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from boundreg.arrays import Floats
from boundreg.target.objective import pad

# Nodes along each axis, coarsest first, by the number of effects.
_HERMITE = {1: (8, 16, 32), 2: (6, 8, 12, 16, 24)}
_GRIDS = {1: (40, 80, 160, 320, 640), 2: (20, 32, 44, 64, 96)}
# With more effects there is one Gauss-Hermite rule, of about this many nodes.
_MANY_NODES = 1_500
_PRIOR_REACH = 6.0


@cache
def hermite(count: int, dimensions: int) -> tuple[Floats, Floats]:
    """Nodes (dimensions, nodes) and weights that average over a standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    places = _product(count, dimensions)
    return nodes[places], (weights / weights.sum())[places].prod(axis=0)


def _product(count: int, dimensions: int) -> np.ndarray:
    return np.indices((count,) * dimensions).reshape(dimensions, -1)


@dataclass(frozen=True)
class Rule:
    count: int
    dimensions: int

    @property
    def size(self) -> int:
        return self.count**self.dimensions

    def place(self, centres: Floats, roots: Floats) -> tuple[Floats, Floats]:
        """Nodes (groups, dimensions, nodes) in whole vectors, and their log weights with the
        prior's density. `roots` are triangular roots of the groups' covariances."""
        widths = np.diagonal(roots, axis1=1, axis2=2)
        standard, log_cells = self._standard(centres, widths)
        nodes = roots @ standard + centres[:, :, None]
        log_weights = log_cells - np.einsum("gdn,gdn->gn", nodes, nodes) / 2
        log_weights += np.log(widths).sum(axis=1, keepdims=True)
        log_weights[:, self.size :] = -np.inf
        return nodes, log_weights

    def _standard(self, centres: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """The nodes in units of the spread, and the log of each one's volume over √2π."""
        raise NotImplementedError


class Hermite(Rule):
    """Needs the fewest nodes, where a group's effects are nearly normal."""

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats]:
        nodes, weights = map(pad, hermite(self.count, self.dimensions))
        return nodes, np.log(weights) + np.square(nodes).sum(axis=0) / 2

    def _standard(self, centres: Floats, widths: Floats) -> tuple[Floats, Floats]:
        return self._nodes


class GridRule(Rule):
    """Even in asinh of the distance: fine at the centre, and reaching across the whole prior. It
    copes with a cliff, with a sharp mode on a broad base, and with several modes."""

    def _standard(self, centres: Floats, widths: Floats) -> tuple[Floats, Floats]:
        reach = np.arcsinh((_PRIOR_REACH + np.abs(centres)) / widths)[:, :, None]
        even = reach * np.linspace(-1, 1, self.count)
        cells = np.cosh(even) * reach * 2 / (self.count - 1) / np.sqrt(2 * np.pi)
        places = np.arange(self.dimensions)[:, None], pad(_product(self.count, self.dimensions))
        return np.sinh(even)[:, *places], np.log(cells)[:, *places].sum(axis=1)


@cache
def ladder(dimensions: int, *, several_modes: bool) -> tuple[Rule, ...]:
    """Ever finer rules."""
    if dimensions not in _GRIDS:
        return (Hermite(max(3, round(_MANY_NODES ** (1 / dimensions))), dimensions),)
    rules: list[Rule] = [Hermite(n, dimensions) for n in _HERMITE[dimensions] if not several_modes]
    finest = rules[-1].count if rules else 0
    return (*rules, *(GridRule(n, dimensions) for n in _GRIDS[dimensions] if n > 1.5 * finest))
