"""Maximum likelihood's default tests and intervals.

At a mean of a half and a high precision the model is a normal one, whose exact tests are known.
"""

import runpy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from simulated import simulated
from support import FOLDER, table

import boundreg as br
from boundreg.report.evidence import Evidence
from boundreg.report.methods_paragraph import methods_paragraph

study = SimpleNamespace(**runpy.run_path(FOLDER.parent / "benchmarks" / "small_samples.py"))
pytestmark = pytest.mark.filterwarnings("ignore:.*boundary:boundreg.FitWarning")
# Errors of this size on the logit scale leave the normal model right to about their square.
SD, CLOSE = 0.02, 5e-3


def ml(formula, data, family="beta", **arguments):
    return br.fit(formula, data, family=family, method="ml", **arguments)


def normal_rows(rows, seed=0, **columns):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), **columns})
    return data.assign(y=expit(SD * (0.5 * data.x + rng.normal(size=rows))))


def two_arms(groups, size, group_sd, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": np.repeat(np.arange(groups), size)})
    eta = SD * (group_sd * rng.normal(size=groups)[data.g] + rng.normal(size=len(data)))
    data = data.assign(arm=np.where(data.g % 2, "b", "a"), y=expit(eta))
    means = eta.reshape(groups, size).mean(axis=1)
    return data, stats.ttest_ind(means[1::2], means[::2])


def test_a_regression_gets_the_intervals_of_least_squares():
    data = normal_rows(12)
    fit, design = ml("y ~ x + z", data), np.column_stack([np.ones(12), data.x, data.z])
    estimates, (squares,), *_ = np.linalg.lstsq(design, logit(data.y))
    covariance, t = np.linalg.inv(design.T @ design) * squares / 9, stats.t(9)
    se, reach = np.sqrt(np.diag(covariance)), t.ppf(0.975)
    found = fit.coefficients().loc["mean"]
    np.testing.assert_allclose(found.upper - found.estimate, reach * se, rtol=CLOSE)
    np.testing.assert_allclose(found.p_value, 2 * t.sf(abs(estimates) / se), rtol=4 * CLOSE)
    slope = fit.effects("x").iloc[0]
    assert slope.upper - slope.estimate == pytest.approx(reach * se[1] / 4, rel=CLOSE)
    row, new = np.array([1, 2, -1]), {"x": [2], "z": [-1]}
    for kind, own in (("mean", 0), ("observation", squares / 9)):
        ends = logit(fit.predict(new, kind)[["lower", "upper"]].iloc[0])
        half = reach * np.sqrt(row @ covariance @ row + own)
        np.testing.assert_allclose(ends, row @ estimates + [-half, half], atol=CLOSE * half)
    profile = fit.coefficients(interval="profile").loc["mean"]
    np.testing.assert_allclose(profile.upper - profile.estimate, reach * se, rtol=CLOSE)


def test_wald_gives_normal_intervals_around_the_same_estimates():
    data = normal_rows(12)
    default, wald = (ml("y ~ x", data, p_values=kind) for kind in (None, "wald"))
    found = wald.coefficients()
    assert found[["estimate", "se"]].equals(default.coefficients()[["estimate", "se"]])
    assert found.equals(default.coefficients(interval="wald"))
    np.testing.assert_allclose(found.upper, found.estimate + stats.norm.ppf(0.975) * found.se)
    np.testing.assert_allclose(found.p_value, 2 * stats.norm.sf(abs(found.estimate / found.se)))
    assert "Wald's" in wald.summary()
    assert "Satterthwaite" in default.summary()
    assert "Satterthwaite" in methods_paragraph(Evidence(default, default.summary()))


def test_plain_likelihood_ratios_can_be_asked_for():
    data = normal_rows(12)
    fit = ml("y ~ x + z", data, p_values="likelihood_ratio")
    ratio = 2 * (fit.log_likelihood - ml("y ~ z", data).log_likelihood)
    assert fit.coefficients().p_value["mean", "x"] == pytest.approx(stats.chi2.sf(ratio, 1))
    with pytest.raises(br.InputError, match="trusts the likelihood"):
        ml("y ~ x", data, p_values="likelihood_ratio", covariance="sandwich")


def test_fit_many_gives_the_analysis_of_variance():
    data = normal_rows(12, f=list("abc") * 4)
    found = br.fit_many("~ f", data, data[["y"]], test="f").set_index("term").p_value["f"]
    wanted = stats.f_oneway(*(logit(rows.y) for _, rows in data.groupby("f"))).pvalue
    assert found == pytest.approx(wanted, rel=CLOSE)


def test_a_dispersion_for_each_group_gives_welchs_test():
    data = normal_rows(15, f=["a"] * 4 + ["b"] * 11)
    wanted = stats.ttest_ind(logit(data.y[4:]), logit(data.y[:4]), equal_var=False).pvalue
    found = ml("y ~ f | f", data).coefficients().p_value["mean", "f[T.b]"]
    assert found == pytest.approx(wanted, rel=0.03)


@pytest.mark.parametrize(("group_sd", "at_zero"), [(2, False), (0, True)])
@pytest.mark.parametrize("how", ["random", "cluster"])
def test_few_groups_get_the_t_test_of_their_means(how, group_sd, at_zero):
    data, wanted = two_arms(6, 5, group_sd, seed=1)
    if how == "random":
        fit = ml("y ~ arm + (1 | g)", data)
        assert (fit.parameters().estimate["sd(Intercept | g)"] == 0) == at_zero
    else:
        fit = ml("y ~ arm", data, cluster="g")
    found = fit.coefficients().loc["mean", "arm[T.b]"]
    ends = wanted.confidence_interval()
    assert found.upper - found.lower == pytest.approx(ends.high - ends.low, rel=CLOSE)
    assert found.p_value == pytest.approx(wanted.pvalue, rel=CLOSE)


def test_few_groups_count_though_they_hold_many_smaller_ones():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(np.arange(6), 120), "plot": np.repeat(np.arange(360), 2)})
    eta = SD * (rng.normal(size=6)[data.g] + rng.normal(size=360)[data["plot"]])
    eta += SD * rng.normal(size=720)
    data = data.assign(arm=np.where(data.g % 2, "b", "a"), y=expit(eta))
    means = eta.reshape(6, -1).mean(axis=1)
    found = ml("y ~ arm + (1 | g) + (1 | plot)", data).coefficients().p_value["mean", "arm[T.b]"]
    assert found == pytest.approx(stats.ttest_ind(means[1::2], means[::2]).pvalue, rel=0.02)


def test_a_treatment_within_random_blocks_gets_the_paired_test():
    data, _ = two_arms(6, 2, 3, seed=0)
    found = ml("y ~ f + (1 | g)", data.assign(f=["a", "b"] * 6)).coefficients()
    wanted = stats.ttest_rel(logit(data.y[1::2]), logit(data.y[::2])).pvalue
    assert found.p_value["mean", "f[T.b]"] == pytest.approx(wanted, rel=CLOSE)


def test_random_slopes_get_the_t_test_of_the_groups_slopes():
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 6)
    eta = SD * (2 * rng.normal(size=(7, 2)) @ [np.ones(6), x] + rng.normal(size=(7, 6)))
    data = {"y": expit(eta).ravel(), "x": 2000 + np.tile(x, 7), "g": np.repeat(np.arange(7), 6)}
    found = ml("y ~ x + (x | g)", data).coefficients().p_value["mean", "x"]
    assert found == pytest.approx(stats.ttest_1samp(eta @ x, 0).pvalue, rel=0.02)


def test_a_sandwich_of_equal_groups_gives_the_t_test():
    data = normal_rows(10, f=["a", "b"] * 5)
    found = br.fit("y ~ f", data, family="fractional").coefficients().p_value["mean", "f[T.b]"]
    assert found == pytest.approx(stats.ttest_ind(data.y[1::2], data.y[::2]).pvalue, rel=CLOSE)


def test_clusters_without_replication_have_no_test():
    data, _ = two_arms(4, 5, 1, seed=0)
    found = ml("y ~ arm", data[data.g < 2], cluster="g").coefficients().loc["mean", "arm[T.b]"]
    assert np.isnan(found.p_value)
    assert not np.isfinite([found.lower, found.upper]).any()


def test_an_sd_that_may_be_zero_has_an_interval_from_zero():
    data, _ = two_arms(6, 5, 0.4, seed=1)
    sd = ml("y ~ 1 + (1 | g)", data).parameters().loc["sd(Intercept | g)"]
    assert 0 == sd.lower < sd.estimate < sd.upper < 10 * SD


@pytest.mark.parametrize("arguments", [{}, {"covariance": "sandwich"}])
def test_frequencies_count_as_rows(arguments):
    data, given = simulated("beta_binomial", 12)
    data["copies"] = [1, 2, 3] * 4
    weighted = ml("y ~ x", data, frequency_weights="copies", **given, **arguments)
    repeated = ml("y ~ x", data.loc[data.index.repeat(data.copies)], **given, **arguments)
    pd.testing.assert_frame_equal(weighted.coefficients(), repeated.coefficients(), rtol=1e-4)


def test_a_p_value_is_the_level_at_which_the_interval_meets_zero(tmp_path):
    fit = ml("share ~ temp + batch | temp", table("gasoline"))
    p_values = fit.coefficients().p_value
    for label in p_values.index[p_values > 1e-8]:
        ends = fit.coefficients(1 - p_values[label]).loc[label, ["lower", "upper"]]
        assert ends.abs().min() < 1e-5 * ends.abs().max()
    assert br.load(fit.save(tmp_path / "fit")).coefficients().equals(fit.coefficients())


@pytest.mark.parametrize("terms", ["0", "0 + (1 | g)", "s(x)", "x | (1 | g)", "x + (x || g)"])
def test_every_kind_of_term_is_corrected(terms):
    fit = ml(f"y ~ {terms}", simulated("beta", 40, group_sd=0.5, groups=5)[0])
    default, wald = (fit.coefficients(interval=kind) for kind in (None, "wald"))
    assert ((default.upper - default.lower) / (wald.upper - wald.lower)).between(1, 2).all()


def test_a_large_table_gets_walds_intervals():
    fit = ml("y ~ x", normal_rows(2000))
    assert fit.coefficients().equals(fit.coefficients(interval="wald"))


def assert_rate(hits, wanted):
    """Within the target of 1.5 points, and a 99.9% Monte Carlo interval."""
    error = np.sqrt(wanted * (1 - wanted) / len(hits))
    assert abs(np.mean(hits) - wanted) < 0.015 + 3.3 * error


def test_an_interaction_of_counts_in_blocks_holds_its_level():
    rng, levels = np.random.default_rng(0), [list("abc"), list("uv"), list("pqrs")]
    data = pd.MultiIndex.from_product(levels, names=["a", "b", "block"]).to_frame(index=False)
    counts = rng.binomial(50, rng.beta(6, 14, (24, 4000)))
    many = br.fit_many("~ a * b + block", data, counts, trials=50, test="a:b")
    assert_rate(many.p_value[many.term == "a:b"] < 0.05, 0.05)
    # The first features again, one at a time.
    for j, wanted in enumerate(many.p_value[many.term == "a:b"][:20]):
        small, fit = (
            ml(f"k ~ {terms} + block", data.assign(k=counts[:, j]), "beta_binomial", trials=50)
            for terms in ("a + b", "a * b")
        )
        assert br.likelihood_ratio_test(small, fit).p_value == pytest.approx(wanted, rel=2e-3)
        own = many[(many.feature == j) & (many.component == "mean") & (many.term != "a:b")]
        np.testing.assert_allclose(fit.coefficients().p_value["mean"], own.p_value, atol=0.015)


def test_random_designs_hold_their_level_and_coverage():
    found = []
    for number, family in enumerate(study.FAMILIES * 4):
        rng = np.random.default_rng(number)
        design = study.random_design(family, study.BLOCKINGS[number // 2 % 2], rng)
        found.append(study.measure(design, 20, rng))
        assert_rate(study.many_rejections(design, 2000, rng), 0.05)
    pooled = pd.concat(found)
    for name in ("coefficient test", "ratio test"):
        assert_rate(pooled[name].dropna(), 0.05)
    for name in ("coefficient", "effect", "mean"):
        assert_rate(pooled[name].dropna(), 0.95)
