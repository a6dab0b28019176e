import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import boundreg as br

OPTIONS = {"family": "binomial", "trials": 20, "seed": 1}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    o, g = rng.normal(size=60), np.arange(60) % 12
    return pd.DataFrame(
        {"o": o, "g": g, "k": rng.binomial(20, special.expit(rng.normal(size=12)[g]))}
    )


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_given_probabilities_are_a_model(method, data, tmp_path):
    fit = pickle.loads(pickle.dumps(br.fit("k ~ 0 + offset(o)", data, method=method, **OPTIONS)))
    share = special.expit(data.o)
    deviance = -2 * stats.binom.logpmf(data.k, 20, share).sum()
    assert (fit.aic if method == "ml" else fit.loo().value) == pytest.approx(deviance)
    np.testing.assert_allclose(fit.predict(data)[["estimate", "lower", "upper"]].T, [share] * 3)
    assert fit.coefficients().empty
    assert "nothing to estimate" in fit.summary()
    assert "nothing to estimate" in fit.report(tmp_path / "report.html").read_text("utf-8")


def test_given_probabilities_can_be_tested(data):
    null, free = (br.fit(f"k ~ {t} + offset(o)", data, method="ml", **OPTIONS) for t in ("0", "o"))
    test = br.likelihood_ratio_test(null, free)
    assert test.df == 2
    assert test.p_value < 1e-6


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_groups_alone_are_a_model(method, data):
    fit = br.fit("k ~ 0 + (1 | g)", data, method=method, **OPTIONS)
    sds, (nodes, weights) = np.linspace(0.3, 3, 271), special.roots_hermitenorm(400)
    shares = special.expit(sds[:, None] * nodes)
    totals = data.groupby("g").k.sum()
    likelihood = np.prod(
        [stats.binom.pmf(total, 100, shares) @ weights for total in totals], axis=0
    )
    found = fit.parameters().loc["sd(Intercept | g)"]
    if method == "ml":
        assert found.estimate == pytest.approx(sds[likelihood.argmax()], abs=0.01)
    else:
        mean = np.average(sds, weights=likelihood * stats.t.pdf(sds, 3, scale=2.5))
        assert found.estimate == pytest.approx(mean, abs=4 * found.se / np.sqrt(found.ess))
    assert fit.coefficients().empty
    assert "sd(Intercept | g)" in fit.summary()
