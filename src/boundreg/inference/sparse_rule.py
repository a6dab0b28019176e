"""A quadrature rule whose nodes grow with the square of the dimension, not exponentially."""

from functools import cache
from itertools import combinations, product

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.rules import hermite

# Up to here a product rule is as cheap, and has no negative weights.
_FEW_DIMENSIONS = 4


@cache
def normal_rule(count: int, dimensions: int) -> tuple[Floats, Floats]:
    """As `hermite`. In many dimensions, three nodes along each axis keep their exactness to degree
    5 with only the nodes that are off the centre along at most two axes."""
    if count > 3 or dimensions <= _FEW_DIMENSIONS:
        return hermite(count, dimensions)
    axes = np.sqrt(3) * np.eye(dimensions)
    signs = list(product((1, -1), repeat=2))
    pairs = [s * one + t * other for one, other in combinations(axes, 2) for s, t in signs]
    weights = 1 + dimensions * (dimensions - 7) / 18, (4 - dimensions) / 18, 1 / 36
    nodes = np.vstack([np.zeros(dimensions), axes, -axes, *pairs])
    return nodes.T.copy(), np.repeat(weights, (1, 2 * dimensions, len(pairs)))
