"""K-fold cross-validation, by row or by group, for every method."""

import math
from collections.abc import Iterator
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.comparison.criteria import Criterion, Scores, splits_by_row
from boundreg.analysis.pieces import Estimate
from boundreg.analysis.pointwise import by_row
from boundreg.analysis.refits import predictive_log_densities, refit
from boundreg.analysis.streams import generator
from boundreg.analysis.tables import require_distribution
from boundreg.arrays import Floats, Ints
from boundreg.errors import ConvergenceWarning, InputError, plural, some, warn, whole_number
from boundreg.model.layout import lay_out
from boundreg.model.model import Model
from boundreg.progress import counting

_MOST_SHUFFLED = 5_000_000
_KEEP_IN_TRAINING = "Merge rare levels, make the factor a random effect, or choose other groups."


def kfold(
    model: Model, estimate: Estimate, folds: int = 10, group: Any = None, seed: int | None = None
) -> Criterion:
    require_distribution(model, "kfold()", "Compare the errors of predict() on held-out rows.")
    frequencies, rng = model.observed.frequencies, generator(model, seed, "folds")
    groups = None if group is None else group_codes(model, group)
    units = int(frequencies.sum() if groups is None else groups.max() + 1)
    folds = min(whole_number("folds", folds, 2), units)
    unconverged = []

    def score(number: int, held_out: Floats) -> tuple[Ints, Floats, Floats]:
        training = model.with_frequencies(frequencies - held_out)
        try:
            _check_estimable(model, training)
            estimation = refit(training)
        except InputError as error:
            raise type(error)(f"Fold {number} of {folds} cannot be fitted. {error}") from None
        if estimation.unconverged:
            unconverged.append(f"fold {number}: {estimation.unconverged[0]}")
        rows = np.flatnonzero(held_out)
        return rows, held_out[rows], predictive_log_densities(training, estimation.estimate, rows)

    with counting(score, folds) as counted:
        found = starmap(counted, enumerate(_held_out(frequencies, groups, folds, rng), 1))
        scored, repeats, elpd = map(np.concatenate, zip(*found, strict=True))
    if unconverged:
        count = plural(len(unconverged), "fold")
        warn(f"kfold() is unreliable in {count} of {folds}; {unconverged[0]}", ConvergenceWarning)
    weights = (model.observed.weights / frequencies)[scored]
    scores = Scores(-2 * elpd * weights, repeats)
    pointwise = np.bincount(scored, scores.values * scores.repeats, model.rows).astype(float)
    if groups is not None:
        scores = Scores(np.bincount(groups, pointwise).astype(float), np.ones(units))
    optimism = _fitted_log_density(model, estimate) + pointwise.sum() / 2
    return Criterion(f"{folds}-fold", by_row(model, pointwise, "kfold"), scores, optimism)


def group_codes(model: Model, group: Any) -> Ints:
    """A code for each row used, from a column's name or its values."""
    codes, levels = pd.factorize(_group_values(model, group))
    if (missing := codes < 0).any():
        raise InputError(
            f"group is missing in {plural(int(missing.sum()), 'row')} "
            f"({some(model.design.frame.index[missing])}). Give every row a group."
        )
    if len(levels) < 2:
        raise InputError("group has one value, which leaves no rows to train on. Leave it out.")
    return codes.astype(np.int64)


def _group_values(model: Model, group: Any) -> pd.Series:
    design = model.design
    if isinstance(group, str):
        if group not in design.frame.columns:
            raise InputError(
                f"The fit keeps only the columns that it used ({some(design.frame.columns, 20)}), "
                f"and {group!r} is not among them. Pass the values: group=data[{group!r}]."
            )
        return design.frame[group]
    if np.ndim(group) != 1 or len(group) not in (design.rows_given, model.rows):
        raise InputError(
            f"group must be a column's name, or one value for each of the {design.rows_given:,} "
            f"rows given or the {model.rows:,} rows used."
        )
    labelled = isinstance(group, pd.Series) and group.index.is_unique
    if labelled and design.frame.index.is_unique and design.frame.index.isin(group.index).all():
        return group.loc[design.frame.index]
    values = pd.Series(np.asarray(group, dtype=object))
    return values if len(values) == model.rows else values.iloc[design.positions]


def _held_out(
    frequencies: Floats, groups: Ints | None, folds: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """For each fold, how many copies of each row it holds out."""
    if groups is not None:
        fold_of = (rng.permutation(int(groups.max()) + 1) % folds)[groups]
        yield from (frequencies * (fold_of == fold) for fold in range(folds))
    elif frequencies.sum() <= max(_MOST_SHUFFLED, frequencies.size):
        copies = rng.permutation(np.repeat(np.arange(frequencies.size), frequencies.astype(int)))
        for fold in range(folds):
            yield np.bincount(copies[fold::folds], minlength=frequencies.size).astype(float)
    else:
        left = frequencies.astype(np.int64)
        for fold in range(folds):
            taken = rng.binomial(left, 1 / (folds - fold))
            left = left - taken
            yield taken.astype(float)


def _check_estimable(whole: Model, training: Model) -> None:
    """A prior would hide a coefficient about which the training rows say nothing."""
    design, kept = whole.design, training.observed.frequencies > 0
    for name in design.factors:
        column = design.frame[name]
        if len(lost := column[~column.isin(column[kept].unique())].unique()):
            raise InputError(
                f"It holds out every row where {name!r} is {some(repr(v) for v in lost.tolist())}, "
                f"so the other rows cannot predict them. {_KEEP_IN_TRAINING}"
            )
    collinearity = lay_out(design, training.observed.weights).collinearity
    if collinearity and not lay_out(design, whole.observed.weights).collinearity:
        raise InputError(f"Its training rows lack a case. {collinearity} {_KEEP_IN_TRAINING}")


def _fitted_log_density(model: Model, estimate: Estimate) -> float:
    if not splits_by_row(model, estimate):
        return math.nan
    rows = np.arange(model.rows)
    return float(predictive_log_densities(model, estimate, rows) @ model.observed.weights)
