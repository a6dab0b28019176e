from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from known_fits import typical_fit
from scipy.special import expit
from simulated import simulated

import boundreg as br
from boundreg.analysis.letters import compact_letters
from boundreg.analysis.prediction import cell_averages
from boundreg.analysis.prediction.averages import Cohort
from boundreg.analysis.prediction.quantities import quantities
from boundreg.families import FAMILIES


def ml(formula, data, family="beta", **arguments):
    return br.fit(formula, data, family=family, method="ml", **arguments)


def predicted(fit, rows, **values):
    return fit.predict(rows.assign(**values), groups="population").estimate.mean()


@pytest.fixture(scope="module")
def data():
    rows = simulated("beta", group_sd=0.4)[0]
    return rows.assign(side=np.where(rows.n > 40, "left", "right"), dose=rows.n % 3)


@pytest.fixture(scope="module")
def fit(data):
    return ml("y ~ f * side + x + dose", data.assign(y=10 + 5 * data.y), bounds=(10, 15))


@pytest.fixture(scope="module")
def bayesian(data):
    return br.fit("y ~ f * side + x", data, family="beta", seed=1)


@pytest.mark.parametrize("family", FAMILIES)
def test_means_are_averaged_predictions(family):
    fit, rows = typical_fit(family)
    values = np.linspace(-2, 2, 5)
    wanted = [predicted(fit, rows, x=x) for x in values]
    np.testing.assert_allclose(fit.means({"x": values}).estimate, wanted, rtol=1e-9)


def test_variables_are_set_and_by_selects(fit, data):
    table = fit.means("f", by="side")
    assert table.index.names == ["f", "side"]
    for (f, side), found in table.estimate.items():
        assert found == pytest.approx(predicted(fit, data[data.side == side], f=f))
    both = fit.means(["f", "side"]).estimate
    assert both["b", "left"] == pytest.approx(predicted(fit, data, f="b", side="left"))
    assert fit.means().estimate.item() == pytest.approx(predicted(fit, data))
    assert fit.means("dose").index.tolist() == [0, 1, 2]
    assert fit.means({"f": ["c", "a"]}).index.tolist() == ["c", "a"]


@pytest.mark.parametrize("weights", ["observed", "equal"])
def test_effects_are_differences_and_ratios_of_means(fit, weights):
    a, b, c = fit.means("f", weights=weights).estimate
    ask = {"contrast": "pairwise", "weights": weights}
    assert fit.effects("f", **ask).estimate.tolist() == pytest.approx([b - a, c - a, c - b])
    ratios = fit.effects("f", scale="ratio", **ask).estimate
    assert ratios.tolist() == pytest.approx([b / a, c / a, c / b])


def test_equal_weights_balance_factors_and_leave_numbers(fit, data):
    wanted = np.mean([predicted(fit, data, f="b", side=side) for side in ("left", "right")])
    assert fit.means("f", weights="equal").estimate["b"] == pytest.approx(wanted)
    numbers = fit.means("f", weights="equal", data=data[["x", "dose"]])
    assert numbers.estimate["b"] == pytest.approx(wanted)


def test_one_row_has_the_interval_of_its_prediction(fit, data):
    found = fit.means("f", data=data[:1]).loc["c", ["estimate", "lower", "upper"]]
    np.testing.assert_allclose(found, fit.predict(data[:1].assign(f="c")).iloc[0], rtol=1e-6)


def test_interactions_are_differences_of_differences(fit):
    cell = fit.means(["f", "side"]).estimate
    wanted = cell["c", "right"] - cell["c", "left"] - cell["a", "right"] + cell["a", "left"]
    table = fit.effects(["f", "side"]).loc["f:side"]
    assert table.estimate["(c - a):(right - left)"] == pytest.approx(wanted)
    own = {("c", "right"): 1, ("c", "left"): -1, ("a", "right"): -1, ("a", "left"): 1}
    by_hand = fit.effects(["f", "side"], contrast={"own": own, "list": [1, -1, 0, 0, -1, 1]})
    np.testing.assert_allclose(by_hand, [table.iloc[1]] * 2)


def test_slopes_have_contrasts_and_ratios(fit, data):
    slope = {s: fit.effects("x", data=data.assign(side=s)).estimate.item() for s in set(data.side)}
    found = fit.effects(["x", "side"]).estimate["x:side", "slope:(right - left)"]
    assert found == pytest.approx(slope["right"] - slope["left"])
    low, high = (predicted(fit, data, x=data.x + step) for step in (-1e-4, 1e-4))
    assert fit.effects("x", scale="ratio").estimate.item() == pytest.approx((high / low) ** 5e3)


def test_weights_that_do_not_cancel_are_in_the_responses_units(fit):
    means = fit.means("f")
    np.testing.assert_allclose(fit.effects("f", contrast={"b": 1}).iloc[0, :2], means.iloc[1, :2])
    assert fit.effects("f", reference="c").loc["f"].index.tolist() == ["a - c", "b - c"]


@pytest.mark.parametrize("scale", ["response", "ratio", "odds_ratio"])
def test_a_p_value_is_where_the_interval_reaches_no_effect(fit, scale):
    p_value = fit.effects("side", scale=scale).p_value.item()
    ends = fit.effects("side", scale=scale, level=1 - p_value)[["lower", "upper"]].to_numpy()
    assert np.abs(ends - (scale != "response")).min() < 1e-6


def test_draws_are_behind_the_tables(bayesian, data, fit):
    draws, b = bayesian.means("f", draws=True), bayesian.draws()["mean"]
    eta = b[["Intercept", "side[T.right]", "x"]].to_numpy() @ np.array(
        [np.ones(len(data)), data.side == "right", data.x]
    )
    np.testing.assert_allclose(draws["a"], expit(eta).mean(axis=1))
    assert draws.index.equals(b.index)
    np.testing.assert_allclose(draws.mean(), bayesian.means("f").estimate)
    ratios = bayesian.effects("f", scale="ratio", draws=True)
    np.testing.assert_allclose(ratios["f", "b / a"], draws["b"] / draws["a"])
    assert "p_value" not in bayesian.effects("f")
    with pytest.raises(br.InputError, match="needs posterior draws"):
        fit.means("f", draws=True)


@pytest.mark.parametrize(
    ("formula", "family", "method"),
    [
        ("y ~ C(n) + x + offset(dose / 9)", "beta", "ml"),
        ("y ~ C(n) + x", "beta", "bayes"),
        ("y ~ n * side + x + (1 + n | g)", "beta", "ml"),
        ("y ~ n * poly(x, 2) + n:dose + n:side", "beta", "ml"),
        ("y ~ n * x", "beta", "bayes"),
        ("y ~ s(n) + x", "beta", "ml"),
        ("y ~ n + x", "zero_inflated_beta", "ml"),
        ("y ~ n + x", "zero_inflated_beta", "bayes"),
    ],
)
@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
def test_many_levels_give_what_each_gives_alone(data, monkeypatch, formula, family, method):
    rows = data.assign(y=data.y.where((data.x > -1) | (data.dose > 0) | (family == "beta"), 0))
    fit = br.fit(formula, rows, family=family, method=method, seed=1)
    model, estimate = fit.model, fit.estimate
    cohort = Cohort.used(model, model.distribution.regular_mean.inputs)
    cells, mean = pd.DataFrame({"n": np.unique(data.n)}), quantities(model)["mean"].at
    alone = np.array(
        [cohort.setting({"n": n}).average(mean, estimate.points) for n in cells.n[::11]]
    )
    encoded, encode = [], Cohort.scenario
    monkeypatch.setattr(Cohort, "scenario", lambda own: encoded.append(own) or encode(own))
    together = cell_averages.cell_averages(cohort, cells, mean, estimate)[::11]
    assert len(encoded) <= 8
    np.testing.assert_allclose(estimate.summarise(together), estimate.summarise(alone), rtol=1e-5)


def test_only_the_means_of_empty_cells_are_unknown(data):
    rows = data[(data.g != "g003") | (data.side != "left")]
    with pytest.warns(br.FitWarning, match="cannot be estimated"):
        fit = ml("y ~ g * side + x", rows)
    table = fit.means("g", by="side", letters=True)
    filled = table.index.isin(set(zip(rows.g, rows.side, strict=True)))
    assert not filled.all()
    assert (table.estimate.notna() == filled).all()
    assert ((table.letters != "") == filled).all()
    wanted = predicted(fit, rows[rows.side == "left"], g="g010")
    assert table.estimate["g010", "left"] == pytest.approx(wanted)


def test_a_control_costs_the_other_doses_no_accuracy(data):
    rows = data.assign(dose=data.n % 5, y=data.y / 2 + 0.1 * (data.n % 5))
    fit = ml("y ~ log(dose) + x", rows, submodels={"floor": "1"})
    table = fit.means("dose")
    alone = pd.concat(fit.means({"dose": dose}) for dose in range(5))
    pd.testing.assert_frame_equal(table, alone, rtol=1e-5)


def test_a_composition_has_means_and_effects_for_every_category():
    lake = br.datasets.load("arctic_lake").assign(deep=lambda rows: rows.depth > 40)
    fit = ml("cbind(sand, silt, clay) ~ deep + depth", lake, "dirichlet")
    means = fit.means("deep", letters=True)
    assert means.index.names == ["deep", "category"]
    wanted = fit.predict(lake.assign(deep=True)).estimate.groupby("category", sort=False).mean()
    np.testing.assert_allclose(means.estimate[True], wanted)
    grid = fit.means({"depth": [10, 20, 40, 80]}).estimate
    np.testing.assert_allclose(grid.groupby("depth").sum(), 1)
    for variable in ("deep", "depth"):
        assert fit.effects(variable, adjust="tukey").estimate.sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_letters_are_shared_exactly_by_those_that_do_not_differ(seed):
    rng = np.random.default_rng(seed)
    means, se = rng.normal(size=25), rng.uniform(0.05, 0.6, 25)
    differ = np.abs(means[:, None] - means) > 2 * np.hypot(se[:, None], se)
    letters = compact_letters(means, differ)
    for a, b in combinations(range(25), 2):
        assert set(letters[a]).isdisjoint(letters[b]) == differ[a, b]
    assert "a" in letters[means.argmax()]


def test_letters_are_few_and_do_not_run_out():
    steps = np.abs(np.arange(5.0)[:, None] - np.arange(5))
    assert compact_letters(-np.arange(5.0), steps > 2) == ["a", "ab", "abc", "bc", "c"]
    assert len(set(compact_letters(np.arange(60.0), ~np.eye(60, dtype=bool)))) == 60


@pytest.mark.parametrize("adjust", ["tukey", "holm", "none"])
@pytest.mark.parametrize("separately", [False, True])
def test_letters_follow_the_pairwise_tests(data, adjust, separately):
    fit, ask = ml("y ~ g + side + x", data), {"by": "side", "separately": separately}
    some = {"g": sorted(set(data.g))[:8]}
    letters = fit.means(some, letters=adjust, **ask).letters
    differ = fit.effects(some, contrast="pairwise", adjust=adjust, **ask).p_value < 0.05
    assert 0 < differ.mean() < 1
    for (_, pair, side), found in differ.items():
        b, a = pair.split(" - ")
        assert set(letters[a, side]).isdisjoint(letters[b, side]) == found


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.means("x"), "Say at which"),
        (lambda fit: fit.means({"x": ["low"]}), "finite numbers"),
        (lambda fit: fit.means({"f": ["A"]}), "Did you mean 'a'"),
        (lambda fit: fit.means({"f": ["a", "a"]}), "each once"),
        (lambda fit: fit.means("f", by="f"), "both a variable and"),
        (lambda fit: fit.means(["f", "f"]), "twice"),
        (lambda fit: fit.means("f", weights="flat"), "observed, equal"),
        (lambda fit: fit.means({"x": range(6_000)}), "Too many combinations"),
        (lambda fit: fit.means({"x": range(200)}, letters=True), "Too many pairs"),
        (lambda fit: fit.effects([]), "Name a variable"),
        (lambda fit: fit.effects(["x", "dose"]), "only one can have its slope"),
        (lambda fit: fit.effects({"x": 1}), "two or more values"),
        (lambda fit: fit.effects("f", adjust="sidak"), "Unknown adjustment"),
        (lambda fit: fit.effects("f", contrast={"own": [1, -1]}), "needs 3 weights"),
        (lambda fit: fit.effects("f", contrast={"own": {"z": 1}}), "Unknown level of 'f'"),
        (lambda fit: fit.effects("f", contrast={"own": [0, 0, np.nan]}), "finite numbers"),
        (lambda fit: fit.effects(["f", "side"], contrast={"own": {"a": 1}}), "one level of each"),
        (lambda fit: fit.effects(["f", "side"], reference="a"), "map each to its level"),
    ],
)
def test_refusals_name_the_cause(fit, ask, message):
    with pytest.raises(br.InputError, match=message):
        ask(fit)


def test_means_below_zero_have_no_ratio(data):
    fit = ml("y ~ f", data.assign(y=data.y - 0.9), bounds=(-0.9, 0.1))
    with pytest.raises(br.InputError, match="means above 0"):
        fit.effects("f", scale="ratio")
