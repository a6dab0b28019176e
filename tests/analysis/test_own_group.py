import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import boundreg as br
from boundreg.analysis.comparison.own_group import OwnGroup
from boundreg.analysis.refits import predictive_log_densities, refit


def grouped(groups, size):
    rng, g = np.random.default_rng(0), np.arange(groups * size) % groups
    x, (a, b) = rng.normal(size=len(g)), rng.normal(0, [[0.8], [0.5]], (2, groups))
    return pd.DataFrame({"k": rng.binomial(60, expit(a[g] + (0.3 + b[g]) * x)), "x": x, "g": g})


def test_an_effect_for_each_row_needs_no_refit_and_matches_the_integral():
    rows = grouped(40, 1)
    fit = br.fit("k ~ 1 + (1 | g)", rows, trials=60, family="binomial", seed=1)
    found, draws = fit.loo(), fit.draws()["mean"][::4]
    assert (found.refitted, found.unreliable) == ((), ())
    z = np.linspace(-6, 6, 121)
    shares = expit(draws[["Intercept"]].to_numpy() + draws[["sd(Intercept | g)"]].to_numpy() * z)
    for row in rows.k.sort_values().index[[0, 1, -2, -1]]:
        marginal = stats.binom.pmf(rows.k[row], 60, shares) @ stats.norm.pdf(z) * (z[1] - z[0])
        error = stats.variation(1 / marginal) / np.sqrt(len(marginal) / 2)
        wanted = -np.log(np.mean(1 / marginal))
        assert -found.pointwise[row] / 2 == pytest.approx(wanted, abs=4 * error)


def test_random_slopes_and_repeated_rows_match_a_refit():
    rows = grouped(15, 3).assign(w=np.arange(45) % 2 + 1)
    arguments = {"trials": 60, "family": "binomial", "frequency_weights": "w", "draws": 2_500}
    fit = br.fit("k ~ x + (x | g)", rows, seed=1, **arguments)
    for row in (rows.x.abs()[rows.w == copies].idxmax() for copies in (1, 2)):
        weights = np.exp(-OwnGroup.of(fit.model, row).log_densities(fit.estimate.draws))
        training = fit.model.with_frequencies(rows.w.to_numpy(float) - (rows.index == row))
        (wanted,) = predictive_log_densities(training, refit(training).estimate, np.array([row]))
        # Each is a mean of 2,000 effective draws or more, and the refit's vary by about their mean.
        error = np.hypot(stats.variation(weights), 1) / np.sqrt(2_000)
        assert -np.log(weights.mean()) == pytest.approx(wanted, abs=4 * error)
