"""The rows that a model reads, and what it learns from them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.arrays import Flags, Floats, Ints
from boundreg.design.columns import Column, Values, name_rows
from boundreg.errors import InputError

# Past this many rows, frequency weights are scaled down before rows are repeated by them.
_REPEATED_ROWS = 2_000_000
# Keys of `Rows.learnt` that say how new rows are to be read: the bytes in a number of each column
# that has less than double precision, and two rules that a saved design may have switched off.
NARROW_COLUMNS = "narrow columns"
DECIMALS, LABELS_BY_VALUE = "single precision as decimals", "labels by value"


@dataclass(frozen=True)
class Rows:
    columns: Mapping[str, Values]
    index: pd.Index
    # What is learnt from the training rows beside the terms' coding, such as a spline's knots.
    learnt: dict[str, Any] = field(default_factory=dict)
    repeats: Floats | None = None

    def __len__(self) -> int:
        return len(self.index)

    def recall(self, kind: str, subject: str, rule: Callable[[], Any]) -> Any:
        """What `rule` gave on the training rows. It is saved, so see `saved_as` for its type."""
        key = f"{kind} of {subject}"
        with suppress(KeyError):
            return self.learnt[key]
        self.learnt[key] = rule()
        return self.learnt[key]

    def take(self, positions: Ints) -> "Rows":
        columns = {name: values[positions] for name, values in self.columns.items()}
        return replace(self, columns=columns, index=self.index[positions])

    def repeated(self, values: Floats) -> Floats:
        """`values` as they would be if each row stood as many times as its frequency weight."""
        if self.repeats is None:
            return values
        shrink = min(1.0, _REPEATED_ROWS / self.repeats.sum())
        return np.repeat(values, np.ceil(self.repeats * shrink).astype(np.int64))

    def allow_columns(self, count: int) -> None:
        """Refuse a matrix of this width before it is allocated."""
        remedy = "Use fewer terms, or (1 | group) for a factor with many levels."
        limits.enforce("columns in the design", count, limits.DESIGN_COLUMNS, remedy)
        limits.enforce("cells in the design", count * len(self), limits.DESIGN_CELLS, remedy)

    def require_finite(self, what: str, values: Floats, remedy: str) -> None:
        finite = np.isfinite(values)
        if not finite.all():
            bad = np.asarray(~np.atleast_2d(finite).all(axis=0))
            raise InputError(
                f"{what} is infinite or undefined in {name_rows(self.index, bad)}. {remedy}"
            )


def rows_of(columns: Mapping[str, Column], index: pd.Index) -> Rows:
    return Rows({name: column.values for name, column in columns.items()}, index)


def any_missing(columns: Iterable[Column]) -> Flags | None:
    masks = [column.missing for column in columns if column.missing is not None]
    return np.logical_or.reduce(masks) if masks else None


def refuse_infinities(rows: Rows) -> None:
    for name, values in rows.columns.items():
        if isinstance(values, np.ndarray):
            remedy = "Correct those cells, or leave them empty if missing."
            rows.require_finite(f"Column {name!r}", np.asarray(values), remedy)
