"""The rows at which a plot evaluates a fit: one predictor varies, and the rest are typical."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.blocks import NotApplicable
from boundreg.arrays import Floats, Ints
from boundreg.errors import InputError, one_of, some
from boundreg.model.model import Model
from boundreg.plots.canvas import require_few

_GRID = 120


def predictors(model: Model) -> list[str]:
    """The columns that any component reads, the mean's first."""
    return list(dict.fromkeys(name for side in model.design.variables.values() for name in side))


def chosen_predictor(model: Model, variable: str | None) -> str:
    names = predictors(model)
    if variable in model.design.grouping_columns and variable not in names:
        raise InputError(f"{variable!r} is a grouping of random effects: use plot.groups() or by=.")
    if not names:
        raise NotApplicable("The model has no predictors to plot against. Use plot.density().")
    return names[0] if variable is None else one_of("predictor", variable, names)


def quantile(model: Model, values: Any, share: float) -> float:
    """Always a value that occurs, so that any transform in the formula accepts it."""
    return float(np.quantile(values, share, weights=model.observed.weights, method="inverted_cdf"))


def level_codes(model: Model, name: str, levels: Collection[Any]) -> Ints:
    return pd.Index(list(levels), dtype=object).get_indexer(model.design.frame[name].astype(object))


def typical_row(model: Model, at: Mapping[str, Any] | None) -> dict[str, Any]:
    """Medians, commonest levels and median trials, but for the values in `at`."""
    row: dict[str, Any] = {}
    if model.family.counts:
        trials = model.observed.columns["trials"]
        row[str(model.specification.trials)] = quantile(model, trials, 0.5)
    for name in predictors(model):
        if levels := model.design.factors.get(name):
            totals = np.bincount(level_codes(model, name, levels), model.observed.weights)
            row[name] = levels[totals.argmax()]
        else:
            row[name] = quantile(model, model.design.frame[name], 0.5)
    return overridden(row, at, [*row, *model.design.grouping_columns])


def overridden(row: dict[str, Any], at: Any, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(at, Mapping | None):
        raise InputError("at must map columns to values, such as at={'dose': 10}.")
    for name, value in (at or {}).items():
        one_of("column for at=", name, known)
        if np.ndim(value) or pd.isna(value):
            raise InputError(f"at= takes one value for {name!r}, not {value!r:.60}.")
    return row | dict(at or {})


def shown(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def held_at(row: Mapping[str, Any], names: Collection[str]) -> str:
    held = [f"{name} = {shown(value)}" for name, value in row.items() if name in names]
    return f"At {some(held, 8)}." if held else ""


def other_groupings(model: Model, given: Collection[str | None]) -> str:
    return ", ".join(name for name in model.design.grouping_columns if name not in given)


@dataclass(frozen=True)
class Axis:
    """A predictor along the horizontal axis. A factor's levels stand at 0, 1, 2, ..."""

    name: str
    levels: tuple[Any, ...] | None
    # Where each row used stands.
    places: Floats

    @staticmethod
    def of(model: Model, variable: str | None) -> "Axis":
        name = chosen_predictor(model, variable)
        if (levels := model.design.factors.get(name)) is None:
            return Axis(name, None, model.design.frame[name].to_numpy(float))
        return Axis(name, levels, level_codes(model, name, levels).astype(float))

    def grid(self, rows: Any = slice(None)) -> tuple[Floats, list[Any]]:
        """Places and values that span these rows, and go no further."""
        seen = self.places[rows]
        if self.levels is not None:
            places = np.unique(seen)
            return places, [self.levels[int(place)] for place in places]
        # Quantiles keep a curve smooth where a skewed predictor is dense.
        dense = np.quantile(seen, np.linspace(0, 1, _GRID // 3), method="inverted_cdf")
        places = np.union1d(np.linspace(seen.min(), seen.max(), _GRID), dense)
        return places, places.tolist()


def split(model: Model, by: str) -> tuple[list[Any], Ints]:
    """The values of `by` that get a curve each, and the one to which each row is nearest."""
    one_of(
        "column for by=", by, dict.fromkeys([*predictors(model), *model.design.grouping_columns])
    )
    column = model.design.frame[by]
    if by in model.design.factors or by in model.design.grouping_columns:
        levels = list(model.design.factors.get(by) or column.drop_duplicates().sort_values())
        remedy = f"Choose one with at={{{by!r}: ...}} instead of by=."
        require_few(len(levels), f"levels of {by!r}", remedy)
        return levels, level_codes(model, by, levels)
    values = np.unique(column)
    if len(values) > 4:
        values = np.unique([quantile(model, column, share) for share in (0.1, 0.5, 0.9)])
    return values.tolist(), np.abs(column.to_numpy()[:, None] - values).argmin(axis=1)
