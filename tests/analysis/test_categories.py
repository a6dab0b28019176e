"""A composition's predictions, simulations and checks, against SciPy and against one another."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from monte_carlo import ERRORS
from scipy import stats
from scipy.special import softmax

import boundreg as br

LAKE, PARTS = br.datasets.load("arctic_lake"), ["sand", "silt", "clay"]
FORMULA = "cbind(sand, silt, clay) ~ depth"
COUNTS = LAKE.assign(**(40 * LAKE[PARTS]).round().astype(int))
NEW = pd.DataFrame({"depth": [20, 80], "trials": 30}, index=["shallow", "deep"])


@cache
def fitted(family="dirichlet", method="ml"):
    data = COUNTS if family.endswith("multinomial") else LAKE
    return br.fit(FORMULA, data, family=family, method=method, seed=1)


def shapes(fit, depth):
    b = fit.coefficients().estimate
    logits = [b[f"mean[{k}]", "Intercept"] + depth * b[f"mean[{k}]", "depth"] for k in PARTS[1:]]
    return softmax([0, *logits]) * np.exp(-b["dispersion", "Intercept"])


def test_every_category_is_predicted_with_its_own_beta():
    fit, alpha = fitted(), shapes(fitted(), 20)
    found = fit.predict(NEW)
    assert found.index.names == [None, "category"]
    assert found.index.tolist() == [(row, part) for row in NEW.index for part in PARTS]
    np.testing.assert_allclose(found.estimate["shallow"], stats.dirichlet(alpha).mean())
    variances = fit.predict(NEW, "variance").estimate["shallow"]
    np.testing.assert_allclose(variances, stats.dirichlet(alpha).var())
    medians = fit.predict(NEW, "quantile", quantile=0.5).estimate["shallow"]
    np.testing.assert_allclose(medians, stats.beta(alpha, alpha.sum() - alpha).median())
    logits = fit.predict(NEW, "linear_predictor").estimate["shallow"]
    np.testing.assert_allclose(logits, np.log(alpha / alpha[0]), atol=1e-12)


def test_predictive_intervals_are_a_little_wider_than_the_plug_in_ones():
    found, alpha = fitted().predict(NEW, "observation").loc["deep"], shapes(fitted(), 80)
    low, high = stats.beta(alpha, alpha.sum() - alpha).interval(0.95)
    assert ((found.lower < low) & (high < found.upper)).all()
    assert ((found.upper - found.lower) < 1.25 * (high - low)).all()


@pytest.mark.filterwarnings("ignore:.*no standard error")
@pytest.mark.parametrize(
    "family", ["dirichlet", "dirichlet_multinomial", "extended_flexible_dirichlet"]
)
def test_simulations_have_the_predicted_means_and_correlations(family):
    fit, row, count = fitted(family, "ml"), NEW.iloc[:1], 20_000
    drawn = fit.simulate(row, draws=count, seed=1).loc["shallow"].T
    np.testing.assert_allclose(drawn.sum(axis=1), 30 if "multinomial" in family else 1)
    shares = drawn / drawn.sum(axis=1).to_numpy()[:, None]
    assert (abs(shares.mean() - fit.predict(row).estimate["shallow"]) < ERRORS * shares.sem()).all()
    standard = stats.zscore(shares)
    for (a, b), correlation in fit.correlations(row).estimate.items():
        u, v = (np.asarray(standard)[:, PARTS.index(part)] for part in (a, b))
        error = stats.sem(u * v - correlation * (u * u + v * v) / 2)
        assert abs(np.mean(u * v) - correlation) < ERRORS * error


def test_residuals_and_criteria_are_the_dirichlets():
    fit, shares = fitted(), LAKE[PARTS].div(LAKE[PARTS].sum(axis=1), axis=0)
    alpha = np.array([shapes(fit, depth) for depth in LAKE.depth])
    places = stats.beta(alpha, alpha.sum(axis=1, keepdims=True) - alpha).cdf(shares)
    np.testing.assert_allclose(fit.residuals().unstack()[PARTS], stats.norm.ppf(places), atol=1e-7)
    densities = [stats.dirichlet(a).logpdf(y) for a, y in zip(alpha, shares.values, strict=True)]
    np.testing.assert_allclose(fit.pointwise_log_likelihood(), densities)


def test_a_check_finds_the_missed_bend_and_a_shared_rise():
    assert fitted().check().loc[("trend(depth)", "sand"), "p_value"] < 0.05
    rng = np.random.default_rng(0)
    amounts = rng.gamma(20, size=(80, 4)) * np.exp(rng.normal(size=(80, 1)) * [0.5, 0.5, 0, 0])
    data = pd.DataFrame(amounts / amounts.sum(axis=1, keepdims=True), columns=[*"abcd"])
    table = br.fit("cbind(a, b, c, d) ~ 1", data, family="dirichlet", method="ml").check()
    assert "extended flexible" in table.loc[("correlation", "a"), "remedy"]


def test_fits_with_another_reference_are_compared_as_equals():
    other = br.fit("cbind(clay, sand, silt) ~ depth", LAKE, family="dirichlet", method="ml")
    assert br.compare({"sand": fitted(), "clay": other}).difference.max() < 1e-6
    with pytest.raises(br.InputError, match="cannot be compared"):
        br.compare({"shares": fitted(), "counts": fitted("multinomial")})


def test_a_bayesian_fit_has_every_analysis():
    fit = fitted("dirichlet", "bayes")
    assert abs(fit.loo().value - fit.waic().value) < 2
    assert len(fit.influence()) == len(LAKE)
    assert fit.r_squared().loc[("efron", "sand"), "estimate"] > 0.6
    assert fit.sensitivity({"vague": "vague"})["shift"].abs().max() < 0.5
    np.testing.assert_allclose(fit.simulate(prior=True, seed=1).groupby(level=0).sum(), 1)


def spoilt(data, row, **values):
    data = data.astype(float)
    data.loc[row, list(values)] = list(values.values())
    return data


@pytest.mark.parametrize(
    ("family", "data", "message"),
    [
        ("dirichlet", spoilt(LAKE, 7, sand=0, silt=0.5, clay=0.5), "row 7.*fractional_multinomial"),
        ("dirichlet", spoilt(LAKE, 7, sand=2), "do not add up.*row 7"),
        ("dirichlet", spoilt(LAKE, 7, sand=-0.1), "below 0 .row 7"),
        ("fractional_multinomial", spoilt(LAKE, 7, sand=0, silt=0, clay=0), "empty .row 7"),
        ("multinomial", spoilt(COUNTS, 7, sand=0, silt=0, clay=0), "empty .row 7"),
        ("multinomial", spoilt(COUNTS, 7, sand=1.5), "not a whole number .row 7"),
        ("multinomial", spoilt(COUNTS, 7, sand=-1), "below 0 .row 7"),
        ("dirichlet_multinomial", COUNTS.assign(clay=0), "'clay' is 0 in all 39 rows"),
        (None, LAKE, "family='dirichlet_multinomial'"),
    ],
)
def test_bad_parts_are_named_with_a_remedy(family, data, message):
    with pytest.raises(br.InputError, match=message):
        br.fit(FORMULA, data, family=family, method="ml")


def test_units_do_not_matter_and_rows_a_little_off_are_named():
    hours = LAKE.assign(**LAKE[PARTS] * 24)
    found = br.fit(FORMULA, hours, family="dirichlet", method="ml")
    assert found.log_likelihood == pytest.approx(fitted().log_likelihood)
    hours.loc[7, PARTS] *= 1.1
    with pytest.warns(br.FitWarning, match="usual 24, by over 1% .row 7: 26.4"):
        br.fit(FORMULA, hours, family="dirichlet", method="ml")


@pytest.mark.parametrize(
    "arguments",
    [{"trials": 5}, {"bounds": (0, 100)}, {"submodels": {"floor": "1"}}, {"method": "lmdpde"}],
    ids=str,
)
def test_what_belongs_to_a_single_response_is_refused(arguments):
    with pytest.raises(br.InputError, match=r"composition|single response|'beta' only"):
        br.fit(FORMULA, LAKE, family="dirichlet", **arguments)
