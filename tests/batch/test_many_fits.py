"""`fit_many` gives, for each feature, what `fit` gives for it alone."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import SLOPE, TYPICAL, simulated

import boundreg as br
from boundreg.batch import chunks, statuses
from boundreg.families import FAMILIES


def features(family, count, rows=60, **changes):
    data, arguments = simulated(family, rows)
    rng = np.random.default_rng(1)
    inputs = {name: TYPICAL[name] for name in FAMILIES[family].names} | changes
    inputs["mean"] = inputs["mean"] + SLOPE * data[["x"]].to_numpy() + np.zeros(count)
    responses = (
        FAMILIES[family].distribution().draw(rng, inputs | {"trials": data[["n"]].to_numpy()})
    )
    responses[rng.random(responses.shape) < 0.05 * (np.arange(count) % 2)] = np.nan
    return data.drop(columns="y"), responses, arguments


def alone(formula, data, response, **arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)  # missing rows, and boundaries
        return br.fit(f"y {formula}", data.assign(y=response), **{"method": "ml"} | arguments)


def rows_of(table, feature):
    own = table[table.feature == feature].astype({"component": str, "term": str})
    return own.set_index(["component", "term"])


def assert_as_alone(formula, data, responses, within=1e-4, **arguments):
    table = br.fit_many(formula, data, responses, p_values="wald", **arguments)
    for feature, response in enumerate(responses.T):
        found = rows_of(table, feature)
        wanted = alone(formula, data, response, p_values="wald", **arguments).coefficients()
        assert found.index.tolist() == wanted.index.tolist()
        finite = wanted.se.notna()
        assert ((found.status == "ok") == finite).all()
        assert (abs(found.estimate - wanted.estimate) / wanted.se)[finite].lt(within).all()
        # The search stops within 1e-5 standard errors of the peak, where curvatures differ little.
        np.testing.assert_allclose(found.se, wanted.se, rtol=1e-3)
        np.testing.assert_allclose(found.p_value, wanted.p_value, atol=1e-3)


@pytest.fixture
def compiled_only(monkeypatch):
    monkeypatch.setattr(chunks, "fit_one", lambda *_: pytest.fail("left the compiled loop"))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family):
    data, responses, arguments = features(family, 2)
    assert_as_alone("~ x", data, responses, **arguments)


@pytest.mark.usefixtures("compiled_only")
@pytest.mark.parametrize(
    ("family", "formula", "more"),
    [
        ("beta", "~ x + f | x", {}),
        ("beta", "~ 0 + f + x", {"links": {"mean": "probit", "dispersion": "sqrt"}}),
        ("beta", "~ x", {"squeeze": True, "bounds": (0, 2)}),
        ("beta_binomial", "~ f + offset(x) | offset(0.1 * x)", {"links": {"mean": "cloglog"}}),
        ("zero_inflated_beta", "~ I(1e6 + x)", {"submodels": {"zero": "f"}}),
    ],
)
def test_formulas_and_options(family, formula, more):
    data, responses, arguments = features(family, 6)
    assert_as_alone(formula, data, responses, **arguments | more)


@pytest.mark.usefixtures("compiled_only")
@pytest.mark.parametrize("changes", [{"dispersion": -12}, {"mean": -4.5, "dispersion": -3}])
def test_small_samples_at_the_boundaries(changes):
    data, responses, arguments = features("beta_binomial", 60, rows=14, **changes)
    assert_as_alone("~ f", data, responses[:, np.nansum(responses, axis=0) > 0], **arguments)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("beta", {}),
        ("binomial", {}),
        ("beta_binomial", {}),
        ("beta_binomial", {"dispersion": -12}),
        ("robust_beta", {}),
    ],
)
def test_likelihood_ratio_tests(family, changes):
    data, responses, arguments = features(family, 4, **changes)
    table = br.fit_many(
        "~ x + f", data, responses, test=["f", "x"], p_values="likelihood_ratio", **arguments
    )
    for feature, response in enumerate(responses.T):
        found, full = rows_of(table, feature), alone("~ x + f", data, response, **arguments)
        for term, rest, freedom in (("f", "~ x", 2), ("x", "~ f", 1)):
            ratio = 2 * (
                full.log_likelihood - alone(rest, data, response, **arguments).log_likelihood
            )
            wanted = stats.chi2.sf(ratio, freedom)
            assert found.p_value["mean", term] == pytest.approx(wanted, rel=1e-3, abs=0)
        assert found.index.is_unique
        assert np.isnan(found.estimate["mean", "f"])
        assert found.status["mean", "f"] == "ok"


@pytest.mark.parametrize("family", ["beta", "binomial"])
def test_a_lone_intercept_is_tested_against_a_half(family):
    data, responses, arguments = features(family, 1)
    table = br.fit_many("~ 1", data, responses, p_values="likelihood_ratio", **arguments)
    y = responses[:, 0]
    if family == "binomial":
        held = stats.binom.logpmf(y, data.n, 0.5).sum()
    else:
        shapes = np.linspace(1, 10, 5000)[:, None]
        held = stats.beta.logpdf(y, shapes, shapes).sum(axis=1).max()
    ratio = 2 * (alone("~ 1", data, y, **arguments).log_likelihood - held)
    assert table.p_value[0] == pytest.approx(stats.chi2.sf(ratio, 1), rel=1e-3, abs=0)


@pytest.mark.parametrize("family", ["beta", "beta_binomial", "zero_inflated_beta"])
def test_both_routes_give_the_same_default_table(family, monkeypatch):
    data, responses, arguments = features(family, 8, rows=30, dispersion=-5.0)
    responses[data.f == "c", 0] = np.nan
    call = {"test": ["f", ("mean", "x")], **arguments}
    compiled = br.fit_many("~ x + f", data, responses, **call)
    monkeypatch.setattr("boundreg.batch.job.Job.is_compiled", False)
    general = br.fit_many("~ x + f", data, responses, **call)
    pd.testing.assert_series_equal(compiled.status, general.status)
    np.testing.assert_allclose(compiled.p_value, general.p_value, rtol=2e-3)
    assert rows_of(compiled, 0).status["mean", "f[T.c]"] == statuses.NOT_ESTIMABLE


@pytest.mark.usefixtures("compiled_only")
def test_a_family_object_without_a_dispersion():
    power = br.define_family("power", lambda y, mu: np.log(mu / (1 - mu) * y ** (1 / (1 - mu) - 2)))
    data, responses, _ = features("beta", 3)
    assert_as_alone("~ x", data, responses, family=power)


CONTRASTS = {"c - b": {"f[T.c]": 1, "f[T.b]": -1}, "at 2": {"Intercept": 1, "x": 2}}


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize("family", ["beta", "beta_binomial"])
def test_a_contrast_is_a_coefficient_of_another_coding(family, is_compiled, monkeypatch):
    monkeypatch.setattr("boundreg.batch.job.Job.is_compiled", is_compiled)
    data, responses, arguments = features(family, 3)
    responses[data.f == "c", 2] = np.nan
    table = br.fit_many("~ x + f", data, responses, contrasts=CONTRASTS, **arguments)
    recoded = data.assign(f=pd.Categorical(data.f, ["b", "a", "c"]))
    wanted = br.fit_many("~ x + f", recoded, responses, **arguments)
    shifted = br.fit_many("~ I(x - 2) + f", data, responses, test="Intercept", **arguments)
    for name, other, term in (("c - b", wanted, "f[T.c]"), ("at 2", shifted, "Intercept")):
        own, same = (
            table[table.term == name],
            other[(other.term == term) & (other.component == "mean")],
        )
        columns = ["estimate", "se", "p_value", "q_value"]
        np.testing.assert_allclose(own[columns], same[columns], rtol=2e-3)
        assert own.status.tolist() == same.status.tolist()
    assert rows_of(table, 2).status["mean", "c - b"] == statuses.NOT_ESTIMABLE


def test_a_contrast_of_a_posterior():
    data, responses, arguments = features("beta", 1)
    arguments |= {"method": "bayes", "seed": 1}
    found = rows_of(br.fit_many("~ x + f", data, responses, contrasts=CONTRASTS, **arguments), 0)
    draws = alone("~ x + f", data, responses[:, 0], **arguments).draws()["mean"]
    assert found.se["mean", "c - b"] == pytest.approx((draws["f[T.c]"] - draws["f[T.b]"]).std())


def test_a_divergence_estimator():
    data, responses, arguments = features("beta", 2)
    assert_as_alone("~ x", data, responses, method="lmdpde", tuning=0.1, **arguments)


def test_random_intercepts():
    data, responses, arguments = features("beta_binomial", 2, rows=100)
    responses[data.g == "g003", 1] = np.nan
    # Each search stops within √1e-7 standard errors of the peak.
    assert_as_alone("~ x + (1 | g)", data, responses, 2 * 1e-7**0.5, **arguments)


def test_related_groups():
    data, responses, _ = features("beta", 2, rows=100)
    names = sorted(set(data.g))
    gaps = np.abs(np.subtract.outer(*[np.arange(len(names))] * 2))
    related = {"g": pd.DataFrame(0.6**gaps, names, names)}
    assert_as_alone("~ x + (1 | g)", data, responses, family="beta", related=related)


def test_a_predictor_of_whole_groups_is_replicated_by_the_groups():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"g": np.repeat(np.arange(8), 10), "arm": np.repeat(["a", "b"], 40)})
    logits = 0.3 * (data.arm == "b") + 0.2 * rng.normal(size=8)[data.g] + 0.05 * rng.normal(size=80)
    table = br.fit_many("~ arm + (1 | g)", data, {"y": stats.logistic.cdf(logits)})
    means = logits.groupby(data.g).mean()
    wanted = stats.ttest_ind(means[:4], means[4:]).pvalue
    assert rows_of(table, "y").p_value["mean", "arm[T.b]"] == pytest.approx(wanted, rel=0.03)


def test_bayesian_fits_have_a_seed_each():
    data, responses, arguments = features("beta_binomial", 6)
    arguments |= {"method": "bayes", "priors": {"mean": br.Normal(0, 0.5)}}
    table = br.fit_many("~ x", data, responses, seed=10, **arguments)
    assert table.attrs["seed"] == 10
    for feature in (0, 5):
        fit = alone("~ x", data, responses[:, feature], seed=10 + feature, **arguments)
        found = rows_of(table, feature)
        np.testing.assert_allclose(
            found[["estimate", "se"]], fit.coefficients()[["estimate", "se"]]
        )
        assert 0 < found.p_value["mean", "x"] < 0.01


def test_too_few_draws_are_reported():
    data, responses, arguments = features("beta", 2)
    with pytest.warns(br.FitWarning, match="not converged for 2"):
        table = br.fit_many("~ x", data, responses, method="bayes", draws=10, seed=0, **arguments)
    assert (table.status == statuses.UNCONVERGED).all()
