"""Posteriors against grids, with each prior restated from its definition."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from simulated import simulated
from support import table

import boundreg as br

COUNTS = {"y": [3, 0, 1], "n": [6, 6, 6]}
ETA = np.linspace(-25, 15, 8_001)


def assert_follows(draws, grid, log_density):
    """The share of draws below each of three exact quantiles, given 1,000 effective draws."""
    mass = np.exp(log_density - log_density.max())
    cdf = (mass.cumsum() - mass / 2) / mass.sum()
    for level in (0.05, 0.5, 0.95):
        below = np.mean(np.asarray(draws) < np.interp(level, cdf, grid))
        assert below == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / 1_000))


def intercepts(component="mean", data=COUNTS, formula="y ~ 1", **arguments):
    fit = br.fit(formula, data, **{"family": "binomial", "trials": "n", "seed": 0} | arguments)
    return fit.draws()[component, "Intercept"]


def hierarchical(x, tau):
    return np.mean([stats.t.pdf(x, nu, 0, np.sqrt(tau)) for nu in np.linspace(2, 10, 100)], axis=0)


JACOBIAN = np.log(expit(ETA) * expit(-ETA))
TAUS = stats.invgamma(3, scale=0.2).ppf(np.linspace(0.005, 0.995, 100))


@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        (None, lambda: stats.t.logpdf(ETA, 3, 0, 2.5)),
        (br.Normal(1, 0.5), lambda: stats.norm.logpdf(ETA, 1, 0.5)),
        (br.StudentT(4, 1, 0.3), lambda: stats.t.logpdf(ETA, 4, 1, 0.3)),
        (br.Cauchy(1, 0.1), lambda: stats.cauchy.logpdf(ETA, 1, 0.1)),
        (br.Laplace(0, 0.3), lambda: stats.laplace.logpdf(ETA, 0, 0.3)),
        (br.Beta(6, 2), lambda: stats.beta.logpdf(expit(ETA), 6, 2) + JACOBIAN),
        (br.Uniform(0.3, 0.6), lambda: stats.uniform.logpdf(expit(ETA), 0.3, 0.3) + JACOBIAN),
        (br.HierarchicalT(0.05, 2, 10), lambda: np.log(hierarchical(ETA, 0.05))),
        (
            br.HierarchicalT(br.InverseGamma(3, 0.2), 2, 10),
            lambda: np.log(np.mean([hierarchical(ETA, tau) for tau in TAUS[2::5]], axis=0)),
        ),
    ],
    ids=lambda value: "" if callable(value) else str(value),
)
def test_each_prior_gives_its_posterior(prior, log_density):
    draws = intercepts(priors=prior and {"mean": prior})
    assert_follows(draws, ETA, log_density() + stats.binom.logpmf(4, 18, expit(ETA)))


def test_another_link_keeps_the_implied_prior():
    draws = logit(stats.norm.cdf(intercepts(links={"mean": "probit"})))
    assert_follows(
        draws, ETA, stats.t.logpdf(ETA, 3, 0, 2.5) + stats.binom.logpmf(4, 18, expit(ETA))
    )


@pytest.mark.parametrize(("link", "power"), [("log", None), ("sqrt", 2), ("identity", 1)])
def test_the_dispersion_prior_is_the_same_under_every_link(link, power):
    y = np.array([0.3, 0.45, 0.5, 0.62, 0.41, 0.7, 0.55, 0.36])
    arguments = {"family": "beta", "trials": None, "links": {"dispersion": link}}
    draws = intercepts("dispersion", {"y": y}, "y ~ 0", **arguments)
    half = np.exp(-ETA) / 2
    expected = stats.t.logpdf(ETA, 3, 0, 5) + stats.beta.logpdf(y[:, None], half, half).sum(axis=0)
    assert_follows(draws if power is None else -power * np.log(-draws), ETA, expected)


def test_default_slopes_are_per_sd_and_a_users_are_per_unit():
    x, y = np.array([100.0, 300, 500, 700]), np.array([0, 1, 2, 2])
    data, centred = {"x": x, "y": y, "n": [2] * 4}, (x - x.mean()) / x.std(ddof=1)
    a, b = np.meshgrid(np.linspace(-40, 60, 500), np.linspace(-10, 90, 1_000))
    likelihood = stats.binom.pmf(y, 2, expit(a[..., None] + b[..., None] * centred)).prod(axis=2)
    joint = likelihood * stats.t.pdf(a, 3, 0, 2.5)
    for priors, prior in (
        (None, stats.t(3, 0, 2.5)),
        ({"x": br.Normal(0, 0.002)}, stats.norm(0, 0.002 * x.std(ddof=1))),
    ):
        fit = br.fit("y ~ x", data, family="binomial", trials="n", priors=priors, seed=0)
        expected = np.log(joint.sum(axis=1) + 1e-300) + prior.logpdf(b[:, 0])
        assert_follows(fit.draws()["mean", "x"] * x.std(ddof=1), b[:, 0], expected)


def test_each_degree_of_freedom_is_drawn_from_its_conditional():
    data = {"y": [9_500], "n": [10_000]}
    fit = br.fit(
        "y ~ 1", data, family="binomial", trials="n", priors=br.HierarchicalT(0.25), seed=0
    )
    nu = np.linspace(2, 100, 2_000)
    assert_follows(
        fit.draws()["mean", "nu(Intercept)"], nu, stats.t.logpdf(logit(0.95), nu, 0, 0.5)
    )


def test_the_hierarchical_t_does_not_resist_outliers():
    fit = br.fit(
        "Bfat ~ LBM",
        table("rowers"),
        bounds=(0, 100),
        family="beta",
        priors="hierarchical_t",
        seed=0,
    )
    assert fit.coefficients().estimate.iloc[0] == pytest.approx(0.10, abs=0.04)
    assert fit.parameters().estimate["nu(LBM)"] == pytest.approx(51, abs=2)


def test_a_formula_keeps_the_outlier_shares_prior():
    data, _ = simulated("beta", 20)
    fit = br.fit("y ~ x", data, submodels={"outlier": "x"}, seed=0)
    assert fit.predict({"x": [data.x.mean()]}, kind="outlier").upper[0] < stats.beta.ppf(
        0.99, 3, 57
    )
