"""The likelihood-ratio test of one fit against a larger one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from boundreg.analysis.comparison.bootstrap import simulated_ratios
from boundreg.analysis.comparison.comparable import (
    integrated_alike,
    of_same_events,
    parameter_count,
)
from boundreg.analysis.comparison.nesting import Nesting, nesting
from boundreg.analysis.tables import log_likelihood, require_distribution
from boundreg.errors import ConvergenceError, InputError, whole_number
from boundreg.estimates import PointEstimate
from boundreg.fitting.fitted import Fitted
from boundreg.fitting.small_sample.ratios import corrected_ratio_test

_SIMULATIONS, _ENOUGH_REACHED = 199, 15
# Optima are found to within this, so a smaller statistic is 0.
_NO_GAIN = 1e-4
# Quadrature's error grows with the number of groups, and so does the loss that it can explain.
_CLEAR_LOSS, _GROUPS_FOR_A_LOSS = 0.02, 500


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest:
    """The result of `likelihood_ratio_test`.

    Attributes:
        statistic: Twice the gain in log-likelihood.
        df: How many more parameters the larger fit has.
        p_value: The chance of so large a gain if the smaller model is right.
        null_distribution: In words, the distribution from which the p-value comes.
    """

    statistic: float
    df: int
    p_value: float
    null_distribution: str

    def __repr__(self) -> str:
        return (
            f"<Likelihood ratio {self.statistic:,.2f}, df {self.df}, p = {self.p_value:.3g}, "
            f"from {self.null_distribution}>"
        )


def likelihood_ratio_test(
    small: Fitted, large: Fitted, *, simulations: int | None = None, seed: int | None = None
) -> LikelihoodRatioTest:
    """Test a maximum-likelihood fit against a larger one that contains it.

    The p-value allows for a variance, ρ or share that the smaller model holds at its boundary.
    It is simulated where no χ² distribution applies, as for a mixture's second part, and wherever
    `simulations` is given. In small samples the ratio is referred to an F distribution, unless a
    fit was given `p_values="wald"` or `"likelihood_ratio"`.

    If only one of the fits used the Laplace approximation, it is first fitted again without it.

    Args:
        small: A fit with `method="ml"`.
        large: One of the same rows, with more terms or in a family that contains `small`'s.
        simulations: Simulate the p-value from this many tables drawn from `small`, 19 or more.
        seed: For the simulations. By default, `small`'s own.

    Returns:
        The test's `statistic`, `df`, `p_value` and `null_distribution`.

    Raises:
        InputError: The fits are not nested, not of the same rows, or not by maximum likelihood.

    Examples:
        >>> cattle = br.datasets.load("cbpp")
        >>> options = {"trials": "size", "family": "beta_binomial", "method": "ml"}
        >>> small = br.fit("incidence ~ 1", cattle, **options)
        >>> large = br.fit("incidence ~ C(period)", cattle, **options)
        >>> test = br.likelihood_ratio_test(small, large)
        >>> round(test.statistic, 1), test.df, round(test.p_value, 3)
        (12.8, 3, 0.008)
    """
    _check_testable(small, large)
    small, large = of_same_events({"small": small, "large": large}).values()
    nested, df = nesting(small.model, large.model), parameter_count(large) - parameter_count(small)
    if df < 1:
        raise InputError("The second fit has no more parameters than the first: nothing to test.")
    small, large = integrated_alike({"small": small, "large": large}).values()
    statistic = 2 * (log_likelihood(large.estimate) - log_likelihood(small.estimate))
    groups = max((len(block.levels) for _, block in large.model.blocks()), default=0)
    if statistic < -_CLEAR_LOSS * max(1, groups / _GROUPS_FOR_A_LOSS):
        raise ConvergenceError(
            f"The larger fit's log-likelihood is lower, by {-statistic / 2:.3g}: it is at a local "
            "optimum. Use compare()."
        )
    statistic = statistic if statistic > _NO_GAIN else 0.0
    if simulations is None and nested.identified:
        assert isinstance(large.estimate, PointEstimate)
        corrected = not nested.on_boundary and corrected_ratio_test(
            small.model, large.model, large.estimate, statistic, df
        )
        return LikelihoodRatioTest(statistic, df, *corrected or _asymptotic(statistic, df, nested))
    ratios = simulated_ratios(small.model, small.estimate, large.model, seed)
    return LikelihoodRatioTest(statistic, df, *_simulated(statistic, ratios, simulations))


def _simulated(statistic: float, ratios: Iterator[float], asked: int | None) -> tuple[float, str]:
    """Left to itself, it stops once the p-value is clearly large (Besag and Clifford 1991)."""
    most = _SIMULATIONS if asked is None else whole_number("simulations", asked, 19)
    count = reached = failed = 0
    for ratio in islice(ratios, most):
        # A data set on which a fit fails counts against rejecting.
        count, failed = count + 1, failed + math.isnan(ratio)
        reached += statistic == 0 or not ratio < statistic - _NO_GAIN
        if asked is None and reached == _ENOUGH_REACHED:
            p_value = reached / count
            break
    else:
        p_value = (1 + reached) / (1 + count)
    caveat = f" (conservative: {failed} found no optimum)" if failed else ""
    return p_value, f"{count:,} simulations{caveat}"


def _check_testable(small: Fitted, large: Fitted) -> None:
    if not all(isinstance(fit, Fitted) and fit.method == "ml" for fit in (small, large)):
        raise InputError(
            "A likelihood-ratio test takes two fits with method='ml'. For others, use compare()."
        )
    for model in (small.model, large.model):
        require_distribution(model, "likelihood_ratio_test()", "Use anova().")
        given = model.specification
        if given.sampling_weights is not None or given.cluster is not None:
            raise InputError(
                "With sampling weights or clusters the likelihood is a pseudo-likelihood, whose "
                "ratio is not chi-squared. Use the p-values of coefficients()."
            )


def _asymptotic(statistic: float, df: int, nested: Nesting) -> tuple[float, str]:
    """Self and Liang (1987) for one boundary; for more, the bound of Kodde and Palm (1986)."""
    from scipy.special import chdtrc

    def tail(df: int) -> float:
        return float(chdtrc(df, statistic)) if df else float(statistic == 0)

    if not nested.on_boundary:
        return tail(df), f"chi-squared({df})"
    reason = "one parameter is on its boundary"
    if nested.on_boundary > 1:
        reason = f"conservative: {nested.on_boundary} parameters are on their boundaries"
    distribution = f"0.5 chi-squared({df - 1}) + 0.5 chi-squared({df})"
    return (tail(df - 1) + tail(df)) / 2, f"{distribution} ({reason})"
