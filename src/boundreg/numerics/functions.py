"""Elementary functions of expressions, each with its derivative."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from boundreg.numerics.expression import Expression, Operand, Operation, rewrite


def with_partials(
    partials: Callable[..., Sequence[Operand | None]],
) -> Callable[[Callable[..., Expression]], Operation]:
    """Give a formula derivatives that are cheaper or safer than those of its parts."""
    return lambda formula: Operation(formula.__name__, partials, formula)


def _no_partials(_: Expression, *arguments: Expression) -> list[None]:
    return [None] * len(arguments)


greater = Operation("greater", _no_partials)
equal = Operation("equal", _no_partials)
where = Operation("where", lambda _, condition, a, b: (None, condition, 1 - condition))
# `where`, for a condition that seldom holds. Blocks of rows in which it never does skip that side.
where_needed = Operation("where_needed", where.partials)
minimum = Operation("minimum", lambda _, a, b: (1 - greater(a, b), greater(a, b)))
maximum = Operation("maximum", lambda _, a, b: (1 - greater(b, a), greater(b, a)))
absolute = Operation("absolute", lambda _, x: (where(greater(x, 0), 1, -1),))
sqrt = Operation("sqrt", lambda result, x: (0.5 / result,))
exp = Operation("exp", lambda result, x: (result,))
expm1: Operation = Operation("expm1", lambda _, x: (exp(x),))
log = Operation("log", lambda _, x: (1 / x,))
log1p = Operation("log1p", lambda _, x: (1 / (1 + x),))
# log1p(a / b), quicker, for finite a ≥ 0 and b > 0.
log1p_quotient = Operation("log1p_quotient", lambda _, a, b: (1 / (a + b), -(a / b) / (a + b)))
erfc = Operation("erfc", lambda _, x: (-2 / math.sqrt(math.pi) * exp(-x * x),))
atan2 = Operation("atan2", lambda _, y, x: (x / (x * x + y * y), -y / (x * x + y * y)))
# A value that the result does not depend on, or only by jumps. It has no derivative.
held = Operation("held", _no_partials, lambda x: x)
# exp(−|x|), for formulas that have their own derivatives.
_decay = Operation("decay")

# Guards against overflow and rounding. They bind only where nothing is left to gain, so their
# derivatives ignore them, which saves the comparisons.
at_least = Operation("at_least", lambda _, x, bound: (1, None), maximum)
at_most = Operation("at_most", lambda _, x, bound: (1, None), minimum)


def _soft_minimum(softness: Expression, a: Expression, b: Expression) -> Expression:
    return 2 * a * b / (a + b + sqrt((a - b) * (a - b) + softness * softness))


# The smaller of two positive values, where an optimum may sit on the kink: see `round_kinks`.
kink = Operation("kink", minimum.partials, minimum, _soft_minimum)


def _log1p_decay(x: Expression) -> Expression:
    return log1p_quotient(_decay(x), 1)


def _sigmoid_slope(_: Expression, x: Expression) -> tuple[Expression]:
    return (sigmoid(x) * sigmoid_of_negative(x),)


@with_partials(_sigmoid_slope)
def sigmoid(x: Expression) -> Expression:
    small = _decay(x)
    return where(x, 1, small) * (1 / (1 + small))


@with_partials(lambda result, x: (-_sigmoid_slope(result, x)[0],))
def sigmoid_of_negative(x: Expression) -> Expression:
    """1 − sigmoid(x), from the same exponential."""
    small = _decay(x)
    return where(x, small, 1) * (1 / (1 + small))


@with_partials(lambda _, x: (sigmoid_of_negative(x),))
def log_sigmoid(x: Expression) -> Expression:
    return minimum(x, 0) - _log1p_decay(x)


@with_partials(lambda _, x: (sigmoid(x),))
def softplus(x: Expression) -> Expression:
    """log(1 + exp(x))."""
    return maximum(x, 0) + _log1p_decay(x)


@with_partials(lambda _, a, b: (sigmoid(a - b), sigmoid_of_negative(a - b)))
def log_add_exp(a: Expression, b: Expression) -> Expression:
    return maximum(a, b) + _log1p_decay(a - b)


def logit(x: Expression) -> Expression:
    return log(x) - log1p(-x)


def log_sum_exp(terms: Sequence[Expression]) -> Expression:
    return reduce(log_add_exp, terms)


@with_partials(lambda result, x: (-exp(x - result),))
def log_one_minus_exp(x: Expression) -> Expression:
    """log(1 − exp(x)), for x < 0."""
    return where(greater(x, -math.log(2)), log(-expm1(x)), log1p(-exp(x)))


def round_kinks(root: Expression, softness: Expression) -> Expression:
    """Replace each kink with a smooth function that tends to it as `softness` goes to 0."""

    def smooth(node: Expression) -> Expression:
        rounded = node.operation.rounded
        return node if rounded is None else rounded(softness, *node.arguments)

    return rewrite([root], smooth)[0]
