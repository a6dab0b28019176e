import numpy as np
import pandas as pd
import pytest
from simulated import simulated

import boundreg as br


def proportions(**changes):
    data, _ = simulated("beta", 50)
    for row, value in changes.items():
        data.loc[int(row[1:]), "y"] = value
    return data


@pytest.mark.parametrize("family", ["beta", "robust_beta", "zero_inflated_beta"])
def test_exact_ones_are_refused_with_the_families_that_fit(family):
    data = proportions(**{f"r{row}": 1.0 for row in range(20, 30)})
    with pytest.raises(
        br.InputError, match=r"'y' has 10 values of exactly 1 \(row 20.*inflated_.*ordered_beta"
    ):
        br.fit("y ~ x", data, family=family)


def test_the_squeeze_is_applied_on_request_and_shown():
    data = proportions(r3=1.0)
    fit = br.fit("y ~ x", data, family="beta", squeeze=True, method="ml")
    by_hand = br.fit("y ~ x", data.assign(y=(data.y * 49 + 0.5) / 50), family="beta", method="ml")
    assert fit.log_likelihood == pytest.approx(by_hand.log_likelihood)
    assert "squeezed" in fit.summary()


def test_bounds_come_from_the_argument_alone():
    slider = pd.DataFrame({"y": [12, 30, 45, 51, 66, 80, 100, 100]})
    fit = br.fit("y ~ 1", slider, family="one_inflated_beta", bounds=(0, 100), method="ml")
    unit = br.fit("y ~ 1", slider / 100, family="one_inflated_beta", method="ml")
    assert fit.log_likelihood == pytest.approx(unit.log_likelihood)
    assert fit.predict().estimate[0] == pytest.approx(100 * unit.predict().estimate[0])


@pytest.mark.parametrize(
    ("value", "remedy"), [(1.0000000002, "rounding"), (37, "bounds="), (-0.2, "bounds=")]
)
def test_responses_out_of_bounds(value, remedy):
    with pytest.raises(br.InputError, match=rf"'y' has 1 value outside.*row 7: {value}.*{remedy}"):
        br.fit("y ~ x", proportions(r7=value))


@pytest.mark.parametrize(
    ("y", "n", "fault"),
    [
        (0.3, 10, "fraction"),
        (-1, 10, "below 0"),
        (12, 10, "above the trials"),
        (3, 0, "above the trials"),
        (0, -4, "below 0"),
        (1, 2.5, "fraction"),
    ],
)
def test_impossible_counts(y, n, fault):
    data = pd.DataFrame({"y": [1, 4, y, 2], "n": [10, 10, n, 10]}, index=list("abcd"))
    with pytest.raises(br.InputError, match=rf"has 1 value .*{fault}.*row c"):
        br.fit("y ~ 1", data, trials="n")


def test_rows_without_trials_are_reported_and_add_nothing():
    data, arguments = simulated("beta_binomial", 40)
    whole = br.fit("y ~ x", data, seed=0, **arguments)
    empty = pd.DataFrame({"y": 0, "n": 0, "x": [50.0, 60.0]}, index=[40, 41])
    with pytest.warns(br.FitWarning, match="2 rows"):
        padded = br.fit("y ~ x", pd.concat([data, empty]), seed=0, **arguments)
    pd.testing.assert_frame_equal(padded.coefficients(), whole.coefficients())


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_single_trials_do_not_identify_dispersion(method):
    data = {"y": [0, 1, 1, 0, 1, 1], "n": [1] * 6}
    with pytest.raises(br.InputError, match=r"dispersion is not identified.*binomial"):
        br.fit("y ~ 1", data, trials="n", method=method)
    fit = br.fit("y ~ 1", data, trials="n", family="binomial", method="ml")
    assert fit.coefficients().estimate.iloc[0] == pytest.approx(np.log(2), abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": "robust-beta"}, "Did you mean 'robust_beta'"),
        ({"family": "binomial"}, "trials="),
        ({"family": "beta", "trials": "n"}, "beta_binomial"),
        ({"trials": [10] * 50}, "name of a column"),
        ({"trials": "n", "bounds": (0, 100)}, "leave out bounds"),
        ({"method": "mle"}, "Did you mean 'ml'"),
        ({"method": "ml", "priors": "vague"}, "does not apply"),
        ({"method": "mdpde", "family": "robust_beta"}, "'beta' only"),
        ({"method": "mdpde", "tuning": 3}, "from 0 to 1"),
        ({"method": "ml", "covariance": "cluster"}, "cluster="),
        ({"method": "ml", "covariance": "expected"}, "for the family 'beta'"),
        ({"sampling_weights": "n"}, "method='ml'"),
        ({"frequency_weights": "x"}, "below 0"),
        ({"bounds": (100, 0)}, "lower first"),
        ({"bounds": 100}, "two numbers"),
        ({"links": {"mean": "log"}}, "Choose from: logit, probit"),
        ({"links": "probit"}, "mapping"),
        ({"submodels": {"zero": "x"}}, "dispersion, outlier"),
        ({"priors": "flat"}, "hierarchical_t"),
        ({"priors": {"z": br.Normal()}}, "Unknown name in priors 'z'"),
        ({"priors": {"x": br.Beta(1, 2)}}, "for a share"),
        ({"priors": {"x": 3}}, "br.Normal"),
        ({"draws": 10**9}, "Too many draws"),
        ({"chains": 0}, "whole number"),
        ({"seed": -1}, "whole number"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(br.InputError, match=message):
        br.fit("y ~ x", proportions(), **arguments)


def test_a_constant_response_is_refused():
    with pytest.raises(br.InputError, match="only one value"):
        br.fit("y ~ x", proportions().assign(y=0.3))


def test_a_refused_totals_row_is_pointed_out():
    data = proportions()
    data.loc[50] = {"y": data.y.sum(), "x": 0.0, "f": "Total", "g": "", "n": 0}
    with pytest.raises(br.InputError, match="last row seems to hold totals"):
        br.fit("y ~ x", data)


@pytest.mark.parametrize("factor", ["1e200", "1e-200"])
@pytest.mark.parametrize("times", ["", "f:"])
def test_a_predictor_beyond_floating_point_is_refused(factor, times):
    with pytest.raises(br.InputError, match="Rescale"):
        br.fit(f"y ~ {times}I(x * {factor})", proportions())
