import numpy as np
import pytest
from simulated import SLOPE, simulated
from support import table

import boundreg as br

methods = pytest.mark.parametrize("method", ["mdpde", "lmdpde"])


@methods
def test_without_tuning_it_is_maximum_likelihood(method):
    data, _ = simulated("beta")
    found = br.fit("y ~ x", data, method=method, tuning=0).coefficients()
    expected = br.fit(
        "y ~ x", data, family="beta", method="ml", covariance="sandwich"
    ).coefficients()
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@methods
def test_the_chosen_tuning_is_zero_on_clean_data(method):
    chosen = [
        br.fit("y ~ x", simulated("beta", seed=seed)[0], method=method).tuning for seed in range(10)
    ]
    assert chosen == [0] * 10


@methods
def test_the_chosen_tuning_sheds_the_rowers_outliers(method):
    fit = br.fit("Bfat ~ LBM", table("rowers"), bounds=(0, 100), method=method)
    assert 0 < fit.tuning < 0.5
    assert fit.coefficients().estimate.iloc[0] == pytest.approx(0.838, abs=0.1)
    assert sorted(fit.weights().weight.nsmallest(2).index) == [15, 29]


@methods
@pytest.mark.parametrize("covariance", ["sandwich", "expected"])
def test_standard_errors_match_the_spread_of_estimates(method, covariance):
    replicates, scores = 300, []
    for seed in range(replicates):
        fit = br.fit(
            "y ~ x",
            simulated("beta", seed=seed)[0],
            method=method,
            tuning=0.4,
            covariance=covariance,
        )
        slope = fit.coefficients().loc["mean", "x"]
        scores.append((slope.estimate - SLOPE) / slope.se)
    assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(
        1, abs=3.5 / np.sqrt(2 * replicates)
    )


def test_only_the_logit_scale_copes_with_an_unbounded_density():
    y = np.random.default_rng(0).beta(0.15, 3, 400)
    found = br.fit("y ~ 1", {"y": y}, method="lmdpde", tuning=0.5).parameters().loc["mu"]
    assert abs(found.estimate - 0.15 / 3.15) < 4 * found.se
    with pytest.raises(br.ConvergenceError, match="lmdpde"):
        br.fit("y ~ 1", {"y": y}, method="mdpde", tuning=0.5)
    with pytest.warns(br.FitWarning, match="variance is infinite"):
        br.fit("y ~ 1", {"y": y}, method="mdpde", tuning=0.12)
