"""What a report says of effects, means and terms. Its figures are tested with the page."""

import re

import numpy as np
import pandas as pd
import pytest
from drawing import new, note
from scipy import special
from support import table

import boundreg as br
from boundreg.analysis.prediction import economy
from boundreg.errors import warn
from boundreg.fitting import methods
from boundreg.report import evidence, listings, verdicts
from boundreg.report.comparisons import Comparisons
from boundreg.report.effect_words import change_in_words
from boundreg.report.evidence import Evidence
from boundreg.report.methods_paragraph import methods_paragraph
from boundreg.report.omissions import Omissions


def examined(fit):
    return Evidence(fit, fit.summary())


def answer(found, question):
    return " ".join(next(a for a in verdicts.answers(found) if question in a.question).sentences)


def estimates(found, title):
    (listing,) = (own for own in listings.comparisons(found) if own.title == title)
    return pd.Series({name: float(cells[0]) for name, *cells in listing.rows})


def drawn_from(mean, **columns):
    shares = special.expit(mean)
    return pd.DataFrame(columns).assign(
        y=np.random.default_rng(2).beta(80 * shares, 80 * (1 - shares))
    )


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ((-0.27, -0.40, -0.10), "0.270 lower (0.100 to 0.400 lower)"),
        ((0.27, 0.10, 0.40), "0.270 higher (0.100 to 0.400 higher)"),
        ((-0.05, -0.2, 0.1), "0.050 lower (0.200 lower to 0.100 higher)"),
        ((0, 0, 0), "the same"),
    ],
)
def test_a_change_and_its_interval_point_the_same_way(values, words):
    row = pd.Series([*values, 0.08], ["estimate", "lower", "upper", "se"])
    assert change_in_words(row) == words


def test_effects_are_ranked_by_size_whatever_their_units_and_order():
    idle, tiny, wide, arm = np.random.default_rng(1).normal(size=(4, 300))
    mean = 0.1 * tiny + 0.9 * wide + 0.8 * (arm > 0)
    data = drawn_from(
        mean, idle=idle, tiny=tiny / 1e3, wide=wide * 1e3, arm=np.where(arm > 0, "b", "a")
    )
    found = examined(br.fit("y ~ idle + tiny + arm + wide", data, family="beta", method="ml"))
    order = ["wide", "arm", "tiny", "idle"]
    assert re.findall(r"(?:more of|Where) (\w+)", answer(found, "effects")) == order
    assert [name.split(":")[0] for name in estimates(found, "Average effects on y").index] == order


def test_a_crossover_is_ranked_first_and_given_by_level():
    x, z = np.random.default_rng(1).normal(size=(2, 200))
    arm = np.arange(200) % 2
    data = drawn_from(x * (2 * arm - 1) + 0.3 * z, x=x, z=z, arm=np.array(["a", "b"])[arm])
    fit = br.fit("y ~ z + arm * x", data, family="beta", method="ml")
    found = examined(fit)
    assert found.comparisons.predictors[-1] == "z"
    assert "no clear sign" not in answer(found, "terms")
    assert re.search(
        r"lower\) where arm is a; [^;]* higher\) where arm is b", answer(found, "effects")
    )
    slopes = estimates(found, "The effect of x, by level").to_numpy()
    assert slopes == pytest.approx(fit.effects("x", by="arm").estimate.to_numpy(), abs=5e-4)
    for name, stated in estimates(found, "The effect of arm, by level").items():
        rows = data.assign(x=float(name.rpartition(" ")[2]))
        assert stated == pytest.approx(fit.effects("arm", data=rows).estimate.item(), abs=1e-3)


def test_a_factorial_trial_has_its_tests_and_means():
    given = {"trials": "n", "family": "beta_binomial", "method": "ml", "p_values": "wald"}
    found = examined(br.fit("y ~ block + trt * gen", table("carrot"), **given))
    (tests,) = listings.tests(found)
    assert ["trt:gen", "29.40", "15", "0.014"] in tests.rows
    assert estimates(found, "Mean y / n by trt").tolist() == [0.2454, 0.1379]
    assert len(estimates(found, "Mean y / n by gen and trt")) == 32
    assert len(estimates(found, "The effect of trt, by level")) == 16
    assert "trt:gen (p = 0.014)" in answer(found, "terms")


def test_a_large_fit_is_tested_without_refits(monkeypatch):
    fit = br.fit("share ~ temp + batch", table("gasoline"), family="beta", method="ml")
    monkeypatch.setattr(evidence, "_FOR_REFITS", 100)
    monkeypatch.setattr(methods, "estimate", lambda *_, **__: pytest.fail("refitted"))
    (tests,) = listings.tests(examined(fit))
    assert "Wald" in tests.note


def test_a_dose_is_compared_over_the_range_that_all_compounds_share():
    given = {"trials": "total", "family": "binomial", "method": "ml", "submodels": {"floor": "1"}}
    fit = br.fit("dead ~ C(type) * log(conc)", br.datasets.load("selenium"), **given)
    found = examined(fit)
    assert "Where conc is 100 rather than 0" in answer(found, "effects")
    assert "floor + (1 - floor) * inverse logit of the terms" in fit.summary()
    assert "not log odds ratios" in fit.summary()
    assert "Rows where conc is 0 lay on the curve's asymptote" in methods_paragraph(found)


def test_what_analyses_warn_of_is_in_the_notes_once(tmp_path, monkeypatch):
    fit = br.fit("share ~ 1", table("gasoline"), family="beta", method="ml")
    monkeypatch.setattr(listings, "checks", lambda _: [warn("Mind the gap.") for _ in "ab"][:0])
    assert (
        fit.report(tmp_path / "page.html").read_text(encoding="utf-8").count("Mind the gap.") == 1
    )


@pytest.mark.parametrize(
    "given", [{"family": "dirichlet", "seed": 1}, {"family": "fractional_multinomial"}]
)
def test_a_composition_is_told_in_shares_of_every_category(given, tmp_path):
    fit = br.fit("cbind(sand, silt, clay) ~ depth", br.datasets.load("arctic_lake"), **given)
    shares, effects, *_ = (own.frame.estimate for own in fit.summary().tables)
    assert dict(shares) == pytest.approx(dict(fit.predict().estimate.groupby("category").mean()))
    assert effects.to_numpy() == pytest.approx(fit.effects("depth").estimate.to_numpy())
    page = fit.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(f"he mean share of {name} is" in page for name in ("sand", "silt", "clay"))
    assert "Observed against fitted shares" in page
    assert "The three shares" in page
    assert "Left out: the plot" not in page


def test_a_sample_of_the_rows_gives_the_tables_of_all(monkeypatch):
    x, z = np.random.default_rng(1).normal(size=(2, 3_000))
    arm = np.where(np.arange(3_000) < 20, "rare", np.where(z > 0, "a", "b"))
    data = drawn_from(x * (1 + (arm == "b")) - 1, x=x, arm=arm)
    fit = br.fit("y ~ x * arm", data, family="beta", seed=1)
    monkeypatch.setattr(economy, "_ROWS", 500)
    monkeypatch.setattr(economy, "_FEWEST_DRAWS", len(fit.draws()) // 2)
    quick = Comparisons(fit, Omissions(), budget=1)
    few = br.Fit(fit.model, quick._economy.fit.estimation)
    slope = next(effect for effect in quick.effects if effect.variable == "x")
    for found, wanted in [
        (quick.means["arm",], few.means("arm")),
        (slope.overall, few.effects("x")),
        (slope.by_level[0], few.effects("x", by="arm")),
    ]:
        # A sixth of the rows alone would be several standard errors off.
        ends = ["estimate", "lower", "upper"]
        assert (0.4 * wanted.se.values > np.abs(found[ends].values - wanted[ends].values).T).all()
    assert "a sample of the rows" in quick.omissions.notes()[0]


@pytest.mark.filterwarnings("ignore:influence")
def test_fewer_draws_name_the_same_influential_row():
    x = np.random.default_rng(1).normal(size=700)
    data = drawn_from(0.3 * x, x=x)
    data.loc[x.argmax(), "y"] = 0.4
    fit = br.fit("y ~ x", data, family="beta", seed=1, draws=1_001)
    quick, full = examined(fit).influence, fit.influence(max_refits=0)
    assert quick["cooks_distance"].idxmax() == full["cooks_distance"].idxmax() == x.argmax()
    assert not quick.equals(full)


def test_correlated_effects_and_a_surface_are_described(tmp_path):
    rng, (time, unit) = np.random.default_rng(1), np.divmod(np.arange(120), 12)
    x, z = rng.random((2, 120))
    wander = rng.normal(0, 0.3, (10, 12)).cumsum(axis=0).ravel()
    data = drawn_from(wander + 2 * x * z, x=x, z=z, time=time, unit=unit)
    given = {"family": "beta", "method": "ml", "integration": "laplace"}
    fit = br.fit("y ~ s(x, z, k=8) + ar1(time | unit)", data, **given)
    page = fit.report(tmp_path / "page.html").read_text(encoding="utf-8")
    paragraph = page[page.index('id="methods"') :]
    assert "first-order autoregressive in time, in 12 series by unit" in paragraph
    assert "s(x, z), a penalised thin-plate spline" in paragraph
    assert "Mean y over x and z" in page
    assert "Left out: the plot" not in page
    assert "absorb some of the noise" in note(fit.plot.residuals("normal", ax=new()))
