"""How far a numeric column reaches, in figures that give no row's value away."""

import math
from typing import NamedTuple

from boundreg.arrays import Floats
from boundreg.design.columns import plain_level
from boundreg.records import saved_as


@saved_as("extent")
class Extent(NamedTuple):
    # Round numbers within the range of the values.
    low: float
    high: float
    sd: float
    # The values, if there are only two.
    pair: tuple[float, float] | None


def extent_of(values: Floats) -> Extent:
    low, high = float(values.min()), float(values.max())
    if low == high:
        return Extent(low, high, 0.0, None)
    if ((values == low) | (values == high)).all():
        return Extent(low, high, float(values.std()), (plain_level(low), plain_level(high)))
    digits = -math.floor(math.log10((high - low) / 3))
    step = 10.0**-digits
    inward = round(math.ceil(low / step) * step, digits), round(high // step * step, digits)
    return Extent(max(inward[0], low), min(inward[1], high), float(values.std()), None)
