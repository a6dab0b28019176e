"""A model's arrays for the rows used, and the learnt state that encodes new rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from types import MappingProxyType
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from boundreg.arrays import Floats, Ints
from boundreg.design.columns import Column, Reading, Values, plain_level, read_column
from boundreg.design.components import Encoder
from boundreg.design.controls import logged_columns
from boundreg.design.evaluation import evaluate_numbers
from boundreg.design.expressions import ColumnExpression
from boundreg.design.extents import Extent, extent_of
from boundreg.design.matrices import Predictor
from boundreg.design.responses import Trials
from boundreg.design.rows import DECIMALS, Rows, any_missing, rows_of
from boundreg.design.tables import as_frame, find_column, respelt
from boundreg.design.terms import RightSide, Smooth
from boundreg.design.withheld import RowsNotSaved, WithheldFrame, withheld
from boundreg.errors import InputError, some
from boundreg.records import saved_as

_COPIED_CELLS = 200_000
Found = TypeVar("Found")


@saved_as("design")
@dataclass(frozen=True, eq=False)
class Design:
    """The arrays of the rows used. Do not write to them: `frame` shares the matrices' memory."""

    predictors: dict[str, Predictor]
    response: Floats
    response_names: tuple[str, ...]
    numbers: dict[str, Floats]
    groups: dict[str, Ints]
    # The rows and source columns used.
    frame: pd.DataFrame
    positions: Ints
    rows_given: int
    variables: dict[str, tuple[str, ...]]
    grouping_columns: tuple[str, ...]
    warnings: tuple[str, ...]
    trials: Trials | None
    _components: dict[str, Encoder] = field(repr=False)
    _learnt: dict[str, Any] = field(repr=False)
    # The whole table that was given. It is never saved.
    _table: pd.DataFrame | None = field(default=None, repr=False)
    # What was computed from the rows, by name, if they are withheld or about to be.
    aggregates: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def has_rows(self) -> bool:
        return not isinstance(self.frame, WithheldFrame)

    def require_rows(self) -> None:
        """Only for work that passes over an InputError: any use of withheld rows raises one."""
        if not self.has_rows:
            raise RowsNotSaved

    def aggregate(self, name: str, compute: Callable[[], Found]) -> Found:
        """Something of the rows as a whole, that a fit saved without them still needs."""
        if self.aggregates is None:
            return compute()
        if name not in self.aggregates:
            self.aggregates[name] = compute()
        return self.aggregates[name]

    def extent(self, name: str) -> Extent:
        """Of a numeric column."""
        return self.aggregate(
            f"extent of {name}", lambda: extent_of(self.frame[name].to_numpy(np.float64))
        )

    def group_count(self, role: str) -> int:
        return self.aggregate(f"{role} count", lambda: int(self.groups[role].max()) + 1)

    def encoded(self) -> "Design":
        """With the predictors that the learnt state gives for `frame`."""
        frame = self.frame if self.has_rows else self.frame.outline
        columns = {name: Column(column.values) for name, column in frame.items()}
        rows = self._new_rows(columns, frame.index)
        distinct = {id(own): own for own in self._components.values()}
        arrays = {key: own.encode(rows, None, rows.columns) for key, own in distinct.items()}
        found = {name: arrays[id(own)] for name, own in self._components.items()}
        return replace(self, predictors=found if self.has_rows else withheld(found))

    def without_rows(self) -> "Design":
        """With nothing of a single row. Warnings go too, but those that name only terms."""
        kept = replace(self, aggregates=dict(self.aggregates or {}))
        for role in self.groups:
            kept.group_count(role)
        for component, names in self.variables.items():
            for name in set(names) - self.factors_of([component]).keys():
                kept.extent(name)
        # The labels of clusters, or of a response, are needed for no prediction.
        read = {*chain(*self.variables.values()), *self.grouping_columns}
        types = {n: kind if n in read else np.float64 for n, kind in self.frame.dtypes.items()}
        outline = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in types.items()})
        arrays = ("response", "numbers", "groups", "positions")
        return replace(
            kept,
            **{name: withheld(getattr(self, name)) for name in arrays},
            frame=WithheldFrame(outline, len(self.frame)),
            warnings=tuple(chain(*(own.warnings for own in self._components.values()))),
            _table=None,
        ).encoded()

    def with_table(self, table: pd.DataFrame) -> "Design":
        """Keep the table's unused columns for `column`. A large table is shared, not copied."""
        if table.shape[1] == self.frame.shape[1]:
            return replace(self, _table=self.frame)
        return replace(self, _table=table.copy(deep=table.size <= _COPIED_CELLS))

    @property
    def notes(self) -> tuple[str, ...]:
        """The choices that a reader needs, to know what was fitted."""
        return tuple(
            f"{key.removeprefix('knots of ')} repeats with a period of "
            f"{knots['upper_bound'] - knots['lower_bound']:g}, which period= sets."
            for key, knots in self._learnt.items()
            if key.startswith("knots of ") and "period" in knots
        )

    @property
    def logged_doses(self) -> frozenset[str]:
        """The columns whose zeros are controls, since the mean takes their logarithm."""
        mean = self._components.get("mean")
        return logged_columns(mean.side.fixed) if mean else frozenset()

    @property
    def sides(self) -> dict[str, RightSide]:
        """Each component's terms, as they were written."""
        return {name: component.side for name, component in self._components.items()}

    def smooths_of(self, component: str) -> dict[str, Smooth]:
        """By the labels that `Predictor.terms` gives them."""
        return {own.label: own.smooth for own in self._components[component].smooths}

    @property
    def learnt(self) -> dict[str, Any]:
        """Read-only, so that nothing is learnt from new rows."""
        return cast(Any, MappingProxyType(self._learnt))

    @property
    def reads_decimals(self) -> bool:
        """Whether a single-precision number is the decimal that it stands for."""
        return self._learnt.get(DECIMALS, True)

    @cached_property
    def factors(self) -> dict[str, tuple[Any, ...]]:
        """The levels of each column that is a factor, the reference first."""
        return self.factors_of(self._components)

    def factors_of(self, components: Collection[str]) -> dict[str, tuple[Any, ...]]:
        """`factors`, judged by these components alone: one's factor may be another's number."""
        asked = [own for name, own in self._components.items() if name in components]
        types = dict(self.frame.dtypes.items())
        levels: dict[str, tuple[Any, ...]] = {}
        for factor in chain(*(component.factors() for component in asked)):
            if factor.name in types:
                levels.setdefault(factor.name, factor.reference_first)
        # Text and booleans that are only compared have no slope either.
        for name in chain(*(component.side.variables for component in asked)):
            if name not in levels and types.get(name, np.float64) != np.float64:
                found = getattr(types[name], "categories", np.array([False, True]))
                levels[name] = tuple(map(plain_level, found.tolist()))
        return levels

    def column(self, name: str) -> pd.Series:
        """Any column of the table, used or not, for the rows used."""
        if not isinstance(name, str) or name in self.frame.columns:
            return find_column(self.frame, name)
        if self._table is None:
            raise InputError(
                f"A saved or copied fit keeps only the columns that it used "
                f"({some(self.frame.columns, 20)}), so it has no {name!r}. Choose one of those or, "
                "in effects(), pass a table that holds it as data=."
            )
        column = find_column(respelt(self._table, [*self.frame.columns, name]), name)
        return column.iloc[self.positions]

    def encode(self, data: Any, components: Collection[str] | None = None) -> dict[str, Predictor]:
        """The predictors of new rows, for all components or for those named.

        A row has NaN where it lacks what a component reads, or where the fit cannot estimate it.
        """
        table = respelt(as_frame(data), self.frame.columns)
        asked = {n: c for n, c in self._components.items() if components is None or n in components}
        needed = dict.fromkeys(variable for name in asked for variable in self.variables[name])
        columns = {name: self._read_as_trained(table, name) for name in needed}
        groups = {
            name: _group_values(self._read(table, name, "labels"))
            for name in dict.fromkeys(chain(*(c.side.grouping_columns for c in asked.values())))
            if name in table.columns
        }
        predictors = {}
        for name, component in asked.items():
            own = {variable: columns[variable] for variable in self.variables[name]}
            rows = self._new_rows(own, table.index)
            predictors[name] = component.encode(rows, any_missing(own.values()), groups)
        return predictors

    def encode_trials(self, table: pd.DataFrame) -> Floats:
        """The trials of new rows, unchecked, with NaN where a row lacks them."""
        assert self.trials is not None
        expression, column = self.trials.expression, self.trials.column
        table = respelt(table, self.frame.columns)
        sources = [name for name, _ in expression.uses]
        if not all(name in table.columns for name in sources):
            if column not in table.columns:
                others = f", or {' and '.join(map(repr, sources))}," * (sources != [column])
                raise InputError(
                    "The spread of a count depends on its trials: add the column "
                    f"{column!r}{others} to the data."
                )
            expression, sources = ColumnExpression.of_column(column), [column]
        columns = {name: self._read(table, name, "numbers") for name in sources}
        missing, trials = any_missing(columns.values()), np.full(len(table), np.nan)
        present = np.arange(len(table)) if missing is None else np.flatnonzero(~missing)
        rows = self._new_rows(columns, table.index).take(present)
        trials[present] = evaluate_numbers(expression, rows)
        return trials

    def _new_rows(self, columns: Mapping[str, Column], index: pd.Index) -> Rows:
        return replace(rows_of(columns, index), learnt=self.learnt)

    def _read(self, table: pd.DataFrame, name: str, reading: Reading) -> Column:
        return read_column(find_column(table, name), reading, decimals=self.reads_decimals)

    def _read_as_trained(self, table: pd.DataFrame, name: str) -> Column:
        trained = self.frame.dtypes[name]
        if isinstance(trained, pd.CategoricalDtype):
            column = self._read(table, name, "labels")
            return replace(column, values=pd.Categorical(column.values))
        column = self._read(table, name, "numbers")
        values = np.asarray(column.values, np.float64)
        is_flag = trained.kind == "b" and (np.isin(values, (0, 1)) | np.isnan(values)).all()
        return replace(column, values=values == 1 if is_flag else values)


def _group_values(column: Column) -> Values:
    """Booleans cannot show a missing cell, and a categorical can."""
    if column.missing is None:
        return column.values
    values = pd.Categorical(column.values).copy()
    values[column.missing] = np.nan
    return values
