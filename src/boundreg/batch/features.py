"""The responses and their trials, checked for shape and read a few columns at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from boundreg.arrays import Floats
from boundreg.batch.pairing import AxisLabels, paired_with, require_agreement
from boundreg.design import as_frame
from boundreg.design.columns import read_column
from boundreg.design.precision import widen
from boundreg.errors import InputError, plural, some, whole_number
from boundreg.families.supports.counts import MOST_TRIALS


@dataclass(frozen=True, eq=False)
class Features:
    # Frames, or arrays that slice like NumPy's: rows × features.
    responses: Any
    trials: Any
    names: pd.Index

    @property
    def is_lazy(self) -> bool:
        return is_dask(self.responses) or is_dask(self.trials)

    def cut(self, columns: slice) -> tuple[Any, Any]:
        """The responses and trials of some features. A Dask array stays unread."""
        return _cut(self.responses, columns), _cut(self.trials, columns)


def is_dask(table: Any) -> bool:
    return type(table).__module__.startswith("dask.")


def read_features(data: Any, responses: Any, trials: Any) -> Features:
    """`trials` is a table, one number for every cell, or None."""
    data = as_frame(data)
    responses = _as_table("responses", responses, data)
    is_named = isinstance(responses, pd.DataFrame)
    names = responses.columns.to_flat_index() if is_named else pd.RangeIndex(responses.shape[1])
    if names.empty:
        raise InputError("responses has no columns. Give it one for each feature.")
    if not names.is_unique or names.hasnans:
        faulty = names[names.duplicated() | names.isna()].unique()
        raise InputError(
            f"Each feature needs a name of its own. Rename: {some(map(repr, faulty))}."
        )
    if isinstance(trials, Real):
        given = round(trials) if float(trials).is_integer() else trials
        trials = np.broadcast_to(whole_number("trials", given, 1, MOST_TRIALS), responses.shape)
    elif trials is not None:
        trials = _as_table("trials", trials, data)
        if trials.shape != responses.shape:
            raise InputError(
                f"trials has {plural(trials.shape[1], 'column')} and responses has {len(names):,}. "
                "Give them one shape, or name a column of the data that holds each row's trials."
            )
        if is_named and isinstance(trials, pd.DataFrame):
            for axis, place in (("index", "the index"), ("columns", "the header")):
                require_agreement(
                    AxisLabels(f"{place} of trials", getattr(trials, axis).to_flat_index()),
                    AxisLabels(f"{place} of responses", getattr(responses, axis).to_flat_index()),
                )
    return Features(responses, trials, names)


def _as_table(what: str, table: Any, data: pd.DataFrame) -> Any:
    if isinstance(table, Mapping) or hasattr(type(table), "schema"):
        table = as_frame(table)
    elif hasattr(table, "tocsc"):
        table = table.tocsc()
    elif isinstance(table, list):
        table = pd.DataFrame(table).to_numpy()
    elif not isinstance(table, pd.DataFrame) and not _is_matrix(table):
        raise InputError(
            f"{what} must be a table or a two-dimensional array, with a column for each feature, "
            f"not this {type(table).__name__}."
            + " Trials that all features share are one number, or a named column of the data."
            * (what == "trials")
        )
    if np.isnan(table.shape).any():
        raise InputError(f"The size of {what} is unknown. Call its compute_chunk_sizes() first.")
    if table.shape[0] != len(data):
        turned = " Features go in columns: transpose it." * (table.shape[1] == len(data))
        raise InputError(
            f"{what} has {plural(table.shape[0], 'row')} and the data have {len(data):,}. "
            f"It needs one for each row of the data.{turned}"
        )
    if hasattr(type(table), "dims") and (labels := table.indexes.get(table.dims[0])) is not None:
        paired_with(data, what, pd.DataFrame(index=labels))  # xarray's
    return paired_with(data, what, table) if isinstance(table, pd.DataFrame) else table


def _is_matrix(table: Any) -> bool:
    return len(getattr(table, "shape", ())) == 2 and hasattr(table, "dtype")


def _cut(table: Any, columns: slice) -> Any:
    if table is None or is_dask(table):
        return None if table is None else table[:, columns]
    return as_numbers(
        table.iloc[:, columns] if isinstance(table, pd.DataFrame) else table[:, columns]
    )


def as_numbers(block: Any) -> Floats:
    """Missing cells become NaN, and a column that holds text becomes infinite."""
    if hasattr(block, "toarray"):
        block = block.toarray()
    if not isinstance(block, pd.DataFrame):
        if block.dtype.kind in "biuf":
            numbers = widen(np.asarray(block))
            return np.where(block.mask, np.nan, numbers) if np.ma.is_masked(block) else numbers
        block = pd.DataFrame(block)
    dtypes = set(block.dtypes.to_numpy())
    if dtypes == {np.dtype(np.float32)}:
        return widen(block.to_numpy())
    if all(dtype.kind in "biu" or (dtype.kind == "f" and dtype.itemsize == 8) for dtype in dtypes):
        return block.to_numpy(np.float64, na_value=np.nan)
    return np.array([_column_as_numbers(series) for _, series in block.items()]).T


def _column_as_numbers(series: pd.Series) -> Floats:
    try:
        column = read_column(series, "numbers")
    except InputError:
        return np.full(len(series), np.inf)
    values = np.asarray(column.values, np.float64)
    return values if column.missing is None else np.where(column.missing, np.nan, values)
