import numpy as np
import pandas as pd
import pytest
from drawing import drawn, new, note, xy
from known_fits import known_fit
from scipy import special, stats
from simulated import simulated
from support import table

import boundreg as br
from boundreg.analysis.prediction import curves


def bars(ax):
    return np.array(drawn(ax, "band")[0].get_segments())[:, :, 1]


def test_a_treatments_points_average_over_genotypes_and_blocks():
    fit = br.fit(
        "y ~ trt * gen + block", table("carrot"), trials="n", family="beta_binomial", method="ml"
    )
    ax = fit.plot.curve("trt", ax=new())
    assert xy(ax, "mean")[1] == pytest.approx([0.245, 0.138], abs=1e-3)
    assert "Averaged over gen, block." in note(ax)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_gaps_between_points_are_the_effects(method):
    data, given = simulated("zero_inflated_beta", rows=90, group_sd=0.5, groups=9)
    data = data.assign(w=np.arange(90) % 3 + 1, side=np.where(data.x > 0, "right", "left"))
    formula = "y ~ f * x + side" + " + (1 | g)" * (method == "ml")
    fit = br.fit(formula, data, frequency_weights="w", method=method, seed=1, **given)
    y = xy(fit.plot.curve("f", ax=new()), "mean")[1]
    assert y[1:] - y[0] == pytest.approx(fit.effects("f").estimate.to_numpy())
    effects = fit.effects("f", by="side").estimate
    for line in drawn(fit.plot.curve("f", "side", ax=new()), "mean"):
        y = line.get_ydata()
        assert y[1:] - y[0] == pytest.approx(effects.xs(line.get_label(), level="side").to_numpy())


@pytest.mark.parametrize("variable", ["x", "f"])
def test_a_few_rows_stand_for_a_large_table(variable, monkeypatch):
    rng, rows = np.random.default_rng(1), 3_000
    data = simulated("beta", rows)[0].assign(z=rng.lognormal(size=rows), u=rng.normal(size=rows))
    given = {"mean": [-1, 0.8, 0.3, 0.5, -1, 1.5, 0.4], "dispersion": -3}
    fit = known_fit("y ~ x + z + f + u + x:u", data, given, family="beta")
    found = []
    for budget in (1, 10**9):
        monkeypatch.setattr(curves, "_EVALUATIONS", budget)
        ax = fit.plot.curve(variable, data=False, ax=new())
        band = bars(ax) if variable == "f" else drawn(ax, "band")[0].get_paths()[0].vertices[:, 1]
        found.append((xy(ax, "mean")[1], band))
    (line, band), (exact_line, exact_band) = found
    assert line == pytest.approx(exact_line, abs=1e-3)
    # These bands reach 0.03 to 0.07 on each side.
    assert band == pytest.approx(exact_band, abs=5e-3)


def test_density_and_predictive_band_are_those_of_a_random_row():
    data = simulated("beta", rows=100)[0].assign(f=["a"] * 30 + ["b"] * 70)
    given = {"mean": [-1, 0.6, 2], "dispersion": -np.log(20)}
    fit = known_fit("y ~ x + f", data, given, family="beta", se=1e-4)

    def parts(x):
        mean = special.expit(-1 + 0.6 * x + np.array([[0], [2]]))
        return stats.beta(20 * mean, 20 * (1 - mean))

    y, heights = xy(fit.plot.density(at={"x": 0.5}, ax=new()), "density")
    assert heights == pytest.approx([0.3, 0.7] @ parts(0.5).pdf(y), abs=1e-3)
    ax = fit.plot.curve("x", predictive=True, ax=new())
    x, y = drawn(ax, "predictive")[0].get_paths()[0].vertices.T
    assert np.abs([0.3, 0.7] @ parts(x).cdf(y) - 0.5) == pytest.approx(0.475, abs=1e-4)


def test_a_number_with_two_values_is_drawn_and_reported_as_two_levels(tmp_path):
    data = pd.DataFrame({"x": [0, 1] * 10, "k": [1, 9] * 10, "n": 10})
    fit = br.fit("k ~ x", data, trials="n", family="binomial", method="ml")
    ax = fit.plot.curve(ax=new())
    assert xy(ax, "mean")[1] == pytest.approx([0.1, 0.9])
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0", "1"]
    page = fit.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Where x is 1 rather than 0, mean k / n is 0.8" in page


def test_a_group_that_the_fit_lacks_is_refused():
    data, given = simulated("beta", rows=60, group_sd=0.5)
    fit = br.fit("y ~ x + (1 | g)", data, method="ml", **given)
    with pytest.raises(br.InputError, match="no group with g = 'other'"):
        fit.plot.curve(at={"g": "other"}, ax=new())


def test_a_dose_is_a_number_or_a_factor_as_the_curves_components_read_it():
    data = simulated("beta", rows=60)[0].assign(dose=np.arange(60) % 3)
    plot = br.fit("y ~ dose | C(dose)", data, family="beta", method="ml").plot
    assert len(xy(plot.curve(ax=new()), "mean")[0]) > 50
    assert len(xy(plot.curve(kind="phi", ax=new()), "phi")[0]) == 3
    assert len(drawn(plot.curve(predictive=True, ax=new()), "predictive")[0].get_segments()) == 3


def test_series_may_follow_a_column_that_the_formula_does_not_use():
    data = simulated("beta", rows=60)[0]
    data = data.assign(site=np.where(data.x > 0, "east", "west"), n=data.n.mask(data.index < 3))
    fit = br.fit("y ~ x + f", data, family="beta", method="ml")
    east, west = drawn(fit.plot.curve("f", "site", ax=new()), "mean")
    wanted = fit.predict(data[data.x > 0].assign(f="a")).estimate.mean()
    assert (east.get_label(), west.get_label()) == ("east", "west")
    assert east.get_ydata()[0] == pytest.approx(wanted)
    assert len(drawn(fit.plot.curve("x", "n", ax=new()), "mean")) == 3


def test_a_level_whose_average_needs_an_empty_cell_is_named_and_not_drawn():
    cells = {"a": list("ppqqr"), "b": list("uvuvu"), "k": [10, 20, 40, 70, 50], "n": 100}
    with pytest.warns(br.FitWarning, match="cannot be estimated"):
        plot = br.fit("k ~ a * b", cells, trials="n", family="binomial", method="ml").plot
    ax = plot.curve("a", predictive=True, ax=new())
    assert xy(ax, "mean")[1] == pytest.approx([0.14, 0.52, np.nan], nan_ok=True)
    assert "Not drawn: r," in note(ax)
    u, v = (line.get_ydata() for line in drawn(plot.curve("a", "b", ax=new()), "mean"))
    assert [*u, *v] == pytest.approx([0.1, 0.4, 0.5, 0.2, 0.7])
    with pytest.raises(br.InputError, match="no row has"):
        plot.density(at={"a": "r"}, ax=new())


def test_the_report_judges_a_turn_from_the_averaged_curve(tmp_path):
    data = simulated("beta", rows=90)[0].assign(f=["a"] * 31 + ["b"] * 30 + ["c"] * 29)
    # It rises in the commonest level, and falls more steeply in the others where x is large.
    bend = np.where(data.f == "a", 0, data.x**2)
    data["y"] = special.expit(0.3 * data.x - 0.5 * bend + 0.1 * np.cos(np.arange(90)))
    fit = br.fit("y ~ x + f:I(x**2)", data, family="beta", method="ml")
    assert "both rises and falls" in fit.report(tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("family", ["beta", "beta_binomial"])
def test_a_predictive_band_includes_the_estimates_error_as_predict_does(family):
    data, given = simulated(family, rows=15)
    fit = br.fit("y ~ f + x", data, method="ml", **given)
    ax = fit.plot.curve("f", at={"x": 1}, predictive=True, ax=new())
    rows = {"f": list("abc"), "x": [1] * 3, "n": [data.n.median()] * 3}
    wanted = fit.predict(rows, "observation")[["lower", "upper"]].to_numpy()
    assert np.array(drawn(ax, "predictive")[0].get_segments())[:, :, 1] == pytest.approx(wanted)
