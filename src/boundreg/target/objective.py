"""Sums of a formula over rows, as functions of a parameter vector."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, reduce
from itertools import compress

import numpy as np

from boundreg.arrays import Floats, Ints, summed
from boundreg.numerics import derivatives, low_rank
from boundreg.numerics.assembler import assemble
from boundreg.numerics.coded import Coded, held_arrays
from boundreg.numerics.evaluate import evaluate, evaluate_one
from boundreg.numerics.expression import ZERO, Expression, hoist, in_order, variable
from boundreg.numerics.functions import round_kinks, where, where_needed
from boundreg.numerics.machine import INSTRUCTION, padded, workspace
from boundreg.numerics.threads import in_parallel, slices
from boundreg.target.low_rank import row_matrices, summed_derivatives
from boundreg.target.term import RowSum, RowSums, fill_second_orders, fill_values

_ROWS_IN_A_LOOK = 2_000
_ROWS_IN_A_PIECE, _MOST_PIECES = 12_500, 16
_ROWS_IN_A_PRODUCT = 2_560
# Merging pays where it leaves less than this share of the rows.
_MERGED_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Linear:
    """The map from parameters to linear predictors, as `Term` describes it. Rows are padded."""

    names: tuple[str, ...]
    # The predictors that are the same in every row.
    constant: frozenset[str]
    design: Floats
    owners: Ints
    positions: Ints
    group_values: Floats
    group_owners: Ints
    group_positions: Ints
    # What a likelihood adds to the design's first rows, to put controls on their asymptote.
    limits: Floats | None = None

    @staticmethod
    def dense(
        names: tuple[str, ...],
        constant: frozenset[str],
        design: Floats,
        owners: Sequence[int],
        positions: Sequence[int],
    ) -> "Linear":
        none = np.empty((0, design.shape[1]))
        whose, where, nobody = (np.array(x, dtype=np.int64) for x in (owners, positions, ()))
        return Linear(names, constant, design, whose, where, none, nobody, none.astype(np.int64))

    def take(self, rows: Ints) -> "Linear":
        arrays = ("design", "group_values", "group_positions")
        return replace(self, **{name: getattr(self, name).take(pad(rows), 1) for name in arrays})

    @property
    def for_kernels(self) -> "Linear":
        # Nothing caches itself: that cycle would hold its arrays until a garbage collection.
        return self._coded_as_groups or self

    @cached_property
    def _coded_as_groups(self) -> "Linear | None":
        """Kernels read the columns of a `Coded` design as they read group effects."""
        if not isinstance(design := self.design, Coded):
            return None
        return replace(
            self,
            design=np.ascontiguousarray(design.dense),
            owners=self.owners[design.places],
            positions=self.positions[design.places],
            group_values=np.vstack([design.values, self.group_values]),
            group_owners=np.append(self.owners[design.codes[:, 0]], self.group_owners),
            group_positions=np.vstack([self.positions[design.codes], self.group_positions]),
        )

    def rows_of(self, predictor: int) -> slice:
        """The design's rows that belong to a predictor."""
        return slice(*np.searchsorted(self.owners, [predictor, predictor + 1]))

    def predictors(self, x: Floats, rows: int) -> dict[str, Floats]:
        """Each linear predictor, for each leading index of `x`. A constant one has one element."""
        found = {}
        for k, name in enumerate(self.names):
            own, width = self.rows_of(k), 1 if name in self.constant else rows
            # A product for each vector, so that their number cannot affect rounding.
            vectors = x.take(self.positions[own], -1)[..., None, :]
            found[name] = (vectors @ self.design[own, :width])[..., 0, :]
            for j in np.flatnonzero(self.group_owners == k):
                found[name] += self.group_values[j, :rows] * x[..., self.group_positions[j, :rows]]
        return found

    def transposed(self, by_predictor: Sequence[Floats] | Floats, size: int) -> Floats:
        """The parameters' gradient, from each row's slopes. It leaves out group effects."""
        gradient = np.zeros(size)
        for k, slopes in enumerate(by_predictor):
            own = self.rows_of(k)
            gradient[self.positions[own]] += self.design[own, : slopes.size] @ slopes
        return gradient


@dataclass(frozen=True, eq=False)
class Objective:
    """Σ weights[i] · formula(linear predictors of row i, columns of row i)."""

    formula: Expression
    linear: Linear
    columns: Mapping[str, Floats]
    weights: Floats

    @staticmethod
    @cache
    def nothing() -> "Objective":
        linear = Linear.dense((), frozenset(), np.empty((0, 0)), (), ())
        return Objective(ZERO, linear, {}, np.empty(0))

    @property
    def rows(self) -> int:
        return self.weights.size

    @property
    def has_pools(self) -> bool:
        """Whether the predictors meet in sums, so that second derivatives have a low rank."""
        return low_rank.has_pools(self.formula)

    @property
    def has_kinks(self) -> bool:
        """Whether the gradient jumps anywhere that an optimum may sit."""
        return _rounded(self.formula) is not self.formula

    def take(self, rows: Ints, weights: Floats) -> "Objective":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Objective(self.formula, self.linear.take(rows), columns, weights)

    def sampled(self, count: int, sizes: Floats | None = None) -> tuple[Ints, Floats]:
        """Up to so many rows, with chances of their weights times their sizes, and the weights
        with which they stand for all. The same ones on every call."""
        sizes = np.ones(self.rows) if sizes is None else sizes
        # One row from each equal stretch of the total, so that no heavy row is missed.
        ends = (self.weights * sizes).cumsum()
        stretch = ends[-1] / count
        marks = stretch * (np.arange(count) + np.random.default_rng(0).random(count))
        rows, hits = np.unique(np.searchsorted(ends[:-1], marks), return_counts=True)
        return rows, stretch * hits / sizes[rows]

    def compacted(self) -> "Objective":
        """The same sum over fewer rows: identical rows merged, where a look says that it pays."""
        return self._with_unread_inputs_alike()._merged()

    def _with_unread_inputs_alike(self) -> "Objective":
        """Rows on a bound often differ only in inputs that their branch of the formula ignores.
        They borrow those from one ordinary row, which lets them merge."""
        branches, formula, tested = [], self.formula, frozenset[str]()
        ordinary = np.ones(self.rows, dtype=bool)
        while formula.operation is where and formula.arguments[0].inputs <= set(self.columns):
            condition, branch, formula = formula.arguments
            tested |= condition.inputs
            rows = ordinary & (evaluate_one(condition, self.columns) > 0)
            branches.append((np.flatnonzero(rows), tested | branch.inputs))
            ordinary &= ~rows
        if ordinary.mean() > _MERGED_SHARE or isinstance(self.linear.design, Coded):
            return self
        lender, linear = int(np.argmax(ordinary)), self.linear
        design, columns = linear.design.copy(), {n: v.copy() for n, v in self.columns.items()}
        effects = linear.group_values.copy(), linear.group_positions.copy()
        for taking, read in branches:
            unread = np.array([name not in read for name in linear.names])
            borrowing = [values for name, values in columns.items() if name not in read]
            borrowing += compress(design, unread[linear.owners])
            for array in effects:
                borrowing += compress(array, unread[linear.group_owners])
            for values in borrowing:
                values[taking] = values[lender]
        linear = replace(linear, design=design, group_values=effects[0], group_positions=effects[1])
        return Objective(self.formula, linear, columns, self.weights)

    def _merged(self) -> "Objective":
        linear = self.linear
        read = [*held_arrays(linear.design), *linear.group_values, *linear.group_positions]
        read += self.columns.values()
        look = slice(0, self.rows, -(-self.rows // _ROWS_IN_A_LOOK))
        keys = _row_keys(read, look)
        if len(np.unique(keys)) < _MERGED_SHARE * len(keys):
            whole = slice(0, self.rows)
            keys = _row_keys(read, whole)
            _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
            if all(np.array_equal(values[whole], values[first][copy_of]) for values in read):
                weights = np.bincount(copy_of, self.weights).astype(np.float64)
                return self.take(first[weights > 0], weights[weights > 0])
        kept = self.weights > 0
        return self if kept.all() else self.take(np.flatnonzero(kept), self.weights[kept])

    @property
    def choices(self) -> list[tuple["Objective", Ints]]:
        """Where the data choose between two formulas, such as an interval's probability and a
        density: each, with the rows that take it. The machine would compute both for every row."""
        return self._choices or [(self, self._all_rows)]

    @property
    def branches(self) -> tuple["Objective", "Objective"]:
        """The same sum in two parts, one for each of the `choices`."""
        parts = [part for part, _ in self._branches] or [self]
        return parts[0], parts[1] if len(parts) > 1 else Objective.nothing()

    @cached_property
    def _all_rows(self) -> Ints:
        return np.arange(self.rows)

    @cached_property
    def _choices(self) -> list[tuple["Objective", Ints]]:
        formula = self.formula
        if formula.operation is not where or not formula.arguments[0].inputs <= set(self.columns):
            return []
        chosen = evaluate_one(formula.arguments[0], self.columns) > 0
        return [
            (replace(self, formula=branch), np.flatnonzero(taken))
            for branch, taken in zip(formula.arguments[1:], (chosen, ~chosen), strict=True)
            if taken.any()
        ]

    @cached_property
    def _branches(self) -> list[tuple["Objective", Ints]]:
        parts = []
        for part, rows in self._choices:
            if _skips(part.formula):
                # Like rows share a block, so that most blocks can skip.
                rows = rows[np.argsort(self.columns[min(self.formula.arguments[0].inputs)][rows])]
            elif rows.size == self.rows:
                parts.append((part, rows))
                continue
            parts.append((part.take(rows, self.weights[rows]), rows))
        return parts

    def term(self, order: int) -> RowSum:
        linear, (_, fixed) = self.linear.for_kernels, self._split
        outputs = self.row_formulas(order)
        return RowSum(
            assemble(outputs, (*linear.names, *fixed), linear.constant),
            linear.design,
            linear.owners,
            linear.positions,
            linear.group_values,
            linear.group_owners,
            linear.group_positions,
            self._fixed_values,
            self._padded_weights,
        )

    def row_formulas(self, order: int) -> tuple[Expression, ...]:
        """The formula and its derivatives, in terms of the linear predictors and `fixed_inputs`."""
        return _derivatives(self._split[0], self.linear.names, order)

    @property
    def fixed_inputs(self) -> dict[str, Floats]:
        return dict(zip(self._split[1], self._fixed_values[:, : self.rows], strict=True))

    def by_row(self, x: Floats, order: int) -> Floats:
        """Each row's unweighted value and derivatives, as `derivatives.up_to` lists them."""
        if not self._branches:
            inputs = self.linear.predictors(x, self.rows) | self.fixed_inputs
            return evaluate(self.row_formulas(order), inputs)
        parts = [(part.by_row(x, order), rows) for part, rows in self._branches]
        found = np.empty((*parts[0][0].shape[:-1], self.rows))
        for values, rows in parts:
            found[..., rows] = values
        return found

    def value_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        if not self.rows:
            return 0.0, np.zeros(x.size)
        with np.errstate(invalid="ignore", over="ignore"):
            rows = self.by_row(x, 1) * self.weights
            return float(rows[0].sum()), self.linear.transposed(rows[1:], x.size)

    @np.errstate(invalid="ignore", over="ignore")
    def second_order_by_pools(self, x: Floats) -> tuple[float, Floats, Floats]:
        """The value, gradient and Hessian, without each row's own matrix, which grows with the
        square of the predictors. It leaves out group effects' derivatives."""
        gradient, hessian = np.zeros(x.size), np.zeros((x.size, x.size))
        if not self.rows:
            return 0.0, gradient, hessian
        linear, shape = self.linear, low_rank.second_order(self._split[0], self.linear.names)
        inputs = linear.predictors(x, self.rows) | self.fixed_inputs

        @np.errstate(invalid="ignore", over="ignore")
        def part(rows: slice) -> tuple[float, Floats, Floats]:
            own = {name: v[rows] if v.size > 1 else v for name, v in inputs.items()}
            design = linear.design[:, rows], linear.owners, self.weights[rows]
            found = evaluate(shape.formulas, own | {"": self.weights[rows]})
            return summed_derivatives(shape, found, *design)

        first, *others = slices(self.rows, _ROWS_IN_A_PRODUCT)
        shares = [others[i::_MOST_PIECES] for i in range(min(_MOST_PIECES, len(others)))]
        # The first goes alone, so that the program is built once.
        parts = [part(first), *in_parallel(lambda pieces: _added(map(part, pieces)), shares)]
        value, slopes, curvatures = _added(parts)
        np.add.at(gradient, linear.positions, slopes)
        np.add.at(hessian, np.ix_(linear.positions, linear.positions), curvatures)
        return value, gradient, hessian

    @np.errstate(invalid="ignore", over="ignore")
    def row_matrices(self, x: Floats, chosen: Sequence[int]) -> tuple[Floats, Floats]:
        """Each row's unweighted gradient and Hessian along some predictors, with the rows first."""
        shape = low_rank.second_order(self._split[0], self.linear.names)
        inputs = self.linear.predictors(x, self.rows) | self.fixed_inputs
        return row_matrices(shape, evaluate(shape.formulas, inputs), chosen)

    @property
    def _split(self) -> tuple[Expression, dict[str, Expression]]:
        return _hoisted(self.formula, self.linear.names)

    @cached_property
    def _fixed_values(self) -> Floats:
        """The parts of the formula that depend on data alone."""
        if not (formulas := list(self._split[1].values())):
            return np.empty((0, padded(self.rows)))
        columns = {name: pad(values) for name, values in self.columns.items()}
        return np.ascontiguousarray(evaluate(formulas, columns))

    @cached_property
    def _padded_weights(self) -> Floats:
        return np.concatenate([self.weights, np.zeros(padded(self.rows) - self.rows)])


@dataclass(frozen=True, eq=False)
class Density:
    """A log density over `size` unconstrained parameters."""

    size: int
    likelihood: Objective
    prior: Objective
    # False for a caller that writes other data into the likelihood's term.
    by_branch: bool = True
    # With pools: to the parameters, from the coordinates in which an ascent's steps are damped.
    basis: Floats | None = None

    @property
    def has_pools(self) -> bool:
        """Whether second derivatives are to come from `second_order`, and not from `terms`."""
        return self.likelihood.has_pools

    def terms(self, order: int) -> RowSums:
        """What the kernels need. Each thread needs its own."""
        whole = self.likelihood
        parts = (*(whole.branches if self.by_branch else (whole, Objective.nothing())), self.prior)
        first, second, prior = (part.term(order) for part in parts)
        return RowSums(*_with_room(first), *_with_room(second), *_with_room(prior))

    def cost(self, order: int) -> int:
        """Rows times instructions, in one pass over the likelihood."""
        terms = self.terms(order)
        parts = terms.likelihood, terms.branch
        return sum(part.weights.size * part.program.row_code.size for part in parts) // INSTRUCTION

    def values(self, points: Floats) -> Floats:
        """At each row of `points`."""
        found = np.empty(len(points))
        fill_values(self.terms(0), np.ascontiguousarray(points), found)
        return found

    def second_orders(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """`second_order` at each row of `points`, with the points shared among threads."""
        self.terms(2)  # built once, before the threads all ask for it
        pieces = slices(len(points), max(_ROWS_IN_A_PIECE // self.likelihood.rows, 1))
        parts = in_parallel(lambda some: _second_orders(self.terms(2), points[some]), pieces)
        values, gradients, hessians = map(np.concatenate, zip(*parts, strict=True))
        return values, gradients, hessians

    def second_order(self, x: Floats) -> tuple[float, Floats, Floats]:
        """The value, gradient and Hessian, with the rows shared among threads."""
        if self.has_pools:
            parts = [part.second_order_by_pools(x) for part in (self.likelihood, self.prior)]
            value, gradient, hessian = _added(parts)
            return value if value < np.inf else -np.inf, gradient, hessian

        def part(rows: slice) -> tuple[float, Floats, Floats]:
            terms = self.terms(2)
            terms = terms._replace(
                likelihood=terms.likelihood._replace(start=rows.start, stop=rows.stop),
                branch=terms.branch._replace(start=rows.start, stop=rows.stop),
                prior=terms.prior._replace(stop=0) if rows.start else terms.prior,
            )
            values, gradients, hessians = _second_orders(terms, x[None])
            return float(values[0]), gradients[0], hessians[0]

        self.terms(2)  # built once, before the threads all ask for it
        rows = padded(self.likelihood.rows)
        pieces = slices(rows, padded(max(min(_ROWS_IN_A_PIECE, rows // 2), rows // _MOST_PIECES)))
        return _added(in_parallel(part, pieces))

    def rounded(self, softness: float) -> "Density":
        """A smooth density that tends to this one as `softness` goes to 0."""
        whole = self.likelihood
        if not whole.has_kinks:
            return self
        formula = _rounded(whole.formula)
        columns = {**whole.columns, "softness": np.full(whole.rows, softness)}
        return replace(self, likelihood=replace(whole, formula=formula, columns=columns))

    def thinned(self, most_rows: int) -> "Density":
        """An approximation from a sample of the rows, for a rough search."""
        whole = self.likelihood
        if whole.rows <= most_rows:
            return self
        return replace(self, likelihood=whole.take(*whole.sampled(most_rows)))


def _second_orders(terms: RowSums, points: Floats) -> tuple[Floats, Floats, Floats]:
    count, size = points.shape
    found = np.empty(count), np.empty((count, size)), np.empty((count, size, size))
    fill_second_orders(terms, np.ascontiguousarray(points), *found)
    return found


def _added(parts: Iterable[tuple[float, Floats, Floats]]) -> tuple[float, Floats, Floats]:
    return reduce(lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]), parts)


def _with_room(term: RowSum) -> tuple[RowSum, Floats]:
    return term, workspace(term.program)


def pad(values: np.ndarray) -> np.ndarray:
    """Repeat the last row up to a whole vector, so that the padding is as valid as the data."""
    extra = padded(values.shape[-1]) - values.shape[-1]
    return np.concatenate([values, *[values[..., -1:]] * extra], axis=-1) if extra else values


def _row_keys(arrays: Sequence[np.ndarray], rows: slice) -> Floats:
    return summed(np.sqrt(np.pi + number) * values[rows] for number, values in enumerate(arrays))


@lru_cache(maxsize=64)
def _skips(formula: Expression) -> bool:
    return any(node.operation is where_needed for node in in_order([formula]))


@lru_cache(maxsize=64)
def _rounded(formula: Expression) -> Expression:
    return round_kinks(formula, variable("softness"))


@lru_cache(maxsize=256)
def _hoisted(
    formula: Expression, names: tuple[str, ...]
) -> tuple[Expression, dict[str, Expression]]:
    (changing,), fixed = hoist([formula], names)
    return changing, fixed


@lru_cache(maxsize=256)
def _derivatives(formula: Expression, names: tuple[str, ...], order: int) -> tuple[Expression, ...]:
    return tuple(derivatives.up_to(formula, names, order))
