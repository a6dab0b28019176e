"""Any supported table as a pandas frame, and finding columns in it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from boundreg.design.tokens import spell
from boundreg.errors import InputError, some, unknown


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas, polars or Arrow table, or a dict of columns, as a frame with text column names."""
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, Mapping):
        frame = _from_columns(data)
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        frame = _from_arrow(data)
    else:
        raise InputError(
            "The data must be a pandas, polars or Arrow table, or a dict of columns, not "
            f"{type(data).__name__}. To read a file, use boundreg.read_table(path)."
        )
    names = frame.columns.tolist()
    if all(isinstance(name, str) for name in names):
        return frame
    return frame.set_axis([str(name) for name in names], axis="columns")


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(dict(columns), copy=False)
    except (ValueError, TypeError) as error:
        sizes = some((f"{name!r} has {_length(cells)}" for name, cells in columns.items()), 10)
        raise InputError(
            f"The columns must be one-dimensional and of one length: {sizes} ({error})."
        ) from None


def _length(cells: Any) -> int | str:
    try:
        return len(cells)
    except TypeError:
        return "a single value"


def _from_arrow(data: Any) -> pd.DataFrame:
    import pyarrow as pa

    try:
        # Polars' own export turns its string views into types that pandas can take.
        table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        frame = table.to_pandas(split_blocks=True)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"Cannot convert the table: {error}. Pass a pandas frame.") from None
    if table.schema.pandas_metadata:
        return frame
    for position, dtype in enumerate(frame.dtypes):
        # An unordered dictionary lists its values as they were met, which declares nothing.
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            in_order = dtype.categories.sort_values()
            frame.isetitem(position, frame.iloc[:, position].cat.reorder_categories(in_order))
    return frame


def find_column(frame: pd.DataFrame, name: str) -> pd.Series:
    if not isinstance(name, str):
        raise InputError(f"Name a column of the table, in place of a {type(name).__name__}.")
    if name not in frame.columns:
        raise unknown("column", name, [spell(column) for column in frame.columns])
    column = frame[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"The table has {column.shape[1]} columns named {name!r}. Rename them.")
    return column
