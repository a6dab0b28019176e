"""Floors and ceilings, and doses of 0 under a logarithm."""

import runpy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from support import FOLDER, table

import boundreg as br
from boundreg.families import FAMILIES

study = SimpleNamespace(**runpy.run_path(FOLDER.parent / "benchmarks" / "dose_response.py"))
BOTH = study.BOTH
SINGLE = [name for name, family in FAMILIES.items() if "mean" in family.names]
lenient = pytest.mark.filterwarnings("ignore::boundreg.FitWarning")


@pytest.fixture(scope="module")
def data():
    """A floor of 0.1, a ceiling of 0.7, a slope of 1.5 and an ED50 of 10."""
    rng, dose = np.random.default_rng(0), np.repeat([0, 1, 3, 10, 30, 100, 300, 1000], 12)
    mean = 0.1 + 0.6 * dose**1.5 / (dose**1.5 + 10**1.5)
    columns = {"k": rng.binomial(40, mean), "y": rng.beta(60 * mean, 60 - 60 * mean)}
    return pd.DataFrame({"dose": dose, "n": 40, "g": np.arange(dose.size) % 12, **columns})


def counts(data, formula="k ~ log(dose)", **arguments):
    usual = {"trials": "n", "family": "binomial", "method": "ml", "submodels": BOTH, "seed": 1}
    return br.fit(formula, data, **usual | arguments)


def test_earthworms_match_drc():
    ceiling = {"ceiling": "1"}
    fit = counts(table("earthworms"), "number ~ log(dose)", trials="total", submodels=ceiling)
    assert fit.log_likelihood == pytest.approx(-36.1552, abs=1e-4)
    assert fit.parameters().estimate["ceiling"] == pytest.approx(0.6049, abs=1e-4)
    assert fit.coefficients().estimate["mean", "log(dose)"] == pytest.approx(-1.5056, abs=1e-4)


def test_selenium_reaches_the_optimum_that_drc_misses():
    formula, floor = "dead ~ C(type) * log(conc)", {"floor": "1"}
    fit = counts(table("selenium"), formula, trials="total", submodels=floor)
    assert fit.log_likelihood == pytest.approx(-93.4310, abs=1e-4)
    assert fit.parameters().estimate["floor"] == pytest.approx(0.03064, abs=1e-5)


@lenient
def test_no_fit_ends_short_of_the_optimum_from_the_true_values():
    assert study.shortfalls(20, seed=0).max() < study.SHORT


@lenient
@pytest.mark.parametrize("family", [*SINGLE, "fractional", replace(FAMILIES["beta"], name="own")])
def test_every_family_finds_the_curve(data, family):
    of_counts = "binomial" in str(family)
    arguments = {"family": family, "trials": "n" if of_counts else None}
    fit = counts(data, f"{'k' if of_counts else 'y'} ~ log(dose)", **arguments)
    # Four standard errors of the means of the rows on each plateau.
    found = fit.parameters().estimate
    assert found["floor"] == pytest.approx(0.1, abs=0.05)
    assert found["ceiling"] == pytest.approx(0.7, abs=0.05)
    assert fit.predict({"dose": [0]}, "mu").estimate.item() == pytest.approx(found["floor"])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog", "cauchit"])
def test_controls_lie_on_the_asymptote_of_their_own_slope(data, link):
    mirrored = data.assign(k=np.random.default_rng(1).binomial(40, 0.8 - data.k / 40 * 0.9))
    both = pd.concat([data.assign(drug="up"), mirrored.assign(drug="down")])
    fit = counts(both, "k ~ drug * log10(dose)", links={"mean": link})
    new = {"drug": ["up", "down", "up"], "dose": [0, 0, None]}
    wanted = [*fit.parameters().estimate[["floor", "ceiling"]], np.nan]
    np.testing.assert_allclose(fit.predict(new).estimate, wanted, atol=1e-8)
    assert fit.predict(new, "linear_predictor").estimate[:2].tolist() == [-np.inf, np.inf]
    means = fit.predict().estimate
    assert fit.log_likelihood == pytest.approx(stats.binom.logpmf(both.k, 40, means).sum())


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_neither_the_units_of_the_dose_nor_the_base_matter(data, method):
    plain = counts(data, method=method)
    other = counts(data.assign(dose=data.dose * 1e-9), "k ~ log2(dose)", method=method)
    np.testing.assert_allclose(other.predict().estimate, plain.predict().estimate, atol=2e-3)


def test_controls_at_a_bound_need_no_asymptote(data):
    clean = data.assign(k=data.k * (data.dose > 0))
    fits = [counts(rows, submodels=None) for rows in (clean, clean[clean.dose > 0])]
    np.testing.assert_allclose(*(fit.coefficients() for fit in fits), rtol=1e-5)


@pytest.mark.parametrize("method", ["ml", "bayes"])
@pytest.mark.parametrize(
    ("falling", "submodels", "needed"),
    [
        (False, None, "floor"),
        (False, {"ceiling": "1"}, "floor"),
        (True, None, "ceiling"),
        (True, {"floor": "1"}, "ceiling"),
    ],
)
def test_controls_without_their_asymptote_are_refused(data, falling, submodels, needed, method):
    rows = data.assign(k=40 - data.k) if falling else data
    with pytest.raises(br.InputError, match=f"submodels=.*'{needed}': '1'"):
        counts(rows, submodels=submodels, method=method)


@pytest.mark.parametrize("side", ["poly(log(dose), 2)", "s(log(dose))", "dose | log(dose)"])
def test_other_uses_of_log_zero_are_refused(data, side):
    with pytest.raises(br.InputError, match="only where the mean has a plain term"):
        counts(data, f"k ~ {side}", family="beta_binomial")


def test_the_average_slope_is_that_of_the_dosed_rows(data):
    fit, dose = counts(data), data.dose[data.dose > 0]
    (a, b), (floor, ceiling) = fit.coefficients().estimate["mean"], fit.parameters().estimate
    way = expit(a + b * np.log(dose))
    wanted = np.mean((ceiling - floor) * way * (1 - way) * b / dose)
    assert fit.effects("dose").estimate.item() == pytest.approx(wanted)


def test_each_asymptote_takes_a_formula(data):
    higher = np.random.default_rng(2).binomial(40, 0.1 + 0.8 * data.dose / (data.dose + 10))
    both = pd.concat([data.assign(drug="a"), data.assign(drug="b", k=higher)])
    fit = counts(both, "k ~ drug * log(dose)", submodels={"floor": "1", "ceiling": "drug"})
    found = fit.predict({"drug": ["a", "b"]}, "ceiling", level=0.999)
    assert ((found.lower < [0.7, 0.9]) & (found.upper > [0.7, 0.9])).all()


def test_a_psychometric_curve_from_single_trials():
    rng = np.random.default_rng(0)
    x = rng.uniform(-4, 4, 3000)
    data = {"x": x, "k": rng.random(x.size) < 0.5 + 0.45 * expit(2 * x)}
    found = counts(data, "k ~ x", trials=None).parameters(level=0.999)
    assert ((found.lower < [0.5, 0.95]) & (found.upper > [0.5, 0.95])).all()


def test_random_effects_match_a_quadrature_by_hand(data):
    effects = np.random.default_rng(3).normal(0, 0.8, 12)[data.g]
    with np.errstate(divide="ignore"):
        logs = np.log(data.dose.to_numpy())
    k = np.random.default_rng(4).binomial(40, 0.1 + 0.6 * expit(1.5 * (logs - 2.3) + effects))
    fit = counts(data.assign(k=k), "k ~ log(dose) + (1 | g)")
    (a, b), (floor, ceiling, sd) = fit.coefficients().estimate["mean"], fit.parameters().estimate
    nodes = np.linspace(-6, 6, 601)
    means = floor + (ceiling - floor) * expit(a + b * logs[:, None] + sd * nodes)
    by_group = pd.DataFrame(stats.binom.logpmf(k[:, None], 40, means)).groupby(data.g).sum()
    wanted = np.log(np.exp(by_group) @ stats.norm.pdf(nodes) * 0.02).sum()
    assert fit.log_likelihood == pytest.approx(wanted, abs=1e-3)


def test_the_default_family_sets_an_outlier_aside(data):
    spoilt = data.assign(y=data.y.mask(data.index.isin([2, 90]), [0.9] * 48 + [0.01] * 48))
    fit = br.fit("y ~ log(dose)", spoilt, submodels=BOTH, seed=1)
    assert fit.outliers().query("probability > 0.5").index.tolist() == [2, 90]
    assert (fit.draws()["floor", "Intercept"] < fit.draws()["ceiling", "Intercept"]).all()


def test_asymptotes_use_up_degrees_of_freedom():
    """With precise shares the fit is least squares, whose interval is t on n − 4."""
    dose = np.repeat([0, 1, 3, 10, 30, 100, 1000], 2)
    y = 0.4 + 0.2 * dose / (dose + 10) + np.random.default_rng(0).normal(0, 0.003, dose.size)
    fit = br.fit(
        "y ~ log(dose)", {"dose": dose, "y": y}, family="beta", method="ml", submodels=BOTH
    )
    found = fit.coefficients().drop("dispersion", level="component")
    wanted = stats.t.ppf(0.975, 10) * np.sqrt(14 / 10)
    np.testing.assert_allclose((found.upper - found.lower) / (2 * found.se), wanted, rtol=0.01)


def test_a_ceiling_is_tested_on_its_boundary_and_a_trend_with_its_asymptotes(data):
    large = counts(data)
    test = br.likelihood_ratio_test(counts(data, submodels={"floor": "1"}), large)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2, rel=1e-6, abs=0)
    assert large.anova().df.item() == 3


def test_fit_many_agrees_with_fit(data):
    responses = data[["k"]].assign(falling=40 - data.k)
    found = br.fit_many(
        "~ log(dose)", data, responses, trials="n", family="binomial", submodels=BOTH
    )
    for name, own in found.groupby("feature"):
        wanted = counts(data.assign(k=responses[name])).coefficients()
        np.testing.assert_allclose(own[["estimate", "se"]], wanted[["estimate", "se"]], rtol=1e-5)


@pytest.mark.parametrize("rows", [True, False])
def test_a_saved_curve_predicts_its_controls(data, rows, tmp_path):
    fit, new = counts(data, "y ~ log(dose)", family="beta", trials=None), {"dose": [0, 5]}
    fit.save(tmp_path / "curve.boundreg", rows=rows)
    loaded = br.load(tmp_path / "curve.boundreg")
    pd.testing.assert_frame_equal(loaded.predict(new), fit.predict(new))
    assert rows or not any(map(len, loaded.model.design.predictors["mean"].limits.values()))


def test_a_flat_response_is_said_to_be(data):
    with pytest.warns(br.FitWarning, match="no clear trend|do not fix the curve") as caught:
        counts(data.assign(k=np.random.default_rng(0).binomial(40, 0.3, len(data))))
    assert any("no clear trend" in str(warning.message) for warning in caught)
