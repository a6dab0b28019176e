"""WAIC, leave-one-out and K-fold cross-validation."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import integrate, stats
from scipy.special import expit, logsumexp
from simulated import simulated
from support import by_name, reference, table

import boundreg as br
from boundreg.analysis import refits
from boundreg.analysis.importance import held_out_log_densities, held_out_weights
from boundreg.families import FAMILIES

ROWERS = {"formula": "Bfat ~ LBM", "bounds": (0, 100), "family": "beta", "seed": 1}


def beta_log_densities(fit, data):
    """(draws, rows), by SciPy."""
    draws = fit.draws().to_numpy()
    mu, phi = expit(draws[:, :1] + draws[:, 1:2] * data["LBM"].to_numpy()), np.exp(-draws[:, 2:])
    return stats.beta.logpdf(data["Bfat"].to_numpy() / 100, mu * phi, (1 - mu) * phi)


@pytest.fixture(scope="module")
def rowers():
    return br.fit(data=table("rowers"), **ROWERS)


@pytest.fixture(scope="module")
def spoilt():
    """One far row with much leverage, which importance sampling cannot leave out."""
    data = table("rowers")[["Bfat", "LBM"]].astype(float)
    data.loc[15] = 60.0, 95.0
    return data, br.fit(data=data, **ROWERS)


@pytest.mark.parametrize("case", by_name(c for c in reference("posteriors") if "waic" in c))
def test_waic_and_checks_match_the_reference(case):
    data, draws = table(case["data"]), 2500
    while True:
        fit = br.fit(data=data, **case["arguments"], draws=draws, seed=1)
        if fit.coefficients()["ess"].min() >= 4000:
            break
        draws *= 2
    noisy = "beta" not in fit.family
    assert fit.waic().value == pytest.approx(case["waic"], abs=0.005 * case["waic"] if noisy else 1)
    assert fit.check()["p_value"][list(case["check"])].to_dict() == pytest.approx(
        case["check"], abs=0.04
    )


def test_waic_is_its_definition(rowers):
    values = beta_log_densities(rowers, table("rowers"))
    penalty = values.var(axis=0, ddof=1)
    expected = -2 * (logsumexp(values, axis=0, b=1 / len(values)) - penalty)
    found = rowers.waic()
    np.testing.assert_allclose(found.pointwise, expected, rtol=1e-9)
    assert (found.value, found.elpd) == pytest.approx((expected.sum(), -expected.sum() / 2))
    assert found.se == pytest.approx(expected.std() * np.sqrt(37))
    assert found.effective_parameters == pytest.approx(penalty.sum())
    assert f"WAIC {found.value:.1f} (SE" in repr(found)
    np.testing.assert_allclose(rowers.pointwise_log_likelihood(), values.mean(axis=0))


def test_criteria_of_a_model_without_predictors():
    data = pd.DataFrame({"y": [3, 5, 4, 6, 2, 5], "n": 10})
    fit = br.fit("y ~ 1", data, trials="n", family="binomial", priors={"mean": br.Beta()}, seed=0)
    # Under a uniform prior, a row given the others is beta-binomial.
    others = 25 - data["y"]
    exact = -2 * stats.betabinom.logpmf(data["y"], 10, 1 + others, 51 - others)
    np.testing.assert_allclose(fit.loo().pointwise, exact, atol=4 * 2 * 0.6 / np.sqrt(1000))


def test_loo_agrees_with_arviz():
    az = pytest.importorskip("arviz")
    data = table("rowers").drop([15, 29])
    # NUTS repeats few draws; ArviZ shortens a tail whose cut-off is tied.
    fit = br.fit(data=data, **ROWERS, sampler="nuts")
    draws = fit.draws().to_numpy().reshape(4, -1, 3)
    likelihood = {"y": beta_log_densities(fit, data).reshape(4, -1, 35)}
    if az.__version__.startswith("0."):
        expected = az.loo(az.from_dict({"b": draws}, log_likelihood=likelihood), pointwise=True)
        elpd = expected.loo_i
    else:
        groups = {"posterior": {"b": draws}, "log_likelihood": likelihood}
        expected = az.loo(az.from_dict(groups), pointwise=True)
        elpd = expected.elpd_i
    found = fit.loo()
    np.testing.assert_allclose(found.pointwise, -2 * elpd, atol=2e-3)
    np.testing.assert_allclose(found.pareto_k, expected.pareto_k, atol=0.03)
    assert found.se == pytest.approx(2 * expected.se, rel=1e-3)
    assert found.pointwise.index.equals(data.index)


def test_smoothing_agrees_with_arviz_from_light_tails_to_heavy():
    values = -np.square(np.random.default_rng(0).normal(size=(5, 2500)))
    values *= np.array([[0.01], [0.2], [0.4], [1], [5]])
    log_weights, k = array_stats.psislw(values)
    expected = logsumexp(log_weights + values, axis=1), k
    np.testing.assert_allclose(held_out_log_densities(values, 150), expected, atol=1e-7)
    np.testing.assert_allclose(held_out_weights(values, 150)[0], np.exp(log_weights), rtol=1e-6)


def test_smoothing_survives_level_and_overflowing_weights():
    values = np.array([np.full(400, -3.0), -1e6 * np.arange(400)])
    elpd, k = held_out_log_densities(values, 60)
    assert elpd[0] == pytest.approx(-3)
    assert np.isfinite(elpd[1])
    assert k.tolist() == [0, np.inf]


def test_an_unreliable_row_is_refitted(spoilt):
    data, fit = spoilt
    with pytest.warns(br.FitWarning, match=r"1 row with too large a Pareto k \(15\)"):
        assert fit.loo(max_refits=0).unreliable == (15,)
    found = fit.loo()
    assert (found.refitted, found.unreliable) == ((15,), ())
    # Scores from independent fits without the row show the Monte Carlo error.
    exact = [
        beta_log_densities(br.fit(data=data.drop(15), **ROWERS | {"seed": seed}), data.loc[[15]])
        for seed in range(2, 10)
    ]
    exact = np.array([-2 * logsumexp(values, b=1 / len(values)) for values in exact])
    assert found.pointwise[15] == pytest.approx(exact.mean(), abs=5 * exact.std(ddof=1))


def test_an_unconverged_refit_is_never_used_silently(spoilt, monkeypatch):
    fit = spoilt[1]
    stuck = replace(fit.estimation, unconverged=("Stuck.",))
    monkeypatch.setattr(refits.methods, "estimate", lambda model: stuck)
    with pytest.warns(br.FitWarning, match="1 refit did not converge"):
        assert fit.loo().refitted == ()
    with pytest.warns(br.ConvergenceWarning, match="2 folds of 2"):
        fit.kfold(2)


@pytest.mark.parametrize("family", FAMILIES)
def test_pointwise_log_likelihoods_sum_to_the_total(family):
    data, arguments = simulated(family)
    data["w"] = 1 + data.index % 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)  # a mixture may end on a boundary
        fit = br.fit("y ~ x", data, method="ml", frequency_weights="w", **arguments)
    assert fit.pointwise_log_likelihood().sum() == pytest.approx(fit.log_likelihood, abs=1e-6)


@pytest.mark.parametrize("method", ["ml", "mdpde"])
def test_kfold_scores_fits_of_the_other_groups(method):
    data, arguments = simulated("beta", rows=90, groups=3)
    arguments |= {"method": method} | ({"tuning": 0.2} if method == "mdpde" else {})
    expected = pd.Series(0.0, data.index)
    for _, held in data.groupby("g"):
        b = br.fit("y ~ x", data.drop(held.index), **arguments).coefficients()["estimate"].values
        mu, phi = expit(b[0] + b[1] * held["x"]), np.exp(-b[2])
        expected[held.index] = -2 * stats.beta.logpdf(held["y"], mu * phi, (1 - mu) * phi)
    found = br.fit("y ~ x", data, **arguments).kfold(group=data["g"])
    np.testing.assert_allclose(found.pointwise, expected, atol=1e-4)
    assert found.se == pytest.approx(expected.groupby(data["g"]).sum().std(ddof=0) * 3**0.5, 1e-4)


def test_bayesian_kfold_with_a_fold_for_each_row_is_loo():
    fit = br.fit(data=table("rowers").head(12), **ROWERS)
    np.testing.assert_allclose(fit.kfold(12).pointwise, fit.loo().pointwise, atol=0.25)


def test_held_out_groups_are_integrated_over():
    data, arguments = simulated("binomial", rows=120, group_sd=0.8, groups=12)
    half, formula = data["g"] < "g006", "y ~ x + (1 | g)"
    found = br.fit(formula, data, method="ml", **arguments).kfold(group=half)
    trained = br.fit(formula, data[~half], method="ml", **arguments)
    (a, b), sd = trained.coefficients()["estimate"], trained.parameters()["estimate"].iloc[0]
    z = np.linspace(-8, 8, 2001)[:, None]
    y, n, x = (data.loc[half, name].to_numpy() for name in "ynx")
    joint = stats.binom.pmf(y, n, expit(a + b * x + sd * z)) * stats.norm.pdf(z)
    expected = -2 * np.log(integrate.trapezoid(joint, z[:, 0], axis=0))
    assert found.pointwise[half].sum() == pytest.approx(expected.sum(), rel=2e-3)


def test_new_groups_are_harder_to_predict_than_new_rows_of_known_ones():
    data, arguments = simulated("binomial", rows=160, group_sd=0.8, groups=20)
    fit = br.fit("y ~ x + (1 | g)", data, seed=0, **arguments)
    by_group = fit.kfold(2, group="g")
    assert by_group.value > fit.waic().value + 100
    plug_in = br.fit("y ~ x + (1 | g)", data, seed=0, method="ml", **arguments)
    assert by_group.value == pytest.approx(plug_in.kfold(2, group="g").value, abs=by_group.se)
    with pytest.raises(br.InputError, match="not a sum over rows"):
        plug_in.pointwise_log_likelihood()


def test_frequency_weights_are_repeated_rows():
    data, arguments = simulated("beta", rows=40)
    data["w"] = 1 + data.index % 3
    fits = [
        br.fit("y ~ x", data, frequency_weights="w", method="ml", **arguments),
        br.fit("y ~ x", data.loc[data.index.repeat(data["w"])], method="ml", **arguments),
    ]
    weighted, repeated = (fit.kfold(4, seed=1) for fit in fits)
    np.testing.assert_allclose(weighted.pointwise, repeated.pointwise.groupby(level=0).sum(), 1e-5)
    assert weighted.se == pytest.approx(repeated.se, rel=1e-5)
    assert fits[0].kfold(4).value == fits[0].kfold(4).value != weighted.value
    bayes = br.fit("y ~ x", data, frequency_weights="w", seed=0, **arguments)
    long = br.Fit(replace(fits[1].model, specification=bayes.model.specification), bayes.estimation)
    for a, b in ((bayes.waic(), long.waic()), (bayes.loo(), long.loo())):
        assert (a.value, a.se, a.effective_parameters) == pytest.approx(
            (b.value, b.se, b.effective_parameters)
        )


def test_groups_align_with_the_rows_given_or_used():
    data, arguments = simulated("beta", rows=60, groups=4)
    data.loc[3, "x"] = np.nan
    with pytest.warns(br.FitWarning):
        fit = br.fit("y ~ x", data, method="ml", **arguments)
    forms = data["g"], data["g"].tolist(), data["g"].drop(3).to_numpy(), data["g"][::-1]
    assert len({fit.kfold(group=form).value for form in forms}) == 1
    for group, message in [
        ("g", r"group=data\['g'\]"),
        ([1, 2], "60 rows given or the 59"),
        ([1] * 60, "one value"),
        (data["g"].mask(data.index == 7), r"missing in 1 row \(7\)"),
    ]:
        with pytest.raises(br.InputError, match=message):
            fit.kfold(group=group)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_level_missing_from_training_is_named(method):
    data, arguments = simulated("beta", rows=60)
    with pytest.raises(br.InputError, match=r"Fold 1 of 3 .* 'f' is '[abc]'"):
        br.fit("y ~ f", data, method=method, seed=0, **arguments).kfold(group="f")


def test_criteria_say_why_they_do_not_apply():
    fit = br.fit(data=table("rowers"), **ROWERS, method="ml")
    for call in (fit.waic, fit.loo, fit.diagnostics, fit.sensitivity):
        with pytest.raises(br.InputError, match="method='bayes'"):
            call()
    with pytest.raises(br.InputError, match="folds"):
        fit.kfold(1)
