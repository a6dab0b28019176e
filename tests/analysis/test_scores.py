import numpy as np
import pandas as pd
import pytest
from known_fits import known_fit, typical_fit
from scipy import integrate, optimize, stats
from scipy.special import expit, logsumexp
from simulated import simulated

import boundreg as br
from boundreg.families import FAMILIES


def ml(formula, data, family="beta", **arguments):
    return br.fit(formula, data, family=family, method="ml", **arguments)


def beta_of(mean, phi):
    return stats.beta(mean * phi, (1 - mean) * phi)


@pytest.fixture(scope="module")
def halves():
    rows = simulated("beta", rows=120)[0]
    rows["y"] = 100 * rows.y
    return rows[:40], rows[40:]


@pytest.fixture(scope="module")
def fit(halves):
    return ml("y ~ x", halves[0], bounds=(0, 100))


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_scores_follow_their_definitions(halves, method):
    fit = br.fit("y ~ x", halves[0], family="beta", bounds=(0, 100), method=method, seed=1)
    new = halves[1]
    draws = fit.draws() if method == "bayes" else fit.coefficients().estimate.to_frame().T
    a, b, dispersion = draws.to_numpy().T[:3, :, None]
    logs = beta_of(expit(a + b * new.x.to_numpy()), np.exp(-dispersion)).logpdf(new.y / 100)
    predicted = fit.predict(new, "observation", level=0.6)
    errors = new.y - predicted.estimate
    wanted = {
        "log_density": np.mean(logsumexp(logs, axis=0) - np.log(len(logs))),
        "rmse": np.sqrt(np.mean(errors**2)),
        "mae": errors.abs().mean(),
        "r_squared": 1 - np.mean(errors**2) / new.y.var(ddof=0),
        "coverage": new.y.between(predicted.lower, predicted.upper).mean(),
    }
    assert fit.score(new, level=0.6).to_dict() == pytest.approx(wanted)


@pytest.mark.parametrize("family", [n for n, f in FAMILIES.items() if f.has_distribution])
def test_the_fitted_rows_score_their_own_likelihood(family):
    fit, rows = typical_fit(family)
    found = fit.score(rows)
    assert found.log_density == pytest.approx(fit.pointwise_log_likelihood().mean())
    assert found.r_squared == pytest.approx(fit.r_squared().estimate["efron"])


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("I(y / 100) ~ x", {"squeeze": True}),
        ("y ~ x", {"bounds": (0, 100), "resolution": 1}),
        ("interval(y - 1, y + 1) ~ x", {"bounds": (0, 100)}),
        ("cbind(y, 100 - y) ~ x", {"family": "beta_binomial"}),
        ("I(y / 100) ~ x", {"family": "binomial", "trials": 100}),
    ],
)
def test_a_single_row_is_read_as_the_fit_read_it(halves, formula, arguments):
    rows = halves[0].assign(y=halves[0].y.round())
    fit = ml(formula, rows, **arguments)
    found = fit.score(rows[3:4])
    assert found.log_density == pytest.approx(fit.pointwise_log_likelihood()[3])
    assert np.isnan(found.r_squared)


def test_a_weight_is_a_repeated_row(halves):
    old, new = (rows.assign(w=rows.n % 3) for rows in halves)
    fit = ml("y ~ x", old, bounds=(0, 100), frequency_weights="w")
    repeated = new.loc[new.index.repeat(new.w)].drop(columns="w")
    pd.testing.assert_series_equal(fit.score(new), fit.score(repeated))
    for kind in ("mean", "quantile"):
        pd.testing.assert_frame_equal(fit.calibration(new, kind), fit.calibration(repeated, kind))


def test_groups_that_are_not_known_are_integrated_out():
    rows = simulated("beta")[0]
    given = {"mean": [-0.3, 0.6], "dispersion": -3}
    fit = known_fit("y ~ x + (1 | g)", rows, given, {"mean": 0.8}, family="beta")

    def over_groups(ask):
        def integrand(z):
            return ask(beta_of(expit(0.3 + 0.8 * z), np.exp(3))) * stats.norm.pdf(z)

        return integrate.quad(integrand, -8, 8)[0]

    new = {"x": [1.0], "y": [0.3]}
    wanted = np.log(over_groups(lambda own: own.pdf(0.3)))
    assert fit.score(new).log_density == pytest.approx(wanted, abs=1e-4)
    wanted = over_groups(lambda own: own.cdf(0.3))
    assert fit.probabilities(new, 0.3).estimate.iloc[0] == pytest.approx(wanted, abs=1e-6)


def test_bad_rows_are_named(fit, halves):
    new = halves[1][:5]
    for column in "xy":
        with pytest.warns(br.FitWarning, match=r"1 row \(40\)"):
            found = fit.score(new.assign(**{column: new[column].mask(new.index == 40)}))
        pd.testing.assert_series_equal(found, fit.score(new[1:]))
    with pytest.warns(br.FitWarning, match="cannot produce the response in 1 row"):
        found = fit.score(new.assign(y=[0, 10, 20, 30, 40]))
    assert found.log_density == -np.inf
    assert np.isfinite(found.rmse)
    with pytest.raises(br.InputError, match="outside the bounds"):
        fit.score(new.assign(y=101))
    with pytest.raises(br.InputError, match="'y'"):
        fit.score(new[["x"]])


def test_a_model_of_the_mean_alone_has_only_its_errors(halves):
    fit = br.fit("y ~ x", halves[0], family="fractional", bounds=(0, 100))
    assert fit.score(halves[1]).dropna().index.tolist() == ["rmse", "mae", "r_squared"]
    assert len(fit.calibration(halves[1])) == 10
    for ask in (lambda: fit.calibration(kind="quantile"), lambda: fit.probabilities(None, 50)):
        with pytest.raises(br.InputError, match="models only the mean"):
            ask()


@pytest.mark.parametrize("family", ["beta", "zero_inflated_beta", "beta_binomial"])
def test_the_true_model_is_calibrated_and_a_wrong_one_is_not(family):
    fit, _ = typical_fit(family)
    new = simulated(family, rows=4_000, seed=5)[0]
    for rows, is_true in [(new, True), (new.assign(x=1.5 * new.x), False)]:
        means = fit.calibration(rows, level=0.999)
        assert means.predicted.between(means.lower, means.upper).all() == is_true
        shares = fit.calibration(rows, "quantile")
        gap = (shares.observed - shares.predicted).abs().max()
        assert (gap < stats.kstwo(4_000).isf(0.001)) == is_true
    last = shares.iloc[-1]
    wanted = stats.binomtest(round(last.observed * 4_000), 4_000).proportion_ci(method="wilson")
    assert (last.lower, last.upper) == pytest.approx(wanted, abs=2e-4)


def test_bins_of_the_mean_are_those_of_the_predictions(fit, halves):
    new = halves[1].assign(predicted=fit.predict(halves[1]).estimate)
    wanted = new.groupby(pd.qcut(new.predicted, 4), observed=True)[["predicted", "y"]].mean()
    table = fit.calibration(new, bins=4)
    np.testing.assert_allclose(table[["predicted", "observed"]], wanted)
    assert table.rows.tolist() == [20] * 4
    assert len(fit.calibration(new.assign(x=new.x > 0))) == 2


def test_ranges_have_the_distributions_probabilities(fit):
    new = pd.DataFrame({"x": [0.5, np.nan]}, index=["here", "gap"])
    table = fit.probabilities(new, [5, 25, 50])
    here = table.loc["here"]
    assert here.index.tolist() == ["[0, 5]", "(5, 25]", "(25, 50]", "(50, 100]"]
    own = beta_of(fit.predict(new).estimate["here"] / 100, fit.parameters().estimate["phi"])
    np.testing.assert_allclose(here.estimate, np.diff(own.cdf([0, 0.05, 0.25, 0.5, 1])))
    assert ((here.lower < here.estimate) & (here.estimate < here.upper))[1:].all()
    assert table.loc["gap"].isna().all(axis=None)
    pd.testing.assert_frame_equal(table, fit.probabilities(new, [0, 5, 25, 50, 100]))
    assert fit.probabilities(new, [0, 0]).iloc[:2].to_numpy().tolist() == [[0] * 3, [1] * 3]


def test_a_tail_of_nearly_normal_responses_has_the_noncentral_t_interval():
    y = 0.5 + 1e-3 * stats.norm.ppf((np.arange(40) + 0.5) / 40)
    found = ml("y ~ 1", {"y": y}).probabilities(None, 0.498).iloc[0]
    t = (0.498 - 0.5) / stats.sem(y)
    ends = [
        optimize.brentq(lambda c, p=p: stats.nct.cdf(t, 39, c) - p, -20, -6) for p in (0.975, 0.025)
    ]
    wanted = np.divide(ends, np.sqrt(40))
    np.testing.assert_allclose(stats.norm.ppf(found[["lower", "upper"]]), wanted, atol=0.05)


def test_a_bound_can_be_a_class_of_its_own():
    fit, rows = typical_fit("zero_one_inflated_beta")
    table = fit.probabilities(rows[:1], [0, 0, 0.5, 1, 1]).loc[0]
    assert table.index.tolist() == ["0", "(0, 0.5]", "(0.5, 1)", "1"]
    assert table.estimate["0"] == pytest.approx(fit.predict(rows[:1], "zero").estimate.item())
    all_ones = fit.simulate(rows[:1], draws=20_000, seed=1).eq(1).to_numpy().mean()
    assert table.estimate["1"] == pytest.approx(all_ones, abs=3 * np.sqrt(0.1 / 20_000))


def test_ranges_of_counts_hold_their_upper_end():
    fit, _ = typical_fit("binomial")
    found = fit.probabilities({"x": [0], "n": [100]}, [0.29, 0.57, 1, 1]).estimate
    wanted = np.diff(stats.binom(100, expit(-0.3)).cdf([-1, 29, 57, 99, 100]))
    np.testing.assert_allclose(found, wanted, atol=1e-12)


@pytest.mark.parametrize("breaks", [[], [50, 20], [20, 20], [120], [-1], "low", [np.nan]])
def test_breaks_must_rise_within_the_bounds(fit, breaks):
    with pytest.raises(br.InputError, match="rising numbers from 0 to 100"):
        fit.probabilities({"x": [0]}, breaks)


def test_a_composition_is_scored_as_a_whole():
    lake = br.datasets.load("arctic_lake")
    fit = ml("cbind(sand, silt, clay) ~ depth", lake, "dirichlet")
    found, parts = fit.score(lake), lake[["sand", "silt", "clay"]]
    assert found.log_density == pytest.approx(fit.log_likelihood / len(lake))
    errors = parts.div(parts.sum(axis=1), axis=0).stack().to_numpy() - fit.predict().estimate
    assert found.mae == pytest.approx(errors.abs().mean())
    assert fit.calibration(lake, bins=3).index.names == ["bin", "category"]
    chances = fit.probabilities(lake[:1], 0.5).estimate
    np.testing.assert_allclose(chances.groupby("category").sum(), [1, 1, 1])
