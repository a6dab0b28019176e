"""Names for the array types, and a sum that keeps them."""

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def summed(arrays: Iterable[Floats]) -> Floats:
    """The sum of one or more arrays. Unlike `sum`, it makes no pass to add the first to 0."""
    return reduce(operator.add, arrays)
