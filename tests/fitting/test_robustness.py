"""What the defaults promise: resistance to outliers, ties, units and row order."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import table

import boundreg as br


def test_the_rowers_outliers_are_found_and_ignored():
    fit = br.fit("Bfat ~ LBM", table("rowers"), bounds=(0, 100), seed=0)
    assert fit.coefficients().estimate["mean", "Intercept"] == pytest.approx(0.838, abs=0.06)
    assert fit.outliers().query("probability > 0.5").index.tolist() == [15, 29]


TIED = [
    ("stress", "anxiety ~ stress"),
    ("stress", "anxiety ~ stress | stress"),
    ("reading", "accuracy ~ dyslexia"),
    ("reading", "accuracy ~ dyslexia * iq | dyslexia + iq"),
]


@pytest.mark.parametrize("jitter", [0, 1e-5])
@pytest.mark.parametrize(("method", "copies"), [("bayes", 1), ("ml", 1), ("ml", 30)])
@pytest.mark.parametrize(("name", "formula"), TIED)
def test_ties_do_not_collapse_the_fit(name, formula, method, copies, jitter):
    data, response = pd.concat([table(name)] * copies), formula.split()[0]
    data[response] += np.random.default_rng(0).normal(0, jitter, len(data))
    fit = br.fit(formula, data, method=method, seed=0)
    plain = br.fit(formula, table(name), family="beta", method="ml").coefficients()
    shift = (fit.coefficients().estimate - plain.estimate).dropna() / plain.se
    assert shift.abs().max() < 2
    assert (fit.outliers().probability > 0.5).mean() < 0.05
    assert "tied" in fit.summary()


@pytest.mark.parametrize("family", ["flexible_beta", "variance_inflated_beta", "beta_rectangular"])
def test_other_mixtures_do_not_collapse_either(family):
    fit = br.fit("anxiety ~ stress", table("stress"), family=family, seed=0)
    assert fit.parameters().upper["phi"] < 40


def test_tied_data_still_shed_planted_outliers():
    data = table("stress")
    data.loc[[3, 9, 20], "anxiety"] = 0.97
    flagged = br.fit("anxiety ~ stress | stress", data, seed=0).outliers().probability > 0.5
    assert flagged[flagged].index.tolist() == [3, 9, 20]


def test_precise_groups_are_not_mistaken_for_ties():
    rng, group = np.random.default_rng(0), np.arange(300) % 3
    mean = np.array([1e-5, 0.2, 0.7])[group]
    data = {
        "g": group.astype(str).astype(object) + "g",
        "y": rng.beta(mean * 1e7, (1 - mean) * 1e7),
    }
    phi = br.fit("y ~ g", data, seed=0).parameters().loc["phi"]
    assert phi.estimate == pytest.approx(1e7, rel=4 * np.sqrt(2 / 300))


def test_leverage_outliers_do_not_hide_the_main_fit():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=85), rng.normal(5, 0.2, 15))
    mean = expit(0.5 + x)
    y = np.append(rng.beta(155 * mean, 155 * (1 - mean))[:85], rng.uniform(0.05, 0.3, 15))
    for method in ("bayes", "ml"):
        slope = (
            br.fit("y ~ x", {"x": x, "y": y}, method=method, seed=0).coefficients().loc["mean", "x"]
        )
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


@pytest.mark.parametrize("family", ["robust_beta", "variance_inflated_beta"])
def test_a_spread_too_fine_for_a_mixture_is_not_passed_off(family):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))

    def fit(spread, family):
        return br.fit("y ~ x", {"y": 0.5 + spread * (x + noise), "x": x}, family=family, seed=1)

    with pytest.warns(br.ConvergenceWarning) as said:
        assert not fit(1e-6, family).converged
    assert "family='beta'" in str(said[0].message)
    for spread, fitted in ((1e-6, "beta"), (1e-4, family)):
        phi = fit(spread, fitted).parameters().loc["phi"]
        assert phi.lower < 0.25 / spread**2 < phi.upper
