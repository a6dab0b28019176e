"""The marginal likelihood's accuracy, against direct integration."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp
from simulated import simulated
from support import table

import boundreg as br
from boundreg.fitting.marginals import fitted_marginal, marginal_likelihood
from boundreg.inference import propagation, quasi_newton
from boundreg.model.layout import lay_out
from boundreg.model.model import build_model
from boundreg.model.specification import specify
from boundreg.model.starts import starting_points
from boundreg.numerics.evaluate import evaluate_one

BINOMIAL = {"family": "binomial", "trials": "n", "method": "ml"}
# Pairs of yes or no, at x = 0 and then x = 1.
PATTERNS, COUNTS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([225, 35, 15, 25])
# An even grid over a standard normal, with its log weights.
Z = np.linspace(-7, 7, 113)
LOG_WEIGHTS = -(Z**2) / 2 - logsumexp(-(Z**2) / 2)


def pairs(counts=COUNTS):
    k = np.repeat(PATTERNS, counts, axis=0)
    return pd.DataFrame({"k": k.ravel(), "x": [0, 1] * len(k), "g": np.arange(k.size) // 2, "n": 1})


def pairs_at_sites(sites, each, sd, site_sd):
    """The table, and each site's count of each pattern."""
    rng = np.random.default_rng(0)
    eta = rng.normal(-1.5, site_sd, (sites, 1, 1)) + rng.normal(0, sd, (sites, each, 1))
    k = rng.binomial(1, expit(eta + np.array([0, 0.8])))
    counts = (k[:, :, None] == PATTERNS).all(axis=3).sum(axis=1)
    rows = np.arange(k.size)
    columns = {"k": k.ravel(), "x": rows % 2, "g": rows // 2, "site": rows // (2 * each), "n": 1}
    return pd.DataFrame(columns), counts


def pattern_log_probabilities(intercepts, slope, sd):
    eta = np.add.outer(intercepts, sd * Z)[..., None, None] + slope * np.arange(2)
    given_effect = log_expit((2 * PATTERNS - 1) * eta).sum(axis=-1)
    return logsumexp(given_effect + LOG_WEIGHTS[:, None], axis=-2)


def estimates(fit):
    return pd.concat([fit.coefficients().loc["mean"], fit.parameters()])[["estimate", "se"]]


def test_pairs_of_yes_or_no_get_the_exact_maximum():
    fit = br.fit("k ~ x + (1 | g)", pairs(), **BINOMIAL)
    found = estimates(fit)
    np.testing.assert_allclose(found.estimate, [-3.47, 0.85, 2.58], atol=0.005)

    def exact(x):
        return pattern_log_probabilities(*x) @ COUNTS

    def gradient(x):
        return quasi_newton.differences(exact, x, np.full(3, 1e-3))

    x = found.estimate.to_numpy()
    assert fit.log_likelihood == pytest.approx(exact(x), abs=1e-4)
    covariance = np.linalg.inv(-quasi_newton.differences(gradient, x, np.full(3, 1e-3)))
    np.testing.assert_allclose(found.se, np.sqrt(np.diag(covariance)), rtol=2e-3)
    assert "adaptive quadrature" in str(fit.summary())


def test_the_posterior_of_pairs_is_near_the_exact_maximum():
    fit = br.fit("k ~ x + (1 | g)", pairs(), family="binomial", trials="n", seed=0)
    found = estimates(fit)
    assert (abs(found.estimate - [-3.47, 0.85, 2.58]) < 0.25 * found.se).all()


def test_laplace_is_given_when_asked_for_and_says_when_it_is_poor():
    with pytest.warns(br.FitWarning, match="Laplace approximation is poor"):
        fit = br.fit("k ~ x + (1 | g)", pairs(), integration="laplace", **BINOMIAL)
    np.testing.assert_allclose(estimates(fit).estimate, [-8.78, 1.89, 9.12], atol=0.01)
    assert "Laplace approximation, as asked" in " ".join(str(fit.summary()).split())


def test_cattle_herds_match_lme4_with_25_nodes():
    fit = br.fit(
        "incidence ~ C(period) + (1 | herd)", table("cbpp"), **BINOMIAL | {"trials": "size"}
    )
    expected = [-1.39923, -0.9914, -1.12782, -1.57947, 0.64752]
    np.testing.assert_allclose(estimates(fit).estimate, expected, atol=2e-4)


@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("zero_inflated_binomial", "y ~ x + (1 + x | g)"),
        ("beta_binomial", "y ~ x + (1 + x || g)"),
        ("ordered_beta", "y ~ x + (1 | g) + (0 + x | g)"),
        ("beta", "y ~ x + (1 | g) | (1 | g)"),
        ("flexible_beta_binomial", "y ~ x + (1 | g)"),
        ("beta", "interval(y, top) ~ x + (1 | g)"),
    ],
)
@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
def test_quadrature_matches_a_dense_grid(family, formula):
    data, arguments = simulated(family, 72, group_sd=1.0, groups=12)
    data["top"] = data.y + (data.index % 3 == 0) * (1 - data.y) / 4
    data["w"] = 1 + (data.index % 5 == 0)
    fit = br.fit(formula, data, method="ml", frequency_weights="w", **arguments)
    marginal, x = fitted_marginal(
        fit.model, lay_out(fit.model.design, fit.model.observed.weights), fit.estimate
    )
    # Away from the estimate, no variance is at zero.
    x[marginal.blocks[0].parameters.start :] = 0.6
    marginal.refine(x)
    loadings = [(b.owner, row) for b in marginal.blocks for row in b.factor(x).T @ b.values]
    z = np.linspace(-6, 6, 151)
    nodes = np.reshape(np.meshgrid(*[z] * len(loadings)), (len(loadings), -1))
    linear = marginal.objective.linear
    inputs = linear.predictors(x, len(data)) | fit.model.observed.columns
    inputs = {name: values[:, None] for name, values in inputs.items()}
    for (owner, loading), node in zip(loadings, nodes, strict=True):
        inputs[linear.names[owner]] = inputs[linear.names[owner]] + np.outer(loading, node)
    rows = evaluate_one(fit.model.log_density, inputs) * data.w.to_numpy()[:, None]
    prior = (stats.norm.logpdf(nodes) + np.log(z[1] - z[0])).sum(axis=0)
    expected = logsumexp(pd.DataFrame(rows).groupby(data.g).sum() + prior, axis=1).sum()
    found = marginal(x)[0] + marginal.remainder
    assert found == pytest.approx(expected, abs=1e-2 if "flexible" in family else 1e-3)


def test_the_quadratures_hessian_matches_differences():
    fit = br.fit("y ~ x + (1 + x | site) | x", table("simulated_plots"), family="beta", method="ml")
    marginal, x = fitted_marginal(
        fit.model, lay_out(fit.model.design, fit.model.observed.weights), fit.estimate
    )
    hessian, following = marginal.curvature(x, marginal.rough_hessian(x))
    expected = quasi_newton.differences(
        lambda at: np.append(marginal(at)[1], marginal.effects), x, np.full(x.size, 1e-4)
    )
    # In the units of the parameters' own curvatures.
    units = np.sqrt(-np.diag(hessian))
    np.testing.assert_allclose(
        (hessian - expected[: x.size]) / np.outer(units, units), 0, atol=1e-3
    )
    np.testing.assert_allclose((following - expected[x.size :]) / units, 0, atol=1e-3)


@pytest.mark.parametrize("trials", [10**6, 10**9])
def test_groups_known_almost_exactly_give_the_normal_theory_errors(trials):
    rng = np.random.default_rng(0)
    effects, g = rng.normal(-1, 1, 12), np.arange(120) % 12
    data = pd.DataFrame({"k": rng.binomial(trials, expit(effects[g])), "g": g, "n": trials})
    found, sd = estimates(br.fit("k ~ (1 | g)", data, **BINOMIAL)), effects.std()
    expected = [[effects.mean(), sd / np.sqrt(12)], [sd, sd / np.sqrt(24)]]
    np.testing.assert_allclose(found, expected, rtol=5e-3)


@pytest.mark.parametrize(("sites", "each", "site_sd"), [(15, 20, 0.7), (100, 3, 1.5)])
def test_nested_pairs_are_corrected_to_the_exact_maximum(sites, each, site_sd):
    data, counts = pairs_at_sites(sites, each, 2.0, site_sd)
    fit = br.fit("k ~ x + (1 | g) + (1 | site)", data, **BINOMIAL)
    found = estimates(fit)

    def exact(x):
        by_site = counts @ pattern_log_probabilities(x[0] + x[3] * Z, x[1], x[2]).T
        return logsumexp(by_site + LOG_WEIGHTS, axis=1).sum()

    best = minimize(lambda x: -exact(x), found.estimate, tol=1e-3)
    assert (abs(found.estimate - best.x) < 0.15 * found.se).all()
    assert "expectation propagation" in " ".join(str(fit.summary()).split())


def test_three_effects_of_one_grouping_are_corrected():
    rng = np.random.default_rng(0)
    g, (x, z) = np.arange(480) // 6, rng.normal(size=(2, 480))
    effects = rng.normal(size=(3, 80))[:, g] * np.array([[1.5], [1.0], [1.0]])
    columns = np.array([np.ones(480), x, z])
    k = rng.binomial(1, expit(-1 + (effects * columns).sum(axis=0)))
    data = pd.DataFrame({"k": k, "x": x, "z": z, "g": g, "n": 1})
    fit = br.fit("k ~ (1 + x + z || g)", data, **BINOMIAL)
    intercept, *sds = estimates(fit).estimate
    nodes = np.reshape(np.meshgrid(*[np.linspace(-5, 5, 25)] * 3), (3, -1))
    rows = log_expit((2 * k[:, None] - 1) * (intercept + (columns.T * sds) @ nodes))
    prior = -np.square(nodes).sum(axis=0) / 2
    groups = logsumexp(rows.reshape(80, 6, -1).sum(axis=1) + prior - logsumexp(prior), axis=1)
    assert fit.log_likelihood == pytest.approx(groups.sum(), abs=0.01)


@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("ordered_beta", "y ~ x + (1 | g) + (1 | f)"),
        ("beta", "interval(y, top) ~ x + (1 | f) | (1 | g)"),
    ],
)
def test_the_corrected_gradient_matches_differences(family, formula, monkeypatch):
    monkeypatch.setattr(propagation, "_PIECE", 1_000)
    data, _ = simulated(family, 90, group_sd=0.5, groups=15)
    data["top"] = data.y + (data.index % 7 == 0) * (1 - data.y) / 4
    model = build_model(specify(formula, family=family, method="ml"), data)
    layout = lay_out(model.design, model.observed.weights)
    marginal = marginal_likelihood(model, layout, "propagation")
    x = np.append(starting_points(model, layout, resistant=False)[0], [0.4, 0.4])
    marginal.refine(x)
    expected = quasi_newton.differences(lambda at: marginal(at)[0], x, np.full(x.size, 1e-3))
    np.testing.assert_allclose(marginal(x)[1], expected, rtol=1e-3, atol=1e-2)


def test_informative_groups_keep_the_laplace_approximation():
    formula, data = "y ~ x + (1 | site) + (1 | rater)", table("simulated_plots")
    fit = br.fit(formula, data, family="beta", method="ml")
    asked = br.fit(formula, data, family="beta", method="ml", integration="laplace")
    assert fit.log_likelihood == asked.log_likelihood
    assert "measured and is negligible" in " ".join(str(fit.summary()).split())


def test_an_error_too_large_to_correct_stops_the_fit():
    data, _ = pairs_at_sites(1_000, 2, 3.0, 3.0)
    with pytest.raises(br.ConvergenceError, match=r"effects of 'g', 'site'.*method='bayes'"):
        br.fit("k ~ x + (1 | g) + (1 | site)", data, **BINOMIAL)


@pytest.mark.parametrize("term", ["(1 | g)", "(1 | g) + (1 | rater)"])
def test_a_variance_that_grows_without_limit_is_no_estimate(term):
    rows = np.arange(16)
    data = pd.DataFrame({"k": rows // 4 % 2, "g": rows // 4, "rater": rows % 3, "n": 1})
    with pytest.raises(br.ConvergenceError, match="No 'g' has both outcomes"):
        br.fit(f"k ~ {term}", data, **BINOMIAL)


def test_an_integration_that_does_not_apply_is_refused():
    data = table("simulated_plots")
    with pytest.raises(br.InputError, match="quadrature covers one grouping"):
        br.fit("y ~ s(t)", data, family="beta", method="ml", integration="quadrature")
    with pytest.raises(br.InputError, match="unreliable for the mixture"):
        br.fit("y ~ (1 | site)", data, family="flexible_beta", method="ml", integration="laplace")


def test_tests_and_aic_never_set_laplace_against_quadrature():
    data = pairs()
    small, large = (br.fit(f"k ~ {x} + (1 | g)", data, **BINOMIAL) for x in "1x")
    with pytest.warns(br.FitWarning, match="poor"):
        rough = br.fit("k ~ x + (1 | g)", data, integration="laplace", **BINOMIAL)
    with pytest.warns(br.FitWarning, match="'large' was fitted again"):
        found = br.likelihood_ratio_test(small, rough)
    assert found == br.likelihood_ratio_test(small, large)
    with pytest.warns(br.FitWarning, match="'rough' was fitted again"):
        assert br.compare({"exact": large, "rough": rough}).difference.max() < 1e-6


@pytest.mark.filterwarnings("ignore:.*is at zero")
def test_a_second_grouping_that_adds_nothing_gains_nothing():
    herds = table("cbpp")
    data = pd.concat([herds.assign(copy=copy) for copy in "abc"], ignore_index=True)
    arguments = BINOMIAL | {"trials": "size"}
    small = br.fit("incidence ~ period + (1 | herd)", data, **arguments)
    large = br.fit("incidence ~ period + (1 | herd) + (1 | copy)", data, **arguments)
    assert abs(small.log_likelihood - large.log_likelihood) > 0.01
    assert br.likelihood_ratio_test(small, large).statistic == 0
    assert br.compare({"small": small, "large": large}).difference.max() == pytest.approx(2, 1e-3)


def test_a_saved_fit_profiles_the_likelihood_that_it_maximised(tmp_path):
    br.fit("k ~ x + (1 | g)", pairs(), p_values="wald", **BINOMIAL).save(
        tmp_path / "pairs.boundreg"
    )
    fit = br.load(tmp_path / "pairs.boundreg")
    upper = fit.coefficients(interval="profile").upper["mean", "x"]
    rest = minimize(lambda x: -pattern_log_probabilities(x[0], upper, x[1]) @ COUNTS, [-3.5, 2.6])
    assert 2 * (fit.log_likelihood + rest.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def test_groups_alone_need_no_coefficient():
    fit = br.fit("k ~ 0 + (1 | g)", pairs([100, 30, 30, 100]), **BINOMIAL)
    # The pairs that agree are 10 in 13.
    both = np.exp(pattern_log_probabilities(0.0, 0.0, fit.parameters().estimate.item())[3])
    assert 2 * both == pytest.approx(10 / 13, abs=1e-4)
    assert "sd(Intercept | g)" in str(fit.summary())


def test_tens_of_thousands_of_groups_fit():
    fit = br.fit("k ~ x + (1 | g)", pairs(230 * COUNTS), **BINOMIAL)
    np.testing.assert_allclose(estimates(fit).estimate, [-3.47, 0.85, 2.58], atol=0.005)


def test_crossing_too_wide_to_factorise_is_refused_but_nesting_is_not():
    rng, rows = np.random.default_rng(0), np.arange(120_000)
    data = pd.DataFrame({"g": rows // 3, "h": rng.integers(30_000, size=rows.size), "n": 9})
    with pytest.raises(br.InputError, match="Too many links between the levels of crossed"):
        br.fit("k ~ (1 | g) + (1 | h)", data.assign(k=rows % 7), **BINOMIAL)
    nested = specify("k ~ (1 | g) + (1 | h)", **BINOMIAL)
    model = build_model(nested, data.assign(k=rows % 7, h=rows // 6))
    assert marginal_likelihood(model, lay_out(model.design, model.observed.weights)).size == 3
