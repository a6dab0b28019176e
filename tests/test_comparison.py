"""Ranking fits, and likelihood-ratio tests."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import simulated
from support import table

import boundreg as br
from boundreg.analysis.comparison.nesting import nesting

# Models that the data do not need end on a boundary, and say so.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(boundary|not identified|at zero|Separation):boundreg.errors.FitWarning"
)


def ml(formula, data, family="beta", **arguments):
    return br.fit(formula, data, family=family, method="ml", seed=0, **arguments)


@pytest.fixture(scope="module")
def data():
    return simulated("beta", rows=80)[0]


def test_bayesian_fits_are_ranked_by_loo(data):
    fits = {name: br.fit(name, data, family="beta", seed=0) for name in ("y ~ 1", "y ~ x")}
    found, worse, better = br.compare(fits), fits["y ~ 1"].loo(), fits["y ~ x"].loo()
    assert found.index.tolist() == ["y ~ x", "y ~ 1"]
    assert found["criterion"].tolist() == ["loo"] * 2
    gaps = worse.pointwise - better.pointwise
    expected = [
        [better.value, better.se, 0, 0],
        [worse.value, worse.se, gaps.sum(), gaps.std(ddof=0) * np.sqrt(80)],
    ]
    np.testing.assert_allclose(found[["value", "se", "difference", "difference_se"]], expected)
    assert br.compare(fits, "waic").loc["y ~ x", "value"] == fits["y ~ x"].waic().value


def test_point_estimates_are_ranked_by_aic(data):
    fits = {"flat": ml("y ~ 1", data), "slope": ml("y ~ x", data)}
    found = br.compare(fits)
    assert found["value"].to_dict() == {name: fit.aic for name, fit in fits.items()}
    gaps = 2 * (fits["slope"].pointwise_log_likelihood() - fits["flat"].pointwise_log_likelihood())
    assert found.loc["flat", "difference_se"] == pytest.approx(gaps.std(ddof=0) * np.sqrt(80))
    assert br.compare(fits, "bic").loc["flat", "value"] == fits["flat"].bic
    with pytest.raises(br.InputError, match=r"'flat': loo\(\) needs posterior draws"):
        br.compare(fits, "loo")


def test_mixed_methods_share_their_folds(data):
    same = br.fit("y ~ x", data, method="mdpde", tuning=0, seed=5)
    found = br.compare({"ml": ml("y ~ x", data), "same": same}, folds=4)
    assert found["criterion"].tolist() == ["kfold"] * 2
    np.testing.assert_allclose(found[["difference", "difference_se"]], 0, atol=1e-4)


def test_a_group_column_need_be_known_to_one_fit_only():
    data, _ = simulated("beta", rows=120, group_sd=0.6, groups=12)
    fits = {"plain": ml("y ~ x", data), "mixed": ml("y ~ x + (1 | g)", data)}
    found = br.compare(fits, group="g", folds=3, seed=1)
    assert found.loc["plain", "value"] == fits["plain"].kfold(3, group=data["g"], seed=1).value
    by_aic = br.compare(fits)
    assert by_aic.index[0] == "mixed"
    assert np.isnan(by_aic.loc["plain", "difference_se"])


def test_fits_of_other_data_are_refused(data):
    data = data.assign(k=(data["y"] * data["n"]).round(), high=data["y"] + 0.001, w=2)
    first = ml("y ~ x", data)
    for other, message in [
        (ml("y ~ x", data.drop(5)), r"different rows \(80 and 79; only one has 5\)"),
        (ml("y ~ x", data[::-1]), "same order"),
        (ml("y ~ x", data, bounds=(0, 2)), "responses differ"),
        (ml("y ~ x", data, squeeze=True), "responses differ"),
        (ml("k ~ x", data, "binomial", trials="n"), "probabilities of counts"),
        (ml("interval(y, high) ~ x", data), "censored"),
        (ml("y ~ x", data, frequency_weights="w"), "different weights"),
    ]:
        with pytest.raises(br.InputError, match=message):
            br.compare({"a": first, "b": other})
        with pytest.raises(br.InputError, match=message):
            br.likelihood_ratio_test(first, other)
    percent = ml("y ~ x", data.assign(y=data["y"] * 100), bounds=(0, 100))
    assert br.compare({"a": first, "b": percent})["difference"].max() < 1e-6
    for bad in ([first, first], {}, {"a": data}):
        with pytest.raises(br.InputError, match="a name for each fit"):
            br.compare(bad)


def test_likelihood_ratio_under_separation_is_the_g_test():
    data = pd.DataFrame({"y": [0] * 5 + [58, 61, 60, 63, 57], "n": 200, "f": [*"aaaaabbbbb"]})
    small, large = (ml(formula, data, "binomial", trials="n") for formula in ("y ~ 1", "y ~ f"))
    found = br.likelihood_ratio_test(small, large)
    expected = stats.chi2_contingency([[0, 1000], [299, 701]], False, "log-likelihood")
    assert (found.statistic, found.df) == (pytest.approx(expected.statistic, abs=1e-3), 1)
    assert found.p_value == pytest.approx(expected.pvalue, rel=1e-3, abs=0)
    small, large = (ml(f, data, "beta_binomial", trials="n") for f in ("y ~ 1", "y ~ f"))
    assert br.likelihood_ratio_test(small, large).p_value < 1e-4


def test_a_small_sample_gets_the_f_test_of_least_squares():
    # With so high a precision, the logits are normal with one variance.
    rng, f = np.random.default_rng(0), np.repeat([*"abc"], 4)
    logits = rng.normal(0.02 * (f == "c"), 0.01)
    data = pd.DataFrame({"y": 1 / (1 + np.exp(-logits)), "f": f})
    found = br.likelihood_ratio_test(ml("y ~ 1", data), ml("y ~ f", data))
    assert found.p_value == pytest.approx(stats.f_oneway(*logits.reshape(3, 4)).pvalue, rel=0.02)
    plain = br.likelihood_ratio_test(*(ml(f"y ~ {t}", data, p_values="wald") for t in "1f"))
    assert plain.p_value == pytest.approx(stats.chi2.sf(found.statistic, 2))
    assert (repr(found) + repr(plain)).isascii()


def test_a_test_of_rho_at_its_boundary_holds_its_level():
    p_values = []
    for seed in range(200):
        data, _ = simulated("binomial", rows=300, seed=seed)
        fits = (ml("y ~ x", data, family, trials="n") for family in ("binomial", "beta_binomial"))
        p_values.append(br.likelihood_ratio_test(*fits).p_value)
    # At a level of 0.4, a plain χ² distribution would reject half as often.
    assert stats.binomtest(int((np.array(p_values) < 0.4).sum()), 200, 0.4).pvalue > 0.001


def test_variances_on_their_boundary():
    data, _ = simulated("beta", rows=200, group_sd=0.15)
    plain, one, two = (ml(f"y ~ x {term}", data) for term in ("", "+ (1 | g)", "+ (1 + x | g)"))
    found = br.likelihood_ratio_test(plain, one)
    assert found.statistic > 0
    assert found.p_value == pytest.approx(stats.chi2.sf(found.statistic, 1) / 2)
    found = br.likelihood_ratio_test(one, two)
    assert found.df == 2
    assert found.p_value == pytest.approx(stats.chi2.sf(found.statistic, [1, 2]).mean())
    assert "conservative" in repr(br.likelihood_ratio_test(plain, two))
    with pytest.raises(br.InputError, match="lacks the term of 'g'"):
        br.likelihood_ratio_test(one, ml("y ~ x + f", data))


def test_parameters_without_effect_under_the_smaller_model_call_for_simulation():
    data = table("litters")
    small = ml("R ~ hb", data, "binomial", trials="N")
    large = ml("R ~ hb | hb", data, "beta_binomial", trials="N")
    found = br.likelihood_ratio_test(small, large, simulations=19)
    assert (found.df, found.p_value) == (2, 0.05)
    assert not nesting(small.model, large.model).identified
    mixture = ml("R ~ hb", data, "flexible_beta_binomial", trials="N")
    assert not nesting(small.model, mixture.model).identified


def test_simulation_stops_early_where_there_is_nothing_to_find():
    data = pd.DataFrame({"y": [4, 5, 6, 5] * 10, "n": 10})
    fits = [ml("y ~ 1", data, f, trials="n") for f in ("binomial", "zero_inflated_beta_binomial")]
    assert br.likelihood_ratio_test(*fits).p_value == 1
    large = ml("y ~ 1 | x", data.assign(x=np.arange(40) % 2), "beta_binomial", trials="n")
    found = br.likelihood_ratio_test(fits[0], large)
    assert (found.p_value, found.null_distribution) == (1, "15 simulations")


def test_simulation_agrees_with_chi_squared_where_that_applies(data):
    data = data.assign(w=1 + (data.index == 0))
    fits = [ml(formula, data, frequency_weights="w") for formula in ("y ~ x", "y ~ x + f")]
    expected = br.likelihood_ratio_test(*fits).p_value
    found = br.likelihood_ratio_test(*fits, simulations=300).p_value
    assert found == pytest.approx(expected, abs=4 * np.sqrt(expected * (1 - expected) / 300))


def test_nesting_is_judged_by_what_the_models_can_express(data):
    data = data.assign(far=1e6 + 3 * data["x"])
    for small, large in [
        (ml("y ~ far", data), ml("y ~ 0 + f + x", data)),
        (ml("y ~ offset(x)", data), ml("y ~ x", data)),
        (ml("y ~ x", data), ml("y ~ s(x)", data)),
        (ml("y ~ 1", data, links={"mean": "probit"}), ml("y ~ x", data, "robust_beta")),
    ]:
        assert br.likelihood_ratio_test(small, large).statistic == pytest.approx(
            2 * (large.log_likelihood - small.log_likelihood), abs=0.02
        )
    for small, large, message in [
        (ml("y ~ x + f", data), ml("y ~ x", data), "smaller model first"),
        (ml("y ~ far", data), ml("y ~ f + n", data), "lacks 'far'"),
        (ml("y ~ offset(x)", data), ml("y ~ f", data), "same offset"),
        (ml("y ~ x", data), ml("y ~ x + f", data, links={"mean": "probit"}), "links"),
        (ml("y ~ x", data, "beta_rectangular"), ml("y ~ x", data, "flexible_beta"), "not a limit"),
        (ml("y ~ x", data), ml("y ~ far", data), "nothing to test"),
        (ml("y ~ 1", data), br.fit("y ~ x", data, method="mdpde", tuning=0.1), "method='ml'"),
        (*(ml(f, data, sampling_weights="n") for f in ("y ~ 1", "y ~ x")), "sampling weights"),
    ]:
        with pytest.raises(br.InputError, match=message):
            br.likelihood_ratio_test(small, large)


def test_compare_families_fits_those_that_suit_and_hands_each_its_own_submodels():
    arguments = {"trials": "N", "method": "ml", "submodels": {"dispersion": "hb"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)
        found = br.compare_families("R ~ hb", table("litters"), **arguments)
        without_zeros = br.compare_families("R ~ hb", table("litters").query("R > 0"), **arguments)
    plain = {"binomial", "beta_binomial", "flexible_beta_binomial"}
    assert {*without_zeros.fits, *without_zeros.failures} == plain
    inflated = {"zero_inflated_binomial", "zero_inflated_beta_binomial"}
    assert {*found.fits, *found.failures} == plain | inflated
    assert list(found.fits) == list(found.ranking.index)
    alone = br.fit("R ~ hb | hb", table("litters"), trials="N", method="ml", family="beta_binomial")
    assert found.ranking.value["beta_binomial"] == pytest.approx(alone.aic)
    assert found.seed is None


def test_a_family_that_cannot_be_scored_is_named_and_the_rest_are_ranked():
    arguments = {"families": ["fractional", "beta"], "method": "ml"}
    with pytest.warns(br.FitWarning, match="fractional is not ranked"):
        found = br.compare_families("share ~ temp", table("gasoline"), **arguments)
    assert (list(found.fits), list(found.failures)) == (["beta"], ["fractional"])
    with pytest.raises(br.InputError, match="None of fractional, beta could be ranked"):
        br.compare_families("share ~ temp", table("gasoline"), criterion="waic", **arguments)
