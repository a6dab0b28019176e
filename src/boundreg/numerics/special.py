"""The gamma, beta and normal functions, in forms that do not cancel at extreme arguments."""

import math

from boundreg.numerics.expression import Expression, Operation
from boundreg.numerics.functions import (
    atan2,
    erfc,
    exp,
    greater,
    log,
    log1p,
    log1p_quotient,
    sqrt,
    where,
    with_partials,
)
from boundreg.numerics.operations import BERNOULLI, SHIFT

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

_Complex = tuple[Expression, Expression]

_rising_rest = Operation("rising_rest")
_tetragamma_rest = Operation("tetragamma_rest")
_trigamma_rest = Operation("trigamma_rest", lambda _, x: (_tetragamma_rest(x),))
_digamma_rest = Operation("digamma_rest", lambda _, x: (_trigamma_rest(x),))

_stirling_slope = Operation(
    "stirling_slope", lambda _, x: (_trigamma_rest(x) - (SHIFT / (x + SHIFT) + 0.5 / x) / x,)
)
# log Γ(x) − (x − ½) log x + x − ½ log 2π, which tends to 0 as x grows.
stirling_error = Operation("stirling_error", lambda _, x: (_stirling_slope(x),))


def log_gamma(x: Expression) -> Expression:
    return (x - 0.5) * log(x) - x + HALF_LOG_TWO_PI + stirling_error(x)


def log_beta(a: Expression, b: Expression) -> Expression:
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def complex_digamma(x: Expression, y: Expression) -> tuple[Expression, Expression]:
    """Im ψ(z) and Re ψ′(z), at z = x + iy with x > 0."""

    def times(a: _Complex, b: _Complex) -> _Complex:
        return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]

    def reciprocal(shift: int) -> _Complex:
        scale = 1 / ((x + shift) * (x + shift) + y * y)
        return (x + shift) * scale, -y * scale

    # ψ(z) = log z − 1 / 2z − Σ B₂ₖ / (2k z²ᵏ) at z + SHIFT, and ψ(z) = ψ(z + 1) − 1 / z.
    inverse = reciprocal(SHIFT)
    power = square = times(inverse, inverse)
    value, slope = atan2(y, x + SHIFT) - inverse[1] / 2, inverse[0] + square[0] / 2
    for k, number in enumerate(BERNOULLI[:6], 1):
        value -= power[1] * (number / (2 * k))
        slope += number * times(power, inverse)[0]
        power = times(power, square)
    for term in map(reciprocal, range(SHIFT)):
        value, slope = value - term[1], slope + times(term, term)[0]
    return value, slope


def _log_growth(a: Expression, k: Expression) -> Expression:
    return log1p_quotient(k, a + SHIFT)


@with_partials(lambda _, a, k: (_log_growth(a, k) + _digamma_rest(a + k) - _digamma_rest(a), None))
def log_rising(a: Expression, k: Expression) -> Expression:
    """log Γ(a + k) − log Γ(a), for data k. Its error grows with k, not with a."""
    return (a + (SHIFT - 0.5)) * _log_growth(a, k) + _rising_rest(a, k)


def _fraction_partials(
    _: Expression, x: Expression, a: Expression, b: Expression
) -> tuple[None, Expression, Expression]:
    # There is no closed form. The fraction changes over a span of a / √(1 + a), and this step
    # balances truncation against rounding as far as third derivatives.
    step_a, step_b = (5e-4 * shape / sqrt(1 + shape) for shape in (a, b))
    by_a = log_beta_fraction(x, a + step_a, b) - log_beta_fraction(x, a - step_a, b)
    by_b = log_beta_fraction(x, a, b + step_b) - log_beta_fraction(x, a, b - step_b)
    return None, by_a / (2 * step_a), by_b / (2 * step_b)


_beta_fraction = Operation("beta_fraction")


@with_partials(_fraction_partials)
def log_beta_fraction(x: Expression, a: Expression, b: Expression) -> Expression:
    """log I_x(a, b) − log(x^a (1 − x)^b / (a B(a, b))), for data x below the bulk."""
    return log(_beta_fraction(x, a, b))


@with_partials(lambda result, x: (exp(-0.5 * x * x - HALF_LOG_TWO_PI - result),))
def log_normal_cdf(x: Expression) -> Expression:
    tail = 0.5 * erfc(where(x, x, -x) / math.sqrt(2))
    r = 1 / (x * x)
    far = -0.5 * x * x - HALF_LOG_TWO_PI + log((1 - r * (1 - r * (3 - r * (15 - r * 105)))) / -x)
    return where(x, log1p(-tail), where(greater(x, -35), log(tail), far))
