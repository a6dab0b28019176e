"""Agreement of two simulations of one posterior, in Monte Carlo standard errors."""

from decimal import Decimal

import numpy as np

from boundreg.inference.convergence import effective_size, split_chains

# A right sampler strays so many standard errors once in 150,000 comparisons.
ERRORS = 4.5


def mean_error(chains, reference_draws=np.inf):
    """The SE of the gap between the mean of (chains, draws) and that of independent draws."""
    return chains.std() * np.sqrt(1 / effective_size(split_chains(chains)) + 1 / reference_draws)


def assert_same_posterior(draws, expected, reference_draws, chains=4):
    """`expected` has the `mean`, `sd`, `lower` and `upper` of so many effective draws.

    Each may differ by ERRORS standard errors, ours and the reference's, and by its last digit.
    """
    draws = np.reshape(draws, (chains, -1))
    squares = np.square(draws - draws.mean())
    errors = {
        "mean": (draws.mean(), mean_error(draws, reference_draws)),
        "sd": (draws.std(), mean_error(squares, reference_draws) / (2 * draws.std())),
    }
    ranges = {name: (x - ERRORS * se, x + ERRORS * se) for name, (x, se) in errors.items()}
    for name, share in (("lower", 0.025), ("upper", 0.975)):
        # A quantile's error is that of the share of draws below it, whatever the tail's shape.
        reach = ERRORS * mean_error(1.0 * (draws <= np.quantile(draws, share)), reference_draws)
        ranges[name] = np.quantile(draws, np.clip([share - reach, share + reach], 0, 1))
    for name, (low, high) in ranges.items():
        rounding = 10.0 ** Decimal(str(expected[name])).as_tuple().exponent / 2
        assert low - rounding <= expected[name] <= high + rounding, (name, expected, low, high)


def effective_draws(case):
    """A reference's effective sample size. Where none was recorded, a tenth of its draws."""
    return case.get("effective_draws") or case["draws"] / 10


def assert_same_draws(first, second):
    """Each draw's rank among the other's is uniform, at the middle and in both tails."""
    a, b = first.draws(), second.draws()
    sizes = [fit.diagnostics()[["ess_bulk", "ess_tail"]].min(axis=1) for fit in (first, second)]
    for level in (0.025, 0.5, 0.975):
        error = np.sqrt(level * (1 - level) * (1 / sizes[0] + 1 / sizes[1])).to_numpy()
        assert (abs((a < b.quantile(level)).mean() - level) < ERRORS * error).all()
