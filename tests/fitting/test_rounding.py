"""Rounded, tied and heaped responses stand for intervals."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from support import table

import boundreg as br
from boundreg.model.model import build_model
from boundreg.model.specification import specify

pytestmark = pytest.mark.filterwarnings("ignore:.*at its boundary:boundreg.errors.FitWarning")


def exact(intercept, phi, rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    mean = expit(intercept + 0.5 * x)
    return pd.DataFrame({"x": x, "y": rng.beta(phi * mean, phi * (1 - mean))})


def rounded(data, step, *, recoded=True):
    y = np.rint(data.y / step) * step
    return data.assign(y=y.clip(step, 1 - step) if recoded else y)


def intervals(y, **arguments):
    """What each distinct value stands for."""
    observed = build_model(specify("y ~ 1", **arguments), {"y": y}).observed
    return {value: tuple(ends) for value, ends in zip(y, observed.ends().T.round(9), strict=True)}


def test_a_grid_is_found_and_its_floor_runs_to_the_bound():
    found = intervals(table("stress").anxiety)
    assert (found[0.01], found[0.05], found[0.69]) == ((0, 0.03), (0.03, 0.07), (0.67, 0.71))


def test_zeros_recoded_off_the_grid_take_the_cell_of_zero():
    y = rounded(exact(-3.5, 30), 0.01, recoded=False).y.replace(0, 0.001)
    found = intervals(y)
    assert (found[0.001], found[0.01]) == ((0, 0.005), (0.005, 0.015))


def test_a_step_that_decimals_cannot_write_is_found():
    y = np.round(np.rint(exact(0, 10).y * 24).clip(1, 23) / 24, 3)
    assert intervals(y)[0.5] == pytest.approx((0.5 - 1 / 48, 0.5 + 1 / 48), abs=1e-3)


def test_values_without_ties_stay_exact():
    for y in (exact(0, 10).y, table("rowers").Bfat / 100, exact(-4, 5, rows=5_000).y):
        assert all(low == high for low, high in intervals(y).values())


def test_a_tie_off_a_grid_reaches_halfway_to_its_neighbours():
    y = [0.0713, 0.2, 0.5, 0.5, 0.5, 0.8, 0.8317, 0.9531, 0.1109]
    assert intervals(y)[0.5] == pytest.approx((1 / 3, 2 / 3))
    assert intervals(y)[0.2] == (0.2, 0.2)


def test_resolution_gives_the_probabilities_of_intervals_and_takes_zeros():
    data = rounded(exact(-3.5, 30), 0.01, recoded=False)
    percent = data.assign(y=100 * data.y)
    fit = br.fit("y ~ x", percent, bounds=(0, 100), family="beta", method="ml", resolution=1)
    mean, phi = fit.predict().estimate / 100, fit.parameters().estimate["phi"]
    cdf = stats.beta(mean * phi, (1 - mean) * phi).cdf
    assert (data.y == 0).any()
    expected = np.log(cdf(data.y + 0.005) - cdf(data.y - 0.005)).sum()
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-7)
    with pytest.raises(br.InputError, match=r"resolution=1\."):
        br.fit("y ~ x", percent, bounds=(0, 100))


@pytest.mark.parametrize("resolution", [-1, 0.7, "fine", np.inf])
def test_an_impossible_resolution_is_refused(resolution):
    with pytest.raises(br.InputError, match="resolution"):
        br.fit("y ~ x", exact(0, 10), resolution=resolution)


@pytest.mark.parametrize(
    ("intercept", "phi", "step"), [(-3.5, 30, 0.01), (2.5, 20, 0.05), (0, 100, 0.1)]
)
def test_rounding_does_not_bias_the_default_and_plain_fits_are_warned(intercept, phi, step):
    data = rounded(exact(intercept, phi, rows=2_000), step)
    fit = br.fit("y ~ x", data, method="ml")
    slope, spread = fit.coefficients().loc["mean", "x"], fit.parameters().loc["phi"]
    assert slope.estimate == pytest.approx(0.5, abs=3.5 * slope.se)
    assert spread.estimate == pytest.approx(phi, abs=3.5 * spread.se)
    assert f"steps of {step}" in fit.summary()
    with pytest.warns(br.FitWarning, match=f"Use resolution={step},"):
        br.fit("y ~ x", data, method="ml", family="beta")


def test_slight_rounding_brings_no_warning():
    assert not br.fit("y ~ x", rounded(exact(0, 10), 0.01), method="ml", family="beta").warnings


def test_a_detection_limit_is_a_floor():
    data = exact(-2, 20, rows=1_000)
    fit = br.fit("y ~ x", data.assign(y=data.y.clip(0.08).round(2)), method="ml")
    slope = fit.coefficients().loc["mean", "x"]
    assert slope.estimate == pytest.approx(0.5, abs=3.5 * slope.se)


@pytest.mark.parametrize("step", [0, 0.01])
@pytest.mark.parametrize("share", [0.1, 0.35, 0.6])
def test_a_heap_does_not_take_over(share, step):
    data = rounded(exact(0, 20), step) if step else exact(0, 20)
    data.loc[: int(200 * share), "y"] = 0.5
    data.loc[197:, "y"] = [0.02, 0.97, 0.99]
    fit = br.fit("y ~ x", data, method="ml")
    flagged = fit.outliers().probability > 0.5
    assert flagged[197:].all()
    assert flagged.mean() <= 0.05
    assert 10 < fit.parameters().estimate["phi"] < 80


@pytest.mark.parametrize("jitter", [0, 1e-5])
@pytest.mark.parametrize(("method", "copies"), [("bayes", 1), ("ml", 1), ("ml", 30)])
@pytest.mark.parametrize(
    ("name", "formula", "top"),
    [("stress", "anxiety ~ stress | stress", 1), ("reading", "accuracy ~ dyslexia", 0.99)],
)
def test_published_ties_give_the_plain_fit_on_intervals(name, formula, top, method, copies, jitter):
    data, response = table(name), formula.split()[0]
    y, half = data[response], {"stress": 0.02, "reading": 0.00312}[name]
    ends = data.assign(low=(y - half).clip(0), high=(y + half).where(y < top, 1))
    censored = formula.replace(response, "interval(low, high)")
    plain = br.fit(censored, ends, family="beta", method="ml").coefficients()
    data = pd.concat([data] * copies)
    data[response] += np.random.default_rng(0).normal(0, jitter, len(data))
    fit = br.fit(formula, data, method=method, seed=0)
    assert ((fit.coefficients().estimate - plain.estimate) / plain.se).abs().max() < 0.5
    assert "tied" in fit.summary()


@pytest.mark.parametrize("family", ["flexible_beta", "variance_inflated_beta", "beta_rectangular"])
def test_other_mixtures_do_not_collapse_either(family):
    fit = br.fit("anxiety ~ stress", table("stress"), family=family, method="ml")
    assert fit.parameters().estimate["phi"] < 40


def test_tied_data_still_shed_planted_outliers():
    data = table("stress")
    data.loc[[3, 9, 20], "anxiety"] = 0.97
    chances = br.fit("anxiety ~ stress | stress", data, seed=0).outliers().probability
    assert sorted(chances.nlargest(3).index) == [3, 9, 20]
    assert chances[[3, 9, 20]].min() > 0.95


def test_precise_groups_are_not_mistaken_for_ties():
    rng, group = np.random.default_rng(0), np.arange(300) % 3
    mean = np.array([1e-5, 0.2, 0.7])[group]
    data = {"g": group, "y": rng.beta(mean * 1e7, (1 - mean) * 1e7)}
    phi = br.fit("y ~ C(g)", data, seed=0).parameters().loc["phi"]
    assert phi.estimate == pytest.approx(1e7, rel=4 * np.sqrt(2 / 300))


def test_ties_taken_as_exact_are_never_passed_off_when_they_collapse():
    data = exact(0, 20, rows=60).assign(g=np.arange(60) % 6)
    data.loc[:50, "y"] = 0.5
    arguments = {"family": "robust_beta", "resolution": 0}
    assert "set aside as spurious" in br.fit("y ~ x", data, method="ml", **arguments).summary()
    with pytest.raises(br.ConvergenceError):
        br.fit("y ~ x + (1 | g)", data, method="ml", **arguments)
    with pytest.warns(br.FitWarning) as said:
        assert not br.fit("y ~ x", data, seed=0, draws=100, **arguments).converged
    assert any("collapsed" in str(warning.message) for warning in said)


def test_fits_are_compared_on_the_same_intervals():
    data = rounded(exact(0, 30), 0.02)
    robust = br.fit("y ~ x", data, method="ml")
    plain, on_grid = (
        br.fit("y ~ x", data, family="beta", method="ml", resolution=r) for r in (0, 0.02)
    )
    ranking = br.compare({"robust": robust, "plain": plain})
    assert ranking.value.to_dict() == pytest.approx({"robust": robust.aic, "plain": on_grid.aic})
    assert ranking.refitted_as_rounded.to_dict() == {"robust": False, "plain": True}
    gain = max(2 * (robust.log_likelihood - on_grid.log_likelihood), 0)
    assert br.likelihood_ratio_test(plain, robust).statistic == pytest.approx(gain, abs=1e-4)


@pytest.mark.parametrize("method", ["mdpde", "lmdpde"])
def test_a_divergence_is_fitted_to_exact_values_and_compared_on_intervals(method):
    step = 0.01
    data = rounded(exact(0, 60), step)
    divergence = br.fit("y ~ x", data, method=method, tuning=0.1, seed=0)
    fits = {"divergence": divergence, "robust": br.fit("y ~ x", data, method="ml")}
    found = br.compare(fits, folds=3).value["divergence"]
    # A narrow interval's probability is the density times its width.
    expected = divergence.kfold(3).value - 2 * len(data) * np.log(step)
    assert found == pytest.approx(expected, abs=0.5)


def test_zeros_as_rounding_are_not_nested_in_zeros_as_a_mass():
    data = rounded(exact(-2, 15, rows=80), 0.1, recoded=False)
    data.loc[:39, "y"] = 0
    arguments = {"method": "ml", "resolution": 0.1}
    plain, inflated = (
        br.fit("y ~ 1", data, family=name, **arguments) for name in ("beta", "zero_inflated_beta")
    )
    with pytest.raises(br.InputError, match=r"not nested .* as rounded, .* as a mass"):
        br.likelihood_ratio_test(plain, inflated)


def test_the_advice_on_squeezed_responses_can_be_followed():
    data = rounded(exact(-2, 15, rows=80), 0.1, recoded=False).assign(y=lambda d: 100 * d.y)
    arguments = {"family": "beta", "method": "ml", "bounds": (0, 100)}
    with pytest.warns(br.FitWarning, match="steps of 10, .* resolution=10 in place of squeeze"):
        br.fit("y ~ x", data, squeeze=True, **arguments)
    assert not br.fit("y ~ x", data, resolution=10, **arguments).warnings
    br.fit("y ~ x", data, squeeze=True, resolution=0, **arguments)


def test_rounded_data_are_checked_drawn_and_saved_as_written():
    data = table("stress")
    fit = br.fit("anxiety ~ stress", data, family="beta", resolution=0.04, method="ml", seed=0)
    found = fit.check({"at the floor": lambda y: np.isclose(y, 0.01).mean()})
    assert found.observed[["minimum", "maximum", "at the floor"]].tolist() == pytest.approx(
        [0.01, 0.69, 0.5]
    )
    assert 0.05 < found.p_value["at the floor"] < 0.95
    assert np.allclose(fit.residuals("response"), data.anxiety - fit.predict().estimate)
    assert copy.deepcopy(fit).pointwise_log_likelihood().sum() == pytest.approx(fit.log_likelihood)


def test_many_responses_are_warned_of_rounding_too():
    data = exact(-3.5, 30)
    responses = pd.DataFrame({"empty": np.nan, "fine": data.y, "coarse": rounded(data, 0.01).y})
    with pytest.warns(br.FitWarning, match=r"'coarse' is rounded.*resolution=0\.01"):
        br.fit_many("~ x", data, responses)
