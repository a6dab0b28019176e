"""What the defaults promise: resistance to outliers, subgroups, rare events and units."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from support import table

import boundreg as br
from boundreg.model.model import build_model
from boundreg.model.specification import specify


def test_the_rowers_outliers_are_found_and_ignored():
    fit = br.fit("Bfat ~ LBM", table("rowers"), bounds=(0, 100), seed=0)
    assert fit.coefficients().estimate["mean", "Intercept"] == pytest.approx(0.838, abs=0.06)
    assert fit.outliers().query("probability > 0.5").index.tolist() == [15, 29]


def test_leverage_outliers_do_not_hide_the_main_fit():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=85), rng.normal(5, 0.2, 15))
    mean = expit(0.5 + x)
    y = np.append(rng.beta(155 * mean, 155 * (1 - mean))[:85], rng.uniform(0.05, 0.3, 15))
    for method in ("bayes", "ml"):
        with pytest.warns(br.FitWarning, match="set aside"):
            fit = br.fit("y ~ x", {"x": x, "y": y}, family="robust_beta", method=method, seed=0)
        slope = fit.coefficients().loc["mean", "x"]
        assert slope.estimate == pytest.approx(1, abs=4 * 0.025)


@pytest.mark.parametrize(
    ("name", "formula", "column", "arguments"),
    [
        ("rowers", "Bfat ~ LBM", "LBM", {"bounds": (0, 100)}),
        ("litters", "R ~ hb", "hb", {"trials": "N"}),
        ("gasoline", "share ~ 0 + batch + temp | temp", "temp", {"family": "beta"}),
    ],
)
def test_units_and_row_order_change_nothing(name, formula, column, arguments):
    data = table(name)
    base = br.fit(formula, data, seed=0, **arguments).predict()
    # Two fits with 1,000 effective draws each differ by √(2 / 1,000) SDs; an interval spans four.
    tolerance = 4.5 * np.sqrt(2 / 1_000) * (base.upper - base.lower) / 4
    for changed in (
        data.assign(**{column: data[column] * 1e6}),
        data.assign(**{column: data[column] + 1e6}),
        data.sample(frac=1, random_state=0),
    ):
        means = br.fit(formula, changed, seed=1, **arguments).predict().estimate
        assert ((means.sort_index() - base.estimate).abs() < tolerance).all()


@pytest.mark.parametrize(
    ("name", "formula", "arguments"),
    [
        ("rowers", "Bfat ~ LBM + sex", {"bounds": (0, 100)}),
        ("stress", "anxiety ~ stress", {}),
        ("reading", "accuracy ~ dyslexia * iq", {}),
        ("gasoline", "share ~ batch + temp", {}),
        ("food", "I(food / income) ~ income + persons", {}),
        ("litters", "R ~ grp + hb", {"trials": "N"}),
        ("cbpp", "incidence ~ period", {"trials": "size"}),
        ("cbpp", "incidence ~ period + (1 | herd)", {"trials": "size"}),
        ("simulated_plots", "y ~ x + t", {}),
        ("simulated_plots", "kz ~ x + t", {"trials": "n"}),
        ("atomic", "y ~ dose", {"trials": "n"}),
        ("parasitoids", "y ~ females", {"trials": "n"}),
    ],
)
def test_default_fits_converge(name, formula, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit = br.fit(formula, table(name), seed=0, **arguments)
    assert fit.coefficients().ess.min() >= 1_000
    assert fit.coefficients().rhat.max() < 1.01


@pytest.mark.parametrize("family", ["beta", "robust_beta", "variance_inflated_beta"])
def test_a_very_fine_spread_is_estimated(family):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    fit = br.fit("y ~ x", {"y": 0.5 + 1e-6 * (x + noise), "x": x}, family=family, seed=1)
    assert fit.parameters().lower["phi"] < 0.25 / 1e-6**2 < fit.parameters().upper["phi"]


def spoilt(intercept, phi, fault, seed):
    """100 rows with a slope of 0.5, the five of largest x spoilt."""
    rng = np.random.default_rng(seed)
    x = np.sort(rng.normal(size=100))
    mean = expit(intercept + 0.5 * x)
    clean = rng.beta(phi * mean, phi * (1 - mean))
    wrong = {"tiny": 10 ** rng.uniform(-6, -3, 5), "tied": [1e-5] * 5, "tenth": clean[95:] / 10}
    return {"x": x, "clean": clean, "y": np.append(clean[:95], wrong[fault])}


@pytest.mark.filterwarnings("ignore:.*set aside:boundreg.errors.FitWarning")
@pytest.mark.parametrize(
    ("intercept", "phi", "fault"), [(0, 3, "tiny"), (0, 3, "tied"), (-5, 1000, "tenth")]
)
def test_outliers_near_a_bound_leave_the_slope_covered(intercept, phi, fault):
    fits = [br.fit("y ~ x", spoilt(intercept, phi, fault, seed), seed=0) for seed in range(12)]
    slopes = pd.DataFrame([fit.coefficients().loc["mean", "x"] for fit in fits])
    assert ((slopes.lower < 0.5) & (slopes.upper > 0.5)).sum() >= stats.binom.ppf(0.001, 12, 0.88)


def responders(share, rows=200):
    """A treatment raises the share of high responders."""
    rng, treated = np.random.default_rng(0), np.arange(rows) % 2
    high = rng.random(rows) < np.where(treated, share, share / 4)
    mean = np.where(high, 0.85, 0.2)
    return pd.DataFrame({"y": rng.beta(80 * mean, 80 * (1 - mean)), "treated": treated})


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_a_large_subgroup_stops_the_default_and_a_smaller_one_warns(method):
    data = responders(0.4)
    with pytest.raises(br.InputError, match=r"'beta'.*'flexible_beta'.*'robust_beta'") as refusal:
        br.fit("y ~ treated", data, method=method, seed=0)
    assert f"with them it is {data.y.mean():.4g}" in str(refusal.value)
    with pytest.warns(br.FitWarning, match="Without them the mean is 0.[12]"):
        br.fit("y ~ treated", data, family="robust_beta", method=method, seed=0)
    with pytest.warns(br.FitWarning, match="subgroup"):
        br.fit("y ~ treated", responders(0.13), method=method, seed=0)


@pytest.mark.parametrize(
    ("rate", "trials", "rows"), [(1e-6, 10**6, 30), (1e-4, 10**4, 50), (0.3, 10**5, 20)]
)
def test_the_default_for_counts_keeps_the_mean_of_binomial_data(rate, trials, rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"k": rng.binomial(trials, rate, rows), "x": rng.normal(size=rows)})
    fit, events = br.fit("k ~ x", data, trials=trials, seed=0), data.k.sum()
    assert fit.converged
    assert fit.predict().estimate.sum() * trials == pytest.approx(events, abs=np.sqrt(events) / 2)


def test_masses_at_the_bounds_share_in_the_effects():
    data = table("simulated_plots")
    fit = br.fit("cover ~ x", data, family="zero_one_inflated_beta", method="ml")
    effect = fit.effects("x").iloc[0]
    assert effect.estimate == pytest.approx(np.polyfit(data.x, data.cover, 1)[0], abs=effect.se)
    assert "zero ~ x; one ~ x" in fit.summary()
    constant = {"zero": "1", "one": "1"}
    fixed = br.fit(fit.formula, data, family=fit.family, method="ml", submodels=constant)
    assert fixed.effects("x").estimate.iloc[0] < 0.6 * effect.estimate


def test_masses_take_neither_groups_nor_curves_nor_offsets():
    formula, data = "cover ~ 0 + x + s(t) + offset(x) + (1 | site)", table("simulated_plots")
    model = build_model(specify(formula, family="zero_one_inflated_beta"), data)
    zero = model.design.predictors["zero"]
    assert (zero.names, zero.blocks, zero.offset) == (("Intercept", "x", "t"), (), None)
