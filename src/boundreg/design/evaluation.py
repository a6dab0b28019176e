"""The value of an expression on some rows."""

import ast
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from boundreg.arrays import Flags, Floats
from boundreg.design.columns import Values, factorize, plain_level, read_column
from boundreg.design.expressions import (
    ColumnExpression,
    column_name,
    function_name,
    is_label,
    named_number,
)
from boundreg.design.functions import BARE_NUMBERS, ELEMENTWISE, FACTOR_MAKERS, OPERATORS
from boundreg.design.labels import is_among, match_typed
from boundreg.design.rows import LABELS_BY_VALUE, NARROW_COLUMNS, Rows
from boundreg.design.transforms import LEARNERS, Basis, learn
from boundreg.errors import InputError, unknown

_REMEDY = (
    "Look for a logarithm or root of zero or less, a division by zero, or an overflow. A dose may "
    "be 0 only where the mean has a plain term such as log(dose)."
)
# What is learnt of a logarithm whose zeros are controls: see controls.py.
LOWEST = "lowest "


@dataclass(frozen=True)
class Labels:
    """The values of a factor, with the call of C() that made it one, if any."""

    values: Values
    call: ast.Call | None = None


def evaluate(expression: ColumnExpression, rows: Rows) -> Floats | Basis | Labels:
    with np.errstate(all="ignore"):
        value = _value(expression.tree, rows)
    if isinstance(value, pd.Categorical):
        return Labels(value)
    if isinstance(value, Labels):
        return value
    if isinstance(value, Basis):
        rows.require_finite(expression.text, value.matrix, _REMEDY)
        return value
    if expression.column:  # checked when it was read
        return _as_numbers(value, expression.tree, rows)
    if (lowest := rows.learnt.get(LOWEST + expression.text)) is not None:
        value = np.where(value == -np.inf, lowest, value)
    return _finite(value, expression.tree, rows)


def is_logarithm(expression: ColumnExpression) -> bool:
    return _plain_name(expression.tree) in ("log", "log2", "log10")


def logarithm(expression: ColumnExpression, rows: Rows) -> Floats | None:
    """Its values, unchecked, if the expression is a logarithm."""
    if not is_logarithm(expression):
        return None
    with np.errstate(all="ignore"):
        return _numbers(expression.tree, rows)


def _plain_name(node: ast.expr) -> str:
    return str(function_name(node)).removeprefix("np.").removeprefix("numpy.")


def evaluate_numbers(expression: ColumnExpression, rows: Rows) -> Floats:
    """For places where a factor or a basis makes no sense."""
    return _as_numbers(evaluate(expression, rows), expression.tree, rows)


def as_labels(
    expression: ColumnExpression, value: Floats | Basis | Labels, rows: Rows
) -> Labels | None:
    """A factor's values. A boolean is a factor too, though it is evaluated as 0 and 1."""
    if isinstance(value, Labels):
        return value
    if rows.recall("truth values", expression.text, lambda: _is_boolean(expression.tree, rows)):
        return Labels(np.asarray(value == 1))
    return None


def _is_boolean(node: ast.expr, rows: Rows) -> bool:
    match node:
        case ast.Call(ast.Name("I"), [inner]):
            return _is_boolean(inner, rows)
        case ast.Name():
            return getattr(rows.columns.get(column_name(node)), "dtype", None) == np.bool_
    return isinstance(node, ast.Compare | ast.BoolOp) or isinstance(getattr(node, "op", 0), ast.Not)


def literal(node: ast.expr) -> Any:
    """An option, such as the 3 in poly(x, 3)."""
    if function_name(node) == "c" and isinstance(node, ast.Call):
        return [literal(item) for item in node.args]
    if isinstance(node, ast.Name) and node.id in ("T", "F"):
        return node.id == "T"
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise InputError(
            f"{ast.unparse(node)} stands where the formula needs a constant: "
            "a number, True or False, text in quotes, or a list of those."
        ) from None


def _value(node: ast.expr, rows: Rows) -> Any:
    match node:
        case ast.Name():
            if (number := named_number(node)) is not None:
                return number
            name = column_name(node)
            return rows.columns[name] if name in rows.columns else BARE_NUMBERS[name]
        case ast.BinOp(left, operator, right):
            return OPERATORS[type(operator)](_numbers(left, rows), _numbers(right, rows))
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))) if is_label(number):
            return -number
        case ast.UnaryOp(operator, operand):
            return OPERATORS[type(operator)](_numbers(operand, rows))
        case ast.BoolOp(operator, operands):
            return reduce(OPERATORS[type(operator)], (_numbers(item, rows) for item in operands))
        case ast.Compare(left, operators, others):
            steps = zip([left, *others], operators, others, strict=False)
            return reduce(np.logical_and, (_compare(*step, rows) for step in steps))
        case ast.Call():
            return _call(node, rows)
    return literal(node)


def _numbers(node: ast.expr, rows: Rows) -> Floats:
    return _as_numbers(_value(node, rows), node, rows)


def _as_numbers(value: Any, node: ast.expr, rows: Rows) -> Floats:
    """Always floats, one a row: powers of Python's integers could take for ever."""
    if isinstance(value, Labels) and value.call is None:
        value = value.values
    if isinstance(value, pd.Categorical):
        series = pd.Series(value, rows.index, name=ast.unparse(node).strip("`"))
        value = read_column(series, "numbers").values
    if isinstance(value, np.ndarray):
        return value.astype(np.float64, copy=False)
    if isinstance(value, int | float):
        too_large = isinstance(value, int) and value.bit_length() > 1023
        return np.broadcast_to(np.inf if too_large else float(value), len(rows))
    raise InputError(f"{ast.unparse(node)} stands where the formula needs one number a row.")


def _finite(value: Any, node: ast.expr, rows: Rows) -> Floats:
    numbers = _as_numbers(value, node, rows)
    if not np.isfinite(numbers).all():
        rows.require_finite(ast.unparse(node), numbers, _REMEDY)
    return numbers


def _compare(left: ast.expr, operator: ast.cmpop, right: ast.expr, rows: Rows) -> Flags:
    a = _value(left, rows)
    if isinstance(operator, ast.In | ast.NotIn):
        return _is_among(a, literal(right), left, rows) ^ isinstance(operator, ast.NotIn)
    b = _value(right, rows)
    if isinstance(operator, ast.Eq | ast.NotEq):
        for value, label, node in ((a, b, left), (b, a, right)):
            # Beside floats, a long integer is only a number.
            if isinstance(label, str) or (is_label(label) and isinstance(value, pd.Categorical)):
                return _is_among(value, [label], node, rows) ^ isinstance(operator, ast.NotEq)
        if isinstance(a, pd.Categorical) and isinstance(b, pd.Categorical):
            return (np.asarray(a) == np.asarray(b)) ^ isinstance(operator, ast.NotEq)
    held = _precision(rows, left, right)
    sides = _finite(a, left, rows), _finite(b, right, rows)
    return OPERATORS[type(operator)](*(np.asarray(side, held) for side in sides))


def _precision(rows: Rows, *sides: ast.expr) -> str:
    """That of the columns compared, as in pandas: a float32 third is not above 1 / 3."""
    if not (narrow := rows.learnt.get(NARROW_COLUMNS)):
        return "f8"
    names = [
        name for side in sides for name, _ in ColumnExpression.of(side).uses if name in rows.columns
    ]
    return f"f{max((narrow.get(name, 8) for name in names), default=8)}"


def _is_among(value: Any, options: Any, node: ast.expr, rows: Rows) -> Flags:
    if not isinstance(options, list | tuple):
        options = [options]
    if not isinstance(value, pd.Categorical):
        value = _finite(value, node, rows)
        if all(isinstance(option, float) for option in options):
            held = _precision(rows, node)
            return np.isin(np.asarray(value, held), np.asarray(options, held))
    if rows.learnt.get(LABELS_BY_VALUE, True):
        return is_among(value, options, ast.unparse(node))
    codes, levels = factorize(value)
    return np.isin(list(map(str, levels)), [str(plain_level(option)) for option in options])[codes]


def _call(node: ast.Call, rows: Rows) -> Any:
    name = _plain_name(node)
    match name, [*node.args, *(o.value if o.arg == "base" else o for o in node.keywords)]:
        case "log", [ast.expr() as x, ast.Constant() as base]:
            return np.log(_numbers(x, rows)) / np.log(_numbers(base, rows))
    if name in ELEMENTWISE:
        function, count = ELEMENTWISE[name]
        _require_arguments(node, count)
        return function(*(_numbers(argument, rows) for argument in node.args))
    if name == "I":
        _require_arguments(node, 1)
        return _value(node.args[0], rows)
    if name in ("s", "offset", "interval"):
        place = "be the whole response" if name == "interval" else "be a term of its own"
        raise InputError(f"{ast.unparse(node)} must {place} in the formula.")
    if name not in LEARNERS and function_name(node) not in FACTOR_MAKERS:
        raise unknown(
            "function", name, ["I", *FACTOR_MAKERS, "s", "offset", *LEARNERS, *ELEMENTWISE]
        )
    if not node.args:
        raise InputError(f"{ast.unparse(node)} needs a column first, as in {name}(x).")
    value = _value(node.args[0], rows)
    if name == "relevel":
        return _relevel(node, value, rows)
    if name in LEARNERS:
        return _transform(name, node, _finite(value, node.args[0], rows), rows)
    if not (isinstance(value, pd.Categorical) or getattr(value, "dtype", None) == np.bool_):
        value = _finite(value, node.args[0], rows)
    return Labels(value, node)


def _relevel(node: ast.Call, value: Any, rows: Rows) -> Labels:
    """As the call of C() that has this reference."""
    text = ast.unparse(node)
    given = [*node.args[1:], *(option.value for option in node.keywords if option.arg == "ref")]
    if len(given) != 1 or len(node.args) + len(node.keywords) != 2:
        raise InputError(f"Cannot compute {text}: write it as relevel(x, ref='level').")
    if isinstance(value, Labels):
        labels = value
    else:
        is_factor = getattr(value, "dtype", None) in (np.bool_, "category")
        labels = Labels(value if is_factor else _finite(value, node.args[0], rows))
    if text not in rows.learnt:
        inner = labels.call or ast.Call(ast.Name("C"), node.args[:1], [])
        reference = ast.Constant(_reference(literal(given[0]), labels, text))
        contrasts = ast.Call(ast.Name("contr.treatment"), [reference], [])
        levels = [option for option in inner.keywords if option.arg == "levels"]
        rows.learnt[text] = ast.Call(ast.Name("C"), [inner.args[0], contrasts], levels)
    return Labels(labels.values, rows.learnt[text])


def _reference(given: Any, labels: Labels, text: str) -> Any:
    """A level by its label. R reads a number as a position, so that must not be in doubt."""
    levels = factorize(labels.values)[1]
    named = [levels[place] for place in match_typed([given], levels, text) if place >= 0]
    placed = levels[given - 1 : given] if type(given) is int and given > 0 else []
    if named and placed and named != placed:
        raise InputError(
            f"{text} could mean the level {given} or, as in R, level number {given}, which is "
            f"{placed[0]}. Write the level in quotes."
        )
    if not (named or placed):
        raise unknown(f"level in {text}:", given, [str(level) for level in levels])
    return (named or placed)[0]


def _require_arguments(node: ast.Call, count: int) -> None:
    if len(node.args) != count or node.keywords:
        usage = f"{function_name(node)}({', '.join('xyz'[:count])})"
        raise InputError(f"Cannot compute {ast.unparse(node)}: write it as {usage}.")


def _transform(name: str, node: ast.Call, x: Floats, rows: Rows) -> Any:
    text = ast.unparse(node)
    try:
        if text not in rows.learnt:
            arguments = [literal(argument) for argument in node.args[1:]]
            options = {str(option.arg): literal(option.value) for option in node.keywords}
            settle = partial(rows.recall, "knots", text)
            rows.learnt[text] = learn(name, rows.repeated(x), arguments, options, settle)
        return rows.learnt[text](x)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise InputError(f"Cannot compute {text}. {error}") from None
