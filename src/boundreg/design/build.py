"""Builds a design: every component's arrays, from one set of rows."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from boundreg.arrays import Floats
from boundreg.design import cautions
from boundreg.design.columns import Values, factorize, read_column
from boundreg.design.design import Design
from boundreg.design.evaluation import evaluate_numbers
from boundreg.design.expressions import ColumnExpression
from boundreg.design.matrices import Predictor
from boundreg.design.responses import Trials, evaluate_response, refuse_worded_outcome
from boundreg.design.rows import DECIMALS, NARROW_COLUMNS, Rows, rows_of
from boundreg.design.selection import select_rows
from boundreg.design.sharing import learn_components
from boundreg.design.specification import ParsedFormulas, parse_formulas
from boundreg.design.tables import as_frame, find_column, respelt
from boundreg.design.tokens import backtick_hint
from boundreg.errors import InputError

_NO_ROLES: Mapping[str, str] = MappingProxyType({})


def build_design(
    data: Any,
    response: str | None,
    formulas: Mapping[str, str | None],
    *,
    numbers: Mapping[str, str | int] = _NO_ROLES,
    groups: Mapping[str, str] = _NO_ROLES,
    skip_zero: Collection[str] = (),
    repeats: str | None = None,
    event: str = "share",
    learnt: dict[str, Any] | None = None,
    related: Any = None,
) -> Design:
    """Turn a table into arrays, for a response and each component's right-hand side.

    A side that is None takes the fixed terms of "mean".
    `numbers` and `groups` map roles, such as "trials" and "cluster", to columns. Rows are left
    out where a used column is missing, or a role in `skip_zero` is 0. `repeats` is the role of
    frequency weights, which transforms learn from as from repeated rows. `event` is what the
    left side holds, as a support names it. `learnt` is what is not to be learnt from the rows.
    `related` maps groupings to the covariance matrices of their levels.
    """
    table = as_frame(data)
    if len(table) == 0:
        raise InputError("The table has no rows. Check the file or the filter that produced it.")
    parse = partial(parse_formulas, response, formulas, numbers, groups, event=event)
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
    if learnt is None:
        learnt = {NARROW_COLUMNS: _narrow_types(found)}
    refuse_worded_outcome(model.response, found)
    columns = {
        name: read_column(found[name], readings[name], decimals=learnt.get(DECIMALS, True))
        for name in names
        if name in found
    }
    rows = replace(rows_of(columns, table.index), learnt=learnt)
    rows, positions, dropped = select_rows(rows, columns, model, skip_zero)
    amounts = {role: np.array(evaluate_numbers(n, rows)) for role, n in model.numbers.items()}
    rows = replace(rows, repeats=_valid_repeats(amounts.get(repeats or "")))
    outcomes, outcome_names = evaluate_response(model.response, rows)
    components, predictors = learn_components(model, rows, related)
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
        grouping_columns=model.grouping_columns,
        warnings=(
            *dropped,
            *_idle_removals(model),
            *dict.fromkeys(chain(*(component.warnings for component in components.values()))),
            *cautions.numbers_stored_as_text(columns),
            *cautions.similar_levels(rows),
            *cautions.rounded_labels(rows, (n for n, how in readings.items() if how == "labels")),
            *cautions.totals_row(table, rows, int(positions[-1])),
        ),
        trials=_trials(model.response.trials, readings),
        _components=components,
        _learnt=dict(learnt),
    )


def _narrow_types(columns: Mapping[str, pd.Series]) -> dict[str, int]:
    """The bytes in a number of each column that is held in less than double precision."""
    sizes = {n: getattr(c.dtype, "itemsize", 8) for n, c in columns.items() if c.dtype.kind == "f"}
    return {name: size for name, size in sizes.items() if size < 8}


def _trials(expression: ColumnExpression | None, used: Collection[str]) -> Trials | None:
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


def _own_frame(rows: Rows, model: ParsedFormulas, predictors: dict[str, Predictor]) -> pd.DataFrame:
    """A frame that later edits to the user's table cannot reach, copying as little as it can."""
    in_a_matrix = {
        term[0].column: predictor.matrix[predictor.names.index(term[0].label)]
        for predictor, side in zip(predictors.values(), model.sides.values(), strict=True)
        for term in side.fixed
        if len(term) == 1 and term[0].column in predictor.names
        if rows.columns[term[0].label].dtype == np.float64
    }

    def own(name: str, values: Values) -> Values:
        if isinstance(values, pd.Categorical):
            return values.remove_unused_categories()
        return in_a_matrix[name] if name in in_a_matrix else values.copy()

    columns = {name: own(name, values) for name, values in rows.columns.items()}
    return pd.DataFrame(columns, index=rows.index, copy=False)


def _idle_removals(model: ParsedFormulas) -> Iterator[str]:
    for side in model.sides.values():
        for term in side.idle_removals:
            yield (
                f"The formula subtracts {term!r}, which is not among its terms, to no effect. "
                "Check the spelling; a difference of two columns is written I(a - b)."
            )
