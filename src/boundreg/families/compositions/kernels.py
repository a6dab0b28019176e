"""The Dirichlet's log density, for shares and for counts, as a term for each category and one for
the whole. A mixture whose parts differ in one shape each then costs little more than one part.

Shapes are given as the precision φ times a `size`. The sizes add up to `stretch`.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from boundreg.arrays import Floats
from boundreg.families.elementary import BetaBinomial, BetaDistribution, strictly_inside
from boundreg.families.supports.counts import TRIALS
from boundreg.families.supports.simplex import CategoryCounts, Composition, Simplex
from boundreg.numerics import functions as f
from boundreg.numerics.expression import ONE, Expression, total
from boundreg.numerics.special import HALF_LOG_TWO_PI, log_rising, stirling_error


class OfShares:
    """The large terms of the log gamma functions are cancelled by hand."""

    support: ClassVar[type[Composition]] = Simplex
    margin: ClassVar[type[BetaDistribution]] = BetaDistribution
    inputs: ClassVar[tuple[Expression, ...]] = ()

    def category(
        self, y: Expression, phi: Expression, size: Expression, log_size: Expression
    ) -> Expression:
        shape = phi * size
        return shape * (f.log(y) - log_size) + 0.5 * log_size - stirling_error(shape)

    def whole(self, phi: Expression, stretch: Expression) -> Expression:
        if stretch is ONE:
            return stirling_error(phi)
        return (phi * stretch - 0.5) * f.log(stretch) + stirling_error(phi * stretch)

    def completed(
        self, terms: Expression, responses: Sequence[Expression], phi: Expression
    ) -> Expression:
        """The log density, from the sum of the terms."""
        each = 0.5 * f.log(phi) - HALF_LOG_TWO_PI
        return terms + (len(responses) - 1) * each - total(map(f.log, responses))

    def observe(self, rng: Generator, shares: Floats, *inputs: Floats) -> Floats:
        """Responses from their shares, (categories, draws)."""
        return strictly_inside(shares)


class OfCounts(OfShares):
    support = CategoryCounts
    margin = BetaBinomial
    inputs = (TRIALS,)

    def category(
        self, y: Expression, phi: Expression, size: Expression, log_size: Expression
    ) -> Expression:
        return log_rising(phi * size, y)

    def whole(self, phi: Expression, stretch: Expression) -> Expression:
        return -log_rising(phi * stretch, TRIALS)

    def completed(
        self, terms: Expression, responses: Sequence[Expression], phi: Expression
    ) -> Expression:
        return f.at_most(terms + log_arrangements(responses), 0)

    def observe(self, rng: Generator, shares: Floats, *inputs: Floats) -> Floats:
        counts = rng.multinomial(inputs[0].astype(np.int64), (shares / shares.sum(axis=0)).T)
        return counts.T.astype(np.float64)


OF_SHARES, OF_COUNTS = OfShares(), OfCounts()


def log_arrangements(counts: Sequence[Expression]) -> Expression:
    """The log of the multinomial coefficient."""
    return log_rising(ONE, TRIALS) - total(log_rising(ONE, y) for y in counts)


def dirichlet_draws(rng: Generator, shapes: Floats) -> Floats:
    """Shares, (categories, draws). A tiny shape's gamma variable underflows, but not its log."""
    logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
    sizes = np.exp(logs - logs.max(axis=0))
    return sizes / sizes.sum(axis=0)
