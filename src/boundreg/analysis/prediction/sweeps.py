"""The predictors that a curve varies: one along the horizontal axis, and one between series."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import NotApplicable
from boundreg.analysis.prediction.averages import compared_levels, level_numbers, predictors
from boundreg.arrays import Flags, Floats, Ints
from boundreg.errors import InputError, one_of
from boundreg.model.model import Model

_EVEN_STEPS, _QUANTILES = 60, 20
_NUMBER = r"[\d.]+(e-?\d+)?"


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
    # For a log scale, the distinct values that it must show.
    logged: Floats | None = None

    @property
    def is_logarithmic(self) -> bool:
        return self.logged is not None

    @staticmethod
    def of(
        model: Model,
        variable: str | None,
        reads: Collection[str] | None = None,
        log: bool | None = None,
    ) -> "Axis":
        """`reads` names the components that are drawn along it: by default, all.

        It is logarithmic, unless `log` says, where the formula takes the variable's logarithm.
        """
        name = chosen_predictor(model, variable)
        if (levels := compared_levels(model, name, reads or model.family.names)) is not None:
            return Axis(name, levels, level_codes(model, name, levels).astype(float))
        values = model.design.frame[name].to_numpy(float)
        if log and values.min() < 0:
            raise InputError(f"{name!r} has values below 0, which a log axis cannot show.")
        if log is None:
            log = _is_logged(model, name) and values.min() >= 0
        return Axis(name, None, values, np.unique(values) if log else None)

    def grid(self, rows: Any = slice(None)) -> tuple[Floats, list[Any]]:
        """Places and values that span these rows, and go no further."""
        seen = self.places[rows]
        if self.levels is not None:
            places = np.unique(seen)
            return places, [self.levels[int(place)] for place in places]
        even = np.linspace(seen.min(), seen.max(), _EVEN_STEPS)
        if self.is_logarithmic and seen.any():
            even = np.geomspace(seen[seen > 0].min(), seen.max(), _EVEN_STEPS)
        # Quantiles keep a curve smooth where a skewed predictor is dense.
        dense = np.quantile(seen, np.linspace(0, 1, _QUANTILES), method="inverted_cdf")
        places = np.union1d(even, dense)
        return places, places.tolist()


def _is_logged(model: Model, name: str) -> bool:
    """As in log(dose), log10(dose + 1) or s(log1p(dose / 5))."""
    column = rf"`?{re.escape(name)}`?"
    logged = re.compile(rf"\blog(2|10|1p)?\(({_NUMBER} [+*] )?{column}( [+*/] {_NUMBER})*\)")
    predictors = model.design.predictors.values()
    return any(logged.search(term) for predictor in predictors for term in set(predictor.terms))


def without_spread(model: Model, axis: Axis, rows: Any, places: Floats) -> Flags:
    """The places where several rows all lie on one bound, and so say nothing about their spread.

    Along a number, those are the stretches at either end.
    """
    x, y, lost = axis.places[rows], model.observed.shares[rows], np.zeros(len(places), bool)
    for bound in (0, 1):
        if not (others := x[y != bound]).size:
            return np.ones(len(places), bool)
        if axis.levels is None:
            for side, end in ((np.less, others.min()), (np.greater, others.max())):
                lost |= side(places, end) & (side(x, end).sum() > 1)
        else:
            lost |= ~np.isin(places, others) & (np.bincount(x.astype(int))[places.astype(int)] > 1)
    return lost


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
