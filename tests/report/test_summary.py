import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from simulated import simulated
from support import table

import boundreg as br
from boundreg.families import FAMILIES
from boundreg.fitting import methods
from boundreg.report.cells import Table


def quiet_fit(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)
        return br.fit(*arguments, **options)


@pytest.fixture(scope="module")
def rowers():
    return br.fit("Bfat ~ LBM", table("rowers"), bounds=(0, 100), seed=7)


def test_it_describes_the_model(rowers):
    summary = rowers.summary()
    for words in (
        "Bfat ~ LBM",
        "robust_beta: a mixture of beta and heavy-tailed parts",
        "logit for mean",
        "seed 7",
        "37 used, none dropped",
        "StudentT(3, 0, 2.5), per SD of the predictor",
        "StudentT(3, 0, 2.5), at the predictors' means",
        "Beta(3, 57)",
        "Mean of the regular rows",
        "Sampling converged",
        "rows 15, 29",
        "betareg and glmmTMB model the precision phi, so their signs are the opposite",
    ):
        assert words in summary
    assert "AIC" not in summary
    assert repr(summary) == str(summary)
    assert str(summary).isascii()
    assert max(map(len, str(summary).splitlines())) <= 80


def test_printed_numbers_are_those_of_the_tables(rowers):
    text = str(rowers.summary(level=0.8))
    cells = next(line for line in text.splitlines() if line.startswith("  LBM")).split()[1:5]
    expected = rowers.coefficients(0.8).loc["mean", "LBM"].iloc[:4]
    np.testing.assert_allclose(np.array(cells, float), expected, atol=expected["se"] / 30)
    assert "10%" in text
    assert "90%" in text


@pytest.mark.parametrize("size", [1e-12, 1e-6, 1e-3, 1, 1e3, 1e6, 1e12])
def test_cells_keep_their_digits_in_any_units(size):
    values = size * np.array([1.2345, 0.4321, 0.3876, 2.0814])
    frame = pd.DataFrame([values], columns=["estimate", "se", "lower", "upper"])
    ((_, *cells),) = Table("", frame).rows()
    np.testing.assert_allclose(np.array(cells, float), values, rtol=0.02)


def test_many_flagged_rows_lead_with_both_means_once_and_without_a_refit(monkeypatch):
    rng = np.random.default_rng(1)
    mu = np.where(np.arange(300) < 45, 0.8, 0.2)
    data = {"y": 100 * rng.beta(200 * mu, 200 * (1 - mu))}
    fit = quiet_fit("y ~ 1", data, bounds=(0, 100), method="ml", family="robust_beta")
    monkeypatch.setattr(methods, "estimate", lambda *_, **__: pytest.fail("refitted"))
    (alert,) = fit.summary().findings.alerts
    assert " ".join(str(fit.summary()).split()).count("subgroup") == 1
    assert alert.startswith(f"{(fit.outliers().probability > 0.5).sum()} of 300 rows")
    assert f"the mean is {100 * fit.parameters().estimate['mu']:.4g}" in fit.summary()
    assert f"with them it is {data['y'].mean():.4g}" in fit.summary()
    assert str(fit.summary()).index("subgroup") < str(fit.summary()).index("Formula")


def test_frequencies_count_as_rows():
    shares = np.r_[np.random.default_rng(3).beta(40, 160, 60), 0.7, 0.8, 0.9]
    data = pd.DataFrame({"y": shares, "w": [1] * 60 + [2] * 3})
    weighted = quiet_fit("y ~ 1", data, frequency_weights="w", method="ml")
    repeated = quiet_fit("y ~ 1", data.loc[data.index.repeat(data.w)], method="ml")
    assert "6 of 66 rows" in weighted.summary()
    assert weighted.summary().findings.alerts == repeated.summary().findings.alerts != ()


def test_an_unconverged_fit_says_so_first():
    summary = quiet_fit("R ~ hb", table("litters"), trials="N", draws=10, seed=1).summary()
    assert "NOT CONVERGED" in str(summary).splitlines()[3]
    assert "Sampling converged" not in summary


def test_it_repeats_warnings_and_notes():
    data = table("reading")
    data.loc[3, "iq"] = np.nan
    fit = quiet_fit("accuracy1 ~ iq", data, squeeze=True, method="ml")
    summary = fit.summary()
    assert fit.warnings
    assert all(message in summary for message in fit.warnings)
    for words in ("43 used, 1 of 44 dropped", "squeezed", "tied", f"AIC {fit.aic:.2f}"):
        assert words in summary


def test_it_names_the_covariance_and_the_tuning():
    data = table("simulated_plots")
    clustered = br.fit("y ~ x", data, family="beta", method="ml", cluster="site")
    assert "cluster-robust, by site (30 clusters)" in clustered.summary()
    assert "alpha = 0.25, as given" in br.fit("y ~ x", data, method="lmdpde", tuning=0.25).summary()
    survey = br.fit("y ~ x", data, family="beta", method="ml", sampling_weights="n").summary()
    assert "pseudo-log-likelihood" in survey
    assert "AIC" not in survey


def test_a_precision_near_the_binomial_is_reported_by_its_median():
    data = {"y": np.random.default_rng(2).binomial(20, 0.3, 60), "n": [20] * 60}
    priors = {"dispersion": br.Normal(-15, 8)}
    fit = br.fit("y ~ 1", data, trials="n", family="beta_binomial", priors=priors, seed=1)
    phi = fit.parameters().loc["phi"]
    draws = np.exp(-fit.draws()["dispersion", "Intercept"])
    assert draws.mean() > phi["upper"]
    low, median, high = np.quantile(draws, [0.158655, 0.5, 0.841345])
    assert (phi["estimate"], phi["se"]) == pytest.approx((median, (high - low) / 2), rel=1e-3)
    assert "outside its own interval" not in fit.summary()


def test_names_stay_text():
    name = "<script>x</script>\x1b[2J"
    data = table("gasoline").assign(kind=["!", name] * 16)
    summary = br.fit("share ~ kind", data, family="beta", method="ml").summary()
    assert "&lt;script&gt;x" in summary._repr_html_()
    assert "<script>" not in summary._repr_html_()
    assert "\x1b" not in str(summary)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_has_a_summary(family):
    data, options = simulated(family)
    fit = quiet_fit("y ~ x", data, method="ml", **options)
    summary = fit.summary()
    assert family in summary
    shown = {name for part in summary.tables for name in part.frame.index}
    assert shown >= {"x", *fit.parameters().index}


def test_the_text_needs_no_heavy_module():
    script = (
        "import sys, boundreg as br\n"
        "fit = br.fit('Bfat ~ LBM', br.datasets.load('rowers'), bounds=(0, 100), seed=1)\n"
        "before = set(sys.modules)\n"
        "str(fit.summary())\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"rich", "jinja2", "scipy", "matplotlib"} & set(run.stdout.split())


def test_a_warning_that_several_components_share_is_given_once():
    data = table("simulated_plots").assign(a=lambda d: np.where(d.x > 0, "p", "q"))
    data["b"] = np.where((data.t > 0.5) & (data.x > 0), "u", "v")
    with pytest.warns(br.FitWarning) as caught:
        fit = br.fit("cover ~ a * b | a * b", data, family="zero_one_inflated_beta", method="ml")
    (message,) = (str(warning.message) for warning in caught)
    assert "of the mean, dispersion, zero and one, no row has (a = q, b = u)" in message
    assert fit.warnings == fit.summary().findings.warnings == (message,)
