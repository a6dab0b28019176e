"""The mean at each level of some variables, averaged over the rows as effects are."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits, memory
from boundreg.analysis.letters import compact_letters
from boundreg.analysis.multiplicity import Adjustment, Families, alike_in_levels, comparisons
from boundreg.analysis.pieces import Estimate, require_posterior
from boundreg.analysis.pooling import Labelled, Pool, described, gather_by_category
from boundreg.analysis.prediction.cell_averages import cell_averages
from boundreg.analysis.prediction.cells import (
    MOST_CELLS,
    Names,
    Variables,
    Weighting,
    averaging_note,
    cells_of,
    chosen_levels,
    listed,
    rows_behind,
)
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.scenarios import in_declared_units, new_table
from boundreg.analysis.tables import draws_table
from boundreg.arrays import Ints, TableLike
from boundreg.design.columns import plain_level
from boundreg.design.tables import find_column
from boundreg.errors import InputError, fraction
from boundreg.estimates import SHARE
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.progress import each_counted

# A number with no more values than this, such as a dose, has a mean at each unless told otherwise.
_FEW_VALUES = 20


def means(
    fit: Fitted | Pool,
    variables: Variables | None = None,
    by: Names | None = None,
    *,
    weights: Weighting = "observed",
    letters: bool | Adjustment = False,
    separately: bool = False,
    data: TableLike | None = None,
    level: float = 0.95,
    draws: bool = False,
) -> pd.DataFrame:
    model, level, by = fit.model, fraction("level", level), listed("by", by)
    chosen = chosen_levels(model, variables)
    levels = {name: own or _own_values(model, name, data) for name, own in chosen.items()}
    if both := [name for name in by if name in levels]:
        raise InputError(f"{both[0]!r} is both a variable and in by=. Leave it out of one.")
    cells, names = cells_of(levels), [*levels, *by]
    adjust = "tukey" if letters is True else letters or None
    families = Families.of(fit.estimate, adjust, by if separately else (), len(levels))

    def compute(model: Model, estimate: Estimate) -> Labelled:
        rows, mean = dict(rows_behind(model, data, by, levels, weights)), quantities(model)["mean"]
        labels = [(*cell, *group) for group in rows for cell in product(*levels.values())]
        memory.require_room("means", len(labels), 3 * len(estimate.points), "Ask for fewer.")
        found = each_counted(
            lambda own: cell_averages(own, cells, mean.at, estimate), rows.values()
        )
        return Labelled(_index(labels, names), np.vstack(found))

    index, shares = gather_by_category(fit, compute)
    if draws:
        posterior = require_posterior(fit.estimate, "draws=True", "Leave draws out.")
        return draws_table(posterior, index, in_declared_units(model, shares))
    summary = fit.estimate.summarise(shares, level, SHARE)._asdict()
    table = pd.DataFrame({name: in_declared_units(model, v) for name, v in summary.items()}, index)
    table["se"] = summary["se"] * np.ptp(model.bounds)
    notes = [averaging_note(model, data, by, weights)]
    if letters:
        # Means are compared where they differ only in the variables or, without any, in `by`.
        sets = alike_in_levels(index, range(len(levels) or len(by), index.nlevels))
        table["letters"] = _letters(fit.estimate, Labelled(index, shares), sets, level, families)
        notes.append(_letters_note(fit.estimate, by if levels else (), level, families))
    described(table, fit, "means", *notes, level=level, variables=tuple(levels), by=by)
    return table


def _own_values(model: Model, name: str, data: TableLike | None) -> tuple[Any, ...]:
    """Those of the rows fitted or, in a fit that was saved without them, those of `data`."""
    rows = model.design.frame if model.design.has_rows or data is None else new_table(model, data)
    values = model.design.extent(name).pair or find_column(rows, name).dropna()
    values = np.unique(values)
    if len(values) > _FEW_VALUES:
        example = ", ".join(f"{value:.3g}" for value in np.quantile(values, [0.25, 0.5, 0.75]))
        raise InputError(
            f"{name!r} is a number with {len(values):,} values. Say at which of them, as in "
            f"means({{{name!r}: [{example}]}}), or use effects() for its slope."
        )
    return tuple(map(plain_level, values.tolist()))


def _index(labels: list[tuple[Any, ...]], names: list[str]) -> pd.Index:
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(labels, names=names)
    if not names:
        return pd.Index(["overall"], name="mean")
    return pd.Index([label for (label,) in labels], name=names[0])


def _letters(
    estimate: Estimate, found: Labelled, sets: list[Ints], level: float, families: Families
) -> np.ndarray:
    index, shares = found
    count = sum(len(rows) * (len(rows) - 1) // 2 for rows in sets)
    limits.enforce("pairs of means", count, MOST_CELLS, "Leave letters out, or name fewer levels.")
    differ = np.zeros((len(index), len(index)), bool)
    if count:
        a, b = np.transpose([pair for rows in sets for pair in combinations(rows, 2)])
        pairs = comparisons(estimate, index[a], shares[b] - shares[a], level, families)
        if "p_value" in pairs:
            differ[a, b] = differ[b, a] = pairs["p_value"] < 1 - level
        else:
            differ[a, b] = differ[b, a] = (pairs["lower"] > 0) | (pairs["upper"] < 0)
    centres, letters = estimate.summarise(shares).estimate, np.empty(len(index), object)
    for rows in sets:
        letters[rows] = compact_letters(centres[rows], differ[np.ix_(rows, rows)])
    return letters


def _letters_note(estimate: Estimate, by: Sequence[str], level: float, families: Families) -> str:
    where = f" in one level of {' and '.join(by)}" if by else ""
    return (
        f"Means{where} that share a letter are not shown to differ at the {100 * (1 - level):.3g}% "
        f"level, {families.method(estimate)}. Their own intervals are not adjusted."
    )
