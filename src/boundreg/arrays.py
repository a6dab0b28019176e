"""Names for the types of arrays and tables, and a sum that keeps them."""

import operator
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Frame(Protocol):
    """A pandas or polars frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


TableLike = Frame | Mapping[str, ArrayLike]


def summed(arrays: Iterable[Floats]) -> Floats:
    """The sum of one or more arrays. Unlike `sum`, it makes no pass to add the first to 0."""
    return reduce(operator.add, arrays)
