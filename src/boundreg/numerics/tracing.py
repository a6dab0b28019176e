"""Follows a function that is written with NumPy, to replay it on expressions.

A trace is plain data, so it can be saved: each step names a function and its operands.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from boundreg.errors import InputError
from boundreg.numerics import functions as f
from boundreg.numerics.expression import ONE, Expression, lift
from boundreg.numerics.special import log_beta, log_gamma, log_normal_cdf

# An operand is an input's name, a constant (a float), or an earlier step's number (an int).
Step = tuple[str, tuple[str | float | int, ...]]
Trace = tuple[Step, ...]
_MOST_STEPS = 2_000


def _power(base: Expression, exponent: Expression) -> Expression:
    """A small whole exponent also takes a negative base."""
    if exponent.inputs or exponent.value not in range(-8, 9):
        return f.exp(exponent * f.log(base))
    product = math.prod([base] * abs(int(exponent.value)), start=ONE)
    return 1 / product if exponent.value < 0 else product


# By the names that NumPy and SciPy give them.
FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": lambda x: x,
    "power": _power,
    "square": lambda x: x * x,
    "sqrt": f.sqrt,
    "exp": f.exp,
    "expm1": f.expm1,
    "log": f.log,
    "log1p": f.log1p,
    "logaddexp": f.log_add_exp,
    "absolute": f.absolute,
    "minimum": f.minimum,
    "maximum": f.maximum,
    "arctan": lambda x: f.atan2(x, 1),
    "tanh": lambda x: 2 * f.sigmoid(2 * x) - 1,
    "greater": f.greater,
    "less": lambda a, b: f.greater(b, a),
    "greater_equal": lambda a, b: 1 - f.greater(b, a),
    "less_equal": lambda a, b: 1 - f.greater(a, b),
    "equal": f.equal,
    "where": f.where,
    "expit": f.sigmoid,
    "logit": f.logit,
    "gammaln": log_gamma,
    "betaln": log_beta,
    "erfc": f.erfc,
    "ndtr": lambda x: 0.5 * f.erfc(-x / math.sqrt(2)),
    "log_ndtr": log_normal_cdf,
}


class _Traced(NDArrayOperatorsMixin):
    def __init__(self, steps: list[Step], operand: str | int) -> None:
        self._steps, self._operand = steps, operand

    def __array_ufunc__(self, function: np.ufunc, _: str, *operands: Any, **options: Any) -> Any:
        # `x += y` asks for its result in x, and a new value serves as well.
        return self.step(function.__name__, operands)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Any:
        return self.step(function.__name__, operands)

    def __bool__(self) -> bool:
        raise _untraceable("if, and, or, min and max: write np.where, np.minimum or np.maximum")

    def __float__(self) -> float:
        raise _untraceable("the math module: write np.log for math.log, and so on")

    def __array__(self, *_: Any, **options: Any) -> np.ndarray:
        raise _untraceable("functions that need an array, such as those of scipy.stats")

    def step(self, name: str, operands: Sequence[Any]) -> "_Traced":
        if name not in FUNCTIONS:
            raise _untraceable(name)
        if len(self._steps) == _MOST_STEPS:
            raise InputError(f"A family's function may take {_MOST_STEPS:,} steps. Simplify it.")
        self._steps.append((name, tuple(map(_as_operand, operands))))
        return _Traced(self._steps, len(self._steps) - 1)


def _as_operand(value: Any) -> str | float | int:
    if isinstance(value, _Traced):
        return value._operand
    if not isinstance(np.asarray(value).tolist(), Real):
        raise _untraceable(f"{type(value).__name__} values: its constants must be single numbers")
    return float(value)


def _untraceable(what: str) -> InputError:
    return InputError(
        f"A family's function cannot use {what}. It may use arithmetic, comparisons, and these "
        f"from NumPy and scipy.special: {', '.join(list(FUNCTIONS)[6:])}."
    )


def trace(function: Callable[..., Any], inputs: Sequence[str]) -> Trace:
    """Call the function once, with the inputs by keyword."""
    steps: list[Step] = []
    result = function(**{name: _Traced(steps, name) for name in inputs})
    _Traced(steps, 0).step("positive", [result])
    return tuple(steps)


def replay(steps: Trace, inputs: Mapping[str, Expression]) -> Expression:
    results: list[Expression] = []

    def value(operand: str | float | int) -> Expression:
        if isinstance(operand, str):
            return inputs[operand]
        return results[operand] if isinstance(operand, int) else lift(operand)

    for name, operands in steps:
        results.append(FUNCTIONS[name](*map(value, operands)))
    return results[-1]
