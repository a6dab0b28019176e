"""Transforms that learn from the training rows: scaling, polynomials and regression splines.

Each learner takes the training values and the formula's options, and returns what it learnt, as an
object to call on any values. formulaic is slow to import, so it is loaded where it is needed.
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
from boundreg.records import saved_as

_LEARNT_OPTIONS = ("lower_bound", "upper_bound", "constraints")


@dataclass(frozen=True)
class Basis:
    """Several columns from one expression."""

    names: tuple[str, ...]
    matrix: Floats


Transform = Callable[[Floats], Floats | Basis | float]


@saved_as("scaling")
@dataclass(frozen=True)
class _Scaling:
    shift: float
    divisor: float

    def __call__(self, x: Floats) -> Floats:
        return (x - self.shift) / self.divisor


@saved_as("statistic")
@dataclass(frozen=True)
class _Statistic:
    value: float

    def __call__(self, x: Floats) -> float:
        return self.value


@saved_as("polynomial")
@dataclass(frozen=True)
class _Polynomial:
    degree: int
    # Of the orthogonal polynomials' recurrence. Without them, the columns are powers.
    centres: tuple[float, ...] = ()
    squared_norms: tuple[float, ...] = ()

    def __call__(self, x: Floats) -> Basis:
        raw, state = not self.centres, {"alpha": self.centres, "norms2": self.squared_norms}
        matrix = np.asarray(_formulaic("poly", x, state, degree=self.degree, raw=raw), np.float64)
        return _numbered(matrix.T, 0 if raw else 1)


@saved_as("regression spline")
@dataclass(frozen=True)
class _Spline:
    """One of formulaic's, with options that leave it nothing to learn."""

    name: str
    options: Options

    def __call__(self, x: Floats) -> Basis:
        columns = _formulaic(self.name, x, {}, **self.options)
        return Basis(tuple(map(str, columns)), np.array(list(columns.values()), np.float64))


@saved_as("natural spline")
@dataclass(frozen=True)
class _NaturalSpline:
    """Combinations of cubic B-splines, continued as straight lines."""

    knots: Floats
    combinations: Floats

    def __call__(self, x: Floats) -> Basis:
        from scipy.interpolate import BSpline

        spline, inside = BSpline(self.knots, self.combinations, 3), np.clip(x, *self.knots[[0, -1]])
        return _numbered(spline(inside).T + spline(inside, 1).T * (x - inside), 1)


def _numbered(matrix: Floats, first: int) -> Basis:
    return Basis(tuple(str(first + column) for column in range(len(matrix))), matrix)


def _formulaic(name: str, x: Floats, state: dict[str, Any], **options: Any) -> Any:
    """It reads what it has learnt from `state`, or else writes it there."""
    from formulaic.transforms import TRANSFORMS

    function: Any = TRANSFORMS[name]
    return function(x, **options, _state=state)


def _scale(x: Floats, center: Any = True, scale: Any = True, ddof: float = 1) -> Transform:
    shift = x.mean() if center is True else float(center)
    if scale is not True:
        return _Scaling(shift, float(scale) or 1.0)
    _require_distinct(x, 2)
    return _Scaling(shift, np.sqrt(np.sum((x - shift) ** 2) / (len(x) - ddof)))


def _center(x: Floats) -> Transform:
    return _scale(x, scale=False)


def _standardize(x: Floats, center: Any = True, rescale: Any = True, ddof: float = 0) -> Transform:
    return _scale(x, center, rescale, ddof)


def _summary(statistic: Callable[[Floats], Any]) -> Callable[[Floats], Transform]:
    return lambda x: _Statistic(float(statistic(x)))


def _poly(x: Floats, degree: int = 1, raw: bool = False) -> Transform:
    _require_distinct(x, whole_number("The degree", degree, 1, limits.SPLINE_COLUMNS) + 1)
    if raw:
        return _Polynomial(degree)
    state: dict[str, Any] = {}
    _formulaic("poly", x, state, degree=degree)
    centres, norms = state["alpha"], state["norms2"]
    return _Polynomial(degree, *(tuple(v[k] for k in sorted(v)) for v in (centres, norms)))


def _cubic_spline(name: str, x: Floats, **options: Any) -> Transform:
    # Uncentred, the columns would add up to the intercept.
    return _spline(name, x, **{"constraints": "center", **options})


def _spline(name: str, x: Floats, extrapolation: str = "extend", **options: Any) -> Transform:
    one_of("extrapolation", extrapolation, ("extend", "clip", "raise"))
    if "df" in options:
        whole_number("df", options["df"], 1, limits.SPLINE_COLUMNS)
    state: dict[str, Any] = {}
    _formulaic(name, x, state, extrapolation=extrapolation, **options)
    ends = 1 + options.get("degree", 3) if name == "bs" else 1
    learnt: Options = {n: state[n] for n in _LEARNT_OPTIONS if n in state}
    learnt |= {"df": None, "knots": state["knots"][ends:-ends], "extrapolation": extrapolation}
    return _Spline(name, options | learnt)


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
    return _NaturalSpline(padded, used @ straight)


def _require_distinct(x: Floats, least: int) -> None:
    # The first rows usually settle it, without a sort of the whole column.
    if len(np.unique(x[:1000])) < least and (count := len(np.unique(x))) < least:
        raise InputError(f"It needs {least} or more distinct values, and the data have {count}.")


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
    settle: Callable[[Callable[[], Options]], Options],
) -> Transform:
    """`settle` applies a rule for a spline's knots, and keeps its result."""
    if name not in _KNOT_RULES:
        return LEARNERS[name](x, *arguments, **options)
    options = _spline_options(arguments, options)
    _require_distinct(x, 2)
    given = _stated(options | settle(lambda: _KNOT_RULES[name](x, options)))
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
