"""Levels with very few rows, which a mixture can set aside whole."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit

import boundreg as br
from boundreg.analysis.prediction.prior_draws import prior_points


def with_lone_levels(count, rows=100):
    rng = np.random.default_rng(0)
    level = ["common"] * (rows - count) + [f"lone {number}" for number in range(count)]
    return pd.DataFrame({"y": rng.beta(12, 18, rows), "level": level})


def test_indicators_take_their_prior_per_step():
    data = with_lone_levels(1).assign(dose=lambda d: np.where(d.index < 3, 30.0, 10.0))
    fit = br.fit("y ~ level + dose", data, family="beta", seed=0)
    assert "StudentT(3, 0, 2.5), per step of the predictor" in fit.summary()
    drawn = prior_points(fit.model, 4_000, np.random.default_rng(0)).coefficients["mean"]
    for values in (drawn[1], 20 * drawn[2]):
        assert stats.kstest(values, stats.t(3, scale=2.5).cdf).pvalue > 0.001


def test_twenty_lone_levels_converge():
    assert br.fit("y ~ level", with_lone_levels(20), seed=0).converged


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.parametrize("seed", [0, 1])
def test_mass_far_out_along_a_lone_level_is_found(seed, sampler):
    data, priors = with_lone_levels(1), {"level": br.StudentT(3, 0, 25)}
    fit = br.fit(
        "y ~ level", data, family="beta_uniform", priors=priors, sampler=sampler, seed=seed
    )
    draws = fit.draws()
    # Given the other parameters, the level's coefficient has a density in one dimension.
    others = draws.iloc[::20].to_numpy()[:, :, None]
    grid = np.linspace(-8, 8, 801)
    mean, phi, outlier = expit(others[:, 0] + grid), np.exp(-others[:, 2]), expit(others[:, 3])
    prior = stats.t(3, scale=25)
    beta = stats.beta.pdf(data.y.iloc[-1], mean * phi, (1 - mean) * phi)
    peak = (1 - outlier[:, 0]) * (beta @ prior.pdf(grid)) * 0.02
    expected = np.mean(2 * prior.sf(8) * outlier[:, 0] / (peak + outlier[:, 0]))
    assert expected > 0.05
    error = np.sqrt(expected * (1 - expected) / 500)
    assert (draws.iloc[:, 1].abs() > 8).mean() == pytest.approx(expected, abs=3.5 * error)


@pytest.mark.parametrize("family", ["robust_beta", "beta_uniform"])
@pytest.mark.parametrize("seed", range(3))
def test_maximum_likelihood_sets_no_whole_level_aside(seed, family):
    rng, level = np.random.default_rng(seed), np.repeat(np.arange(50), 3)
    truth = rng.normal(-1, 0.5, 50)
    y = rng.beta(100 * expit(truth[level]), 100 * expit(-truth[level]))
    y[3 * rng.choice(50, 5, replace=False)] = rng.uniform(0.9, 0.99, 5)
    fit = br.fit("y ~ 0 + C(level)", {"y": y, "level": level}, family=family, method="ml")

    def loss(x):
        distribution = br.distributions.get(family)(
            mean=expit(x[level]), phi=np.exp(x[50]), outlier=x[51]
        )
        return -distribution.logpdf(y).sum()

    start, bounds = np.append(truth, [np.log(100), 0.03]), [(-8, 8)] * 51 + [(1e-4, 0.5)]
    assert fit.log_likelihood > -optimize.minimize(loss, start, bounds=bounds, tol=1e-6).fun - 1e-3
    assert fit.coefficients().se.notna().all()
