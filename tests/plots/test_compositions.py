import inspect
from functools import cache

import numpy as np
import pandas as pd
import pytest
from drawing import assert_legible, drawn, new, note, small, xy
from scipy import special, stats

import boundreg as br

PARTS = ["sand", "silt", "clay"]
SHARES = br.datasets.load("arctic_lake")[PARTS].pipe(lambda d: d.div(d.sum(axis=1), axis=0))


@cache
def lake(side="log(depth)", family="dirichlet"):
    data = br.datasets.load("arctic_lake").assign(
        zone=lambda d: np.where(d.depth > 40, "deep", "shallow")
    )
    method = "ml" if family == "dirichlet" else None
    return br.fit(f"cbind(sand, silt, clay) ~ {side}", data, family=family, method=method)


@cache
def counts(categories):
    rng = np.random.default_rng(1)
    shapes = np.arange(1.0, categories + 1)
    data = pd.DataFrame(rng.multinomial(300, rng.dirichlet(shapes, 30))).add_prefix("c")
    formula = f"cbind({', '.join(data)}) ~ x"
    return br.fit(
        formula, data.assign(x=np.arange(30)), family="dirichlet_multinomial", method="ml"
    )


def softmax_at(depths):
    coefficients = lake().coefficients().estimate
    lines = [np.polyval(coefficients[f"mean[{name}]"][::-1], np.log(depths)) for name in PARTS[1:]]
    return special.softmax([0 * depths, *lines], axis=0)


def test_every_share_has_a_curve_over_its_own_points():
    ax = lake().plot.curve(ax=small())
    found = np.array([line.get_ydata() for line in drawn(ax, "mean")])
    assert found == pytest.approx(softmax_at(xy(ax, "mean")[0]))
    assert np.array([rows.get_ydata() for rows in drawn(ax, "data")]) == pytest.approx(
        SHARES.values.T
    )
    assert ax.get_legend_handles_labels()[1] == PARTS
    assert_legible(ax)


def test_observed_shares_stand_against_fitted_ones():
    x, y = np.transpose(
        [p.get_xydata() for p in drawn(lake().plot.shares(ax=new()), "data")], (2, 0, 1)
    )
    assert x == pytest.approx(softmax_at(br.datasets.load("arctic_lake").depth.to_numpy()))
    assert y == pytest.approx(SHARES.values.T)


def in_triangle(shares):
    """Sand, silt and clay are at the left, the right and the top."""
    return np.array([shares[1] + shares[2] / 2, shares[2] * 3**0.5 / 2])


def test_a_ternary_plot_has_the_rows_and_the_path_of_the_mean():
    ax = lake().plot.ternary(ax=small())
    assert xy(ax, "data") == pytest.approx(in_triangle(SHARES.values.T))
    assert xy(ax, "mean")[:, [0, -1]] == pytest.approx(
        in_triangle(softmax_at(np.array([10.4, 103.7])))
    )
    assert_legible(ax)
    means = lake("zone").means("zone").estimate.to_numpy().reshape(2, 3).T
    found = [point.get_xydata()[0] for point in drawn(lake("zone").plot.ternary(ax=new()), "mean")]
    assert np.transpose(found) == pytest.approx(in_triangle(means))


def test_means_by_level_are_those_of_the_table():
    fit = lake("zone")
    found = [line.get_ydata() for line in drawn(fit.plot.means(ax=new()), "mean")]
    assert np.transpose(found).ravel() == pytest.approx(fit.means("zone").estimate.to_numpy())
    ax = fit.plot.means(category="clay", letters=True, ax=new())
    assert xy(ax, "mean")[1] == pytest.approx(found[2])
    assert [text.get_text() for text in drawn(ax, "letters")] == ["a", "b"]


def test_a_categorys_density_is_its_beta_margin():
    x, heights = xy(lake().plot.density(at={"depth": 50}, category="sand", ax=new()), "density")
    mean, phi = softmax_at(np.array([50.0]))[0], lake().parameters().estimate["phi"]
    assert heights == pytest.approx(stats.beta.pdf(x, mean * phi, (1 - mean) * phi))


def test_residuals_are_the_fits_own():
    found = [rows.get_ydata() for rows in drawn(lake().plot.residuals(ax=new()), "data")]
    assert np.transpose(found).ravel() == pytest.approx(lake().residuals().to_numpy())


@pytest.mark.parametrize(
    "fit",
    [lake, lambda: lake("1"), lambda: lake(family="fractional_multinomial"), lambda: counts(4)],
)
def test_every_plot_draws_or_says_why_not(fit):
    for name, draw in inspect.getmembers(fit().plot, inspect.ismethod):
        if name.startswith("_"):
            continue
        try:
            assert draw(ax=new()).has_data(), name
        except br.InputError as refusal:
            assert name not in ("shares", "residuals", "coefficients", "calibration"), refusal  # noqa: PT017


def test_many_categories_are_cut_to_the_largest_and_say_so():
    ax = counts(14).plot.curve(ax=small())
    assert ax.get_legend_handles_labels()[1] == [f"c{k}" for k in range(2, 14)]
    assert "The largest 12 of 14 categories." in note(ax)
    assert len(drawn(ax, "note")) == 1
    assert_legible(ax)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: lake().plot.curve(category="Sand"), "Did you mean 'sand'"),
        (lambda: lake().plot.curve(by="zone"), "add category='sand'"),
        (lambda: lake().plot.density(category=PARTS), "shows one category"),
        (lambda: counts(4).plot.ternary(), "Choose three"),
        (lambda: counts(4).plot.ternary(categories=["c0", "c1"]), "three different"),
        (lambda: counts(2).plot.ternary(), "three categories or more"),
    ],
)
def test_refusals_say_why(draw, message):
    with pytest.raises(br.InputError, match=message):
        draw()
