"""Independent draws from the prior, taken from the very formulas that the samplers use."""

from collections.abc import Callable

import numpy as np

from boundreg.analysis.pieces import NotApplicable, over_rows
from boundreg.arrays import Flags, Floats, Ints
from boundreg.errors import InputError
from boundreg.model.layout import lay_out
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.model.posterior import BayesianModel, bayesian_model
from boundreg.model.prior_density import taken_apart
from boundreg.numerics.evaluate import evaluate, evaluate_one
from boundreg.numerics.threads import slices
from boundreg.target.effects import LKJ_SHAPE
from boundreg.target.objective import Objective

# How far from zero a coefficient, and the logarithm of an SD or of τ, can be drawn.
_COEFFICIENT_RANGE, _LOGARITHM_RANGE = 1e15, 100.0
# Cells on each side of a density's mode. Each is 3.5% wider than the last.
_CELLS = 2_000
_DENSITIES_AT_ONCE = 50
_ROUNDS = 200


def prior_points(model: Model, count: int, rng: np.random.Generator) -> Points:
    """The prior has no mass where the family is undefined, so such draws are replaced."""
    if not model.has_parameters:
        return Points({name: np.empty((0, count)) for name in model.family.names})
    bayesian = bayesian_model(
        model, lay_out(model.design, model.observed.weights), for_chains=False
    )

    def points(x: Floats) -> Points:
        parameters = x.copy()
        return bayesian.points(parameters, bayesian.log_posterior.expand(parameters))

    kept = np.empty((0, bayesian.log_posterior.size))
    for _ in range(_ROUNDS):
        x = _coordinates(bayesian, max(count - len(kept), count // 4, 50), rng)
        kept = np.vstack([kept, x[_is_defined(model, points(x))]])
        if len(kept) >= count:
            return points(kept[:count])
    raise InputError(
        "Nearly all of the prior lies where the family is undefined: at a precision of zero or "
        "less, or at cutpoints out of order. Use the log link for dispersion, or other priors."
    )


def _coordinates(bayesian: BayesianModel, count: int, rng: np.random.Generator) -> Floats:
    """The sampler's coordinates, (draws, parameters). Those of effects are standard normal."""
    posterior = bayesian.log_posterior
    x = rng.standard_normal((count, posterior.size))
    positions, values = _under_priors(
        posterior.density.prior, bayesian.layout.coefficients, count, rng
    )
    x[:, positions] = values.T
    for columns, first in posterior.effects.blocks[["columns", "correlations_at"]]:
        for j in range(1, columns if first else 0):
            # Under LKJ, the sinh of a row's correlation parameters is a scaled multivariate t.
            at = first + j * (j - 1) // 2 + np.arange(j)
            length = np.sqrt(rng.chisquare(columns + 2 * LKJ_SHAPE - 1 - j, (count, 1)))
            x[:, at] = np.arcsinh(x[:, at] / length)
    return x


def _under_priors(
    priors: Objective, coefficients: int, count: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Each row is the density of one combination of the parameters, perhaps given a second."""
    priors, shared = taken_apart(priors)
    linear, rows = priors.linear, priors.rows
    combinations = np.zeros((2, rows, linear.positions.max() + 1))
    combinations[linear.owners, :, linear.positions] = linear.design[:, :rows]
    positions = np.flatnonzero(combinations[0].any(axis=0))
    value, given = combinations[:, :, positions]
    to_parameters, dependent = np.linalg.inv(value), given.any(axis=1)
    to_given = given @ to_parameters
    if np.abs(to_given[:, dependent]).max(initial=0) > 1e-8:
        raise NotApplicable(
            "Under this link, the default priors of the dispersion's slopes depend on the slopes "
            "themselves once its intercept has a prior of yours. Give priors to its slopes too."
        )
    drawn = np.zeros((rows, count))
    for row in np.argsort(dependent, kind="stable"):
        span = _LOGARITHM_RANGE if value[row, positions >= coefficients].any() else None
        conditions = to_given[row] @ drawn if dependent[row] else np.zeros(1)
        drawn[row] = _draw_row(priors, row, conditions, span, rng.random(count))
    for prior, members in shared:
        drawn[members] = prior.draw(len(members), count, rng)
    return positions, to_parameters @ drawn


def _draw_row(
    priors: Objective, row: int, conditions: Floats, span: float | None, levels: Floats
) -> Floats:
    """One draw for each level: under one condition for all, or each under its own."""
    own = {name: values[row] for name, values in priors.columns.items()}
    by_condition = levels.reshape(len(conditions), -1)

    def invert(part: slice) -> Floats:
        def log_density(x: Floats) -> Floats:
            inputs = own | {"value": x, "given": conditions[part, None]}
            found = evaluate_one(priors.formula, inputs)
            return np.where(np.isfinite(found), found, -np.inf)

        return _quantiles(log_density, span or _COEFFICIENT_RANGE, by_condition[part])

    return np.concatenate(list(map(invert, slices(len(conditions), _DENSITIES_AT_ONCE)))).ravel()


def _quantiles(log_density: Callable[[Floats], Floats], span: float, levels: Floats) -> Floats:
    """Invert CDFs, a row of levels each, on cells that widen away from the mode, at any scale."""
    widths = np.geomspace(1 / _COEFFICIENT_RANGE, 2 * span, _CELLS)
    around = np.concatenate([-widths[::-1], [0], widths])
    mode = np.zeros((len(levels), 1))
    for _ in range(12):
        coarse = np.clip(mode + around[::20], -span, span)
        mode = np.take_along_axis(coarse, log_density(coarse).argmax(axis=1, keepdims=True), 1)
    edges = np.clip(mode + around, -span, span)
    heights = log_density((edges[:, 1:] + edges[:, :-1]) / 2)
    with np.errstate(invalid="ignore"):
        masses = np.exp(heights - heights.max(axis=1, keepdims=True)) * np.diff(edges)
    below = np.pad(masses.cumsum(axis=1), ((0, 0), (1, 0)))
    return np.array(
        [np.interp(u * cdf[-1], cdf, x) for u, cdf, x in zip(levels, below, edges, strict=True)]
    )


def _is_defined(model: Model, points: Points) -> Flags:
    formulas = [
        *model.distribution.values.values(),
        *(part.log_weight for part in model.distribution.parts),
    ]
    undefined = np.zeros(len(points), bool)

    def look(rows: slice) -> None:
        values = evaluate(formulas, points.inputs(model, rows))
        undefined[np.isnan(values).any(axis=(0, 1))] = True

    over_rows(model.rows, len(points), look)
    return ~undefined
