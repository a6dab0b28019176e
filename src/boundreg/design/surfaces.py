"""The penalised part of a thin-plate spline in two variables, cut to its smoothest shapes."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.design.splines import signs
from boundreg.numerics.threads import slices
from boundreg.records import saved_as

# With more knots for each shape kept, or more places to learn from, the shapes hardly change.
_KNOTS_FOR_A_SHAPE, _MOST_PLACES = 4, 5_000
_CELLS_AT_ONCE = 50_000


@saved_as("thin plate")
@dataclass(frozen=True)
class ThinPlate:
    """Surfaces Σ δⱼ r² log r + a plane, where r is the distance from knot j."""

    # Distances are those of (x − centre) / unit. These two are columns, with x above y.
    centre: Floats
    unit: Floats
    knots: Floats
    # For each surface: the plane's three coefficients, then the δ.
    coefficients: Floats

    def __call__(self, x: Floats, y: Floats) -> Floats:
        places = (np.array([x, y]) - self.centre) / self.unit
        result = np.empty((len(self.coefficients), len(x)))
        for part in slices(len(x), _CELLS_AT_ONCE // self.knots.shape[1]):
            result[:, part] = self.coefficients @ _features(self.knots, places[:, part])
        return result


def learn_thin_plate(distinct: Floats, weights: Floats, unit: Floats, count: int) -> ThinPlate:
    """The `count` - 3 surfaces that are orthogonal to planes and each other, smoothest first.

    `distinct` holds the rows' places, (2, places). With standard normal coefficients, the prior is
    that of the penalty ∫ fₓₓ² + 2 fₓᵧ² + fᵧᵧ², and the sum has an expected mean square of one.
    """
    if len(weights) > _MOST_PLACES:
        kept = np.random.default_rng(0).choice(len(weights), _MOST_PLACES, replace=False)
        distinct, weights = distinct[:, kept], weights[kept]
    centre = np.average(distinct, axis=1, weights=weights, keepdims=True)
    places = (distinct - centre) / unit
    knots = _knots(places, max(count, min(len(weights) // 2, _KNOTS_FOR_A_SHAPE * count)))
    # The penalty is δᵀ E δ, among the δ that are orthogonal to planes at the knots.
    planes, radial = np.split(_features(knots, knots), [3])
    allowed = np.linalg.qr(planes.T, mode="complete")[0][:, 3:]
    roughness, axes = np.linalg.eigh(allowed.T @ radial @ allowed)
    told = roughness > 1e-12 * roughness[-1]
    whitened = (allowed @ axes[:, told] / np.sqrt(roughness[told])).T
    planes, radial = np.split(_features(knots, places) * np.sqrt(weights / weights.sum()), [3])
    values = whitened @ radial
    tilts = np.linalg.lstsq(planes.T, values.T)[0].T
    values -= tilts @ planes
    squares, axes = np.linalg.eigh(values @ values.T)
    largest = np.argsort(-squares)[: count - 3]
    coefficients = axes[:, largest].T @ np.hstack([-tilts, whitened])
    coefficients *= signs(coefficients)[:, np.newaxis] / np.sqrt(squares[largest].sum())
    return ThinPlate(centre, unit, knots, coefficients)


def _features(knots: Floats, places: Floats) -> Floats:
    """1, x, y, and r² log r² from each knot: (3 + knots, places)."""
    squares = np.square(places[0] - knots[0, :, None]) + np.square(places[1] - knots[1, :, None])
    return np.vstack([np.ones(places.shape[1]), places, squares * np.log(squares + 1e-300)])


def _knots(places: Floats, count: int) -> Floats:
    """The centres of `count` boxes that hold equal shares of the places, as a k-d tree's do."""
    if count == 1:
        return places.mean(axis=1, keepdims=True)
    wider = np.ptp(places, axis=1).argmax()
    places = places[:, np.lexsort((places[1 - wider], places[wider]))]
    first = count // 2
    cut = places.shape[1] * first // count
    return np.hstack([_knots(places[:, :cut], first), _knots(places[:, cut:], count - first)])
