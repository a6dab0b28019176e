from functools import cache

import numpy as np
import pytest
from drawing import assert_legible, drawn, new, note, small, xy
from known_fits import typical_fit
from simulated import simulated
from support import table

import boundreg as br


@cache
def carrots():
    given = {"trials": "n", "family": "beta_binomial", "method": "ml"}
    return br.fit("y ~ trt * gen + block", table("carrot"), **given)


@cache
def unbalanced():
    data, given = simulated("beta", rows=90)
    data = data.assign(y=100 * data.y, side=np.where(data.x + np.cos(data.index) > 0.5, "e", "w"))
    return br.fit("y ~ f * side + x", data, bounds=(0, 100), method="ml", **given), data


def points(ax):
    """Each series' estimates, lower ends and upper ends: (series, levels, 3)."""
    ends = [np.array(bars.get_segments())[:, :, 1] for bars in drawn(ax, "band")]
    return np.dstack([[line.get_ydata() for line in drawn(ax, "mean")], ends])


def test_two_factors_give_an_interaction_plot_of_their_table():
    ax, wanted = carrots().plot.means(["gen", "trt"], ax=small()), carrots().means(["trt", "gen"])
    assert points(ax).reshape(-1, 3) == pytest.approx(wanted[["estimate", "lower", "upper"]].values)
    assert ax.get_legend_handles_labels()[1] == ["T1", "T2"]
    assert len(drawn(ax, "profile")) == 2
    assert_legible(ax)


@pytest.mark.parametrize("variables", ["gen", ["gen", "trt"]])
def test_letters_are_the_tables_and_stand_over_their_means(variables):
    ax = carrots().plot.means(variables, letters="holm", ax=small())
    wanted = carrots().means(variables, letters="holm")
    means = dict(np.vstack([line.get_xydata() for line in drawn(ax, "mean")]))
    found = {means[text.xy[0]]: text.get_text() for text in drawn(ax, "letters")}
    assert found == dict(zip(wanted.estimate, wanted.letters, strict=True))
    assert "share a letter" in note(ax)
    if variables == "gen":
        assert_legible(ax)


def test_each_series_lies_over_its_own_rows():
    fit, data = unbalanced()
    ax = fit.plot.means("f", by="side", ax=new())
    wanted = fit.means("f", by="side").estimate.unstack("f")
    assert points(ax)[..., 0] == pytest.approx(wanted.to_numpy())
    for rows, (_, own) in zip(drawn(ax, "data"), data.groupby("side"), strict=True):
        x, y = rows.get_xydata()[np.isfinite(rows.get_xdata())].T
        assert y == pytest.approx(own.y.to_numpy())
        assert np.array(list("abc"))[np.rint(x).astype(int)].tolist() == own.f.tolist()


def test_weights_and_held_values_reach_the_table():
    fit, _ = unbalanced()
    ax = fit.plot.means("f", weights="equal", at={"x": 1}, ax=new())
    rows = {"f": list("aabbcc"), "side": list("ew") * 3, "x": [1] * 6}
    assert xy(ax, "mean")[1] == pytest.approx(
        fit.predict(rows).estimate.values.reshape(3, 2).mean(1)
    )
    assert "At x = 1." in note(ax)


def test_a_number_gets_a_curve_unless_its_values_are_given():
    fit, _ = unbalanced()
    assert [
        len(line.get_xdata()) > 50 for line in drawn(fit.plot.means(["x", "f"], ax=new()), "mean")
    ] == [True] * 3
    wanted = fit.means({"x": [-1, 1]}).estimate.to_numpy()
    assert xy(fit.plot.means({"x": [-1, 1]}, ax=new()), "mean")[1] == pytest.approx(wanted)
    assert len(drawn(fit.plot.means(["f", "x"], ax=new()), "mean")) == 3
    with pytest.raises(br.InputError, match="takes no letters"):
        fit.plot.means("x", letters=True, ax=new())


def test_a_flexible_family_shows_its_parts_along_a_number_or_when_asked():
    assert drawn(typical_fit("flexible_beta")[0].plot.means("x", ax=new()), "high_mean")
    plot = br.fit("R ~ grp", table("litters"), trials="N", method="ml").plot
    assert not drawn(plot.means(ax=new()), "high_mean")
    assert drawn(plot.means(parts=True, ax=new()), "high_mean")


def test_an_empty_cell_is_named():
    cells = {"a": list("ppqqr"), "b": list("uvuvu"), "k": [10, 20, 40, 70, 50], "n": 100}
    with pytest.warns(br.FitWarning, match="cannot be estimated"):
        fit = br.fit("k ~ a * b", cells, trials="n", family="binomial", method="ml")
    ax = fit.plot.means(["a", "b"], letters=True, ax=small())
    assert drawn(ax, "mean")[1].get_ydata() == pytest.approx([0.2, 0.7, np.nan], nan_ok=True)
    assert "Not drawn: r with v," in note(ax)
    assert_legible(ax)


def test_calibration_shows_the_new_rows_in_bins_of_their_prediction():
    fit, data = unbalanced()
    moved = data.assign(y=0.8 * data.y)
    ax = fit.plot.calibration(moved, bins=3, ax=small())
    predicted = fit.predict(moved).estimate.to_numpy()
    thirds = np.argsort(predicted).reshape(3, -1)
    wanted = np.array([predicted[thirds].mean(axis=1), moved.y.to_numpy()[thirds].mean(axis=1)])
    assert xy(ax, "calibration") == pytest.approx(wanted)
    assert ax.get_xlim() == ax.get_ylim()
    assert_legible(ax)
    nominal, observed = xy(fit.plot.calibration(moved, "quantile", ax=new()), "calibration")
    assert (observed > nominal).all()
