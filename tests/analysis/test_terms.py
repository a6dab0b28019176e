import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import simulated

import boundreg as br
from boundreg.fitting import methods


def ml(formula, data, family="beta", **arguments):
    return br.fit(formula, data, family=family, method="ml", **arguments)


@pytest.fixture(scope="module")
def data():
    return simulated("beta", rows=80, group_sd=0.3, groups=10)[0]


@pytest.mark.parametrize(
    ("whole", "label", "larger", "smaller"),
    [
        ("x * f | f", ("mean", "x:f"), "x * f | f", "x + f | f"),
        ("x * f | f", ("mean", "f"), "x + f | f", "x | f"),
        ("x * f | f", ("dispersion", "f"), "x * f | f", "x * f"),
        ("x * f * n", ("mean", "x"), "x + f * n", "f * n"),
        ("0 + f + x", ("mean", "f"), "f + x", "x"),
        ("poly(x, 3) + offset(n / 99)", ("mean", "poly(x, 3)"), None, "offset(n / 99)"),
        ("x + f + (1 | g)", ("mean", "f"), None, "x + (1 | g)"),
    ],
)
def test_a_term_is_tested_after_all_that_do_not_contain_it(data, whole, label, larger, smaller):
    found = ml(f"y ~ {whole}", data).anova().loc[label]
    wanted = br.likelihood_ratio_test(
        ml(f"y ~ {smaller}", data), ml(f"y ~ {larger or whole}", data)
    )
    assert found.tolist() == pytest.approx([wanted.statistic, wanted.df, wanted.p_value], rel=1e-3)


def test_every_component_is_listed_without_its_intercept():
    rows = simulated("zero_inflated_beta")[0]
    table = ml("y ~ x + f | x", rows, "zero_inflated_beta", submodels={"zero": "f"}).anova()
    wanted = [("mean", "x"), ("mean", "f"), ("dispersion", "x"), ("zero", "f")]
    assert table.index.tolist() == wanted
    assert ml("y ~ 1", rows[rows.y > 0]).anova().shape == (0, 3)


@pytest.mark.parametrize(
    "arguments",
    [
        {"family": "fractional"},
        {"family": "beta", "method": "lmdpde", "tuning": 0.2},
        {"family": "beta", "method": "ml", "cluster": "g"},
        {"family": "beta", "method": "ml", "sampling_weights": "n"},
    ],
)
def test_without_a_trusted_likelihood_the_test_is_walds(data, arguments):
    fit = br.fit("y ~ I(n > 35) + f + x", data, **arguments)
    table, coefficients = fit.anova().loc["mean"], fit.coefficients().loc["mean"]
    assert table.p_value["x"] == pytest.approx(coefficients.p_value["x"], rel=1e-5)
    levels = ["f[T.b]", "f[T.c]"]
    b, covariance = coefficients.estimate[levels], fit.covariance().loc["mean", "mean"]
    wanted = b @ np.linalg.solve(covariance.loc[levels, levels], b)
    assert table.statistic["f"] == pytest.approx(wanted)
    assert table.p_value["f"] > stats.chi2.sf(wanted, 2)
    with pytest.raises(br.InputError, match="Leave test out"):
        fit.anova(test="likelihood_ratio")


@pytest.mark.parametrize("test", [None, "wald"])
def test_the_coding_of_factors_changes_nothing(data, test):
    sides = ["f * x", "C(f, contr.sum) * I(x + 3)", "0 + f * x"]
    first, *others = (ml(f"y ~ {side}", data).anova(test=test).to_numpy() for side in sides)
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-3)


def test_fewer_clusters_than_coefficients_give_no_test(data):
    fit = br.fit("y ~ g + x", data, family="fractional", cluster="f")
    assert fit.anova().p_value.isna().tolist() == [True, False]


def test_an_empty_cell_costs_a_degree_of_freedom(data):
    rows = data.assign(side=np.where((data.n > 35) & (data.f != "c"), "left", "right"))
    with pytest.warns(br.FitWarning, match="cannot be estimated"):
        fit = ml("y ~ f * side", rows)
    for test in (None, "wald"):
        table = fit.anova(test=test)
        assert table.df.tolist() == [2, 1, 1]
        assert table.notna().all(axis=None)


def test_a_posterior_that_is_nearly_normal_agrees_with_wald():
    rows = simulated("beta", rows=600)[0]
    fit = br.fit("y ~ x * f", rows, family="beta", seed=1)
    found, wanted = fit.anova(), ml("y ~ x * f", rows).anova(test="wald")
    assert found.attrs["test"] == "posterior"
    # A distance's error is that of a mean of 1,000 effective draws, and of their SD.
    np.testing.assert_allclose(found.statistic**0.5, wanted.statistic**0.5, rtol=0.07, atol=0.1)
    np.testing.assert_allclose(found.p_value, wanted.p_value, atol=0.06)
    assert found.p_value["mean", "x"] == 1 / (len(fit.draws()) + 1)


@pytest.mark.parametrize(("method", "test"), [("ml", None), ("ml", "wald"), ("bayes", None)])
@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
def test_a_smooth_is_found_without_a_trend_and_not_without_an_effect(method, test):
    rng = np.random.default_rng(0)
    x, idle = rng.uniform(-1, 1, (2, 120))
    mean = 0.4 + 0.06 * np.cos(4 * x)
    rows = {"y": rng.beta(80 * mean, 80 * (1 - mean)), "x": x, "idle": idle}
    fit = br.fit("y ~ s(x, k=6) + s(idle, k=6)", rows, family="beta", method=method, seed=1)
    p_values = fit.anova(test=test).p_value["mean"]
    assert p_values["s(x)"] < 0.002 < 0.02 < p_values["s(idle)"]


def test_a_compositions_term_is_tested_in_all_its_categories():
    lake = br.datasets.load("arctic_lake").assign(odd=np.arange(39) % 2)
    fits = [
        ml(f"cbind({parts}) ~ {side}", lake, "dirichlet")
        for parts, side in [
            ("sand, silt, clay", "depth + odd"),
            ("clay, sand, silt", "depth + odd"),
            ("sand, silt, clay", "depth"),
        ]
    ]
    wanted = br.likelihood_ratio_test(fits[2], fits[0])
    found = fits[0].anova().loc["mean", "odd"].tolist()
    assert found == pytest.approx([wanted.statistic, 2, wanted.p_value], rel=1e-4)
    pd.testing.assert_frame_equal(*(fit.anova(test="wald") for fit in fits[:2]), rtol=1e-3)


def test_where_a_smaller_model_has_no_optimum_wald_stands_in(data, monkeypatch):
    def fail(model):
        raise br.ConvergenceError("no optimum")

    fit = ml("y ~ f", data)
    monkeypatch.setattr(methods, "estimate", fail)
    with pytest.warns(br.FitWarning, match="f in the mean.*Wald's test stands in"):
        pd.testing.assert_frame_equal(fit.anova(), fit.anova(test="wald"))
