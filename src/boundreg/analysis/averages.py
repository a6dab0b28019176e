"""Weighted averages over rows, of what the model predicts when one variable is set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.analysis.blocks import PIECE
from boundreg.analysis.quadrature import expected
from boundreg.analysis.scenarios import Scenario, scenario_of
from boundreg.arrays import Floats
from boundreg.design import as_frame
from boundreg.design.columns import factorize, name_rows, read_column
from boundreg.design.tables import find_column
from boundreg.errors import InputError, one_of, warn
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.threads import in_parallel, slices

# Rows are summed in this many runs, however many threads there are.
_RUNS = 16


def average_over_rows(weights: Floats, points: int, work: Callable[[slice], Floats]) -> Floats:
    """The weighted average of `work`'s arrays, (..., rows, points), over all the rows."""
    pieces = slices(len(weights), PIECE // points)

    def run(first: int) -> Any:
        return sum(weights[rows] @ work(rows) for rows in pieces[first::_RUNS])

    return sum(in_parallel(run, range(min(_RUNS, len(pieces))))) / weights.sum()


@dataclass(frozen=True)
class Sample:
    """The rows to average over. Their groups are always the population's."""

    model: Model
    frame: pd.DataFrame
    weights: Floats

    def setting(self, variable: str, values: Any) -> Scenario:
        frame = self.frame.copy(deep=False)
        frame[variable] = values
        return scenario_of(self.model, frame, self.model.law.regular_mean.inputs, "population")

    def distinct(self, apart_from: str | None = None) -> "Sample":
        """The same averages from fewer rows, where the variable left out is about to be set."""
        columns = [name for name in self.frame.columns if name != apart_from]
        codes = np.zeros(len(self.frame), np.int64)
        if columns:
            codes = self.frame.groupby(columns, sort=False, observed=True).ngroup().to_numpy()
        first = np.unique(codes, return_index=True)[1]
        weights = np.bincount(codes, self.weights).astype(np.float64)
        return replace(self, frame=self.frame.iloc[first], weights=weights)

    def mean_at(self, variable: str, value: Any, points: Points) -> Floats:
        """The average mean on the unit interval, at each point, if every row had this value."""
        scenario, formula = self.setting(variable, value), self.model.law.regular_mean
        return average_over_rows(
            self.weights,
            len(points),
            lambda rows: expected([formula], scenario.take(rows).inputs(points))[0],
        )


def require_predictor(model: Model, variable: str) -> None:
    names = _predictor_names(model)
    if variable in model.design.grouping_columns and variable not in names:
        raise InputError(f"{variable!r} is a grouping of random effects: use group_effects().")
    if not names:
        raise InputError("The model has no predictors, so it has no effects. Use predict().")
    one_of("predictor", variable, names)


def _predictor_names(model: Model) -> list[str]:
    return list(dict.fromkeys(n for names in model.design.variables.values() for n in names))


def samples(model: Model, data: Any, by: str | None) -> Iterator[tuple[Any, Sample]]:
    """Each level of `by` with its rows, from `data` or the rows used; without `by`, all rows."""
    table = model.design.frame if data is None else as_frame(data)
    weights = model.observed.weights if data is None else _weights(model, table)
    codes, levels = np.zeros(len(table), np.int64), [None]
    if by is not None:
        codes, levels = _levels(table, by, own=data is None)
    complete = (codes >= 0) & ~np.isnan(weights)
    if data is not None:
        complete &= scenario_of(model, table, model.family.names, "population").complete()
    kept = complete & (weights > 0)
    if not kept.any():
        raise InputError("The data have no complete row with a weight above 0 to average over.")
    if not complete.all():
        warn(f"Left out of the average for missing values: {name_rows(table.index, ~complete)}.")
    frame = table[_predictor_names(model)]
    for code in np.unique(codes[kept]):
        rows = np.flatnonzero(kept & (codes == code))
        yield levels[code], Sample(model, frame.iloc[rows], weights[rows])


def _levels(table: pd.DataFrame, by: str, *, own: bool) -> tuple[Any, list[Any]]:
    if own and isinstance(by, str) and by not in table.columns:
        raise InputError(
            f"by={by!r} is not among the columns that the fit used ({', '.join(table.columns)}). "
            "Choose one of those or, in effects(), pass a table that holds it as data=."
        )
    column = read_column(find_column(table, by), "labels")
    codes, levels = factorize(column.values)
    limits.enforce(f"levels of {by!r}", len(levels), limits.FACTOR_LEVELS, "Bin it first.")
    return (codes if column.missing is None else np.where(column.missing, -1, codes)), levels


def _weights(model: Model, table: pd.DataFrame) -> Floats:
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


def labelled_table(rows: dict[tuple[Any, ...], Any], names: list[str]) -> pd.DataFrame:
    """A table of summaries. Labels beyond `names` are dropped."""
    index = pd.MultiIndex.from_tuples([label[: len(names)] for label in rows], names=names)
    return pd.DataFrame(list(rows.values()), index, ["estimate", "se", "lower", "upper"])
