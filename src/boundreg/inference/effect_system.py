"""The effects' precision matrix, where each row's log density is a parabola in its predictors.

With Z the map from standard effects to predictors and C the rows' second derivatives, the
precision is H = Q − Zᵀ C Z. The prior's Q is the identity, but for blocks with a precision root.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference.bordered import BorderedSystem
from boundreg.inference.level_prior import LevelPrior
from boundreg.inference.marginal import Block, RowDerivatives, ascending
from boundreg.inference.sparse import Pattern, SparseSystem, SymmetricSystem
from boundreg.numerics.compile import kernel

_AXIS_ELEMENTS = 10_000_000
_FEWEST_RANDOM_AXES, _MOST_RANDOM_AXES = 50, 400
# So many effects cost little even if every pair of them is joined.
_FEW_EFFECTS = 100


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
        return ascending(self.first.owner, self.second.owner)

    @cached_property
    def _shared(self) -> tuple[Ints | slice, Floats, Floats]:
        """For blocks of one level: the rows that both reach, and their values there."""
        first, second = self.first.reached, self.second.reached
        if self.first is self.second:
            return *first, first[1]
        if isinstance(first[0], slice) and isinstance(second[0], slice):
            return first[0], first[1], second[1]
        every = np.arange(self.cells.size)
        rows = np.intersect1d(every[first[0]], every[second[0]], assume_unique=True)
        return rows, self.first.values[:, rows], self.second.values[:, rows]

    @property
    def meets(self) -> bool:
        """The curves of two levels of a `by` factor have no row in common."""
        return len(self.rows) > 1 or self.first is self.second or bool(self._shared[1].size)

    def sums(self, weights: Floats) -> Floats:
        """For each cell, the weighted sum over its rows of the two blocks' values' products."""
        if len(self.rows) == 1:
            rows, first, second = self._shared
            return ((first * weights[rows]) @ second.T)[None]
        sums = np.zeros(self.rows.shape)
        _sum_cells(self.cells, self.first.values, self.second.values, weights, sums)
        return sums

    def add_forms(self, matrices: Floats, out: Floats) -> None:
        """The transpose of `sums`: each row gains its cell's matrix, between its values."""
        if len(self.rows) == 1:
            rows, first, second = self._shared
            out[rows] += np.einsum("ar,ar->r", matrices[0] @ second, first)
        else:
            _spread_cells(self.cells, self.first.values, self.second.values, matrices, out)


def _pair(first: Block, second: Block) -> _Pair:
    if first is second:
        cells, levels = first.codes, (np.arange(first.levels),) * 2
    elif first.levels == second.levels == 1:
        cells, levels = first.codes, (np.zeros(1, np.int64),) * 2
    else:
        keys, cells = np.unique(first.codes * second.levels + second.codes, return_inverse=True)
        levels = np.divmod(keys, second.levels)
    rows, columns = (
        block.by_level(np.arange(block.effects.stop))[own]
        for block, own in zip((first, second), levels, strict=True)
    )
    return _Pair(first, second, cells, *np.broadcast_arrays(rows[:, :, None], columns[:, None, :]))


class EffectSystem:
    """Call `move_to` with the parameters, then `factorise` with the rows' second derivatives."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks, self._size = blocks, blocks[-1].effects.stop
        self._pairs = [_pair(*two) for two in combinations_with_replacement(blocks, 2)]
        self._pairs = [pair for pair in self._pairs if pair.meets]
        self._priors = [LevelPrior(block) for block in blocks if block.root]
        parts: list[_Pair | LevelPrior] = [*self._pairs, *self._priors]
        rows = np.concatenate([part.rows.ravel() for part in parts])
        columns = np.concatenate([part.columns.ravel() for part in parts])
        self.matrix = _system(Pattern.of(rows, columns, self._size), blocks)
        ends = np.cumsum([part.rows.size for part in parts])[:-1]
        places = [
            own.reshape(part.rows.shape)
            for part, own in zip(parts, np.split(self.matrix.pattern.places, ends), strict=True)
        ]
        self._places, self._prior_places = places[: len(self._pairs)], places[len(self._pairs) :]
        # Which effects are independent beforehand.
        self.independent = np.ones(self._size, bool)
        for prior in self._priors:
            self.independent[prior.block.effects] = False
        # The linear predictors that have effects, and their pairs.
        self.owners = sorted({block.owner for block in blocks})
        self.owner_pairs = [ascending(*p) for p in combinations_with_replacement(self.owners, 2)]

    def move_to(self, x: Floats) -> None:
        self._factors = {block: block.factor(x) for block in self._blocks}
        for prior in self._priors:
            prior.move_to(x)

    def restoring(self, effects: Floats) -> Floats:
        """Q times the effects: the prior's pull towards zero."""
        pulls = effects.copy()
        for prior in self._priors:
            pulls[prior.block.effects] = prior.times(effects)
        return pulls

    @property
    def log_determinant(self) -> float:
        """log det H − log det Q."""
        return self.matrix.log_determinant - sum(prior.log_determinant for prior in self._priors)

    def add_prior_slopes(self, gradient: Floats, effects: Floats, drift: Floats) -> None:
        """Along the roots' parameters, after `conditional_variances`."""
        for prior, places in zip(self._priors, self._prior_places, strict=True):
            gradient[prior.block.dependence] = prior.gradient(effects, drift, self._inverse[places])

    def shifts(self, effects: Floats) -> dict[int, Floats]:
        """What standard effects add to each linear predictor that has any."""
        shifts = {owner: np.zeros(self._blocks[0].codes.size) for owner in self.owners}
        for block in self._blocks:
            block.add_to_rows(block.by_level(effects) @ self._factors[block].T, shifts[block.owner])
        return shifts

    def gathered(self, by_owner: dict[int, Floats]) -> Floats:
        """The transpose of `shifts`."""
        parts = [b.from_rows(by_owner[b.owner]) @ self._factors[b] for b in self._blocks]
        return np.concatenate([part.ravel() for part in parts])

    def factorise(self, rows: RowDerivatives) -> bool:
        """Whether the precision is positive definite."""
        self._sums, self.matrix.entries[:] = [], 0.0
        for pair, places in zip(self._pairs, self._places, strict=True):
            sums = pair.sums(rows[pair.owners])
            factors = self._factors[pair.first], self._factors[pair.second]
            self.matrix.entries[places] = -_sandwich(factors[0].T, sums, factors[1])
            self._sums.append(sums)
        self.matrix.entries[self.matrix.diagonal] += self.independent
        for prior, places in zip(self._priors, self._prior_places, strict=True):
            self.matrix.entries[places] += prior.entries[:, None]
        return self.matrix.factorise()

    def conditional_variances(self) -> tuple[RowDerivatives, dict[Block, Floats]]:
        """Each row's V = Z H⁻¹ Zᵀ, both orders of a pair added together; and each factor's part of
        −½ d log det H = tr(H⁻¹ Zᵀ C dZ). Both need H⁻¹ only where H has entries."""
        inverse = self._inverse = self.matrix.inverse_entries()
        variances = {pair: np.zeros(self._blocks[0].codes.size) for pair in self.owner_pairs}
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

    def level_covariances(self) -> Floats:
        """Where the blocks share one grouping: (levels, effects of a level, effects of a level)."""
        inverse, parts = self.matrix.inverse_entries(), {}
        for pair, places in zip(self._pairs, self._places, strict=True):
            parts[pair.first, pair.second] = inverse[places]
            parts[pair.second, pair.first] = inverse[places].transpose(0, 2, 1)
        return np.block([[parts[a, b] for b in self._blocks] for a in self._blocks])

    def conditional_axes(self) -> Floats:
        size, last = self._size, self._blocks[-1]
        others, own = _exact_axes(self._blocks)
        if count := _random_axes(self._blocks):
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, size)).T
            return self.matrix.correlate(signs / np.sqrt(count))
        axes = np.zeros((size, others + own))
        for j in range(others):
            axes[:, j] = self.matrix.solve(np.eye(1, size, j)[0])
        root = np.linalg.cholesky(axes[:others, :others])
        axes[:, :others] = np.linalg.solve(root, axes[:, :others].T).T
        if last.root is None:
            # Given the others, the last block's levels are independent. No row has two of them, so
            # one axis can move them all.
            precisions = self.matrix.entries[self._places[-1]]
            last.by_level(axes)[:, :, others:] = np.linalg.cholesky(np.linalg.inv(precisions))
        elif own:
            axes[last.effects, others:] = self._chain_axes(axes[:, :others])
        return axes

    def _chain_axes(self, explained: Floats) -> Floats:
        """Two axes that give the last block its variances and its neighbours' covariances.

        Each level is a vector as long as its SD, turned from the last by arccos(correlation).
        """
        prior, places = self._priors[-1], self._prior_places[-1][:, 0]
        rows, columns = prior.rows[:, 0], prior.columns[:, 0]
        left = self.matrix.inverse_entries()[places]
        left -= np.einsum("ea,ea->e", explained[rows], explained[columns])
        sds, cosines, link = np.zeros(self._size), np.zeros(self._size), rows != columns
        sds[rows[~link]] = np.sqrt(np.maximum(left[~link], 1e-300))
        cosines[columns[link]] = left[link] / (sds[rows[link]] * sds[columns[link]])
        angles = np.arccos(np.clip(cosines, -1, 1)).cumsum()
        return (sds * [np.cos(angles), np.sin(angles)]).T[prior.block.effects]


def _system(pattern: Pattern, blocks: Sequence[Block]) -> SymmetricSystem:
    """Dense algebra where eliminating the last block joins most pairs of the other effects."""
    filled = 0 < pattern.border**2 / 10 <= crossed_entries(blocks)
    return (BorderedSystem if filled else SparseSystem)(pattern)


def axis_count(blocks: Sequence[Block]) -> int:
    """The number of columns of `conditional_axes`."""
    return _random_axes(blocks) or sum(_exact_axes(blocks))


def _exact_axes(blocks: Sequence[Block]) -> tuple[int, int]:
    """How many effects need an axis each, and how many axes the rest can share."""
    last = blocks[-1]
    if last.root is None:
        return last.effects.start, len(last.values)
    is_chain = last.root.is_chain and last.root.parameters and len(last.values) == 1
    return (last.effects.start, 2) if is_chain else (last.effects.stop, 0)


def _random_axes(blocks: Sequence[Block]) -> int:
    """How many random axes stand in for the exact ones; 0 if those are few enough."""
    size = blocks[-1].effects.stop
    count = int(np.clip(_AXIS_ELEMENTS // size, _FEWEST_RANDOM_AXES, _MOST_RANDOM_AXES))
    return count if _exact_axes(blocks)[0] > count else 0


def crossed_entries(blocks: Sequence[Block]) -> int:
    """About the most entries that crossing adds to the precision's factor.

    Eliminating the largest block joins the levels of another that share one of its levels. Their
    factor lies within the band that a breadth-first order leaves.
    """
    last, total = blocks[-1], 0
    for block in blocks[:-1]:
        size = block.levels * len(block.values)
        if size <= _FEW_EFFECTS:
            total += size**2 // 2
            continue
        from scipy.sparse import csgraph, csr_array

        ends, shape = (block.codes, block.levels + last.codes), (block.levels + last.levels,) * 2
        order = csgraph.reverse_cuthill_mckee(csr_array((np.ones(last.codes.size), ends), shape))
        ranks = np.argsort(order[order < block.levels])
        lowest, reach = np.full(last.levels, block.levels), ranks.copy()
        np.minimum.at(lowest, last.codes, ranks[block.codes])
        np.minimum.at(reach, block.codes, lowest[last.codes])
        total += int((ranks - reach).sum()) * len(block.values) ** 2
    return total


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
