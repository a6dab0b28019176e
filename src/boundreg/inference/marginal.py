"""What the ways of integrating out group effects have in common.

A level's effects are its block's factor times a standard normal vector. The factors' entries are
unconstrained, so that a variance of zero is an ordinary point. They follow the coefficients in
the parameter vector. Where a block has a precision root, its standard effects are correlated
between levels.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference import quasi_newton
from boundreg.numerics.derivatives import index_tuples
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import Expression
from boundreg.numerics.precision_root import PrecisionRoot
from boundreg.target.objective import Objective

# Each row's derivatives, by the ascending numbers of their linear predictors.
RowDerivatives = dict[tuple[int, ...], Floats]
# The same as formulas.
RowFormulas = dict[tuple[int, ...], Expression]

# With more rows than this, the log-likelihood is so near a parabola that differences go one way.
_MANY_ROWS = 5_000
_LEVEL = 1e-4


def ascending(*predictors: int) -> tuple[int, ...]:
    return tuple(sorted(predictors))


@dataclass(frozen=True, eq=False)
class Block:
    owner: int
    levels: int
    codes: Ints
    values: Floats
    # The factor is the sum of these matrices, each times a parameter.
    basis: Floats
    root: PrecisionRoot | None = None
    # Where its root's and its factor's parameters sit in the parameter vector, and its standard
    # effects among all.
    dependence: slice = field(default_factory=lambda: slice(0))
    parameters: slice = field(default_factory=lambda: slice(0))
    effects: slice = field(default_factory=lambda: slice(0))

    def factor(self, x: Floats) -> Floats:
        return np.tensordot(x[self.parameters], self.basis, 1)

    @property
    def columns(self) -> list[Ints]:
        """Where the parameters of each of the factor's columns sit in the parameter vector."""
        return [self.parameters.start + np.flatnonzero(own) for own in self.basis.sum(axis=1).T]

    def by_level(self, effects: np.ndarray) -> np.ndarray:
        return effects[self.effects].reshape(self.levels, len(self.values), *effects.shape[1:])

    @cached_property
    def reached(self) -> tuple[Ints | slice, Floats]:
        """The rows in which it has values, if those are few, and its values there."""
        rows = np.flatnonzero(self.values.any(axis=0))
        few = 2 * rows.size <= self.codes.size
        return (rows, self.values[:, rows]) if few else (slice(None), self.values)

    def add_to_rows(self, by_level: Floats, out: Floats) -> None:
        """Add what effects (levels, columns) add to each row's linear predictor."""
        if self.levels == 1:
            rows, values = self.reached
            out[rows] += by_level[0] @ values
            return
        for values, effects in zip(self.values, by_level.T, strict=True):
            out += values * effects.take(self.codes)

    def from_rows(self, by_row: Floats) -> Floats:
        """The transpose of `add_to_rows`."""
        if self.levels == 1:
            rows, values = self.reached
            return (values @ by_row[rows])[None]
        sums = [np.bincount(self.codes, values * by_row, self.levels) for values in self.values]
        return np.array(sums, dtype=np.float64).T


def in_sequence(blocks: Sequence[Block], coefficients: int) -> list[Block]:
    """The blocks, with their parameters and their effects placed one after another."""
    placed, parameters, effects = [], slice(coefficients), slice(0)
    for block in blocks:
        count = len(block.root.parameters) if block.root else 0
        dependence = slice(parameters.stop, parameters.stop + count)
        parameters = slice(dependence.stop, dependence.stop + len(block.basis))
        effects = slice(effects.stop, effects.stop + block.levels * len(block.values))
        placed.append(replace(block, dependence=dependence, parameters=parameters, effects=effects))
    return placed


def by_grouping(blocks: Sequence[Block]) -> list[list[Block]]:
    """The blocks, gathered where they divide the rows alike."""
    found: dict[bytes, list[Block]] = {}
    for block in blocks:
        found.setdefault(block.codes.tobytes(), []).append(block)
    return list(found.values())


class Marginal:
    """The log-likelihood with the effects integrated out, as a function of the other parameters."""

    name: str
    # What a more accurate evaluation would add to the value, where `refine` has measured it.
    remainder = 0.0

    def __init__(self, objective: Objective, blocks: Sequence[Block]) -> None:
        self.objective, self.blocks = objective, blocks
        self.size = blocks[-1].parameters.stop
        # The standard effects' conditional modes or means, at the last point evaluated.
        self.effects = np.zeros(blocks[-1].effects.stop)
        self._remembered: tuple[Floats, float, Floats] | None = None

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The value, −∞ where it is undefined, and the gradient."""
        if self._remembered is None or not np.array_equal(x, self._remembered[0]):
            with np.errstate(invalid="ignore", over="ignore"):
                self._remembered = (x.copy(), *self._evaluate(x))
        return self._remembered[1], self._remembered[2].copy()

    def forget(self) -> None:
        """Make the next call evaluate afresh, even at the same point."""
        self._remembered = None

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        raise NotImplementedError

    def refine(self, x: Floats) -> bool:
        """Become accurate at `x`, if there is a way to. True if that changed anything."""
        return False

    def rough_hessian(self, x: Floats) -> Floats:
        return quasi_newton.rough_hessian(self, x)

    def curvature(self, x: Floats, rough: Floats) -> tuple[Floats, Floats]:
        """The Hessian, and the effects' slopes. A rough Hessian sets the scale of differences."""
        with np.errstate(divide="ignore"):
            scales = np.minimum(3 / np.sqrt(np.abs(np.diag(rough))), np.maximum(1, np.abs(x)))

        def gradient_and_effects(at: Floats) -> Floats:
            value, gradient = self(at)
            return np.append(gradient, self.effects) + (0 if np.isfinite(value) else np.nan)

        steps, central = self.precision * scales, self.objective.rows <= _MANY_ROWS
        jacobian = quasi_newton.differences(gradient_and_effects, x, steps, central=central)
        found, level = jacobian[: x.size], np.abs(np.diag(jacobian)) < _LEVEL
        # Along a parameter that has run to its boundary, the others' slopes change by noise alone.
        found[:, level] = found[level].T
        return (found + found.T) / 2, jacobian[x.size :]

    @property
    def precision(self) -> float:
        """How near, in standard errors, the gradient can lead to the optimum."""
        return 0.01

    def conditional_axes(self) -> Floats:
        """Columns whose outer products give each row's effects their conditional covariance."""
        raise NotImplementedError

    def _derivatives(
        self,
        predictors: Mapping[str, Floats],
        wanted: Sequence[tuple[int, ...]],
        rows: slice = slice(0, None),
    ) -> RowDerivatives:
        """For these rows, which run along the predictors' last axis."""
        order = max(map(len, wanted))
        found = self._by_row(lambda own: [own[key] for key in wanted], order, predictors, rows)
        return dict(zip(wanted, found, strict=True))

    def _by_row(
        self,
        outputs: Callable[[RowFormulas], Sequence[Expression]],
        order: int,
        inputs: Mapping[str, Floats],
        rows: slice,
    ) -> Floats:
        """Any `outputs` that are made of a row's log density and its derivatives up to `order`."""

        def evaluated(objective: Objective, own: Mapping[str, Floats], at: slice | Ints) -> Floats:
            listed = index_tuples(len(objective.linear.names), order)
            formulas = dict(zip(listed, objective.row_formulas(order), strict=True))
            fixed = {name: values[at] for name, values in objective.fixed_inputs.items()}
            return evaluate(outputs(formulas), {**own, **fixed})

        # The last formula is the cheap one, so it is quicker to overwrite some rows than to skip.
        *others, (last, _) = self.objective.choices
        found = evaluated(last, inputs, rows)
        for objective, taking in others:
            taking = taking[(taking >= rows.start) & (taking < rows.start + found.shape[-1])]
            places = taking - rows.start
            own = {n: v if v.shape[-1] == 1 else v[..., places] for n, v in inputs.items()}
            found[..., places] = evaluated(objective, own, taking)
        return found

    def _gradient(self, by_predictor: Sequence[Floats], by_factor: Sequence[Floats]) -> Floats:
        """From the derivatives with respect to each row's predictors, and each block's factor."""
        gradient = self.objective.linear.transposed(by_predictor, self.size)
        for block, slopes in zip(self.blocks, by_factor, strict=True):
            gradient[block.parameters] = np.tensordot(block.basis, slopes, 2)
        return gradient
