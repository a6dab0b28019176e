"""The penalised part of a natural cubic spline, in a Demmler-Reinsch basis."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.records import saved_as


@saved_as("wiggles")
@dataclass(frozen=True)
class Wiggles:
    """Natural cubic splines, each held as its values and second derivatives at the knots."""

    origin: float
    span: float
    knots: Floats  # from 0 to 1
    heights: Floats
    curvatures: Floats

    def __call__(self, x: Floats) -> Floats:
        t = (x - self.origin) / self.span
        inside = np.clip(t, 0, 1)
        left = np.searchsorted(self.knots[1:-1], inside, side="right")
        width = np.diff(self.knots)[left]
        ahead, beyond = (inside - self.knots[left]) / width, (t - inside) / width

        def bend(share: Floats, overshoot: Floats) -> Floats:
            # The second term continues the cubic along its tangent, past the outer knots.
            return (share**2 * share - share + (3 * share**2 - 1) * overshoot) * width**2 / 6

        bend_left, bend_right = bend(1 - ahead, -beyond), bend(ahead, beyond)
        result = np.empty((len(self.heights), len(x)))
        for row, height, curvature in zip(result, self.heights, self.curvatures, strict=True):
            row[:] = height[left] + np.diff(height)[left] * (ahead + beyond)
            row += curvature[left] * bend_left + curvature[1:][left] * bend_right
        return result


def learn_wiggles(x: Floats, weights: Floats, distinct: Floats, count: int) -> Wiggles:
    """The `count` - 2 curves that are orthogonal to 1, x and each other, smoothest first.

    With standard normal coefficients, their prior is that of the usual penalty on the squared
    second derivative, and their sum has an expected mean square of one.
    """
    origin, span = float(distinct[0]), float(distinct[-1] - distinct[0])
    knots = np.quantile((distinct - origin) / span, np.linspace(0, 1, count))
    to_curvatures, penalty_root = _curvature_maps(knots)
    cardinal = Wiggles(origin, span, knots, np.eye(count), to_curvatures.T)(x)
    cardinal *= np.sqrt(weights / weights.sum())
    # In these coordinates, the mean product of two curves over the rows is a dot product.
    gram_root = np.linalg.cholesky(cardinal @ cardinal.T).T
    to_heights = np.linalg.inv(gram_root)
    # The two directions that this leaves out are the straight lines, which have no penalty.
    _, roughness, directions = np.linalg.svd(penalty_root @ to_heights, full_matrices=False)
    sizes = 1 / roughness[::-1]
    heights = (directions[::-1] @ to_heights.T) * (sizes / np.linalg.norm(sizes))[:, np.newaxis]
    heights *= signs(heights)[:, np.newaxis]
    return Wiggles(origin, span, knots, heights, heights @ to_curvatures.T)


def _curvature_maps(knots: Floats) -> tuple[Floats, Floats]:
    """From values at the knots: to second derivatives there, and to the root of the penalty."""
    widths = np.diff(knots)
    slope_changes = np.diff(np.diff(np.eye(len(knots)), axis=0) / widths[:, np.newaxis], axis=0)
    neighbours = np.diag(widths[1:-1] / 6, 1)
    overlap = np.diag((widths[:-1] + widths[1:]) / 3) + neighbours + neighbours.T
    curvatures = np.pad(np.linalg.solve(overlap, slope_changes), ((1, 1), (0, 0)))
    return curvatures, np.linalg.solve(np.linalg.cholesky(overlap), slope_changes)


def signs(heights: Floats) -> Floats:
    """Signs of singular vectors differ by machine, so make each curve's first large value positive.

    The largest would not do: on evenly spaced data it has a mirror image of the same size.
    """
    size = np.abs(heights)
    first_large = np.argmax(size > 0.37 * size.max(axis=1, keepdims=True), axis=1)
    return np.sign(heights[np.arange(len(heights)), first_large])
