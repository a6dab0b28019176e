"""Which rows of the table a model uses, settled once for all of its components."""

from collections.abc import Collection, Mapping

import numpy as np

from boundreg.arrays import Flags, Ints
from boundreg.design.columns import Column, name_rows
from boundreg.design.evaluation import evaluate_numbers
from boundreg.design.responses import as_ratio
from boundreg.design.rows import Rows, any_missing, refuse_infinities
from boundreg.design.specification import ParsedFormulas
from boundreg.errors import InputError, some


def select_rows(
    rows: Rows, columns: Mapping[str, Column], model: ParsedFormulas, skip_zero: Collection[str]
) -> tuple[Rows, Ints, list[str]]:
    """The rows to use, their positions, and sentences on those left out."""
    positions, notes = np.arange(len(rows), dtype=np.int64), []
    if (missing := any_missing(columns.values())) is not None:
        counts = _missing_counts(columns)
        if missing.all():
            raise InputError(
                f"Every row has a missing value: {counts}. Fill them, or leave the columns out."
            )
        notes.append(f"Dropped {name_rows(rows.index, missing)} with missing values: {counts}.")
        positions = np.flatnonzero(~missing)
        rows = rows.take(positions)
    # Weights go first, as the response of a row without weight need not be computable.
    for role in sorted(set(skip_zero) & set(model.numbers), key=lambda r: (r == "trials", r)):
        name = model.numbers[role].label
        if not (empty := _empty_rows(rows, role, model)).any():
            continue
        if empty.all():
            raise InputError(f"{name!r} ({role}) is 0 in every row, which leaves no data.")
        if role == "trials":
            notes.append(f"Dropped {name_rows(rows.index, empty)} with 0 trials in {name!r}.")
        rows, positions = rows.take(np.flatnonzero(~empty)), positions[~empty]
    refuse_infinities(rows)
    return rows, positions, notes


def _missing_counts(columns: Mapping[str, Column]) -> str:
    masks = {name: column.missing for name, column in columns.items()}
    return some((f"{m.sum():,} in {name!r}" for name, m in masks.items() if m is not None), 20)


def _empty_rows(rows: Rows, role: str, model: ParsedFormulas) -> Flags:
    empty = np.asarray(evaluate_numbers(model.numbers[role], rows) == 0)
    if role == "trials" and len(model.response.parts) > 1:
        return np.zeros_like(empty)  # An empty row of a composition is refused, by its support.
    if role == "trials" and empty.any():
        # Successes without trials are an error in the data, so they stay to be refused.
        candidates = rows.take(np.flatnonzero(empty))
        successes = [(as_ratio(part) or [part])[0] for part in model.response.parts]
        empty[empty] = ~np.any([evaluate_numbers(part, candidates) for part in successes], axis=0)
    return empty
