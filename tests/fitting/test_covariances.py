"""ar1() and related=, against glmmTMB, direct integration and dense normal algebra."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import boundreg as br
from boundreg.analysis.prediction.scenarios import Scenario
from boundreg.fitting.marginals import marginal_likelihood
from boundreg.inference import quasi_newton
from boundreg.inference.propagation import Propagation
from boundreg.model.layout import lay_out

pytestmark = pytest.mark.filterwarnings("ignore::boundreg.FitWarning")

CASES = json.loads((Path(__file__).parents[1] / "data" / "covariances.json").read_text())
TREE = pd.DataFrame(**CASES["phylogeny"]["matrix"])
SD, CORR = "sd(ar1(time | g))", "corr(ar1(time | g))"


def rows(name, fitted=1):
    return pd.DataFrame(CASES[name]["data"]).query(f"fitted == {fitted}")


@cache
def fitted(name, method="ml", integration=None):
    case, related = CASES[name], {"g": TREE} if name == "phylogeny" else None
    given = {"family": case["family"], "method": method, "integration": integration}
    return br.fit(case["formula"], rows(name), related=related, seed=1, **given)


@pytest.mark.parametrize("name", CASES)
def test_laplace_agrees_with_glmmtmb(name):
    fit, case = fitted(name, integration="laplace"), CASES[name]
    assert fit.log_likelihood == pytest.approx(case["log_likelihood"][0], abs=1e-3)
    table = fit.coefficients().loc["mean"]
    np.testing.assert_allclose(table.estimate, case["coefficients"], atol=1e-4)
    np.testing.assert_allclose(table.se, case["se"], rtol=2e-3)
    spreads = fit.parameters().filter(regex=r"sd\(|corr\(", axis=0).estimate
    np.testing.assert_allclose(spreads, case["parameters"], atol=1e-3)
    # Rows at new times and levels, where their effects have their conditional means.
    new = fit.model.design.encode(rows(name, 0))
    scenario = Scenario(fit.model, new, rows(name, 0).index, None)
    centres, spreads = (
        scenario.centres(fit.estimate.points),
        scenario.spreads(fit.estimate.draws, "new"),
    )
    np.testing.assert_allclose(centres["mean"][:, 0], case["new"], atol=1e-3)
    variances = np.square(fit.estimate.slopes(centres["mean"])).sum(axis=1)
    variances += np.square(spreads.get("mean", np.zeros((1, 1)))[:, 0])
    np.testing.assert_allclose(np.sqrt(variances), case["new_se"], rtol=5e-3)


def marginal_of(formula, data, **arguments):
    model = br.fit(formula, data, method="ml", integration="laplace", **arguments).model
    return marginal_likelihood(model, lay_out(model.design, model.observed.weights), "laplace")


@pytest.mark.parametrize("propagated", [False, True])
def test_the_gradient_matches_differences(propagated):
    data = rows("with intercepts").query("g < 'g08'")
    formula = "y ~ x + ar1(time | g) + (1 + x | g) | ar1(time)"
    marginal = marginal_of(formula, data, family="beta", related={"g": TREE})
    x = np.random.default_rng(0).uniform(0.1, 0.5, marginal.size)
    x[2] = -2.5
    if propagated:
        (marginal := Propagation(marginal)).add_nodes(x)
    expected = quasi_newton.differences(lambda at: np.array([marginal(at)[0]]), x, x * 0 + 1e-3)
    np.testing.assert_allclose(marginal(x)[1], expected[0], rtol=1e-3)


def test_the_default_is_near_the_exact_likelihood_where_laplace_is_not():
    rng, (groups, times) = np.random.default_rng(3), (60, 6)
    covariance = 1.5**2 * 0.7 ** np.abs(np.subtract.outer(*[np.arange(times)] * 2))
    k = rng.binomial(2, expit(rng.multivariate_normal(np.zeros(times), covariance, groups)))
    data = {"k": k.ravel(), "g": np.arange(k.size) // times, "time": np.arange(k.size) % times}

    def error(fit):
        """Against the forward filter on a grid of effects."""
        sd, rho = fit.parameters().estimate[[SD, CORR]]
        z, total = np.linspace(-6, 6, 241), 0.0
        step = stats.norm.pdf(z, rho * z[:, None], np.sqrt(1 - rho**2)) * (z[1] - z[0])
        state = stats.norm.pdf(z) * (z[1] - z[0])
        for counts in k.T:
            share = expit(fit.coefficients().estimate.iloc[0] + sd * z)
            state = state * stats.binom.pmf(counts[:, None], 2, share)
            total += np.log(state.sum(axis=1)).sum()
            state = state / state.sum(axis=1, keepdims=True) @ step
        return abs(fit.log_likelihood - total)

    given = {"family": "binomial", "trials": 2, "method": "ml"}
    with pytest.warns(br.FitWarning, match="Laplace approximation is poor"):
        assert error(br.fit("k ~ ar1(time | g)", data, integration="laplace", **given)) > 3
    assert error(br.fit("k ~ ar1(time | g)", data, **given)) < 0.3


@pytest.mark.parametrize(
    ("change", "lag"),
    [
        (lambda t: 7 * t + 2000, ", lag 7"),
        (lambda t: t / 10, ", lag 0.1"),
        (lambda t: -t, ""),
        (lambda t: t.astype(str), ""),
        (lambda t: pd.Timestamp("2024-02-20") + pd.to_timedelta(7 * t, "D"), ", lag 7 days"),
    ],
)
def test_the_units_of_time_and_the_order_of_rows_change_nothing(change, lag):
    name = "negative, repeated"
    data, new = (rows(name, k)[::-1].assign(time=lambda d: change(d.time)) for k in (1, 0))
    fit = br.fit(CASES[name]["formula"], data, family="binomial", method="ml")
    found = fit.parameters().estimate[f"corr(ar1(time | g){lag})"]
    assert found == pytest.approx(fitted(name).parameters().estimate[CORR], abs=1e-4)
    np.testing.assert_allclose(
        fit.predict(new)[::-1], fitted(name).predict(rows(name, 0)), atol=1e-4
    )


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_forecast_decays_to_the_population(method):
    fit = fitted("negative, repeated", method)
    last = rows("negative, repeated").query("g == 'g05'").time.max()
    new = pd.DataFrame({"x": 0.0, "g": "g05", "time": last + np.array([0, 1, 2, 3000])})
    found, stranger = fit.predict(new), fit.predict(new, groups="new")
    departures = (found - stranger).estimate
    assert departures[0] * departures[1] < 0
    assert (np.diff(departures.abs()) < 0).all()
    np.testing.assert_allclose(found.iloc[-1], stranger.iloc[-1], atol=1e-6)
    pd.testing.assert_frame_equal(fit.predict(new, groups="known"), found)
    for lacking in ("g", "time"):
        population = fit.predict(new, groups="population")
        pd.testing.assert_frame_equal(fit.predict(new.drop(columns=lacking)), population)


def test_only_strangers_are_warned_of(recwarn):
    fitted("uneven times").predict({"x": [0], "g": ["g01"], "time": [99]})
    fitted("phylogeny").predict({"x": [0], "g": ["g00"]})
    assert not recwarn
    for name in ("uneven times", "phylogeny"):
        new = {"x": [0, 0], "g": ["other"] * 2, "time": [1, 2]}
        with pytest.warns(br.FitWarning, match="not seen 1 group of 'g', in 2 rows"):
            found = fitted(name).predict(new)
        pd.testing.assert_frame_equal(found, fitted(name).predict(new, groups="new"))
        with pytest.raises(br.InputError, match="groups='known' needs levels"):
            fitted(name).predict(new, groups="known")


@pytest.mark.parametrize("groups", [None, "new"])
@pytest.mark.parametrize("name", ["negative, repeated", "phylogeny"])
def test_simulated_effects_have_their_conditional_distribution(name, groups):
    """So many trials, or so high a precision, that a response shows its effect."""
    data, related = rows(name).assign(k=lambda d: (d.y * d.n).round()), name == "phylogeny"
    term = "(1 | g)" if related else "ar1(time | g)"
    given = {"related": {"g": TREE} if related else None, "family": "binomial", "trials": "n"}
    fit = br.fit(f"k ~ x + {term}", data, method="ml", **given)
    effects, spreads = fit.group_effects().estimate.droplevel([0, 1, 3]), fit.parameters().estimate
    if related:
        new = pd.DataFrame({"g": ["g02", "g00", "g07", "g01"]})
        labels = [*effects.index, *new.g]
        covariance = TREE.loc[labels, labels].to_numpy()
    else:
        new = pd.DataFrame({"g": "g01", "time": [16, 4, -1, 13, 5, 0, 14, 3]})
        effects = effects.filter(like="g01:")
        times = np.array([*(int(label[4:]) for label in effects.index), *new.time])
        covariance = spreads[CORR] ** np.abs(times - times[:, None])
    seen, covariance, count = len(effects), covariance * spreads.iloc[0] ** 2, 20_000
    weights = np.linalg.solve(covariance[:seen, :seen], covariance[:seen, seen:]).T * (not groups)
    left = covariance[seen:, seen:] - weights @ covariance[:seen, seen:]
    drawn = fit.simulate(new.assign(x=0.0, n=10**8), draws=count, groups=groups, seed=1)
    drawn = logit(drawn.to_numpy() / 10**8) - fit.coefficients().estimate.iloc[0]
    error = 4 * np.sqrt(left.max() / count)
    np.testing.assert_allclose(drawn.mean(axis=1), weights @ effects, atol=error)
    np.testing.assert_allclose(np.cov(drawn), left, atol=error * np.sqrt(2 * left.max()))


def test_an_identity_matrix_gives_independent_groups():
    data, given = rows("phylogeny"), {"family": "beta", "method": "ml", "integration": "laplace"}
    identity = pd.DataFrame(4 * np.eye(30), TREE.index, TREE.index)
    plain, related = (
        br.fit("y ~ x + (1 | g) + (0 + x | g)", data, related=own, **given)
        for own in (None, {"g": identity})
    )
    np.testing.assert_allclose(related.coefficients(), plain.coefficients(), atol=1e-4)
    np.testing.assert_allclose(related.group_effects(), plain.group_effects(), atol=1e-3)
    sd = "sd(Intercept | g)"
    np.testing.assert_allclose(2 * related.parameters().loc[sd], plain.parameters().loc[sd], 1e-3)


@pytest.mark.parametrize(
    "form",
    [
        lambda m: m.iloc[::-1, np.roll(np.arange(30), 7)],
        lambda m: m.reset_index(),
        lambda m: m.to_dict("list"),
        lambda m: m * 1e8,
    ],
)
def test_a_matrix_is_matched_by_label_in_any_units(form):
    given = {"family": "beta", "method": "ml", "related": {"g": form(TREE)}}
    fit, new = br.fit("y ~ x + (1 | g)", rows("phylogeny"), **given), rows("phylogeny", 0)
    np.testing.assert_allclose(fit.predict(new), fitted("phylogeny").predict(new), atol=1e-5)


def with_cells(value, *cells):
    matrix = TREE.astype(type(value) if isinstance(value, float) else object)
    for cell in cells:
        matrix.loc[cell] = value
    return matrix


@pytest.mark.parametrize(
    ("related", "message"),
    [
        ({"g": TREE.drop(index="g07", columns="g07")}, r"related\['g'\] lacks 1 level.*'g07'"),
        ({"g": TREE.rename(index=str.upper, columns=str.upper)}, "Should 'g03' be 'G03'"),
        ({"g": with_cells(0.123, ("g03", "g04"))}, r"related\['g'\] is not symmetric.*'g03'"),
        ({"g": with_cells(50.0, ("g03", "g04"), ("g04", "g03"))}, "not positive definite.*'g04'"),
        ({"g": TREE * 0 + 1}, "not positive definite.*'g01'"),
        ({"g": with_cells(0.0, ("g05", "g05"))}, "not positive definite.*'g05'.*distances"),
        ({"g": with_cells(np.nan, ("g03", "g04"))}, r"has nan for \('g03', 'g04'\)"),
        ({"g": with_cells("n/a", ("g03", "g04"))}, r"related\['g'\].*'n/a'"),
        ({"g": TREE.iloc[:, :20]}, "30 rows and 20 columns"),
        ({"g": TREE.rename(index={"g01": "g02"})}, "more than one row or column for 'g02'"),
        ({"g": TREE.rename(index={"g01": "other"})}, "a row and no column for 'other'"),
        ({"g": TREE.to_numpy()}, "has no labels"),
        ({"time": TREE}, "names 'time'.*groupings are 'g'"),
        (TREE, "must map"),
    ],
)
def test_bad_matrices_are_refused_by_name(related, message):
    with pytest.raises(br.InputError, match=message):
        br.fit("y ~ x + (1 | g)", rows("phylogeny"), related=related)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("ar1(x + time | g)", "one column of times"),
        ("ar1(factor(time) + 0 | g)", "not a factor"),
        ("ar1()", "one column of times"),
        ("ar1(time, g)", r"expected '\|' or '\)'"),
        ("ar1(g | time)", "numbers, or dates.*'g00'"),
        ("ar1(n | g)", "'n' does not change in any 'g'"),
        ("x * ar1(time | g)", "only be added"),
        ("ar1(time | g) + ar1(0 + time | g)", r"ar1\(time \| g\) 2 times"),
        ("ar1(time) + C(time)", "fixed terms already"),
        ("ar1(visit | pair)", "told from the family's dispersion: the series have too few"),
        ("ar1(visit | g) + (1 | g) + (1 | g:visit)", "cannot be told apart"),
    ],
)
def test_bad_terms_are_refused(terms, message):
    data = rows("gaps").assign(visit=lambda d: np.arange(len(d)) % 2)
    with pytest.raises(br.InputError, match=message):
        br.fit(
            f"y ~ {terms}", data.assign(pair=np.arange(len(data)) // 2), family="beta", method="ml"
        )


def test_boundaries_are_named():
    g, time = np.divmod(np.arange(120), 6)
    given = {"family": "binomial", "trials": 40, "method": "ml"}
    with pytest.warns(br.FitWarning, match=r"corr\(ar1\(time \| g\)\) is at its boundary, 1"):
        br.fit("k ~ ar1(time | g)", {"k": 10 + g, "g": g, "time": time}, **given)
    with pytest.warns(br.FitWarning, match=r"sd\(ar1\(time \| g\)\) is at zero"):
        fit = br.fit(
            "k ~ ar1(time | g)", {"k": 20 + (g + time) % 4 // 3, "g": g, "time": time}, **given
        )
    assert np.isnan(fit.parameters().estimate[CORR])
    assert np.isfinite(fit.predict({"g": [0], "time": [9]})).all(axis=None)


@pytest.mark.parametrize("name", ["negative, repeated", "phylogeny"])
def test_the_posterior_lies_around_the_maximum(name):
    bayes, ml = fitted(name, "bayes"), fitted(name)
    assert bayes.converged
    for table in (br.Fit.coefficients, br.Fit.parameters, br.Fit.group_effects):
        assert ((table(bayes).estimate - table(ml).estimate).abs() < 0.6 * table(bayes).se).all()
    np.testing.assert_allclose(bayes.group_effects().se, ml.group_effects().se, rtol=0.2)


@pytest.mark.parametrize("method", ["ml", "bayes"])
@pytest.mark.parametrize("name", ["negative, repeated", "phylogeny"])
def test_saved_models_forecast(name, method, tmp_path):
    fit, new = fitted(name, method), rows(name, 0)
    for keep in (True, False):
        fit.save(tmp_path / "model.boundreg", rows=keep)
        pd.testing.assert_frame_equal(
            br.load(tmp_path / "model.boundreg").predict(new), fit.predict(new)
        )


def test_held_out_levels_borrow_from_their_relatives():
    plain = br.fit("y ~ x + (1 | g)", rows("phylogeny"), family="beta", method="ml")
    table = br.compare({"plain": plain, "related": fitted("phylogeny")}, group="g")
    assert table.index[0] == "related"


def test_independent_times_are_nested_in_a_series():
    name, given = "negative, repeated", {"family": "binomial", "method": "ml"}
    small = br.fit("cbind(k, n - k) ~ x + (1 | g:time)", rows(name), **given)
    test = br.likelihood_ratio_test(small, fitted(name))
    assert test.df == 1
    assert test.p_value < 0.01
    plain = br.fit("y ~ (1 | g)", rows("phylogeny"), family="beta", method="ml")
    with pytest.raises(br.InputError, match="not nested"):
        br.likelihood_ratio_test(plain, fitted("phylogeny"))


def test_loo_integrates_a_rows_own_effect():
    data, given = rows("uneven times").query("g < 'g04'"), {"family": "beta", "seed": 1}
    fit = br.fit("y ~ x + ar1(time | g)", data, **given)
    loo = fit.loo(max_refits=0)
    assert len(loo.unreliable) <= 1
    # The most surprising rows, against fits without them.
    for label in loo.pointwise.nlargest(2).index:
        without = br.fit("y ~ x + ar1(time | g)", data.drop(label), **given)
        exact = without.score(data.loc[[label]]).log_density
        assert -loo.pointwise[label] / 2 == pytest.approx(exact, abs=0.15)


def test_many_rows_are_searched_on_a_sample_first(monkeypatch):
    name = "negative, repeated"
    monkeypatch.setattr("boundreg.inference.pilot._LEVELS", 55)
    monkeypatch.setattr("boundreg.inference.pilot._FEWEST_SAMPLES", 1)
    fit = br.fit(CASES[name]["formula"], rows(name), family="binomial", method="ml")
    np.testing.assert_allclose(fit.parameters(), fitted(name).parameters(), atol=1e-3)


def test_each_category_of_a_composition_has_its_own_series():
    rng, times = np.random.default_rng(0), np.arange(8)
    covariance = 0.6**2 * 0.7 ** np.abs(times - times[:, None])
    parts = np.exp(rng.multivariate_normal(np.zeros(8), covariance, (3, 12))).reshape(3, -1)
    counts = rng.multinomial(60, (parts / parts.sum(axis=0)).T)
    data = pd.DataFrame(counts, columns=[*"abc"]).assign(g=np.arange(96) // 8, time=[*times] * 12)
    fit = br.fit("cbind(a, b, c) ~ ar1(time | g)", data, family="multinomial", method="ml")
    for name, truth in ((SD, 0.6), (CORR, 0.7)):
        table = fit.parameters().filter(like=name, axis=0)
        assert len(table) == 3
        assert ((table.estimate - truth).abs() < 3 * table.se).all()
