"""Starts for a mean with a floor or a ceiling, whose likelihood often has several optima.

Curves of many heights, places and steepnesses are fitted by quasi-likelihood, which is cheap and
the same for every family. The best of them then start the family's own search.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from boundreg.arrays import Floats
from boundreg.families.asymptotes import asymptotes_of, with_asymptotes
from boundreg.families.base import Shifts
from boundreg.families.fractional import FRACTIONAL
from boundreg.inference.modes import distinct
from boundreg.inference.newton import maximise
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.links import LOGIT
from boundreg.target.objective import Density, Objective

_MOST_ROWS, _MOST_CURVES = 2_000, 4
# A row counts as at most so many trials. With the tolerance, that stops a search before an
# asymptote is so near its bound that the family's own search could not bring it back.
_MOST_TRIALS, _TOLERANCE, _STEPS = 100, 1e-2, 40
# The shares of the rows that lie below the middle of a steep curve, and its spread in logits.
_MIDDLES, _STEEP = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85), 4.0
# A curve whose log-likelihood would be about so much lower than the best one's is no rival.
_HOPELESS = 25.0


def curve_starts(model: Model, layout: Layout) -> list[Floats]:
    """Each of the family's starts with the best curve; then other curves, the last one gentle."""
    rows = _Rows(model, layout)
    guesses, density = list(rows.guesses()), rows.quasi_likelihood()
    modes = distinct([maximise(density, x, _TOLERANCE, _STEPS) for x in guesses])
    best = modes[0].x if modes else guesses[0]
    squares = rows.pearson_squares(best)
    scale = np.mean(squares / rows.sampling_at_least)
    rivals = [m.x for m in modes[1:_MOST_CURVES] if modes[0].value - m.value < _HOPELESS * scale]
    sampling = rows.sampling[rows.sample].mean()
    rho = np.clip(squares.mean() - sampling, 0.1 * sampling + 1e-12, 0.6)
    shifts = model.family.shifts(np.clip(rows.shares.mean(), 0.01, 0.99), rho)
    others = [rows.other_components(1 / rho - 1, own) for own in shifts]
    return [best + rest for rest in others] + [x + others[0] for x in (*rivals, guesses[0])]


class _Rows:
    """The responses, and regressions on a sample of them."""

    def __init__(self, model: Model, layout: Layout) -> None:
        self.model, self.layout, observed = model, layout, model.observed
        self.ends = asymptotes_of(model.family)
        self.shares, self.sampling = model.support.shrunk(observed.shares, observed.columns)
        self.weights = observed.weights
        # Rows on a mass say nothing of the curve between the bounds.
        inside = self.weights * model.support.is_inside(observed.columns)
        if model.family.masses and inside.any():
            self.weights = inside
        counted = np.flatnonzero(self.weights)
        size = min(counted.size, max(_MOST_ROWS, 5 * layout.coefficients))
        self.sample = np.sort(np.random.default_rng(0).choice(counted, size, replace=False))
        self.sampling_at_least = np.maximum(self.sampling[self.sample], 1 / _MOST_TRIALS)
        self.designs = {n: layout.linear.design[at, self.sample] for n, at in layout.places.items()}
        self.solvers = {name: np.linalg.pinv(design, 1e-8) for name, design in self.designs.items()}

    def through(self, wanted: Mapping[str, Floats | float]) -> Floats:
        """Working coefficients that give these linear predictors. The others are 0."""
        x = np.zeros(self.layout.coefficients)
        for name, values in wanted.items():
            offset = self.model.design.predictors[name].offset
            offset = np.zeros(self.sample.size) if offset is None else offset[self.sample]
            x[self.layout.places[name]] = (values - offset) @ self.solvers[name]
        return x

    def guesses(self) -> Iterator[Floats]:
        """Between given asymptotes the curve is a straight line on the link's scale."""
        shares = np.clip(self.shares[self.sample], 1e-9, 1 - 1e-9)
        low, high = np.quantile(shares, [0.1, 0.9])
        near, wide = (0.95 * low, high + 0.05 * min(high, 1 - high)), (low / 2, (1 + high) / 2)
        for floor, ceiling in (wide, near):
            ends = {n: v for n, v in (("floor", floor), ("ceiling", ceiling)) if n in self.ends}
            levels = {name: LOGIT.forward(value) for name, value in ends.items()}
            floor, ceiling = ends.get("floor", 0), ends.get("ceiling", 1)
            way = np.clip((shares - floor) / (ceiling - floor), 0.02, 0.98)
            yield (x := self.through({"mean": self.model.links["mean"].forward(way), **levels}))
        line = x[self.layout.places["mean"]] @ self.designs["mean"]
        if (spread := line.std()) > 1e-9:
            # A weak trend's sign is uncertain, and a search cannot turn it past the controls.
            for middle, sign in (*product(_MIDDLES, [1]), *product(_MIDDLES[::2], [-1])):
                steep = sign * _STEEP * (line - np.quantile(line, middle)) / spread
                yield self.through({"mean": steep, **levels})

    def quasi_likelihood(self) -> Density:
        model, layout = self.model, self.layout
        family = with_asymptotes(FRACTIONAL, model.specification.submodels)
        formula = family.distribution({"mean": model.links["mean"].name}).log_density()
        own = row_objective(model, layout.linear, formula)
        columns = {**own.columns, "response": model.observed.shares}
        weights = self.weights / np.maximum(self.sampling, 1 / _MOST_TRIALS)
        objective = replace(own, columns=columns, weights=weights).compacted()
        density = Density(layout.coefficients, objective, Objective.nothing())
        return density.thinned(max(_MOST_ROWS, 50 * density.size))

    def pearson_squares(self, x: Floats) -> Floats:
        """The sample's squared residuals, over μ (1 − μ)."""
        points = Points(self.layout.to_user(x[:, None]))
        predictors = self.model.design.predictors
        inputs = {n: points.fixed_part(n, p.take(self.sample)) for n, p in predictors.items()}
        mean = evaluate_one(self.model.distribution.values["mu"], inputs)[:, 0]
        gaps = self.model.observed.shares[self.sample] - mean
        return np.nan_to_num(gaps * gaps / np.maximum(mean * (1 - mean), 1e-12))

    def other_components(self, precision: Floats, shifts: Shifts) -> Floats:
        levels = {}
        for component in self.model.family.components:
            if (name := component.name) not in ("mean", *self.ends):
                levels[name] = level = np.array(component.start + shifts.get(name, 0.0))
                if component.kind == "precision":
                    levels[name] = self.model.links[name].forward(precision * np.exp(-level))
        return self.through(levels)
