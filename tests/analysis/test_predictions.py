import numpy as np
import pandas as pd
import pytest
from known_fits import known_fit, typical_fit
from scipy import integrate, optimize, stats
from scipy.special import expit, logit
from simulated import TYPICAL, simulated

import boundreg as br
from boundreg.families import FAMILIES

Z = stats.norm.ppf(0.975)
AT_ZERO = pd.DataFrame({"x": [0.0], "n": [20]})


@pytest.fixture(scope="module")
def grouped():
    data, arguments = simulated("beta", rows=120, group_sd=0.7, groups=12)
    return br.fit("y ~ x + (1 | g)", data, seed=1, **arguments), data


@pytest.fixture(scope="module")
def plain():
    data, arguments = simulated("beta", rows=40)
    return br.fit("y ~ x", data, seed=1, **arguments)


def predicted(fit, data, kind, **arguments):
    return fit.predict(data, kind, quantile=0.8 if kind == "quantile" else None, **arguments)


def over_groups(function, sd):
    weighted = lambda z: function(sd * z) * stats.norm.pdf(z)  # noqa: E731
    return integrate.quad(weighted, -9, 9, limit=200, points=[-1, 0, 1])[0]


def beta(mean, phi):
    return stats.beta(mean * phi, (1 - mean) * phi)


@pytest.mark.parametrize("family", FAMILIES)
def test_any_rows_predict_their_fitted_values(family):
    fit, data = typical_fit(family)
    some = data.drop(columns="y").iloc[[31, 2, 17, 2]]
    for kind in [
        "mean",
        "icc",
        "variance",
        "quantile",
        "observation",
        *fit.model.distribution.values,
    ]:
        fitted = predicted(fit, None, kind)
        assert fitted.notna().all(axis=None)
        assert (fitted.lower <= fitted.upper).all()
        pd.testing.assert_frame_equal(predicted(fit, some, kind), fitted.loc[some.index], rtol=1e-9)


@pytest.mark.parametrize("groups", ["known", "new", "typical", "population"])
def test_posterior_predictions_do_not_depend_on_other_rows(grouped, groups):
    fit, data = grouped
    for kind in ["mean", "variance", "quantile", "observation"]:
        whole = predicted(fit, data.head(4), kind, groups=groups)
        alone = predicted(fit, data.iloc[[3, 1]], kind, groups=groups)
        pd.testing.assert_frame_equal(alone, whole.loc[[3, 1]], rtol=1e-9)


def test_transforms_keep_what_they_learnt_in_every_component():
    data, arguments = simulated("beta")
    data["z"] = data.n * 1.0
    fit = br.fit("y ~ scale(z) + bs(x, df=5) | bs(x, df=4)", data, method="ml", **arguments)
    for kind in ("mean", "dispersion"):
        fitted = fit.predict(kind=kind)
        pd.testing.assert_frame_equal(fit.predict(data.loc[[7], ["x", "z"]], kind), fitted.loc[[7]])
        pd.testing.assert_frame_equal(fit.predict(data[::-1], kind), fitted[::-1])


def test_the_mean_includes_boundary_masses_but_not_outliers():
    def mean(family, **coefficients):
        data, arguments = simulated(family)
        fit = known_fit("y ~ 1", data, TYPICAL | coefficients, **arguments)
        return fit.predict({"x": [0]}).estimate.item()

    inflated = mean("zero_inflated_beta_binomial", mean=logit(0.8), zero=logit(0.25))
    assert inflated == pytest.approx(0.6)
    ordered = mean("ordered_beta", mean=1, lower_cutpoint=-1, upper_cutpoint=1)
    assert ordered == pytest.approx(0.7784, abs=5e-5)
    assert mean("robust_beta", mean=logit(0.8), outlier=0) == pytest.approx(0.8)


def test_point_estimates_give_the_delta_method_in_declared_units():
    data, _ = simulated("beta")
    data["y"] = 10 + 40 * data.y
    given = {"mean": [0.5, 1], "dispersion": -3}
    fit, new = known_fit("y ~ x", data, given, family="beta", bounds=(10, 50)), {"x": [2.0]}
    eta = 2.5 + Z * 0.05 * np.sqrt(5) * np.array([0, -1, 1])
    np.testing.assert_allclose(fit.predict(new).iloc[0], 10 + 40 * expit(eta))
    np.testing.assert_allclose(fit.predict(new, "mu").iloc[0], 10 + 40 * expit(eta))
    np.testing.assert_allclose(fit.predict(new, "linear_predictor").iloc[0], eta)
    rho = expit(-3 + Z * 0.05 * np.array([0, -1, 1]))
    np.testing.assert_allclose(fit.predict(new, "dispersion").iloc[0], rho)
    distribution = beta(expit(2.5), np.exp(3))
    assert fit.predict(new, "variance").estimate.item() == pytest.approx(1600 * distribution.var())
    ends = fit.predict(new, "observation", level=0.9).iloc[0, 1:]
    np.testing.assert_allclose(ends, 10 + 40 * distribution.ppf([0.05, 0.95]))


@pytest.mark.parametrize("family", ["beta", "binomial", "beta_binomial"])
def test_quantile_intervals_match_resampled_parameters(family):
    fit, _ = typical_fit(family)
    rng, size = np.random.default_rng(0), 4_000
    mean, phi = expit(rng.normal(-0.3, 0.05, size)), np.exp(rng.normal(3.2, 0.05, size))
    draws = {
        "beta": lambda: beta(mean, phi).ppf(0.8),
        "binomial": lambda: stats.binom(100, mean).ppf(0.8) / 100,
        "beta_binomial": lambda: (
            br.distributions.beta_binomial(mean=mean, phi=phi, trials=100).ppf(0.8) / 100
        ),
    }[family]()
    found = predicted(fit, AT_ZERO.assign(n=100), "quantile").iloc[0]
    # One count, or four Monte Carlo errors of a 2.5% quantile.
    tolerance = (
        0.0101 if fit.model.family.support.is_discrete else 4 * 2.67 * draws.std() / np.sqrt(size)
    )
    np.testing.assert_allclose(found, np.quantile(draws, [0.5, 0.025, 0.975]), atol=tolerance)
    assert found.lower < found.estimate < found.upper


def test_posterior_intervals_follow_from_the_draws(plain):
    draws = plain.draws()
    mean = expit(draws["mean", "Intercept"] + 2 * draws["mean", "x"]).to_numpy()
    wanted = [mean.mean(), *np.quantile(mean, [0.025, 0.975])]
    np.testing.assert_allclose(plain.predict({"x": [2]}).iloc[0], wanted)
    found = plain.predict({"x": [2]}, "observation").iloc[0]
    assert found.estimate == pytest.approx(mean.mean())
    distribution = beta(mean, np.exp(-draws["dispersion", "Intercept"].to_numpy()))
    for end, level in [(found.lower, 0.025), (found.upper, 0.975)]:
        assert abs(distribution.cdf(end).mean() - level) < 4 * distribution.cdf(
            end
        ).std() / np.sqrt(500)


def test_predictive_intervals_include_outliers_and_counts_come_in_both_units():
    data, arguments = simulated("beta_uniform")
    given = {"mean": 0, "dispersion": -8, "outlier": logit(0.2)}
    ends = known_fit("y ~ 1", data, given, **arguments).predict(AT_ZERO, "observation")
    np.testing.assert_allclose(ends.iloc[0], [0.5, 0.125, 0.875])
    fit, _ = typical_fit("binomial")
    counts = [20 * expit(-0.3), *stats.binom(20, expit(-0.3)).ppf([0.025, 0.975])]
    np.testing.assert_allclose(fit.predict(AT_ZERO, "count").iloc[0], counts)
    np.testing.assert_allclose(20 * fit.predict(AT_ZERO, "observation").iloc[0], counts)


def group_fit(sd, **given):
    data, arguments = simulated("beta")
    return known_fit(
        "y ~ (1 | g)", data, {"mean": 2, "dispersion": -5}, {"mean": sd}, **arguments | given
    )


def test_without_a_group_the_prediction_is_the_populations():
    fit = group_fit(2.0)
    assert fit.predict(AT_ZERO).estimate.item() == pytest.approx(0.775, abs=5e-4)
    assert fit.predict(AT_ZERO, groups="typical").estimate.item() == pytest.approx(0.881, abs=5e-4)


@pytest.mark.parametrize("sd", [0, 0.24, 0.49, 0.99, 3, 25])
@pytest.mark.parametrize(
    ("link", "inverse"),
    [("logit", expit), ("cloglog", stats.gumbel_l.cdf), ("probit", stats.norm.cdf)],
)
def test_population_means_are_accurate_at_any_sd(sd, link, inverse):
    found = group_fit(sd, links={"mean": link}).predict(AT_ZERO).estimate.item()
    assert found == pytest.approx(over_groups(lambda u: inverse(2 + u), sd), abs=1e-4)


def test_the_population_is_the_mixture_over_groups():
    fit, phi = group_fit(1.0), np.exp(5)
    mean, square = (over_groups(lambda u, k=k: expit(2 + u) ** k, 1) for k in (1, 2))
    variance = square - mean**2 + (mean - square) / (1 + phi)
    assert fit.predict(AT_ZERO, "variance").estimate.item() == pytest.approx(variance, rel=1e-5)
    icc = variance / (mean * (1 - mean))
    assert fit.predict(AT_ZERO, "icc").estimate.item() == pytest.approx(icc, rel=1e-5)

    def gap(y):
        return over_groups(lambda u: beta(expit(2 + u), phi).cdf(y), 1) - 0.025

    lowest = optimize.brentq(gap, 0.3, 0.7, xtol=1e-7)
    assert fit.predict(AT_ZERO, "observation").lower.item() == pytest.approx(lowest, abs=1e-5)
    found = fit.predict(AT_ZERO, "quantile", quantile=0.025).estimate.item()
    assert found == pytest.approx(lowest, abs=1e-5)


def test_random_slopes_and_several_components_are_integrated_together():
    data, arguments = simulated("zero_inflated_beta")
    factors, given = {"mean": [[1, 0], [0.5, 0.8]], "zero": 1.5}, {"mean": [0.3, 0.6]}
    arguments["submodels"] = {"zero": "(1 | g)"}
    fit = known_fit("y ~ x + (1 + x | g)", data, TYPICAL | given, factors, **arguments)
    inside = over_groups(lambda u: expit(1.5 + u), np.hypot(2, 1.6))
    wanted = inside * over_groups(lambda u: expit(1.5 + u), 1.5)
    assert fit.predict({"x": [2]}).estimate.item() == pytest.approx(wanted, abs=1e-6)


@pytest.mark.filterwarnings("ignore:The fit has not seen")
def test_a_new_group_shares_one_effect_and_is_less_certain(grouped):
    fit, _ = grouped
    new = pd.DataFrame({"x": [0.0, 0, 1, 0], "g": ["other"] * 3 + ["g001"]})
    found = fit.predict(new, "linear_predictor", seed=3)
    pd.testing.assert_frame_equal(found, fit.predict(new, "linear_predictor", seed=3))
    assert found.iloc[0].equals(found.iloc[1])
    widths = found.upper - found.lower
    assert widths[0] > 3 * widths[3]
    draws = fit.draws()["mean"]
    below = stats.norm.cdf(found.lower[0], draws["Intercept"], draws["sd(Intercept | g)"])
    assert abs(below.mean() - 0.025) < 4 * np.sqrt(0.025 / len(draws))


@pytest.mark.filterwarnings("ignore:The fit has not seen")
def test_a_new_group_joins_both_uncertainties_without_draws():
    fit, new = group_fit(0.1), {"g": ["other"]}
    found = fit.predict(new, seed=1)
    pd.testing.assert_frame_equal(found, fit.predict(new, seed=2))
    ends = expit(2 + Z * np.hypot(0.1, 0.05) * np.array([-1, 1]))
    np.testing.assert_allclose(found.iloc[0], [fit.predict(AT_ZERO).iloc[0, 0], *ends], atol=1e-5)


def test_group_effects_are_what_known_groups_add(grouped):
    fit, _ = grouped
    table = fit.group_effects()
    assert table.index.names == ["component", "group", "level", "term"]
    new = pd.DataFrame({"x": 0.0, "g": table.index.get_level_values("level")})
    known, typical = (fit.predict(new, "linear_predictor", groups=g) for g in ("known", "typical"))
    np.testing.assert_allclose(table.estimate, known.estimate - typical.estimate, atol=1e-12)


def test_missing_values_give_nan_and_keep_the_index():
    fit, _ = typical_fit("beta_binomial")
    new = pd.DataFrame({"x": [0, np.nan, 1, 1], "n": [9, 9, np.nan, 0]}, index=list("abba"))
    assert fit.predict(new).index.equals(new.index)
    assert fit.predict(new).estimate.isna().tolist() == [False, True, False, False]
    assert fit.predict(new, "observation").upper.isna().tolist() == [False, True, True, True]
    assert fit.predict(new.iloc[[1]], "variance").isna().all(axis=None)
    assert fit.predict(new.iloc[:0]).shape == (0, 3)


def test_a_precision_below_zero_is_explained():
    data, arguments = simulated("beta")
    given = {"mean": 0, "dispersion": [-20, 2]}
    fit = known_fit("y ~ 1 | x", data, given, links={"dispersion": "identity"}, **arguments)
    far = pd.DataFrame({"x": [0, 11]}, index=["near", "far"])
    assert fit.predict(far).estimate.tolist() == [0.5, 0.5]
    for ask in (lambda: fit.predict(far, "observation"), lambda: fit.simulate(far)):
        with pytest.raises(br.InputError, match=r"identity link .* such as far\. .* log link"):
            ask()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": {"f": ["z"]}}, "'f'.*'z'"),
        ({"kind": "varience"}, "Did you mean 'variance'"),
        ({"kind": "quantile"}, "go together"),
        ({"kind": "quantile", "quantile": 90}, "between 0 and 1"),
        ({"data": {"f": ["a"]}, "kind": "observation"}, "add the column 'n'"),
        ({"data": {"f": ["a"], "n": [2.5]}, "kind": "variance"}, "whole numbers"),
        ({"data": {"f": ["a"]}, "groups": "known"}, "needs 'g'"),
        ({"data": {"f": ["a"], "g": ["other"]}, "groups": "known"}, "the fit has seen"),
    ],
)
def test_refusals_name_the_cause(arguments, message):
    data, given = simulated("binomial")
    fit = known_fit("y ~ f + (1 | g)", data, {"mean": [0, 1, 2]}, {"mean": 1.0}, **given)
    with pytest.raises(br.InputError, match=message):
        fit.predict(**arguments)
