"""Formulas over many inputs that meet only in a few sums, as the categories of a composition do.

Such a sum is a pool. Marking the pools lets `low_rank.py` find all second derivatives at a cost
in proportion to the inputs. The formula must itself be a sum of terms that each read a few inputs
and any of the pools.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate

from boundreg.numerics import functions as f
from boundreg.numerics.expression import ZERO, Expression, Operation, total
from boundreg.numerics.links import SMALLEST_SHARE, Share


def _first(value: Expression, *_: Expression) -> Expression:
    return value


def _along_first(_: Expression, value: Expression, *others: Expression) -> list[float | None]:
    return [1, *[None] * len(others)]


def _soft_least(softness: Expression, _: Expression, *terms: Expression) -> Expression:
    return -softness * log_sum_exp([-term / softness for term in terms])


_POOL = Operation("pool", _along_first, _first)
# Its arguments are the least of the terms, and then the terms, from which it is rounded.
_LEAST = Operation("least", _along_first, _first, _soft_least)
POOLS = (_POOL, _LEAST)


def pooled(terms: Iterable[Expression]) -> Expression:
    """The sum of the terms, marked as a pool."""
    return _POOL(total(terms))


def log_sum_exp(terms: Sequence[Expression]) -> Expression:
    largest, _, whole = _exponentials(terms)
    return largest + f.log(whole)


def least(terms: Sequence[Expression]) -> Expression:
    """The least term. An optimum may sit on the kink where two are equal: see `round_kinks`."""
    bottom = f.held(reduce(f.minimum, terms))
    chosen = [f.equal(term, bottom) for term in terms]
    share = f.held(1 / total(chosen))
    return _LEAST(total(share * is_it * t for is_it, t in zip(chosen, terms, strict=True)), *terms)


def softmax(predictors: Sequence[Expression]) -> list[Share]:
    """Shares in proportion to the predictors' exponentials."""
    largest, parts, whole = _exponentials(predictors)
    scale, log_whole = 1 / whole, f.log(whole)
    shares = []
    for eta, part, others in zip(predictors, parts, all_but_each(parts), strict=True):
        value, rest = (f.at_least(x * scale, SMALLEST_SHARE) for x in (part, others))
        shares.append(Share(value, rest, eta - largest - log_whole, f.log(rest)))
    return shares


def all_but_each(terms: Sequence[Expression]) -> list[Expression]:
    """For each term, the sum of the others, which a subtraction from the whole would blur."""
    before = list(accumulate(terms[:-1], initial=ZERO))
    after = list(accumulate(terms[:0:-1], initial=ZERO))[::-1]
    return [a + b for a, b in zip(before, after, strict=True)]


def _exponentials(terms: Sequence[Expression]) -> tuple[Expression, list[Expression], Expression]:
    """The largest term, each exponential over that of the largest, and their sum."""
    largest = f.held(reduce(f.maximum, terms))
    parts = [f.exp(term - largest) for term in terms]
    return largest, parts, pooled(parts)
