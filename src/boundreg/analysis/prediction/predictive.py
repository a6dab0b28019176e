"""A point estimate's interval for a new response, with the error of the estimate in it.

In a normal model the ends are η ± t √(σ² + se²): the furthest response on a circle of radius t, in
the plane of the estimate's error and the new row's own, both in SDs. Here a point on that circle
moves the mean's predictor by the first and takes the distribution's quantile at the second.
"""

import numpy as np

from boundreg.analysis.prediction.quadrature import Inputs
from boundreg.analysis.prediction.quantiles import population_quantile
from boundreg.arrays import Floats
from boundreg.estimates import PointEstimate
from boundreg.fitting.small_sample.rows import relative_variance, unit_information
from boundreg.inference.reference import normal_reach
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate

# Where the estimate may be out by more than a logit, a row's spread changes along the way, so the
# circle is searched at these angles too.
_FAR, _ANGLES = 1.0, (0.6, 1.0, 1.35)
# Up to this angle, the row's own error is over 99.5% of the radius.
_SLIGHT = 0.1
# A normal quantile whose tail probability floating point still holds.
_FURTHEST = 7.5


def response_interval(
    model: Model, estimate: PointEstimate, inputs: Inputs, level: float
) -> Floats:
    """The two ends for each row, from its inputs at all of the estimate's points."""
    radius, se, angle = error_circle(model, estimate, inputs, level)
    first, rows = inputs.first_point(), np.arange(len(se))

    def ends(rows: np.ndarray, angle: Floats | float) -> Floats:
        own = first.map((len(rows), 1), lambda values: values[rows])
        move, score = (
            (radius[rows] * se[rows] * np.sin(angle))[:, None],
            radius[rows] * np.cos(angle),
        )
        found = []
        for side in (-1, 1):
            rising = model.distribution.rising.items()
            moved = own.adding(
                **{name: own.centres[name] + side * move * by for name, by in rising}
            )
            found.append(
                population_quantile(model.distribution, tail(side * score)[:, None], moved)[:, 0]
            )
        return np.array(found)

    found = ends(rows, angle)
    # The tails of another part, such as outliers, need not move with the mean.
    others = [(0.0, (angle > _SLIGHT) & (len(model.distribution.parts) > 1))]
    others += [(other, radius * se > _FAR) for other in _ANGLES]
    for other, chosen in others:
        if chosen.any():
            lower, upper = ends(rows[chosen], other)
            found[:, chosen] = (
                np.minimum(found[0, chosen], lower),
                np.maximum(found[1, chosen], upper),
            )
    return found


def error_circle(
    model: Model, estimate: PointEstimate, inputs: Inputs, level: float
) -> tuple[Floats, Floats, Floats]:
    """For each row: t, the error of the mean's predictor, and the furthest point's angle."""
    distribution, first = model.distribution, inputs.first_point()
    eta = np.broadcast_to(distribution.position(inputs.centres), inputs.shape)
    se, radius = np.linalg.norm(estimate.slopes(eta), axis=1), estimate.reach(eta, level)
    within, information = evaluate(
        [relative_variance(distribution), unit_information(distribution)], first.centres
    )[..., 0]
    # Variances are in units of μ (1 − μ).
    between = _variance_of_groups(model, first) * information
    if between.any() and "dispersion" in inputs.centres:
        # The mean is as uncertain as the groups make it, but the rows know their own spread.
        of_rows = estimate.reach(np.broadcast_to(inputs.centres["dispersion"], inputs.shape), level)
        share = np.where(between > 0, within / (within + between + se * se * information), 0)
        radius = np.hypot(of_rows * np.sqrt(share), radius * np.sqrt(1 - share))
    angle = np.arctan(se * np.sqrt(information / (within + between)))
    return np.clip(radius, normal_reach(level), 1e6), se, angle


def _variance_of_groups(model: Model, first: Inputs) -> Floats:
    """What unknown groups add to the variance of the mean's position, to first order."""
    position, variance = model.distribution.position, np.zeros(1)
    for name in first.spreads.keys() & model.family.means:
        moved = first.centres | {name: first.centres[name] + first.spreads[name]}
        variance = variance + np.square(position(moved) - position(first.centres))[:, 0]
    return variance


def tail(score: Floats) -> Floats:
    from scipy.special import ndtr

    return ndtr(np.clip(score, -_FURTHEST, _FURTHEST))
