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

# A plateau needs two doses that are this share of the way there: the outer one at the lower end of
# its interval. A single one could be the start of a further rise, which a steep fit would hide.
_NEAR, _LEVEL = 0.8, 0.8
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
    if not (least := np.fmin(found.lower[0], found.estimate.min())) < _NEAR:
        return ""
    return f"at the last two doses the mean may have come only {max(least, 0):.0%} of the way"


def _is_flat(model: Model, estimate: Posterior | PointEstimate, extremes: Ints) -> bool:
    points, predictors = estimate.points, model.design.predictors
    inputs = {n: _typical_predictor(points, p.take(extremes), n) for n, p in predictors.items()}
    means = np.broadcast_to(evaluate_one(model.distribution.values["mu"], inputs), (2, len(points)))
    rise = estimate.summarise(np.diff(means, axis=0))
    return bool(rise.lower[0] <= 0 <= rise.upper[0])


def _typical_predictor(points: Points, predictor: Predictor, name: str = "mean") -> Floats:
    """With smooths, and without the effects of groups."""
    smooths = [(j, block) for j, block in enumerate(predictor.blocks) if not block.has_groups]
    curves = (points.block_part((name, j), block) for j, block in smooths)
    return sum(curves, points.fixed_part(name, predictor))
