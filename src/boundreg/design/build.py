"""A model's design: every component's arrays from one set of rows."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from boundreg.arrays import Floats, Ints
from boundreg.design import cautions
from boundreg.design.choices import DECIMALS, KNOTS_OF, NARROW_COLUMNS, Choices
from boundreg.design.columns import Column, Reading, Values, factorize, read_column
from boundreg.design.components import Component, learn_component
from boundreg.design.evaluation import evaluate_numbers
from boundreg.design.expressions import Expression
from boundreg.design.matrices import Predictor
from boundreg.design.responses import Trials, evaluate_response, refuse_worded_outcome
from boundreg.design.rows import Rows, any_missing, rows_of
from boundreg.design.selection import select_rows
from boundreg.design.specification import Specification, specify
from boundreg.design.tables import as_frame, find_column, respelt
from boundreg.design.tokens import backtick_hint
from boundreg.errors import InputError, some

_NO_ROLES: Mapping[str, str] = MappingProxyType({})
_COPIED_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Design:
    """The arrays of the rows used. Do not write to them: `frame` shares the matrices' memory."""

    predictors: dict[str, Predictor]
    response: Floats
    response_names: tuple[str, ...]
    numbers: dict[str, Floats]
    groups: dict[str, Ints]
    # The rows and source columns used. The same arguments build the same design from it again.
    frame: pd.DataFrame
    positions: Ints
    rows_given: int
    variables: dict[str, tuple[str, ...]]
    factors: dict[str, tuple[Any, ...]]
    grouping_columns: tuple[str, ...]
    warnings: tuple[str, ...]
    trials: Trials | None
    # With `frame`, all that a saved model needs to build this design again.
    choices: dict[str, Any]
    _components: dict[str, Component] = field(repr=False)
    _learnt: dict[str, Any] = field(repr=False)
    # The whole table that was given. It is never saved.
    _table: pd.DataFrame | None = field(default=None, repr=False)

    def with_table(self, table: pd.DataFrame) -> "Design":
        """Keep the table's unused columns for `column`. A large table is shared, not copied."""
        if table.shape[1] == self.frame.shape[1]:
            return replace(self, _table=self.frame)
        return replace(self, _table=table.copy(deep=table.size <= _COPIED_CELLS))

    @property
    def notes(self) -> tuple[str, ...]:
        """The choices that a reader needs, to know what was fitted."""
        return tuple(
            f"{question.removeprefix(KNOTS_OF)} repeats with a period of "
            f"{knots['upper_bound'] - knots['lower_bound']:g}, which period= sets."
            for question, knots in self.choices.items()
            if question.startswith(KNOTS_OF) and "period" in knots
        )

    def factors_of(self, components: Collection[str]) -> dict[str, tuple[Any, ...]]:
        """`factors`, judged by these components alone: one's factor may be another's number."""
        asked = [own for name, own in self._components.items() if name in components]
        return _factor_levels(asked, {name: column.values for name, column in self.frame.items()})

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
            expression, sources = Expression.of_column(column), [column]
        columns = {name: self._read(table, name, "numbers") for name in sources}
        missing, trials = any_missing(columns.values()), np.full(len(table), np.nan)
        present = np.arange(len(table)) if missing is None else np.flatnonzero(~missing)
        rows = self._new_rows(columns, table.index).take(present)
        trials[present] = evaluate_numbers(expression, rows)
        return trials

    def _new_rows(self, columns: Mapping[str, Column], index: pd.Index) -> Rows:
        return replace(rows_of(columns, index), learnt=self._learnt, choices=Choices(self.choices))

    def _read(self, table: pd.DataFrame, name: str, reading: Reading) -> Column:
        return read_column(find_column(table, name), reading, decimals=DECIMALS in self.choices)

    def _read_as_trained(self, table: pd.DataFrame, name: str) -> Column:
        trained = self.frame[name].dtype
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


def build_design(
    data: Any,
    response: str | None,
    formulas: Mapping[str, str],
    *,
    numbers: Mapping[str, str | int] = _NO_ROLES,
    groups: Mapping[str, str] = _NO_ROLES,
    skip_zero: Collection[str] = (),
    repeats: str | None = None,
    counts: bool = False,
    choices: Mapping[str, Any] | None = None,
) -> Design:
    """Turn a table into arrays, for a response and each component's right-hand side.

    `numbers` and `groups` map roles, such as "trials" and "cluster", to columns. Rows are left
    out where a used column is missing, or a role in `skip_zero` is 0. `repeats` is the role of
    frequency weights, which transforms learn from as from repeated rows. `counts` says that the
    response has trials even where none are given. `choices` are those of a saved design.
    """
    table = as_frame(data)
    if len(table) == 0:
        raise InputError("The table has no rows. Check the file or the filter that produced it.")
    parse = partial(specify, response, formulas, numbers, groups, counts=counts)
    names = table.columns.tolist()
    try:
        model = parse(names)
        if not set(model.mentions()) <= set(names):
            # Without columns a '.' stands for nothing, which leaves the names that were typed.
            table = respelt(table, parse([]).mentions())
            model = parse(names := table.columns.tolist())
        readings = model.readings()
        found = {name: find_column(table, name) for name in readings}
    except InputError as error:
        texts = [response or "", *filter(None, formulas.values())]
        raise InputError(f"{error}{backtick_hint(map(str, texts), names)}") from None
    decided = Choices(choices)
    decimals = decided.answer(DECIMALS, lambda: True) is not None
    decided.answer(NARROW_COLUMNS, lambda: _narrow_types(found))
    refuse_worded_outcome(model.response, found)
    columns = {
        name: read_column(found[name], readings[name], decimals=decimals)
        for name in names
        if name in found
    }
    rows = replace(rows_of(columns, table.index), choices=decided)
    rows, positions, dropped = select_rows(rows, columns, model, skip_zero)
    amounts = {role: np.array(evaluate_numbers(n, rows)) for role, n in model.numbers.items()}
    rows = replace(rows, repeats=_valid_repeats(amounts.get(repeats or "")))
    outcomes, outcome_names = evaluate_response(model.response, rows)
    components, predictors = {}, {}
    for name, side in model.sides.items():
        components[name], predictors[name] = learn_component(name, side, rows)
    return Design(
        predictors=predictors,
        response=outcomes,
        response_names=outcome_names,
        numbers=amounts,
        groups={role: factorize(rows.columns[name])[0] for role, name in groups.items()},
        frame=_own_frame(rows, model, predictors),
        positions=positions,
        rows_given=len(table),
        variables={
            name: tuple(variable for variable in side.variables if variable in readings)
            for name, side in model.sides.items()
        },
        factors=_factor_levels(components.values(), rows.columns),
        grouping_columns=model.grouping_columns,
        warnings=(
            *dropped,
            *_idle_removals(model),
            *chain(*(component.warnings for component in components.values())),
            *cautions.numbers_stored_as_text(columns),
            *cautions.similar_levels(rows),
            *cautions.rounded_labels(rows, (n for n, how in readings.items() if how == "labels")),
            *cautions.totals_row(table, rows, int(positions[-1])),
        ),
        trials=_trials(model.response.trials, readings),
        choices=rows.choices.answers,
        _components=components,
        _learnt=rows.learnt,
    )


def _narrow_types(columns: Mapping[str, pd.Series]) -> dict[str, int]:
    """The bytes in a number of each column that is held in less than double precision."""
    sizes = {n: getattr(c.dtype, "itemsize", 8) for n, c in columns.items() if c.dtype.kind == "f"}
    return {name: size for name, size in sizes.items() if size < 8}


def _trials(expression: Expression | None, used: Collection[str]) -> Trials | None:
    if expression is None:
        return None
    spare = "trials"
    while spare in used:
        spare += "_"
    return Trials(expression, expression.column or spare)


def _valid_repeats(weights: Floats | None) -> Floats | None:
    """Weights that are not counts are left for the caller to refuse."""
    if weights is None or not 0 <= weights.min() <= weights.max() < 2**53 or not weights.any():
        return None
    return weights if (weights == np.rint(weights)).all() else None


def _own_frame(rows: Rows, model: Specification, predictors: dict[str, Predictor]) -> pd.DataFrame:
    """A frame that later edits to the user's table cannot reach, copying as little as it can."""
    in_a_matrix = {
        term[0].column: predictor.matrix[predictor.names.index(term[0].label)]
        for predictor, side in zip(predictors.values(), model.sides.values(), strict=True)
        for term in side.fixed
        if len(term) == 1 and term[0].column and rows.columns[term[0].column].dtype == np.float64
    }

    def own(name: str, values: Values) -> Values:
        if isinstance(values, pd.Categorical):
            return values.remove_unused_categories()
        return in_a_matrix[name] if name in in_a_matrix else values.copy()

    columns = {name: own(name, values) for name, values in rows.columns.items()}
    return pd.DataFrame(columns, index=rows.index, copy=False)


def _factor_levels(
    components: Collection[Component], columns: Mapping[str, Values]
) -> dict[str, tuple[Any, ...]]:
    levels: dict[str, tuple[Any, ...]] = {}
    for component in components:
        for factor in component.factors():
            if factor.name in columns:
                levels.setdefault(factor.name, factor.reference_first)
    # Text and booleans that are only compared have no slope either.
    for component in components:
        for name in component.side.variables:
            if name not in levels and name in columns and columns[name].dtype != np.float64:
                levels[name] = tuple(factorize(columns[name])[1])
    return levels


def _idle_removals(model: Specification) -> Iterator[str]:
    for side in model.sides.values():
        for term in side.idle_removals:
            yield (
                f"The formula subtracts {term!r}, which is not among its terms, to no effect. "
                "Check the spelling; a difference of two columns is written I(a - b)."
            )
