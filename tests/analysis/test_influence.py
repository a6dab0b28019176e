"""Influence against real deletion; sampler diagnostics; prior sensitivity."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import signal, stats
from simulated import simulated
from support import table

import boundreg as br
from boundreg.analysis.checking.diagnostics import geweke
from boundreg.analysis.checking.influence import influence

ROWERS = {"formula": "Bfat ~ LBM", "bounds": (0, 100), "family": "beta"}


def deletion_errors(formula, data, rows, **arguments):
    """The real shifts and the errors of those reported, both in standard errors."""
    fit = br.fit(formula, data, seed=0, **arguments)
    whole = fit.coefficients()
    without = [br.fit(formula, data.drop(row), seed=0, **arguments).coefficients() for row in rows]
    real = np.array([other["estimate"] - whole["estimate"] for other in without])
    found = fit.influence().filter(like="shift(").loc[rows].to_numpy()
    return real / whole["se"].to_numpy(), (found - real) / whole["se"].to_numpy()


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("beta", "y ~ x + f | x", {}),
        ("beta", "y ~ x", {"covariance": "sandwich"}),
        ("beta", "y ~ x", {"sampling_weights": "n"}),
        ("beta", "y ~ x", {"method": "lmdpde", "tuning": 0.3}),
        ("ordered_beta", "y ~ x", {}),
        ("zero_inflated_beta_binomial", "y ~ x", {}),
        ("beta_binomial", "y ~ x + (1 | g)", {}),
    ],
)
def test_one_step_is_close_to_real_deletion(family, formula, options):
    data, arguments = simulated(family, rows=150, group_sd=0.5 * ("g)" in formula))
    real, errors = deletion_errors(
        formula, data, range(20), **arguments, **{"method": "ml"} | options
    )
    assert np.linalg.norm(errors) < 0.15 * np.linalg.norm(real)


def test_strong_pulls_are_refitted():
    real, errors = deletion_errors(data=table("rowers"), rows=[15, 29], method="ml", **ROWERS)
    assert np.abs(real).max() > 1
    np.testing.assert_allclose(errors, 0, atol=1e-4)


def test_importance_weights_are_close_to_real_deletion():
    rows = [0, 5, 15, 20, 29]
    _, errors = deletion_errors(data=table("rowers"), rows=rows, draws=4000, **ROWERS)
    # Two posterior means from 4,000 effective draws each, and noisier weighted ones for outliers.
    np.testing.assert_allclose(errors[[0, 1, 3]], 0, atol=4 * np.sqrt(2 / 4000))
    np.testing.assert_allclose(errors[[2, 4]], 0, atol=0.25)


def test_binomial_leverage_and_cooks_distance_are_the_textbook_ones():
    data, arguments = simulated("binomial", rows=50)
    fit = br.fit("y ~ x", data, method="ml", **arguments)
    design = np.column_stack([np.ones(50), data["x"]])
    mu = 1 / (1 + np.exp(-design @ fit.coefficients()["estimate"].to_numpy()))
    variance = data["n"] * mu * (1 - mu)
    hat = np.square(np.linalg.qr(design * np.sqrt(variance.to_numpy())[:, None])[0]).sum(axis=1)
    cook = (data["y"] - data["n"] * mu) ** 2 / variance * hat / (2 * (1 - hat) ** 2)
    found = influence(fit.model, fit.estimate, max_refits=0)
    np.testing.assert_allclose(found["leverage"], hat, rtol=1e-6)
    np.testing.assert_allclose(found["cooks_distance"], cook, rtol=1e-4)


def test_influence_ignores_units_and_counts_one_copy_of_a_row():
    data, arguments = simulated("beta", rows=60)
    data["w"] = 1 + data.index % 2
    weighted = br.fit("y ~ x", data, method="ml", frequency_weights="w", **arguments).influence()
    long = data.loc[data.index.repeat(data["w"])].assign(x=lambda d: d["x"] + 1e6)
    repeated = br.fit("y ~ x", long, method="ml", **arguments).influence().groupby(level=0).first()
    columns = ["leverage", "cooks_distance", "shift(x)"]
    np.testing.assert_allclose(weighted[columns], repeated[columns], rtol=1e-3, atol=1e-6)


def test_a_row_that_alone_sets_a_coefficient_has_no_finite_shift():
    data, arguments = simulated("binomial", rows=40)
    data.loc[7, "f"] = "alone"
    found = br.fit("y ~ x + f", data, method="ml", **arguments).influence()
    assert found.loc[7, "leverage"] == pytest.approx(1)
    assert found["cooks_distance"].isna().tolist() == [row == 7 for row in range(40)]


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_diagnostics_agree_with_arviz(sampler):
    fit = br.fit(data=table("rowers"), priors="hierarchical_t", sampler=sampler, seed=0, **ROWERS)
    found, draws = fit.diagnostics(), fit.draws()
    assert found.index.equals(draws.columns)
    chains = draws.to_numpy().T.reshape(len(found), 4, -1)
    np.testing.assert_allclose(found["rhat"], array_stats.rhat(chains), rtol=1e-9)
    np.testing.assert_allclose(found["ess_bulk"], array_stats.ess(chains), rtol=0.01)
    np.testing.assert_allclose(found["mcse"], array_stats.mcse(chains), rtol=0.01)
    lagged = array_stats.autocorr(chains)[..., 1].mean(axis=1)
    np.testing.assert_allclose(found["autocorrelation"], lagged, atol=1e-9)
    assert (found["divergences"] == 0).all()
    assert 0.5 < found.attrs["acceptance"] <= 1
    assert found.attrs["sampler"] == fit.estimate.sampler


def test_geweke_is_standard_normal_until_chains_drift():
    noise = np.random.default_rng(0).normal(size=(300, 4, 2050))
    chains = signal.lfilter([1], [1, -0.6], noise)[..., 50:]
    assert stats.kstest([geweke(run) for run in chains], "norm").pvalue > 0.01
    assert geweke(chains[0] + 2 * np.exp(-np.arange(2000) / 200)) > 5


def test_sensitivity_equals_fits_under_the_other_priors():
    arguments, tight = ROWERS | {"data": table("rowers"), "seed": 0}, {"LBM": br.Normal(0, 0.002)}
    fit = br.fit(**arguments)
    found, own = fit.sensitivity({"tight": tight}), fit.coefficients()
    other = br.fit(**arguments, priors=tight).coefficients()
    pd.testing.assert_frame_equal(found.loc["tight"].iloc[:, :4], other.iloc[:, :4])
    shift = (other["estimate"] - own["estimate"]) / own["se"]
    np.testing.assert_allclose(found.loc["tight", "shift"], shift)
    assert (found.loc["fitted", "shift"] == 0).all()
    for bad in ({"priors": "vague"}, {"priors": {"a": "vage"}}, {"tua": [1]}, {"tau": [-1]}):
        with pytest.raises(br.InputError):
            fit.sensitivity(**bad)


def test_narrower_and_wider_priors_pull_a_separated_slope_in_any_units():
    data = pd.DataFrame({"y": [0] * 5 + [60] * 5, "n": 200, "x": [0] * 5 + [1e4] * 5})
    found = br.fit("y ~ x", data, trials="n", family="binomial", seed=0).sensitivity()
    slopes = found.xs("x", level="term").droplevel("component")
    assert slopes.index.tolist() == ["fitted", "narrower", "wider", "vague"]
    assert slopes.loc["narrower", "shift"] < -0.1
    assert slopes.loc["wider", "shift"] > 0.1


def test_tau_and_the_bound_of_nu_form_a_grid():
    arguments = ROWERS | {"data": table("rowers"), "seed": 0}
    fit = br.fit(**arguments, priors="hierarchical_t")
    found = fit.sensitivity(tau=[1, 3000], nu_upper=[10])
    names = ["fitted", "tau=1, nu_upper=10", "tau=3000, nu_upper=10"]
    assert found.index.unique("prior").tolist() == names
    direct = br.fit(**arguments, priors=br.HierarchicalT(tau=1, nu_upper=10)).coefficients()
    np.testing.assert_allclose(found.loc[names[1], "estimate"], direct["estimate"])
