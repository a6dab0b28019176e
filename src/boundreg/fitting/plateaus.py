"""Whether the data reach a floor or a ceiling, or leave it to the shape of the curve."""

from collections.abc import Iterator

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.design import Predictor
from boundreg.estimates import PointEstimate, Posterior
from boundreg.families.asymptotes import asymptotes_of
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import variable

# The shares of the way to a plateau that the last two doses must have come: the last at the lower
# end of its interval. It alone could be the start of a further rise, which a steep fit would hide.
_LAST, _LEVEL, _BEFORE_LAST = 0.8, 0.8, 0.6
# The fit chooses where its step lies, so a trend needs more than the usual evidence.
_TREND_LEVEL = 0.99
_DRAWS_IN_A_LOOK = 20


def plateau_warnings(model: Model, estimate: Posterior | PointEstimate) -> Iterator[str]:
    if not (names := asymptotes_of(model.family)):
        return
    mean = model.design.predictors["mean"]
    look = estimate.draws.thinned(_DRAWS_IN_A_LOOK)
    typical = np.median(_typical_predictor(look, mean), axis=1)
    rising = np.unique(np.broadcast_to(typical, model.rows), return_index=True)[1]
    if _is_flat(model, estimate, rising[[0, -1]]):
        yield (
            "The response shows no clear trend, so the data do not reach a plateau that differs "
            f"from the rest, and say little about a {' or a '.join(names)}. To test for a trend, "
            "use anova() on a fit with method='ml'."
        )
        return
    share = model.links["mean"].inverse(variable("mean"))
    for name, order, way in (("floor", rising, share.rest), ("ceiling", rising[::-1], share.value)):
        # Controls lie on the asymptote itself.
        if name not in names or mean.controls[order[0]]:
            continue
        eta = _typical_predictor(estimate.points, mean.take(order[:2]))
        if short := falls_short(estimate, evaluate_one(way, {"mean": eta})):
            yield (
                f"The data do not reach a plateau: {short} to its {name}. So the {name} and "
                "relative doses rest on the curve's shape and on any prior, though the curve holds "
                f"within the data. Widen the range of doses, or leave the {name} out."
            )


def falls_short(estimate: Posterior | PointEstimate, way: Floats) -> str:
    """A clause, unless the `way` to an asymptote is clearly covered: (last two doses, points)."""
    found = estimate.summarise(way, _LEVEL)
    if (last := np.fmin(found.lower[0], found.estimate[0])) < _LAST:
        return f"at the last dose the mean may have come only {max(last, 0):.0%} of the way"
    if (before := found.estimate[-1]) < _BEFORE_LAST:
        return f"before the last dose the mean has come only {max(before, 0):.0%} of the way"
    return ""


def _is_flat(model: Model, estimate: Posterior | PointEstimate, extremes: Ints) -> bool:
    points, predictors = estimate.points, model.design.predictors
    inputs = {n: _typical_predictor(points, p.take(extremes), n) for n, p in predictors.items()}
    means = np.broadcast_to(evaluate_one(model.distribution.values["mu"], inputs), (2, len(points)))
    rise = estimate.summarise(np.diff(means, axis=0), _TREND_LEVEL)
    return bool(rise.lower[0] <= 0 <= rise.upper[0])


def _typical_predictor(points: Points, predictor: Predictor, name: str = "mean") -> Floats:
    """With smooths, and without the effects of groups."""
    smooths = [(j, block) for j, block in enumerate(predictor.blocks) if not block.has_groups]
    curves = (points.block_part((name, j), block) for j, block in smooths)
    return sum(curves, points.fixed_part(name, predictor))
