"""The predictors that a curve varies: one along the horizontal axis, and one between series."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import NotApplicable
from boundreg.analysis.prediction.averages import compared_levels, level_numbers, predictors
from boundreg.arrays import Floats, Ints
from boundreg.errors import InputError, one_of
from boundreg.model.model import Model

_EVEN_STEPS, _QUANTILES = 60, 20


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


@dataclass(frozen=True)
class Axis:
    """A predictor along the horizontal axis. A factor's levels stand at 0, 1, 2, ..."""

    name: str
    levels: tuple[Any, ...] | None
    # Where each row used stands.
    places: Floats

    @staticmethod
    def of(model: Model, variable: str | None, reads: Collection[str] | None = None) -> "Axis":
        """`reads` names the components that are drawn along it: by default, all."""
        name = chosen_predictor(model, variable)
        if (levels := compared_levels(model, name, reads or model.family.names)) is None:
            return Axis(name, None, model.design.frame[name].to_numpy(float))
        return Axis(name, levels, level_codes(model, name, levels).astype(float))

    def grid(self, rows: Any = slice(None)) -> tuple[Floats, list[Any]]:
        """Places and values that span these rows, and go no further."""
        seen = self.places[rows]
        if self.levels is not None:
            places = np.unique(seen)
            return places, [self.levels[int(place)] for place in places]
        # Quantiles keep a curve smooth where a skewed predictor is dense.
        dense = np.quantile(seen, np.linspace(0, 1, _QUANTILES), method="inverted_cdf")
        places = np.union1d(np.linspace(seen.min(), seen.max(), _EVEN_STEPS), dense)
        return places, places.tolist()


def split(model: Model, by: str) -> tuple[list[Any], Ints]:
    """The values of `by` that get a curve each, and the one to which each row is nearest.

    It may be any column of the table. A row that has no value in it gets -1.
    """
    design = model.design
    codes, levels = level_numbers(design.column(by))
    if not levels:
        raise InputError(f"{by!r} is missing in every row used. Choose another for by=.")
    named = by in design.factors or by in design.grouping_columns
    if by in design.factors:
        levels = list(design.factors[by])
        codes = level_codes(model, by, levels)
    if not named and len(levels) > 4 and all(isinstance(level, Real) for level in levels):
        numbers, weights = np.array(levels, float)[codes], model.observed.weights * (codes >= 0)
        shares = (0.1, 0.5, 0.9)
        values = np.unique(np.quantile(numbers, shares, weights=weights, method="inverted_cdf"))
        nearest = np.abs(numbers[:, None] - values).argmin(axis=1)
        return values.tolist(), np.where(codes < 0, -1, nearest)
    return levels, codes
