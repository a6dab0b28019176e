"""A model's design: every component's arrays from one set of rows."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from boundreg.arrays import Floats, Ints
from boundreg.design import cautions
from boundreg.design.columns import Column, Values, factorize, read_column
from boundreg.design.components import Component, learn_component
from boundreg.design.evaluation import evaluate_numbers
from boundreg.design.matrices import Predictor
from boundreg.design.rows import Rows, any_missing, rows_of
from boundreg.design.selection import select_rows
from boundreg.design.specification import Specification, specify
from boundreg.design.tables import as_frame, find_column
from boundreg.design.tokens import backtick_hint
from boundreg.errors import InputError

_NO_ROLES: Mapping[str, str] = MappingProxyType({})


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
    _components: dict[str, Component] = field(repr=False)
    _learnt: dict[str, Any] = field(repr=False)

    def encode(self, data: Any) -> dict[str, Predictor]:
        """Each component's predictor for new rows, with NaN where a row lacks what it reads."""
        table = as_frame(data)
        needed = dict.fromkeys(name for names in self.variables.values() for name in names)
        columns = {name: self._read_as_trained(table, name) for name in needed}
        groups = {
            name: _group_values(read_column(find_column(table, name), "labels"))
            for name in self.grouping_columns
            if name in table.columns
        }
        predictors = {}
        for name, component in self._components.items():
            own = {variable: columns[variable] for variable in self.variables[name]}
            rows = replace(rows_of(own, table.index), learnt=self._learnt)
            predictors[name] = component.encode(rows, any_missing(own.values()), groups)
        return predictors

    def _read_as_trained(self, table: pd.DataFrame, name: str) -> Column:
        series, trained = find_column(table, name), self.frame[name].dtype
        if isinstance(trained, pd.CategoricalDtype):
            column = read_column(series, "labels")
            return replace(column, values=pd.Categorical(column.values))
        column = read_column(series, "numbers")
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
    numbers: Mapping[str, str] = _NO_ROLES,
    groups: Mapping[str, str] = _NO_ROLES,
    skip_zero: Collection[str] = (),
    repeats: str | None = None,
) -> Design:
    """Turn a table into arrays, for a response and each component's right-hand side.

    `numbers` and `groups` map roles, such as "trials" and "cluster", to columns. Rows are left
    out where a used column is missing, or a role in `skip_zero` is 0. `repeats` is the role of
    frequency weights, which transforms learn from as from repeated rows.
    """
    table = as_frame(data)
    if len(table) == 0:
        raise InputError("The table has no rows. Check the file or the filter that produced it.")
    names = table.columns.tolist()
    try:
        model = specify(response, formulas, numbers, groups, names)
        readings = model.readings()
        found = {name: find_column(table, name) for name in readings}
    except InputError as error:
        hint = backtick_hint(map(str, [response or "", *formulas.values()]), names)
        raise InputError(f"{error}{hint}") from None
    columns = {name: read_column(found[name], readings[name]) for name in names if name in found}
    rows, positions, dropped = select_rows(columns, table.index, model, skip_zero)
    amounts = {role: np.array(rows.columns[name], np.float64) for role, name in numbers.items()}
    rows = replace(rows, repeats=_valid_repeats(amounts.get(repeats or "")))
    outcomes = [evaluate_numbers(part, rows) for part in model.response]
    components, predictors = {}, {}
    for name, side in model.sides.items():
        components[name], predictors[name] = learn_component(side, rows)
    return Design(
        predictors=predictors,
        response=np.array(outcomes, np.float64).reshape(len(outcomes), len(rows)),
        response_names=tuple(part.label for part in model.response),
        numbers=amounts,
        groups={role: factorize(rows.columns[name])[0] for role, name in groups.items()},
        frame=_own_frame(rows, model, predictors),
        positions=positions,
        rows_given=len(table),
        variables={name: side.variables for name, side in model.sides.items()},
        factors=_factor_levels(components, rows),
        grouping_columns=model.grouping_columns,
        warnings=(
            *dropped,
            *_idle_removals(model),
            *cautions.numbers_stored_as_text(columns),
            *cautions.similar_levels(rows),
            *cautions.totals_row(table, rows, int(positions[-1])),
        ),
        _components=components,
        _learnt=rows.learnt,
    )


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


def _factor_levels(components: dict[str, Component], rows: Rows) -> dict[str, tuple[Any, ...]]:
    levels: dict[str, tuple[Any, ...]] = {}
    for component in components.values():
        for factor in component.factors():
            if factor.name in rows.columns:
                levels.setdefault(factor.name, factor.reference_first)
    # Flags, and text that is only compared, have no slope either.
    for component in components.values():
        for name in component.side.variables:
            if name not in levels and rows.columns[name].dtype != np.float64:
                levels[name] = tuple(factorize(rows.columns[name])[1])
    return levels


def _idle_removals(model: Specification) -> Iterator[str]:
    for side in model.sides.values():
        for term in side.idle_removals:
            yield (
                f"The formula subtracts {term!r}, which is not among its terms, to no effect. "
                "Check the spelling; a difference of two columns is written I(a - b)."
            )
