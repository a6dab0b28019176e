"""Every usual way to state counts gives the same fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import boundreg as br

BINOMIAL = {"family": "binomial", "method": "ml"}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    x, n = rng.normal(size=50), rng.integers(5, 30, 50)
    k = rng.binomial(n, rng.beta(6 * np.exp(x / 2), 6))
    return pd.DataFrame({"x": x, "n": n, "k": k, "f": n - k, "p": k / n, "won": k > n / 2})


@pytest.mark.parametrize(
    ("response", "trials"),
    [
        ("cbind(k, f)", None),
        ("cbind(k, n - k)", None),
        ("cbind(n - f, f)", "n"),
        ("k | trials(n)", None),
        ("k / n", "n"),
        ("I(k / n)", None),
        ("k / (k + f)", "n"),
        ("p", "n"),
        ("rounded", "n"),
        ("I(k + 0 * f)", "n"),
    ],
)
def test_counts_may_be_stated_in_any_usual_way(response, trials, data, tmp_path):
    options = {"family": "beta_binomial", "method": "ml", "seed": 1}
    data = data.assign(rounded=data.p.round(6))
    expected = br.fit("k ~ x", data, trials="n", **options)
    fit = br.fit(f"{response} ~ x", data, trials=trials, **options)
    for found in (fit, br.load(fit.save(tmp_path / "fit"))):
        pd.testing.assert_frame_equal(found.coefficients(), expected.coefficients())
        for ask in (lambda f: f.predict(data[:5], "count"), lambda f: f.simulate(data[:5], seed=1)):
            pd.testing.assert_frame_equal(ask(found), ask(expected))


def test_cbind_chooses_the_default_family_for_counts(data):
    options = {"seed": 1, "method": "bayes"}
    fit = br.fit("cbind(k, f) ~ .", data[["k", "f", "x"]], **options)
    expected = br.fit("k ~ x", data, trials="n", **options)
    pd.testing.assert_frame_equal(fit.coefficients(), expected.coefficients())
    assert "k out of k + f" in fit.summary()


def test_new_rows_give_their_trials_where_the_counts_are_unknown(data):
    fit = br.fit("cbind(k, f) ~ x", data, **BINOMIAL)
    share = fit.predict({"x": [0]}).estimate[0]
    assert fit.predict({"x": [0], "trials": [40]}, "count").estimate[0] == pytest.approx(40 * share)
    with pytest.raises(br.InputError, match="add the column 'trials', or 'k' and 'f'"):
        fit.simulate({"x": [0]})


@pytest.mark.parametrize("trials", [30, 30.0, np.int64(30)])
def test_trials_may_be_one_number(trials, data, tmp_path):
    fit = br.fit("k ~ 1", data, trials=trials, **BINOMIAL)
    assert fit.log_likelihood == pytest.approx(
        stats.binom.logpmf(data.k, 30, data.k.mean() / 30).sum()
    )
    unrelated = data.assign(trials=7)
    found = br.load(fit.save(tmp_path / "fit")).predict(unrelated, "count").estimate
    np.testing.assert_allclose(found, data.k.mean(), rtol=1e-6)


@pytest.mark.parametrize("response", ["won", "one", "nullable", "k > f", "I(word == 'yes')"])
def test_a_yes_or_no_response_needs_no_trials(response, data, tmp_path):
    won = data.won
    data = data.assign(one=won * 1, nullable=won.astype("boolean"), word=np.where(won, "yes", "no"))
    fit = br.load(br.fit(f"{response} ~ 1", data, **BINOMIAL).save(tmp_path / "fit"))
    assert fit.predict().estimate[0] == pytest.approx(won.mean(), abs=1e-6)
    assert set(fit.simulate(data[["x"]], seed=1).iloc[:, 0]) == {0, 1}


def test_a_ratio_is_a_share_even_where_it_is_all_or_nothing():
    data = {"k": [0, 8, 0, 12, 0], "n": [5, 8, 15, 12, 0], "f": [5, 0, 15, 0, 0]}
    for response in ("k / n", "k / (k + f)"):
        with pytest.warns(br.FitWarning, match="0 trials"):
            fit = br.fit(f"{response} ~ 1", data, trials="n", **BINOMIAL)
        assert fit.predict().estimate[0] == pytest.approx(0.5)


def test_a_column_of_zeros_and_ones_with_trials_holds_counts():
    fit = br.fit("k ~ 1", {"k": [0, 1, 1, 0]}, trials=10, **BINOMIAL)
    assert fit.predict().estimate[0] == pytest.approx(0.05, abs=1e-6)


@pytest.mark.parametrize(
    ("response", "options", "message"),
    [
        ("k + f", {"trials": "n"}, r"cbind\(k, f\).*I\(k \+ f\)"),
        ("k + f", {"family": "binomial"}, r"cbind\(k, f\)"),
        ("k + f", {}, r"cbind\(successes, failures\)"),
        ("cbind(k, f)", {"trials": 30}, "Leave out trials"),
        ("cbind(k, f)", {"family": "beta"}, "beta_binomial"),
        ("cbind(k, f - 5)", {}, "above the trials"),
        ("cbind(p, f)", {}, "fraction"),
        ("round(p * 10) / 10", {"trials": "n"}, "fraction"),
        ("k", {"family": "binomial"}, "other than 0 or 1.*trials="),
        ("p", {"family": "binomial", "frequency_weights": "n"}, "trials="),
        ("I(k / 100)", {"family": "binomial"}, "other than 0 or 1"),
        ("k", {"trials": 10}, "above the trials, 10"),
        ("k", {"trials": 30.5}, "whole number"),
        ("k", {"trials": True}, "whole number"),
        ("won", {}, "family='binomial'"),
        ("won", {"family": "beta_binomial"}, "family='binomial'"),
        ("word", {"family": "binomial"}, r"I\(word == 'yes'\)"),
        ("p", {"weights": "n"}, "trials=.*frequency_weights=.*sampling_weights="),
    ],
)
def test_a_doubtful_response_is_refused_with_the_way_to_state_it(response, options, message, data):
    with pytest.raises(br.InputError, match=message):
        br.fit(f"{response} ~ x", data.assign(word=np.where(data.won, "yes", "no")), **options)
