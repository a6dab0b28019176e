import numpy as np
import pytest
from scipy import stats

import boundreg as br
from boundreg import distributions as dist

VALUES = {
    **{"mean": 0.3, "phi": 7.0, "mixing": 0.4, "gap": 0.6, "outlier": 0.1, "trials": 20},
    **{"precision_ratio": 0.3, "zero": 0.2, "one": 0.1},
    **{"lower_cutpoint": -2.0, "upper_cutpoint": 1.0},
}
SHARES = np.array([-1, 1e-9, 0.01, 0.3, 0.77, 1 - 1e-9, 2])
COUNTS = np.array([-1, 0, 0.5, 1, 7, 19, 20, 21])
LEVELS = np.array([1e-9, 0.001, 0.025, 0.31, 0.52, 0.975, 0.9999])


def typical(name, **changes):
    return dist.get(name)(**{p: VALUES[p] for p in dist.parameter_names(name)} | changes)


def beta(mean, phi):
    return stats.beta(mean * phi, (1 - mean) * phi)


def beta_binomial(mean, phi, trials=20):
    return stats.betabinom(trials, mean * phi, (1 - mean) * phi)


@pytest.mark.parametrize("phi", [0.3, 7, 1e5])
@pytest.mark.parametrize("mean", [0.002, 0.3, 0.9])
def test_beta_agrees_with_scipy(mean, phi):
    ours, theirs = dist.beta(mean=mean, phi=phi), beta(mean, phi)
    np.testing.assert_allclose(ours.logpdf(SHARES), theirs.logpdf(SHARES), rtol=1e-8)
    np.testing.assert_allclose(ours.cdf(SHARES), theirs.cdf(SHARES), rtol=1e-9)
    np.testing.assert_allclose(ours.ppf(LEVELS), theirs.ppf(LEVELS), rtol=1e-8, atol=1e-300)
    assert (ours.mean(), ours.std()) == pytest.approx((theirs.mean(), theirs.std()))


@pytest.mark.parametrize("trials", [1, 20, 3_000])
@pytest.mark.parametrize("phi", [0.3, 7, np.inf])
def test_counts_agree_with_scipy(phi, trials):
    ours = dist.beta_binomial(mean=0.3, phi=phi, trials=trials)
    theirs = stats.binom(trials, 0.3) if phi == np.inf else beta_binomial(0.3, phi, trials)
    np.testing.assert_allclose(ours.pmf(COUNTS), theirs.pmf(COUNTS), rtol=1e-9, atol=1e-300)
    np.testing.assert_allclose(ours.cdf(COUNTS), theirs.cdf(COUNTS), rtol=1e-9, atol=1e-300)
    np.testing.assert_array_equal(ours.ppf(LEVELS), theirs.ppf(LEVELS))
    assert (ours.mean(), ours.var()) == pytest.approx((theirs.mean(), theirs.var()))


def test_mixtures_follow_their_definitions():
    widest = 0.6 * min(0.3 / 0.4, 0.7 / 0.6)
    high, low = beta_binomial(0.3 + 0.6 * widest, 7), beta_binomial(0.3 - 0.4 * widest, 7)
    flexible = 0.4 * high.pmf(COUNTS) + 0.6 * low.pmf(COUNTS)
    np.testing.assert_allclose(typical("flexible_beta_binomial").pmf(COUNTS), flexible)
    inside = 0.7 * (0.9 * beta(0.3, 7).pdf(0.6) + 0.1)
    inflated = typical("zero_one_inflated_beta_uniform")
    np.testing.assert_allclose(inflated.pdf([0, 0.6, 1]), [0.2, inside, 0.1])


@pytest.mark.parametrize("name", dist.names())
def test_quantiles_moments_and_draws_agree_with_the_cdf(name):
    ours, size = typical(name), 20_000
    quantiles = ours.ppf(LEVELS)
    step = 1 if "trials" in ours.parameters else 1e-9 * quantiles + 1e-300
    assert (ours.cdf(quantiles + step / 2) >= LEVELS - 1e-12).all()
    assert (ours.cdf(quantiles - step) <= LEVELS + 1e-12).all()
    draws = ours.rvs(size, seed=1)
    assert abs(draws.mean() - ours.mean()) < 4.5 * ours.std() / np.sqrt(size)
    squares = (draws - ours.mean()) ** 2
    assert abs(squares.mean() - ours.var()) < 4.5 * squares.std() / np.sqrt(size)
    assert ours.pdf([-0.1, 20.5, np.inf]).tolist() == [0, 0, 0]
    assert ours.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert np.isnan([ours.pdf(np.nan), ours.cdf(np.nan), ours.ppf(1.5)]).all()


@pytest.mark.parametrize(
    ("name", "limit", "plain"),
    [
        ("robust_beta", {"outlier": 0}, "beta"),
        ("flexible_beta", {"gap": 0}, "beta"),
        ("flexible_beta", {"mixing": 0}, "beta"),
        ("flexible_beta_binomial", {"mixing": 1}, "beta_binomial"),
        ("variance_inflated_beta", {"precision_ratio": 1}, "beta"),
        ("beta_rectangular", {"mixing": 0}, "beta"),
        ("zero_one_inflated_beta", {"zero": 0, "one": 0}, "beta"),
        ("zero_inflated_beta_binomial", {"zero": 0}, "beta_binomial"),
        ("beta_binomial", {"phi": np.inf}, "binomial"),
        ("ordered_beta", {"lower_cutpoint": -np.inf, "upper_cutpoint": np.inf}, "beta"),
    ],
)
def test_limits_are_the_simpler_family(name, limit, plain):
    ours, simpler, y = typical(name, **limit), typical(plain), [0, 0.2, 0.9, 1, 6]
    for method, at in [("logpdf", y), ("cdf", y), ("ppf", LEVELS)]:
        wanted = getattr(simpler, method)(at)
        np.testing.assert_allclose(getattr(ours, method)(at), wanted, rtol=1e-9, atol=1e-50)
    assert ours.var() == pytest.approx(simpler.var())


def test_all_mass_on_the_bounds():
    ours = typical("zero_one_inflated_beta", zero=0.25, one=0.75)
    assert ours.pdf([0, 0.5, 1]) == pytest.approx([0.25, 0, 0.75])
    assert ours.ppf([0.2, 0.3]).tolist() == [0, 1]
    assert dist.binomial(mean=[0, 1], trials=3).pmf(3).tolist() == [0, 1]
    empty = dist.beta_binomial(mean=0.3, phi=2, trials=0)
    assert (empty.pmf(0), empty.ppf(0.5), empty.var(), empty.rvs(seed=1)) == (1, 0, 0, 0)


def test_parameters_broadcast_and_scalars_stay_scalars():
    ours = dist.beta(mean=[[0.2], [0.6]], rho=[0.5, 0.1, 0.01])
    theirs = beta(np.array([[0.2], [0.6]]), np.array([1, 9, 99]))
    np.testing.assert_allclose(ours.ppf(0.3), theirs.ppf(0.3))
    np.testing.assert_allclose(ours.pdf(0.3), theirs.pdf(0.3))
    assert ours.mean().shape == ours.rvs().shape == (2, 3)
    assert ours.rvs((4, 2, 3)).shape == (4, 2, 3)
    one = typical("beta")
    assert all(isinstance(x, float) for x in (one.pdf(0.2), one.cdf(0.2), one.ppf(0.2), one.rvs()))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("beta", {"mean": 30}, "mean must be strictly between 0 and 1, not 30"),
        ("beta", {"phi": 0}, "phi must be above 0"),
        ("beta", {"sd": 1}, "Unknown parameter"),
        ("beta", {"mean": [0.1, 0.2], "phi": [1, 2, 3]}, "do not broadcast"),
        ("binomial", {"trials": 2.5}, "whole number"),
        ("zero_one_inflated_beta", {"zero": 0.6, "one": 0.6}, r"zero \+ one must be 1 or less"),
        ("ordered_beta", {"lower_cutpoint": 3}, "increasing order"),
    ],
)
def test_bad_parameters_are_refused(name, changes, message):
    with pytest.raises(br.InputError, match=message):
        typical(name, **changes)
