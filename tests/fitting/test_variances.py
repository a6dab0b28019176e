"""Variances that a design cannot identify, and covariances of lower rank."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import boundreg as br


@pytest.fixture(scope="module")
def data():
    rng, row = np.random.default_rng(0), np.arange(240)
    site, (x, z) = row // 12, rng.normal(size=(2, 240))
    mean = expit(-1 + 0.5 * x + rng.normal(0, 0.7, 20)[site] + rng.normal(0, 0.4, 240))
    columns = {"x": x, "z": z, "row": row, "pair": row // 2, "after": row % 2, "n": 20, "one": 1}
    return pd.DataFrame(columns).assign(
        site=[f"s{s}" for s in site],
        plot=[f"p{19 - s}" for s in site],
        soil=np.array(["clay", "loam", "sand"])[site % 3],
        k=rng.binomial(20, mean),
        yes=rng.binomial(1, mean),
        y=rng.beta(30 * mean, 30 * (1 - mean)),
    )


def fitted(formula, data, method="ml", **arguments):
    responses = {
        "k": {"family": "binomial", "trials": "n"},
        "yes": {"family": "binomial", "trials": "one"},
        "y": {"family": "beta"},
    }
    return br.fit(formula, data, method=method, seed=0, **responses[formula.split()[0]] | arguments)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("k ~ x + (1 | site/plot)", r"\(1 \| site\) and \(1 \| site:plot\) cannot be told apart"),
        ("y ~ x + (1 | pair) + (1 | site) + (1 | plot)", r"of \(1 \| site\) and \(1 \| plot\)"),
        ("y ~ x | (1 | site/plot)", r"\(1 \| site:plot\) in the dispersion"),
        ("k ~ soil + (1 + soil | site)", r"soil\[T.sand\] \| site\).*within each 'site'"),
        ("k ~ soil + (0 + soil | site)", "within each 'site'"),
        ("k ~ site + (1 | site)", "fixed terms already give each 'site'"),
        ("y ~ x + (1 | site) + (1 | row)", r"of \(1 \| row\) cannot be told from the family's"),
        ("y ~ after + (1 + after | pair)", "each 'pair' has too few rows for 2 effects"),
    ],
)
def test_a_variance_that_the_design_cannot_identify_is_named(data, formula, message):
    with pytest.raises(br.InputError, match=message):
        fitted(formula, data)


@pytest.mark.parametrize("method", ["ml", "bayes"])
@pytest.mark.parametrize("term", ["(1 | row)", "(1 | site) + (1 | row)", "(1 + after || pair)"])
def test_single_outcomes_show_no_variance_of_their_own(data, term, method):
    with pytest.raises(br.InputError, match=r"(row|pair)\) cannot be estimated from single"):
        fitted(f"yes ~ after + {term}", data, method)


@pytest.mark.filterwarnings("ignore::boundreg.ConvergenceWarning")
def test_a_posterior_says_when_only_its_priors_split_a_variance(data):
    with pytest.warns(br.FitWarning, match=r"\(1 \| site:plot\).*the priors alone decide"):
        fitted("k ~ x + (1 | site/plot)", data, "bayes", draws=100)


@pytest.mark.parametrize(
    "formula", ["k ~ x + (1 | row)", "k ~ soil + (0 + soil || site)", "k ~ (1 + after | pair)"]
)
def test_designs_that_only_just_identify_their_variances_fit(data, formula):
    assert fitted(formula, data).parameters().se.gt(0).all()


def test_repeated_rows_identify_a_variance_as_their_copies_do(data):
    cells = data.groupby(["site", "yes", "one"]).size().reset_index(name="count")
    weighted = fitted("yes ~ (1 | site)", cells, frequency_weights="count")
    assert weighted.log_likelihood == pytest.approx(fitted("yes ~ (1 | site)", data).log_likelihood)


@pytest.mark.parametrize("slopes", ["x", "x + z"])
def test_a_covariance_of_lower_rank_is_named_and_has_sane_limits(slopes):
    rng = np.random.default_rng(0)
    site, x, z = np.arange(120) // 12, *np.tile(rng.normal(size=(2, 12)), 10)
    # Every site's slopes follow its intercept, and the counts have no noise to say otherwise.
    effect = rng.normal(size=10)[site]
    k = np.round(200 * expit(effect * (1 + 0.002 * x + 0.3 * z * ("z" in slopes))))
    data = pd.DataFrame({"k": k, "x": x, "z": z, "site": site, "n": 200})
    with pytest.warns(br.FitWarning, match="effects of 'site'.*singular.*of rank 1"):
        fit = fitted(f"k ~ x + z + (1 + {slopes} | site)", data)
    assert fit.parameters().filter(like="sd(", axis=0).upper.lt(3).all()


def test_groups_that_do_not_differ_have_every_variance_at_zero(data):
    alike = pd.concat([data[:12].assign(site=site) for site in "abcdef"])
    with pytest.warns(br.FitWarning, match="is at zero") as caught:
        fit = fitted("k ~ x + (1 + x | site)", alike)
    assert len(caught) == 2
    assert fit.parameters().filter(like="sd(", axis=0).estimate.eq(0).all()
