"""A family of the user's own, against built-in families and closed forms."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import betaln, expit, gammaln

import boundreg as br


def beta(y, mu, phi):
    a, b = mu * phi, (1 - mu) * phi
    return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - betaln(a, b)


def beta_binomial(y, trials, mu, phi):
    a, b = mu * phi, (1 - mu) * phi
    ways = gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)
    return ways + betaln(y + a, trials - y + b) - betaln(a, b)


def kumaraswamy(y, mu, phi):
    b = np.log(0.5) / np.log1p(-(mu**phi))
    return np.log(phi * b) + (phi - 1) * np.log(y) + (b - 1) * np.log1p(-(y**phi))


def kumaraswamy_cdf(y, mu, phi):
    return -np.expm1(np.log(0.5) / np.log1p(-(mu**phi)) * np.log1p(-(y**phi)))


OWN_BETA = br.define_family("own beta", beta)
PLOTS = br.datasets.load("simulated_plots").iloc[:150]


def both(formula, own, built_in, data=PLOTS, **arguments):
    arguments = {"method": "ml", "seed": 1} | arguments
    return [br.fit(formula, data, family=family, **arguments) for family in (own, built_in)]


def assert_same(fits, question, rtol=1e-5):
    pd.testing.assert_frame_equal(*(pd.DataFrame(question(fit)) for fit in fits), rtol=rtol)


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("y ~ x | t", {}),
        ("y ~ x + (1 | site)", {}),
        ("y ~ x", {"resolution": 0.01}),
        ("y ~ x", {"covariance": "expected"}),
        ("y ~ x", {"method": "lmdpde"}),
        ("y ~ x", {"method": "mdpde", "tuning": 0.2}),
    ],
    ids=str,
)
def test_the_beta_density_alone_gives_the_beta_familys_fit(formula, arguments):
    data = PLOTS.round({"y": 2}) if "resolution" in arguments else PLOTS
    fits = both(formula, OWN_BETA, "beta", data, **arguments)
    assert_same(fits, lambda fit: fit.coefficients().drop(columns="p_value"), 1e-4)


@pytest.mark.parametrize("kind", ["mean", "variance", "icc", "observation"])
def test_predictions_follow_from_the_density(kind):
    assert_same(both("y ~ x", OWN_BETA, "beta"), lambda fit: fit.predict(PLOTS[:9], kind), 1e-4)


def test_a_posterior_is_the_beta_familys():
    own, built_in = (f.coefficients() for f in both("y ~ x", OWN_BETA, "beta", method="bayes"))
    error = np.hypot(own.se / np.sqrt(own.ess), built_in.se / np.sqrt(built_in.ess))
    assert (abs(own.estimate - built_in.estimate) < 4 * error).all()


@pytest.mark.parametrize(("mu", "phi"), [(0.5, 2), (0.3, 30), (0.002, 5_000), (0.9, 1e6)])
def test_the_cdf_and_draws_are_scipys(mu, phi):
    own = br.distributions.get(OWN_BETA)(mean=mu, phi=phi)
    exact = stats.beta(mu * phi, (1 - mu) * phi)
    y = exact.ppf([1e-6, 0.02, 0.4, 0.6, 0.99])
    np.testing.assert_allclose(own.cdf(y), exact.cdf(y), rtol=1e-4)
    np.testing.assert_allclose(own.var(), exact.var(), rtol=1e-4)
    assert stats.kstest(own.rvs(2_000, seed=0), exact.cdf).pvalue > 0.001


@pytest.mark.parametrize("cdf", [None, kumaraswamy_cdf])
def test_a_location_that_is_not_the_mean(cdf):
    family = br.define_family("Kumaraswamy", kumaraswamy, cdf=cdf)
    fit = br.fit("y ~ x", PLOTS, family=family, method="ml")

    def loss(p):
        return -kumaraswamy(PLOTS.y, expit(p[0] + p[1] * PLOTS.x), np.exp(-p[2])).sum()

    best = optimize.minimize(loss, np.zeros(3), method="Nelder-Mead", tol=1e-10)
    np.testing.assert_allclose(fit.coefficients().estimate, best.x, atol=1e-5)
    median, a = expit(best.x[0]), np.exp(-best.x[2])
    b = np.log(0.5) / np.log1p(-(median**a))
    at_zero = {"x": [0]}
    assert fit.predict(at_zero).estimate[0] == pytest.approx(b * np.exp(betaln(1 + 1 / a, b)), 1e-4)
    assert fit.predict(at_zero, "quantile", quantile=0.5).estimate[0] == pytest.approx(median, 1e-4)


def test_counts_and_masses_are_the_built_in_ones():
    counts = br.define_family("own counts", beta_binomial, masses=["zero"])
    fits = both("kz ~ x", counts, "zero_inflated_beta_binomial", trials="n")
    assert_same(fits, lambda fit: fit.predict(PLOTS[:9], "count"))
    assert_same(fits, lambda fit: fit.residuals(), 1e-4)
    inflated = br.define_family("own", beta, masses=["one", "zero"])
    whole = br.datasets.load("simulated_plots")
    assert_same(both("cover ~ x", inflated, "zero_one_inflated_beta", whole), lambda f: f.predict())


def test_further_arguments_are_components():
    def density(y, mu, sharpness):
        return beta(y, mu, sharpness)

    family = br.define_family("sharp", density, ranges={"sharpness": "positive"})
    own, built_in = both("y ~ x", family, "beta")
    found = own.parameters().loc["sharpness", "estimate"]
    assert found == pytest.approx(built_in.parameters().loc["phi", "estimate"], 1e-5)


def test_every_feature_takes_it(tmp_path):
    fit = br.fit("y ~ x", PLOTS[:60], family=OWN_BETA, seed=1)
    assert "own beta" in fit.report(tmp_path / "report.html").read_text("utf-8")
    for copy in (br.load(fit.save(tmp_path / "own.brg")), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(copy.predict(), fit.predict())
    ranked = br.compare({"own": fit, "beta": br.fit("y ~ x", PLOTS[:60], family="beta", seed=1)})
    assert np.ptp(ranked["value"]) < 0.5
    many = [br.fit_many("~ x", PLOTS, PLOTS[["y"]], family=f) for f in (OWN_BETA, "beta")]
    np.testing.assert_allclose(many[0].estimate, many[1].estimate, rtol=1e-5)


@pytest.mark.parametrize(
    ("density", "arguments", "message"),
    [
        (lambda y, mu, phi: beta(y, mu, phi) + 1, {}, "integrates to 2.718, not 1"),
        (lambda y, mu: math.log(y), {}, "np.log for math.log"),
        (lambda y, mu: y if y > mu else mu, {}, "np.where"),
        (lambda y, mu: np.sin(y), {}, "cannot use sin"),
        (lambda y, mu, phi: stats.beta.logpdf(y, mu, phi), {}, "cannot use"),
        (lambda x, m: x, {}, "needs y and mu"),
        (lambda y, mu, k: y, {}, "ranges={'k': 'positive'}"),
        (beta, {"cdf": lambda y: y}, "cdf.0.9 mu. is"),
        (beta_binomial, {"icc": lambda: 0.5}, "right icc"),
    ],
)
def test_a_wrong_definition_is_refused_with_its_cause(density, arguments, message):
    with pytest.raises(br.InputError, match=message):
        br.define_family("wrong", density, **arguments)
