import calibration
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from simulated import simulated
from support import table

import boundreg as br
from boundreg.inference import metropolis
from boundreg.inference.metropolis import Run

samplers = pytest.mark.parametrize("sampler", calibration.SAMPLERS)
# A share of 1,000 or more effective draws is within this many times √(p (1 − p)) of the truth.
ERROR = 4 / np.sqrt(1_000)


@samplers
def test_separated_modes_get_their_exact_weights(sampler):
    y = np.array([0.19, 0.2, 0.215, 0.205, 0.78, 0.8, 0.815, 0.79])
    priors = {"mean": br.Normal(0.3, 1), "dispersion": br.Normal(-6, 0.5), "outlier": br.Beta(8, 8)}
    arguments = {"family": "beta_uniform", "priors": priors, "sampler": sampler}
    draws = br.fit("y ~ 1", {"y": y}, seed=0, **arguments).draws()
    grid = np.linspace(-2.5, 2.5, 500), np.linspace(-8.5, -3.5, 30), np.linspace(0.02, 0.98, 25)
    eta, spread, share = np.meshgrid(*grid, indexing="ij")
    mass = stats.norm.pdf(eta, 0.3) * stats.norm.pdf(spread, -6, 0.5) * stats.beta.pdf(share, 8, 8)
    for value in y:
        beta = stats.beta.pdf(value, expit(eta) * np.exp(-spread), expit(-eta) * np.exp(-spread))
        mass *= (1 - share) * beta + share
    exact = mass[eta > 0].sum() / mass.sum()
    assert 0.2 < exact < 0.8
    assert (draws["mean", "Intercept"] > 0).mean() == pytest.approx(exact, abs=ERROR / 2)


@pytest.mark.parametrize(
    ("source", "rows", "family"),
    [
        ("beta", 8, "robust_beta"),
        ("beta_binomial", 8, "zero_inflated_beta_binomial"),
        ("binomial", 60, "flexible_beta_binomial"),
        ("separated", 8, "binomial"),
    ],
)
def test_the_samplers_agree_on_hard_posteriors(source, rows, family):
    data, arguments = simulated("binomial" if source == "separated" else source, rows)
    if source == "separated":
        data["y"] = data.n * (data.x > data.x.median())
    first, second = (
        br.fit("y ~ x", data, sampler=sampler, seed=0, **arguments | {"family": family}).draws()
        for sampler in calibration.SAMPLERS
    )
    for level in (0.05, 0.5, 0.95):
        below = (second < first.quantile(level)).mean()
        assert (below - level).abs().max() < ERROR * np.sqrt(2 * level * (1 - level))


@pytest.mark.parametrize("formula", ["incidence ~ period", "incidence ~ period + (1 | herd)"])
def test_a_seed_fixes_the_draws_on_any_number_of_threads(formula, monkeypatch):
    def draws(seed, threads):
        monkeypatch.setenv("BOUNDREG_THREADS", threads)
        return br.fit(
            formula, table("cbpp"), trials="size", family="beta_binomial", seed=seed
        ).draws()

    pd.testing.assert_frame_equal(draws(1, "1"), draws(1, "3"), check_exact=True)
    assert not draws(1, "1").equals(draws(2, "1"))


@samplers
def test_too_few_draws_are_never_passed_off(sampler):
    with pytest.warns(br.ConvergenceWarning, match="not converged"):
        fit = br.fit("y ~ x", simulated("beta")[0], sampler=sampler, chains=3, draws=20, seed=0)
    assert fit.draws().index.levshape == (3, 20)
    assert not fit.converged
    assert "not converged" in fit.summary()


@pytest.mark.parametrize("fault", [{"acceptance": 0.59}, {"pareto_k": 0.51}, {"longest_stay": 31}])
def test_each_check_closes_the_gate(fault):
    chains = np.zeros((4, 2_000, 1)), np.zeros((4, 2_000))
    good = {"acceptance": 0.7, "pareto_k": 0.2, "longest_stay": 9}
    assert Run(*chains, **good).passes_gate
    assert not Run(*chains, **good | fault).passes_gate


def test_metropolis_hands_over_and_says_so(monkeypatch):
    monkeypatch.setattr(metropolis, "LEAST_ACCEPTANCE", 1.0)
    fit = br.fit("y ~ x", simulated("beta")[0], family="beta", sampler="metropolis", seed=0)
    assert fit.estimate.sampler == "nuts"
    assert "took over" in fit.summary()


def test_more_coefficients_than_rows_end_in_a_warning():
    data = pd.DataFrame(np.random.default_rng(0).random((12, 21))).add_prefix("x")
    with pytest.warns(br.FitWarning):
        fit = br.fit("x0 ~ .", data, family="beta", seed=0, draws=100)
    assert not fit.converged
