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
from boundreg.design.knots import Options, b_spline_knots, cycle_knots, natural_spline_knots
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


def _cubic_spline(name: str, x: Floats, **options: Any) -> Transform:
    # Uncentred, the columns would add up to the intercept.
    return _spline(name, x, **{"constraints": "center", **options})


def _spline(name: str, x: Floats, extrapolation: str = "extend", **options: Any) -> Transform:
    one_of("extrapolation", extrapolation, ("extend", "clip", "raise"))
    if "df" in options:
        whole_number("df", options["df"], 1, limits.SPLINE_COLUMNS)
    return _learn_basis(name, x, extrapolation=extrapolation, **options)


def _natural_spline(
    x: Floats,
    knots: list[float],
    lower_bound: float,
    upper_bound: float,
    include_intercept: bool = False,
) -> Transform:
    """The cubic B-splines' combinations that have no curvature at the ends. The basis is R's."""
    from scipy.interpolate import BSpline

    ends = np.array([lower_bound, upper_bound])
    padded = np.concatenate([[lower_bound] * 4, knots, [upper_bound] * 4])
    used = np.eye(len(knots) + 4)[:, 0 if include_intercept else 1 :]
    straight = np.linalg.qr(BSpline(padded, used, 3)(ends, 2).T, mode="complete")[0][:, 2:]
    return partial(_continued_straight, BSpline(padded, used @ straight, 3), ends)


def _continued_straight(spline: Any, ends: Floats, x: Floats) -> Basis:
    inside = np.clip(x, *ends)
    matrix = spline(inside).T + spline(inside, 1).T * (x - inside)
    return Basis(tuple(str(column + 1) for column in range(len(matrix))), matrix)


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
    "bs": partial(_spline, "bs"),
    "ns": _natural_spline,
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

_KNOT_RULES: dict[str, Callable[[Floats, Options], Options]] = {
    "bs": b_spline_knots,
    "ns": natural_spline_knots,
    "cc": cycle_knots,
    # These sort their knots, and place them among the distinct values.
    "cr": lambda x, options: {},
    "cs": lambda x, options: {},
}


def learn(
    name: str,
    x: Floats,
    arguments: list[Any],
    options: Options,
    settle: Callable[[Callable[[], Options]], Options | None],
) -> Transform:
    """`settle` applies a rule for a spline's knots, or gives what a saved model has for them."""
    if name not in _KNOT_RULES:
        return LEARNERS[name](x, *arguments, **options)
    options = _spline_options(arguments, options)
    _require_distinct(x, 2)
    given = _stated(options | (settle(lambda: _KNOT_RULES[name](x, options)) or {}))
    limits.enforce("knots", np.size(given.get("knots", ())), limits.SPLINE_COLUMNS, "Use s(x).")
    whole_number("The degree", given.get("degree", 3), 0, 10)
    return LEARNERS[name](x, **given)


def _spline_options(arguments: list[Any], named: Options) -> Options:
    """Under formulaic's names, from those or R's."""
    if len(arguments) > ("df" not in named):
        raise InputError("Name its options after df, as in knots=[1, 2].")
    options = dict(zip(["df"], arguments, strict=False)) | named
    if "intercept" in options:
        options["include_intercept"] = options.pop("intercept")
    if "Boundary.knots" in options:
        options["lower_bound"], options["upper_bound"] = sorted(options.pop("Boundary.knots"))
    return _stated(options)


def _stated(options: Options) -> Options:
    """None leaves an option out, but for `constraints`, where it asks for an uncentred basis."""
    return {n: value for n, value in options.items() if value is not None or n == "constraints"}
