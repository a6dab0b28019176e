"""The machine's instruction set: functions of `Lanes`."""

import math
from collections.abc import Callable

from boundreg.numerics.lanes import Lanes, Variable, only_where, polynomial, repeat_while

# The gamma function is computed at x + SHIFT, where Stirling's series is exact to 1e-15.
SHIFT = 8
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)

_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_BITS_OF_2_TO_52 = 0x4330000000000000
_MOST_FRACTION_TERMS = 500
_LARGE_SHAPE, _SDS_OUT = 300, 2.5


def _minimum(a: Lanes, b: Lanes) -> Lanes:
    return (b < a).select(b, a)


def _maximum(a: Lanes, b: Lanes) -> Lanes:
    return (b > a).select(b, a)


def _exp_minus(x: Lanes, subtracted: float) -> Lanes:
    power = (x * (1 / math.log(2))).llvm("rint")
    rest = x - power * _LOG_2_HIGH - power * _LOG_2_LOW
    series = rest * polynomial(rest, [1 / math.factorial(k) for k in range(1, 14)])
    scale = (power + (2.0**52 + 1023)).bitwise(("shl", 52))
    result = scale * series + (scale - subtracted)
    return (x < -708).select(0.0 - subtracted, (x > 709).select(math.inf, result))


def _log_quotient(top: Lanes, bottom: Lanes, difference: Lanes | None = None) -> Lanes:
    """log(top / bottom) with one division, for positive numbers that are finite and not subnormal.

    `difference` is top − bottom, where that is known better than a subtraction would give it.
    """
    # Read as integers, floats are nearly their base-2 logarithms. Here they are biased by 2048.
    octaves = top.bitwise(("sub", bottom), ("add", 2**51), ("xor", 2**63), ("lshr", 52))
    power = octaves.bitwise(("or_", _BITS_OF_2_TO_52)) - (2.0**52 + 2048)
    near_top = octaves.bitwise(("shl", 52), ("xor", 2**63), ("add", bottom))
    gap = top - near_top
    if difference is not None:
        gap = power.equals(0).select(difference, gap)
    ratio = gap / (top + near_top)
    return ratio * polynomial(ratio * ratio, [2 / k for k in range(1, 23, 2)]) + power * math.log(2)


def _log1p_quotient(a: Lanes, b: Lanes) -> Lanes:
    return _log_quotient(a + b, b, a)


def _log(x: Lanes, x_minus_one: Lanes | None = None) -> Lanes:
    # The ends of the range are moved inwards.
    bottom = (x < 1e-300).select(2.0**100, (x > 1e300).select(2.0**-100, 1))
    result = _log_quotient(x * bottom, bottom, x_minus_one)
    outside = x.equals(0).select(-math.inf, math.nan)
    return (x > 0).select((x < math.inf).select(result, x), outside)


def _atan2(y: Lanes, x: Lanes) -> Lanes:
    """The angle is measured from the nearest multiple of π / 4, where its series is short."""
    rise, run = y.llvm("fabs"), x.llvm("fabs")
    steep = rise > run
    short, long = steep.select(run, rise), steep.select(rise, run)
    diagonal = short > long * math.tan(math.pi / 8)
    slope = diagonal.select(short - long, short) / diagonal.select(short + long, long)
    slope = short.equals(long).select(0, slope)
    angle = slope * polynomial(slope * slope, [(-1) ** k / (2 * k + 1) for k in range(20)])
    angle = diagonal.select(angle + math.pi / 4, angle)
    angle = steep.select(math.pi / 2 - angle, angle)
    angle = (x < 0).select(math.pi - angle, angle)
    return (y < 0).select(0 - angle, angle)


def _stirling_series(z: Lanes, order: int) -> Lanes:
    """A derivative of log Γ(z) − (z − ½) log z + z − ½ log 2π, for z ≥ SHIFT."""
    inverse = 1 / z
    coefficients = [
        (-1) ** order * number * math.factorial(2 * k + order) / math.factorial(2 * k + 2)
        for k, number in enumerate(BERNOULLI)
    ]
    result = polynomial(inverse * inverse, coefficients)
    for _ in range(order + 1):
        result = result * inverse
    return result


def _shift_product(x: Lanes) -> Lanes:
    """x (x + 1) ... (x + 7), with the factors paired from the outside in."""
    u = x * (x + 7)
    return (u * (u + 6)) * ((u + 10) * (u + 12))


def _shift_reciprocals(x: Lanes) -> Lanes:
    """1 / x + ... + 1 / (x + 7), with one division."""
    return (2 * x + 7) * polynomial(x * (x + 7), [720, 504, 84, 4]) / _shift_product(x)


def _shifted_series(x: Lanes, order: int, shift_back: Callable[[Lanes], Lanes]) -> Lanes:
    """Stirling's series for any x. Only small x need the shift, and `shift_back(x + SHIFT)`."""
    small = x < SHIFT
    z = small.select(x + SHIFT, x)
    return _stirling_series(z, order) + only_where(small, lambda: shift_back(z))


def _stirling_error(x: Lanes) -> Lanes:
    def shift_back(z: Lanes) -> Lanes:
        fourth = (z * z) * (z * z)
        product = _log_quotient(fourth * fourth, _shift_product(x))
        return (x - 0.5) * _log1p_quotient(x.like(SHIFT), x) + (product - SHIFT)

    return _shifted_series(x, 0, shift_back)


def _stirling_slope(x: Lanes) -> Lanes:
    def shift_back(z: Lanes) -> Lanes:
        return _log1p_quotient(x.like(SHIFT), x) + (0.5 * SHIFT) / (x * z) - _shift_reciprocals(x)

    return _shifted_series(x, 1, shift_back)


def _rising_rest(a: Lanes, k: Lanes) -> Lanes:
    """`special.log_rising`, but for the logarithm that it shares with its derivative."""
    z = a + SHIFT
    series = _stirling_series(z + k, 0) - _stirling_series(z, 0)
    shifts = _log_quotient(_shift_product(a + k), _shift_product(a))
    return k * _log_quotient(z + k, z.like(math.e)) + series - shifts


def _digamma_rest(x: Lanes) -> Lanes:
    """ψ(x) − log(x + SHIFT)."""
    z = x + SHIFT
    return _stirling_series(z, 1) - 0.5 * (1 / z) - _shift_reciprocals(x)


def _trigamma_rest(x: Lanes) -> Lanes:
    # Paired from the outside in, 1 / (x + i)² + 1 / (x + 7 − i)² = r (2 + (7 − 2i)² r), where r is
    # one over their product. Two such pairs share a division.
    u, inverse = x * (x + 7), 1 / (x + SHIFT)
    total = _stirling_series(x + SHIFT, 2) + 0.5 * inverse * inverse
    for i, j in ((0, 1), (2, 3)):
        one, other = u + i * (7 - i), u + j * (7 - j)
        shared = 1 / (one * other)
        for k, r in ((i, other * shared), (j, one * shared)):
            total = total + r * (2 + (7 - 2 * k) ** 2 * r)
    return total


def _tetragamma_rest(x: Lanes) -> Lanes:
    z = x + SHIFT
    inverses = [1 / (x + step) for step in range(SHIFT)]
    return sum((-2 * r * r * r for r in inverses), _stirling_series(z, 3) - 1 / (z * z * z))


def _beta_fraction(x: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """I_x(a, b) over x^a (1 − x)^b / (a B(a, b)), for x up to about (a + 1) / (a + b + 2).

    Near the mean the fraction needs more terms the larger the shapes. So there it is taken a few
    SDs further out, and the stretch between comes from the density's Taylor series.
    """
    per_total = 1 / (a + b)
    edge = (a - _SDS_OUT * (a * b * per_total).llvm("sqrt")) * per_total
    step = (_minimum(a, b) > _LARGE_SHAPE).select(_minimum(edge - x, x.like(0)), 0)
    further = _continued_fraction(x + step, a, b)
    return further + only_where(step < 0, lambda: _carried_back(further, x, step, a, b) - further)


def _carried_back(further: Lanes, x: Lanes, step: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """The density g solves t (1 − t) g′ = (a − 1 − (a + b − 2) t) g, which gives each term of
    g(x + step) / g(x) from the two before."""
    width, bend = x * (1 - x), a + b - 2
    state = [Variable(x.like(start)) for start in (0, 0, 1, 1, 1)]

    def next_term() -> Lanes:
        n, before, last, ratio, area = (variable.get() for variable in state)
        term = (a - 1 - bend * x - n * (1 - 2 * x)) * last + (n - 1 - bend) * step * before
        term = term * step / ((n + 1) * width)
        values = n + 1, last, term, ratio + term, area + term / (n + 2)
        for variable, value in zip(state, values, strict=True):
            variable.set(value)
        return (n < 100).select(term * term + last * last, 0) > 1e-34

    repeat_while(x.builder, next_term)
    ratio, area = state[3].get(), state[4].get()
    return (further * ratio * (x + step) * (1 - x - step) - a * step * area) / width


def _continued_fraction(x: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """DLMF 8.17.22. Divisions set its cost, so it runs on the recurrence of numerators and
    denominators, rescaled to keep the last denominator at 1."""
    first = 1 / (1 - (a + b) * x / (a + 1))
    state = [Variable(start) for start in (x.like(1), first, first, first)]

    def two_terms() -> Lanes:
        m, top, bottom, result = (variable.get() for variable in state)
        middle = a + 2 * m
        shared = x / ((middle - 1) * middle * (middle + 1))
        even = m * (b - m) * (middle + 1) * shared
        odd = (a + m) * (a + b + m) * (1 - middle) * shared
        top, bottom = result + even * top, 1 + even * bottom
        scale = 1 / (bottom + odd)
        better = (top + odd * result) * scale
        for variable, value in zip(
            state, (m + 1, top * scale, bottom * scale, better), strict=True
        ):
            variable.set(value)
        change = (m < _MOST_FRACTION_TERMS).select((better - result).llvm("fabs"), 0)
        # Its terms cancel to about one over its value, and rounding grows accordingly.
        return change > 1e-15 * better * better

    repeat_while(x.builder, two_terms)
    return state[-1].get()


OPERATIONS: dict[str, Callable[..., Lanes]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "multiply_add": lambda a, b, c: a * b + c,
    "multiply_subtract": lambda a, b, c: c - a * b,
    "divide": lambda a, b: a / b,
    "copy": lambda x: x,
    "minimum": _minimum,
    "maximum": _maximum,
    "absolute": lambda x: x.llvm("fabs"),
    "greater": lambda a, b: (a > b).select(1, 0),
    "equal": lambda a, b: a.equals(b).select(1, 0),
    "where": lambda condition, a, b: (condition > 0).select(a, b),
    "sqrt": lambda x: x.llvm("sqrt"),
    "exp": lambda x: _exp_minus(x, 0),
    "decay": lambda x: _exp_minus(0 - x.llvm("fabs"), 0),
    "expm1": lambda x: _exp_minus(x, 1),
    "log": lambda x: _log(x),
    "log1p": lambda x: _log(x + 1, x),
    "log1p_quotient": _log1p_quotient,
    "erfc": lambda x: x.libm("erfc"),
    "atan2": _atan2,
    "stirling_error": _stirling_error,
    "stirling_slope": _stirling_slope,
    "rising_rest": _rising_rest,
    "digamma_rest": _digamma_rest,
    "trigamma_rest": _trigamma_rest,
    "tetragamma_rest": _tetragamma_rest,
    "beta_fraction": _beta_fraction,
}
