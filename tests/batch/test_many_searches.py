"""Random effects and mixtures in the compiled loop give what a fit of each feature gives."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import boundreg as br
from boundreg.batch import chunks, statuses
from boundreg.families.supports.ties import find_ties, may_have_ties

DATA = pd.DataFrame({"g": np.arange(40) // 4, "x": np.arange(40) % 2, "n": 30})
DATA = DATA.assign(arm=DATA.g % 2, w=np.cos(np.arange(40)))


def simulated(count, sd, outliers=0.0):
    """Shares and counts. Every other feature has missing cells."""
    rng = np.random.default_rng(0)
    mean = expit(-1 + 0.3 * DATA[["x"]].to_numpy() + sd * rng.normal(size=(10, count))[DATA.g])
    shares = rng.beta(60 * mean, 60 * (1 - mean))
    shares = np.where(
        rng.random(shares.shape) < outliers, rng.uniform(0.7, 1, shares.shape), shares
    )
    missing = rng.random(shares.shape) < 0.1 * (np.arange(count) % 2)
    return (np.where(missing, np.nan, own) for own in (shares, rng.binomial(30, shares)))


def assert_routes_agree(monkeypatch, formula, responses, **arguments):
    """Most features must have stayed in the compiled loop, whatever the size of its chunks."""
    alone, fit_one = set(), chunks.fit_one
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "fit_one", lambda *given: alone.add(given[1]) or fit_one(*given))
        compiled = br.fit_many(formula, DATA, responses, **arguments)
        patch.setattr(chunks, "_CELLS_IN_A_CHUNK", 1)
        singly = br.fit_many(formula, DATA, responses, **arguments)
    assert len(alone) <= 1
    pd.testing.assert_frame_equal(compiled, singly, check_exact=True)
    monkeypatch.setattr("boundreg.batch.job.Job.is_compiled", False)
    general = br.fit_many(formula, DATA, responses, **arguments)
    means = general.component == "mean"
    compiled, general = compiled[means], general[means]
    assert compiled.status.tolist() == general.status.tolist()
    # A fit with random effects stops within 0.01 standard errors of its optimum.
    assert not (abs(compiled.estimate - general.estimate) > 0.01 * general.se).any()
    np.testing.assert_allclose(compiled.se, general.se, rtol=0.01)
    np.testing.assert_allclose(np.log(compiled.p_value), np.log(general.p_value), 0.01, 0.01)
    return compiled


@pytest.mark.parametrize(
    ("formula", "family", "sd"),
    [
        ("~ x + arm + (1 | g)", "beta", 0.6),
        ("~ x + (1 | g) | x", "beta", 0.0),
        ("~ arm + offset(0.3 * x) + (1 | g)", "beta_binomial", 0.3),
        ("~ w + (0 + w | g)", "binomial", 1.0),
    ],
)
def test_one_random_effect(monkeypatch, formula, family, sd):
    shares, counts = simulated(4, sd)
    responses, trials = (shares, None) if family == "beta" else (counts, "n")
    assert_routes_agree(monkeypatch, formula, responses, family=family, trials=trials)


def test_the_likelihood_ratio_is_that_of_direct_integration():
    from scipy.optimize import minimize

    _, counts = simulated(1, 0.8)
    u = np.linspace(-7, 7, 281)

    def deviance(x):
        eta = (x[0] + (x[2] if len(x) > 2 else 0) * DATA.x.to_numpy())[:, None] + x[1] * u
        by_group = stats.binom.logpmf(counts, 30, expit(eta)).reshape(10, 4, -1).sum(axis=1)
        return -2 * np.log(integrate.trapezoid(np.exp(by_group) * stats.norm.pdf(u), u)).sum()

    small, large = (minimize(deviance, start) for start in ([-1, 1], [-1, 1, 0]))
    options = {"trials": "n", "family": "binomial", "p_values": "likelihood_ratio"}
    found = br.fit_many("~ x + (1 | g)", DATA, counts, **options).iloc[1]
    assert found.estimate == pytest.approx(large.x[2], abs=0.01 * found.se)
    assert stats.chi2.isf(found.p_value, 1) == pytest.approx(small.fun - large.fun, abs=2e-3)


@pytest.mark.parametrize("family", ["robust_beta", "flexible_beta", "flexible_beta_binomial"])
def test_mixtures(monkeypatch, family):
    shares, counts = simulated(6, 0, outliers=0.05)
    responses, trials = (counts, "n") if family.endswith("binomial") else (shares, None)
    assert_routes_agree(monkeypatch, "~ x", responses, family=family, trials=trials)


def test_a_subgroup_is_marked(monkeypatch):
    shares, _ = simulated(4, 0, outliers=0.18)
    with pytest.warns(br.FitWarning, match="subgroup"):
        table = assert_routes_agree(monkeypatch, "~ x", shares, family="robust_beta")
    assert (table.status == statuses.SUBGROUP).any()


@pytest.mark.parametrize("rows", [4, 50, 700])
def test_no_tie_gets_past_the_screen(rows):
    rng = np.random.default_rng(rows)
    y = np.round(rng.beta(2, 5, (300, rows)) * 0.9 + 0.05, 3)
    y[100:200, :8] = 0.3 + rng.normal(0, 1e-5, (100, min(rows, 8)))
    y[200:] = rng.beta(2, 5, (100, rows))
    counted = rng.random(y.shape) < 0.9
    tied = [bool(find_ties(own[c], np.ones(c.sum()))) for own, c in zip(y, counted, strict=True)]
    suspected = may_have_ties(y, counted)
    assert suspected[tied].all()
    assert suspected[200:].mean() < 0.1
