"""Weighted averages over rows, of what the model predicts when some variables are set."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.analysis.pieces import PIECE
from boundreg.analysis.prediction.quadrature import Inputs
from boundreg.analysis.prediction.scenarios import Scenario, new_table
from boundreg.arrays import Flags, Floats, Ints, summed
from boundreg.design.columns import factorize, name_rows, read_column
from boundreg.design.tables import find_column, respelt
from boundreg.errors import InputError, one_of, warn
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.threads import in_parallel, slices
from boundreg.progress import counting

# Rows are summed in this many runs, however many threads there are.
_RUNS = 16
# The cells of a design that are built at once.
_CELLS = 4_000_000


def sum_over_rows(rows: int, width: int, work: Callable[[slice], Floats]) -> Floats:
    """The sum of `work` on pieces of the rows. It holds `width` values for each row."""
    pieces = slices(rows, PIECE // width)
    with counting(work, len(pieces)) as counted:

        def run(first: int) -> Floats:
            return summed(map(counted, pieces[first::_RUNS]))

        return summed(in_parallel(run, range(min(_RUNS, len(pieces)))))


def average_over_rows(weights: Floats, points: int, work: Callable[[slice], Floats]) -> Floats:
    """The weighted average of `work`'s arrays, (..., rows, points), over all the rows."""
    total = sum_over_rows(len(weights), points, lambda rows: weights[rows] @ work(rows))
    return total / weights.sum()


@dataclass(frozen=True)
class Cohort:
    """The rows to average over, with the columns that a question needs."""

    model: Model
    frame: pd.DataFrame
    weights: Floats
    # The components that the question reads.
    components: Collection[str]
    # With None, groups that the frame names are known.
    groups: str | None = "population"
    # The same in every row, where the question needs them.
    trials: float | None = None

    @staticmethod
    def used(model: Model, components: Collection[str]) -> "Cohort":
        """The rows that the fit used."""
        frame = model.design.frame[predictors(model, components)]
        return Cohort(model, frame, model.observed.weights, components)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Ints | Flags | slice) -> "Cohort":
        return replace(self, frame=self.frame.iloc[rows], weights=self.weights[rows])

    def setting(self, values: Mapping[str, Any]) -> "Cohort":
        frame = self.frame.copy(deep=False)
        for name, value in values.items():
            frame[name] = value
        return replace(self, frame=frame)

    def alike_in(self, names: Collection[str]) -> Ints:
        """A number for each row, which it shares with the rows that have the same such values."""
        # Columns, since a name could also be that of a level of the index.
        keys = [column for name, column in self.frame.items() if name in names]
        if not keys:
            return np.zeros(len(self), np.int64)
        return self.frame.groupby(keys, sort=False, observed=True).ngroup().to_numpy()

    def distinct(self, *apart_from: str | None) -> "Cohort":
        """The same averages from fewer rows, where the variables left out are about to be set."""
        codes = self.alike_in([name for name in self.frame if name not in apart_from])
        first = np.unique(codes, return_index=True)[1]
        weights = np.bincount(codes, self.weights).astype(np.float64)
        return replace(self, frame=self.frame.iloc[first], weights=weights)

    def crossed(self, cells: pd.DataFrame) -> "Cohort":
        """Each row once for every row of `cells`, with its values."""
        rows, places = np.divmod(np.arange(len(self) * len(cells)), len(cells))
        return self.take(rows).setting({name: own.array[places] for name, own in cells.items()})

    def scenario(self) -> Scenario:
        predictors = self.model.design.encode(self.frame, self.components)
        trials = None if self.trials is None else np.full(len(self), self.trials)
        return Scenario(self.model, predictors, self.frame.index, self.groups, trials)

    def runs(self) -> list[slice]:
        """Consecutive runs of the rows, whose designs are small."""
        read = [self.model.design.predictors[name] for name in self.components]
        columns = sum(len(p.names) + sum(len(b.columns) for b in p.blocks) for p in read)
        return slices(len(self), _CELLS // max(columns, 1))

    def parts(self) -> list["Cohort"]:
        runs = self.runs()
        return [self] if len(runs) == 1 else [self.take(rows) for rows in runs]

    def in_parts(self, average: Callable[["Cohort"], Floats]) -> Floats:
        """The `average` of all the rows, from that of each part."""
        total = self.weights.sum()
        return summed(part.weights.sum() / total * average(part) for part in self.parts())

    def average(self, quantity: Callable[[Inputs], Floats], points: Points) -> Floats:
        """At each point, the average of a quantity over the rows and the groups not known."""

        def of_part(part: Cohort) -> Floats:
            scenario = part.scenario()

            def work(rows: slice) -> Floats:
                some = scenario.take(rows)
                some.require_precision(points)
                return quantity(some.inputs(points, ("new", "population")))

            return average_over_rows(part.weights, len(points), work)

        return self.in_parts(of_part)


def predictors(model: Model, components: Collection[str] | None = None) -> list[str]:
    """The columns that these components read, by default all of them, the mean's first."""
    sides = model.design.variables
    chosen = [sides[name] for name in sides if components is None or name in components]
    return list(dict.fromkeys(name for side in chosen for name in side))


def require_predictor(model: Model, variable: str) -> None:
    names = predictors(model)
    if variable in model.design.grouping_columns and variable not in names:
        raise InputError(f"{variable!r} is a grouping of random effects: use group_effects().")
    if not names:
        raise InputError("The model has no predictors, so it has no effects. Use predict().")
    one_of("predictor", variable, names)


def factor_levels(
    model: Model, variable: str, components: Collection[str]
) -> tuple[Any, ...] | None:
    """Its levels, the reference first, unless the components that read it take it as a number."""
    read = variable in predictors(model, components)
    return (model.design.factors_of(components) if read else model.design.factors).get(variable)


def compared_levels(
    model: Model, variable: str, components: Collection[str]
) -> tuple[Any, ...] | None:
    """A factor's levels, or a number's values if it has only two: no row lies between those."""
    return factor_levels(model, variable, components) or model.design.extent(variable).pair


def cohorts(
    model: Model, data: Any, by: Sequence[str], replaced: Collection[str]
) -> Iterator[tuple[tuple[Any, ...], Cohort]]:
    """For the mean: each combination of `by` with its rows, from `data` or the rows used.

    `replaced` are variables that will be set in every row, so that `data` need not hold them.
    """
    components = model.distribution.regular_mean.inputs
    if data is None:
        table, whole = model.design.frame, Cohort.used(model, components)
        complete = np.ones(len(table), bool)
    else:
        table = new_table(model, data)
        whole, complete = _new_rows(model, table, components, replaced)
    codes, labels = np.zeros(len(table), np.int64), []
    for name in by:
        column = model.design.column(name) if data is None else _any_column(model, table, name)
        own, levels = level_numbers(column)
        complete &= own >= 0
        codes, found = pd.factorize(codes * (len(levels) + 1) + own + 1, sort=True)
        what = f"levels of {' and '.join(map(repr, by))}"
        limits.enforce(what, len(found), limits.FACTOR_LEVELS, "Bin it first.")
        labels.append((own, levels))
    kept = complete & (whole.weights > 0)
    if not kept.any():
        raise InputError("The data have no complete row with a weight above 0 to average over.")
    if not complete.all():
        warn(f"Left out of the average for missing values: {name_rows(table.index, ~complete)}.")
    for code in np.unique(codes[kept]):
        rows = np.flatnonzero(kept & (codes == code))
        group = tuple(levels[own[rows[0]]] for own, levels in labels)
        yield group, whole.take(rows).distinct(*replaced)


def _new_rows(
    model: Model, table: pd.DataFrame, components: Collection[str], replaced: Collection[str]
) -> tuple[Cohort, Flags]:
    """The table as a sample, and which of its rows have every value that it needs."""
    weights, frame = row_weights(model, table), pd.DataFrame(index=table.index)
    complete = ~np.isnan(weights)
    for name in predictors(model, components):
        if name not in replaced:
            frame[name] = (column := find_column(table, name)).array
            as_labels = isinstance(model.design.frame.dtypes[name], pd.CategoricalDtype)
            missing = read_column(column, "labels" if as_labels else "numbers").missing
            complete &= True if missing is None else ~missing
    return Cohort(model, frame, weights, components), complete


def _any_column(model: Model, table: pd.DataFrame, name: str) -> pd.Series:
    return find_column(respelt(table, [*model.design.frame.columns, str(name)]), name)


def level_numbers(series: pd.Series) -> tuple[Ints, list[Any]]:
    """Each row's place among a column's levels, or -1 where it is missing; and the levels."""
    column = read_column(series, "labels")
    present = np.ones(len(series), bool) if column.missing is None else ~column.missing
    codes = np.full(len(series), -1)
    codes[present], levels = factorize(column.values[present])
    return codes, levels


def row_weights(model: Model, table: pd.DataFrame) -> Floats:
    """New rows are weighted by the model's weight columns, where they have them."""
    weights, given = np.ones(len(table)), model.specification
    for name in (given.frequency_weights, given.sampling_weights):
        if name is not None and name in table.columns:
            values = np.asarray(read_column(find_column(table, name), "numbers").values, float)
            if (bad := (values < 0) | np.isinf(values)).any():
                rows = name_rows(table.index, bad)
                raise InputError(f"{name!r} is below 0 or infinite in {rows}. Correct those rows.")
            weights = weights * values
    return weights
