"""The Laplace approximation to the marginal likelihood, with its exact gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from boundreg.arrays import Floats, Ints, summed
from boundreg.inference.marginal import Block, Marginal
from boundreg.inference.sparse import SparseSystem
from boundreg.model.objective import Objective
from boundreg.numerics.compile import kernel

_MOST_STEPS = 100
_SETTLED = 1e-12
# The longest move of a standard effect in one step.
_REACH = 1.0
# Up to this many effects outside the largest block, their conditional covariance is kept exactly.
_MOST_EXACT_AXES = 300
_AXIS_ELEMENTS = 20_000_000

_Rows = dict[tuple[int, ...], Floats]


@dataclass(frozen=True)
class _Pair:
    """Where two blocks meet: each combination of their levels that some row has is a cell."""

    first: Block
    second: Block
    cells: Ints
    # The effects that each entry (cell, first's column, second's column) joins.
    rows: Ints
    columns: Ints

    @property
    def owners(self) -> tuple[int, ...]:
        return _key(self.first.owner, self.second.owner)

    def sums(self, weights: Floats) -> Floats:
        """For each cell, the weighted sum over its rows of the two blocks' values' products."""
        if len(self.rows) == 1:
            return ((self.first.values * weights) @ self.second.values.T)[None]
        sums = np.zeros(self.rows.shape)
        _sum_cells(self.cells, self.first.values, self.second.values, weights, sums)
        return sums

    def add_forms(self, matrices: Floats, out: Floats) -> None:
        """The transpose of `sums`: each row gains its cell's matrix, between its values."""
        if len(self.rows) == 1:
            out += np.einsum("ar,ar->r", matrices[0] @ self.second.values, self.first.values)
        else:
            _spread_cells(self.cells, self.first.values, self.second.values, matrices, out)


def _pair(first: Block, second: Block) -> _Pair:
    if first is second:
        cells, levels = first.codes, (np.arange(first.levels),) * 2
    else:
        keys, cells = np.unique(first.codes * second.levels + second.codes, return_inverse=True)
        levels = np.divmod(keys, second.levels)
    rows, columns = (
        block.by_level(np.arange(block.effects.stop))[own]
        for block, own in zip((first, second), levels, strict=True)
    )
    return _Pair(first, second, cells, *np.broadcast_arrays(rows[:, :, None], columns[:, None, :]))


def _key(*predictors: int) -> tuple[int, ...]:
    return tuple(sorted(predictors))


class Laplace(Marginal):
    def __init__(self, objective: Objective, blocks: Sequence[Block]) -> None:
        super().__init__(objective, blocks)
        self._pairs = [_pair(*two) for two in combinations_with_replacement(blocks, 2)]
        rows = np.concatenate([pair.rows.ravel() for pair in self._pairs])
        columns = np.concatenate([pair.columns.ravel() for pair in self._pairs])
        self._system = SparseSystem(rows, columns, self.effects.size)
        ends = np.cumsum([pair.rows.size for pair in self._pairs])[:-1]
        self._places = [
            places.reshape(pair.rows.shape)
            for pair, places in zip(self._pairs, np.split(self._system.places, ends), strict=True)
        ]
        self._owners = sorted({block.owner for block in blocks})
        self._owner_pairs = [_key(*two) for two in combinations_with_replacement(self._owners, 2)]
        # The linear predictors and the rows' derivatives at the last mode, if one was found.
        self._last: tuple[dict[str, Floats], _Rows] | None = None

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        self._factors = {block: block.factor(x) for block in self.blocks}
        self._fixed = self.objective.linear.predictors(x, self.objective.rows)
        with np.errstate(invalid="ignore", over="ignore"):
            value = self._find_mode()
            if value == -np.inf:
                return value, np.zeros(x.size)
            return value - self._system.log_determinant / 2, self._total_gradient()

    def _shifts(self, effects: Floats) -> dict[int, Floats]:
        """What standard effects add to each linear predictor that has any."""
        shifts: dict[int, Floats] = {}
        for block in self.blocks:
            shift = block.to_rows(block.by_level(effects) @ self._factors[block].T)
            shifts[block.owner] = shifts[block.owner] + shift if block.owner in shifts else shift
        return shifts

    def _gathered(self, by_owner: dict[int, Floats]) -> Floats:
        """The transpose of `_shifts`."""
        parts = [b.from_rows(by_owner[b.owner]) @ self._factors[b] for b in self.blocks]
        return np.concatenate([part.ravel() for part in parts])

    def _predictors(self, effects: Floats) -> dict[str, Floats]:
        names, shifts = self.objective.linear.names, self._shifts(effects)
        return self._fixed | {
            names[k]: shift + self._fixed[names[k]] for k, shift in shifts.items()
        }

    def _predicted_mode(self) -> Floats:
        """The mode if each row's log density were the parabola that it was at the last one."""
        if self._last is None:
            return self.effects
        (before, rows), now = self._last, self._predictors(self.effects)
        names = self.objective.linear.names
        moves = {k: now[names[k]] - before[names[k]] for k in self._owners}
        slopes = {k: rows[k,] + summed(rows[_key(k, m)] * moves[m] for m in moves) for k in moves}
        gradient = self._gathered(slopes) - self.effects
        step = self._system.solve(gradient)
        if gradient @ step > 1:
            step = self._system.solve(gradient) if self._factorise(rows) else 0 * step
        return self.effects + step

    def _rows(self, effects: Floats, wanted: Sequence[tuple[int, ...]]) -> _Rows:
        inputs = self._predictors(effects) | self.objective.fixed_inputs
        rows = self._derivatives(inputs, wanted)
        for values in rows.values():
            values *= self.objective.weights
        return rows

    def _joint(self, effects: Floats) -> tuple[float, _Rows]:
        rows = self._rows(effects, [(), *((k,) for k in self._owners), *self._owner_pairs])
        return float(rows[()].sum() - effects @ effects / 2), rows

    def _find_mode(self) -> float:
        """Newton's method. It leaves the curvature at the mode factorised."""
        effects, warm, self._last = self._predicted_mode(), self._last is not None, None
        value, rows = self._joint(effects)
        if not np.isfinite(value):
            value, rows = self._joint(effects := np.zeros(effects.size))
        previous = 3 * effects.size if warm else 0.0
        for _ in range(_MOST_STEPS if np.isfinite(value) else 0):
            gradient = self._gathered({k: rows[k,] for k in self._owners}) - effects
            step = self._system.solve(gradient)
            # An earlier factorisation serves for as long as it closes in quickly.
            if not _SETTLED < gradient @ step < previous / 300:
                if not (concave := self._factorise(rows)) and not self._factorise(
                    self._concave_part(rows)
                ):
                    break
                step = self._system.solve(gradient)
                if concave and (
                    gradient @ step < _SETTLED or 0 < previous / 2 < gradient @ step < 1e-8
                ):
                    self.effects, self._last = effects, (self._predictors(effects), rows)
                    return value
            # A few groups on level ground would leap, and the line search would slow all others.
            if gradient @ (shorter := np.clip(step, -_REACH, _REACH)) > 0:
                step = shorter
            remaining = float(gradient @ step)
            for length in 0.4 ** np.arange(25):
                reached, rows = self._joint(effects + length * step)
                if reached >= value + 0.05 * length * remaining - 1e-8 - 1e-13 * abs(value):
                    break
            else:
                break
            effects, value, previous = effects + length * step, reached, remaining
        return -np.inf

    def _concave_part(self, rows: _Rows) -> _Rows:
        return {key: -np.abs(rows[key]) * (key[0] == key[1]) for key in self._owner_pairs}

    def _factorise(self, rows: _Rows) -> bool:
        self._sums = []
        for pair, places in zip(self._pairs, self._places, strict=True):
            sums = pair.sums(rows[pair.owners])
            factors = self._factors[pair.first], self._factors[pair.second]
            self._system.entries[places] = -_sandwich(factors[0].T, sums, factors[1])
            self._sums.append(sums)
        self._system.entries[self._system.diagonal] += 1
        return self._system.factorise()

    def _total_gradient(self) -> Floats:
        """The determinant depends on the parameters directly, and through the mode."""
        every = range(len(self.objective.linear.names))
        wanted = [(m,) for m in every] + [_key(k, m) for k in self._owners for m in every]
        wanted += [_key(*pair, m) for pair in self._owner_pairs for m in every]
        rows = self._rows(self.effects, list(dict.fromkeys(wanted)))
        variances, by_factor = self._conditional_variances()
        tilts = [
            summed(rows[_key(*pair, m)] * v for pair, v in variances.items()) / 2 for m in every
        ]
        drift = self._system.solve(self._gathered(dict(enumerate(tilts))))
        shifts = self._shifts(drift)
        slopes = [
            rows[m,] + tilts[m] + summed(rows[_key(k, m)] * shift for k, shift in shifts.items())
            for m in every
        ]
        for block in self.blocks:
            by_factor[block] += block.from_rows(slopes[block.owner]).T @ block.by_level(
                self.effects
            )
            by_factor[block] += block.from_rows(rows[block.owner,]).T @ block.by_level(drift)
        return self._gradient(slopes, list(by_factor.values()))

    def _conditional_variances(self) -> tuple[_Rows, dict[Block, Floats]]:
        """The covariances of each row's predictors, both orders of a pair added together; and
        the determinant's direct share of the gradient with respect to each factor."""
        inverse = self._system.inverse_entries()
        variances = {pair: np.zeros(self.objective.rows) for pair in self._owner_pairs}
        by_factor = {key: np.zeros_like(factor) for key, factor in self._factors.items()}
        for pair, places, sums in zip(self._pairs, self._places, self._sums, strict=True):
            first, second = self._factors[pair.first], self._factors[pair.second]
            both = pair.first is not pair.second
            covariances = _sandwich(first, inverse[places], second.T) * (1 + both)
            pair.add_forms(covariances, variances[pair.owners])
            with_second = _sandwich(np.eye(len(first)), sums, second)
            by_factor[pair.first] += np.tensordot(with_second, inverse[places], ((0, 2), (0, 2)))
            if both:
                with_first = _sandwich(first.T, sums, np.eye(len(second)))
                by_factor[pair.second] += np.tensordot(
                    with_first, inverse[places], ((0, 1), (0, 1))
                )
        return variances, by_factor

    def conditional_axes(self) -> Floats:
        size, last = self.effects.size, self.blocks[-1]
        others = last.effects.start
        if others > _MOST_EXACT_AXES:
            count = int(np.clip(_AXIS_ELEMENTS // size, 50, 400))
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, size))
            return np.array([self._system.correlate(row) for row in signs]).T / np.sqrt(count)
        # Given the others, the last block's levels are independent. No row has two of them, so
        # one axis can move them all.
        axes = np.zeros((size, others + len(last.values)))
        for j in range(others):
            axes[:, j] = self._system.solve(np.eye(1, size, j)[0])
        root = np.linalg.cholesky(axes[:others, :others])
        axes[:, :others] = np.linalg.solve(root, axes[:, :others].T).T
        precisions = self._system.entries[self._places[-1]]
        last.by_level(axes)[:, :, others:] = np.linalg.cholesky(np.linalg.inv(precisions))
        return axes


def _sandwich(left: Floats, cells: Floats, right: Floats) -> Floats:
    """left @ cell @ right for every cell. Matrix products are slow for many 1 × 1 cells."""
    return cells * (left * right) if cells[0].size == 1 else left @ cells @ right


@kernel
def _sum_cells(cells: Ints, first: Floats, second: Floats, weights: Floats, sums: Floats) -> None:
    for a in range(first.shape[0]):
        for b in range(second.shape[0]):
            for i in range(cells.size):
                sums[cells[i], a, b] += weights[i] * first[a, i] * second[b, i]


@kernel
def _spread_cells(cells: Ints, first: Floats, second: Floats, forms: Floats, out: Floats) -> None:
    for a in range(first.shape[0]):
        for b in range(second.shape[0]):
            for i in range(cells.size):
                out[i] += forms[cells[i], a, b] * first[a, i] * second[b, i]
