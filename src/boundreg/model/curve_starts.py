"""Starts for a mean with a floor or a ceiling, whose likelihood often has several optima.

Curves of many heights, places and steepnesses are fitted by quasi-likelihood, which is cheap and
the same for every family. The best of them then start the family's own search.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.families.asymptotes import asymptotes_of, with_asymptotes
from boundreg.families.fractional import FRACTIONAL
from boundreg.inference.modes import distinct
from boundreg.inference.newton import maximise
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model
from boundreg.numerics.links import LOGIT
from boundreg.target.objective import Density, Objective

_MOST_ROWS, _MOST_CURVES = 2_000, 4
# A row counts as at most so many trials. With the tolerance, that stops a search before an
# asymptote is so near its bound that the family's own search could not bring it back.
_MOST_TRIALS, _TOLERANCE, _STEPS = 100, 1e-2, 40
# The shares of the rows that lie below the middle of a steep curve, and its spread in logits.
_MIDDLES, _STEEP = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85), 4.0


def curve_starts(model: Model, layout: Layout, starts: Sequence[Floats]) -> list[Floats]:
    """`starts`, which hold the other components, with the best curve; then the other curves."""
    observed = model.observed
    shares, sampling = model.support.shrunk(observed.shares, observed.columns)
    weights = observed.weights / np.maximum(sampling, 1 / _MOST_TRIALS)
    inside = model.support.is_inside(observed.columns)
    # Rows on a mass say nothing of the curve between the bounds.
    weights = weights * inside if model.family.masses and inside.any() else weights
    density = _quasi_likelihood(model, layout, weights)
    rows = np.flatnonzero(weights)
    guesses = _guesses(model, layout, shares, rows[:: -(-rows.size // _MOST_ROWS)])
    modes = distinct([maximise(density, x, _TOLERANCE, _STEPS) for x in guesses])
    if not modes:
        return list(starts)
    of_curve = np.zeros(layout.coefficients, bool)
    for name in ("mean", *asymptotes_of(model.family)):
        of_curve[layout.places[name]] = True
    best, *others = (mode.x for mode in modes[:_MOST_CURVES])
    pairs = [*product([best], starts), *product(others, starts[:1])]
    return [np.where(of_curve, curve, rest) for curve, rest in pairs]


def _quasi_likelihood(model: Model, layout: Layout, weights: Floats) -> Density:
    family = with_asymptotes(FRACTIONAL, model.specification.submodels)
    formula = family.distribution({"mean": model.links["mean"].name}).log_density()
    own = row_objective(model, layout.linear, formula)
    columns = {**own.columns, "response": model.observed.shares}
    objective = replace(own, columns=columns, weights=weights).compacted()
    density = Density(layout.coefficients, objective, Objective.nothing())
    return density.thinned(max(_MOST_ROWS, 50 * density.size))


def _guesses(model: Model, layout: Layout, shares: Floats, rows: Ints) -> Iterator[Floats]:
    """Between given asymptotes the curve is a straight line on the link's scale."""
    names, shares = asymptotes_of(model.family), np.clip(shares[rows], 1e-9, 1 - 1e-9)
    designs = {n: layout.linear.design[layout.places[n], rows] for n in ("mean", *names)}
    solvers = {name: np.linalg.pinv(design, 1e-8) for name, design in designs.items()}
    offsets = {name: model.design.predictors[name].offset for name in designs}

    def through(**wanted: Floats | float) -> Floats:
        x = np.zeros(layout.coefficients)
        for name, solver in solvers.items():
            offset = np.zeros(rows.size) if (own := offsets[name]) is None else own[rows]
            x[layout.places[name]] = (wanted[name] - offset) @ solver
        return x

    low, high = np.quantile(shares, [0.1, 0.9])
    near, wide = (0.95 * low, high + 0.05 * min(high, 1 - high)), (low / 2, (1 + high) / 2)
    for ends in (wide, near):
        levels = dict(zip(("floor", "ceiling"), LOGIT.forward(np.array(ends)), strict=True))
        floor, ceiling = ends[0] if "floor" in names else 0, ends[1] if "ceiling" in names else 1
        way = np.clip((shares - floor) / (ceiling - floor), 0.02, 0.98)
        yield (x := through(mean=model.links["mean"].forward(way), **levels))
    line = x[layout.places["mean"]] @ designs["mean"]
    if (spread := line.std()) > 1e-9:
        # A weak trend's sign is not to be trusted, and a search cannot turn it past the controls.
        for middle, sign in (*product(_MIDDLES, [1]), *product(_MIDDLES[::2], [-1])):
            steep = sign * _STEEP * (line - np.quantile(line, middle)) / spread
            yield through(mean=steep, **levels)
