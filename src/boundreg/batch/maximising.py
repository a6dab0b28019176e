"""The compiled loop over features. Each feature's result depends on its own cells alone."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference.newton import Modes, ascend, damped_step, newton_room
from boundreg.model.model import Model
from boundreg.model.regression_starts import LinkScale, usable_rows
from boundreg.numerics.compile import kernel
from boundreg.numerics.machine import padded
from boundreg.numerics.vectors import set_scaled
from boundreg.target.objective import Density, pad
from boundreg.target.term import RowSums

_MOST_STEPS = 300


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some features, as a model whose responses and weights are features × rows."""

    model: Model
    _columns: dict[tuple[object, ...], Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.model.observed.weights)

    @cached_property
    def responses(self) -> LinkScale:
        return LinkScale.of(self.model, slice(None), usable_rows(self.model))

    @cached_property
    def weights(self) -> Floats:
        return _widened(self.model.observed.weights, 0)

    def columns(self, density: Density) -> Floats:
        """The parts of a likelihood that depend on data alone, for the features end to end."""
        objective, own = density.likelihood, self.model.observed.columns
        # All designs share them. Roundings of a kink differ in a column that is constant.
        key = objective.formula, *(values[0] for values in objective.columns.values())
        if key not in self._columns:
            columns = {
                name: _widened(own[name], shared[0]).ravel()
                if name in own
                else np.tile(pad(shared), len(self))
                for name, shared in objective.columns.items()
            }
            whole = replace(objective, columns=columns, weights=self.weights.ravel())
            self._columns[key] = whole.term(2).columns
        return self._columns[key]

    def fixed_inputs(self, density: Density) -> dict[str, Floats]:
        """The same by name, as features × rows."""
        columns = self.columns(density).reshape(-1, *self.weights.shape)[..., : self.model.rows]
        return dict(zip(density.likelihood.fixed_inputs, columns, strict=True))


def _widened(values: Floats, filler: float) -> Floats:
    """Features × rows, padded to whole vectors."""
    count, rows = values.shape
    result = np.empty((count, padded(rows)))
    result[:, :rows], result[:, rows:] = values, filler
    return result


def maximise_all(
    density: Density,
    chunk: Chunk,
    features: Ints,
    starts: Floats,
    tolerances: Floats | float,
    most_steps: int = _MOST_STEPS,
) -> Modes:
    """From each start, for the feature that goes with it. `starts` are overwritten."""
    terms, (count, size) = density.terms(2), starts.shape
    term = terms.likelihood
    own = term._replace(columns=term.columns.copy(), weights=term.weights.copy())
    modes = Modes(starts, np.empty(count), np.empty(count), np.empty((count, size, size)))
    data = terms._replace(likelihood=own), chunk.columns(density), chunk.weights, features
    limits = np.full(count, tolerances), most_steps
    _maximise_each(*data, *limits, *vars(modes).values(), *newton_room(size))
    return modes


@kernel
def _maximise_each(
    terms: RowSums,
    columns: Floats,
    weights: Floats,
    features: Ints,
    tolerances: Floats,
    most_steps: int,
    points: Floats,
    values: Floats,
    left: Floats,
    hessians: Floats,
    vectors: Floats,
    matrices: Floats,
) -> None:
    term, width = terms.likelihood, weights.shape[1]
    for n in range(len(features)):
        at, x, tolerance = features[n] * width, points[n], tolerances[n]
        set_scaled(term.weights, 0, weights, at, 1.0, width)
        for c in range(len(columns)):
            set_scaled(term.columns, c * width, columns, c * columns.shape[1] + at, 1.0, width)
        values[n], left[n], _ = ascend(terms, x, tolerance, most_steps, vectors, matrices)
        for i in range(x.size):
            for j in range(x.size):
                hessians[n, i, j] = matrices[0, i, j]


def steps_up(x: Floats, gradients: Floats, hessians: Floats) -> tuple[Floats, Floats]:
    """`newton.step_up` for each point."""
    steps, remaining = np.zeros_like(x), np.empty(len(x))
    _step_each(x, gradients, hessians, np.zeros(hessians.shape[1:]), steps, remaining)
    return steps, remaining


@kernel
def _step_each(
    x: Floats, gradients: Floats, hessians: Floats, factor: Floats, steps: Floats, left: Floats
) -> None:
    for n in range(len(x)):
        left[n], _ = damped_step(x[n], gradients[n], hessians[n], 0.0, factor, steps[n])
