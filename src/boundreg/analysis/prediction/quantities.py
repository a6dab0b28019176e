"""What can be predicted for a row: how to compute it, and how to report it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.quadrature import Inputs, expected
from boundreg.analysis.prediction.quantiles import population_cdf, population_quantile
from boundreg.analysis.prediction.scenarios import distribution_reads, in_declared_units
from boundreg.analysis.tables import scale_of
from boundreg.arrays import Floats
from boundreg.design.controls import with_infinities
from boundreg.estimates import LINEAR, POSITIVE, SHARE, PointEstimate, Scale
from boundreg.families import Distribution
from boundreg.model.model import Model
from boundreg.numerics.expression import Expression, variable

# Each draw of a quantile needs its own search.
QUANTILE_DRAWS = 1_000
# In standard errors: a step that stays finite where there are no degrees of freedom.
_FURTHEST = 100.0


@dataclass(frozen=True)
class Quantity:
    # The components that it needs, and perhaps "trials".
    reads: Collection[str]
    # Its values, (rows, points), with the response on the unit interval.
    at: Callable[[Inputs], Floats]
    scale: Scale
    to_declared: Callable[[Floats], Floats] = lambda values: values
    most_draws: int | None = None
    # Where the scale does not keep an interval in range.
    limits: tuple[float, float] = (-np.inf, np.inf)

    def summarise(self, estimate: Estimate, inputs: Inputs, level: float) -> Floats:
        """The estimates, lower ends and upper ends: (3, rows)."""
        summary = estimate.summarise(self.at(inputs), level, self.scale)
        return np.array([summary.estimate, summary.lower, summary.upper])


def quantities(model: Model) -> dict[str, Quantity]:
    """By the name that users ask for. A quantile needs its level, so it is not among them."""
    distribution, width = model.distribution, model.bounds[1] - model.bounds[0]
    declared = partial(in_declared_units, model)
    found = {"mean": replace(_average(distribution.regular_mean, SHARE), to_declared=declared)}
    for name, formula in distribution.values.items():
        found[name] = _average(formula, scale_of(model, name))
        if name == "mu" or name.endswith("_mean"):
            found[name] = replace(found[name], to_declared=declared)
    for component in model.family.components:
        if component.kind == "precision":
            found[component.name] = found["rho"]
    return found | {
        "linear_predictor": replace(
            _average(distribution.linear_predictor, LINEAR),
            to_declared=with_infinities if model.design.logged_doses else LINEAR.back,
        ),
        "icc": Quantity(model.family.names, partial(_icc, distribution), SHARE),
        "variance": Quantity(
            distribution_reads(model),
            partial(_variance, distribution, distribution.variance),
            POSITIVE,
            lambda v: v * width**2,
        ),
    }


def _average(formula: Expression, scale: Scale) -> Quantity:
    return Quantity(formula.inputs, lambda inputs: expected([formula], inputs)[0], scale)


def _variance(distribution: Distribution, within: Expression, inputs: Inputs) -> Floats:
    """The variance within groups plus that between their means."""
    if not inputs.spreads:
        return expected([within], inputs)[0]
    gap = distribution.mean - variable("overall mean")
    overall = {"overall mean": expected([distribution.mean], inputs)[0]}
    return expected([within + gap * gap], inputs.adding(**overall))[0]


def _icc(distribution: Distribution, inputs: Inputs) -> Floats:
    if not inputs.spreads:
        return expected([distribution.icc], inputs)[0]
    mean = expected([distribution.mean], inputs)[0]
    variance = _variance(
        distribution, distribution.icc * distribution.mean * (1 - distribution.mean), inputs
    )
    return variance / np.maximum(mean * (1 - mean), 1e-300)


@dataclass(frozen=True, kw_only=True)
class _Quantile(Quantity):
    distribution: Distribution

    def summarise(self, estimate: Estimate, inputs: Inputs, level: float) -> Floats:
        """A quantile moves in jumps at counts and bounds, where the delta method sees no slope.

        The CDF at the quantile moves smoothly. So the ends are the quantiles at the two parameter
        vectors, on the confidence ellipsoid, that move that CDF most.
        """
        if not isinstance(estimate, PointEstimate):
            return super().summarise(estimate, inputs, level)
        middle = self.at(inputs.first_point())
        cdf = self._cdf_around(middle, inputs)
        slopes = estimate.slopes(cdf)
        direction = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-300)
        unknown = np.isnan(estimate.summarise(cdf, level).se)
        reach = np.minimum(estimate.reach(cdf, level), _FURTHEST)
        step = np.where(unknown[:, None], 0, direction) * reach[:, None]

        def both_ways(values: Floats) -> Floats:
            change = (estimate.slopes(values) * step).sum(axis=1, keepdims=True)
            return values[:, :1] + change * np.array([1, -1])

        reached = np.hstack([middle, self.at(inputs.map((len(middle), 2), both_ways))])
        ends = np.where(unknown, np.nan, [reached.min(axis=1), reached.max(axis=1)])
        return np.vstack([middle.T, ends])

    def _cdf_around(self, share: Floats, inputs: Inputs) -> Floats:
        around = self.distribution.support.around(share, inputs.centres)
        return np.mean([population_cdf(self.distribution, y, inputs) for y in around], axis=0)


def quantile_at(model: Model, level: float) -> Quantity:
    def at(inputs: Inputs) -> Floats:
        found = population_quantile(model.distribution, level, inputs)
        return found / model.support.top(inputs.centres)

    declared = partial(in_declared_units, model)
    return _Quantile(
        distribution_reads(model),
        at,
        LINEAR,
        declared,
        QUANTILE_DRAWS,
        (0, 1),
        distribution=model.distribution,
    )
