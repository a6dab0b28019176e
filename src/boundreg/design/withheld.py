"""What stands for the rows in a fit that was saved without them.

Any use of these raises the error that says so, and no analysis needs a check of its own.
"""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin

from boundreg.design.structures.base import Structure
from boundreg.errors import InputError
from boundreg.records import saved_as


class RowsNotSaved(InputError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "This needs the rows that were fitted, and the fit was saved without them, by "
            "rows=False. Give rows with data=, where the method takes it, as predict(), effects(), "
            "means() and simulate() do. For the rest, use a fit that was saved with its rows."
        )


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise RowsNotSaved


@saved_as("withheld")
@dataclass(frozen=True, eq=False)
class Withheld(NDArrayOperatorsMixin):
    """In place of an array over the rows."""

    __array__ = __array_ufunc__ = __iter__ = _refuse

    def __len__(self) -> int:
        raise RowsNotSaved

    def __getitem__(self, key: Any) -> Any:
        return self if key is None else _refuse()  # A new axis needs no values.

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Python and libraries ask for these to learn what an object is.
            raise AttributeError(name)
        raise RowsNotSaved


@saved_as("withheld table")
@dataclass(frozen=True, eq=False)
class WithheldFrame(Withheld):
    """In place of the table: its length, and its columns' names and types."""

    outline: pd.DataFrame
    rows: int

    def __len__(self) -> int:
        return self.rows

    @property
    def columns(self) -> pd.Index:
        return self.outline.columns

    @property
    def dtypes(self) -> pd.Series:
        return self.outline.dtypes


def withheld(value: Any) -> Any:
    """With `Withheld` in place of every array, however deep in dataclasses, dicts and tuples."""
    if isinstance(value, np.ndarray):
        return Withheld()
    if isinstance(value, dict):
        return {key: withheld(item) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(map(withheld, value))
    # A block's structure has arrays over its levels, and none over the rows.
    if is_dataclass(value) and not isinstance(value, type | Structure):
        return replace(value, **{f.name: withheld(getattr(value, f.name)) for f in fields(value)})
    return value
