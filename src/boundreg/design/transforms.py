"""Transforms that learn from the training rows: scaling, polynomials and regression splines.

Each learner takes the training values and the formula's options, and returns a function of any
values. formulaic is slow to import, so it is loaded by the learners that need it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from boundreg import limits
from boundreg.arrays import Floats
from boundreg.errors import InputError, one_of, whole_number


@dataclass(frozen=True)
class Basis:
    """Several columns from one expression."""

    names: tuple[str, ...]
    matrix: Floats


Transform = Callable[[Floats], Floats | Basis | float]


def _shift_and_divide(shift: float, divisor: float, x: Floats) -> Floats:
    return (x - shift) / divisor


def _scale(x: Floats, center: Any = True, scale: Any = True, ddof: float = 1) -> Transform:
    shift = x.mean() if center is True else float(center)
    if scale is not True:
        return partial(_shift_and_divide, shift, float(scale) or 1.0)
    _require_distinct(x, 2)
    return partial(_shift_and_divide, shift, np.sqrt(np.sum((x - shift) ** 2) / (len(x) - ddof)))


def _center(x: Floats) -> Transform:
    return _scale(x, scale=False)


def _standardize(x: Floats, center: Any = True, rescale: Any = True, ddof: float = 0) -> Transform:
    return _scale(x, center, rescale, ddof)


def _constant(value: float, x: Floats) -> float:
    return value


def _summary(statistic: Callable[[Floats], Any]) -> Callable[[Floats], Transform]:
    return lambda x: partial(_constant, float(statistic(x)))


def _poly(x: Floats, degree: int = 1, raw: bool = False) -> Transform:
    _require_distinct(x, whole_number("The degree", degree, 1, limits.SPLINE_COLUMNS) + 1)
    return _learn_basis("poly", x, degree=degree, raw=raw)


def _b_spline(x: Floats, df: int | None = None, **options: Any) -> Transform:
    whole_number("The degree", options.get("degree", 3), 0, 10)
    return _spline("bs", x, df, **options)


def _cubic_spline(name: str, x: Floats, df: int | None = None, **options: Any) -> Transform:
    # Uncentred, the columns would add up to the intercept.
    return _spline(name, x, df, **{"constraints": "center", **options})


def _spline(
    name: str, x: Floats, df: int | None, extrapolation: str = "extend", **options: Any
) -> Transform:
    one_of("extrapolation", extrapolation, ("extend", "clip", "raise"))
    if df is not None:
        whole_number("df", df, 1, limits.SPLINE_COLUMNS)
    knots = np.size(options.get("knots", ()))
    limits.enforce("knots", knots, limits.SPLINE_COLUMNS, "Use fewer, or s(x).")
    _require_distinct(x, 2)
    return _learn_basis(name, x, df=df, extrapolation=extrapolation, **options)


def _require_distinct(x: Floats, least: int) -> None:
    # The first rows usually settle it, without a sort of the whole column.
    if len(np.unique(x[:1000])) < least and (count := len(np.unique(x))) < least:
        raise InputError(f"It needs {least} or more distinct values, and the data have {count}.")


def _learn_basis(name: str, x: Floats, **options: Any) -> Transform:
    transform = partial(_basis, name, {**options, "_state": {}})
    transform(x)
    return transform


def _basis(name: str, options: dict[str, Any], x: Floats) -> Basis:
    from formulaic.transforms import TRANSFORMS

    function: Any = TRANSFORMS[name]
    result = function(x, **options)
    if isinstance(result, dict):
        return Basis(tuple(map(str, result)), np.array(list(result.values()), np.float64))
    matrix = np.asarray(result, np.float64).T
    first = 0 if options.get("raw") else 1
    return Basis(tuple(str(first + column) for column in range(len(matrix))), matrix)


LEARNERS: dict[str, Callable[..., Transform]] = {
    "scale": _scale,
    "center": _center,
    "standardize": _standardize,
    "poly": _poly,
    "bs": _b_spline,
    "cr": partial(_cubic_spline, "cr"),
    "cs": partial(_cubic_spline, "cr"),
    "cc": partial(_cubic_spline, "cc"),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "min": _summary(np.min),
    "max": _summary(np.max),
    "std": _summary(np.std),
    "sd": _summary(lambda x: np.sqrt(np.var(x) * len(x) / max(len(x) - 1, 1))),
}
