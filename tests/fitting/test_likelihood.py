import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit
from simulated import SLOPE, simulated
from support import table

import boundreg as br
from boundreg.families import FAMILIES
from boundreg.numerics.evaluate import evaluate_one


def ml(formula, data, **arguments):
    return br.fit(formula, data, **{"family": "beta", "method": "ml"} | arguments)


def beta_rows(data, theta):
    mean, phi = expit(theta[0] + theta[1] * data.x), np.exp(-theta[2])
    return stats.beta(mean * phi, (1 - mean) * phi)


def jacobian(function, theta, step=1e-4):
    moves = step * np.eye(len(theta))
    return np.array([function(theta + m) - function(theta - m) for m in moves]) / (2 * step)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_recovers_its_slope(family):
    data, arguments = simulated(family, 8_000)
    slope = ml("y ~ x", data, **arguments).coefficients().loc["mean", "x"]
    assert abs(slope.estimate - SLOPE) < 4 * slope.se < 0.1


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_opposite_slopes_keep_their_own_intervals(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    mean, phi = expit(0.8 * x), np.exp(3 + 0.7 * x)
    data = {"x": x, "y": rng.beta(mean * phi, (1 - mean) * phi)}
    slopes = ml("y ~ x | x", data, method=method, seed=0).coefficients().xs("x", level="term")
    assert ((slopes.lower < slopes.estimate) & (slopes.estimate < slopes.upper)).all()
    assert ((slopes.estimate - [0.8, -0.7]).abs() < 4 * slopes.se).all()


def test_criteria_count_every_parameter():
    fit = ml("Bfat ~ LBM", table("rowers"), bounds=(0, 100))
    assert fit.aic == pytest.approx(-2 * 71.282 + 6, abs=2e-3)
    assert fit.bic == pytest.approx(-2 * 71.282 + 3 * np.log(37), abs=2e-3)


@pytest.mark.parametrize(("link", "forward"), [("sqrt", np.sqrt), ("identity", lambda phi: phi)])
def test_a_dispersion_link_only_renames_a_constant_precision(link, forward):
    fits = [
        ml("share ~ batch + temp", table("gasoline"), links={"dispersion": n})
        for n in ("log", link)
    ]
    assert fits[1].log_likelihood == pytest.approx(fits[0].log_likelihood, abs=1e-8)
    phi = fits[0].parameters().estimate["phi"]
    assert fits[1].coefficients().estimate.iloc[-1] == pytest.approx(-forward(phi), rel=1e-4)
    assert fits[1].parameters().se["phi"] == pytest.approx(fits[0].parameters().se["phi"], rel=1e-3)


def test_dispersion_at_zero_is_named_and_leaves_the_binomial_error():
    with pytest.warns(br.FitWarning, match="rho is 0"):
        fit = ml("y ~ 1", {"y": [5] * 20, "n": [10] * 20}, family="beta_binomial", trials="n")
    assert fit.coefficients().se["mean", "Intercept"] == pytest.approx(0.1414, abs=1e-4)
    assert fit.parameters().estimate["rho"] < 1e-8
    assert np.isnan(fit.parameters().se["rho"])


SEPARATED = {"y": [0] * 5 + [58, 61, 64, 57, 60], "n": [200] * 10, "g": list("aaaaabbbbb")}


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog", "cauchit"])
def test_separation_is_named_under_every_link(link):
    with pytest.warns(br.FitWarning, match="Separation"):
        fit = ml("y ~ g", SEPARATED, family="binomial", trials="n", links={"mean": link})
    assert fit.coefficients().p_value.isna().all()
    best = stats.binom.logpmf(SEPARATED["y"][5:], 200, 0.3).sum()
    assert fit.log_likelihood == pytest.approx(best, abs=1e-3)


# Ten rows leave a flexible mixture with narrow side modes, where a few transitions diverge.
DIVERGING = pytest.mark.filterwarnings("ignore:Sampling had .* divergent")


@pytest.mark.parametrize(
    "family", ["binomial", "beta_binomial", pytest.param(None, marks=DIVERGING)]
)
def test_separation_leaves_a_bayesian_fit_finite(family):
    found = br.fit("y ~ g", SEPARATED, family=family, trials="n", seed=0).coefficients().loc["mean"]
    assert 3 < found.lower.iloc[1] < found.upper.iloc[1] < 100


def test_a_missing_bound_leaves_its_cutpoint_unestimable():
    y = np.append(np.random.default_rng(0).beta(3, 4, 30), [0, 0, 0])
    with pytest.warns(br.FitWarning, match="upper cutpoint.* not estimable"):
        found = ml("y ~ 1", {"y": y}, family="ordered_beta").parameters()
    assert np.isnan(found.se["upper_cutpoint"])
    assert found.estimate["zero"] == pytest.approx(3 / 33, abs=1e-6)


def test_collinear_columns_are_named():
    data, _ = simulated("beta")
    data["twice"] = 2 * data.x + 1
    with pytest.raises(br.InputError, match="'twice' is collinear with 'x'"):
        ml("y ~ x + f + twice", data)
    with pytest.warns(br.FitWarning, match="'twice' is collinear"):
        ml("y ~ x + twice", data, method="bayes", seed=0)


def test_raw_powers_of_a_year_are_not_collinear():
    data, _ = simulated("beta")
    data["year"] = 2000 + 5 * data.x
    raw = ml("y ~ year + I(year**2)", data)
    assert raw.log_likelihood == pytest.approx(ml("y ~ x + I(x**2)", data).log_likelihood, abs=1e-6)


@pytest.mark.parametrize("family", ["beta", "robust_beta"])
def test_a_perfect_fit_is_no_result(family):
    x = np.linspace(-1, 1, 12)
    with pytest.raises(br.ConvergenceError, match="fits some rows exactly"):
        ml("y ~ x", {"x": x, "y": expit(x)}, family=family)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
def test_no_search_beats_the_flexible_optimum(seed):
    # With both parts near the bounds, the optimum often sits on the kink at μ = p.
    rng = np.random.default_rng(seed)
    y = rng.binomial(30, np.where(rng.random(60) < 0.45, rng.beta(9, 1, 60), rng.beta(1, 9, 60)))
    fit = ml("y ~ 1", {"y": y, "n": [30] * 60}, family="flexible_beta_binomial", trials="n")

    def loss(theta):
        inputs = dict(zip(fit.model.family.names, theta, strict=True))
        return -evaluate_one(fit.model.log_density, inputs | fit.model.observed.columns).sum()

    found = optimize.minimize(loss, [0, -2, 0, 1], method="Nelder-Mead", options={"fatol": 1e-9})
    assert fit.log_likelihood >= -found.fun - 1e-6


def test_an_offset_is_a_term_with_a_known_coefficient():
    data, _ = simulated("beta")
    free = ml("y ~ x | x", data).coefficients().estimate
    shifted = ml("y ~ x + offset(2 * x + 1) | x + offset(x)", data).coefficients().estimate
    np.testing.assert_allclose(free - shifted, [1, 2, 0, 1], atol=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"covariance": "sandwich"},
        {"method": "lmdpde", "tuning": 0.2},
        {"method": "bayes", "seed": 0},
    ],
)
def test_a_frequency_weight_is_a_repeated_or_dropped_row(arguments):
    data, _ = simulated("beta", 60)
    data["w"] = np.arange(60) % 3
    weighted = ml("y ~ scale(x)", data, frequency_weights="w", **arguments).coefficients()
    repeated = ml("y ~ scale(x)", data.loc[data.index.repeat(data.w)], **arguments).coefficients()
    error = 4 * np.sqrt(2 / 1_000) if "seed" in arguments else 1e-4
    assert ((weighted.estimate - repeated.estimate).abs() < error * repeated.se).all()
    np.testing.assert_allclose(weighted.se, repeated.se, rtol=error)


@pytest.mark.parametrize("clustered", [False, True])
def test_sandwich_errors_match_scores_from_scipy(clustered):
    data, _ = simulated("beta", group_sd=0.4)
    data["w"] = np.random.default_rng(1).uniform(0.5, 3, len(data))
    arguments = {"sampling_weights": "w", "cluster": "g" if clustered else None}
    found = ml("y ~ x", data, **arguments).coefficients()
    theta = found.estimate.to_numpy()

    def scores(at):
        return jacobian(lambda t: beta_rows(data, t).logpdf(data.y), at) * data.w.to_numpy()

    assert np.abs(scores(theta).sum(axis=1)).max() < 1e-3
    bread, parts = np.linalg.inv(jacobian(lambda t: scores(t).sum(axis=1), theta)), scores(theta).T
    if clustered:
        parts = pd.DataFrame(parts).groupby(data.g).sum().to_numpy() * np.sqrt(20 / 19)
    np.testing.assert_allclose(
        found.se, np.sqrt(np.diag(bread @ parts.T @ parts @ bread)), rtol=1e-4
    )
    scaled = ml("y ~ x", data.assign(w=100 * data.w), **arguments).coefficients()
    pd.testing.assert_frame_equal(scaled, found)


@pytest.mark.parametrize("formula", ["y ~ {}", "y ~ {} + (1 | g)"])
def test_profile_ends_are_where_the_likelihood_ratio_test_turns(formula):
    data, _ = simulated("beta", 60, group_sd=0.5, groups=10)
    fit = ml(formula.format("x"), data, p_values="wald")
    for end in fit.coefficients(interval="profile").loc[("mean", "x"), ["lower", "upper"]]:
        fixed = ml(formula.format(f"offset({end} * x)"), data)
        assert 2 * (fit.log_likelihood - fixed.log_likelihood) == pytest.approx(3.8415, abs=2e-3)


def test_censored_responses_match_scipy():
    data, _ = simulated("beta", 300)
    edges = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    classes = np.searchsorted(edges, data.y)
    data["low"], data["high"] = edges[classes - 1], edges[classes]
    data.loc[:20, "low"] = data.loc[:20, "high"] = data.y[:21]

    def loss(theta):
        rows = beta_rows(data, theta)
        return -np.log(
            np.where(data.index <= 20, rows.pdf(data.y), rows.cdf(data.high) - rows.cdf(data.low))
        ).sum()

    fit = ml("interval(low, high) ~ x", data)
    theta = fit.coefficients().estimate.to_numpy()
    assert fit.log_likelihood == pytest.approx(-loss(theta), abs=1e-8)
    assert np.abs(jacobian(loss, theta)).max() < 1e-3
    covariance = np.linalg.inv(jacobian(lambda t: jacobian(loss, t), theta))
    np.testing.assert_allclose(fit.coefficients().se, np.sqrt(np.diag(covariance)), rtol=1e-3)


@pytest.mark.parametrize("bounds", [(0, 1), (1, 7)])
def test_values_at_the_floating_point_limit_are_censored(bounds):
    y = br.distributions.beta(mean=0.98, phi=0.5).rvs(10_000, seed=0)
    assert 0 < y.min() <= y.max() < 1
    assert (y > 1 - 1e-15).mean() > 0.5
    y = np.minimum(bounds[0] + y * (bounds[1] - bounds[0]), np.nextafter(bounds[1], 0))
    with pytest.warns(br.FitWarning, match="censored"):
        found = ml("y ~ 1", {"y": y}, bounds=bounds)
    assert abs(found.parameters().estimate["phi"] - 0.5) < 4 * found.parameters().se["phi"] < 0.2
    assert found.coefficients().estimate.iloc[0] == pytest.approx(logit(0.98), abs=0.25)


@pytest.mark.parametrize("family", ["variance_inflated_beta", "flexible_beta", "beta_rectangular"])
@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
def test_a_mixture_on_clean_data_is_never_far_surer_than_the_true_model(family):
    for seed in range(150):
        data, _ = simulated("beta", 100, seed)
        fits = ml("y ~ x", data, family=family), ml("y ~ x", data)
        assert fits[0].log_likelihood > fits[1].log_likelihood - 1e-6
        errors = [fit.coefficients().se["mean", "x"] for fit in fits]
        assert errors[0] > 0.4 * errors[1]


@pytest.mark.filterwarnings("ignore:Separation")
def test_a_separated_level_leaves_the_other_profiles_alone():
    data = pd.DataFrame({"f": list("aaabbbccc"), "k": [5, 9, 14, 20, 11, 17, 0, 0, 0]})
    given = {"trials": 30, "family": "beta_binomial", "method": "ml", "p_values": "wald"}
    whole, rest = (
        br.fit("k ~ f", rows, **given).coefficients(interval="profile")[["lower", "upper"]]
        for rows in (data, data[:6])
    )
    np.testing.assert_allclose(whole.loc[rest.index], rest, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_coefficient_of_an_empty_cell_is_listed_as_missing(method):
    data = {"a": list("ppqqpp"), "b": list("uuuuvv"), "k": [3, 5, 6, 8, 2, 1], "n": [10] * 6}
    fit = br.fit("k ~ a * b", data, trials="n", family="binomial", method=method, seed=0)
    missing = fit.coefficients().isna().all(axis=1)
    assert missing[missing].index.tolist() == [("mean", "a[T.q]:b[T.v]")]
    assert fit.covariance().isna().all(axis=1).equals(missing)
    assert "a[T.q]:b[T.v]" in fit.summary()
