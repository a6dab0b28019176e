"""Independence Metropolis for large groups, on tables smaller than it is meant for."""

from functools import partial

import calibration
import numpy as np
import pytest
from monte_carlo import assert_same_posterior
from scenarios.families import regression
from scipy.special import expit

import boundreg as br

ROWS, GROUPS = 1_000, 25


@pytest.fixture(autouse=True)
def _on_few_rows(monkeypatch):
    monkeypatch.setattr("boundreg.inference.large_groups.LEAST_ROWS", 0)


def grouped(rng, _, spread=None):
    normals = {("mean", "Intercept"): (0, 0.5), ("mean", "x"): (0, 0.3)}
    normals["dispersion", "Intercept"] = (-3.5, 0.3)
    truth, priors = calibration.from_normal_priors(rng, normals)
    sd = truth["mean", "sd(Intercept | g)"] = abs(rng.normal(0, 0.6)) if spread is None else spread
    data = {"x": rng.normal(size=ROWS), "g": np.arange(ROWS) % GROUPS}
    eta = truth["mean", "Intercept"] + truth["mean", "x"] * data["x"]
    eta += rng.normal(0, sd, GROUPS)[data["g"]]
    phi = np.exp(-truth["dispersion", "Intercept"])
    data["y"] = rng.beta(phi * expit(eta), phi * expit(-eta))
    arguments = {"family": "beta", "priors": priors | {"sd": br.Normal(0, 0.6)}}
    predictors = {"mean": eta, "dispersion": truth["dispersion", "Intercept"]}
    return calibration.Problem("y ~ x + (1 | g)", data, arguments, truth, predictors)


WANDERING = {"gap": (-3.5, 1), "mixing": (0, 1), "dispersion": (-3, 0.3)}
FLEXIBLE = regression(
    "large flexible groups", "flexible_beta_binomial", (600,), WANDERING, groups=20
)


@pytest.mark.parametrize(
    ("scenario", "replicates", "by_metropolis"),
    [(calibration.Scenario("large groups", grouped), 12, 7), (FLEXIBLE, 5, 1)],
)
def test_ranks_of_the_truth_are_uniform(scenario, replicates, by_metropolis):
    tables, tally = calibration.replicate(scenario, "auto", replicates)
    assert tally["metropolis"] >= by_metropolis
    assert calibration.p_value(tables) > 0.001


@pytest.mark.parametrize("simulate", [partial(grouped, spread=0.5), FLEXIBLE.simulate])
def test_it_agrees_with_nuts(simulate):
    problem = simulate(np.random.default_rng(0), 0)
    fit, exact = (
        br.fit(problem.formula, problem.data, seed=1, **problem.arguments, **how)
        for how in ({}, {"sampler": "nuts", "draws": 3_000})
    )
    assert (fit.estimate.sampler, exact.estimate.sampler) == ("metropolis", "nuts")

    def quantities(own):
        effects = own.estimate.points.effects["mean", 0][:3, 0]
        return np.vstack([own.draws().T, effects]).reshape(-1, 4, len(effects[0]) // 4)

    for draws, long in zip(quantities(fit), quantities(exact), strict=True):
        lower, upper = np.quantile(long, [0.025, 0.975])
        figures = {"mean": long.mean(), "sd": long.std(), "lower": lower, "upper": upper}
        assert_same_posterior(draws, figures, exact.estimate.convergence.least_ess)


@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
def test_effects_that_are_far_from_normal_go_to_nuts():
    g = np.arange(ROWS) % GROUPS
    data = {"k": 1 * (np.arange(ROWS) < GROUPS * 20 * (g % 3)), "g": g}
    data["x"] = np.random.default_rng(0).normal(size=ROWS)
    fit = br.fit("k ~ x + (1 | g)", data, family="binomial", seed=1, chains=2, draws=200)
    assert fit.estimate.sampler == "nuts"
