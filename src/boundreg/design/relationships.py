"""The matrices that a user gives as `related=`, checked and with their labels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.arrays import Floats
from boundreg.design.columns import plain_level, read_column
from boundreg.design.labels import match_labels
from boundreg.design.tables import as_frame
from boundreg.errors import InputError, some
from boundreg.records import saved_as

# As shares of the variances: how far from symmetric rounding may leave a matrix, and the least
# that a level must add to those before it.
_ASYMMETRY, _LEAST_OF_ITS_OWN = 1e-6, 1e-9


@saved_as("relationships")
@dataclass(frozen=True, eq=False)
class Relationships:
    labels: list[Any]
    matrix: Floats


def read_related(related: Any, groupings: Collection[str]) -> dict[str, Relationships]:
    """`groupings` are the columns that may have a matrix."""
    if related is None:
        return {}
    if not isinstance(related, Mapping):
        raise InputError(
            "related must map a grouping's column to its matrix, as in related={'species': frame}."
        )
    for name in related:
        if name not in groupings:
            has = f" Its groupings are {some(map(repr, sorted(groupings)))}." if groupings else ""
            raise InputError(
                f"related names {name!r}, and the formula has no term such as (1 | {name}).{has}"
            )
    return {name: _read(name, table) for name, table in related.items()}


def _read(name: str, table: Any) -> Relationships:
    what = f"related[{name!r}]"
    if isinstance(table, np.ndarray | list):
        raise InputError(
            f"{what} has no labels to match with the levels of {name!r}. Give it as "
            "pandas.DataFrame(matrix, index=labels, columns=labels)."
        )
    frame = table if isinstance(table, pd.DataFrame) else as_frame(table)
    limits.enforce(f"rows in {what}", len(frame), limits.RELATED_ROWS, "Leave out levels not used.")
    numbered = isinstance(frame.index, pd.RangeIndex)
    if numbered and frame.shape[1] == len(frame) + 1:  # as a file holds it
        frame, numbered = frame.set_index(frame.columns[0]), False
    if frame.shape[1] != len(frame) or frame.empty:
        raise InputError(
            f"{what} has {len(frame):,} rows and {frame.shape[1]:,} columns. It must be square, "
            "with the levels as the labels of both."
        )
    for axis in frame.axes:
        if axis.has_duplicates:
            repeated = some(map(repr, axis[axis.duplicated()].unique().tolist()))
            raise InputError(f"{what} has more than one row or column for {repeated}. Keep one.")
    rows, columns = ([_label(label) for label in axis.tolist()] for axis in frame.axes)
    order = match_labels(rows, columns, name)
    if numbered and (order < 0).any():  # rows without labels are in the order of the columns
        rows, order = columns, np.arange(len(columns))
    if odd := list(compress(rows, order < 0)):
        raise InputError(
            f"{what} has a row and no column for {some(map(repr, odd))}. Give both the same labels."
        )
    matrix = _numbers(what, frame)[:, order]
    _require_covariance(what, rows, matrix)
    return Relationships(rows, (matrix + matrix.T) / 2)


def _label(label: Any) -> Any:
    return plain_level(label) if isinstance(label, int | float) else str(label)


def _numbers(what: str, frame: pd.DataFrame) -> Floats:
    try:
        return np.array([read_column(own, "numbers").values for _, own in frame.items()], float).T
    except InputError as error:
        raise InputError(f"In {what}: {error}") from None


def _require_covariance(what: str, labels: list[Any], matrix: Floats) -> None:
    from scipy.linalg.lapack import dpotrf

    def entry(i: int, j: int) -> str:
        return f"{matrix[i, j]:g} for ({labels[i]!r}, {labels[j]!r})"

    if not (finite := np.isfinite(matrix)).all():
        i, j = divmod(int(finite.argmin()), len(matrix))
        raise InputError(f"{what} has {entry(i, j)}. Fill every cell: unrelated levels have 0.")
    variances = np.diag(matrix)
    if (variances <= 0).any():
        raise InputError(
            f"{what} is not positive definite: it has {entry(*[int(variances.argmin())] * 2)}. "
            "It must hold covariances or correlations, not distances."
        )
    correlations = matrix / np.sqrt(variances) / np.sqrt(variances)[:, None]
    i, j = divmod(int(np.abs(correlations - correlations.T).argmax()), len(matrix))
    if abs(correlations[i, j] - correlations[j, i]) > _ASYMMETRY:
        raise InputError(
            f"{what} is not symmetric: it has {entry(i, j)} and {entry(j, i)}. Fill both "
            "triangles, and check the labels of its rows and columns."
        )
    _, failed = dpotrf(correlations - _LEAST_OF_ITS_OWN * np.eye(len(matrix)))
    if failed:
        closest = np.abs(correlations[failed - 1, : failed - 1]).argmax()
        raise InputError(
            f"{what} is not positive definite: the levels before {labels[failed - 1]!r}, of which "
            f"{labels[closest]!r} is the closest, leave it no variance of its own. Merge levels "
            "that are identical or, for a matrix estimated from markers, add a little to its "
            "diagonal, such as 1% of it."
        )
