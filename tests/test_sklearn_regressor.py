import pickle

import numpy as np
import pandas as pd
import pytest
from simulated import simulated
from support import table

import boundreg as br

pytest.importorskip("sklearn")
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from boundreg.sklearn import BoundedRegressor

# The checks bring their own unbounded targets, so the bounds must be wide enough for them.
WIDE = (-1000, 1000)
EXACT_FIT = "the columns give its target exactly, so the likelihood has no maximum"
EXPECTED_FAILURES = {
    "ml": {
        "check_sample_weights_shape": EXACT_FIT,
        "check_sample_weights_not_overwritten": EXACT_FIT,
        "check_regressors_no_decision_function": EXACT_FIT,
        "check_sample_weight_equivalence_on_dense_data": "it has more columns than rows",
    },
    "bayes": {
        "check_sample_weight_equivalence_on_dense_data": "it allows no Monte Carlo error",
    },
}


@pytest.mark.filterwarnings("ignore::boundreg.errors.FitWarning")  # toy data, and few draws
@parametrize_with_checks(
    [
        BoundedRegressor(bounds=WIDE, family="beta", method="ml"),
        BoundedRegressor(bounds=WIDE, chains=1, draws=20, random_state=0),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES[estimator.method],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def plain(*arguments, **options):
    return BoundedRegressor(*arguments, **{"family": "beta", "method": "ml"} | options)


def test_it_gives_the_numbers_of_fit():
    rowers = table("rowers").rename(columns={"LBM": "y"})
    X = rowers[["sex", "y"]]
    model = BoundedRegressor(bounds=(0, 100), random_state=3).fit(X, rowers.Bfat)
    direct = br.fit("Bfat ~ sex + y", rowers, bounds=(0, 100), seed=3)
    np.testing.assert_allclose(model.predict(X), direct.predict().estimate)
    np.testing.assert_allclose(model.predict_interval(X), direct.predict()[["lower", "upper"]])
    np.testing.assert_allclose([model.intercept_, *model.coef_], direct.coefficients().estimate[:3])
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_pipelines_and_searches():
    data, _ = simulated("beta")
    X, bent = data[["x"]].to_numpy(), np.exp(data[["x"]].to_numpy())
    scaled = make_pipeline(StandardScaler(), plain()).fit(X, data.y)
    np.testing.assert_allclose(scaled.predict(X), plain().fit(X, data.y).predict(X), rtol=1e-6)
    search = GridSearchCV(plain(), {"formula": ["1", "x0", "~ log(x0)"]}, error_score="raise")
    assert search.fit(bent, data.y).best_params_ == {"formula": "~ log(x0)"}


def test_weights_repeat_rows_or_are_relative():
    data, _ = simulated("beta", rows=60)
    X, weights = data[["x", "f"]], np.arange(60) % 3
    rows = np.repeat(np.arange(60), weights)
    expected = plain().fit(X.iloc[rows], data.y.iloc[rows]).coef_
    for given in (weights, weights / 7):
        np.testing.assert_allclose(plain().fit(X, data.y, given).coef_, expected, rtol=1e-6)
    with pytest.raises(br.InputError, match="whole numbers"):
        BoundedRegressor().fit(X, data.y, weights / 7)


def test_trials_as_a_column_or_an_argument():
    data = table("litters")
    shares, options = data.R / data.N, {"family": "beta_binomial"}
    expected = br.fit("R ~ hb", data, trials="N", method="ml", **options).predict().estimate
    in_column = plain(trials="N", **options)
    as_argument = plain(**options).fit(data[["hb"]], shares, trials=data.N)
    X = data[["N", "hb"]]
    np.testing.assert_allclose(in_column.fit(X, shares).predict(X), expected)
    np.testing.assert_allclose(as_argument.predict(data[["hb"]]), expected)
    np.testing.assert_allclose(
        cross_val_score(plain(**options), data[["hb"]], shares, params={"trials": data.N}),
        cross_val_score(in_column, X, shares),
    )
    with pytest.raises(br.InputError, match="Divide the counts"):
        in_column.fit(X, data.R)


def test_bounds_are_never_inferred():
    rowers = table("rowers")
    with pytest.raises(br.InputError, match="bounds="):
        plain().fit(rowers[["LBM"]], rowers.Bfat)
    with pytest.raises(br.InputError, match="no left side"):
        plain("Bfat ~ LBM").fit(rowers[["LBM"]], rowers.Bfat / 100)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "fractional"},
        {"family": "beta", "method": "ml", "resolution": 0.01, "p_values": "wald"},
    ],
)
def test_options_reach_the_fit(options):
    data = pd.DataFrame({"x": np.arange(8.0), "y": [0.11, 0.3, 0.22, 0.45, 0.4, 0.61, 0.5, 0.83]})
    found = BoundedRegressor(**options).fit(data[["x"]], data.y).fit_
    pd.testing.assert_frame_equal(
        found.coefficients(), br.fit("y ~ x", data, **options).coefficients()
    )


def test_one_number_of_trials():
    X, y = np.arange(6.0)[:, None], np.array([1, 4, 3, 9, 8, 15]) / 20
    plain = {"family": "binomial", "method": "ml"}
    np.testing.assert_array_equal(
        BoundedRegressor(trials=20, **plain).fit(X, y).coef_,
        BoundedRegressor(**plain).fit(X, y, trials=[20] * 6).coef_,
    )


def test_a_pickle_from_before_a_parameter_was_added_gets_its_default():
    old = BoundedRegressor(family="beta")
    del old.p_values
    assert (
        pickle.loads(pickle.dumps(old)).get_params() == BoundedRegressor(family="beta").get_params()
    )
