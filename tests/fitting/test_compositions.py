"""Fits of compositions, against other software, our single-response families, and known truth."""

import numpy as np
import pandas as pd
import pytest
from compositions import FLEXIBLE, formula_of, simulated
from monte_carlo import ERRORS, mean_error
from scipy import special, stats
from support import FOLDER, by_name, reference, table

import boundreg as br
from boundreg.families.registry import COMPOSITIONS
from boundreg.model.shared_priors import LogRatioDirichlet, LogRatioT, UniformOnAverage
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import variable

REFERENCE, THREE = reference("compositions"), ["y0", "y1", "y2"]
LAKE = br.datasets.load("arctic_lake")


def table_of(case):
    own = FOLDER / "data" / f"{case['data']}.csv"
    return pd.read_csv(own) if own.exists() else table(case["data"])


def flat(parts):
    nested = (list(part.values()) if isinstance(part, dict) else part for part in parts.values())
    return np.concatenate([np.ravel(part) for part in nested])


@pytest.mark.filterwarnings("ignore:The parts of 4 rows")
@pytest.mark.parametrize("case", by_name(REFERENCE["cases"]))
def test_estimates_match_the_reference(case):
    fit = br.fit(data=table_of(case), method="ml", **case["arguments"])
    found, mixture = fit.coefficients(), fit.model.family.is_mixture
    se = flat(case.get("se_observed_information") or case["se_sandwich"])
    assert fit.rows == case["rows"]
    assert (abs(found.estimate - flat(case["estimate"])) < 0.01 * se).all()
    # On a kink, the reference has the curvature of one side.
    np.testing.assert_allclose(found.se, se, rtol=0.1 if mixture else 0.01)
    if "log_likelihood" in case:
        assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-4)
    for role, values in case.get("parameters", {}).items():
        np.testing.assert_allclose(fit.parameters().estimate.filter(like=role), values, rtol=1e-3)
    if truth := case.get("truth"):
        design = fit.model.design.predictors[fit.model.family.means[0]].matrix
        etas = [*(np.array(list(truth["mean"].values())) @ design), -np.log(truth["phi"])]
        etas += [*np.log(truth["mixing"])[1:] - np.log(truth["mixing"][0])]
        etas += [*special.logit(truth["gap"])]
        inputs = dict(zip(fit.model.family.names, etas, strict=True)) | fit.model.observed.columns
        found = evaluate_one(fit.model.log_density, inputs).sum()
        assert found == pytest.approx(truth["log_likelihood"], abs=1e-6)


@pytest.mark.parametrize("case", REFERENCE["posteriors"], ids=["plain", "extended"])
def test_posteriors_match_the_reference(case):
    """Its priors are the classic set, with a Student-t for the dispersion."""
    priors = {"others": "classic", "dispersion": br.StudentT(3, 0, 5)}
    fit = br.fit(data=table_of(case), priors=priors, draws=3_000, seed=1, **case["arguments"])
    draws = fit.draws()
    odds = np.vstack([np.zeros(len(draws)), draws.filter(like="mixing").T])
    found = {
        "mean": draws.filter(like="mean").T.values,
        "dispersion": draws[["dispersion"]].T.values,
        "mixing": special.softmax(odds, axis=0),
        "gap": special.expit(draws.filter(like="gap").T.values),
    }
    for role, expected in case["posterior"].items():
        for own, mean, sd in zip(found[role], *map(np.ravel, expected.values()), strict=True):
            chains = own.reshape(4, -1)
            assert abs(own.mean() - mean) < ERRORS * mean_error(chains, case["min_ess"]) + 5e-5
            error = mean_error(np.square(chains - own.mean()), case["min_ess"]) / (2 * sd)
            assert abs(own.std() - sd) < ERRORS * error + 5e-5


def assert_same_within_monte_carlo_error(first, second):
    """Of two tables of posterior means, each from a thousand effective draws or more."""
    sd = (first.upper - first.lower) / 3.92
    gaps = first.estimate - second.estimate.reindex(first.index)
    assert (abs(gaps) < ERRORS * sd * np.sqrt(2 / 1_000)).all()


@pytest.mark.parametrize(
    ("name", "single", "right"),
    [
        ("multinomial", "binomial", "x + (1 | g)"),
        ("dirichlet", "beta", "x | x"),
        ("dirichlet_multinomial", "beta_binomial", "x"),
        ("flexible_dirichlet", "flexible_beta", "x"),
        ("flexible_dirichlet_multinomial", "flexible_beta_binomial", "x"),
        ("fractional_multinomial", "fractional", "x"),
    ],
)
def test_two_categories_are_fitted_as_a_single_response(name, single, right):
    source = name.replace("fractional_multinomial", "dirichlet")
    data = simulated(source, 2, 60, group_sd=0.5 * ("g" in right), gap=1.0, dispersion=-4.0)
    left = "cbind(y1, y0)" if "binomial" in single else "y1"

    def both(**arguments):
        whole = br.fit(f"cbind(y0, y1) ~ {right}", data, family=name, **arguments)
        return whole, br.fit(f"{left} ~ {right}", data, family=single, **arguments)

    whole, one = (fit.coefficients() for fit in both(method="ml"))
    np.testing.assert_allclose(whole, one, rtol=1e-3, atol=1e-4)
    if COMPOSITIONS[name].has_distribution:
        whole, one = both(seed=1)
        shares = whole.predict(data[:5]).xs("y1", level="category")
        assert_same_within_monte_carlo_error(shares, one.predict(data[:5]))


def in_two_orders(data, categories, right, **arguments):
    orders = categories, categories[1:][::-1] + categories[:1]
    return [br.fit(formula_of(order, right), data, **arguments) for order in orders]


@pytest.mark.filterwarnings("ignore:.*no standard error")
@pytest.mark.parametrize("name", ["dirichlet", "flexible_dirichlet", "extended_flexible_dirichlet"])
def test_the_order_changes_no_estimated_share(name):
    """The extended form has several optima on these data."""
    fits = in_two_orders(LAKE, ["sand", "silt", "clay"], "depth", family=name, method="ml")
    first, second = (fit.predict().sort_index().estimate for fit in fits)
    np.testing.assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("priors", [br.StudentT(3, 0, 0.5), br.Normal(0, 0.5)])
def test_the_order_changes_no_posterior_share_where_the_prior_matters(priors):
    data = pd.DataFrame({"y0": [9, 1], "y1": [1, 4], "y2": [1, 1], "x": ["a", "b"]})
    fits = in_two_orders(data, THREE, "x", family="multinomial", priors=priors, seed=1)
    assert_same_within_monte_carlo_error(*(fit.predict() for fit in fits))


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_every_category_has_its_own_group_effects_in_any_order(method):
    data = simulated("dirichlet_multinomial", rows=80, group_sd=0.6)
    arguments = {"family": "dirichlet_multinomial", "method": method, "seed": 1}
    fits = in_two_orders(data, THREE, "x + (1 | g)", **arguments)
    sds = [fit.parameters().filter(like="sd(", axis=0) for fit in fits]
    assert len(sds[0]) == 3
    assert ((sds[0].lower < 0.6) & (sds[0].upper > 0.6)).all()
    for new in (data[:3], data[["x"]][:3]):
        first, second = (fit.predict(new).sort_index() for fit in fits)
        np.testing.assert_allclose(first.estimate.groupby(level=0).sum(), 1)
        if method == "ml":
            np.testing.assert_allclose(first.estimate, second.estimate, atol=1e-4)
        else:
            assert_same_within_monte_carlo_error(first, second)


def test_population_shares_average_over_every_categorys_effects():
    data, names = simulated("multinomial", 5, group_sd=0.8), [f"y{k}" for k in range(5)]
    fit = br.fit(formula_of(names, "1 + (1 | g)"), data, family="multinomial", method="ml")
    sds = [fit.parameters().estimate[f"mean[{k}]: sd(Intercept | g)"] for k in names]
    normals = special.ndtri(stats.qmc.Halton(5, seed=1).random(100_000))
    expected = special.softmax([0, *fit.coefficients().estimate] + normals * sds, axis=1).mean(0)
    np.testing.assert_allclose(
        fit.predict(data[:1], groups="population").estimate, expected, 0, 1e-3
    )


@pytest.mark.parametrize("name", FLEXIBLE)
def test_default_fits_converge_and_agree_on_precise_data_that_need_no_mixture(name):
    """Under uniform priors, distant parts that hold no rows would carry the mean away."""
    plain = COMPOSITIONS[name].plain.name
    data = simulated(plain, rows=32, trials=2_000, dispersion=-7.5)
    flexible, simple = (br.fit(formula_of(THREE), data, family=f, seed=1) for f in (name, plain))
    assert flexible.converged
    found, expected = (fit.coefficients()[:4] for fit in (flexible, simple))
    assert (abs(found.estimate - expected.estimate) < 0.3 * expected.se).all()
    assert (found.se < 1.3 * expected.se).all()


def test_weights_count_rows():
    data = simulated("dirichlet", rows=20).assign(w=np.arange(20) % 3)
    arguments = {"formula": formula_of(THREE, "x | x"), "family": "dirichlet", "method": "ml"}
    weighted = br.fit(data=data, frequency_weights="w", **arguments)
    repeated = br.fit(data=data.loc[data.index.repeat(data.w)], **arguments)
    np.testing.assert_allclose(weighted.coefficients(), repeated.coefficients(), atol=1e-5)
    sampled = br.fit(data=data, sampling_weights="w", **arguments)
    np.testing.assert_allclose(sampled.coefficients().estimate, weighted.coefficients().estimate)


def test_small_samples_get_the_t_and_f_tests_of_log_ratios():
    """Precise shares have normal log ratios, with one variance on (K − 1)(n − 2) degrees."""
    shares = np.random.default_rng(0).dirichlet(np.full(4, 1e4), 6)
    data = pd.DataFrame(shares, columns=[*THREE, "y3"]).assign(x=[0, 1] * 3)
    fit = br.fit("cbind(y0, y1, y2, y3) ~ x", data, family="dirichlet", method="ml")
    slope = fit.coefficients().loc["mean[y1]", "x"]
    expected = stats.t(3 * 4).ppf(0.975) * np.sqrt(6 / 4)
    assert (slope.upper - slope.lower) / (2 * slope.se) == pytest.approx(expected, rel=2e-3)
    logs = np.log(shares)
    centred = (logs - logs.mean(axis=1, keepdims=True)).reshape(3, 2, 4)
    between = 3 * np.square(centred.mean(axis=0) - centred.mean(axis=(0, 1))).sum() / 3
    within = np.square(centred - centred.mean(axis=0)).sum() / 12
    assert fit.anova().p_value.item() == pytest.approx(
        stats.f(3, 12).sf(between / within), rel=0.02
    )


def test_a_hundred_categories_are_recovered():
    data = simulated("dirichlet_multinomial", 100, 200, trials=5_000, dispersion=-7.0)
    fit = br.fit(formula_of(data.columns[:100]), data, family="dirichlet_multinomial", method="ml")
    slopes = fit.coefficients().xs("x", level="term")
    assert (abs(slopes.estimate - np.linspace(0, 0.8, 100)[1:]) < ERRORS * slopes.se).all()


@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (LogRatioT(3, 2.5), stats.multivariate_t(None, 2.5**2 * (np.eye(3) + 1) / 2, 3).logpdf),
        (LogRatioT(np.inf, 2), stats.multivariate_normal(None, 4 * (np.eye(3) + 1) / 2).logpdf),
        (LogRatioDirichlet(2), lambda x: 2 * special.log_softmax(np.c_[0 * x[:, 0], x], 1).sum(1)),
        (UniformOnAverage(), None),
    ],
)
def test_a_shared_priors_draws_have_its_density(prior, exact):
    """By Stein's identity: the slope of the log density times a coefficient averages −1."""
    draws = prior.draw(3, 40_000, np.random.default_rng(0))
    formula = prior.log_density([variable(name) for name in "abc"])

    def log_density(x):
        return evaluate_one(formula, dict(zip("abc", x, strict=True)))

    step = np.array([[1e-4], [0], [0]])
    slopes = (log_density(draws + step) - log_density(draws - step)) / 2e-4
    for own, expected in zip((1, *draws), (0, -1, 0, 0), strict=True):
        assert abs(np.mean(slopes * own) - expected) < ERRORS * stats.sem(slopes * own)
    assert exact is None or np.ptp(log_density(draws[:, :50]) - exact(draws[:, :50].T)) < 1e-9


def test_priors_are_given_by_role_or_by_category():
    data, sharp = simulated("multinomial"), br.Normal(3, 0.001)
    priors = {"x": br.Normal(0, 0.001), ("mean[y2]", "Intercept"): sharp}
    fit = br.fit(formula_of(THREE), data, family="multinomial", priors=priors, seed=1)
    found = fit.coefficients().estimate
    np.testing.assert_allclose(found.xs("x", level="term"), 0, atol=0.01)
    assert found["mean[y2]", "Intercept"] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    ("right", "arguments", "message"),
    [
        ("x + offset(x)", {}, "An offset would set the first category"),
        ("x", {"submodels": {"mixing": "(1 | g)"}}, "Groups or smooths in 'mixing'"),
        ("x + (1 | g)", {"method": "ml"}, "Use method='bayes'"),
    ],
)
def test_what_cannot_be_fitted_fairly_is_refused(right, arguments, message):
    with pytest.raises(br.InputError, match=message):
        br.fit(formula_of(THREE, right), simulated("dirichlet"), family=FLEXIBLE[0], **arguments)


def test_shares_that_the_formula_fits_exactly_are_no_result():
    data = pd.DataFrame(special.softmax(np.outer(np.arange(9), [0, 0.1, 0.3]), 1), columns=THREE)
    with pytest.raises(br.ConvergenceError):
        br.fit(formula_of(THREE), data.assign(x=range(9)), family="dirichlet", method="ml")
