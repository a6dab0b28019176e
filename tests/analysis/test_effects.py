from functools import partial

import numpy as np
import pandas as pd
import pytest
from known_fits import known_fit, typical_fit
from scipy import stats
from scipy.special import expit, logit
from simulated import TYPICAL, simulated

import boundreg as br
from boundreg.analysis.prediction import averages
from boundreg.families import FAMILIES

Z = stats.norm.ppf(0.975)


def ml(formula, data, family="beta", **arguments):
    return br.fit(formula, data, family=family, method="ml", **arguments)


def differenced(fit, data, name, step=1e-5):
    moved = (data.assign(**{name: data[name] + side * step}) for side in (-1, 1))
    low, high = (fit.predict(rows, groups="population").estimate.mean() for rows in moved)
    return (high - low) / (2 * step)


@pytest.fixture(scope="module")
def data():
    return simulated("beta")[0]


@pytest.fixture(scope="module")
def bayesian(data):
    return br.fit("y ~ x + f", data, family="beta", seed=1)


@pytest.mark.parametrize("family", FAMILIES)
def test_slopes_are_those_of_the_predicted_mean(family):
    fit, data = typical_fit(family)
    assert fit.effects("x").estimate.item() == pytest.approx(differenced(fit, data, "x"), rel=1e-7)


def test_slopes_pass_through_every_term_and_component():
    data, arguments = simulated("zero_inflated_beta")
    data["z"] = np.exp(2 * data.x)
    formula = "y ~ poly(x, 2) * f + log(z) + offset(x / 3) + (1 + x | g)"
    given = TYPICAL | {"mean": np.linspace(-0.5, 0.9, 10), "zero": [-1, 0.7]}
    factors = {"mean": [[0.6, 0], [0.4, 0.9]]}
    fit = known_fit(formula, data, given, factors, **arguments | {"submodels": {"zero": "x"}})
    for name, step in [("x", 1e-5), ("z", 1e-7)]:
        wanted = differenced(fit, data, name, step)
        assert fit.effects(name).estimate.item() == pytest.approx(wanted, rel=1e-4)


def test_slopes_pass_through_smooths(data):
    fit = br.fit("y ~ s(x)", data, family="beta", seed=1)
    assert fit.effects("x").estimate.item() == pytest.approx(differenced(fit, data, "x"), rel=1e-5)


@pytest.mark.parametrize("shift", [0, 1e6])
def test_effects_match_the_delta_method_by_hand(data, shift):
    plain = ml("y ~ f + x", data)
    b, covariance = plain.coefficients().estimate["mean"], plain.covariance().loc["mean", "mean"]
    design = np.column_stack([np.ones(len(data)), data.f == "b", data.f == "c", data.x])
    mu = expit(design @ b)
    rate = mu * (1 - mu)
    gradient = b["x"] * (rate * (1 - 2 * mu)) @ design / len(data) + [0, 0, 0, rate.mean()]
    slope, se = b["x"] * rate.mean(), np.sqrt(gradient @ covariance @ gradient)
    fit = ml(
        "y ~ f + x", data.assign(x=data.x + shift, y=100 * data.y), bounds=(0, 100), p_values="wald"
    )
    wanted = 100 * np.array([slope, se, slope - Z * se, slope + Z * se])
    np.testing.assert_allclose(fit.effects("x").loc["x", "slope"][:4], wanted, rtol=1e-4)

    def at(level):
        rows = design * [1, 0, 0, 1] + [0, level == "b", level == "c", 0]
        mu = expit(rows @ b)
        return np.array([mu.mean(), *(mu * (1 - mu)) @ rows / len(rows)])

    table = fit.effects("f", contrast="pairwise").loc["f"]
    assert table.index.tolist() == ["b - a", "c - a", "c - b"]
    change = 100 * (at("c") - at("b"))
    wanted = [change[0], np.sqrt(change[1:] @ covariance @ change[1:])]
    np.testing.assert_allclose(table.loc["c - b"][:2], wanted, rtol=1e-4)
    pd.testing.assert_frame_equal(fit.effects("f").loc["f"], table[:2])


def test_odds_ratios_of_a_logit_model_are_its_exponentiated_coefficients(data, bayesian):
    fit, columns = ml("y ~ x + f", data), ["estimate", "lower", "upper"]
    found = pd.concat([fit.effects(name, scale="odds_ratio") for name in "xf"])
    wanted = np.exp(fit.coefficients().loc["mean"].loc[["x", "f[T.b]", "f[T.c]"], columns])
    np.testing.assert_allclose(found[columns], wanted, rtol=1e-6)
    found = bayesian.effects("x", scale="odds_ratio").estimate.item()
    assert found == pytest.approx(np.exp(bayesian.draws()["mean", "x"]).median())


def test_by_averages_within_each_level(data):
    fit = ml("y ~ x * f", data)
    table = fit.effects("x", by="f")
    assert table.index.names == ["variable", "contrast", "f"]
    for level, rows in data.groupby("f"):
        assert table.estimate["x", "slope", level] == pytest.approx(differenced(fit, rows, "x"))
    other = fit.effects("x", by="many", data=data.assign(many=data.n > 40))
    assert other.estimate.iloc[1] == pytest.approx(differenced(fit, data[data.n > 40], "x"))
    with pytest.warns(br.FitWarning, match="missing values: 1 row"):
        fit.effects("x", data={"x": [0, np.nan], "f": ["a", "b"]})


def test_by_may_be_a_column_that_the_formula_does_not_use(data, tmp_path):
    table = data.assign(x=data.x.mask(data.index < 5), site=data.f.mask(data.index == 9))
    with pytest.warns(br.FitWarning, match="Dropped"):
        fit = ml("y ~ x", table)
    with pytest.warns(br.FitWarning, match="missing values: 1 row"):
        slopes = fit.effects("x", by="site").estimate["x", "slope"]
    wanted = {site: differenced(fit, rows, "x") for site, rows in table.dropna().groupby("site")}
    assert slopes.to_dict() == pytest.approx(wanted)
    assert len(fit.effective_dose("x", 0.5, by="f")) == 3
    with pytest.raises(br.InputError, match="data="):
        br.load(fit.save(tmp_path / "fit.brg")).effects("x", by="site")


def test_the_mean_needs_no_column_of_the_dispersion(data):
    fit = ml("y ~ x + f | n", data)
    pd.testing.assert_frame_equal(fit.predict(data[["x", "f"]]), fit.predict(data))
    pd.testing.assert_frame_equal(fit.predict(data[["n"]], "phi"), fit.predict(data, "phi"))
    gaps = data.assign(n=np.nan)
    pd.testing.assert_frame_equal(fit.effects("x", data=gaps), fit.effects("x"))
    pd.testing.assert_frame_equal(fit.effects("f", data=data[["x"]]), fit.effects("f"))
    with pytest.raises(br.InputError, match="'n'"):
        fit.predict(data[["x", "f"]], "variance")


def test_a_dose_may_be_a_factor_for_the_dispersion_alone(data):
    fit = ml("y ~ dose | C(dose)", data.assign(dose=np.clip(data.x.round(), -1, 2)))
    a, b = fit.coefficients().estimate["mean"]
    assert fit.predict({"dose": [0.5]}).estimate.item() == pytest.approx(expit(a + b / 2))
    assert fit.effective_dose("dose", 0.5).estimate.item() == pytest.approx(-a / b)
    assert fit.effects("dose").index.tolist() == [("dose", "slope")]


def test_flags_and_numbered_levels_have_contrasts(data):
    fit = ml("y ~ large + C(third)", data.assign(large=data.x > 0, third=data.n % 3))
    assert fit.effects("large").index.tolist() == [("large", "True - False")]
    assert fit.effects("third").loc["third"].index.tolist() == ["1 - 0", "2 - 0"]


@pytest.mark.parametrize(("low", "high", "label"), [(0, 1, "1 - 0"), (2.5, 7.0, "7 - 2.5")])
@pytest.mark.parametrize("side", ["x", "scale(x)"])
def test_a_number_with_two_values_has_a_contrast(low, high, label, side):
    data = pd.DataFrame({"x": [low, high] * 10, "k": [1, 9] * 10, "n": 10})
    fit = ml(f"k ~ {side}", data, "binomial", trials="n")
    for table in (fit.effects("x"), fit.effects("x", contrast="pairwise")):
        assert table.estimate.to_dict() == {("x", label): pytest.approx(0.8)}
    assert fit.effects("x", scale="odds_ratio").estimate.item() == pytest.approx(81)
    assert fit.effective_dose("x", 0.5).estimate.item() == pytest.approx((low + high) / 2)


def test_an_index_level_may_be_named_like_a_predictor(data):
    fits = [ml("y ~ x + f", rows) for rows in (data, data.set_index(["f", "x"], drop=False))]
    for ask in (
        lambda fit: fit.effects("x", by="f"),
        lambda fit: fit.effects("f", data=fit.model.design.frame),
        lambda fit: fit.effective_dose("x", 0.5),
    ):
        pd.testing.assert_frame_equal(*map(ask, fits))


def test_averages_are_the_same_from_a_design_built_in_parts(data, monkeypatch):
    fit = ml("y ~ x * f", data.assign(w=np.arange(200) % 3 + 1), frequency_weights="w")
    whole = [fit.effects(name) for name in "xf"]
    monkeypatch.setattr(averages, "_CELLS", 200)
    pd.testing.assert_frame_equal(pd.concat(whole), pd.concat(fit.effects(name) for name in "xf"))


def test_steps_have_no_slope_and_dispersion_moves_no_mean(data):
    fit = ml("y ~ I(x > 0) | n", data)
    assert fit.effects("n").iloc[0, :4].tolist() == [0, 0, 0, 0]
    with pytest.raises(br.InputError, match="only in steps"):
        fit.effects("x")
    with pytest.raises(br.InputError, match="only in steps"):
        fit.effects("x", scale="odds_ratio")


def test_a_frequency_weight_is_a_repeated_row(data):
    weighted = data.assign(w=np.arange(len(data)) % 3 + 1)
    fits = (
        ml("y ~ x + f", weighted, frequency_weights="w"),
        ml("y ~ x + f", weighted.loc[weighted.index.repeat(weighted.w)]),
    )
    for ask in (
        lambda fit: fit.effects("x"),
        lambda fit: fit.effects("f"),
        lambda fit: fit.effective_dose("x", 0.5),
        lambda fit: fit.r_squared(),
    ):
        pd.testing.assert_frame_equal(*map(ask, fits), rtol=1e-5)


def test_a_dose_matches_its_closed_form(data):
    given = {"mean": [-0.3, 0.6], "dispersion": -3}
    fit = known_fit("y ~ x", data, given, family="beta")
    dose, se = 0.5, 0.05 / 0.6 * np.hypot(1, 0.5)
    wanted = [dose, se, dose - Z * se, dose + Z * se]
    np.testing.assert_allclose(fit.effective_dose("x", 0.5).iloc[0], wanted, rtol=1e-6)
    start = expit(-0.3)
    for risk, mean in [("added", start + 0.1), ("extra", start + 0.1 * (1 - start))]:
        found = fit.effective_dose("x", 0.1, risk=risk).estimate.item()
        assert found == pytest.approx((logit(mean) + 0.3) / 0.6)
    with pytest.warns(br.FitWarning, match="outside the data"):
        far = fit.effective_dose("x", 0.001)
    assert far.estimate.item() == pytest.approx((logit(0.001) + 0.3) / 0.6)


def test_a_dose_on_a_logarithmic_scale(data):
    given, data = {"mean": [2, 0.6], "dispersion": -3}, data.assign(dose=np.exp(3 * data.x))
    fit = known_fit("y ~ log(dose)", data, given, family="beta")
    log_dose, se = -2 / 0.6, 0.05 / 0.6 * np.hypot(1, 2 / 0.6)
    found = fit.effective_dose("dose", 0.5)[["estimate", "lower", "upper"]].iloc[0]
    np.testing.assert_allclose(found, np.exp(log_dose + Z * se * np.array([0, -1, 1])), rtol=1e-5)
    extra = fit.effective_dose("dose", 0.5, risk="extra").estimate.item()
    assert extra == pytest.approx(found.estimate)


def test_posterior_doses_are_found_in_every_draw(bayesian):
    draws = bayesian.draws()["mean"]
    doses = -(draws["Intercept"] + draws["f[T.c]"]) / draws["x"]
    found = bayesian.effective_dose("x", 0.5, by="f").loc["x", 0.5, "c"]
    wanted = np.quantile(doses, [0.5, 0.025, 0.975], method="inverted_cdf")
    np.testing.assert_allclose(found[["estimate", "lower", "upper"]], wanted, atol=1e-3)
    assert found.se == pytest.approx(np.ptp(np.quantile(doses, stats.norm.cdf([-1, 1]))) / 2)


def test_heavy_tailed_ratios_have_a_median_and_a_spread_that_fit_their_interval():
    counts = pd.DataFrame({"k": [0, 0, 0, 3, 5, 4], "n": 20, "f": list("aaabbb")})
    weak = pd.DataFrame({"k": [3, 4, 4, 6, 7], "n": 10, "dose": [0, 5, 10, 15, 20]})
    controls = br.fit("k ~ f", counts, trials="n", family="binomial", seed=1)
    ratio = controls.effects("f", scale="odds_ratio").iloc[0]
    assert ratio.estimate == pytest.approx(np.exp(controls.draws()["mean", "f[T.b]"]).median())
    doses = br.fit("k ~ dose", weak, trials="n", family="binomial", seed=1)
    for row in (ratio, doses.effective_dose("dose", 0.5).iloc[0]):
        assert row.lower < row.estimate < row.upper
        assert row.se < (row.upper - row.lower) / 2


def test_r_squared_follows_its_definitions(data, bayesian):
    table, draws = bayesian.r_squared(), bayesian.draws()
    errors = data.y - bayesian.predict().estimate
    assert table.estimate["efron"] == pytest.approx(1 - (errors**2).mean() / data.y.var(ddof=0))
    b = draws["mean"][["Intercept", "x", "f[T.b]", "f[T.c]"]].to_numpy()
    mu = expit(b @ np.array([np.ones(len(data)), data.x, data.f == "b", data.f == "c"]))
    noise = (mu * (1 - mu)).mean(axis=1) * expit(draws["dispersion", "Intercept"])
    shares = mu.var(axis=1) / (mu.var(axis=1) + noise)
    wanted = [shares.mean(), *np.quantile(shares, [0.025, 0.975])]
    np.testing.assert_allclose(table.loc["bayesian"], wanted)
    assert ml("y ~ 1", data).r_squared().loc["bayesian"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.effects("X"), "Did you mean 'x'"),
        (lambda fit: fit.effects("g"), "group_effects"),
        (lambda fit: fit.effects("x", by="colour"), "Unknown column"),
        (lambda fit: fit.effects("x", contrast="pairwise"), "is a number"),
        (lambda fit: fit.effects("n"), "jumps"),
        (lambda fit: fit.effective_dose("f", 0.5), "is a factor"),
        (lambda fit: fit.effective_dose("x", 50), "between 0 and 1"),
        (lambda fit: fit.effective_dose("n", 0.99), "does not reach"),
    ],
)
def test_refusals_name_the_cause(data, ask, message):
    given = {"mean": [0, 0.1, 0.2, 0.3, 0.4], "dispersion": -3}
    fit = known_fit("y ~ x + f + I(n > 30) + (1 | g)", data, given, {"mean": 1.0}, family="beta")
    with pytest.raises(br.InputError, match=message):
        ask(fit)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_only_the_effects_that_need_an_empty_cell_are_unknown(method):
    cells = {"a": list("ppqqr"), "b": list("uvuvu"), "k": [100, 200, 400, 700, 500], "n": 1_000}
    with pytest.warns(br.FitWarning, match="cannot be estimated"):
        fit = br.fit("k ~ a * b", cells, trials="n", family="binomial", method=method, seed=1)
    close = partial(pytest.approx, abs=1e-6 if method == "ml" else 0.005, nan_ok=True)
    assert fit.effects("a").estimate.tolist() == close([(3 * 0.3 + 2 * 0.5) / 5, np.nan])
    assert fit.effects("a", by="b").estimate.tolist() == close([0.3, 0.4, 0.5, np.nan])
    table = fit.effects("b", by="a")
    assert table.estimate.tolist() == close([0.1, 0.3, np.nan])
    assert table.isna().mean(axis=1).tolist() == [0, 0, 1]
    assert fit.effects("b", scale="odds_ratio").isna().all(axis=None)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_level_seen_at_one_value_has_no_slope_and_no_dose(data, method):
    rows = data.assign(year=2000 + data.x.where(data.f != "c", 0))
    with pytest.warns(br.FitWarning, match="cannot be estimated"):
        fit = br.fit("y ~ year * f", rows, family="beta", method=method, seed=1)
    for table in (fit.effects("year", by="f"), fit.effective_dose("year", 0.5, by="f")):
        assert table.isna().mean(axis=1).tolist() == [0, 0, 1]
    assert fit.effects("year").isna().all(axis=None)


def test_headers_may_come_in_another_letter_case(data):
    fit = ml("y ~ x + f", data.assign(w=np.arange(200) % 3 + 1), frequency_weights="w")
    upper = data.assign(w=np.arange(200) % 3 + 1).rename(columns=str.upper)
    found = fit.effects("x", by="g", data=upper)
    pd.testing.assert_frame_equal(found, fit.effects("x", by="g"))


def test_unseen_groups_are_counted_unless_they_are_asked_for(data):
    given, rows = {"mean": [0, 0.1], "dispersion": -3}, {"x": [0, 0], "g": ["g001", "G002"]}
    fit = known_fit("y ~ x + (1 | g)", data, given, {"mean": 1.0}, family="beta")
    with pytest.warns(br.FitWarning, match="not seen 1 group.*'G002' be 'g002'"):
        unasked = fit.predict(rows)
    pd.testing.assert_frame_equal(unasked[1:], fit.predict(rows, groups="new")[1:])
