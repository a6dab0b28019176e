"""A frame and its index as plain values and arrays, and back."""

import datetime as dt
import math
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

Record = dict[str, Any]

# Labels that JSON has no type for: their tag, their type, and the ways to text and back.
_TAGGED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "na": (type(pd.NA), str, lambda _: pd.NA),
    "float": (float, repr, float),
    "datetime": (dt.datetime, str, pd.Timestamp),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (dt.timedelta, lambda span: str(pd.Timedelta(span)), pd.Timedelta),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}
LABEL_TYPES: tuple[Any, ...] = (
    type(None),
    str,
    Real,
    np.number,
    np.bool_,
    *(k for k, _, _ in _TAGGED.values()),
)


def frame_to_record(frame: pd.DataFrame) -> Record:
    columns = [{"name": name, "values": _values(column)} for name, column in frame.items()]
    return {"index": _index(frame.index), "columns": columns}


def frame_from_record(record: Record) -> pd.DataFrame:
    columns = {c["name"]: _read_values(c["values"]).array for c in record["columns"]}
    index = _read_index(record["index"])
    if any(len(column) != len(index) for column in columns.values()):
        raise ValueError("its columns differ in length")
    return pd.DataFrame(columns, index=index)


def cell_to_record(cell: Any) -> Any:
    """A label of a type that is not known here is kept as its text."""
    if isinstance(cell, np.number | np.bool_) and not isinstance(cell, np.timedelta64):
        cell = cell.item()
    if cell is None or isinstance(cell, str | int) or (type(cell) is float and math.isfinite(cell)):
        return cell
    if isinstance(cell, tuple):
        return [cell_to_record(part) for part in cell]
    for tag, (kind, to_text, _) in _TAGGED.items():
        if isinstance(cell, kind):
            return {tag: to_text(cell)}
    return str(cell)


def cell_from_record(record: Any) -> Any:
    if isinstance(record, list):
        return tuple(map(cell_from_record, record))
    if isinstance(record, dict):
        ((tag, text),) = record.items()
        return _TAGGED[tag][2](text)
    return record


def _index(index: pd.Index) -> Record:
    names = {"names": [cell_to_record(name) for name in index.names]}
    if isinstance(index, pd.MultiIndex):
        levels = [_values(level) for level in index.levels]
        return names | {"kind": "levels", "levels": levels, "codes": list(index.codes)}
    return names | _values(index)


def _read_index(record: Record) -> pd.Index:
    names = [cell_from_record(name) for name in record["names"]]
    if record["kind"] == "levels":
        levels = [_read_values(level) for level in record["levels"]]
        return pd.MultiIndex(levels, record["codes"], names=names)
    return _read_values(record).set_names(names)


def _values(values: pd.Index | pd.Series) -> Record:
    dtype = values.dtype
    if isinstance(values, pd.RangeIndex):
        return {"kind": "range", "start": values.start, "stop": values.stop, "step": values.step}
    if isinstance(dtype, pd.CategoricalDtype):
        levels = {"categories": _values(dtype.categories), "ordered": bool(dtype.ordered)}
        return {"kind": "categorical", "codes": values.array.codes, **levels}
    if isinstance(values, pd.DatetimeIndex | pd.TimedeltaIndex):
        zone = getattr(values, "tz", None)
        instants = (values if zone is None else values.tz_convert(None)).to_numpy()
        return {
            "kind": "times",
            "array": instants,
            "zone": zone and str(zone),
            "step": values.freqstr,
        }
    if isinstance(values, pd.PeriodIndex):
        return {"kind": "periods", "array": values.asi8, "step": values.freqstr}
    if isinstance(values, pd.IntervalIndex):
        ends = {"left": _values(values.left), "right": _values(values.right)}
        return {"kind": "intervals", "closed": values.closed, **ends}
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return {"kind": "numbers", "array": values.to_numpy()}
    return {
        "kind": "cells",
        "type": str(dtype),
        "cells": list(map(cell_to_record, values.tolist())),
    }


def _read_values(record: Record) -> pd.Index:
    match record["kind"]:
        case "range":
            return pd.RangeIndex(record["start"], record["stop"], record["step"])
        case "categorical":
            categories, ordered = _read_values(record["categories"]), record["ordered"]
            return pd.Index(pd.Categorical.from_codes(record["codes"], categories, ordered))
        case "times":
            return _read_times(record)
        case "periods":
            return pd.PeriodIndex.from_ordinals(record["array"], freq=record["step"])
        case "intervals":
            left, right = _read_values(record["left"]), _read_values(record["right"])
            return pd.IntervalIndex.from_arrays(left, right, record["closed"])
        case "numbers":
            return pd.Index(record["array"])
        case "cells":
            return _read_cells(record)
    raise ValueError(f"it has values of the unknown kind {record['kind']!r}")


def _read_times(record: Record) -> pd.Index:
    """A zone or a frequency that this machine does not know changes no instant."""
    times = pd.Index(record["array"])
    if record["zone"] is not None:
        times = times.tz_localize("UTC")
        with suppress(LookupError, ValueError):
            times = times.tz_convert(record["zone"])
    with suppress(ValueError):
        times = type(times)(times, freq=record["step"])
    return times


def _read_cells(record: Record) -> pd.Index:
    cells = pd.Index(list(map(cell_from_record, record["cells"])), object, tupleize_cols=False)
    # The names of pandas' own types vary between its releases, and the labels do not.
    with suppress(TypeError, ValueError, NotImplementedError):
        return cells.astype(record["type"])
    return cells
