"""Predictive checks and residuals."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import SLOPE, TYPICAL, simulated
from support import table

import boundreg as br
from boundreg.analysis.checking import checks
from boundreg.analysis.checking.checks import replicate_statistics
from boundreg.estimates import Estimation, PointEstimate
from boundreg.families import FAMILIES
from boundreg.model.model import build_model
from boundreg.model.points import Points
from boundreg.model.specification import specify


def at(coefficients, formula, data, **arguments):
    """A fit with known coefficients."""
    model = build_model(specify(formula, method="ml", seed=0, **arguments), data)
    points = Points({name: np.reshape(v, (-1, 1)) * 1.0 for name, v in coefficients.items()})
    return br.Fit(model, Estimation(PointEstimate.from_steps(points, 0, None, 0, "observed")))


def at_truth(family, data, arguments, formula="y ~ x"):
    truth = {name: TYPICAL[name] for name in FAMILIES[family].names}
    return at(truth | {"mean": [TYPICAL["mean"], SLOPE]}, formula, data, **arguments)


def censored(kind, rows):
    data, arguments = simulated("beta", rows)
    y = data["y"]
    if kind == "classes":
        low, high = np.floor(y * 5) / 5, np.ceil(y * 5) / 5
    elif kind == "detection limit":
        low, high = y.where(y > 0.3, 0), y.where(y > 0.3, 0.3)
    else:
        shift = np.random.default_rng(1).uniform(0, 0.3, rows)
        low = np.floor((y - shift) / 0.3) * 0.3 + shift
        low, high = low.clip(0, 1), (low + 0.3).clip(0, 1)
    return data.assign(low=low, high=high), arguments


def test_p_values_match_exact_binomial_probabilities():
    data = pd.DataFrame({"y": [0, 1, 3, 2, 0, 4], "n": 4})
    found = at({"mean": 0}, "y ~ 1", data, family="binomial", trials="n").check()
    observed = [10 / 6, data["y"].var(), 1 / 3, 1 / 6, 0, 4, 14 / 6]
    np.testing.assert_allclose(found["observed"], observed)
    exact = {
        "mean": stats.binom.sf(9, 24, 0.5),
        "zeros": stats.binom.sf(1, 6, 1 / 16),
        "ones": stats.binom.sf(0, 6, 1 / 16),
        "minimum": 1,
        "maximum": 1 - (15 / 16) ** 6,
    }
    error = 4 * 0.5 / np.sqrt(4000)
    assert found["p_value"][list(exact)].to_dict() == pytest.approx(exact, abs=error)
    assert found.loc["mean", "p_at_most"] == pytest.approx(stats.binom.cdf(10, 24, 0.5), abs=error)
    interval = np.array(stats.binom.interval(0.95, 24, 0.5)) / 6
    np.testing.assert_allclose(found.loc["mean", ["lower", "upper"]], interval, atol=1e-9 + 1 / 6)


def test_checks_repeat_and_ignore_the_number_of_threads(monkeypatch):
    fit = br.fit("y ~ x", simulated("beta")[0], seed=3)
    first = fit.check()
    monkeypatch.setenv("BOUNDREG_THREADS", "1")
    pd.testing.assert_frame_equal(first, fit.check())
    assert not first.equals(fit.check(seed=4))
    observed, replicated = replicate_statistics(fit.model, fit.estimate)
    pd.testing.assert_series_equal((replicated >= observed).mean(), first["p_value"].rename(None))


def test_own_statistics_are_in_the_declared_units():
    data = table("rowers")
    fit = br.fit("Bfat ~ LBM", data, bounds=(0, 100), family="beta", seed=0)
    pearson = lambda y, p: np.mean((y - p["mean"]) ** 2 / p["variance"])  # noqa: E731
    found = fit.check({"median": np.median, "top": max, "pearson": pearson})
    assert found.loc["median", "observed"] == data["Bfat"].median()
    assert found.loc["top"].tolist() == found.loc["maximum"].tolist()
    # Under the model each squared Pearson residual has mean 1, and a variance near 2.
    assert found.loc["pearson", "replicated"] == pytest.approx(1, abs=4 * np.sqrt(2 / 37 / 4000))
    for bad in ([np.median], {"a": 1}, {"mean": np.mean}, {"a": np.sort}, {"a": lambda: 0}):
        with pytest.raises(br.InputError):
            fit.check(bad)


def test_checks_find_what_a_family_lacks():
    data, arguments = simulated("zero_inflated_beta_binomial")
    plain = br.fit("y ~ x", data, trials="n", family="binomial", method="ml", seed=0).check()
    assert plain.loc[["zeros", "variance"], "p_value"].max() < 0.001
    right = br.fit("y ~ x", data, method="ml", seed=0, **arguments).check()
    assert right.loc[["zeros", "variance"], "p_value"].between(0.1, 0.9).all()


def test_a_squeezed_response_is_checked_as_given():
    data = table("reading")
    fit = br.fit("accuracy1 ~ iq", data, family="beta", squeeze=True, method="ml", seed=0)
    found = fit.check()
    assert found.loc["ones", "observed"] == (data["accuracy1"] == 1).mean()
    assert found.loc["maximum", "upper"] == 1


def test_frequency_weights_are_checked_as_repeated_rows():
    data, arguments = simulated("beta_binomial", rows=30)
    data["w"] = 1 + data.index % 3
    own = {"excess": lambda y, p: (y / p["trials"] - p["mu"]).max()}
    weighted = at_truth("beta_binomial", data, arguments | {"frequency_weights": "w"})
    repeated = at_truth("beta_binomial", data.loc[data.index.repeat(data["w"])], arguments)
    pd.testing.assert_frame_equal(weighted.check(own), repeated.check(own))


@pytest.mark.parametrize("kind", ["classes", "detection limit", "overlapping"])
def test_censored_responses_are_replicated_as_recorded(kind):
    data, arguments = censored(kind, 150)
    fit = at_truth("beta", data, arguments, "interval(low, high) ~ x")
    found = fit.check({"distinct": lambda y: len(set(y.round(9)))})
    assert found.loc[["mean", "variance", "minimum", "maximum"], "p_value"].min() > 0.001
    assert found.loc[["mean", "variance", "minimum", "maximum"], "p_at_most"].min() > 0.001
    distinct = found.loc["distinct"]
    assert distinct["replicated"] == pytest.approx(distinct["observed"], rel=0.2)
    narrow = at({"mean": [-0.3, 0], "dispersion": -7}, fit.formula, data, **arguments)
    assert narrow.check().loc["variance", "p_value"] < 0.001
    data, _ = censored(kind, 3000)
    values = at_truth("beta", data, arguments, fit.formula).residuals()
    assert stats.kstest(values, "norm").pvalue > 0.001


def test_pearson_and_response_residuals_by_hand():
    data = pd.DataFrame({"y": [70.0, 40.0]}, index=["a", "b"])
    beta = at({"mean": 0, "dispersion": -np.log(24)}, "y ~ 1", data, family="beta", bounds=(0, 100))
    assert beta.residuals("pearson")["a"] == pytest.approx(2)
    assert beta.residuals("response").to_dict() == pytest.approx({"a": 20, "b": -10})
    assert beta.residuals()["a"] == pytest.approx(stats.norm.ppf(stats.beta.cdf(0.7, 12, 12)))
    data, known = {"y": [8, 3], "n": [10, 10]}, {"mean": 0, "dispersion": -np.log(4)}
    counts = at(known, "y ~ 1", data, family="beta_binomial", trials="n")
    assert counts.residuals("pearson")[0] == pytest.approx(1.134, abs=5e-4)
    assert counts.residuals("response")[0] == pytest.approx(0.3)
    with pytest.raises(br.InputError, match="Did you mean 'pearson'"):
        counts.residuals("Pearson")


@pytest.mark.parametrize("family", FAMILIES)
def test_residuals_are_standard_under_the_true_model(family):
    fit = at_truth(family, *simulated(family, rows=3000))
    assert stats.kstest(fit.residuals(), "norm").pvalue > 0.01 / len(FAMILIES)
    squares = fit.residuals("pearson") ** 2
    assert squares.mean() == pytest.approx(1, abs=4 * squares.sem())


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_everything_runs_with_groups_and_smooths(method):
    data, arguments = simulated("beta_binomial", rows=120, group_sd=0.5, groups=12)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)  # the true curve is a straight line
        fit = br.fit("y ~ s(x, k=5) + (1 | g)", data, method=method, seed=0, **arguments)
    assert 0.2 < fit.check().loc["mean", "p_value"] < 0.8
    assert stats.kstest(fit.residuals(), "norm").pvalue > 0.01
    assert fit.residuals().equals(fit.residuals())
    assert not fit.residuals().equals(fit.residuals(seed=1))


def dose_response(curve, seed):
    dose = np.repeat([0, 1, 3, 10, 30, 100, 300, 1_000], 6)
    return pd.DataFrame({"dose": dose, "k": np.random.default_rng(seed).binomial(40, curve(dose))})


@pytest.mark.parametrize("formula", ["k ~ dose", "k ~ log(dose + 1)"])
def test_a_missed_plateau_is_a_trend_with_a_remedy(formula):
    data = dose_response(lambda d: 0.1 + 0.6 * d**2 / (d**2 + 100), seed=0)
    fit = br.fit(formula, data, trials=40, seed=0)
    found = fit.check().loc["trend(dose)"]
    assert found.p_value < 0.005
    assert "s(dose)" in found.remedy
    assert br.fit("k ~ C(dose)", data, trials=40, seed=0).check().p_value["trend(dose)"] > 0.05


def test_unequal_spread_levels_and_overdispersion_each_get_their_remedy():
    rng, x = np.random.default_rng(0), np.linspace(-2, 2, 300)
    side = np.where(np.arange(300) % 2, "left", "right")
    data = pd.DataFrame({"x": x, "side": side, "fan": rng.beta(*[15 * np.exp(x)] * 2)})
    data["step"] = rng.beta(np.where(side == "left", 20, 10), 15)
    data["k"] = rng.binomial(30, rng.beta(3, 3, 300))

    def checked(formula, **arguments):
        return br.fit(formula, data, method="ml", seed=0, **{"family": "beta"} | arguments).check()

    assert "Put x in the dispersion's formula" in checked("fan ~ x").remedy["trend(x)"]
    assert (checked("fan ~ x | x").remedy == "").all()
    assert "Add side to the mean" in checked("step ~ x | side").remedy["trend(side)"]
    counts = checked("k ~ x", trials=30, family="binomial")
    assert "family='beta_binomial'" in counts.remedy["dispersion"]
    assert counts.remedy["trend(x)"] == ""


@pytest.mark.parametrize("family", ["beta", "robust_beta", "binomial"])
def test_residual_checks_are_uniform_under_the_true_model(family, monkeypatch):
    monkeypatch.setattr(checks, "_MOST", 200)
    fits = (at_truth(family, *simulated(family, rows=60, seed=seed)) for seed in range(60))
    found = pd.DataFrame([fit.check(seed=seed).p_value for seed, fit in enumerate(fits)])
    for name in ("dispersion", "trend(x)"):
        assert (found[name] < 0.1).sum() <= stats.binom.ppf(0.999, 60, 0.1)
        assert found[name].mean() == pytest.approx(0.5, abs=3.3 / np.sqrt(12 * 60))


def test_a_robust_fit_is_judged_on_its_regular_rows():
    data = table("rowers")
    found = br.fit("Bfat ~ LBM", data, bounds=(0, 100), seed=0).check()
    assert found.observed["mean"] == pytest.approx(data["Bfat"].drop([15, 29]).mean(), abs=0.1)
    assert (found.remedy == "").all()
