import numpy as np
import pandas as pd
import pytest
from known_fits import known_fit, typical_fit
from scipy import stats
from scipy.special import expit, logit
from simulated import simulated

import boundreg as br
from boundreg.analysis.prediction.prior_draws import prior_points
from boundreg.families import FAMILIES
from boundreg.model.model import build_model
from boundreg.model.specification import specify

WEAK = stats.t(3, scale=2.5)


def assert_follows(draws, cdf):
    assert stats.kstest(draws, cdf).pvalue > 1e-4


def prior(formula, family="beta", count=4_000, **arguments):
    data, given = simulated(family, rows=60, groups=4)
    data["x"] = 50 + 10 * data.x
    model = build_model(specify(formula, **given | arguments), data)
    points = prior_points(model, count, np.random.default_rng(0))
    return (
        {" ".join(label): values for label, values in points.labelled(model).items()},
        points,
        data,
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_simulations_have_the_predicted_moments_and_masses(family):
    fit, data = typical_fit(family)
    first, second = (fit.simulate(draws=500, seed=seed) for seed in (1, 2))
    assert first.equals(fit.simulate(draws=500, seed=1))
    assert not first[0].equals(second[0])
    assert not np.allclose(first[0], data.y)
    counts, size = fit.model.family.support.is_discrete, first.size
    shares = first.div(data.n if counts else 1, axis=0)
    mean = fit.predict().estimate.mean()
    if "robust" in family:
        inside = 1 - sum(fit.predict(kind=k).estimate[0] for k in ("zero", "one") if k in family)
        mean += inside * expit(-3) * (0.5 - fit.predict(kind="mu").estimate.mean())
    variance = fit.predict(kind="variance").estimate.mean()
    assert abs(shares.mean(axis=None) - mean) < 4.5 * np.sqrt(variance / size)
    for name, bound in [("zero", 0), ("one", 1)] * (not counts):
        mass = (
            fit.predict(kind=name).estimate.mean() if name in fit.model.distribution.values else 0
        )
        assert abs((shares == bound).mean(axis=None) - mass) <= 4.5 * np.sqrt(mass / size)


def test_simulations_stay_strictly_inside_declared_bounds():
    data, arguments = simulated("beta")
    data["y"] = 1 + 6 * data.y
    fit = known_fit("y ~ 1", data, {"mean": 0, "dispersion": 4}, bounds=(1, 7), **arguments)
    values = fit.simulate(draws=20, seed=1).to_numpy()
    assert 1 < values.min() < 1 + 1e-12
    assert 7 - 1e-12 < values.max() < 7


def test_rows_of_a_new_group_share_its_effect():
    data, arguments = simulated("beta")
    given, factor = {"mean": [0, 0], "dispersion": -25}, np.array([[1, 0], [0.5, 0.8]])
    fit = known_fit("y ~ x + (1 + x | g)", data, given, {"mean": factor}, **arguments)
    new = pd.DataFrame({"x": [0, 1, 0, 0, np.nan], "g": ["u", "u", "v", "g001", "u"]})
    with pytest.warns(br.FitWarning, match="not seen 2 groups"):
        eta = logit(fit.simulate(new, draws=4_000, seed=1).to_numpy())
    wanted = np.array([[1, 1.5, 0, 0], [1.5, 2.89, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])
    errors = np.sqrt((np.outer(*[wanted.diagonal()] * 2) + wanted**2) / 4_000)
    assert (np.abs(np.cov(eta[:4]) - wanted) < 4.5 * errors + 1e-5).all()
    assert np.isnan(eta[4]).all()
    apart = logit(fit.simulate({"x": [0, 0]}, draws=4_000, seed=1).to_numpy())
    assert abs(np.corrcoef(apart)[0, 1]) < 4.5 / np.sqrt(4_000)
    assert_follows(apart[0], stats.norm.cdf)


def test_results_do_not_depend_on_the_threads(monkeypatch):
    fit, _ = typical_fit("beta")
    found = []
    for threads in "13":
        monkeypatch.setenv("BOUNDREG_THREADS", threads)
        found.append(fit.simulate(draws=20_000, seed=1))
    assert found[0].equals(found[1])


def test_default_priors_are_on_standardised_predictors():
    draws, _, data = prior("y ~ x", "robust_beta")
    assert_follows(draws["mean x"] * data.x.std(), WEAK.cdf)
    assert_follows(draws["mean Intercept"] + draws["mean x"] * data.x.mean(), WEAK.cdf)
    assert_follows(draws["dispersion Intercept"], stats.t(3, scale=5).cdf)
    assert_follows(expit(draws["outlier Intercept"]), stats.beta(3, 57).cdf)


def test_the_users_priors_at_any_location_and_scale():
    priors = {"Intercept": br.Normal(1e3, 1e-4), "x": br.Cauchy(-2, 1e3)}
    draws, _, _ = prior("y ~ x", priors=priors | {"rho": br.Uniform(0.1, 0.3)})
    assert_follows(draws["mean Intercept"], stats.norm(1e3, 1e-4).cdf)
    assert_follows(draws["mean x"], stats.cauchy(-2, 1e3).cdf)
    assert_follows(expit(draws["dispersion Intercept"]), stats.uniform(0.1, 0.2).cdf)


def test_a_shared_tau_scales_its_coefficients():
    shared = br.HierarchicalT(br.InverseGamma(2, 3), 5, 5.001)
    draws, _, _ = prior("y ~ x", priors={"mean": shared}, count=600)
    assert_follows(draws["prior tau"], stats.invgamma(2, scale=3).cdf)
    assert_follows(draws["mean x"] / np.sqrt(draws["prior tau"]), stats.t(5).cdf)


def test_group_sds_correlations_and_effects():
    draws, points, _ = prior("y ~ (1 + f | g)", priors={"sd": br.Normal(0, 2)})
    assert_follows(draws["mean sd(f[T.b] | g)"], stats.halfnorm(scale=2).cdf)
    # Under LKJ(2) in three dimensions, each correlation is Beta(2.5, 2.5) on (-1, 1).
    assert_follows(draws["mean corr(f[T.b], f[T.c] | g)"], stats.beta(2.5, 2.5, -1, 2).cdf)
    standardised = points.effects["mean", 0][2, 1] / draws["mean sd(f[T.b] | g)"]
    assert_follows(standardised, stats.norm.cdf)
    draws, _, _ = prior("y ~ s(x) + (1 | g)")
    for name in ("mean sd(Intercept | g)", "mean sd(s(x))"):
        assert_follows(draws[name], lambda sd: 2 * WEAK.cdf(sd) - 1)


def test_cutpoints_are_ordered_and_other_links_keep_the_prior():
    draws, _, _ = prior("y ~ 1", "ordered_beta")
    assert (draws["cutpoint lower_cutpoint"] < draws["cutpoint upper_cutpoint"]).all()
    assert_follows(draws["cutpoint upper_cutpoint"], lambda c: WEAK.cdf(c) ** 2)
    draws, _, _ = prior("y ~ 1", links={"mean": "probit", "dispersion": "sqrt"})
    eta = draws["mean Intercept"]
    assert_follows(stats.norm.logcdf(eta) - stats.norm.logsf(eta), WEAK.cdf)
    assert_follows(-2 * np.log(-draws["dispersion Intercept"]), stats.t(3, scale=5).cdf)
    draws, _, data = prior("y ~ 1 | x", links={"dispersion": "identity"}, count=100)
    assert (draws["dispersion Intercept"] + np.outer(data.x, draws["dispersion x"]) < 0).all()


def test_prior_simulation_ignores_the_data_and_needs_priors():
    data, arguments = simulated("binomial")
    fit = br.fit("y ~ 1", data, priors={"mean": br.Beta(1, 1)}, seed=1, **arguments)
    counts = fit.simulate({"n": [9]}, draws=5_000, prior=True, seed=1).iloc[0]
    assert stats.chisquare(np.bincount(counts.astype(int), minlength=10)).pvalue > 1e-4
    with pytest.raises(br.InputError, match="method='bayes'"):
        typical_fit("beta")[0].simulate(prior=True)
