"""The values to which a table of means or effects sets its variables, and the rows behind it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, Literal

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.analysis.prediction.averages import (
    Cohort,
    cohorts,
    compared_levels,
    factor_levels,
    predictors,
    require_predictor,
)
from boundreg.design.columns import as_number, plain_level
from boundreg.design.labels import match_typed
from boundreg.errors import InputError, one_of, some, unknown
from boundreg.model.model import Model

Names = str | Sequence[str]
# Names, or each name's values. None stands for those that the fit knows.
Variables = Names | Mapping[str, Iterable[Any] | None]
Weighting = Literal["observed", "equal"]
Levels = Mapping[str, tuple[Any, ...]]

MOST_CELLS = 5 * limits.FACTOR_LEVELS
_MOST_BALANCED_ROWS = 2_000_000


def one_or_more(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def listed(what: str, names: Names | None) -> tuple[str, ...]:
    found = () if names is None else tuple(one_or_more(names))
    if any(found.count(name) > 1 for name in found):
        raise InputError(f"{what} names a column twice: {some(map(repr, found))}. Give each once.")
    return found


def chosen_levels(model: Model, variables: Variables | None) -> dict[str, tuple[Any, ...] | None]:
    """Each variable's levels, the reference first. A number has none, unless they are given."""
    if not isinstance(variables, Mapping):
        variables = dict.fromkeys(_predictors(model, listed("The list of variables", variables)))
    model = next(iter(model.margins.values()), model)
    components = model.distribution.regular_mean.inputs
    return {
        name: compared_levels(model, name, components)
        if variables[name] is None
        else _given_values(model, name, variables[name])
        for name in _predictors(model, variables)
    }


def _predictors(model: Model, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        require_predictor(model, name)
        yield name


def _given_values(model: Model, name: str, given: Any) -> tuple[Any, ...]:
    values = one_or_more(given)
    if levels := factor_levels(model, name, model.distribution.regular_mean.inputs):
        found = [levels[place_of(value, levels, name)] for value in values]
    elif np.isfinite(numbers := [as_number(value) for value in values]).all():
        found = [plain_level(number) for number in numbers]
    else:
        raise InputError(f"{name!r} is a number: give it finite numbers, not {some(values)}.")
    if not found or len(set(found)) < len(found):
        raise InputError(f"Give {name!r} one or more values, each once, not [{some(values)}].")
    return tuple(found)


def place_of(label: Any, levels: Sequence[Any], name: str) -> int:
    (place,) = match_typed([label], levels, name)
    if place < 0:
        raise unknown(f"level of {name!r}", label, [str(level) for level in levels])
    return int(place)


def cells_of(levels: Levels, most: int = MOST_CELLS) -> pd.DataFrame:
    """Every combination, the last variable changing fastest. No variables make one cell."""
    count = prod(map(len, levels.values()))
    what = f"combinations of {some(map(repr, levels))}"
    limits.enforce(what, count, most, "Use fewer variables or levels.")
    return pd.DataFrame(list(product(*levels.values())), columns=list(levels))


def rows_behind(
    model: Model,
    data: Any,
    by: Sequence[str],
    variables: Mapping[str, tuple[Any, ...] | None],
    weights: Weighting,
) -> Iterator[tuple[tuple[Any, ...], Cohort]]:
    """Each combination of `by`, with the rows over which its cells are averaged."""
    replaced = [name for name, levels in variables.items() if levels]
    if one_of("choice of weights", weights, ("observed", "equal")) == "observed":
        yield from cohorts(model, data, by, replaced)
        return
    components = model.distribution.regular_mean.inputs
    others = {
        name: levels
        for name in predictors(model, components)
        if name not in (*variables, *by) and (levels := compared_levels(model, name, components))
    }
    balanced = cells_of(others, _MOST_BALANCED_ROWS)
    remedy = "Pass data= with fewer rows, such as one with each number at its mean."
    for group, cohort in cohorts(model, data, by, [*replaced, *others]):
        limits.enforce("balanced rows", len(cohort) * len(balanced), _MOST_BALANCED_ROWS, remedy)
        yield group, cohort.crossed(balanced)


def averaging_note(model: Model, data: Any, by: Sequence[str], weights: Weighting) -> str:
    """How the rows were averaged, for a table's footnote."""
    note = f"Averaged over the rows {'used' if data is None else 'given'}"
    if by:
        note += f" in each level of {' and '.join(map(str, by))}"
    if model.design.grouping_columns:
        note += ", and over the population of groups"
    if weights == "equal":
        note += ", with equal weight for the levels of other factors"
    return f"{note}."
