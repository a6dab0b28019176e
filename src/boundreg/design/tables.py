"""Any supported table as a pandas frame, and finding columns in it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from boundreg.design.columns import LONG_INTEGER, composed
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
        frame = pd.DataFrame(dict(columns), copy=False)
    except (ValueError, TypeError) as error:
        sizes = some((f"{name!r} has {_length(cells)}" for name, cells in columns.items()), 10)
        raise InputError(
            f"The columns must be one-dimensional and of one length: {sizes} ({error})."
        ) from None
    for position, cells in enumerate(columns.values()):
        if not isinstance(cells, np.ndarray | pd.Series | Mapping) and hasattr(cells, "__len__"):
            _restore_long_integers(frame, position, cells)
    return frame


def arrow_to_frame(table: Any) -> pd.DataFrame:
    import pyarrow as pa

    for position, field in enumerate(table.schema):
        # Polars numbers its categories without a sign, which older Arrow cannot give to pandas.
        if pa.types.is_dictionary(kind := field.type):
            signed = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            table = table.set_column(position, field.name, table[position].cast(signed))
    frame = table.to_pandas(split_blocks=True)
    sources = dict(zip(table.column_names, table.columns, strict=True))
    for position, name in enumerate(frame.columns):
        if name in sources and sources[name].null_count:
            _restore_long_integers(frame, position, sources[name])
    return frame


def _restore_long_integers(frame: pd.DataFrame, position: int, cells: Any) -> None:
    """Beside a missing cell pandas makes integers floats, in which long labels would merge."""
    column = frame.iloc[:, position]
    if column.dtype == np.float64 and column.abs().max() >= LONG_INTEGER:
        exact = cells.to_pylist() if hasattr(cells, "to_pylist") else list(cells)
        frame.isetitem(position, pd.array(exact))


def _length(cells: Any) -> int | str:
    try:
        return len(cells)
    except TypeError:
        return "a single value"


def _from_arrow(data: Any) -> pd.DataFrame:
    import pyarrow as pa

    try:
        # Polars reads labels from 2**63 up as a type that Arrow lacks.
        kinds = data.schema.items() if isinstance(data.schema, Mapping) else ()
        if too_wide := {name: str for name, kind in kinds if str(kind).endswith("Int128")}:
            data = data.cast(too_wide)
        # Polars' own export turns its string views into types that pandas can take.
        table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        frame = arrow_to_frame(table)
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


def respelt(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """The frame with headers such as `Dose` written as they are in `names`, such as `dose`."""
    new_names = header_spellings(frame.columns, names)
    return frame.rename(columns=new_names) if new_names else frame


def header_spellings(headers: Collection[str], names: Collection[str]) -> dict[str, str]:
    """For each name that is no header, the one header that differs only in case, and the name.

    `names` must be all that the model reads, so that its `n` is never taken for its `N`.
    """
    absent = _by_folded_case(name for name in set(names) if name not in headers)
    spare = _by_folded_case(h for h in headers if h not in names) if absent else {}
    return {
        spare[key][0]: wanted[0]
        for key, wanted in absent.items()
        if len(wanted) == len(spare.get(key, ())) == 1
    }


def _by_folded_case(names: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in names:
        found[composed(str(name)).casefold()].append(name)
    return found


def find_column(frame: pd.DataFrame, name: str) -> pd.Series:
    if not isinstance(name, str):
        raise InputError(f"Name a column of the table, in place of a {type(name).__name__}.")
    if name not in frame.columns:
        raise unknown("column", name, [spell(column) for column in frame.columns])
    column = frame[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"The table has {column.shape[1]} columns named {name!r}. Rename them.")
    return column
