"""Profile-likelihood limits of an effective dose, or of the ratio of two.

The profile at a dose is the highest log-likelihood among the curves that reach their target there.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq

from boundreg.analysis.prediction.dose_curves import DoseCurve
from boundreg.arrays import Floats
from boundreg.estimates import POSITIVE, Scale
from boundreg.fitting.profile import FittedLikelihood
from boundreg.inference.quasi_newton import ascend

# A limit further than this from the estimate is infinite: in logs, or in ranges of the data.
_FURTHEST_LOG, _FURTHEST_RANGES = 30.0, 1e4
_STEP, _LEAST_ERROR = 1e-6, 1e-7
_STIFFNESS, _TOLERANCE, _STEPS = 50.0, 1e-4, 60
# In roots of the likelihood ratio: what another start must gain for the search to go on from it.
_CLEAR_GAIN = 0.01
_ROUNDS = 5


def profile_limits(
    likelihood: FittedLikelihood,
    curves: Sequence[DoseCurve],
    doses: Sequence[float],
    scale: Scale,
    reach: float,
    spread: float,
) -> list[float]:
    """Of one curve's dose, or of the first's over the second's.

    `reach` is the root of the likelihood ratio at the limits. `spread` is the standard error on
    `scale`, or NaN.
    """
    places = scale.forward(np.array(doses))
    unit = 1.0 if scale is POSITIVE else float(np.ptp(curves[0].seen)) / 4
    furthest = _FURTHEST_LOG if scale is POSITIVE else _FURTHEST_RANGES * 4 * unit
    profile = _Profile(likelihood, curves, scale, places[0] - places[1:].sum(), places[1:], reach)
    step = min(unit / 2, 0.8 * reach * spread) if spread > 0 else unit / 4
    ends = [profile.end(side * step, furthest) for side in (-1, 1)]
    return scale.back(profile.centre + np.array(ends)).tolist()


@dataclass(frozen=True)
class _Profile:
    """Its vectors hold the parameters and then, for a ratio, the second curve's log dose."""

    likelihood: FittedLikelihood
    curves: Sequence[DoseCurve]
    scale: Scale
    centre: float
    reference: Floats
    reach: float

    def end(self, step: float, furthest: float) -> float:
        """The distance from the centre to the limit on the side of `step`.

        The profile is followed outward. A path can stick where an asymptote is at its bound, or in
        one of several optima, so the other starts then challenge the limit that it finds.
        """
        if math.isinf(self.reach):
            return math.copysign(math.inf, step)
        starts = [np.append(x, self.reference) for x in self.likelihood.starts]
        inside, start = 0.0, starts[0]
        for _ in range(_ROUNDS):
            before, inside = inside, self._follow(inside, start, step, furthest)
            # Where the curve may be a step, the profile jumps at a dose, and no start gets past.
            if math.isinf(inside) or (before and abs(inside - before) < 1e-2 * abs(step)):
                break
            excess, start = min((self._excess(inside, x) for x in starts), key=lambda e: e[0])
            if excess > -_CLEAR_GAIN:
                break
        return inside

    def _follow(self, inside: float, start: Floats, step: float, furthest: float) -> float:
        # Cached, because the profile can depend on the route, and the bracket must hold.
        @cache
        def excess(distance: float) -> float:
            nonlocal start
            found, vector = self._excess(distance, start)
            start = vector if found < 0 else start
            return found

        if excess(inside) >= 0:
            return inside
        while excess(inside + step) < 0:
            inside, step = inside + step, 1.5 * step
            if abs(inside) > furthest:
                return math.copysign(math.inf, step)
        return brentq(excess, inside, inside + step, xtol=1e-3 * abs(step))

    def _excess(self, distance: float, vector: Floats) -> tuple[float, Floats]:
        """How far the root of the likelihood ratio passes `reach` there, and the best vector.

        It maximises l − k |c|² / 2, where c is the misses in standard errors. The multiplier of the
        constraint c = 0 is then k c, so meeting it would cost k |c|² more.
        """
        likelihood, size = self.likelihood, self.likelihood.x.size
        misses_at = cache(lambda at: self._misses(distance, np.array(at)))

        def whitening() -> Floats:
            slopes = misses_at(tuple(vector))[1][:, :size]
            turns, errors, _ = np.linalg.svd(slopes @ likelihood.axes)
            return turns.T / np.maximum(errors, _LEAST_ERROR)[:, None]

        def penalised(at: Floats) -> tuple[float, Floats]:
            value, gradient = likelihood.function(at[:size])
            if not np.isfinite(value):
                return -np.inf, 0 * at
            misses, slopes = misses_at(tuple(at))
            pull = _STIFFNESS * white.T @ (white @ misses)
            gradient = np.pad(gradient, (0, at.size - size)) - pull @ slopes
            return value - float(pull @ misses) / 2, gradient

        for _ in range(_ROUNDS):
            white = whitening()
            normals = white @ misses_at(tuple(vector))[1]
            hessian = np.pad(likelihood.hessian, (0, vector.size - size))
            hessian = hessian - _STIFFNESS * normals.T @ normals
            vector, value, _ = ascend(penalised, vector, hessian, _TOLERANCE, _STEPS)
            if (np.abs(np.log(np.linalg.svdvals(whitening() @ np.linalg.inv(white)))) < 1).all():
                break
        left = np.square(white @ misses_at(tuple(vector))[0]).sum()
        fall = likelihood.top - value + (_STIFFNESS + 1) * left / 2
        return math.sqrt(2 * np.clip(fall, 0, 4 * self.reach**2)) - self.reach, vector

    def _misses(self, distance: float, vector: Floats) -> tuple[Floats, Floats]:
        """Each curve's height above its goal, and the slopes of those along the vector."""
        x, reference = np.split(vector, [self.likelihood.x.size])
        points = self.likelihood.points(x[:, None] + _STEP * np.eye(x.size, x.size + 1, 1))
        places = np.append(self.centre + distance + reference.sum(), reference)
        rows = []
        for curve, place in zip(self.curves, places, strict=True):
            with np.errstate(over="ignore"):
                doses = self.scale.back(np.array([place, place + _STEP])[: 1 + reference.size])
            if not (np.isfinite(doses).all() and all(map(curve.is_defined, doses))):
                return np.ones(places.size), np.zeros((places.size, vector.size))
            goals = curve.goal(points)
            further = [curve.mean(dose, points)[0] - goals[0] for dose in doses[1:]]
            rows.append(np.append(curve.mean(doses[0], points) - goals, further))
        heights = np.nan_to_num(rows)
        return heights[:, 0], (heights[:, 1:] - heights[:, :1]) / _STEP
