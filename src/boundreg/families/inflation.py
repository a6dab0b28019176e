"""Point masses at the bounds, around any family."""

from typing import Any

from boundreg.families.base import Component, Family
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import Mass
from boundreg.numerics import functions as f
from boundreg.numerics.expression import ZERO

_BOUNDS = {"zero": 0.0, "one": 1.0}


def inflated(family: Family, *bounds: str) -> Family:
    """Each new component's predictor is the log odds of its bound against the inner family."""

    def distribution(**values: Any) -> Distribution:
        shares = {bound: values.pop(bound) for bound in bounds}
        log_odds = {bound: share.log - share.log_rest for bound, share in shares.items()}
        log_inner = -f.log_sum_exp([ZERO, *log_odds.values()])
        masses = [Part(b, log_odds[b] + log_inner, Mass(_BOUNDS[b])) for b in bounds]
        inner = family.build(**values)
        return Distribution(
            (*(part.scaled(log_inner) for part in inner.parts), *masses),
            {**inner.values, **{part.name: f.exp(part.log_weight) for part in masses}},
        )

    # A continuous row on a bound says nothing of the mean between the bounds, so a constant mass
    # would drop it from every effect. A count of zero still speaks to the mean.
    masses = (
        Component(b, start=-1.0, bound=_BOUNDS[b], follows_mean=not family.support.is_discrete)
        for b in bounds
    )
    return Family(
        f"{'_'.join(bounds)}_inflated_{family.name}",
        (*family.components, *masses),
        distribution,
        family.starts,
        family.plain and inflated(family.plain, *bounds),
    )
