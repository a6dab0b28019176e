"""Many rows, condensed to a few thousand that give nearly the same log density.

With T a row's second-order expansion about the mode, the log-likelihood is

    Σ over all rows of T  +  Σ over a sample of w (l − T).

The first sum is a quadratic, found once. Rows are sampled in proportion to l − T, so those that the
expansion does not suit are all kept. The weights w are then tuned to give the exact sum at some
points. Two independent samples are kept, so that their difference shows the error at every point.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics import derivatives
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import Expression, substitute, total, variable
from boundreg.numerics.threads import in_parallel, slices
from boundreg.target.objective import Density, Objective

_CELLS_IN_A_PIECE = 200_000
_RIDGE = 1e-9


@dataclass(frozen=True)
class _Sampled:
    """A sample's density, and the quadratic that the whole has beyond the sample's."""

    density: Density
    centre: Floats
    value: float
    gradient: Floats
    hessian: Floats

    def values(self, points: Floats) -> Floats:
        steps = points - self.centre
        slopes = self.gradient + steps @ self.hessian / 2
        return self.density.values(points) + self.value + (slopes * steps).sum(axis=1)


@dataclass(frozen=True)
class Condensed:
    samples: tuple[_Sampled, _Sampled]

    @property
    def rows(self) -> int:
        return sum(sample.density.likelihood.rows for sample in self.samples)

    @np.errstate(invalid="ignore")
    def values_and_errors(self, points: Floats) -> tuple[Floats, Floats]:
        first, second = (sample.values(points) for sample in self.samples)
        return (first + second) / 2, np.abs(first - second) / 2


class Expansion:
    """A density about `centre`. `probes` are a few points at which it has mass."""

    def __init__(self, density: Density, centre: Floats, probes: Floats) -> None:
        self._density, self._centre = density, centre
        self._whole = density.second_order(centre)
        likelihood = density.likelihood

        def size(rows: slice) -> Floats:
            some = likelihood.take(np.arange(rows.start, rows.stop), likelihood.weights[rows])
            return np.sqrt(np.square(_remainders(some, centre, probes)).mean(axis=1))

        pieces = slices(likelihood.rows, _CELLS_IN_A_PIECE // len(probes))
        sizes = np.concatenate(in_parallel(size, pieces)) * likelihood.weights
        # A row may be suited at the probes alone, so each keeps a fair chance.
        self._sizes = np.nan_to_num(sizes + 0.2 * np.nanmedian(sizes) + 1e-300, nan=1e100)

    def condensed(
        self, rows: int, points: Floats, values: Floats, rng: np.random.Generator
    ) -> Condensed:
        """Two samples of so many rows, each with these exact `values` at these `points`."""
        first, second = (self._sampled(rows, points, values, rng) for _ in range(2))
        return Condensed((first, second))

    def _sampled(
        self, count: int, points: Floats, values: Floats, rng: np.random.Generator
    ) -> _Sampled:
        likelihood, chances = self._density.likelihood, _chances(self._sizes, count)
        rows = np.flatnonzero(rng.random(chances.size) < chances)
        weights, freedom = likelihood.weights[rows] / chances[rows], np.sqrt(1 - chances[rows])
        rough = self._weighted(rows, weights)
        # The least change in the weights, relative to their size, that mends these points.
        effects = _remainders(rough.density.likelihood, self._centre, points)
        effects *= (weights * freedom)[:, None]
        lengths = np.linalg.norm(effects, axis=0) + 1e-300
        gram = (effects / lengths).T @ (effects / lengths) + _RIDGE * np.eye(len(points))
        change = (
            effects / lengths @ np.linalg.solve(gram, (values - rough.values(points)) / lengths)
        )
        return self._weighted(rows, weights * (1 + freedom * change))

    def _weighted(self, rows: Ints, weights: Floats) -> _Sampled:
        density = replace(self._density, likelihood=self._density.likelihood.take(rows, weights))
        (value, gradient, hessian), own = self._whole, density.second_order(self._centre)
        return _Sampled(density, self._centre, value - own[0], gradient - own[1], hessian - own[2])


def _chances(sizes: Floats, count: int) -> Floats:
    """In proportion to the sizes, but at most 1, and adding up to about `count`."""
    certain = np.zeros(sizes.size, bool)
    for _ in range(5):
        scale = max(count - certain.sum(), count / 4) / max(sizes[~certain].sum(), 1e-300)
        certain = sizes >= 1 / scale
    return np.where(certain, 1, np.minimum(sizes, 1 / scale) * scale)


def _remainders(likelihood: Objective, centre: Floats, points: Floats) -> Floats:
    """l − T, unweighted: (rows, points)."""
    linear, rows = likelihood.linear, likelihood.rows
    inputs = {name: values[:, None] for name, values in likelihood.columns.items()}
    inputs |= {name: values.T for name, values in linear.predictors(points, rows).items()}
    inputs |= {f"{n} centre": v[:, None] for n, v in linear.predictors(centre, rows).items()}
    return evaluate_one(_remainder(likelihood.formula, linear.names), inputs)


@lru_cache(maxsize=64)
def _remainder(formula: Expression, names: tuple[str, ...]) -> Expression:
    """T is the expansion along the line from the centre, so its size grows only with `names`."""
    line = {n: variable(f"{n} centre") + variable("along") * variable(f"{n} step") for n in names}
    value, slope, bend = derivatives.up_to(substitute(formula, line), ["along"], 2)
    steps = {f"{name} step": variable(name) - variable(f"{name} centre") for name in names}
    return formula - substitute(total([value, slope, bend / 2]), steps | {"along": total([])})
