"""The operators and the row-by-row functions that a formula may use."""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

FACTOR_MAKERS = ("C", "factor", "as.factor", "as.character", "relevel")
# Unlike np.pi, a bare name is a constant only where the table has no such column.
BARE_NUMBERS = {"pi": np.pi}

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}

_FROM_NUMPY = (
    *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square", "power"),
    *("abs", "sign", "floor", "ceil", "minimum", "maximum"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "arcsinh"),
)


def _logit(p: Any) -> Any:
    return np.log(p) - np.log1p(-p)


# Each with its number of arguments, as NumPy would write its result into one more.
ELEMENTWISE: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), getattr(np, name).nin) for name in _FROM_NUMPY},
    "exp10": (lambda x: 10.0**x, 1),
    "logit": (_logit, 1),
    "qlogis": (_logit, 1),
    "plogis": (lambda x: 1 / (1 + np.exp(-x)), 1),
    "asin": (np.arcsin, 1),
    "acos": (np.arccos, 1),
    "atan": (np.arctan, 1),
    "ceiling": (np.ceil, 1),
    "as.numeric": (np.positive, 1),
    "as.integer": (np.trunc, 1),
    "round": (np.rint, 1),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
    "ifelse": (np.where, 3),
    "pmin": (np.minimum, 2),
    "pmax": (np.maximum, 2),
}
