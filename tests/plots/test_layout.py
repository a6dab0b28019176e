"""Labels keep clear of each other, of the data and of the figure's edges."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from drawing import assert_legible, drawn, new, note, small, xy
from scipy import special

import boundreg as br
from boundreg.plots.lettering import abridged

ARM = "treatment_applied_to_the_plot"


@cache
def trial(levels, name="Daucus carota sativus cultivar {:02d} (Nantes)"):
    rng, cells = np.random.default_rng(1), np.arange(4 * levels)
    data = {
        "gen": [name.format(cell // 4) for cell in cells],
        ARM: np.where(cells % 2, "untreated control plots", "insecticide applied at sowing"),
        "income_in_rupees": rng.uniform(1e5, 9e5, len(cells)),
        "carrots_infested_by_larvae_of_the_carrot_fly": rng.beta(8, 12, len(cells)),
    }
    formula = f"carrots_infested_by_larvae_of_the_carrot_fly ~ gen + {ARM} + income_in_rupees"
    return br.fit(formula, data, family="beta", method="ml")


@pytest.mark.parametrize("levels", [3, 16, 90])
def test_long_and_many_levels(levels):
    plot = trial(levels).plot
    assert_legible(plot.curve("gen", ARM, ax=small()))
    assert_legible(plot.residuals("gen", ax=small()))


def test_long_names_in_legends_and_down_the_side():
    assert_legible(trial(3).plot.curve("income_in_rupees", "gen", predictive=True, ax=small()))
    assert_legible(trial(12).plot.curve(ARM, "gen", ax=small()))
    assert_legible(trial(40).plot.coefficients(ax=small()))


@pytest.mark.parametrize("values", [[2020, 2021, 2022], [1.5e5, 2e5, 9e5], [1e-4, 2e-4, 4.3e-4]])
def test_long_numbers_along_the_axis(values):
    data = {"x": values * 4, "y": np.random.default_rng(1).beta(8, 12, 12)}
    assert_legible(br.fit("y ~ x", data, family="beta", method="ml").plot.curve(ax=small()))


def test_a_title_clears_the_legend():
    ax = trial(3).plot.curve(ARM, "gen", ax=small())
    ax.set_title("A title that spans the whole of the plot")
    assert_legible(ax)


def test_shortened_names_stay_distinct():
    names = [f"{'a' * 30}{k}{'z' * 30}" for k in range(3)]
    assert len(set(abridged(names, 20))) == 3
    assert abridged(["Carrot cultivar 1 (Nantes)", "Carrot cultivar 2 (Nantes)"], 9) == [
        "…1…",
        "…2…",
    ]


def test_outliers_side_by_side_share_a_label():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": np.linspace(0, 1, 100), "y": rng.beta(60, 240, 100)})
    data.loc[[30, 31, 99], "y"] = 0.9
    ax = br.fit("y ~ x", data, method="ml").plot.curve(ax=small())
    assert {"30, 31", "99"} <= {text.get_text() for text in ax.texts}
    assert_legible(ax)


def test_similar_masses_get_a_line_each():
    given = br.distributions.zero_inflated_beta(mean=0.4, phi=9, zero=[0.3, 0.26, 0.28])
    assert_legible(br.plots.distribution(given, ax=small()))


@cache
def assay(formula, method="ml"):
    rng, dose = np.random.default_rng(1), np.repeat([0, 1, 3, 10, 30, 100], 8)
    shares = rng.beta(5 * (dose + 3) / (dose + 25), 5 * 22 / (dose + 25)) * (dose > 0)
    data = {"dose": dose, "y": rng.binomial(12, shares), "up": dose + 1.0}
    return br.fit(formula, data, trials=12, family="beta_binomial", method=method, seed=1)


@pytest.mark.parametrize("term", ["log(up)", "log10(up)", "np.log(2 * up)", "poly(log(up), 2)"])
def test_a_logged_predictor_gets_a_log_axis(term):
    plot = assay(f"y ~ {term}").plot
    ax = plot.curve(ax=small())
    assert ax.get_xscale() == plot.residuals("up", ax=new()).get_xscale() == "log"
    assert np.diff(np.log(xy(ax, "mean")[0])).max() < np.log(101) / 50
    assert plot.curve(log=False, ax=new()).get_xscale() == "linear"
    assert_legible(ax)


def test_controls_stand_apart_on_a_log_axis():
    fit = assay("y ~ log(dose + 1)")
    ax = fit.plot.curve(ax=small())
    (place,), (mean,) = xy(ax, "control")
    assert mean == pytest.approx(special.expit(fit.coefficients().estimate.iloc[0]))
    assert ax.get_xlim()[0] < place < xy(ax, "break")[0][0] < xy(ax, "mean")[0].min() == 1
    assert (ax.get_xticks()[0], ax.get_xticklabels()[0].get_text()) == (place, "0")
    assert (xy(ax, "data")[0] == place).sum() == 8
    assert assay("y ~ dose").plot.curve(ax=new()).get_xscale() == "linear"
    assert drawn(assay("y ~ dose").plot.curve(log=True, ax=new()), "control")
    assert_legible(ax)


@pytest.mark.parametrize("kind", ["icc", "phi", "dispersion"])
def test_no_spread_is_drawn_for_controls_that_are_all_zero(kind):
    ax = assay("y ~ C(dose) | C(dose)", "bayes").plot.curve(kind=kind, ax=new())
    assert np.isnan(xy(ax, kind)[1]).tolist() == [True] + [False] * 5
    assert "all responses are on one bound" in note(ax)
    x, y = xy(assay("y ~ dose | dose").plot.curve(kind=kind, ax=new()), kind)
    assert x[np.isfinite(y)].min() == 1
